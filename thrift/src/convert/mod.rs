//! Conversions between the IDL's types and Howdah's own. What arrives is validated here.

mod files;
mod spec;
mod status;
#[cfg(test)]
pub(crate) mod tests;

use howdah_common::{Error, Kind, Result};
use jiff::Timestamp;

use crate::idl;

/// Thrift has only signed integers. `field` names the value in the error.
pub fn unsigned<T: TryFrom<i64>>(value: impl Into<i64>, field: &str) -> Result<T> {
    let value = value.into();
    T::try_from(value).map_err(|_| Error::invalid(format!("`{field}` cannot be {value}")))
}

pub fn from_millis(millis: i64) -> Result<Timestamp> {
    Timestamp::from_millisecond(millis)
        .map_err(|_| Error::invalid(format!("{millis} ms since 1970 is not a time")))
}

fn all<A: Into<B>, B>(items: Vec<A>) -> Vec<B> {
    items.into_iter().map(Into::into).collect()
}

fn try_all<A: TryInto<B, Error = Error>, B>(items: impl Into<Option<Vec<A>>>) -> Result<Vec<B>> {
    items.into().unwrap_or_default().into_iter().map(TryInto::try_into).collect()
}

fn try_some<A: TryInto<B, Error = Error>, B>(item: Option<A>) -> Result<Option<B>> {
    item.map(TryInto::try_into).transpose()
}

/// Pairs the values of an IDL enum with ours, both ways.
macro_rules! enum_conversions {
    ($name:ident { $($ours:ident = $theirs:ident),+ }) => {
        impl From<howdah_common::$name> for idl::$name {
            fn from(value: howdah_common::$name) -> Self {
                match value { $(howdah_common::$name::$ours => Self::$theirs),+ }
            }
        }

        impl TryFrom<idl::$name> for howdah_common::$name {
            type Error = Error;

            fn try_from(value: idl::$name) -> Result<Self> {
                match value {
                    $(idl::$name::$theirs => Ok(Self::$ours),)+
                    other => Err(Error::invalid(format!("{} is not a {}", other.0, stringify!($name)))),
                }
            }
        }
    };
}

impl From<howdah_common::Format> for idl::Format {
    fn from(format: howdah_common::Format) -> Self {
        Self(format.facts().code)
    }
}

impl TryFrom<idl::Format> for howdah_common::Format {
    type Error = Error;

    fn try_from(idl::Format(code): idl::Format) -> Result<Self> {
        Self::with_code(code).ok_or_else(|| Error::invalid(format!("{code} is not a Format")))
    }
}

enum_conversions!(BlankRows { Skip = SKIP, Keep = KEEP });
enum_conversions!(EngineChoice { Auto = AUTO, Embedded = EMBEDDED, Cluster = CLUSTER });
enum_conversions!(JobState {
    Waiting = WAITING, Running = RUNNING, Succeeded = SUCCEEDED, Failed = FAILED, Cancelled = CANCELLED
});

impl From<Error> for idl::Fault {
    fn from(Error { kind, message, hint, details, .. }: Error) -> Self {
        Self { kind: kind.to_string(), message, hint, details }
    }
}

impl From<idl::Fault> for Error {
    fn from(idl::Fault { kind, message, hint, details }: idl::Fault) -> Self {
        let mut error = Self::new(kind.parse().unwrap_or(Kind::Internal), message);
        error.hint = hint;
        error.details = details;
        error
    }
}
