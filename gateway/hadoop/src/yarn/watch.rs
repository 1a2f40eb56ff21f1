//! Follows one launch until its launcher is gone and none of its applications is alive.

use std::{collections::BTreeMap, future::pending, time::Duration};

use howdah_common::{Application, Error, Kind, Result, StorePath, TaskCount, Work};
use howdah_engine::{Job, supervisor::Exit};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};

use super::{
    Yarn,
    ending::launcher_output,
    ledger::Ledger,
    mapreduce::{Counters, Report, live_report},
    resource_manager::App,
    slots::Slot,
    tag,
    verdict::{Facts, Verdict, decide},
    waiting_note,
};

/// Looks start frequent, for short jobs, and slow down to the second of these.
const POLL: (Duration, Duration) = (Duration::from_millis(500), Duration::from_secs(5));
const REPORT_EVERY: Duration = Duration::from_secs(4);
/// A launcher that died may have left a submission on its way.
const LATE_SUBMISSION: Duration = Duration::from_secs(2);
/// How long the history server gets to hear of a job that the ResourceManager has forgotten.
const HISTORY_LAG: Duration = Duration::from_secs(15);
const MAX_LAUNCHES: u32 = 10;
/// What Hadoop's client prints when a daemon is away.
const OUTAGE_SIGNS: [&str; 6] = [
    "ConnectException",
    "ConnectTimeoutException",
    "EOFException",
    "NoRouteToHostException",
    "StandbyException",
    "in safe mode",
];

pub struct Watch<'a> {
    yarn: &'a Yarn,
    job: &'a Job,
    pub ledger: Ledger,
    pub launcher: Launcher,
    pub reports: BTreeMap<String, Report>,
    reported_at: Instant,
    hdfs_note: Option<String>,
    in_doubt_since: Option<Instant>,
}

#[derive(Clone, PartialEq)]
pub enum Launcher {
    Running,
    Ended(Exit),
    /// Its supervisor died before it did, and what was left of it has been killed.
    Lost,
}

impl<'a> Watch<'a> {
    pub fn new(yarn: &'a Yarn, job: &'a Job, ledger: Ledger) -> Self {
        Self {
            yarn,
            job,
            ledger,
            launcher: Launcher::Running,
            reports: BTreeMap::new(),
            reported_at: Instant::now(),
            hdfs_note: None,
            in_doubt_since: None,
        }
    }

    /// Starts the launcher, unless its record shows that it was started before.
    pub async fn follow(&mut self, slot: Slot<'_>) -> Verdict {
        let (yarn, job) = (self.yarn, self.job);
        let (record, launch) = (self.ledger.record(job), self.ledger.launch.clone());
        let (sender, launcher) = watch::channel(Launcher::Running);
        let supervise = async {
            let end = loop {
                match yarn.supervisor.run(&record, launch.clone(), &job.stop).await {
                    Ok(exit) => break Launcher::Ended(exit),
                    Err(error) if error.kind == Kind::OutcomeUnknown => break Launcher::Lost,
                    Err(error) if !record.exists() => {
                        break Launcher::Ended(Exit::NotStarted(error.message));
                    }
                    // An earlier supervisor may still be running it.
                    Err(error) => tracing::warn!(job = job.id, %error, "cannot reach a launcher"),
                }
                sleep(POLL.1).await;
            };
            drop(slot);
            sender.send_replace(end);
            pending().await
        };
        tokio::select! {
            never = supervise => never,
            verdict = self.poll(launcher) => verdict,
        }
    }

    async fn poll(&mut self, mut launcher: watch::Receiver<Launcher>) -> Verdict {
        let (started, stop) = (Instant::now(), &self.job.stop);
        self.publish();
        loop {
            // Read before the look: only a look that began after its end has seen all it submitted.
            self.launcher = launcher.borrow_and_update().clone();
            let was_stopped = stop.is_cancelled();
            match self.look(was_stopped).await {
                Ok(Some(verdict)) => return verdict,
                Ok(None) => self.job.note(self.note(was_stopped)),
                Err(error) => self.job.note(Some(waiting_note(&error))),
            }
            let pause = if was_stopped { POLL.0 } else { started.elapsed() / 60 };
            let rest = async {
                sleep(pause.clamp(POLL.0, POLL.1)).await;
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

    async fn look(&mut self, was_stopped: bool) -> Result<Option<Verdict>> {
        let (manager, user) = (&self.yarn.manager, &self.job.caller.user);
        let exited_well = self.launcher == Launcher::Ended(Exit::Code(0));
        let alive = self.alive().await?;
        if was_stopped || matches!(self.launcher, Launcher::Ended(_)) && !exited_well {
            for id in &alive {
                manager.kill(user, id).await.map_err(|e| e.context(format!("cannot kill {id}")))?;
            }
        }
        if self.launcher == Launcher::Running || !alive.is_empty() {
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
        if !was_stopped && !self.settle_doubts(may_have_forgotten).await? {
            return Ok(None);
        }
        let outcomes: Vec<_> = self.ledger.applications.values().map(App::outcome).collect();
        let log = launcher_output(self.job);
        Ok(Some(decide(&Facts {
            launcher: if let Launcher::Ended(exit) = &self.launcher { Some(exit) } else { None },
            is_driver: matches!(self.job.work, Work::Jar(_)),
            outcomes: &outcomes,
            may_have_forgotten,
            was_stopped,
            met_an_outage: self.ledger.number < MAX_LAUNCHES
                && OUTAGE_SIGNS.iter().any(|sign| log.contains(sign)),
        })))
    }

    /// The ids of the job's applications that have not ended.
    async fn alive(&mut self) -> Result<Vec<String>> {
        let apps = self.yarn.manager.tagged(&self.job.caller.user, &tag(self.job)).await?;
        let alive = apps.iter().filter(|app| app.outcome().is_none()).map(|app| app.id.clone());
        let alive = alive.collect();
        self.record(apps).await;
        Ok(alive)
    }

    /// Asks the history server about what the ResourceManager has forgotten, and says whether
    /// there is nothing more to wait for.
    async fn settle_doubts(&mut self, may_have_forgotten: bool) -> Result<bool> {
        let (Some(history), user) = (&self.yarn.history, &self.job.caller.user) else {
            return Ok(true);
        };
        let none_seen = |ledger: &Ledger| ledger.applications.is_empty() && may_have_forgotten;
        if none_seen(&self.ledger) {
            let apps = history.tagged(user, &tag(self.job), self.ledger.launched_at).await?;
            self.record(apps).await;
        }
        for app in self.ledger.unfinished() {
            self.record(Vec::from_iter(history.ended(user, &app).await?)).await;
        }
        let is_in_doubt = none_seen(&self.ledger) || !self.ledger.unfinished().is_empty();
        Ok(!is_in_doubt
            || self.in_doubt_since.get_or_insert_with(Instant::now).elapsed() > HISTORY_LAG)
    }

    async fn record(&mut self, apps: Vec<App>) {
        let mut is_news = false;
        for app in apps {
            let old = self.ledger.applications.get(&app.id);
            if old.is_none_or(|old| old.shown_state() != app.shown_state()) {
                let link = app.tracking_url.as_ref().map(|url| format!(": {url}"));
                self.job.log(format!(
                    "{} is {}{}",
                    app.id,
                    app.shown_state(),
                    link.unwrap_or_default()
                ));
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
        let (yarn, job, root) = (self.yarn, self.job, StorePath::root());
        let mut running = self.ledger.unfinished();
        running.retain(|app| app.state == "RUNNING" && app.is_mapreduce());
        let reports = futures::future::join_all(running.into_iter().map(|app| async move {
            let report =
                timeout(REPORT_EVERY, live_report(&yarn.web, &job.caller.user, &app)).await;
            Some((app.id, report.ok()??))
        }));
        let hdfs = timeout(REPORT_EVERY, job.store.status(&job.caller, &root));
        let (reports, hdfs) = tokio::join!(reports, hdfs);
        self.reports.extend(reports.into_iter().flatten());
        self.hdfs_note = match hdfs {
            Ok(Err(error)) if error.kind == Kind::Unavailable => Some(waiting_note(&error)),
            Ok(_) => None,
            Err(_) => Some(waiting_note(&Error::unavailable(format!(
                "the NameNode at {} does not answer",
                yarn.hdfs.service().rpc.join(" or ")
            )))),
        };
        self.reported_at = Instant::now();
        self.publish();
    }

    fn note(&self, was_stopped: bool) -> Option<String> {
        if was_stopped {
            Some("waiting for YARN to confirm the kill".into())
        } else if self.in_doubt_since.is_some() {
            Some("the ResourceManager has forgotten the job; asking the history server".into())
        } else if self.hdfs_note.is_some() {
            self.hdfs_note.clone()
        } else if self.ledger.applications.is_empty() {
            Some("submitting to YARN".into())
        } else {
            let waiting =
                self.ledger.unfinished().into_iter().find(|app| app.state != "RUNNING")?;
            Some(format!("waiting to start in YARN's queue {}", waiting.queue))
        }
    }

    /// A jar's applications are shown as one job, with their counts added up.
    pub fn publish(&self) {
        let applications = self.ledger.applications.values().map(|app| Application {
            id: app.id.clone(),
            state: app.shown_state().into(),
            tracking_url: app.tracking_url.clone(),
        });
        let sum = |count: fn(&Report) -> TaskCount| {
            let add = |a: TaskCount, b: TaskCount| TaskCount {
                done: a.done + b.done,
                total: a.total + b.total,
            };
            self.reports.values().map(count).reduce(add)
        };
        let mut counters = Counters::new();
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
            (progress.maps, progress.reduces) = (sum(|r| r.maps), sum(|r| r.reduces));
            progress.counters = counters;
            *progress != old
        });
    }
}
