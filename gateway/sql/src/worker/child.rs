//! The worker's own side: takes orders on stdin, and answers on stdout.

use std::{
    fs::{self, File},
    io::{self, BufWriter},
    os::fd::AsFd,
    sync::{
        Arc, Mutex, PoisonError,
        mpsc::{self, Receiver, RecvTimeoutError},
    },
    time::{Duration, Instant},
};

use arrow::{array::RecordBatch, ipc::writer::StreamWriter};
use futures::TryStreamExt;
use howdah_common::{Error, Result};
use howdah_engine::{RowStream, Tables};
use howdah_store::{Gate, Store};
use rustix::process::{Resource, Rlimit, Signal, getpid, kill_process, setrlimit};
use serde::de::DeserializeOwned;
use serde_json::{Value, to_value};
use tokio::signal::unix::{SignalKind, signal};

use super::{
    process::is_small,
    protocol::{Order, WorkerMessage, WorkerReply},
};
use crate::{
    StoreTables,
    overseer::{Checkpoint, Overseer},
    runner::{Runner, threads},
    settings::SqlWarehouse,
};

const IDLE_FOR: Duration = Duration::from_secs(60);
const IDLE_CHECK: Duration = Duration::from_millis(100);

/// What a worker works on: the same as its gateway.
pub struct WorkerData {
    pub store: Arc<dyn Store>,
    pub gate: Gate,
    pub database: SqlWarehouse,
}

/// The whole life of a worker. `open` is given the setup of its [`super::Workers`].
pub fn serve<Setup: DeserializeOwned>(
    open: impl FnOnce(Setup) -> Result<WorkerData>,
) -> Result<()> {
    let runtime = threads()?;
    let _inside = runtime.enter();
    prepare_process()?;
    let gateway = Arc::new(GatewayPipes::on_standard_streams()?);
    let Some(setup) = gateway.next_line() else { return Ok(()) };
    let reach = serde_json::from_str(&setup).map_err(other_version).and_then(open);
    while let Some(order) = gateway.next_line() {
        gateway.say(WorkerMessage::Started)?;
        let outcome = async {
            let order = serde_json::from_str(&order).map_err(other_version)?;
            carry_out(order, reach.as_ref().map_err(Clone::clone)?, &gateway).await
        };
        gateway.say(WorkerMessage::Done(runtime.block_on(outcome)))?;
        if reach.is_err() {
            break;
        }
    }
    Ok(())
}

fn prepare_process() -> Result<()> {
    // A service manager signals every process at once, and the job must outlast that as it does a
    // crash. A file over `ulimit -f` fails its write.
    for ignored in [Signal::TERM, Signal::INT, Signal::HUP, Signal::XFSZ] {
        let _ = signal(SignalKind::from_raw(ignored.as_raw()))?;
    }
    // Where the machine runs out of memory, this goes before the gateway, and leaves no core.
    let _ = fs::write("/proc/self/oom_score_adj", "1000");
    let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
    Ok(())
}

fn other_version(cause: serde_json::Error) -> Error {
    Error::internal(format!("a worker cannot read its gateway's order: {cause}"))
        .hint("restart the gateway, if Howdah was upgraded while it ran")
        .caused_by(cause)
}

async fn carry_out(order: Order, reach: &WorkerData, gateway: &Arc<GatewayPipes>) -> Result<Value> {
    let tables = StoreTables::new(reach.store.clone());
    Ok(match order {
        Order::Run(mut order) => {
            let from = order.from.take();
            let runner = Runner::new(&reach.database, order.pace, gateway.clone());
            let job = order.into_job(reach.store.clone(), reach.gate.clone());
            to_value(runner.run(&job, from).await?)?
        }
        Order::Read { caller, data } => {
            to_value(send_rows(tables.read(&caller, &data).await?, gateway).await?)?
        }
        Order::WriteLines { caller, data, folder } => {
            to_value(tables.write_lines(&caller, &data, &folder).await?)?
        }
        Order::CheckLines { caller, path } => to_value(tables.check_lines(&caller, &path).await?)?,
        Order::FormatForHive { caller, data } => {
            to_value(tables.format_for_hive(&caller, &data).await?)?
        }
        Order::GoOn => return Err(Error::internal("a worker was answered without having asked")),
    })
}

/// An empty batch comes first, which brings the schema.
async fn send_rows(
    RowStream { schema, mut batches }: RowStream,
    gateway: &GatewayPipes,
) -> Result<()> {
    let mut stream = StreamWriter::try_new(Vec::new(), &schema).map_err(Error::internal)?;
    let mut next = Some(RecordBatch::new_empty(schema));
    while let Some(batch) = next {
        stream.write(&batch).map_err(Error::internal)?;
        gateway.send(WorkerReply::Rows(std::mem::take(stream.get_mut()).into()))?;
        next = batches.try_next().await?;
    }
    Ok(())
}

/// The other end of the pipes. Its methods block.
struct GatewayPipes {
    lines: Mutex<Receiver<String>>,
    replies: Mutex<BufWriter<File>>,
}

impl GatewayPipes {
    fn on_standard_streams() -> Result<Self> {
        let (sender, lines) = mpsc::channel();
        // A thread that does nothing else sees the gateway go, whatever the query is doing.
        std::thread::Builder::new().name("orders".into()).spawn(move || {
            for line in io::stdin().lines().map_while(io::Result::ok) {
                let _ = sender.send(line);
            }
            let _ = kill_process(getpid(), Signal::KILL);
        })?;
        let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        Ok(Self { lines: lines.into(), replies: BufWriter::new(stdout).into() })
    }

    /// `None` once this worker is not worth keeping. What a query left running may still grow.
    fn next_line(&self) -> Option<String> {
        let lines = self.lines.lock().unwrap_or_else(PoisonError::into_inner);
        let since = Instant::now();
        loop {
            match lines.recv_timeout(IDLE_CHECK) {
                Err(RecvTimeoutError::Timeout)
                    if since.elapsed() < IDLE_FOR && is_small(std::process::id()) => {}
                line => return line.ok(),
            }
        }
    }

    fn say(&self, message: WorkerMessage) -> Result<()> {
        self.send(WorkerReply::Message(message))
    }

    fn send(&self, reply: WorkerReply) -> Result<()> {
        reply.write(&mut *self.replies.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Overseer for GatewayPipes {
    fn reached(&self, checkpoint: Checkpoint) -> Result<()> {
        self.say(WorkerMessage::Reached(checkpoint))
    }

    fn before_change(&self) -> Result<()> {
        self.say(WorkerMessage::MayChange)?;
        let answer = self.lines.lock().unwrap_or_else(PoisonError::into_inner).recv();
        match serde_json::from_str(&answer.map_err(Error::internal)?)? {
            Order::GoOn => Ok(()),
            _ => Err(Error::internal("a worker was given an order in the middle of another")),
        }
    }
}
