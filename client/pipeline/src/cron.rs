//! Unix and Quartz cron expressions.
//!
//! A job at fixed times runs once on the night of a clock change: at the end of a skipped hour,
//! and in the first pass of a repeated one. A job with `*` or `/` in its time keeps its pace.

use croner::parser::{CronParser, FixedTimeRule, Seconds};
use howdah_common::{Error, Result};
use jiff::{Timestamp, ToSpan, ZonedDateTime};

#[derive(Clone, Debug)]
pub(crate) struct Cron {
    pattern: croner::Cron,
    /// The `3` of Quartz's `L-3`, which the library lacks. Its day field is then `*`.
    days_before_last: Option<i8>,
}

/// `L-30` matches at least every other month, and a month field can thin that to once a year.
const MOST_DAYS_SEARCHED: usize = 8 * 366;

/// Several times what it takes to list every value of every field.
const MAX_LENGTH: usize = 10_000;

impl Cron {
    pub fn parse(text: &str) -> Result<Self> {
        let refuse = |why: &dyn std::fmt::Display| {
            Error::invalid(format!("`{text}` is not a cron expression: {why}")).hint(
                "write five fields (minute hour day month weekday), as in \"0 2 * * *\", \
                 or Quartz's six or seven, which start with the second",
            )
        };
        if text.len() > MAX_LENGTH {
            return Err(crate::limits::exceeded(format!(
                "a cron expression has up to {MAX_LENGTH} characters"
            ))
            .hint("write ranges, as in 0-30/5"));
        }
        let mut fields: Vec<_> = text.split_whitespace().map(str::to_uppercase).collect();
        let quartz = fields.len() > 5;
        let mut days_before_last = None;
        if quartz {
            if let Some(days) = fields[3].strip_prefix("L-") {
                let days = days.parse().ok().filter(|days| (0..=30).contains(days));
                days_before_last = Some(days.ok_or_else(|| refuse(&"`L-` takes 0 to 30 days"))?);
                fields[3] = "*".into();
            }
            if fields[5] == "L" {
                fields[5] = "SAT".into();
            }
            let bounds = [(0, 59), (0, 59), (0, 23), (1, 31), (1, 12)];
            for (field, bounds) in fields.iter_mut().zip(bounds) {
                let parts =
                    field.split(',').map(|part| unwrap(part, bounds).unwrap_or(part.into()));
                *field = parts.collect::<Vec<_>>().join(",");
            }
        }
        let parser = CronParser::builder()
            .seconds(if quartz { Seconds::Required } else { Seconds::Optional })
            .alternative_weekdays(quartz)
            .sloppy_ranges(true)
            .fixed_time_rule(FixedTimeRule::NoWildcard)
            .build();
        let pattern = parser.parse(&fields.join(" ")).map_err(|error| refuse(&error))?;
        let cron = Self { pattern, days_before_last };
        let epoch = Timestamp::UNIX_EPOCH.to_zoned_datetime(jiff::tz::TimeZone::UTC);
        cron.after(epoch).ok_or_else(|| refuse(&"no date matches it"))?;
        Ok(cron)
    }

    pub fn after(&self, mut time: ZonedDateTime) -> Option<Timestamp> {
        for _ in 0..MOST_DAYS_SEARCHED {
            let found = self.pattern.find_next_occurrence(&time, false).ok()?;
            if self.is_on_its_day(&found) {
                return Some(found.timestamp());
            }
            time = found.tomorrow().ok()?.start_of_day().ok()?.checked_sub(1.second()).ok()?;
        }
        None
    }

    pub fn before(&self, mut time: ZonedDateTime) -> Option<Timestamp> {
        for _ in 0..MOST_DAYS_SEARCHED {
            let found = self.pattern.find_previous_occurrence(&time, false).ok()?;
            if self.is_on_its_day(&found) {
                return Some(found.timestamp());
            }
            time = found.start_of_day().ok()?;
        }
        None
    }

    fn is_on_its_day(&self, time: &ZonedDateTime) -> bool {
        self.days_before_last.is_none_or(|days| time.day() == time.days_in_month() - days)
    }
}

/// Lists the values of a range that wraps around, such as the hours `22-2`.
fn unwrap(part: &str, (least, most): (u8, u8)) -> Option<String> {
    const MONTHS: &str = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC";
    let number = |text: &str| {
        let month = (1..).zip(MONTHS.split(' ')).find(|(_, name)| most == 12 && *name == text);
        month.map(|(number, _)| number).or(text.parse::<u8>().ok())
    };
    let (range, step) = part.split_once('/').unwrap_or((part, "1"));
    let (from, to) = range.split_once('-')?;
    let from = number(from)?;
    let to = number(to)?;
    let step = step.parse::<usize>().ok()?;
    (least <= to && to < from && from <= most && step > 0).then(|| {
        let values = (from..=most).chain(least..=to).step_by(step);
        values.map(|value| value.to_string()).collect::<Vec<_>>().join(",")
    })
}
