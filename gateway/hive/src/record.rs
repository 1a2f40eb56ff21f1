//! How far a job has come, kept in its folder for whoever takes it up after a crash.

use std::path::PathBuf;

use howdah_common::{Column, Error, JobResult, Kind, Result, durable};
use howdah_engine::Job;
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;

const VERSION: u64 = 1;

/// Saved before each statement from the first that changes something, before the result is moved
/// into place, and at the end.
#[derive(Clone, Serialize, Deserialize)]
pub struct HiveScriptRecord {
    version: u64,
    /// Which statement was last sent, in words.
    pub reached: String,
    /// No statement that was sent changes anything.
    #[serde(default)]
    pub is_repeatable: bool,
    /// The columns of a whole result. From now on, what the output folder holds is the job's own.
    #[serde(default)]
    pub delivering: Option<Vec<Column>>,
    pub outcome: Option<Result<JobResult>>,
}

impl HiveScriptRecord {
    pub fn at_start() -> Self {
        Self {
            version: VERSION,
            reached: String::new(),
            is_repeatable: true,
            delivering: None,
            outcome: None,
        }
    }

    pub fn read(job: &Job) -> Result<Option<Self>> {
        let Some(record) = durable::read_json::<Self>(&path(job))? else { return Ok(None) };
        durable::check_version("the record of this Hive job", record.version, VERSION)?;
        Ok(Some(record))
    }

    pub async fn save(&self, job: &Job) -> Result<()> {
        let path = path(job);
        let record = self.clone();
        spawn_blocking(move || durable::write_json(&path, &record)).await?
    }

    pub fn cut_off(&self, cause: &str) -> Error {
        let message =
            format!("{} was cut off, and may or may not have taken effect: {cause}", self.reached);
        Error::new(Kind::OutcomeUnknown, message)
            .hint("look at the tables that the script writes, then run it again if that is safe")
    }
}

fn path(job: &Job) -> PathBuf {
    job.dir.join("hive.json")
}
