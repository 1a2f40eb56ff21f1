//! What a coordinator and its workers say to each other.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use howdah_common::{Error, Kind, Result, StreamingJob};
use howdah_engine::{Account, Sandbox};
use serde::{Deserialize, Serialize};

use crate::{folders::JobFolder, splits::Split, task_id::TaskAttempt};

/// The most data that one call carries.
pub const MAX_PIECE_BYTES: usize = 4 << 20;

/// A worker's view of the coordinator. A worker reaches the store only through this, and then only
/// the input and output of an attempt that it holds.
#[async_trait]
pub trait CoordinatorLink: Send + Sync + 'static {
    /// Waits a while for a task.
    async fn take(&self) -> Result<Option<Assignment>>;

    /// Extends the lease and waits a while, but returns at once if the attempt is revoked.
    async fn renew(&self, attempt: &str, status: Option<String>) -> Result<LeaseState>;

    /// The next piece of the input file, from the split's start on. Empty at the end of the file.
    async fn read(&self, attempt: &str) -> Result<Bytes>;

    /// Adds to the attempt's part file, which the first call creates.
    async fn write(&self, attempt: &str, bytes: Bytes) -> Result<()>;

    /// An error of kind `Cancelled` means that the worker gave up through no fault of the task.
    async fn report(&self, attempt: &str, outcome: Result<TaskCounters>) -> Result<()>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeaseState {
    Held,
    Revoked,
}

#[derive(Clone, Debug)]
pub struct Assignment {
    /// Never used twice, even across restarts.
    pub id: String,
    pub attempt: TaskAttempt,
    pub folder: JobFolder,
    pub input: Option<MapInput>,
    pub lease: Duration,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MapInput {
    pub split: Split,
    pub uri: String,
}

/// What every task of a job needs to know. Workers read it from the job's folder.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskSpec {
    pub job_id: String,
    pub job: StreamingJob,
    pub maps: u32,
    pub log: PathBuf,
    pub account: Option<Account>,
    pub sandbox: Option<Sandbox>,
}

/// By group, then by name. Built-in counters have Hadoop's names, so they read the same on YARN.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TaskCounters(pub BTreeMap<String, BTreeMap<String, i64>>);

impl TaskCounters {
    pub const TASK: &str = "org.apache.hadoop.mapreduce.TaskCounter";
    pub const JOB: &str = "org.apache.hadoop.mapreduce.JobCounter";

    pub fn add(&mut self, group: &str, name: &str, amount: i64) {
        match self.0.get_mut(group).and_then(|names| names.get_mut(name)) {
            Some(count) => *count = count.wrapping_add(amount),
            None => {
                self.0.entry(group.into()).or_default().insert(name.into(), amount);
            }
        }
    }

    pub fn add_all(&mut self, other: &Self) {
        for (group, names) in &other.0 {
            names.iter().for_each(|(name, &amount)| self.add(group, name, amount));
        }
    }

    pub fn get(&self, group: &str, name: &str) -> Option<i64> {
        self.0.get(group)?.get(name).copied()
    }

    /// Fails if programs have made more than `limit` counters of their own.
    pub fn check_limit(&self, limit: usize) -> Result<()> {
        let own =
            self.0.iter().filter(|(group, _)| ![Self::TASK, Self::JOB].contains(&group.as_str()));
        if own.map(|(_, names)| names.len()).sum::<usize>() <= limit {
            return Ok(());
        }
        let message = format!("the job has over {limit} counters");
        Err(Error::new(Kind::JobFailed, message)
            .hint("use fewer counter names, or raise `mapreduce.job.counters.max`"))
    }
}
