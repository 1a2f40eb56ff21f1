//! Streams rows into a file, and reads the file back.

use std::{
    io::{self, BufWriter, Write},
    sync::{Arc, OnceLock},
    time::Instant,
};

use arrow::{array::RecordBatch, datatypes::SchemaRef};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use howdah_common::{Error, Result, export::FileEncoding};
use tokio::{runtime::Handle, sync::mpsc, task::spawn_blocking};
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::io::{StreamReader, SyncIoBridge};

use crate::{checksum::RowChecksum, encode::encode, read_back::compare};

const PIECE_BYTES: usize = 256 << 10;
const PIECES_AHEAD: usize = 4;

type EncodedBytes = BoxStream<'static, Result<Bytes>>;

/// Gives the file's content to `write`, and returns its number of rows. A text file is then taken
/// from `read_back`, and this fails unless its readers would get these very rows.
///
/// Cut `batches` with [`crate::in_slices`] first: their sizes shape a Parquet file's pages.
pub async fn write_and_check<Written: Future<Output = Result<()>>>(
    encoding: &FileEncoding,
    schema: SchemaRef,
    batches: BoxStream<'static, Result<RecordBatch>>,
    write: impl FnOnce(EncodedBytes) -> Written,
    read_back: impl Future<Output = Result<EncodedBytes>>,
) -> Result<u64> {
    let (sender, receiver) = mpsc::channel(PIECES_AHEAD);
    let encoder = spawn_blocking({
        let encoding = encoding.clone();
        move || encode_into(&sender, &encoding, schema, batches)
    });
    // A fault in the rows is reported as it is, and not as whatever the writer makes of it.
    let fault = Arc::new(OnceLock::new());
    let content = ReceiverStream::new(receiver).inspect_err({
        let fault = fault.clone();
        move |error: &Error| _ = fault.set(error.clone())
    });
    write(content.boxed()).await.map_err(|error| fault.get().cloned().unwrap_or(error))?;
    let written = encoder.await??;

    let rows = written.rows;
    if encoding.format.is_text() {
        let started = Instant::now();
        let content = read_back.await?.map_err(io::Error::from);
        let reader = SyncIoBridge::new(StreamReader::new(content));
        let encoding = encoding.clone();
        spawn_blocking(move || compare(&encoding, reader, &written)).await??;
        tracing::debug!("read back in {:.3} s", started.elapsed().as_secs_f64());
    }
    Ok(rows)
}

/// Blocks. A failure is sent too, so that the writer abandons the file.
fn encode_into(
    sender: &mpsc::Sender<Result<Bytes>>,
    encoding: &FileEncoding,
    schema: SchemaRef,
    mut batches: BoxStream<'static, Result<RecordBatch>>,
) -> Result<RowChecksum> {
    let runtime = Handle::current();
    let mut batches = std::iter::from_fn(|| runtime.block_on(batches.next()));
    let mut out = BufWriter::with_capacity(PIECE_BYTES, ChannelWriter(sender));
    let encoded = encode(encoding, schema, &mut batches, &mut out).and_then(|checksum| {
        out.flush()?;
        Ok(checksum)
    });
    encoded.inspect_err(|error| _ = sender.blocking_send(Err(error.clone())))
}

struct ChannelWriter<'a>(&'a mpsc::Sender<Result<Bytes>>);

impl Write for ChannelWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.0.blocking_send(Ok(Bytes::copy_from_slice(bytes))) {
            Ok(()) => Ok(bytes.len()),
            Err(_) => Err(io::ErrorKind::BrokenPipe.into()),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use arrow::array::{ArrayRef, StringArray};
    use futures::stream;
    use serde_json::json;

    use super::*;

    /// Writes one column as CSV to a disk that gives back `damage` after it.
    async fn export(texts: &[&str], damage: &'static str) -> Result<u64> {
        let encoding = serde_json::from_value(json!({ "format": "csv", "compression": "none" }))?;
        let column: ArrayRef = Arc::new(StringArray::from(texts.to_vec()));
        let batch = RecordBatch::try_from_iter([("t", column)]).unwrap();
        let disk = Mutex::new(Vec::new());
        let write = async |content: EncodedBytes| {
            let pieces = content.try_collect().await.map_err(|it| it.context("the disk failed"))?;
            *disk.lock().unwrap() = pieces;
            Ok(())
        };
        let read_back = async {
            let pieces = disk.lock().unwrap().clone();
            Ok(stream::iter(pieces).chain(stream::iter([Bytes::from(damage)])).map(Ok).boxed())
        };
        let schema = batch.schema();
        write_and_check(&encoding, schema, stream::iter([Ok(batch)]).boxed(), write, read_back)
            .await
    }

    #[tokio::test]
    async fn what_was_stored_is_read_back() {
        assert_eq!(export(&["a", "b"], "").await, Ok(2));
        let damaged = export(&["a", "b"], "c\n").await.unwrap_err();
        assert_eq!(damaged.message, "2 rows were written, but readers would get 3");
    }

    #[tokio::test]
    async fn a_fault_in_the_rows_is_not_blamed_on_the_disk() {
        let refused = export(&["=1"], "").await.unwrap_err();
        assert!(refused.message.starts_with("`t` in row 1 is `=1`"), "{refused}");
    }
}
