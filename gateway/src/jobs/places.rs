//! Where a job's files go, locally and in the store, and their removal.

use std::path::PathBuf;

use howdah_common::{
    Caller, Result, Role, StorePath, Work,
    durable::{self, ignore_missing},
};
use howdah_engine::{Engine, Job};

use super::{Jobs, UserFolder};

impl Jobs {
    pub(super) fn local_folder(&self, id: &str) -> PathBuf {
        self.folder.join("jobs").join(id)
    }

    /// Also settles what keeps the job's programs in.
    pub(super) async fn make_local_folder(&self, engine: &dyn Engine, job: &mut Job) -> Result<()> {
        let entry = self.local_folder(&job.id);
        let runs_programs = engine.runs_programs_here(&job.work);
        if runs_programs && !job.resumed && !job.caller.has(Role::Admin) {
            self.programs.require_confinement().await?;
        }
        // A launcher on a secured cluster holds the gateway's own ticket, which no account confines.
        let holds_ticket = engine.is_cluster() && self.parts.login.is_some();
        let is_confined = match &self.programs.exec {
            Some(exec) if runs_programs && !holds_ticket => {
                exec.place_job(&job.id, &entry)?;
                job.account = Some(exec.account.clone());
                true
            }
            Some(_) => false,
            None => runs_programs,
        };
        if is_confined {
            job.sandbox = self.programs.sandbox_for(&job.caller).await;
        }
        tokio::fs::create_dir_all(&entry).await?;
        job.dir = tokio::fs::canonicalize(entry).await?;
        job.sign_in = self.sign_in.variables(&job.id, &job.dir);
        Ok(())
    }

    /// Moves the job's folders to its user's spare one where need be. A job that `is_new` decides
    /// that, and leaves a note for the gateway that may take it over.
    pub(super) async fn place_in_store(&self, job: &mut Job, is_new: bool) -> Result<()> {
        let note = job.dir.join("in-spare-folder");
        if is_new && let (UserFolder::Spare, _) = UserFolder::make(&*job.store, &job.caller).await?
        {
            let note = note.clone();
            tokio::task::spawn_blocking(move || durable::write(&note, b"")).await??;
        }
        if note.exists() {
            job.output = output_folder(&job.caller, UserFolder::Spare, &job.id, &job.work)?;
            job.scratch = scratch_folder(&job.caller, UserFolder::Spare, &job.id)?;
        }
        Ok(())
    }

    pub(super) fn log_path(&self, id: &str) -> PathBuf {
        self.folder.join("logs").join(format!("{id}.log"))
    }

    /// The local folder goes last, since it is what reminds a later sweep of the scratch folder.
    pub(super) async fn remove_temporary_files(
        &self,
        caller: &Caller,
        id: &str,
        work: &Work,
    ) -> Result<()> {
        if uses_store(work) {
            UserFolder::remove(&*self.parts.store, caller, &scratch_name(id)).await?;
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
            UserFolder::remove(&*self.parts.store, caller, &result_name(id)).await?;
        }
        ignore_missing(tokio::fs::remove_file(self.log_path(id)).await)
    }
}

pub fn uses_store(work: &Work) -> bool {
    !matches!(work, Work::Shell(_))
}

pub fn scratch_folder(caller: &Caller, within: UserFolder, id: &str) -> Result<StorePath> {
    within.path(caller)?.join(&scratch_name(id))
}

pub fn output_folder(
    caller: &Caller,
    within: UserFolder,
    id: &str,
    work: &Work,
) -> Result<StorePath> {
    match named_output(work) {
        Some(named) => Ok(named.clone()),
        None => within.path(caller)?.join(&result_name(id)),
    }
}

pub fn named_output(work: &Work) -> Option<&StorePath> {
    match work {
        Work::Streaming(job) => job.output.as_ref(),
        Work::Sql(job) => job.output.as_ref(),
        Work::Import(job) => job.output.as_ref(),
        Work::Jar(_) | Work::Shell(_) => None,
    }
}

fn scratch_name(id: &str) -> String {
    format!("jobs/{id}")
}

fn result_name(id: &str) -> String {
    format!("results/{id}")
}
