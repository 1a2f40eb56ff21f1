//! Takes one job from its place in the queue to its recorded end.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use backon::Retryable;
use futures::FutureExt;
use howdah_common::{Error, JobResult, JobState, JobStatus, Kind, Result};
use howdah_engine::{Engine, Job, RetryPauses, jittered};
use jiff::{SignedDuration, Timestamp};
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use super::{live::LiveJob, places, slots::JobSlot, state::Jobs, user_folder::UserFolder};
use crate::registry::JobRequest;

const RETRY_PAUSE: Duration = Duration::from_secs(1);
const MAKE_ROOM: &str =
    "make room on the gateway's disk, or in the store's quota, and run it again";
const SHOW_PROGRESS_EVERY: Duration = Duration::from_millis(50);
const SAVE_PROGRESS_EVERY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct JobStart {
    /// An earlier gateway had it running.
    pub resumed: bool,
    pub killed: bool,
    /// Why it is only to be ended.
    pub refusal: Option<Error>,
    pub slot: Option<JobSlot>,
}

impl Jobs {
    pub(super) async fn start(
        self: &Arc<Self>,
        status: JobStatus,
        request: JobRequest,
        mut start: JobStart,
    ) -> LiveJob {
        let id = status.id.clone();
        let live = LiveJob::new(status, &request);
        if let Some(reason) = start.refusal.take() {
            live.kill_for(reason);
        }
        if start.killed {
            live.kill.cancel();
        }
        self.live.lock().await.insert(id.clone(), live.clone());
        self.metrics.jobs_unfinished.inc();
        self.tasks.spawn(self.clone().see_through(id, live.clone(), request, start));
        live
    }

    /// Runs the job and tidies up, unless the gateway lets go of it first.
    async fn see_through(
        self: Arc<Self>,
        id: String,
        live: LiveJob,
        request: JobRequest,
        start: JobStart,
    ) {
        let life = async {
            let outcome = self.run(&live, &request, start).await;
            self.finish(&live, outcome.map_err(|error| live.explain(error))).await;
        };
        if self.letting_go.run_until_cancelled(life).await.is_none() {
            return;
        }
        let JobRequest { caller, job, .. } = &request;
        if let Err(error) = self.folders.remove_temporary_files(caller, &id, &job.work).await {
            tracing::warn!(job = id, %error, "temporary files are left for the next sweep");
        }
    }

    async fn run(
        &self,
        live: &LiveJob,
        request: &JobRequest,
        start: JobStart,
    ) -> Result<JobResult> {
        self.wait_for_turn(live, &start).await?;
        let JobStatus { engine, started_at, .. } = live.status.borrow().clone();
        let job = self.job_for_engine(live, request, &start)?;
        let limit = request.job.timeout_ms.map(Duration::from_millis);
        let enforce_timeout = async {
            if let Some((limit, started_at)) = limit.zip(started_at) {
                let used =
                    Timestamp::now().duration_since(started_at).try_into().unwrap_or_default();
                sleep(limit.saturating_sub(used)).await;
                job.stop.cancel();
            }
            std::future::pending().await
        };
        let outcome = tokio::select! {
            outcome = self.ride_out_outages(&engine, job.clone()) => outcome,
            never = self.relay_progress(live, &job) => never,
            never = enforce_timeout => never,
        };
        live.status.send_if_modified(|status| {
            status.progress = job.progress.borrow().clone();
            false
        });
        let is_cancelled = outcome.as_ref().is_err_and(|error| error.kind == Kind::Cancelled);
        let has_timed_out = job.stop.is_cancelled() && !live.kill.is_cancelled();
        match limit {
            Some(limit) if is_cancelled && has_timed_out => Err(timed_out(limit)),
            _ => outcome,
        }
    }

    /// Its folders and its confinement are settled later, before each call of the engine.
    fn job_for_engine(
        &self,
        live: &LiveJob,
        request: &JobRequest,
        start: &JobStart,
    ) -> Result<Job> {
        let JobStatus { id, progress, .. } = live.status.borrow().clone();
        let JobRequest { caller, job: spec, .. } = request;
        Ok(Job {
            name: spec.name.clone(),
            caller: caller.clone(),
            work: spec.work.clone(),
            output: places::output_folder(caller, UserFolder::Usual, &id, &spec.work)?,
            scratch: places::scratch_folder(caller, UserFolder::Usual, &id)?,
            dir: self.folders.local(&id),
            account: None,
            sandbox: None,
            log_path: self.folders.log(&id),
            resumed: start.resumed,
            stop: live.kill.child_token(),
            progress: watch::Sender::new(progress),
            store: self.parts.store.clone(),
            gate: self.parts.gate.clone(),
            sign_in: Default::default(),
            id,
        })
    }

    async fn wait_for_turn(&self, live: &LiveJob, start: &JobStart) -> Result<()> {
        if let Some(slot) = start.slot.as_ref().filter(|slot| !slot.is_granted()) {
            let most = self.settings.max_running_jobs;
            let note = format!("waiting for one of {most} running jobs to end");
            live.show_note(Some(note));
            let is_killed = live.kill.run_until_cancelled(slot.granted()).await.is_none();
            // One that had started is left to its engine to end.
            if is_killed && !start.resumed {
                return Err(Job::cancelled());
            }
            live.show_note(None);
        }
        if live.status.borrow().state == JobState::Waiting {
            let running = live.changed(|status| {
                status.state = JobState::Running;
                status.started_at = Some(Timestamp::now());
                status.progress.note = None;
            });
            self.save_and_show(live, running).await;
        }
        Ok(())
    }

    async fn ride_out_outages(&self, engine: &str, mut job: Job) -> Result<JobResult> {
        let engine = self.parts.engine_named(engine).ok_or_else(|| {
            Error::new(
                Kind::OutcomeUnknown,
                format!("the job ran on `{engine}`, which is no longer configured"),
            )
        })?;
        let mut pauses = RetryPauses::around(RETRY_PAUSE);
        loop {
            match self.call_engine(&**engine, &mut job).await {
                Err(outage) if outage.kind == Kind::Unavailable => {
                    // Only work on a cluster can still be running once its engine has returned.
                    let may_be_running = engine.is_cluster() && job.resumed;
                    if job.stop.is_cancelled() && !may_be_running {
                        return Err(Job::cancelled());
                    }
                    job.note_outage(&outage);
                    pauses.wait().await;
                }
                Err(mut full) if full.kind == Kind::NoSpace => {
                    full.hint.get_or_insert(MAKE_ROOM.into());
                    return Err(job.gate.trash().explain(&job.caller, full).await);
                }
                outcome => return outcome,
            }
        }
    }

    async fn call_engine(&self, engine: &dyn Engine, job: &mut Job) -> Result<JobResult> {
        let call = async {
            self.prepare(engine, job).await?;
            let outcome = engine.run(job).await;
            job.resumed = true;
            outcome
        };
        let panicked = |_| Err(Error::internal("the engine crashed; see the gateway's log"));
        AssertUnwindSafe(call).catch_unwind().await.unwrap_or_else(panicked)
    }

    async fn relay_progress<Never>(&self, live: &LiveJob, job: &Job) -> Never {
        let mut progress = job.progress.subscribe();
        let mut saved_at = Instant::now();
        let mut is_saved = true;
        loop {
            tokio::select! {
                _ = progress.changed() => {
                    let latest = progress.borrow_and_update().clone();
                    live.status.send_replace(live.changed(|status| status.progress = latest));
                    is_saved = false;
                    sleep(SHOW_PROGRESS_EVERY).await;
                }
                () = tokio::time::sleep_until(saved_at + SAVE_PROGRESS_EVERY), if !is_saved => {
                    let status = live.status.borrow().clone();
                    is_saved = self.registry.save_job(&status, &self.holder.id).await.is_ok();
                    saved_at = Instant::now();
                }
            }
        }
    }

    async fn finish(&self, live: &LiveJob, outcome: Result<JobResult>) {
        let ended = live.changed(|status| {
            status.finished_at = Some(Timestamp::now());
            status.progress.note = None;
            status.state = match &outcome {
                Ok(_) => JobState::Succeeded,
                Err(error) if error.kind == Kind::Cancelled => JobState::Cancelled,
                Err(_) => JobState::Failed,
            };
            status.error = outcome.as_ref().err().cloned();
            status.result = outcome.unwrap_or_default();
        });
        let JobStatus { id, engine, state, .. } = ended.clone();
        self.save_and_show(live, ended).await;
        self.live.lock().await.remove(&id);
        tracing::info!(job = id, %state, "job ended");
        self.metrics.jobs_unfinished.dec();
        self.metrics
            .jobs_finished
            .get_or_create(&vec![("engine", engine), ("state", state.to_string())])
            .inc();
    }

    async fn save_and_show(&self, live: &LiveJob, status: JobStatus) {
        let save = || self.registry.save_job(&status, &self.holder.id);
        let report = |error: &Error, _| {
            tracing::error!(job = status.id, %error, "cannot record the job's state");
            live.show_note(Some(format!("waiting: {error}")));
        };
        // The tries never run out, so it has been saved.
        let _ = save.retry(jittered(RETRY_PAUSE)).notify(report).await;
        live.status.send_replace(status);
    }
}

fn timed_out(limit: Duration) -> Error {
    let limit = SignedDuration::try_from(limit).unwrap_or_default();
    Error::new(Kind::TimedOut, format!("the job ran past its timeout of {limit:#}, and was killed"))
}
