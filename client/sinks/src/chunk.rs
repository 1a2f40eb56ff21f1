//! A few rows of a result, and errors that name one of them.

use arrow::array::RecordBatch;
use howdah_common::{Error, Kind};
use howdah_export::JsonRows;

const LONGEST_QUOTE: usize = 400;

/// Consecutive rows, few enough to send at once.
pub(crate) struct RowChunk {
    /// Counted from 1.
    pub first_row: u64,
    pub batch: RecordBatch,
}

impl RowChunk {
    pub fn reject(&self, row: usize, cause: impl std::fmt::Display) -> Error {
        let json = JsonRows::new(&self.batch).map(|mut rows| rows.text(row)).unwrap_or_default();
        rejected(self.first_row + row as u64, cause, &json)
    }
}

pub(crate) fn rejected(row: u64, cause: impl std::fmt::Display, json: &str) -> Error {
    Error::new(Kind::JobFailed, format!("row {row} is rejected: {cause}"))
        .details(quote(json))
        .hint("mend the row or filter it out in an earlier step")
}

/// Cut to a length that people can read.
pub(crate) fn quote(text: &str) -> String {
    match text.char_indices().nth(LONGEST_QUOTE) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}
