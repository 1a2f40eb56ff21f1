//! One scheduler, and what its parts share.
//!
//! Its other methods are its facade: `actions` and `views` have one for each thing that people ask.

use std::{
    ops::Deref,
    path::PathBuf,
    sync::{Arc, atomic::AtomicI64},
};

use howdah_client::Client;
use howdah_common::{Context, Result};
use tokio::sync::{Notify, watch};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    SchedulerSetup, StepRecord, Time,
    api::Identities,
    db::{Claimant, Connection, Database, PooledConnection, load_steps},
    engine::Lease,
    fairness::Turns,
    flow::{Flow, RunDefinition},
    run::Run,
    stand_in,
    version_cache::VersionCache,
    versions::PipelineVersion,
};

const TURNS_EACH: usize = 2;

pub struct SchedulerConfig {
    pub home: PathBuf,
    pub settings: SchedulerSetup,
    /// With a token that may act for others, unless the mode is [`Mode::Command`].
    pub gateway: Client,
    pub mode: Mode,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Fires schedules, takes over dead schedulers' runs, sends alerts and clears out old runs.
    Daemon,
    /// Lives inside one command of `user`, and works only on the runs that it is asked for.
    Command { user: String },
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Scheduler(Arc<SchedulerState>);

pub struct SchedulerState {
    pub home: PathBuf,
    pub settings: SchedulerSetup,
    pub database: Database,
    pub mode: Mode,
    pub(crate) gateway: Client,
    pub(crate) lease: Lease,
    pub(crate) versions: VersionCache,
    pub(crate) identities: Identities,
    /// By user, at requests that change, check or plan something.
    pub(crate) request_turns: Turns,
    /// By user, at describing a run.
    pub(crate) view_turns: Turns,
    /// By owner, at loading a version and at deciding a run's next steps.
    pub(crate) run_turns: Turns,
    /// Asks the main loop to look for work now.
    pub(crate) wake: Notify,
    pub(crate) alert_queued: Notify,
    /// Signals that this process changed a run.
    pub(crate) changed: watch::Sender<()>,
    pub(crate) run_ended: watch::Sender<()>,
    pub(crate) place_freed: watch::Sender<()>,
    /// When the main loop last went all the way round.
    pub(crate) last_tick: AtomicI64,
    pub(crate) stopping: CancellationToken,
    background: TaskTracker,
}

impl Deref for Scheduler {
    type Target = SchedulerState;

    fn deref(&self) -> &SchedulerState {
        &self.0
    }
}

impl Scheduler {
    /// One that does nothing by itself.
    pub(crate) async fn open(
        SchedulerConfig { home, settings, gateway, mode }: SchedulerConfig,
    ) -> Result<Self> {
        settings.scheduler.work_folder("user")?;
        let folder = home.join(crate::db::FOLDER);
        let made = tokio::fs::create_dir_all(&folder).await;
        made.context(|| format!("cannot make {}", folder.display()))?;
        let database = Database::open(&settings, &folder).await?;
        let lease = Lease::take(&database, &folder, settings.scheduler.lease).await?;
        lease.reap(&database).await?;
        Ok(Self(Arc::new(SchedulerState {
            home,
            settings,
            database,
            mode,
            gateway,
            lease,
            versions: VersionCache::default(),
            identities: Identities::default(),
            request_turns: Turns::new(TURNS_EACH),
            view_turns: Turns::new(TURNS_EACH),
            run_turns: Turns::new(TURNS_EACH),
            wake: Notify::new(),
            alert_queued: Notify::new(),
            changed: watch::Sender::default(),
            run_ended: watch::Sender::default(),
            place_freed: watch::Sender::default(),
            last_tick: AtomicI64::new(Time::now().0),
            stopping: CancellationToken::new(),
            background: TaskTracker::new(),
        })))
    }

    /// Hands its runs to whichever scheduler comes next. Their jobs go on.
    pub async fn stop(&self) {
        self.stopping.cancel();
        self.background.close();
        self.background.wait().await;
        let leave = async {
            self.lease.give_up(&self.database).await;
            self.database.close().await;
        };
        // With the database away, the lease runs out by itself.
        let _ = tokio::time::timeout(std::time::Duration::from_secs(5), leave).await;
    }

    /// Runs `work` until the scheduler stops.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.background.spawn(self.stopping.clone().run_until_cancelled_owned(work));
    }

    pub fn is_daemon(&self) -> bool {
        self.mode == Mode::Daemon
    }

    pub(crate) fn claimant(&self) -> Claimant<'_> {
        match self.mode {
            Mode::Daemon => Claimant::Daemon(&self.lease.id),
            Mode::Command { .. } => Claimant::Command(&self.lease.id),
        }
    }

    /// Call it after committing a change to runs or schedules.
    pub(crate) fn announce(&self) {
        self.wake.notify_one();
        self.changed.send_replace(());
    }

    pub(crate) async fn connection(&self) -> Result<PooledConnection> {
        self.database.connection().await
    }

    pub(crate) async fn version(&self, id: &str) -> Result<Arc<PipelineVersion>> {
        match self.versions.cached(id) {
            Some(version) => Ok(version),
            None => self.versions.get(&mut *self.connection().await?, id).await,
        }
    }

    /// Compiles it, if need be, in one of its owner's turns, so that no transaction has to.
    pub(crate) async fn preload_version(&self, owner: &str, id: &str) -> Result<()> {
        if self.versions.cached(id).is_none() {
            let _turn = self.run_turns.take(owner).await;
            self.version(id).await?;
        }
        Ok(())
    }

    pub(crate) async fn load_flow(&self, db: &mut Connection, run: &Run) -> Result<Flow> {
        let records = load_steps(&mut *db, &run.id).await?;
        self.flow_of(db, run, records).await
    }

    pub(crate) async fn flow_of(
        &self,
        db: &mut Connection,
        run: &Run,
        records: Vec<StepRecord>,
    ) -> Result<Flow> {
        let version = self.versions.get(db, &run.version_id).await?;
        let version = stand_in::for_run(version, run, &records)?;
        Ok(Flow::new(RunDefinition::new(version, run, &self.settings.vars)?.into(), records))
    }
}
