//! Instants as the database and the API hold them.

use std::{borrow::Cow, fmt, ops::Add};

use jiff::{Timestamp, tz::TimeZone};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Milliseconds since 1970. JSON has it as RFC 3339, always to the millisecond.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub i64);

#[cfg(test)]
thread_local! {
    /// The model's clock.
    pub(crate) static FAKE_NOW: std::cell::Cell<Option<Time>> =
        const { std::cell::Cell::new(None) };
}

impl Time {
    pub fn now() -> Self {
        #[cfg(test)]
        if let Some(now) = FAKE_NOW.get() {
            return now;
        }
        Timestamp::now().into()
    }

    /// As slots are printed, and as they are accepted: RFC 3339, with the zone's offset.
    pub fn in_zone(self, zone: &TimeZone) -> String {
        howdah_pipeline::time::format(self.timestamp(), zone)
    }

    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_millisecond(self.0).unwrap_or(Timestamp::MAX)
    }

    #[must_use]
    pub fn whole_second(self) -> Self {
        Self(self.0 - self.0.rem_euclid(1000))
    }

    /// Zero if `self` has passed.
    pub fn remaining(self) -> std::time::Duration {
        std::time::Duration::from_millis((self.0 - Self::now().0).try_into().unwrap_or(0))
    }
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Self {
        Self(timestamp.as_millisecond())
    }
}

/// Adds milliseconds.
impl Add<i64> for Time {
    type Output = Self;

    fn add(self, millis: i64) -> Self {
        Self(self.0.saturating_add(millis))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", self.timestamp())
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Timestamp::deserialize(deserializer).map(Into::into)
    }
}

impl JsonSchema for Time {
    fn schema_name() -> Cow<'static, str> {
        "Time".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "format": "date-time" })
    }
}
