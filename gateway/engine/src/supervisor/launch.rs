//! What a supervisor is told to run, and how that ended.

use std::{collections::BTreeMap, fmt, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::{account::Account, job::Job, sandbox::Sandbox};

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
    /// Takes stdout in the log's place.
    #[serde(default)]
    pub stdout: Option<PathBuf>,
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
            stdout: None,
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
    /// What it printed or handed on could not be kept, for this reason.
    NotKept(String),
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited with status {code}"),
            Self::Signal(signal) => write!(f, "was killed by signal {signal}"),
            Self::Stopped => write!(f, "was stopped"),
            Self::NotStarted(reason) => write!(f, "could not be started: {reason}"),
            Self::NotKept(reason) => write!(f, "could not hand on its output: {reason}"),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct LaunchRequest {
    pub record: PathBuf,
    pub launch: Launch,
}

/// The few variables that users' programs inherit. The rest may hold secrets.
pub fn base_environment() -> BTreeMap<String, String> {
    const KEPT: [&str; 9] =
        ["PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR", "JAVA_HOME"];
    KEPT.iter().filter_map(|&name| Some((name.into(), std::env::var(name).ok()?))).collect()
}
