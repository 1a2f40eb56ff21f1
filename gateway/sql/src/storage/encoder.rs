//! Turns batches into the bytes of a file.

use arrow::array::RecordBatch;
use howdah_common::Result;

use crate::value::{ColumnValues, Value};

/// Makes one file.
pub trait FileEncoder: Send {
    /// The file's next bytes. It may hold rows back for later.
    fn encode(&mut self, batch: &RecordBatch) -> Result<Vec<u8>>;

    /// The file's last bytes.
    fn finish(self: Box<Self>) -> Result<Vec<u8>>;
}

/// For a format with a row on each line. `write_row` appends one, without its line break.
pub fn line_encoder(
    write_row: impl Fn(&[Value], &mut String) -> Result<()> + Send + 'static,
) -> Box<dyn FileEncoder> {
    Box::new(LineEncoder(write_row))
}

struct LineEncoder<F>(F);

impl<F: Fn(&[Value], &mut String) -> Result<()> + Send> FileEncoder for LineEncoder<F> {
    fn encode(&mut self, batch: &RecordBatch) -> Result<Vec<u8>> {
        let columns = ColumnValues::all(batch.columns())?;
        let mut out = String::new();
        let mut values = Vec::new();
        for row in 0..batch.num_rows() {
            values.clear();
            values.extend(columns.iter().map(|cells| cells.get(row)));
            (self.0)(&values, &mut out)?;
            out.push('\n');
        }
        Ok(out.into())
    }

    fn finish(self: Box<Self>) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }
}
