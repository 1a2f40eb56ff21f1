//! Dates and times as people write them.

use chrono::{
    DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike,
    format::{Item, Parsed, StrftimeItems, parse, parse_and_remainder},
};
use howdah_common::{Error, Result};

use crate::value::time;

pub const ISO: &str = "%Y-%m-%d";

/// Two-digit years come last, since `%Y` is held to four digits.
pub const PATTERNS: &[&str] = &[
    ISO,
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y年%m月%d日",
    "%d.%m.%Y",
    "%m/%d/%Y",
    "%d/%m/%Y",
    "%m-%d-%Y",
    "%d-%m-%Y",
    "%d %B %Y",
    "%d-%B-%Y",
    "%B %d, %Y",
    "%B %d %Y",
    "%m/%d/%y",
    "%d/%m/%y",
    "%y/%m/%d",
    "%d-%B-%y",
];

const TIMES: &[&str] = &[
    "%H:%M:%S%.f",
    "%H:%M:%S%.f %#z",
    "%H:%M",
    "%I:%M:%S %p",
    "%I:%M %p",
    "%H:%M %#z",
    "%H:%M:%S%.f UTC",
];

/// Spreadsheets take the two-digit years from 30 to 68 for the 1900s, and `strftime` for these.
const DISPUTED_YEARS: std::ops::RangeInclusive<i32> = 2030..=2068;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ParsedMoment {
    pub at: NaiveDateTime,
    pub has_time: bool,
    /// Whether it named an offset. `at` is then in UTC.
    pub is_instant: bool,
}

impl ParsedMoment {
    /// Whether the engine's microseconds hold it. A leap second has no place among them.
    pub fn fits(&self) -> bool {
        self.at.nanosecond().is_multiple_of(1000) && self.at.nanosecond() < 1_000_000_000
    }

    pub fn has_disputed_century(&self, pattern: &str) -> bool {
        DISPUTED_YEARS.contains(&self.at.year()) && pattern.contains("%y")
    }
}

/// A user's `strftime` pattern, as the date library must be given it to mean the same.
pub fn check_pattern(pattern: &str) -> Result<String> {
    // To the library a bare `%f` counts nanoseconds, so that `.5` would be five of them.
    let own = pattern.replace(".%f", "%.f");
    let hint = if own.contains("%f") {
        "write `%3f` or `%6f` for a fraction that follows no point"
    } else if own.contains("%Z") {
        "a zone's short name can stand for several offsets; write it out in the pattern, or use \
         `%z`"
    } else if StrftimeItems::new(&own).any(|item| item == Item::Error) {
        "give a pattern such as `%d/%m/%Y %H:%M`"
    } else {
        return Ok(own);
    };
    Err(Error::invalid(format!("`{pattern}` cannot be a `date_format`")).hint(hint))
}

pub fn read(text: &str, pattern: &str) -> Option<ParsedMoment> {
    if pattern == ISO
        && let Some(moment) = read_plain(text)
    {
        return Some(moment);
    }
    let mut parsed = Parsed::new();
    let rest = parse_and_remainder(&mut parsed, text, StrftimeItems::new(pattern)).ok()?;
    if let Some(seconds) = parsed.timestamp().filter(|_| rest.is_empty()) {
        let at = DateTime::from_timestamp(seconds, parsed.nanosecond().unwrap_or(0))?.naive_utc();
        return Some(ParsedMoment { at, has_time: true, is_instant: true });
    }
    let has_whole_year = |date: &NaiveDate| {
        (1000..=9999).contains(&date.year()) || text.contains(&format!("{:04}", date.year()))
    };
    let date = parsed.to_naive_date().ok().filter(has_whole_year)?;
    if !rest.is_empty() {
        if has_clock(&parsed) {
            return None;
        }
        let time = rest.strip_prefix([' ', 'T', ','])?.trim_start();
        parsed = TIMES.iter().find_map(|pattern| {
            let mut parsed = Parsed::new();
            parse(&mut parsed, time, StrftimeItems::new(pattern)).ok().map(|()| parsed)
        })?;
    }
    let has_time = has_clock(&parsed);
    if parsed.minute().is_none() {
        parsed.set_minute(0).ok()?;
    }
    let time = if has_time { parsed.to_naive_time().ok()? } else { NaiveTime::MIN };
    let offset = TimeDelta::seconds(parsed.offset().unwrap_or(0).into());
    let at = date.and_time(time).checked_sub_signed(offset)?;
    Some(ParsedMoment { at, has_time, is_instant: parsed.offset().is_some() })
}

fn has_clock(parsed: &Parsed) -> bool {
    [parsed.hour_mod_12(), parsed.minute(), parsed.second(), parsed.nanosecond()]
        .iter()
        .any(Option::is_some)
}

/// The commonest spellings, at a tenth of the cost of a pattern.
fn read_plain(text: &str) -> Option<ParsedMoment> {
    let (date, rest) = time::parse_date(text).filter(|_| text.find('-') == Some(4))?;
    let clock = match *rest.as_bytes() {
        [] => NaiveTime::MIN,
        [b' ' | b'T', h1, h2, b':', m1, m2, b':', s1, s2] => {
            let digit = |byte: u8| char::from(byte).to_digit(10);
            let pair = |tens, ones| Some(digit(tens)? * 10 + digit(ones)?);
            NaiveTime::from_hms_opt(pair(h1, h2)?, pair(m1, m2)?, pair(s1, s2)?)?
        }
        _ => return None,
    };
    Some(ParsedMoment { at: date.and_time(clock), has_time: !rest.is_empty(), is_instant: false })
}

/// What `text` is with nothing else to go by, if all patterns that read it agree.
pub fn read_alone(text: &str) -> Option<ParsedMoment> {
    if let Some(moment) = read(text, ISO) {
        return Some(moment);
    }
    let readings = PATTERNS.iter().filter_map(|pattern| Some((read(text, pattern)?, pattern)));
    let sure: Vec<_> = readings
        .map(|(moment, pattern)| Some(moment).filter(|it| !it.has_disputed_century(pattern)))
        .collect();
    sure.first().filter(|first| sure.iter().all(|other| other == *first)).copied().flatten()
}

/// A quick test that spares most text the attempt.
pub fn could_be(text: &str) -> bool {
    (6..=48).contains(&text.len()) && text.bytes().filter(u8::is_ascii_digit).count() >= 3
}
