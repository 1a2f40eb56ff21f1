//! One attempt as the coordinator sees it: the store's streams that its worker may use.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use howdah_common::{Context, Error, Kind, Result};
use howdah_store::{ByteStream, WriteOptions};
use tokio::sync::{Mutex, mpsc};
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{running::RunningJob, staging};
use crate::{
    protocol::MAX_PIECE_BYTES,
    splits::Split,
    task_id::{TaskAttempt, TaskPhase},
};

pub struct TaskLease {
    pub id: String,
    pub attempt: TaskAttempt,
    pub running: Arc<RunningJob>,
    pub revoked: CancellationToken,
    input: Mutex<Option<InputStream>>,
    output: Mutex<Option<OutputStream>>,
    wrote_part: AtomicBool,
}

struct InputStream {
    stream: ByteStream,
    unsent: Bytes,
}

struct OutputStream {
    pieces: mpsc::Sender<Bytes>,
    done: AbortOnDropHandle<Result<()>>,
}

impl TaskLease {
    pub fn new(id: String, attempt: TaskAttempt, running: Arc<RunningJob>) -> Self {
        Self {
            id,
            attempt,
            running,
            revoked: CancellationToken::new(),
            input: Mutex::default(),
            output: Mutex::default(),
            wrote_part: AtomicBool::new(false),
        }
    }

    pub fn split(&self) -> Option<&Split> {
        let task = self.attempt.task;
        self.running.splits.get(task.index as usize).filter(|_| task.phase == TaskPhase::Map)
    }

    pub fn wrote_part(&self) -> bool {
        self.wrote_part.load(Ordering::SeqCst)
    }

    pub async fn while_held<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.revoked.run_until_cancelled(work).await.ok_or_else(revoked)?
    }

    pub async fn read(&self) -> Result<Bytes> {
        let mut input = self.input.lock().await;
        let download = match &mut *input {
            Some(download) => download,
            None => input.insert(self.open_input().await?),
        };
        while download.unsent.is_empty() {
            let Some(piece) = download.stream.try_next().await? else { break };
            download.unsent = piece;
        }
        Ok(download.unsent.split_to(download.unsent.len().min(MAX_PIECE_BYTES)))
    }

    async fn open_input(&self) -> Result<InputStream> {
        let job = &self.running.job;
        let split =
            self.split().ok_or_else(|| Error::invalid("only a map task has an input file"))?;
        let (file, stream) =
            job.store.read(&job.caller, &split.path, split.start..u64::MAX).await?;
        if file.incarnation() != split.file_id || file.length < split.start + split.length {
            let message = format!("`{}` was replaced or cut short while the job ran", split.path);
            return Err(Error::new(Kind::Conflict, message).hint("run the job again"));
        }
        Ok(InputStream { stream: stream.fuse().boxed(), unsent: Bytes::new() })
    }

    pub async fn write(&self, bytes: Bytes) -> Result<()> {
        let mut output = self.output.lock().await;
        if !self.wrote_part.swap(true, Ordering::SeqCst) {
            *output = Some(self.open_output()?);
        }
        match &*output {
            Some(upload) if bytes.is_empty() || upload.pieces.send(bytes).await.is_ok() => Ok(()),
            // The store has stopped listening, and its answer says why.
            _ => finish(output.take()).await.and(Err(Error::internal("the part file is closed"))),
        }
    }

    fn open_output(&self) -> Result<OutputStream> {
        let job = &self.running.job;
        let path = staging::draft(job, &self.id)?;
        let store = job.store.clone();
        let caller = job.caller.clone();
        let (pieces, received) = mpsc::channel(2);
        let content = ReceiverStream::new(received).map(Ok).boxed();
        let write =
            async move { store.write(&caller, &path, content, WriteOptions::default()).await };
        Ok(OutputStream { pieces, done: AbortOnDropHandle::new(tokio::spawn(write)) })
    }

    pub async fn close_output(&self) -> Result<()> {
        finish(self.output.lock().await.take()).await
    }

    /// Gives up the part file, if it is still being written.
    pub async fn abandon_output(&self) {
        if let Some(OutputStream { pieces: _open, done }) = self.output.lock().await.take() {
            done.abort();
            let _ = done.await;
        }
    }
}

pub fn revoked() -> Error {
    Error::new(Kind::Cancelled, "its lease was revoked")
}

async fn finish(upload: Option<OutputStream>) -> Result<()> {
    let Some(OutputStream { pieces, done }) = upload else { return Ok(()) };
    drop(pieces);
    done.await?.context(|| "cannot write its part file".into())
}
