//! Where a job's files go, locally and in the store, and their removal.

use std::{io::ErrorKind, path::PathBuf};

use howdah_common::{Caller, Result, StorePath, Work};
use howdah_engine::{Engine, Job};

use super::Jobs;

/// Holds a user's scratch files and unnamed results.
pub const USER_FOLDER: &str = "/tmp/howdah-{user}";

impl Jobs {
    pub(super) fn local_folder(&self, id: &str) -> PathBuf {
        self.folder.join("jobs").join(id)
    }

    /// Also settles whom the job's programs run as.
    pub(super) async fn make_local_folder(&self, engine: &dyn Engine, job: &mut Job) -> Result<()> {
        let entry = self.local_folder(&job.id);
        if let Some(exec) = &self.exec
            && engine.runs_programs_here(&job.work)
            && (exec.covers_launchers || !engine.is_cluster())
        {
            exec.place_job(&job.id, &entry)?;
            job.account = Some(exec.account.clone());
        }
        job.dir = std::fs::read_link(&entry).unwrap_or(entry);
        Ok(tokio::fs::create_dir_all(&job.dir).await?)
    }

    pub(super) fn log_path(&self, id: &str) -> PathBuf {
        self.folder.join("logs").join(format!("{id}.log"))
    }

    /// Makes the user's private folder in the store, which holds scratch files and unnamed results.
    pub(super) async fn make_user_folder(&self, caller: &Caller) -> Result<()> {
        let (store, folder) = (&self.parts.store, user_folder(caller)?);
        if howdah_store::find(&**store, caller, &folder).await?.is_none() {
            store.make_folders(caller, &StorePath::parse("/tmp")?, Some(0o1777)).await?;
            store.make_folders(caller, &folder, Some(0o700)).await?;
        }
        Ok(())
    }

    /// The local folder goes last, since it is what reminds a later sweep of the scratch folder.
    pub(super) async fn remove_temporary_files(
        &self,
        caller: &Caller,
        id: &str,
        work: &Work,
    ) -> Result<()> {
        if uses_store(work) {
            self.parts.store.delete(caller, &scratch_folder(caller, id)?, true).await?;
        }
        let entry = self.local_folder(id);
        if let Ok(elsewhere) = std::fs::read_link(&entry) {
            ignore_missing(tokio::fs::remove_dir_all(elsewhere).await)?;
        }
        ignore_missing(tokio::fs::remove_dir_all(entry).await)
    }

    pub(super) async fn remove_log_and_result(
        &self,
        caller: &Caller,
        id: &str,
        work: &Work,
    ) -> Result<()> {
        if uses_store(work) {
            self.parts.store.delete(caller, &unnamed_result(caller, id)?, true).await?;
        }
        ignore_missing(tokio::fs::remove_file(self.log_path(id)).await)
    }
}

pub fn uses_store(work: &Work) -> bool {
    !matches!(work, Work::Shell(_))
}

pub fn scratch_folder(caller: &Caller, id: &str) -> Result<StorePath> {
    user_folder(caller)?.join(&format!("jobs/{id}"))
}

pub fn output_folder(caller: &Caller, id: &str, work: &Work) -> Result<StorePath> {
    let named = match work {
        Work::Streaming(job) => job.output.clone(),
        Work::Sql(job) => job.output.clone(),
        Work::Import(job) => job.output.clone(),
        Work::Jar(_) | Work::Shell(_) => None,
    };
    named.map_or_else(|| unnamed_result(caller, id), Ok)
}

fn unnamed_result(caller: &Caller, id: &str) -> Result<StorePath> {
    user_folder(caller)?.join(&format!("results/{id}"))
}

fn user_folder(caller: &Caller) -> Result<StorePath> {
    StorePath::parse(&USER_FOLDER.replace("{user}", &caller.user))
}

fn ignore_missing(removal: std::io::Result<()>) -> Result<()> {
    match removal {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
        _ => Ok(()),
    }
}
