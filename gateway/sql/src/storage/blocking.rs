//! Lets decoders that expect `Read` work on the store, from threads of their own.

use std::{
    cell::Cell,
    io::{self, BufRead},
    ops::Range,
    panic::{self, AssertUnwindSafe},
    sync::{Once, mpsc::RecvError},
};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use howdah_common::{Error, FileStatus, Result};
use tokio::{runtime::Handle, sync::mpsc, task};
use tokio_util::{
    io::{StreamReader, SyncIoBridge},
    sync::CancellationToken,
};

use super::{
    batches::{BatchStream, Emit},
    files::CallerStore,
};

thread_local! {
    static IS_DECODING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work` on a thread. Its token fires if the caller stops waiting.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce(&CancellationToken) -> Result<T> + Send + 'static,
) -> Result<T> {
    let abandoned = CancellationToken::new();
    let _guard = abandoned.clone().drop_guard();
    task::spawn_blocking(move || work(&abandoned)).await?
}

/// The batches that `work` emits from a thread. Emitting fails once the stream is dropped.
pub fn produce(work: impl FnOnce(Emit) -> Result<()> + Send + 'static) -> BatchStream {
    let batches = async_stream::try_stream! {
        let (sender, mut receiver) = mpsc::channel(4);
        let worker = task::spawn_blocking(move || {
            work(&mut |batch| sender.blocking_send(batch).map_err(|_| Error::internal(RecvError)))
        });
        while let Some(batch) = receiver.recv().await {
            yield batch;
        }
        worker.await.map_err(Error::from).flatten()?;
    };
    batches.boxed()
}

/// For libraries that panic on a damaged file. That is the file's fault, and is reported as such.
pub fn decoding<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    static QUIETEN: Once = Once::new();
    QUIETEN.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_DECODING.get() {
                report(panic);
            }
        }));
    });
    let was_decoding = IS_DECODING.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    IS_DECODING.set(was_decoding);
    outcome.unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str);
        Err(Error::invalid("it is damaged")
            .hint("fetch it again, or have it written again")
            .details(cause.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default()))
    })
}

impl CallerStore {
    /// The file's bytes from `start`. Blocks.
    pub fn open(&self, file: &FileStatus, start: u64) -> Result<impl BufRead + use<>> {
        let content = Handle::current().block_on(self.stream(file, start..file.length))?;
        Ok(SyncIoBridge::new(StreamReader::new(content.map_err(io::Error::from))))
    }

    pub fn blocking_bytes(&self, file: &FileStatus, range: Range<u64>) -> Result<Bytes> {
        Handle::current().block_on(self.bytes(file, range))
    }
}
