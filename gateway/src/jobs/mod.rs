//! The life of jobs: submission, look-up, waiting and killing.
//!
//! Invariant: a job is recorded before it starts, and its end is recorded before anyone hears of it.
//! Invariant: one living gateway at most runs a job; another takes it over only from a dead one.

mod holder;
mod log;
mod places;
mod rights;
mod run;
mod slots;
mod submit;
mod upkeep;
mod user_folder;

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, OnceLock},
    time::Duration,
};

use howdah_common::{Caller, Error, JobState, JobStatus, Kind, Result, Role, Work};
use howdah_engine::Engine;
use tokio::{
    sync::{Mutex, watch},
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use self::user_folder::UserFolder;
use self::{
    holder::Holder,
    slots::{Slot, Slots},
};
use crate::{
    Config, Settings,
    assemble::Parts,
    metrics::Metrics,
    programs::Programs,
    registry::{JobRow, Registry},
    tokens::JobSignIn,
};

/// How often a job that another gateway runs is looked at, while someone waits for it.
const POLL: Duration = Duration::from_millis(100);
/// After this many in a row, a job is taken for their cause.
const MAX_CRASHES: i64 = 4;

pub struct Jobs {
    registry: Registry,
    parts: Arc<Parts>,
    metrics: Arc<Metrics>,
    settings: Settings,
    folder: PathBuf,
    own_folders: Vec<String>,
    programs: Arc<Programs>,
    sign_in: JobSignIn,
    holder: Holder,
    /// The unfinished jobs that this gateway runs.
    live: Mutex<HashMap<String, Live>>,
    slots: Slots,
    tasks: TaskTracker,
    letting_go: CancellationToken,
}

#[derive(Clone)]
struct Live {
    status: watch::Sender<JobStatus>,
    kill: CancellationToken,
    /// Why the gateway itself has killed it.
    kill_reason: Arc<OnceLock<Error>>,
    caller: Caller,
    is_vouched: bool,
}

impl Jobs {
    pub async fn open(
        config: &Config,
        registry: Registry,
        parts: Arc<Parts>,
        metrics: Arc<Metrics>,
        programs: Arc<Programs>,
        sign_in: JobSignIn,
    ) -> Result<Arc<Self>> {
        let folder = config.state_folder();
        for name in ["jobs", "logs"] {
            std::fs::create_dir_all(folder.join(name))?;
        }
        let jobs = Arc::new(Self {
            registry,
            parts,
            metrics,
            settings: config.gateway.clone(),
            own_folders: config.own_folders(),
            programs,
            sign_in,
            holder: Holder::enter(folder.join("alive"))?,
            folder,
            live: Mutex::default(),
            slots: Slots::new(config.gateway.max_running_jobs.get() as usize),
            tasks: TaskTracker::new(),
            letting_go: CancellationToken::new(),
        });
        jobs.start_upkeep(config.is_daemon).await;
        Ok(jobs)
    }

    /// Stops watching jobs, without ending them, and lets another gateway take them over.
    pub async fn let_go(&self) {
        self.letting_go.cancel();
        self.tasks.close();
        let _ = timeout(Duration::from_secs(5), self.tasks.wait()).await;
        if !self.live.lock().await.is_empty()
            && let Err(error) = self.registry.forgive_crashes(&self.holder.id).await
        {
            tracing::warn!(%error, "this stop will count as a crash");
        }
        self.holder.leave();
    }

    pub async fn get(&self, caller: &Caller, id: &str) -> Result<JobStatus> {
        let status = match self.live(id).await {
            Some(live) => live.status.borrow().clone(),
            None => self.freshest(self.row(id).await?).await,
        };
        // Another's job looks like none at all.
        if caller.owns(&status.owner) { Ok(status) } else { Err(no_such_job(id)) }
    }

    pub async fn find(
        &self,
        caller: &Caller,
        key: &str,
        registry_id: Option<&str>,
    ) -> Result<JobStatus> {
        let Some(row) = self.registry.job_by_key(&caller.user, key).await? else {
            if registry_id.is_some() {
                self.check_history(caller, key, registry_id).await?;
            }
            return Err(Error::not_found(format!("no job has the request key `{key}`")));
        };
        Ok(self.freshest(row).await)
    }

    pub async fn list(
        &self,
        caller: &Caller,
        state: Option<JobState>,
        before_id: Option<&str>,
        limit: u32,
    ) -> Result<Vec<JobStatus>> {
        let owner = Some(caller.user.as_str()).filter(|_| !caller.has(Role::Admin));
        let mut jobs = Vec::new();
        for row in self.registry.list_jobs(owner, state, before_id, limit).await? {
            jobs.push(self.freshest(row).await);
        }
        Ok(jobs)
    }

    pub async fn wait(
        self: &Arc<Self>,
        caller: &Caller,
        id: &str,
        seen: Option<u64>,
        limit: Duration,
    ) -> Result<JobStatus> {
        let is_news = |job: &JobStatus| {
            job.state.is_finished() || seen.is_some_and(|seen| seen != job.version)
        };
        let deadline = tokio::time::Instant::now() + limit;
        loop {
            let status = self.get(caller, id).await?;
            let left = deadline.saturating_duration_since(tokio::time::Instant::now());
            if is_news(&status) || left.is_zero() {
                return Ok(status);
            }
            match self.live_or_taken_over(id).await? {
                Some(live) => {
                    let _ = timeout(left, live.status.subscribe().wait_for(is_news)).await;
                    return Ok(live.status.borrow().clone());
                }
                None => sleep(POLL.min(left)).await,
            }
        }
    }

    pub async fn kill(self: &Arc<Self>, caller: &Caller, id: &str) -> Result<JobStatus> {
        self.get(caller, id).await?;
        self.registry.request_kill(id).await?;
        if let Some(live) = self.live_or_taken_over(id).await? {
            live.kill.cancel();
        }
        self.get(caller, id).await
    }

    async fn live(&self, id: &str) -> Option<Live> {
        self.live.lock().await.get(id).cloned()
    }

    async fn row(&self, id: &str) -> Result<JobRow> {
        self.registry.job(id).await?.ok_or_else(|| no_such_job(id))
    }

    /// A running job's progress is saved only now and then.
    async fn freshest(&self, JobRow { mut status, holder, .. }: JobRow) -> JobStatus {
        if let Some(live) = self.live(&status.id).await {
            return live.status.borrow().clone();
        }
        if holder.is_some_and(|holder| !self.holder.is_alive(&holder)) {
            let note =
                format!("its gateway has stopped; `howdah job wait {}` picks it up", status.id);
            status.progress.note = Some(note);
        }
        status
    }

    /// `None` when the job has ended, or another living gateway runs it.
    async fn live_or_taken_over(self: &Arc<Self>, id: &str) -> Result<Option<Live>> {
        if let Some(live) = self.live(id).await {
            return Ok(Some(live));
        }
        let Some(dead) = self.row(id).await?.holder.filter(|holder| !self.holder.is_alive(holder))
        else {
            return Ok(None);
        };
        let Some(request) = self.registry.job_request(id).await? else { return Ok(None) };
        let Some(row) = self.registry.take_over_job(id, &dead, &self.holder.id).await? else {
            return Ok(None);
        };
        tracing::info!(job = id, "taking over from a gateway that has stopped");
        let resumed = row.status.state == JobState::Running;
        let engine = self.parts.engine_named(&row.status.engine);
        let slot = engine.and_then(|engine| self.slot_for(&**engine, &request.caller));
        // A supervised program has gone on all the while.
        let is_supervised = matches!(request.job.work, Work::Shell(_));
        slot.iter().filter(|_| resumed && is_supervised).for_each(Slot::seize);
        let runs_in_gateway = !is_supervised && engine.is_some_and(|engine| !engine.is_cluster());
        let start = run::Start {
            resumed,
            killed: row.kill_requested,
            refusal: (runs_in_gateway && row.crashes >= MAX_CRASHES).then(kills_gateways),
            slot,
        };
        Ok(Some(self.start(row.status, request, start).await))
    }

    fn slot_for(&self, engine: &dyn Engine, caller: &Caller) -> Option<Slot> {
        engine.takes_a_slot().then(|| self.slots.ask(&caller.user))
    }

    /// For a key that is not on record: that proves nothing, if the record is not the caller's.
    async fn check_history(
        &self,
        caller: &Caller,
        key: &str,
        registry_id: Option<&str>,
    ) -> Result<()> {
        let message = if registry_id.is_some_and(|id| id != self.registry.id) {
            "the job was sent to a gateway with another job registry, so it may have run"
        } else if self.registry.is_spent(&caller.user, key).await? {
            "the request key was used for a job that ended over `keep_jobs_days` ago"
        } else {
            return Ok(());
        };
        Err(Error::new(Kind::OutcomeUnknown, message)
            .hint("check what it did, then run it again if that is safe"))
    }
}

fn kills_gateways() -> Error {
    let message =
        format!("the gateway died {MAX_CRASHES} times while this job ran, so it is given up");
    Error::new(Kind::LimitExceeded, message)
        .hint("see whether the machine ran out of memory, and run it again or on the cluster")
}

fn no_such_job(id: &str) -> Error {
    Error::not_found(format!("there is no job `{id}`")).hint("see `howdah job list`")
}
