//! Enums, value for value.

use howdah_common::{Error, Result};

use crate::idl;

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
                    idl::$name(number) => {
                        Err(Error::invalid(format!("{number} is not a {}", stringify!($name))))
                    }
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
enum_conversions!(DeployMode { Cluster = CLUSTER, Client = CLIENT });
enum_conversions!(EngineChoice { Auto = AUTO, Embedded = EMBEDDED, Cluster = CLUSTER });
enum_conversions!(JobState {
    Waiting = WAITING, Running = RUNNING, Succeeded = SUCCEEDED, Failed = FAILED,
    Cancelled = CANCELLED
});
