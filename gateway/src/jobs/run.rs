//! Takes one job from its place in the queue to its recorded end.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::FutureExt;
use howdah_common::{Error, Format, JobResult, JobState, JobStatus, Kind, Result, Work, durable};
use howdah_engine::Job;
use jiff::Timestamp;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;

use super::{Jobs, Live, UserFolder, places, slots::Slot};
use crate::registry::Request;

const RETRY_PAUSE: Duration = Duration::from_secs(1);
const SHOW_PROGRESS_EVERY: Duration = Duration::from_millis(50);
const SAVE_PROGRESS_EVERY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Start {
    /// An earlier gateway had it running.
    pub resumed: bool,
    pub killed: bool,
    /// Why it is only to be ended.
    pub refusal: Option<Error>,
    pub slot: Option<Slot>,
}

impl Live {
    pub(super) fn kill_for(&self, reason: Error) {
        self.kill_reason.get_or_init(|| reason);
        self.kill.cancel();
    }

    fn changed(&self, change: impl FnOnce(&mut JobStatus)) -> JobStatus {
        let mut status = self.status.borrow().clone();
        change(&mut status);
        // From the clock, so that a gateway that takes over repeats no unsaved version.
        status.version = (status.version + 1).max(Timestamp::now().as_millisecond() as u64);
        status
    }
}

impl Jobs {
    pub(super) async fn start(
        self: &Arc<Self>,
        status: JobStatus,
        request: Request,
        mut start: Start,
    ) -> Live {
        let id = status.id.clone();
        let live = Live {
            status: watch::Sender::new(status),
            kill: CancellationToken::new(),
            kill_reason: Arc::default(),
            caller: request.caller.clone(),
            is_vouched: request.is_vouched,
        };
        if let Some(reason) = start.refusal.take() {
            live.kill_for(reason);
        }
        if start.killed {
            live.kill.cancel();
        }
        self.live.lock().await.insert(id.clone(), live.clone());
        self.metrics.jobs_unfinished.inc();
        let (jobs, watched) = (self.clone(), live.clone());
        self.tasks.spawn(async move {
            let life = async {
                let outcome = jobs.run(&watched, &request, start).await;
                let outcome = outcome.map_err(|error| match watched.kill_reason.get() {
                    Some(reason) if error.kind == Kind::Cancelled => reason.clone(),
                    _ => error,
                });
                jobs.finish(&watched, outcome).await;
            };
            if jobs.letting_go.run_until_cancelled(life).await.is_some()
                && let Err(error) =
                    jobs.remove_temporary_files(&request.caller, &id, &request.job.work).await
            {
                tracing::warn!(job = id, %error, "temporary files are left for the next sweep");
            }
        });
        live
    }

    async fn run(&self, live: &Live, request: &Request, start: Start) -> Result<JobResult> {
        self.wait_for_turn(live, &start).await?;
        let JobStatus { id, engine, started_at, progress, .. } = live.status.borrow().clone();
        let Request { caller, job: spec, .. } = request;
        let job = Job {
            name: spec.name.clone(),
            caller: caller.clone(),
            work: spec.work.clone(),
            output: places::output_folder(caller, UserFolder::Usual, &id, &spec.work)?,
            scratch: places::scratch_folder(caller, UserFolder::Usual, &id)?,
            dir: self.local_folder(&id),
            account: None,
            sandbox: None,
            log_path: self.log_path(&id),
            resumed: start.resumed,
            stop: live.kill.child_token(),
            progress: watch::Sender::new(progress),
            store: self.parts.store.clone(),
            gate: self.parts.gate.clone(),
            sign_in: Default::default(),
            id,
        };
        let limit = spec.timeout_ms.map(Duration::from_millis);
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
        match (outcome, limit) {
            (Err(error), Some(limit))
                if error.kind == Kind::Cancelled
                    && job.stop.is_cancelled()
                    && !live.kill.is_cancelled() =>
            {
                let limit = jiff::SignedDuration::try_from(limit).unwrap_or_default();
                Err(Error::new(
                    Kind::TimedOut,
                    format!("the job ran past its timeout of {limit:#}, and was killed"),
                ))
            }
            (outcome, _) => outcome,
        }
    }

    async fn wait_for_turn(&self, live: &Live, start: &Start) -> Result<()> {
        if let Some(slot) = start.slot.as_ref().filter(|slot| !slot.is_granted()) {
            let most = self.settings.max_running_jobs;
            let note = format!("waiting for one of {most} running jobs to end");
            live.status.send_replace(live.changed(|status| status.progress.note = Some(note)));
            let is_killed = live.kill.run_until_cancelled(slot.granted()).await.is_none();
            // One that had started is left to its engine to end.
            if is_killed && !start.resumed {
                return Err(Job::cancelled());
            }
            live.status.send_replace(live.changed(|status| status.progress.note = None));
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
        loop {
            let attempt = async {
                self.make_local_folder(&**engine, &mut job).await?;
                self.prepare(&mut job).await?;
                let outcome = engine.run(&job).await;
                job.resumed = true;
                outcome
            };
            let panicked = |_| Err(Error::internal("the engine crashed; see the gateway's log"));
            match AssertUnwindSafe(attempt).catch_unwind().await.unwrap_or_else(panicked) {
                // Only work on a cluster can still be running once its engine has returned.
                Err(outage) if outage.kind == Kind::Unavailable => {
                    if job.stop.is_cancelled() && !(engine.is_cluster() && job.resumed) {
                        return Err(Job::cancelled());
                    }
                    job.note(Some(format!("waiting: {outage}")));
                    sleep(RETRY_PAUSE).await;
                }
                Err(mut full) if full.kind == Kind::NoSpace => {
                    let remedy = "make room on the gateway's disk, or in the store's quota, and run it again";
                    full.hint.get_or_insert(remedy.into());
                    return Err(job.gate.trash().explain(&job.caller, full).await);
                }
                outcome => return outcome,
            }
        }
    }

    /// Makes the user's folder, and turns the tables that a mapper reads into lines.
    async fn prepare(&self, job: &mut Job) -> Result<()> {
        let prepared = job.dir.join("prepared");
        let is_new = places::uses_store(&job.work) && !prepared.exists();
        self.place_in_store(job, is_new).await?;
        if let Work::Streaming(streaming) = &mut job.work {
            let (store, caller) = (&*job.store, &job.caller);
            if is_new && streaming.input_format.is_none() {
                for pattern in &streaming.inputs {
                    // An input that is missing is for the engine to report, in Hadoop's words.
                    for found in
                        howdah_store::glob(store, caller, pattern).await.unwrap_or_default()
                    {
                        if !found.path.is_hidden() {
                            self.parts.tables.check_lines(caller, &found.path).await?;
                        }
                    }
                }
            }
            let mut inputs = Vec::new();
            for (index, table) in streaming.tables.iter().enumerate() {
                let lines = job.scratch.join(&format!("input-{index}"))?;
                let is_for_program =
                    streaming.input_format.is_some() && table.format == Format::Text;
                if is_new && !is_for_program {
                    store.delete(caller, &lines, true).await?;
                    let writing = self.parts.tables.write_lines(caller, table, &lines);
                    job.stop.run_until_cancelled(writing).await.ok_or_else(Job::cancelled)??;
                }
                let was_written = howdah_store::find(store, caller, &lines).await?.is_some();
                inputs.push(escape_glob(if was_written { &lines } else { &table.path }.as_str()));
            }
            streaming.inputs.extend(inputs);
            streaming.tables.clear();
        }
        if is_new {
            tokio::task::spawn_blocking(move || durable::write(&prepared, b"")).await??;
        }
        Ok(())
    }

    async fn relay_progress<Never>(&self, live: &Live, job: &Job) -> Never {
        let mut progress = job.progress.subscribe();
        let (mut saved_at, mut is_saved) = (Instant::now(), true);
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

    async fn finish(&self, live: &Live, outcome: Result<JobResult>) {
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

    async fn save_and_show(&self, live: &Live, status: JobStatus) {
        while let Err(error) = self.registry.save_job(&status, &self.holder.id).await {
            tracing::error!(job = status.id, %error, "cannot record the job's state");
            live.status.send_replace(
                live.changed(|old| old.progress.note = Some(format!("waiting: {error}"))),
            );
            sleep(RETRY_PAUSE).await;
        }
        live.status.send_replace(status);
    }
}

fn escape_glob(path: &str) -> String {
    path.chars()
        .flat_map(|c| r"\*?[]{}".contains(c).then_some('\\').into_iter().chain([c]))
        .collect()
}
