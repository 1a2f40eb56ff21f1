//! Dates and timestamps: their spelling, and their passage to and from the calendar.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};
use howdah_common::Result;

use super::datum::Value;
use crate::error::unsupported;

pub const MICROS_PER_DAY: i64 = 86_400_000_000;

pub fn to_date(days: i32) -> NaiveDate {
    NaiveDate::from_epoch_days(days).unwrap_or(if days < 0 {
        NaiveDate::MIN
    } else {
        NaiveDate::MAX
    })
}

pub fn to_datetime(micros: i64) -> NaiveDateTime {
    let beyond = if micros < 0 { NaiveDateTime::MIN } else { NaiveDateTime::MAX };
    DateTime::from_timestamp_micros(micros).map_or(beyond, |moment| moment.naive_utc())
}

impl From<NaiveDate> for Value<'_> {
    fn from(date: NaiveDate) -> Self {
        Self::Date(date.to_epoch_days())
    }
}

impl From<NaiveDateTime> for Value<'_> {
    fn from(moment: NaiveDateTime) -> Self {
        Self::Timestamp(moment.and_utc().timestamp_micros())
    }
}

/// The date that `text` starts with, and what follows it.
pub fn parse_date(text: &str) -> Option<(NaiveDate, &str)> {
    let (year, rest) = number(text, 4)?;
    let (month, rest) = number(rest.strip_prefix('-')?, 2)?;
    let (day, rest) = number(rest.strip_prefix('-')?, 2)?;
    Some((NaiveDate::from_ymd_opt(year as i32, month, day)?, rest))
}

/// A date with an optional time. Hive ignores a zone after it.
pub fn parse_timestamp(text: &str) -> Result<Option<NaiveDateTime>> {
    let Some((date, rest)) = parse_date(text) else { return Ok(None) };
    if rest.is_empty() {
        return Ok(Some(date.into()));
    }
    let Some((time, nanos)) = rest.strip_prefix([' ', 'T']).and_then(parse_time) else {
        return Ok(None);
    };
    if nanos % 1000 != 0 {
        return Err(unsupported(format!("timestamps finer than a microsecond, such as `{text}`")));
    }
    Ok(Some(date.and_time(time)))
}

/// Refuses the timestamps that Hive's versions read differently, such as those with a zone.
pub fn check_spelling(text: &str) -> Result<()> {
    let Some((_, rest)) = parse_date(text.trim()) else { return Ok(()) };
    if rest.is_empty() || has_seconds_and_no_zone(text.trim()) {
        return Ok(());
    }
    let refusal =
        unsupported(format!("`{text}` as a timestamp, which Hive's versions read differently"));
    Err(refusal.hint("read it with unix_timestamp(text, pattern), or run it on the cluster engine"))
}

/// `HH:mm`, with or without seconds and their fraction.
pub fn parse_bare_time(text: &str) -> Option<NaiveTime> {
    let whole = text.split('.').next()?;
    let is_pair = |part: &str| part.len() == 2 && part.bytes().all(|byte| byte.is_ascii_digit());
    let is_plain = whole.split(':').all(is_pair)
        && text.bytes().all(|b| b.is_ascii_digit() || b":.".contains(&b));
    // Hive takes any ten characters for a date.
    if !is_plain
        || text.len() == "yyyy-MM-dd".len()
        || whole != text && whole.len() < "HH:mm:ss".len()
    {
        return None;
    }
    parse_time(text).map(|(time, _)| time)
}

/// Whether it is a timestamp in the one spelling that a text table takes.
pub fn has_seconds_and_no_zone(text: &str) -> bool {
    let time =
        parse_date(text).and_then(|(_, rest)| rest.strip_prefix([' ', 'T'])).unwrap_or_default();
    let is_plain = time.bytes().all(|byte| byte.is_ascii_digit() || b":.".contains(&byte));
    is_plain && time.matches(':').count() == 2 && parse_time(time).is_some()
}

fn parse_time(text: &str) -> Option<(NaiveTime, u32)> {
    let (hour, rest) = number(text, 2)?;
    let (minute, rest) = number(rest.strip_prefix(':')?, 2)?;
    let (second, rest) = rest.strip_prefix(':').map_or(Some((0, rest)), |rest| number(rest, 2))?;
    let (nanos, zone) = match rest.strip_prefix('.') {
        Some(fraction) => {
            let (digits, zone) = number(fraction, 9)?;
            (digits * 10u32.pow((9 + zone.len() - fraction.len()) as u32), zone)
        }
        None => (0, rest),
    };
    let is_zone = zone.is_empty()
        || zone.trim_start().parse::<arrow::array::timezone::Tz>().is_ok()
        || zone == "Z";
    NaiveTime::from_hms_nano_opt(hour, minute, second, nanos)
        .filter(|_| is_zone)
        .map(|time| (time, nanos))
}

fn number(text: &str, max_digits: usize) -> Option<(u32, &str)> {
    let length = text.bytes().take_while(u8::is_ascii_digit).count();
    let (digits, rest) = text.split_at(length);
    // `parse` would check each digit again, at a tenth of the time of a scan with dates.
    let value = || digits.bytes().fold(0, |value, digit| value * 10 + u32::from(digit - b'0'));
    (1..=max_digits).contains(&length).then(|| (value(), rest))
}
