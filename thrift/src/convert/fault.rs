//! Errors. Their source stays behind.

use howdah_common::{Error, Kind};

use crate::idl;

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
