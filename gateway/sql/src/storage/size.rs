//! How large rows are once each has its own values. Arrow's own measures count buffers, which rows
//! share, so a batch of a megabyte can hold gigabytes of text.

use std::ops::Range;

use arrow::{
    array::{Array, AsArray, RecordBatch},
    datatypes::DataType,
};

use super::batches::BATCH_BYTES;

/// What an item of an array or a map takes as a [`crate::value::Value`].
const ITEM_BYTES: usize = 32;

pub fn bytes_of(batch: &RecordBatch) -> usize {
    batch.columns().iter().map(|array| bytes_within(array, 0..array.len())).sum()
}

/// In slices that are single rows, or not much over the usual size of a batch.
pub fn in_slices(batch: RecordBatch) -> Vec<RecordBatch> {
    let rows = batch.num_rows();
    if rows < 2 || bytes_of(&batch) <= 2 * BATCH_BYTES {
        return vec![batch];
    }
    let halves = [batch.slice(0, rows / 2), batch.slice(rows / 2, rows - rows / 2)];
    halves.into_iter().flat_map(in_slices).collect()
}

pub fn of_at_most(rows: usize, batch: RecordBatch) -> impl Iterator<Item = RecordBatch> {
    let count = batch.num_rows();
    (0..count).step_by(rows).map(move |start| batch.slice(start, rows.min(count - start)))
}

fn bytes_within(array: &dyn Array, rows: Range<usize>) -> usize {
    let span = |offsets: &[i32]| offsets[rows.start] as usize..offsets[rows.end] as usize;
    let items = |values: &dyn Array, items: Range<usize>| {
        ITEM_BYTES * items.len() + bytes_within(values, items)
    };
    match array.data_type() {
        DataType::Utf8View => {
            let views = &array.as_string_view().views()[rows.clone()];
            // A view starts with its text's length.
            size_of_val(views) + views.iter().map(|view| *view as u32 as usize).sum::<usize>()
        }
        DataType::Utf8 => span(array.as_string::<i32>().value_offsets()).len(),
        DataType::Binary => span(array.as_binary::<i32>().value_offsets()).len(),
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            items(list.values(), span(list.value_offsets()))
        }
        DataType::Map(..) => items(array.as_map().entries(), span(array.as_map().value_offsets())),
        DataType::Struct(_) => {
            array.as_struct().columns().iter().map(|field| bytes_within(field, rows.clone())).sum()
        }
        other => other.primitive_width().unwrap_or(1) * rows.len(),
    }
}
