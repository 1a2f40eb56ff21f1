//! Starts workers, and keeps the idle ones.

use std::{
    fs,
    path::PathBuf,
    process::Stdio,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures::StreamExt;
use howdah_common::{Context, Error, Result};

use serde::Serialize;
use tokio::{
    io::AsyncWriteExt,
    process::{ChildStdin, ChildStdout, Command},
    task::JoinHandle,
};
use tokio_util::{
    codec::{FramedRead, LengthDelimitedCodec},
    sync::{CancellationToken, DropGuard},
    task::TaskTracker,
};

use super::{
    ending::{Ending, attend},
    protocol::{Order, WorkerMessage, WorkerReply, line_of},
};

const MAX_IDLE: usize = 8;
/// An allocator keeps much of what was freed, so a worker that has grown is ended.
const MAX_IDLE_BYTES: u64 = 32 << 20;
const EXIT_TIME: Duration = Duration::from_secs(1);

/// Cheap to clone.
#[derive(Clone)]
pub struct Workers {
    binary: PathBuf,
    setup: Arc<[u8]>,
    idle: Arc<Mutex<Vec<Worker>>>,
    /// A task for each process, until it is gone.
    attendants: TaskTracker,
}

/// Dropping it kills the process.
pub struct Worker {
    pub pid: u32,
    pub kill: CancellationToken,
    orders: ChildStdin,
    replies: FramedRead<ChildStdout, LengthDelimitedCodec>,
    ending: JoinHandle<Ending>,
    _killer: DropGuard,
}

impl Workers {
    /// `binary sql-worker` must call [`super::serve`], which is given `setup`.
    pub fn new(binary: PathBuf, setup: &impl Serialize) -> Result<Self> {
        Ok(Self {
            binary,
            setup: line_of(setup)?.into(),
            idle: Arc::default(),
            attendants: TaskTracker::new(),
        })
    }

    /// A worker that has begun on `order`.
    pub(crate) async fn start(&self, order: &Order) -> Result<Worker> {
        let order = line_of(order)?;
        while let Some(mut worker) = self.take_idle() {
            if worker.begins(&order).await {
                return Ok(worker);
            }
        }
        let mut worker = self.spawn()?;
        if worker.begins(&[&self.setup[..], &order].concat()).await {
            return Ok(worker);
        }
        Err(worker.end().await.cause().context("cannot start a worker"))
    }

    /// Takes back a worker that is done with its order.
    pub(crate) fn rest(&self, worker: Worker) {
        if !worker.kill.is_cancelled() && is_small(worker.pid) {
            let mut idle = self.idle();
            idle.retain(|other| !other.ending.is_finished());
            if idle.len() < MAX_IDLE {
                idle.push(worker);
            }
        }
    }

    /// Ends the idle workers, and waits for those that are ending.
    pub(crate) async fn shut_down(&self) {
        self.idle().clear();
        self.attendants.close();
        let _ = tokio::time::timeout(EXIT_TIME, self.attendants.wait()).await;
    }

    fn take_idle(&self) -> Option<Worker> {
        self.idle().pop()
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Worker>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn spawn(&self) -> Result<Worker> {
        let mut child = Command::new(&self.binary)
            .arg("sql-worker")
            // Out of the terminal's group, so that Ctrl-C reaches the gateway alone.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .context(|| format!("cannot start a worker from {}", self.binary.display()))?;
        let no_pipes = || Error::internal("a worker has no pipes");
        let pid = child.id().ok_or_else(no_pipes)?;
        let orders = child.stdin.take().ok_or_else(no_pipes)?;
        let replies = child.stdout.take().ok_or_else(no_pipes)?;
        let stderr = child.stderr.take().ok_or_else(no_pipes)?;
        let kill = CancellationToken::new();
        Ok(Worker {
            pid,
            orders,
            replies: FramedRead::new(replies, WorkerReply::codec()),
            ending: self.attendants.spawn(attend(child, stderr, kill.clone())),
            _killer: kill.clone().drop_guard(),
            kill,
        })
    }
}

impl Worker {
    async fn begins(&mut self, order: &[u8]) -> bool {
        self.orders.write_all(order).await.is_ok()
            && matches!(self.next().await, Some(WorkerReply::Message(WorkerMessage::Started)))
    }

    /// `None` once it has died. The wait may be dropped.
    pub async fn next(&mut self) -> Option<WorkerReply> {
        WorkerReply::of_frame(self.replies.next().await?.ok()?.freeze()).ok()
    }

    pub async fn let_go_on(&mut self) -> Result<()> {
        // If it has died, `next` says so.
        let _ = self.orders.write_all(&line_of(&Order::GoOn)?).await;
        Ok(())
    }

    /// Returns once the process is gone, and its locks with it.
    pub async fn end(self) -> Ending {
        self.kill.cancel();
        self.ending.await.unwrap_or_default()
    }
}

pub fn is_small(pid: u32) -> bool {
    held_bytes(pid) <= MAX_IDLE_BYTES
}

/// The memory that is a process's own, so not its program's code. Only Linux tells.
pub fn held_bytes(pid: u32) -> u64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let kibibytes = status.lines().filter_map(|line| {
        let amount = line.strip_prefix("RssAnon:").or_else(|| line.strip_prefix("VmSwap:"))?;
        amount.split_whitespace().next()?.parse::<u64>().ok()
    });
    kibibytes.sum::<u64>() << 10
}
