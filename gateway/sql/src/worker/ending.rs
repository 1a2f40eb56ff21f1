//! Waits for a worker's process to end, and says why it died.

use std::{collections::VecDeque, os::unix::process::ExitStatusExt, process::ExitStatus};

use howdah_common::{Error, Kind};
use rustix::process::Signal;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    process::{Child, ChildStderr},
};
use tokio_util::sync::CancellationToken;

use crate::error::out_of_memory;

const KEPT_LINES: usize = 10;
const LINE_BYTES: u64 = 2000;

// Rust's runtime aborts alike for both, and only its last words tell them apart.
const STACK_OVERFLOW: &str = "overflowed its stack";
const FAILED_ALLOCATION: &str = "memory allocation of";

#[derive(Default)]
pub struct Ending {
    status: Option<ExitStatus>,
    stderr: String,
}

impl Ending {
    /// For a worker that nobody here meant to kill.
    pub fn cause(self) -> Error {
        let Self { status, stderr } = self;
        let error = if stderr.contains(STACK_OVERFLOW) {
            Error::new(Kind::LimitExceeded, "it nests too deep for the engine's stack")
                .hint("split the statement up")
        } else if stderr.contains(FAILED_ALLOCATION) {
            out_of_memory()
        } else if status.and_then(|status| status.signal()) == Some(Signal::KILL.as_raw()) {
            Error::new(
                Kind::LimitExceeded,
                "its process was killed, as when a machine's memory runs out",
            )
            .hint("see that the machine has more memory free than `[sql] memory`")
        } else {
            let status = status.map_or("for no known reason".into(), |it| format!("with {it}"));
            Error::new(Kind::JobFailed, format!("the engine's process crashed, {status}"))
                .hint("a damaged file may be the cause; if not, report it as a bug")
        };
        error.details(stderr)
    }
}

/// Kills the process if `kill` fires.
pub async fn attend(mut child: Child, stderr: ChildStderr, kill: CancellationToken) -> Ending {
    let exit = async {
        if kill.run_until_cancelled(child.wait()).await.is_none() {
            let _ = child.start_kill();
        }
        child.wait().await.ok()
    };
    let (status, stderr) = tokio::join!(exit, relay_log(stderr));
    Ending { status, stderr }
}

/// Copies a worker's log to the gateway's, and returns its end.
async fn relay_log(stderr: ChildStderr) -> String {
    let mut stderr = BufReader::new(stderr);
    let mut last = VecDeque::new();
    loop {
        let mut line = Vec::new();
        if !matches!((&mut stderr).take(LINE_BYTES).read_until(b'\n', &mut line).await, Ok(1..)) {
            return last.into_iter().collect();
        }
        let line = String::from_utf8_lossy(&line).into_owned();
        if line.trim().is_empty() {
            continue;
        }
        tracing::warn!("an SQL worker says: {}", line.trim());
        last.push_back(line);
        if last.len() > KEPT_LINES {
            last.pop_front();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{env, hint::black_box, process::Stdio};

    use rustix::process::{Resource, Rlimit, getpid, kill_process, setrlimit};
    use tokio::process::Command;

    use super::*;
    use crate::error::is_out_of_memory;

    /// Has the test below, in a process of its own, die in the way that it names.
    const DEATH: &str = "HOWDAH_TEST_DEATH";

    fn recurse(depth: u64) -> u64 {
        if black_box(depth) == u64::MAX { 0 } else { black_box(recurse(depth + 1)) + 1 }
    }

    fn die_of(death: &str) {
        setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) }).unwrap();
        match death {
            "recursion" => _ = recurse(0),
            "allocation" => _ = black_box(Vec::<u8>::with_capacity(black_box(1 << 62))),
            "kill" => kill_process(getpid(), Signal::KILL).unwrap(),
            _ => std::process::abort(),
        }
    }

    async fn cause_of(death: &str) -> Error {
        let mut child = Command::new(env::current_exe().unwrap())
            .args(["a_real_death_is_given_its_cause", "--nocapture"])
            .env(DEATH, death)
            .env_remove("RUST_BACKTRACE")
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let stderr = child.stderr.take().unwrap();
        attend(child, stderr, CancellationToken::new()).await.cause()
    }

    #[tokio::test]
    async fn a_real_death_is_given_its_cause() {
        if let Ok(death) = env::var(DEATH) {
            return die_of(&death);
        }
        assert!(cause_of("recursion").await.message.contains("nests too deep"));
        assert!(is_out_of_memory(&cause_of("allocation").await));
        assert!(cause_of("kill").await.message.contains("was killed"));
        assert_eq!(cause_of("abort").await.kind, Kind::JobFailed);
    }
}
