//! The layout of a job's local folder, which its coordinator and workers share.

use std::path::PathBuf;

use crate::task_id::TaskId;

#[derive(Clone, Debug)]
pub struct JobFolder(pub PathBuf);

impl JobFolder {
    /// The splits, fixed when the job first starts.
    pub fn plan(&self) -> PathBuf {
        self.0.join("plan.json")
    }

    pub fn task_spec(&self) -> PathBuf {
        self.0.join("briefing.json")
    }

    /// Exists from just before the output is put in place.
    pub fn commit_record(&self) -> PathBuf {
        self.0.join("commit.json")
    }

    /// The job's files and unpacked archives, to which every working folder links.
    pub fn files(&self) -> PathBuf {
        self.0.join("files")
    }

    pub fn archives(&self) -> PathBuf {
        self.0.join("archives")
    }

    pub fn attempts(&self) -> PathBuf {
        self.0.join("attempts")
    }

    /// Only the coordinator makes this, so a revoked attempt has nowhere left to write.
    pub fn attempt(&self, id: &str) -> PathBuf {
        self.attempts().join(id)
    }

    pub fn attempt_output(&self, id: &str) -> PathBuf {
        self.attempt(id).join("sorted")
    }

    /// What committed tasks have left.
    pub fn done(&self) -> PathBuf {
        self.0.join("done")
    }

    pub fn map_output(&self, map: u32) -> PathBuf {
        self.done().join(format!("map-{map}.sorted"))
    }

    pub fn task_record(&self, task: TaskId) -> PathBuf {
        self.done().join(format!("{task}.json").replace(' ', "-"))
    }
}
