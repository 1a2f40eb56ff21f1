//! Running a job exactly once: save it, then submit it, and whoever takes over does the same.

use std::time::Duration;

use howdah_common::{Error, JobSpec, JobState, JobStatus, Kind, Result, RunsOn, Work};
use howdah_pipeline::Step;
use serde::{Deserialize, Serialize};

use super::TaskContext;
use crate::{
    Activity,
    db::{JournalEntryKind, to_json},
};

/// Progress is saved no more often than this, and not at all for a job that ends sooner.
const PROGRESS_PACE: Duration = Duration::from_millis(300);
const LONG_POLL: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
struct SavedJob {
    spec: JobSpec,
    registry_id: String,
}

impl TaskContext {
    /// Runs a job to its end, on the step's engine, and kills it if the attempt is to stop.
    ///
    /// `label` names it within the attempt. If it was saved before, `work` is ignored and that
    /// job is found again. A job that does not succeed is an error.
    pub async fn run_job(&self, label: &str, work: Work) -> Result<JobStatus> {
        #[cfg(test)]
        if crate::time::FAKE_NOW.get().is_some() {
            return Ok(crate::model::gateway::run_job(self, &work));
        }
        let saved = match self.recall(label)? {
            Some(saved) => saved,
            None => {
                self.check_stop()?;
                let name = format!("{} {} ({})", self.run.pipeline, self.id.step, self.run.id);
                let spec = job_spec(name, &self.step, work);
                let registry_id =
                    self.gateway.info().await.map_err(outage_if_locked_out)?.registry_id;
                let saved = SavedJob { spec, registry_id };
                self.append(label, JournalEntryKind::Job, to_json(&saved)?).await?;
                saved
            }
        };
        let job = self.see_through(label, &saved).await?;
        match (job.state, job.error.clone()) {
            (JobState::Succeeded, _) => Ok(job),
            // The job has ended, so its own outage is no reason to go on waiting.
            (_, Some(error)) if error.kind == Kind::Unavailable => {
                Err(error.with_kind(Kind::JobFailed))
            }
            (_, Some(error)) => Err(error),
            (state, None) => {
                Err(Error::new(Kind::Cancelled, format!("job {} was {state}", job.id)))
            }
        }
    }

    /// Sees to its end any saved job that the task did not come back to.
    pub async fn settle_jobs(&self) -> Result<()> {
        for label in self.job_labels() {
            if !self.has_job_ended(&label)
                && let Some(saved) = self.recall(&label)?
                && let Err(error) = self.see_through(&label, &saved).await
                && matches!(error.kind, Kind::Unavailable | Kind::OutcomeUnknown)
            {
                return Err(error);
            }
        }
        Ok(())
    }

    async fn see_through(&self, label: &str, saved: &SavedJob) -> Result<JobStatus> {
        let ended = self.submit_and_wait(&self.id.request_key(label), saved).await;
        let ended = ended.map_err(outage_if_locked_out);
        if !ended.as_ref().is_err_and(|error| error.kind == Kind::Unavailable) {
            self.mark_job_ended(label);
        }
        ended
    }

    async fn submit_and_wait(&self, key: &str, saved: &SavedJob) -> Result<JobStatus> {
        let registry = Some(saved.registry_id.as_str());
        let mut killed = self.stop.is_cancelled();
        let mut job = if killed {
            self.steward.kill_by_key(key, registry).await.map_err(lost_track)?
        } else {
            self.submit(key, saved).await?
        };
        let mut seen = None;
        while !job.state.is_finished() {
            let limit = if seen.is_some() { LONG_POLL } else { PROGRESS_PACE };
            let next = tokio::select! {
                next = self.steward.wait(&job.id, seen, limit) => next,
                () = self.stop.cancelled(), if !killed => {
                    killed = true;
                    self.steward.kill_by_key(key, registry).await
                }
            };
            job = next.map_err(lost_track)?;
            // Takes turns: a short wait for the end, and a long one for any change.
            seen = seen.is_none().then_some(job.version);
            if seen.is_some() && !job.state.is_finished() {
                self.show(|activity| *activity = activity_of(&job)).await;
            }
        }
        self.set_activity(|activity| *activity = activity_of(&job));
        Ok(job)
    }

    async fn submit(&self, key: &str, saved: &SavedJob) -> Result<JobStatus> {
        let registry = Some(saved.registry_id.as_str());
        let refusal = match self.gateway.submit(key, &saved.spec, registry).await {
            Err(error) if error.kind != Kind::Unavailable => error,
            answer => return answer,
        };
        // A refusal now says nothing of an earlier try.
        match self.steward.find_job(key, registry).await {
            Err(error) if error.kind == Kind::NotFound => Err(refusal),
            Err(_) if !self.is_resumed() && refusal.kind != Kind::Internal => Err(refusal),
            found => found.map_err(lost_track),
        }
    }
}

pub(crate) fn job_spec(name: String, step: &Step, work: Work) -> JobSpec {
    // Whatever the step says, some jobs run only on the gateway's own machine.
    let has_choice = work.runs_on() != RunsOn::Gateway;
    let engine = step.engine.filter(|_| has_choice).unwrap_or_default();
    JobSpec { engine, ..JobSpec::new(name, work) }
}

fn activity_of(job: &JobStatus) -> Activity {
    let job_id = Some(job.id.clone());
    let engine = Some(job.engine.clone());
    Activity { waiting_for: None, job_id, engine, progress: job.progress.clone() }
}

/// Trouble with the scheduler's own token is mended by an operator, and is not the step's failure.
fn outage_if_locked_out(error: Error) -> Error {
    match error.kind {
        Kind::Unauthenticated => error.with_kind(Kind::Unavailable),
        _ => error,
    }
}

fn lost_track(error: Error) -> Error {
    match error.kind {
        Kind::Unavailable | Kind::Unauthenticated | Kind::OutcomeUnknown => error,
        _ => Error::new(Kind::OutcomeUnknown, format!("cannot learn how the job ended: {error}"))
            .hint("see whether its work was done, then redo or skip the step"),
    }
}
