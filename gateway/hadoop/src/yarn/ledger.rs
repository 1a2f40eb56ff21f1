//! What a gateway writes down before it launches, so that the next one can take over.

use std::{collections::BTreeMap, path::PathBuf};

use howdah_common::{Result, durable};
use howdah_engine::{Job, supervisor::Launch};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::resource_manager::{ClusterMoment, YarnApplication};

const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
pub struct LaunchLedger {
    version: u64,
    /// Counts from 1. Another launch follows only one that submitted nothing.
    pub number: u32,
    pub launch: Launch,
    pub launched_at: Timestamp,
    pub before_launch: ClusterMoment,
    /// As last seen, by id. These outlast the ResourceManager's memory.
    pub applications: BTreeMap<String, YarnApplication>,
}

impl LaunchLedger {
    pub fn new(number: u32, launch: Launch, before_launch: ClusterMoment) -> Self {
        Self {
            version: VERSION,
            number,
            launch,
            launched_at: Timestamp::now(),
            before_launch,
            applications: BTreeMap::new(),
        }
    }

    pub fn read(job: &Job) -> Result<Option<Self>> {
        let path = Self::path(job);
        let Some(stored) = durable::read_json::<serde_json::Value>(&path)? else { return Ok(None) };
        durable::check_version(path.display(), stored["version"].as_u64().unwrap_or(0), VERSION)?;
        Ok(Some(serde_json::from_value(stored)?))
    }

    pub async fn save(&self, job: &Job) -> Result<()> {
        let path = Self::path(job);
        let json = serde_json::to_vec(self)?;
        tokio::task::spawn_blocking(move || durable::write(&path, &json)).await?
    }

    /// The supervisor's record of this launch.
    pub fn record(&self, job: &Job) -> PathBuf {
        job.dir.join(format!("launcher-{}", self.number))
    }

    /// The applications that were alive when last seen.
    pub fn unfinished(&self) -> Vec<YarnApplication> {
        self.applications.values().filter(|app| app.outcome().is_none()).cloned().collect()
    }

    fn path(job: &Job) -> PathBuf {
        job.dir.join("yarn.json")
    }
}
