//! Refusals, and the passage of errors through DataFusion.

use std::{
    error::Error as StdError,
    fmt::{self, Display},
    io,
    sync::Arc,
};

use datafusion::error::DataFusionError;
use howdah_common::{Error, Kind, Result, causes};

/// For HiveQL that this engine cannot be sure to answer as Hive does.
pub fn unsupported(what: impl Display) -> Error {
    Error::unsupported(format!("the embedded SQL engine does not support {what}"))
        .hint("run it on the cluster engine, by setting `[hive] url` in howdah.toml")
}

pub fn into_datafusion(error: Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

/// The cause of every [`out_of_memory`].
#[derive(Debug)]
pub struct OutOfMemory;

impl Display for OutOfMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("it needs more memory than `[sql] memory` allows")
    }
}

impl StdError for OutOfMemory {}

pub fn out_of_memory() -> Error {
    Error::new(Kind::LimitExceeded, OutOfMemory.to_string())
        .hint("raise `[sql] memory` in howdah.toml, or run the query on the cluster engine")
        .caused_by(OutOfMemory)
}

/// Not one that has since become another kind, as by cutting off a commit.
pub fn is_out_of_memory(error: &Error) -> bool {
    error.kind == Kind::LimitExceeded && error.cause::<OutOfMemory>().is_some()
}

pub fn from_datafusion(error: DataFusionError) -> Error {
    // Ours may have causes of its own, which say nothing of DataFusion.
    if let Some(ours) = causes(&error).find_map(passed_through) {
        return ours.clone();
    }
    let spill_fault = causes(&error).filter_map(|it| it.downcast_ref()).find_map(spill_fault);
    let ours = match (spill_fault, error.find_root()) {
        (Some(fault), _) => fault,
        (None, DataFusionError::ResourcesExhausted(cause)) => {
            return out_of_memory().details(cause);
        }
        (None, DataFusionError::External(cause)) => Error::new(Kind::Internal, cause.to_string()),
        (None, DataFusionError::IoError(cause)) => Error::new(Kind::Internal, cause.to_string()),
        (None, cause @ (DataFusionError::Execution(_) | DataFusionError::ArrowError(..))) => {
            Error::new(Kind::JobFailed, cause.message())
        }
        (None, cause) => unsupported("this query").details(cause.message()),
    };
    ours.caused_by(error)
}

/// The error that [`into_datafusion`] wrapped, if `cause` is that wrapper.
fn passed_through<'a>(cause: &'a (dyn StdError + 'static)) -> Option<&'a Error> {
    let shared = cause.downcast_ref::<Arc<DataFusionError>>().map(Arc::as_ref);
    match shared.or(cause.downcast_ref())? {
        DataFusionError::External(wrapped) => wrapped.downcast_ref(),
        _ => None,
    }
}

/// DataFusion touches a disk only to spill.
fn spill_fault(fault: &io::Error) -> Option<Error> {
    if let Some(code) = fault.raw_os_error() {
        let error = Error::from(io::Error::from_raw_os_error(code));
        return Some(error.context("cannot spill to the disk of the gateway's home"));
    }
    // DataFusion tells of its limit in words alone.
    fault.to_string().contains("max_temp_directory_size").then(|| {
        Error::new(Kind::LimitExceeded, "the query would spill over 100 GiB")
            .hint("run it on the cluster engine")
    })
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

    #[test]
    fn our_own_error_comes_back_as_it_was_whatever_caused_it() {
        let unreadable = Error::from(io::Error::from(Errno::ACCESS)).context("cannot read /a");
        let refused = from_datafusion(DataFusionError::Plan("no".into())).context("in a view");
        for ours in [unreadable, refused] {
            let wrapped = into_datafusion(ours.clone()).context("scanning");
            assert_eq!(from_datafusion(DataFusionError::Shared(wrapped.into())), ours);
        }
    }

    #[test]
    fn running_out_of_memory_is_known_by_its_cause() {
        let error = from_datafusion(DataFusionError::ResourcesExhausted("full".into()));
        assert!(is_out_of_memory(&error.clone().context("line 2")));
        assert!(!is_out_of_memory(&Error::new(Kind::LimitExceeded, &error.message)));
        assert!(!is_out_of_memory(&error.with_kind(Kind::OutcomeUnknown)));
    }
}
