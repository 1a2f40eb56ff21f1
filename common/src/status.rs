//! What the gateway says about a job.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use crate::{Dataset, Error};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct JobStatus {
    pub id: String,
    pub request_key: String,
    pub name: String,
    pub owner: String,
    /// As [`crate::Work::kind`] gives it, such as `streaming` or `sql`.
    pub kind: String,
    /// The engine that took it, such as `yarn`.
    pub engine: String,
    pub state: JobState,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub submitted_at: Timestamp,
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub started_at: Option<Timestamp>,
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub finished_at: Option<Timestamp>,
    pub progress: Progress,
    pub result: JobResult,
    pub error: Option<Error>,
    /// Changes whenever anything above does; a long poll waits for that.
    pub version: u64,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display, EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum JobState {
    Waiting,
    Running,
    Succeeded,
    Failed,
    Cancelled,
}

impl JobState {
    pub fn is_finished(self) -> bool {
        !matches!(self, Self::Waiting | Self::Running)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Progress {
    /// What the job is doing or waiting for, in a few words.
    pub note: Option<String>,
    pub maps: Option<TaskCount>,
    pub reduces: Option<TaskCount>,
    /// By group, then by name.
    pub counters: BTreeMap<String, BTreeMap<String, i64>>,
    pub applications: Vec<Application>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TaskCount {
    pub done: u32,
    pub total: u32,
}

/// An application on YARN.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Application {
    pub id: String,
    pub state: String,
    pub tracking_url: Option<String>,
}

/// What a job that succeeded left behind.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct JobResult {
    pub data: Option<Dataset>,
    pub rows: Option<u64>,
    /// What its program wrote to the file in `$HOWDAH_OUTPUTS`, by name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub outputs: BTreeMap<String, String>,
}

impl JobResult {
    pub fn of(data: Option<Dataset>, rows: Option<u64>) -> Self {
        Self { data, rows, outputs: BTreeMap::new() }
    }
}

/// A piece of a job's log.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LogChunk {
    pub bytes: Vec<u8>,
    pub next_offset: u64,
    /// The job has ended and nothing follows.
    pub finished: bool,
}
