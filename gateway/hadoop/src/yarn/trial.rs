//! `howdah doctor`'s two tiny jobs, which go through the gateway's own engine. One runs to its
//! end, and the other is killed as soon as YARN has it.
//!
//! Invariant: every wait has an end, and the jobs' files are deleted however they fare.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use howdah_common::{
    Caller, Error, FileSource, JobFile, JobResult, Kind, Result, StorePath, StreamingJob, Work,
};
use howdah_engine::{Engine, Job, last_lines, supervisor::Supervisor};
use howdah_store::{Gate, GateSettings, Store, WriteOptions, byte_stream, list_all, read_bytes};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{
    framework::job_tag, kill::BY_CLIENT, logs::launcher_output, resource_manager::ResourceManager,
};
use crate::{cluster::Cluster, finding::DoctorFinding};

const RUNNING: &str = "Streaming job";
const KILLING: &str = "killing a job";

/// For Hadoop's client to submit.
const SUBMIT_TIME: Duration = Duration::from_secs(120);
/// From then on, for the job to get its first container.
const QUEUE_TIME: Duration = Duration::from_secs(90);
/// From the submission on, for the job to end.
const RUN_TIME: Duration = Duration::from_secs(240);
/// A kill through the client may take a minute.
const KILL_TIME: Duration = Duration::from_secs(75);
const LOOK_EVERY: Duration = Duration::from_millis(200);

const LINE: &str = "howdah\tdoctor\n";

pub struct JobTrial<'a> {
    pub caller: &'a Caller,
    /// `None` is the site's default.
    pub queue: Option<&'a str>,
    /// Howdah's own, which supervises the clients.
    pub binary: PathBuf,
    /// Ends the trial early, and still in order.
    pub interrupt: &'a CancellationToken,
    /// Is told what the trial waits for, whenever that changes.
    pub tell: &'a dyn Fn(&str),
}

impl JobTrial<'_> {
    /// Stands for the findings of a trial that was not wanted.
    pub fn left_out() -> DoctorFinding {
        DoctorFinding::warning(
            "jobs on YARN",
            "were left out: it is not known that a Streaming job runs, or that it can be killed",
            "run it without `--quick`",
        )
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Goal {
    Submitted,
    Ended,
}

/// Why a job was stopped.
enum StopCause {
    ReachedGoal,
    Interrupted,
    NotSubmitted,
    Queued,
    Slow,
}

enum TrialEnd {
    ByItself(Result<JobResult>),
    Stopped(StopCause, Result<JobResult>),
    /// It was to stop, and has not.
    Alive,
}

struct Trial<'a> {
    asked: &'a JobTrial<'a>,
    engine: Arc<dyn Engine>,
    manager: ResourceManager,
    store: Arc<dyn Store>,
    /// In the store.
    folder: StorePath,
}

impl Cluster {
    pub fn has_yarn(&self) -> bool {
        !self.site.resource_managers().is_empty()
    }

    pub async fn try_jobs(&self, asked: &JobTrial<'_>) -> Vec<DoctorFinding> {
        let tried = self.run_trial(asked).await;
        tried.unwrap_or_else(|error| vec![DoctorFinding::of(RUNNING, Err(error))])
    }

    async fn run_trial(&self, asked: &JobTrial<'_>) -> Result<Vec<DoctorFinding>> {
        let engine = self.engine(Supervisor::new(asked.binary.clone()), None);
        let Some((engine, manager)) = engine.zip(ResourceManager::new(&self.site, &self.web))
        else {
            return Ok(Vec::new());
        };
        let folder = StorePath::parse(&format!("/tmp/doctor-of-howdah-{}", uuid::Uuid::new_v4()))?;
        let trial = Trial { asked, engine, manager, store: self.store(), folder };
        let local = tempfile::tempdir()?;
        // The reducer makes it shuffle. The other job ends by itself if nothing can kill it.
        let copy = trial.job(local.path(), "copy", "exec cat", Some("cat"))?;
        let sleeper = trial.job(local.path(), "kill", "exec sleep 120", None)?;

        let input = trial.folder.join("input")?;
        trial.store.write(asked.caller, &input, byte_stream(LINE), WriteOptions::default()).await?;
        let (ran, killed) = tokio::join!(trial.run_to_end(&copy), trial.run_and_kill(&sleeper));
        for job in [&copy, &sleeper] {
            self.remove_staged_files(job).await;
        }
        let removed = trial.store.delete(asked.caller, &trial.folder, true).await;
        let left = removed.err().map(|error| {
            let message = format!("cannot delete {}: {error}", trial.folder);
            DoctorFinding::warning("trial files", message, "delete that folder")
        });
        Ok([ran].into_iter().chain(killed).chain(left).collect())
    }

    /// A job's master deletes these, so they stay if it is killed.
    async fn remove_staged_files(&self, job: &Job) {
        let root = self.site.get("yarn.app.mapreduce.am.staging-dir");
        let root = root.unwrap_or("/tmp/hadoop-yarn/staging".into());
        let applications = job.progress.borrow().applications.clone();
        for application in applications {
            let name = application.id.replacen("application", "job", 1);
            let staged = format!("{root}/{}/.staging/{name}", job.caller.user);
            if let Some(Ok(staged)) = job.store.uris().path_of(&staged) {
                let _ = job.store.delete(&job.caller, &staged, true).await;
            }
        }
    }
}

impl Trial<'_> {
    fn job(&self, local: &Path, name: &str, script: &str, reducer: Option<&str>) -> Result<Job> {
        let mut work = StreamingJob {
            inputs: vec![self.folder.join("input")?.to_string()],
            mapper: Some("sh map.sh".into()),
            reducer: Some(reducer.unwrap_or("NONE").into()),
            files: vec![JobFile {
                name: "map.sh".into(),
                source: FileSource::Inline(script.into()),
            }],
            ..StreamingJob::default()
        };
        let mut set = |name: &str, value: &str| work.properties.insert(name.into(), value.into());
        for name in ["job.maps", "map.maxattempts", "reduce.maxattempts"] {
            set(&format!("mapreduce.{name}"), "1");
        }
        if reducer.is_some() {
            set("mapreduce.job.reduces", "1");
        }
        if let Some(queue) = self.asked.queue {
            set("mapreduce.job.queuename", queue);
        }
        let dir = local.join(name);
        std::fs::create_dir(&dir)?;
        Ok(Job {
            id: format!("doctor-{}", uuid::Uuid::new_v4()),
            name: format!("howdah doctor: {name}"),
            caller: self.asked.caller.clone(),
            work: Work::Streaming(work),
            output: self.folder.join(name)?,
            scratch: self.folder.join("scratch")?,
            log_path: dir.join("log"),
            dir,
            account: None,
            sandbox: None,
            resumed: false,
            stop: CancellationToken::new(),
            progress: Default::default(),
            store: self.store.clone(),
            gate: Gate::open(self.store.clone(), local, GateSettings::default())?,
            sign_in: Default::default(),
        })
    }

    async fn run_to_end(&self, job: &Job) -> DoctorFinding {
        let started = Instant::now();
        let warn = |message: String, hint| DoctorFinding::warning(RUNNING, message, hint);
        let found = match self.follow(job, Goal::Ended).await {
            TrialEnd::ByItself(Ok(_)) | TrialEnd::Stopped(_, Ok(_)) => {
                self.check_result(job, started.elapsed()).await
            }
            TrialEnd::ByItself(Err(error)) => Err(with_cure(error)),
            TrialEnd::Stopped(StopCause::NotSubmitted, _) => Err(not_submitted(job).await),
            TrialEnd::Stopped(StopCause::Queued, _) => {
                let waited = QUEUE_TIME.as_secs();
                return warn(
                    format!("was accepted, but not tried: it got no room to start in {waited} s"),
                    "run it again when the queue is less busy, or name another with `--queue`",
                );
            }
            TrialEnd::Stopped(StopCause::Slow, _) => {
                let waited = RUN_TIME.as_secs();
                return warn(
                    format!("started, but had not ended after {waited} s, and was killed"),
                    "see whether its queue has room for a task beside the job's master",
                );
            }
            TrialEnd::Stopped(StopCause::Interrupted | StopCause::ReachedGoal, _) => {
                Err(interrupted())
            }
            TrialEnd::Alive => Err(still_alive(job)),
        };
        DoctorFinding::of(RUNNING, found)
    }

    async fn check_result(&self, job: &Job, took: Duration) -> Result<String> {
        let user = &job.caller.user;
        let applications = self.manager.tagged(user, &job_tag(job)).await?;
        let [app] = &applications[..] else {
            return Err(Error::unsupported("it ran, but YARN does not list it under its tag")
                .hint("see that the site leaves `mapreduce.job.tags` to each job"));
        };
        if app.user != *user {
            let message = format!("{} ran as `{}`, and not as `{user}`", app.id, app.user);
            let hint = "set `[hadoop] command` to a script that leaves HADOOP_USER_NAME and \
                        HADOOP_PROXY_USER as they are";
            return Err(Error::unsupported(message).hint(hint));
        }
        let mut written = Vec::new();
        let parts = list_all(&*self.store, &job.caller, &job.output).await?;
        for part in parts.iter().filter(|part| !part.path.is_hidden()) {
            written.extend(read_bytes(&*self.store, &job.caller, &part.path, 4096).await?);
        }
        // A site may pack every job's output, and then only its presence is checked.
        let is_plain = parts.iter().all(|part| !part.path.name().contains('.'));
        if written.is_empty() || is_plain && written != LINE.as_bytes() {
            let message = format!("{} succeeded, but did not copy its input", app.id);
            let hint = "see what the site's mapred-site.xml sets for output formats and separators";
            return Err(Error::new(Kind::JobFailed, message).hint(hint));
        }
        let seconds = took.as_secs();
        Ok(format!("{} ran as `{user}` in the queue {}, in {seconds} s", app.id, app.queue))
    }

    /// `None` if the job never came so far, which the other job reports.
    async fn run_and_kill(&self, job: &Job) -> Option<DoctorFinding> {
        let found = match self.follow(job, Goal::Submitted).await {
            TrialEnd::Stopped(StopCause::ReachedGoal, _) if was_killed(job) => {
                if launcher_output(job).await.contains(BY_CLIENT) {
                    Ok("works through Hadoop's client, as the ResourceManager refuses REST".into())
                } else {
                    Ok("works by REST".into())
                }
            }
            TrialEnd::Alive => Err(still_alive(job)),
            _ if job.progress.borrow().applications.is_empty() => return None,
            TrialEnd::ByItself(_) | TrialEnd::Stopped(..) => {
                let message = "was not tried: the job ended before it could be killed";
                return Some(DoctorFinding::warning(KILLING, message, "run it again"));
            }
        };
        Some(DoctorFinding::of(KILLING, found))
    }

    async fn follow(&self, job: &Job, goal: Goal) -> TrialEnd {
        let mut run = self.engine.run(job);
        let cause = tokio::select! {
            outcome = &mut run => return TrialEnd::ByItself(outcome),
            cause = self.wait_for(job, goal) => cause,
        };
        job.stop.cancel();
        match timeout(KILL_TIME, run).await {
            Ok(outcome) => TrialEnd::Stopped(cause, outcome),
            Err(_) => TrialEnd::Alive,
        }
    }

    async fn wait_for(&self, job: &Job, goal: Goal) -> StopCause {
        let started = Instant::now();
        let mut submitted_at = None;
        let mut told = None;
        while self.asked.interrupt.run_until_cancelled(sleep(LOOK_EVERY)).await.is_some() {
            let progress = job.progress.borrow().clone();
            let application = progress.applications.first();
            let running = application.map(|app| format!("{} is {}", app.id, app.state));
            let news = progress.note.or(running);
            if goal == Goal::Ended && news != told {
                news.iter().for_each(|news| (self.asked.tell)(news));
                told = news;
            }
            let Some(application) = application else {
                if started.elapsed() > SUBMIT_TIME {
                    return StopCause::NotSubmitted;
                }
                continue;
            };
            let waited = submitted_at.get_or_insert_with(Instant::now).elapsed();
            let is_queued = !["RUNNING", "SUCCEEDED", "FAILED"].contains(&&*application.state);
            if goal == Goal::Submitted {
                return StopCause::ReachedGoal;
            } else if is_queued && waited > QUEUE_TIME {
                return StopCause::Queued;
            } else if waited > RUN_TIME {
                return StopCause::Slow;
            }
        }
        StopCause::Interrupted
    }
}

fn was_killed(job: &Job) -> bool {
    job.progress.borrow().applications.iter().all(|app| app.state == "KILLED")
}

/// A finding shows one line of an error's details, and a program's last line says the most.
fn with_last_line(mut error: Error) -> Error {
    let details = error.details.take().unwrap_or_default();
    let last = details.trim().lines().last().filter(|line| !error.message.contains(line));
    error.details = last.map(String::from);
    error
}

fn with_cure(error: Error) -> Error {
    let needs = "the user needs a queue to submit to, which `--queue` names, and the right to \
                 write in `yarn.app.mapreduce.am.staging-dir`";
    let hint = error.hint.as_ref().map_or(needs.into(), |hint| format!("{needs}; {hint}"));
    with_last_line(error).hint(hint)
}

async fn not_submitted(job: &Job) -> Error {
    let message = format!("no job reached YARN in {} s", SUBMIT_TIME.as_secs());
    let hint = "see that this machine reaches `yarn.resourcemanager.address` and the DataNodes";
    let output = last_lines(&launcher_output(job).await);
    with_last_line(Error::new(Kind::TimedOut, message).details(output).hint(hint))
}

fn still_alive(job: &Job) -> Error {
    let note = job.progress.borrow().note.clone().unwrap_or_default();
    let message = format!("a job lives on {} s after its kill", KILL_TIME.as_secs());
    let hint = "allow PUT on the ResourceManager's web port, or make `yarn application -kill` work \
                on this machine for the job's user";
    Error::new(Kind::TimedOut, message).details(note.trim_start_matches("waiting: ")).hint(hint)
}

fn interrupted() -> Error {
    Error::new(Kind::Cancelled, "was interrupted").hint("run it again")
}
