//! Turns Tantivy's errors into ours, so that a full disk is known as one.

use std::io;

use howdah_common::Error;
use tantivy::{
    TantivyError,
    directory::error::{OpenDirectoryError, OpenWriteError},
};

pub(crate) fn failed(error: TantivyError) -> Error {
    let ours = match io_cause(&error) {
        Some(cause) => Error::from(cause).caused_by(error),
        None => Error::internal(error),
    };
    ours.context("the embedded index failed")
}

fn io_cause(error: &TantivyError) -> Option<io::Error> {
    match error {
        TantivyError::IoError(cause)
        | TantivyError::OpenWriteError(OpenWriteError::IoError { io_error: cause, .. })
        | TantivyError::OpenDirectoryError(OpenDirectoryError::IoError {
            io_error: cause, ..
        }) => Some(io::Error::new(cause.kind(), cause.to_string())),
        other => os_error_in(&other.to_string()),
    }
}

/// Tantivy keeps only the text of a failure to write its stored rows. The number in it is the
/// operating system's, and the words around that are Rust's own.
fn os_error_in(text: &str) -> Option<io::Error> {
    let (code, _) = text.rsplit_once("(os error ")?.1.split_once(')')?;
    code.parse().ok().map(io::Error::from_raw_os_error)
}
