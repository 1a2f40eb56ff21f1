//! Takes one job from its plan to its output. Reports, lapsed leases and commits are handled one at
//! a time, so none of them races another.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use howdah_common::{Dataset, Error, Format, JobResult, Kind, Result, StreamingJob, durable};
use howdah_engine::{Job, supervisor::tree};
use serde::{Deserialize, Serialize};
use tokio::{
    sync::mpsc,
    task::spawn_blocking,
    time::{MissedTickBehavior, interval_at},
};

use super::{
    dispatch::Coordinator,
    lease::TaskLease,
    plan,
    pool::{AttemptEnd, Stage, TaskPool, TaskVerdict},
    running::{AttemptReport, RunningJob},
    staging,
};
use crate::{
    config::StreamingConfig,
    folders::JobFolder,
    protocol::TaskCounters,
    shuffle,
    task_id::{TaskId, TaskPhase},
};

const LONGEST_TICK: Duration = Duration::from_millis(500);

/// What a committed task leaves, so that it need not run again after a restart.
#[derive(Serialize, Deserialize)]
struct TaskRecord {
    counters: TaskCounters,
    wrote_part: bool,
}

impl Coordinator {
    /// Called again after a restart, or an outage of the store, it goes on from its last commits.
    pub async fn run(&self, job: &Job, streaming: &StreamingJob) -> Result<JobResult> {
        let config = StreamingConfig::new(streaming)?;
        let folder = JobFolder(std::path::absolute(&job.dir)?);
        plan::check_format(job, &folder)?;
        let job = &staging::near_output(job).await?;
        let counters = self.run_from_commits(job, streaming, &config, &folder).await?;
        let written =
            if config.reducers == 0 { "MAP_OUTPUT_RECORDS" } else { "REDUCE_OUTPUT_RECORDS" };
        let rows = counters.get(TaskCounters::TASK, written).unwrap_or(0).unsigned_abs();
        job.progress.send_modify(|progress| {
            progress.counters = counters.0;
            progress.note = None;
        });
        let format = if streaming.columns.is_empty() { Format::Text } else { Format::Tsv };
        let data = Dataset { path: job.output.clone(), format, columns: streaming.columns.clone() };
        Ok(JobResult::of(Some(data), Some(rows)))
    }

    async fn run_from_commits(
        &self,
        job: &Job,
        streaming: &StreamingJob,
        config: &StreamingConfig,
        folder: &JobFolder,
    ) -> Result<TaskCounters> {
        clear_attempts(folder).await?;
        let counters = if let Some(counters) = durable::read_json(&folder.commit_record())? {
            counters
        } else {
            let work = self.run_tasks(job, streaming, config, folder);
            let ended = job.unless_stopped(work).await;
            clear_attempts(folder).await?;
            let counters = ended??;
            // From here on the job rolls forward, even past a kill.
            let record = folder.commit_record();
            let saved = counters.clone();
            spawn_blocking(move || durable::write_json(&record, &saved)).await??;
            counters
        };
        staging::publish(job).await?;
        Ok(counters)
    }

    async fn run_tasks(
        &self,
        job: &Job,
        streaming: &StreamingJob,
        config: &StreamingConfig,
        folder: &JobFolder,
    ) -> Result<TaskCounters> {
        let splits = plan::prepare(job, streaming, config, folder, self.max_archive).await?;
        let maps = Stage::new(splits.len() as u32, config.rules.map_attempts);
        let reduces = Stage::new(config.reducers, config.rules.reduce_attempts);
        let pool = TaskPool::new(maps, reduces, self.lease).into();
        let (reports, received) = mpsc::unbounded_channel();
        let running = Arc::new(RunningJob {
            job: job.clone(),
            folder: folder.clone(),
            splits,
            pool,
            reports,
        });
        let mut driver =
            JobDriver { coordinator: self, running, config, counters: TaskCounters::default() };
        driver.restore().await?;
        driver.drive(received).await?;
        staging::seal(job, &config.output).await?;
        Ok(driver.counters.clone())
    }
}

struct JobDriver<'a> {
    coordinator: &'a Coordinator,
    running: Arc<RunningJob>,
    config: &'a StreamingConfig,
    counters: TaskCounters,
}

impl Drop for JobDriver<'_> {
    fn drop(&mut self) {
        self.coordinator.withdraw(&self.running);
    }
}

impl JobDriver<'_> {
    async fn restore(&mut self) -> Result<()> {
        let RunningJob { job, folder, .. } = &*self.running;
        let tasks = self.running.pool().idle();
        for task in tasks {
            let record = plan::read_if_whole(&folder.task_record(task));
            let Some(TaskRecord { counters, wrote_part }) = record else { continue };
            let intact = if self.is_shuffled(task) {
                let output = folder.map_output(task.index);
                spawn_blocking(move || shuffle::is_intact(&output)).await?
            } else {
                !wrote_part || staging::has_part(job, task, &self.config.output).await?
            };
            if intact {
                self.running.pool().restore(task);
                self.counters.add_all(&counters);
            }
        }
        let [maps, reduces] = self.running.pool().counts();
        let done = maps.done + reduces.done;
        let resumed =
            if done > 0 { format!(", of which {done} were done before") } else { String::new() };
        job.log(format!("{} map and {} reduce tasks{resumed}", maps.total, reduces.total));
        Ok(())
    }

    async fn drive(&mut self, mut reports: mpsc::UnboundedReceiver<AttemptReport>) -> Result<()> {
        let period = LONGEST_TICK.min(self.coordinator.lease / 4);
        let mut ticks = interval_at((Instant::now() + period).into(), period);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        self.coordinator.state().queue.push_front(self.running.clone());
        self.announce();
        while !self.running.pool().is_done() {
            tokio::select! {
                // A worker stops renewing once it has reported.
                biased;
                Some(report) = reports.recv() => self.end(&report.id, report.outcome).await?,
                _ = ticks.tick() => self.tick().await?,
            }
        }
        Ok(())
    }

    async fn tick(&mut self) -> Result<()> {
        let lapsed = self.running.pool().lapsed(Instant::now());
        let ours = |lease: &&Arc<TaskLease>| Arc::ptr_eq(&lease.running, &self.running);
        let held: Vec<_> = self.coordinator.state().leases.values().filter(ours).cloned().collect();
        for lease in held.iter().filter(|lease| lapsed.contains(&lease.attempt)) {
            let silent = Error::new(Kind::Cancelled, "its worker stopped renewing the lease");
            self.end(&lease.id, Err(silent)).await?;
        }
        let waiting = match self.coordinator.own_workers {
            0 => "waiting for a worker; start one with `howdah worker`",
            _ => "waiting for a worker",
        };
        let job = &self.running.job;
        if held.is_empty() {
            job.note(Some(waiting.into()));
        } else if job.progress.borrow().note.as_deref() == Some(waiting) {
            job.note(None);
        }
        Ok(())
    }

    /// An error here ends the job's run. One of kind `Cancelled` in `outcome` is a lost attempt.
    async fn end(&mut self, id: &str, outcome: Result<TaskCounters>) -> Result<()> {
        let Some(lease) = self.coordinator.state().leases.remove(id) else { return Ok(()) };
        lease.revoked.cancel();
        let stage = if lease.attempt.task.phase == TaskPhase::Map { "MAPS" } else { "REDUCES" };
        match outcome {
            Ok(mut counters) => {
                counters.add(TaskCounters::JOB, &format!("TOTAL_LAUNCHED_{stage}"), 1);
                self.commit(&lease, counters).await?;
            }
            Err(outage) if outage.kind == Kind::Unavailable => return Err(outage),
            Err(error) => {
                let ending = if error.kind == Kind::Cancelled {
                    AttemptEnd::Lost
                } else {
                    AttemptEnd::Failed
                };
                let counter = if ending == AttemptEnd::Lost { "NUM_KILLED" } else { "NUM_FAILED" };
                for counter in ["TOTAL_LAUNCHED", counter] {
                    self.counters.add(TaskCounters::JOB, &format!("{counter}_{stage}"), 1);
                }
                self.discard(&lease).await?;
                self.retry(&lease, ending, error)?;
            }
        }
        self.announce();
        Ok(())
    }

    async fn commit(&mut self, lease: &TaskLease, counters: TaskCounters) -> Result<()> {
        let RunningJob { job, folder, .. } = &*self.running;
        let task = lease.attempt.task;
        if self.is_shuffled(task) {
            fs::rename(folder.attempt_output(&lease.id), folder.map_output(task.index))?;
        } else if lease.wrote_part() {
            staging::commit_part(job, &lease.id, task, &self.config.output).await?;
        }
        self.counters.add_all(&counters);
        self.counters.check_limit(self.config.rules.max_counters)?;
        plan::write(
            &folder.task_record(task),
            &TaskRecord { counters, wrote_part: lease.wrote_part() },
        )?;
        let leftovers = folder.attempt(&lease.id);
        let _ = spawn_blocking(|| fs::remove_dir_all(leftovers)).await?;
        self.running.pool().end(lease.attempt, AttemptEnd::Succeeded);
        Ok(())
    }

    async fn discard(&self, lease: &TaskLease) -> Result<()> {
        let RunningJob { job, folder, .. } = &*self.running;
        let attempt = folder.attempt(&lease.id);
        spawn_blocking(move || clear_attempt(&attempt)).await?;
        lease.abandon_output().await;
        if lease.wrote_part() {
            job.store.delete(&job.caller, &staging::draft(job, &lease.id)?, false).await?;
        }
        Ok(())
    }

    fn retry(&self, lease: &TaskLease, ending: AttemptEnd, mut error: Error) -> Result<()> {
        let task = match lease.split() {
            Some(split) => format!("{} ({split})", lease.attempt.task),
            None => lease.attempt.task.to_string(),
        };
        let ended = if ending == AttemptEnd::Lost { "was lost" } else { "failed" };
        let number = lease.attempt.number + 1;
        self.running.job.log(format!("attempt {number} of {task} {ended}: {error}"));
        let TaskVerdict::GiveUp(times) = self.running.pool().end(lease.attempt, ending) else {
            return Ok(());
        };
        if ending == AttemptEnd::Lost {
            error.kind = Kind::JobFailed;
        }
        let times = if times == 1 { String::new() } else { format!(" {times} times") };
        Err(error.context(format!("{task} {ended}{times}")))
    }

    /// Tells the job's watchers how far it is, and idle workers that it may have tasks.
    fn announce(&self) {
        let [maps, reduces] = self.running.pool().counts();
        self.running.job.progress.send_modify(|progress| {
            progress.maps = Some(maps);
            progress.reduces = Some(reduces);
            progress.note = None;
            progress.counters.clone_from(&self.counters.0);
        });
        self.coordinator.task_offered.notify_waiters();
    }

    fn is_shuffled(&self, task: TaskId) -> bool {
        task.phase == TaskPhase::Map && self.config.reducers > 0
    }
}

async fn clear_attempts(folder: &JobFolder) -> Result<()> {
    let entries = fs::read_dir(folder.attempts()).into_iter().flatten().flatten();
    let attempts: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    Ok(spawn_blocking(move || attempts.iter().for_each(|attempt| clear_attempt(attempt))).await?)
}

/// Ends an attempt's programs and removes its files, even if its worker is frozen or gone.
fn clear_attempt(folder: &Path) {
    // Without its working folder, a worker that wakes can start nothing more.
    let moved = folder.with_extension("ended");
    let _ = fs::rename(folder, &moved);
    tree::kill_marked(&folder.with_extension("").to_string_lossy());
    let _ = fs::remove_dir_all(moved);
}
