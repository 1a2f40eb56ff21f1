//! The gateway's side: keeps idle supervisors, and hands each program to one.

use std::{
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
};

use howdah_common::{Context, Error, Kind, Result};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::{Child, Command},
    sync::Mutex,
};
use tokio_util::sync::CancellationToken;

use super::{
    launch::{Exit, Launch, LaunchRequest},
    record,
};

const MAX_IDLE: usize = 16;

#[derive(Clone)]
pub struct Supervisor {
    binary: PathBuf,
    idle: Arc<Mutex<Vec<Child>>>,
}

impl Supervisor {
    /// `binary supervise` must call [`supervise`](super::supervise).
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
        let mut order = serde_json::to_vec(&LaunchRequest { record: record.into(), launch })?;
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
