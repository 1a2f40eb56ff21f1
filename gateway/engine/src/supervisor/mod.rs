//! Runs programs under a process that outlives the gateway.
//!
//! A supervisor is this same binary. It runs one program at a time, records its start and its
//! exit in a locked file, and ends whatever the program left running. Idle supervisors are kept
//! for the next job, and exit when the gateway does.
//!
//! Invariant: a record's program is started at most once.
//! Invariant: when `run` returns, no process of that program is left.

mod process;
mod record;
pub mod tree;

use std::{
    collections::BTreeMap,
    fmt,
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
};

use howdah_common::{Context, Error, Kind, Result};
pub use process::supervise;
use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::{Child, Command},
    sync::Mutex,
};
use tokio_util::sync::CancellationToken;

use crate::{Account, Job, Sandbox};

const MAX_IDLE: usize = 16;

#[derive(Clone)]
pub struct Supervisor {
    binary: PathBuf,
    idle: Arc<Mutex<Vec<Child>>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    /// Looked up in the `PATH` of `env`. No shell is involved.
    pub program: PathBuf,
    pub args: Vec<String>,
    /// The whole environment; start from [`base_environment`].
    pub env: BTreeMap<String, String>,
    pub folder: PathBuf,
    /// Stdout and stderr are appended here.
    pub log: PathBuf,
    /// Gets `folder` for its own.
    pub account: Option<Account>,
    pub temporary: PathBuf,
    pub sandbox: Option<Sandbox>,
}

impl Launch {
    pub fn of(
        job: &Job,
        program: PathBuf,
        args: Vec<String>,
        env: BTreeMap<String, String>,
    ) -> Self {
        Self {
            program,
            args,
            env,
            folder: job.working_folder(),
            log: job.log_path.clone(),
            account: job.account.clone(),
            temporary: job.temporary_folder(),
            sandbox: job.sandbox.clone(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    Code(i32),
    Signal(i32),
    /// It was ended, or never started, because it was asked to stop.
    Stopped,
    /// It could not be started, for this reason.
    NotStarted(String),
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited with status {code}"),
            Self::Signal(signal) => write!(f, "was killed by signal {signal}"),
            Self::Stopped => write!(f, "was stopped"),
            Self::NotStarted(reason) => write!(f, "could not be started: {reason}"),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Order {
    record: PathBuf,
    launch: Launch,
}

impl Supervisor {
    /// `binary supervise` must call [`supervise`].
    pub fn new(binary: PathBuf) -> Self {
        Self { binary, idle: Arc::default() }
    }

    pub fn binary(&self) -> &Path {
        &self.binary
    }

    /// Runs `launch` and waits for its end; or, if `record` shows that it was started before,
    /// only waits. `record` is a file in the job's folder, one for each program. Dropping the
    /// future leaves the program running. Fails with `OutcomeUnknown` when it was started and its
    /// supervisor died first, as in a power cut.
    pub async fn run(
        &self,
        record: &Path,
        launch: Launch,
        stop: &CancellationToken,
    ) -> Result<Exit> {
        let mut order = serde_json::to_vec(&Order { record: record.into(), launch })?;
        order.push(b'\n');
        if stop.is_cancelled() {
            record::ask_to_stop(record)?;
        }
        let relay_stop = async {
            stop.cancelled().await;
            if let Err(error) = record::ask_to_stop(record) {
                tracing::error!(%error, "cannot ask a supervisor to stop");
            }
            std::future::pending().await
        };
        tokio::select! {
            exit = self.hand_over(&order) => exit,
            never = relay_stop => never,
        }
    }

    /// A supervisor that dies is replaced: the record tells the next one what was done.
    async fn hand_over(&self, order: &[u8]) -> Result<Exit> {
        for _ in 0..MAX_IDLE + 2 {
            let idle = self.idle.lock().await.pop();
            let mut supervisor = idle.map_or_else(|| self.spawn(), Ok)?;
            let Some(answer) = ask(&mut supervisor, order).await else { continue };
            let mut idle = self.idle.lock().await;
            if idle.len() < MAX_IDLE {
                idle.push(supervisor);
            }
            return answer;
        }
        Err(Error::new(Kind::OutcomeUnknown, "the job's supervisor keeps dying"))
    }

    fn spawn(&self) -> Result<Child> {
        Command::new(&self.binary)
            .arg("supervise")
            .env_clear()
            .current_dir("/")
            // Out of the terminal's group, so that Ctrl-C reaches the gateway alone.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .context(|| format!("cannot start a supervisor from {}", self.binary.display()))
    }
}

async fn ask(supervisor: &mut Child, order: &[u8]) -> Option<Result<Exit>> {
    supervisor.stdin.as_mut()?.write_all(order).await.ok()?;
    let mut answer = String::new();
    BufReader::new(supervisor.stdout.as_mut()?).read_line(&mut answer).await.ok()?;
    serde_json::from_str(&answer).ok()
}

/// The few variables that users' programs inherit. The rest may hold secrets.
pub fn base_environment() -> BTreeMap<String, String> {
    const KEPT: [&str; 9] =
        ["PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR", "JAVA_HOME"];
    KEPT.iter().filter_map(|&name| Some((name.into(), std::env::var(name).ok()?))).collect()
}
