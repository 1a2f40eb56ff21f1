//! Refusals, and the passage of errors through DataFusion.

use std::{fmt::Display, io};

use datafusion::error::DataFusionError;
use howdah_common::{Error, Kind, Result};

/// For HiveQL that this engine cannot be sure to answer as Hive does.
pub fn unsupported(what: impl Display) -> Error {
    Error::unsupported(format!("the embedded SQL engine does not support {what}"))
        .hint("run it on the cluster engine, by setting `[hive] url` in howdah.toml")
}

pub fn into_datafusion(error: Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

const OUT_OF_MEMORY: &str = "it needs more memory than `[sql] memory` allows";

pub fn out_of_memory() -> Error {
    Error::new(Kind::LimitExceeded, OUT_OF_MEMORY)
        .hint("raise `[sql] memory` in howdah.toml, or run the query on the cluster engine")
}

pub fn is_out_of_memory(error: &Error) -> bool {
    error.kind == Kind::LimitExceeded && error.message.ends_with(OUT_OF_MEMORY)
}

pub fn from_datafusion(error: DataFusionError) -> Error {
    if let Some(fault) = disk_fault(&error) {
        return fault;
    }
    match error.find_root() {
        DataFusionError::External(cause) => match cause.downcast_ref::<Error>() {
            Some(ours) => ours.clone(),
            None => Error::internal(cause.to_string()),
        },
        DataFusionError::ResourcesExhausted(cause) => out_of_memory().details(cause),
        DataFusionError::IoError(cause)
            if cause.to_string().contains("max_temp_directory_size") =>
        {
            Error::new(Kind::LimitExceeded, "the query would spill over 100 GiB")
                .hint("run it on the cluster engine")
        }
        DataFusionError::IoError(cause) => Error::internal(cause.to_string()),
        cause @ (DataFusionError::Execution(_) | DataFusionError::ArrowError(..)) => {
            Error::new(Kind::JobFailed, cause.message())
        }
        cause => unsupported("this query").details(cause.message()),
    }
}

/// The system's own error, however deep it is wrapped. DataFusion touches a disk only to spill.
fn disk_fault(error: &(dyn std::error::Error + 'static)) -> Option<Error> {
    let Some(fault) = error.downcast_ref::<io::Error>() else { return disk_fault(error.source()?) };
    match fault.raw_os_error() {
        Some(code) => Some(
            Error::from(io::Error::from_raw_os_error(code))
                .context("cannot spill to the disk of the gateway's home"),
        ),
        None => disk_fault(fault.get_ref()?),
    }
}

/// Brings a DataFusion result into ours.
pub trait Lift<T> {
    fn lift(self) -> Result<T>;
}

impl<T, E: Into<DataFusionError>> Lift<T> for Result<T, E> {
    fn lift(self) -> Result<T> {
        self.map_err(|error| from_datafusion(error.into()))
    }
}

/// Adds a hint about the names that exist to an error about one that does not.
pub fn nearest<'a>(error: Error, name: &str, known: impl Iterator<Item = &'a str>) -> Error {
    const MAX_LISTED: usize = 30;
    let known: Vec<_> = known.collect();
    let distance = |other: &str| strsim::damerau_levenshtein(name, other);
    match known.iter().min_by_key(|other| distance(other)) {
        Some(best) if distance(best) <= name.len() / 3 => {
            error.hint(format!("did you mean `{best}`?"))
        }
        Some(_) if known.len() <= MAX_LISTED => {
            error.hint(format!("there are: {}", known.join(", ")))
        }
        _ => error,
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::error::ArrowError;
    use rustix::io::Errno;

    use super::*;

    #[test]
    fn a_full_disk_is_named_whatever_wraps_it() {
        let full = || DataFusionError::IoError(Errno::NOSPC.into());
        for error in [
            full(),
            DataFusionError::IoError(io::Error::other(full())),
            ArrowError::from(io::Error::other(full())).into(),
            DataFusionError::Shared(Arc::new(full().context("sorting"))),
        ] {
            assert_eq!(from_datafusion(error).kind, Kind::NoSpace);
        }
    }
}
