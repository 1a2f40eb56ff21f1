//! What the gateway asks of whatever runs its jobs.

use async_trait::async_trait;
use howdah_common::{Caller, JobResult, Result, Work};

use crate::job::Job;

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

    /// Whether a job's program runs on under its supervisor while no gateway does.
    fn is_supervised(&self) -> bool {
        false
    }

    /// Takes the job to its end.
    ///
    /// - The future may be dropped, or the process killed, at any moment. `run` is then called
    ///   again with [`Job::resumed`] set, and must find the earlier work, or repeat it only where
    ///   that is harmless. Otherwise it fails with `OutcomeUnknown`.
    /// - An outage is no failure: keep trying, with [`Job::wait_out_outages`].
    ///   Returning `Unavailable` does that too: `run` is called again shortly, as resumed.
    /// - Once [`Job::stop`] fires, which may be before the call, end the work, and return
    ///   `Cancelled` only when it is known to be dead. Work that had ended returns its own result.
    async fn run(&self, job: &Job) -> Result<JobResult>;

    /// Ends the engine's own helpers as the gateway stops. Cluster jobs keep running.
    async fn shut_down(&self) {}
}
