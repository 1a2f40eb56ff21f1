//! Times and lengths of time, as people write them.

use std::{borrow::Cow, fmt, str::FromStr};

use howdah_common::{Error, Result};
use jiff::{Span, Timestamp, civil, tz::TimeZone};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// A length of time such as `90s` or `1h 30m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Duration(pub std::time::Duration);

impl Duration {
    const LONGEST: Self = Self::seconds(100 * 366 * 86_400);

    pub const fn seconds(seconds: u64) -> Self {
        Self(std::time::Duration::from_secs(seconds))
    }

    pub fn millis(self) -> i64 {
        self.0.as_millis() as i64
    }
}

impl FromStr for Duration {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parsed = humantime::parse_duration(text).ok().map(Self);
        parsed.filter(|duration| *duration <= Self::LONGEST).ok_or_else(|| {
            Error::invalid(format!("`{text}` is not a length of time such as 30s, 10m, 2h or 7d"))
        })
    }
}

impl TryFrom<String> for Duration {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

impl From<Duration> for String {
    fn from(duration: Duration) -> Self {
        duration.to_string()
    }
}

impl JsonSchema for Duration {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "examples": ["30s", "10m", "1h 30m", "7d"] })
    }
}

/// How long an attempt may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Timeout {
    Never,
    After(Duration),
}

impl TryFrom<String> for Timeout {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        if text.eq_ignore_ascii_case("none") {
            return Ok(Self::Never);
        }
        let limit = text.parse::<Duration>();
        limit.map(Self::After).map_err(|error| Error::invalid(format!("{error}, nor `none`")))
    }
}

impl From<Timeout> for String {
    fn from(timeout: Timeout) -> Self {
        match timeout {
            Timeout::Never => "none".into(),
            Timeout::After(limit) => limit.to_string(),
        }
    }
}

impl JsonSchema for Timeout {
    fn schema_name() -> Cow<'static, str> {
        "Timeout".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "examples": ["30s", "10m", "7d", "none"] })
    }
}

/// The first and last instants that `text` names: a bare date is that whole day.
pub fn parse_range(text: &str, zone: &TimeZone) -> Result<(Timestamp, Timestamp)> {
    let text = text.trim();
    if let Ok(instant) = text.parse() {
        return Ok((instant, instant));
    }
    let local = || -> Result<_, jiff::Error> {
        let first = text.parse::<civil::DateTime>()?.to_zoned_datetime(zone.clone())?;
        let last = if is_date(text) { first.end_of_day()? } else { first.clone() };
        Ok((first.timestamp(), last.timestamp()))
    };
    local().map_err(|_| {
        Error::invalid(format!("`{text}` is not a time"))
            .hint("write it as 2025-03-31, 2025-03-31T02:00 or 2025-03-31T02:00:00+08:00")
    })
}

/// A time with no offset is in `zone`, and a bare date is the start of that day.
pub fn parse(text: &str, zone: &TimeZone) -> Result<Timestamp> {
    parse_range(text, zone).map(|(first, _)| first)
}

pub fn is_date(text: &str) -> bool {
    !text.trim().contains(['T', 't', ' ', ':'])
}

/// RFC 3339, with the offset that `zone` has then.
pub fn format(instant: Timestamp, zone: &TimeZone) -> String {
    if zone.iana_name() == Some("UTC") {
        instant.to_string()
    } else {
        instant.display_with_offset(zone.to_offset(instant)).to_string()
    }
}

/// A calendar span such as `-1d`: its days follow the wall clock across a clock change.
pub fn parse_span(text: &str) -> Result<Span> {
    text.parse().map_err(|_| {
        Error::invalid(format!("`{text}` is not a span of time such as 6h, -1d or 1mo"))
    })
}

pub fn shift(instant: Timestamp, span: Span, zone: &TimeZone) -> Result<Timestamp> {
    let shifted = instant.to_zoned_datetime(zone.clone()).checked_add(span);
    shifted.map(|time| time.timestamp()).map_err(|error| Error::invalid(error.to_string()))
}
