//! Batches of rows, and how large they are made.

use arrow::{
    array::{ArrayRef, RecordBatch, RecordBatchOptions},
    datatypes::SchemaRef,
};
use futures::stream::BoxStream;
use howdah_common::{Error, Result};

const BATCH_ROWS: usize = 8192;
/// Even a missing value takes room, so a batch of many columns has few rows.
const BATCH_CELLS: usize = 1 << 20;
/// A batch of long rows ends at about this size.
pub const BATCH_BYTES: usize = 4 << 20;

pub type BatchStream = BoxStream<'static, Result<RecordBatch>>;

pub type Emit<'a> = &'a mut dyn FnMut(RecordBatch) -> Result<()>;

pub fn batch_rows(columns: usize) -> usize {
    (BATCH_CELLS / columns.max(1)).clamp(1, BATCH_ROWS)
}

/// Keeps its number of rows even with no columns.
pub fn batch(schema: &SchemaRef, arrays: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(schema.clone(), arrays, &options).map_err(Error::internal)
}

/// The batch with the types of `schema`, which differ only in how values are held.
pub fn recast(source: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let arrays = source.columns().iter().zip(schema.fields());
    let arrays = arrays.map(|(array, field)| {
        arrow::compute::cast(array, field.data_type()).map_err(Error::internal)
    });
    batch(schema, arrays.collect::<Result<_>>()?, source.num_rows())
}
