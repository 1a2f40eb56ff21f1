//! Rows cut into the parts that a keyed sink stores.

use std::io::Write;

use howdah_common::{Error, Result};
use howdah_export::{CellPrinter, JsonRows};

use crate::chunk::RowChunk;

/// Above this a double no longer holds every integer.
const LARGEST_EXACT_SCORE: u128 = 1 << 53;

/// Columns are given by position.
#[derive(Clone, Debug)]
pub(crate) enum RecordPart {
    /// The columns joined with `:`, or with none the row's number.
    Key(Vec<usize>),
    Json,
    Value(usize),
    Score(usize),
    /// Empty for NULL.
    Text(usize),
}

/// The parts of some consecutive rows, packed in one buffer.
pub(crate) struct Records {
    /// Counted from 1.
    pub first_row: u64,
    text: String,
    /// Where each part starts, and where the last one ends.
    bounds: Vec<usize>,
    width: usize,
}

impl Records {
    pub fn encode(chunk: &RowChunk, parts: &[RecordPart]) -> Result<Self> {
        let mut cells = CellPrinter::all(&chunk.batch)?;
        let mut json = JsonRows::new(&chunk.batch)?;
        let mut out = Vec::new();
        let mut bounds = Vec::with_capacity(chunk.batch.num_rows() * parts.len() + 1);
        bounds.push(0);
        for row in 0..chunk.batch.num_rows() {
            let reject = |column: usize, role: &str, fault: &str| {
                let name = chunk.batch.schema_ref().field(column).name();
                chunk.reject(row, format!("its {role} `{name}` {fault}"))
            };
            for part in parts {
                let start = out.len();
                match *part {
                    RecordPart::Json => json.write(row, &mut out),
                    RecordPart::Key(ref columns) if columns.is_empty() => {
                        write!(out, "{}", chunk.first_row + row as u64)?;
                    }
                    RecordPart::Key(ref columns) => {
                        for &column in columns {
                            if cells[column].is_null(row) {
                                return Err(reject(column, "key", "is NULL"));
                            }
                            cells[column].write(row, &mut out)?;
                            out.push(b':');
                        }
                        out.pop();
                    }
                    RecordPart::Value(column) => {
                        if cells[column].is_null(row) {
                            return Err(reject(column, "value", "is NULL"));
                        }
                        cells[column].write(row, &mut out)?;
                    }
                    RecordPart::Score(column) => {
                        cells[column].write(row, &mut out)?;
                        if let Some(fault) = score_fault(&out[start..]) {
                            return Err(reject(column, "score", fault));
                        }
                    }
                    RecordPart::Text(column) => cells[column].write(row, &mut out)?,
                }
                bounds.push(out.len());
            }
        }
        let text = String::from_utf8(out).map_err(Error::internal)?;
        Ok(Self { first_row: chunk.first_row, text, bounds, width: parts.len() })
    }

    pub fn len(&self) -> usize {
        (self.bounds.len() - 1) / self.width
    }

    pub fn bytes(&self) -> usize {
        self.text.len()
    }

    pub fn part(&self, row: usize, part: usize) -> &str {
        let position = row * self.width + part;
        &self.text[self.bounds[position]..self.bounds[position + 1]]
    }

    /// The first two parts of each row.
    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        (0..self.len()).map(|row| (self.part(row, 0), self.part(row, 1)))
    }

    /// The parts of a row that follow its pair.
    pub fn rest(&self, row: usize) -> impl Iterator<Item = &str> {
        (2..self.width).map(move |part| self.part(row, part))
    }
}

fn score_fault(score: &[u8]) -> Option<&'static str> {
    match str::from_utf8(score).unwrap_or_default() {
        "" => Some("is NULL"),
        "NaN" => Some("is not a number"),
        score if score.parse::<i128>().is_ok_and(|n| n.unsigned_abs() > LARGEST_EXACT_SCORE) => {
            Some("is too large for a sorted set to hold exactly")
        }
        _ => None,
    }
}
