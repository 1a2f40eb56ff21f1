//! The local store's errors, which name paths as the store does.

use howdah_common::{Error, Kind, StorePath};

/// Names the store's path in an error from the operating system.
pub(super) fn fault(path: &StorePath, cause: impl Into<Error>) -> Error {
    let cause = cause.into();
    let text = match cause.kind {
        Kind::NotFound => "does not exist",
        Kind::AlreadyExists => "already exists",
        Kind::NotEmpty => "is a folder that is not empty",
        Kind::IsADirectory => "is a folder, not a file",
        Kind::NotADirectory => "lies below a file",
        _ => return cause.context(format!("`{path}`")),
    };
    Error::new(cause.kind, format!("`{path}` {text}")).caused_by(cause)
}

pub(super) fn refusal(path: &StorePath, kind: Kind) -> Error {
    fault(path, Error::new(kind, "refused"))
}
