//! What a job's driver shares with the workers that hold its tasks.

use std::sync::{Mutex, MutexGuard, PoisonError};

use howdah_common::Result;
use howdah_engine::Job;
use tokio::sync::mpsc;

use super::pool::TaskPool;
use crate::{folders::JobFolder, protocol::TaskCounters, splits::Split};

/// A job whose tasks are on offer.
pub struct RunningJob {
    pub job: Job,
    pub folder: JobFolder,
    pub splits: Vec<Split>,
    pub pool: Mutex<TaskPool>,
    /// To the job's driver, which alone ends attempts.
    pub reports: mpsc::UnboundedSender<AttemptReport>,
}

pub struct AttemptReport {
    pub id: String,
    pub outcome: Result<TaskCounters>,
}

impl RunningJob {
    pub fn pool(&self) -> MutexGuard<'_, TaskPool> {
        self.pool.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
