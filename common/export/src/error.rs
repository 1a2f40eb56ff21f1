//! The error for rows that a format cannot hold.

use howdah_common::Error;

pub(crate) fn unwritable(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::invalid(format!("the rows cannot be written: {error}"))
        .hint("cast the column to another type in SQL")
        .caused_by(error)
}
