//! Cuts batches to a size that can be encoded and sent at once.

use arrow::array::RecordBatch;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use howdah_common::Result;

/// A slice may be one request to a service, and Redis's Lua passes at most 8,000 values in a call.
const SLICE_ROWS: usize = 3000;
const SLICE_BYTES: usize = 4 << 20;

/// The same rows, in slices of which none is empty.
pub fn in_slices(
    batches: impl Stream<Item = Result<RecordBatch>>,
) -> impl Stream<Item = Result<RecordBatch>> {
    batches.map_ok(|batch| stream::iter(slices(&batch)).map(Ok)).try_flatten()
}

fn slices(batch: &RecordBatch) -> Vec<RecordBatch> {
    let sizes =
        batch.columns().iter().filter_map(|column| column.to_data().get_slice_memory_size().ok());
    let bytes: usize = sizes.sum();
    let rows = batch.num_rows();
    let count = rows.div_ceil(SLICE_ROWS).max(bytes.div_ceil(SLICE_BYTES)).max(1);
    let size = rows.div_ceil(count).max(1);
    (0..rows).step_by(size).map(|start| batch.slice(start, size.min(rows - start))).collect()
}
