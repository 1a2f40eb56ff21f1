//! The seam between the gateway and whatever runs its jobs.

mod account;
mod job;
mod sandbox;
mod shell;
pub mod supervisor;

pub use account::Account;
use arrow::{array::RecordBatch, datatypes::SchemaRef};
use async_trait::async_trait;
use futures::stream::BoxStream;
use howdah_common::{Caller, Column, Dataset, Format, JobResult, Result, StorePath, Work};
pub use job::{Job, tail};
pub use sandbox::{OwnFolders, Reach, Sandbox};
pub use shell::ShellEngine;

/// Starts, finds again, watches and kills one kind of job.
#[async_trait]
pub trait Engine: Send + Sync + 'static {
    /// Stored with each job, which only ever resumes on the engine of that name.
    fn name(&self) -> &'static str;

    fn is_cluster(&self) -> bool;

    /// Whether this is the engine's kind of work.
    fn takes(&self, work: &Work) -> bool;

    /// Refuses, at submission, what can be seen to be wrong without any I/O.
    fn check(&self, _work: &Work) -> Result<()> {
        Ok(())
    }

    /// Refuses a new job while a service that it needs is known to be down.
    async fn admit(&self, _caller: &Caller, _work: &Work) -> Result<()> {
        Ok(())
    }

    /// Whether the work runs users' programs on this machine, which takes the `exec` role.
    fn runs_programs_here(&self, work: &Work) -> bool;

    /// Whether a job counts against `max_running_jobs`. An engine that says no has its own limit.
    fn takes_a_slot(&self) -> bool {
        true
    }

    /// Takes the job to its end.
    ///
    /// - The future may be dropped, or the process killed, at any moment. `run` is then called
    ///   again with [`Job::resumed`] set, and must find the earlier work, or repeat it only where
    ///   that is harmless. Otherwise it fails with `OutcomeUnknown`.
    /// - An outage is no failure: say what is awaited with [`Job::note`], and keep trying.
    ///   Returning `Unavailable` does that too: `run` is called again shortly, as resumed.
    /// - Once [`Job::stop`] fires, which may be before the call, end the work, and return
    ///   `Cancelled` only when it is known to be dead. Work that had ended returns its own result.
    async fn run(&self, job: &Job) -> Result<JobResult>;

    /// Ends the engine's own helpers as the gateway stops. Cluster jobs keep running.
    async fn shut_down(&self) {}
}

/// The one reader of table-shaped data.
#[async_trait]
pub trait Tables: Send + Sync + 'static {
    /// Rows come in the order of the files' names, and in order within each file.
    async fn read(&self, caller: &Caller, data: &Dataset) -> Result<Rows>;

    /// Writes the rows into the new `folder` as tab-separated lines, with `\N` for NULL. Writes
    /// nothing if Hadoop would find such lines in the files as they lie.
    async fn write_lines(&self, caller: &Caller, data: &Dataset, folder: &StorePath) -> Result<()>;

    /// Refuses a file or a folder in which Hadoop would take bytes for lines that are none.
    async fn check_lines(&self, caller: &Caller, path: &StorePath) -> Result<()>;

    /// The format in which Hive gets the same rows from the files as they lie, if there is one.
    async fn format_for_hive(&self, caller: &Caller, data: &Dataset) -> Result<Option<Format>>;

    /// Each row's values as Hive prints them; `None` is NULL.
    fn to_text(&self, batch: &RecordBatch) -> Result<Vec<Vec<Option<String>>>>;

    /// The columns of `schema`, in Hive's types.
    fn columns(&self, schema: &SchemaRef) -> Result<Vec<Column>>;
}

pub struct Rows {
    pub schema: SchemaRef,
    pub batches: BoxStream<'static, Result<RecordBatch>>,
}
