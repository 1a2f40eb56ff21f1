//! One column's values as plain text: strings as they are, nested values as JSON.

use std::io::Write;

use arrow::{
    array::{Array, AsArray, RecordBatch, StringArray},
    buffer::NullBuffer,
    datatypes::DataType,
    json::writer::{NullableEncoder, make_encoder},
    util::display::{ArrayFormatter, FormatOptions},
};
use howdah_common::Result;

use crate::{error::unwritable, json};

/// Hive's spelling of a timestamp, which spreadsheets and PostgreSQL read too.
const FORMAT: FormatOptions =
    FormatOptions::new().with_timestamp_format(Some("%Y-%m-%d %H:%M:%S%.f"));

pub struct CellPrinter<'a> {
    values: CellValues<'a>,
    nulls: Option<NullBuffer>,
}

enum CellValues<'a> {
    Strings(&'a StringArray),
    Json(NullableEncoder<'a>),
    Other(ArrayFormatter<'a>),
}

impl<'a> CellPrinter<'a> {
    fn new(batch: &'a RecordBatch, column: usize) -> Result<Self> {
        let field = &batch.schema_ref().fields()[column];
        let array = batch.column(column);
        let values = match array.data_type() {
            DataType::Utf8 => CellValues::Strings(array.as_string()),
            other if other.is_nested() || other.is_integer() => {
                CellValues::Json(make_encoder(field, array, &json::OPTIONS).map_err(unwritable)?)
            }
            _ => CellValues::Other(ArrayFormatter::try_new(array, &FORMAT).map_err(unwritable)?),
        };
        Ok(Self { values, nulls: array.logical_nulls() })
    }

    /// One for each column.
    pub fn all(batch: &'a RecordBatch) -> Result<Vec<Self>> {
        (0..batch.num_columns()).map(|column| Self::new(batch, column)).collect()
    }

    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    /// Appends the value, or for NULL nothing.
    pub fn write(&mut self, row: usize, out: &mut Vec<u8>) -> Result<()> {
        if self.is_null(row) {
            return Ok(());
        }
        match &mut self.values {
            CellValues::Strings(strings) => out.extend_from_slice(strings.value(row).as_bytes()),
            CellValues::Json(encoder) => encoder.encode(row, out),
            CellValues::Other(formatter) => write!(out, "{}", formatter.value(row))?,
        }
        Ok(())
    }
}
