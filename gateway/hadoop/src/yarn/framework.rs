//! What a framework that runs on YARN, such as MapReduce, must answer for its kinds of job.
//!
//! The engine does the rest for all of them: it launches once, finds the applications by their tag,
//! follows them, kills them and decides how the job ended.

use std::{collections::BTreeMap, time::Duration};

use async_trait::async_trait;
use howdah_common::{Error, JobResult, Result, TaskCount, Work};
use howdah_engine::{
    Job,
    supervisor::{Exit, Launch},
};
use jiff::Timestamp;

use super::resource_manager::YarnApplication;

/// Every method but `takes` is only asked about work that it takes.
#[async_trait]
pub trait Framework: Send + Sync {
    fn takes(&self, work: &Work) -> bool;

    /// As [`howdah_engine::Engine::check`].
    fn check(&self, work: &Work) -> Result<()>;

    /// As [`howdah_engine::Engine::runs_programs_here`].
    fn runs_programs_here(&self, work: &Work) -> bool;

    /// Refuses a new job when the framework's client is not on this machine.
    fn check_client(&self) -> Result<()>;

    fn launcher_kind(&self, work: &Work) -> LauncherKind;

    /// The command that submits the job, with [`job_tag`] on each of its applications. This is
    /// called again after an outage, and must submit nothing itself.
    async fn plan_launch(&self, job: &Job) -> Result<Launch>;

    /// What a running application says of its progress, if it answers.
    async fn live_report(&self, job: &Job, application: &YarnApplication) -> Option<TaskReport>;

    /// The same, once it has ended.
    async fn last_report(
        &self,
        job: &Job,
        application: &YarnApplication,
    ) -> Result<Option<TaskReport>>;

    /// Whether the application has a last report, without which the job's counters are incomplete.
    fn has_counters(&self, application: &YarnApplication) -> bool;

    /// The longest pause between looks at a job that has run for long.
    fn slowest_poll(&self) -> Duration {
        Duration::from_secs(5)
    }

    /// Why the application must not go on, nor count as a success.
    fn objection(&self, _job: &Job, _application: &YarnApplication) -> Option<Error> {
        None
    }

    fn history(&self) -> Option<&dyn ApplicationHistory>;

    /// What a job that succeeded left behind.
    async fn result(&self, job: &Job, reports: &TaskReports) -> Result<JobResult>;

    /// Why the application failed, where more is known than YARN's diagnostics.
    async fn failure_cause(&self, job: &Job, application: &YarnApplication)
    -> Option<FailureCause>;

    /// `output` is the end of what the launcher printed.
    fn launcher_failure(&self, work: &Work, exit: &Exit, output: &str) -> Error;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LauncherKind {
    /// It submits one application and does nothing else, so one that submitted none is repeated.
    Submitter,
    /// A user's program, which may do anything.
    Driver,
}

/// A server that remembers applications longer than the ResourceManager does.
#[async_trait]
pub trait ApplicationHistory: Send + Sync {
    /// How an application that was last seen alive ended.
    async fn ended(
        &self,
        user: &str,
        application: &YarnApplication,
    ) -> Result<Option<YarnApplication>>;

    /// The user's applications that carry `tag`.
    async fn tagged(&self, user: &str, tag: &str, since: Timestamp)
    -> Result<Vec<YarnApplication>>;
}

/// By the application's id.
pub type TaskReports = BTreeMap<String, TaskReport>;

#[derive(Clone, Debug, Default)]
pub struct TaskReport {
    pub maps: TaskCount,
    pub reduces: TaskCount,
    /// By group, then by name.
    pub counters: BTreeMap<String, BTreeMap<String, i64>>,
    /// From after the application's end, and not from its master in mid-job.
    pub is_final: bool,
}

pub struct FailureCause {
    /// One line.
    pub summary: String,
    pub details: String,
    /// What to do or where to look, before YARN's own page and logs.
    pub hint: Option<String>,
}

impl FailureCause {
    pub fn new(summary: impl Into<String>, details: impl Into<String>) -> Self {
        Self { summary: summary.into(), details: details.into(), hint: None }
    }
}

/// The one mark by which a job's applications are found.
pub fn job_tag(job: &Job) -> String {
    format!("howdah-{}", job.id)
}

/// The job's own tag, beside any that the user or the site gives.
pub fn tags_beside(job: &Job, others: Option<&str>) -> String {
    match others {
        Some(others) => format!("{},{others}", job_tag(job)),
        None => job_tag(job),
    }
}
