//! Follows one launch until its launcher is gone and none of its applications is alive.

use std::{collections::BTreeMap, future::pending, path::Path, time::Duration};

use howdah_common::{Error, Kind, Result, TaskCount};
use howdah_engine::{
    Job, RetryPauses,
    supervisor::{Exit, Launch, Supervisor},
};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};

use super::{
    cluster::YarnCluster,
    framework::{Framework, LauncherKind, TaskReport, TaskReports, job_tag},
    kill::ApplicationKiller,
    ledger::LaunchLedger,
    logs::{launcher_output, shows_an_outage},
    resource_manager::{ResourceManager, YarnApplication},
    slots::LauncherSlot,
    verdict::{LaunchFacts, LaunchVerdict, decide},
};

/// Looks start frequent, for short jobs, and slow down as the job ages.
const FASTEST_POLL: Duration = Duration::from_millis(500);
const SUPERVISOR_PAUSE: Duration = Duration::from_secs(5);
const REPORT_EVERY: Duration = Duration::from_secs(4);
/// A launcher that died may have left a submission on its way.
const LATE_SUBMISSION: Duration = Duration::from_secs(2);
/// How long the history server gets to hear of a job that the ResourceManager has forgotten.
const HISTORY_LAG: Duration = Duration::from_secs(15);
const MAX_LAUNCHES: u32 = 10;

pub struct LaunchWatch<'a> {
    cluster: &'a YarnCluster,
    pub manager: &'a ResourceManager,
    pub framework: &'a dyn Framework,
    pub job: &'a Job,
    pub ledger: LaunchLedger,
    pub launcher: LauncherState,
    pub reports: TaskReports,
    killer: ApplicationKiller,
    reported_at: Instant,
    hdfs_outage: Option<Error>,
    in_doubt_since: Option<Instant>,
}

#[derive(Clone, PartialEq)]
pub enum LauncherState {
    Running,
    Ended(Exit),
    /// Its supervisor died before it did, and what was left of it has been killed.
    Lost,
}

impl LauncherState {
    pub fn exit(&self) -> Option<&Exit> {
        match self {
            Self::Ended(exit) => Some(exit),
            Self::Running | Self::Lost => None,
        }
    }
}

impl<'a> LaunchWatch<'a> {
    pub fn new(
        cluster: &'a YarnCluster,
        manager: &'a ResourceManager,
        framework: &'a dyn Framework,
        job: &'a Job,
        ledger: LaunchLedger,
    ) -> Self {
        Self {
            cluster,
            manager,
            framework,
            job,
            ledger,
            launcher: LauncherState::Running,
            reports: TaskReports::new(),
            killer: ApplicationKiller::default(),
            reported_at: Instant::now(),
            hdfs_outage: None,
            in_doubt_since: None,
        }
    }

    /// Starts the launcher, unless its record shows that it was started before.
    pub async fn follow(
        &mut self,
        supervisor: &Supervisor,
        slot: LauncherSlot<'_>,
    ) -> LaunchVerdict {
        let job = self.job;
        let record = self.ledger.record(job);
        let launch = self.ledger.launch.clone();
        let (sender, launcher) = watch::channel(LauncherState::Running);
        let supervise = async {
            let end = run_launcher(supervisor, job, &record, &launch).await;
            drop(slot);
            sender.send_replace(end);
            pending().await
        };
        tokio::select! {
            never = supervise => never,
            verdict = self.poll(launcher) => verdict,
        }
    }

    async fn poll(&mut self, mut launcher: watch::Receiver<LauncherState>) -> LaunchVerdict {
        let started = Instant::now();
        let stop = &self.job.stop;
        self.publish();
        loop {
            // Read before the look: only a look that began after its end has seen all it submitted.
            self.launcher = launcher.borrow_and_update().clone();
            let was_stopped = stop.is_cancelled();
            match self.look(was_stopped).await {
                Ok(Some(verdict)) => return verdict,
                Ok(None) => self.job.note(self.note(was_stopped)),
                Err(error) => self.job.note_outage(&error),
            }
            let pause = if was_stopped { FASTEST_POLL } else { started.elapsed() / 60 };
            let rest = async {
                sleep(pause.clamp(FASTEST_POLL, self.framework.slowest_poll())).await;
                if !was_stopped && self.reported_at.elapsed() > REPORT_EVERY {
                    self.gather_reports().await;
                }
            };
            tokio::select! {
                () = rest => {}
                _ = launcher.changed() => {}
                () = stop.cancelled(), if !was_stopped => {}
            }
        }
    }

    async fn look(&mut self, was_stopped: bool) -> Result<Option<LaunchVerdict>> {
        let manager = self.manager;
        let user = &self.job.caller.user;
        let exited_well = self.launcher == LauncherState::Ended(Exit::Code(0));
        let alive = self.alive().await?;
        let launcher_failed = self.launcher.exit().is_some() && !exited_well;
        if was_stopped || launcher_failed || self.objection().is_some() {
            // One that cannot be killed does not spare the others.
            let mut outcome = Ok(());
            for id in &alive {
                outcome = outcome.and(self.killer.kill(self.cluster, manager, self.job, id).await);
            }
            outcome?;
        }
        if self.launcher == LauncherState::Running || !alive.is_empty() {
            return Ok(None);
        }
        if !exited_well {
            sleep(LATE_SUBMISSION).await;
        }
        // A ResourceManager that is starting lists nothing, so it is asked again once it is known
        // to be active.
        let now = manager.now(user).await?;
        if !self.alive().await?.is_empty() {
            return Ok(None);
        }
        let may_have_forgotten = manager.may_have_forgotten(self.ledger.before_launch, now);
        if !was_stopped {
            self.ask_history(may_have_forgotten).await?;
            if self.is_awaiting_history(may_have_forgotten) {
                return Ok(None);
            }
        }
        let outcomes: Vec<_> =
            self.ledger.applications.values().map(YarnApplication::outcome).collect();
        let output = launcher_output(self.job).await;
        Ok(Some(decide(&LaunchFacts {
            launcher: self.launcher.exit(),
            is_driver: self.framework.launcher_kind(&self.job.work) == LauncherKind::Driver,
            outcomes: &outcomes,
            may_have_forgotten,
            was_stopped,
            met_an_outage: self.ledger.number < MAX_LAUNCHES && shows_an_outage(&output),
        })))
    }

    pub fn objection(&self) -> Option<Error> {
        self.ledger.applications.values().find_map(|app| self.framework.objection(self.job, app))
    }

    /// The ids of the job's applications that have not ended.
    async fn alive(&mut self) -> Result<Vec<String>> {
        let apps = self.manager.tagged(&self.job.caller.user, &job_tag(self.job)).await?;
        let alive = apps.iter().filter(|app| app.outcome().is_none()).map(|app| app.id.clone());
        let alive = alive.collect();
        self.record(apps).await;
        Ok(alive)
    }

    /// Asks the history server about what the ResourceManager has forgotten.
    async fn ask_history(&mut self, may_have_forgotten: bool) -> Result<()> {
        let Some(history) = self.framework.history() else { return Ok(()) };
        let user = &self.job.caller.user;
        if self.ledger.applications.is_empty() && may_have_forgotten {
            let apps = history.tagged(user, &job_tag(self.job), self.ledger.launched_at).await?;
            self.record(apps).await;
        }
        for app in self.ledger.unfinished() {
            self.record(Vec::from_iter(history.ended(user, &app).await?)).await;
        }
        Ok(())
    }

    /// Whether the history server may yet hear how an application ended.
    fn is_awaiting_history(&mut self, may_have_forgotten: bool) -> bool {
        let none_seen = self.ledger.applications.is_empty() && may_have_forgotten;
        let is_in_doubt = none_seen || !self.ledger.unfinished().is_empty();
        is_in_doubt
            && self.framework.history().is_some()
            && self.in_doubt_since.get_or_insert_with(Instant::now).elapsed() <= HISTORY_LAG
    }

    async fn record(&mut self, apps: Vec<YarnApplication>) {
        let mut is_news = false;
        for app in apps {
            let old = self.ledger.applications.get(&app.id);
            if old.is_none_or(|old| old.shown_state() != app.shown_state()) {
                self.job.log(app.news());
                is_news = true;
            }
            self.ledger.applications.insert(app.id.clone(), app);
        }
        // A full disk must not stop the watch: the ResourceManager still has the same facts.
        if is_news && let Err(error) = self.ledger.save(self.job).await {
            tracing::warn!(job = self.job.id, %error, "cannot record a job's applications");
        }
        self.publish();
    }

    /// Progress is a courtesy, so whatever does not answer in time is left as it was.
    async fn gather_reports(&mut self) {
        let Self { framework, job, .. } = *self;
        let mut running = self.ledger.unfinished();
        running.retain(|app| app.state == "RUNNING");
        let reports = futures::future::join_all(running.into_iter().map(|app| async move {
            let report = timeout(REPORT_EVERY, framework.live_report(job, &app)).await;
            Some((app.id, report.ok()??))
        }));
        let hdfs = timeout(REPORT_EVERY, job.store.status(&job.caller, &job.output));
        let (reports, hdfs) = tokio::join!(reports, hdfs);
        self.reports.extend(reports.into_iter().flatten());
        self.hdfs_outage = match hdfs {
            Ok(answer) => answer.err().filter(|error| error.kind == Kind::Unavailable),
            Err(_) => {
                let addresses = self.cluster.hdfs.name_nodes_of(&job.output).join(" or ");
                Some(Error::unavailable(format!("the NameNode at {addresses} does not answer")))
            }
        };
        self.reported_at = Instant::now();
        self.publish();
    }

    fn note(&self, was_stopped: bool) -> Option<String> {
        if was_stopped {
            Some("waiting for YARN to confirm the kill".into())
        } else if self.in_doubt_since.is_some() {
            Some("the ResourceManager has forgotten the job; asking the history server".into())
        } else if let Some(outage) = &self.hdfs_outage {
            Some(format!("waiting: {outage}"))
        } else if self.ledger.applications.is_empty() {
            Some("submitting to YARN".into())
        } else {
            let waiting =
                self.ledger.unfinished().into_iter().find(|app| app.state != "RUNNING")?;
            Some(format!("waiting to start in YARN's queue {}", waiting.queue))
        }
    }

    /// A job's applications are shown as one, with their counts added up.
    pub fn publish(&self) {
        let applications = self.ledger.applications.values().map(YarnApplication::shown);
        let sum = |count: fn(&TaskReport) -> TaskCount| {
            let add = |a: TaskCount, b: TaskCount| TaskCount {
                done: a.done + b.done,
                total: a.total + b.total,
            };
            self.reports.values().map(count).reduce(add)
        };
        let mut counters = BTreeMap::<String, BTreeMap<String, i64>>::new();
        for (group, values) in self.reports.values().flat_map(|report| &report.counters) {
            for (name, value) in values {
                let total = counters.entry(group.clone()).or_default().entry(name.clone());
                let total = total.or_default();
                *total = total.saturating_add(*value);
            }
        }
        self.job.progress.send_if_modified(|progress| {
            let old = progress.clone();
            progress.applications = applications.collect();
            progress.maps = sum(|report| report.maps);
            progress.reduces = sum(|report| report.reduces);
            progress.counters = counters;
            *progress != old
        });
    }
}

async fn run_launcher(
    supervisor: &Supervisor,
    job: &Job,
    record: &Path,
    launch: &Launch,
) -> LauncherState {
    let mut pauses = RetryPauses::around(SUPERVISOR_PAUSE);
    loop {
        match supervisor.run(record, launch.clone(), &job.stop).await {
            Ok(exit) => return LauncherState::Ended(exit),
            Err(error) if error.kind == Kind::OutcomeUnknown => return LauncherState::Lost,
            Err(error) if !record.exists() => {
                return LauncherState::Ended(Exit::NotStarted(error.message));
            }
            // An earlier supervisor may still be running it.
            Err(error) => tracing::warn!(job = job.id, %error, "cannot reach a launcher"),
        }
        pauses.wait().await;
    }
}
