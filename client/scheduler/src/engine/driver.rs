//! Drives one run: decide, save, act, and wait for the next thing to happen.
//!
//! Invariant: an attempt is started only after the write that claims it has committed.
//! Invariant: every write names the run's revision, so a driver that has been replaced, or that
//! has not seen a person's change, writes nothing.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicI64, Ordering::Relaxed},
    },
    time::Duration,
};

use howdah_common::{Error, Kind, Result};
use howdah_pipeline::Answers;
use tokio::{sync::Notify, task::JoinSet};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::{
    lifecycle::{end_run, save_progress},
    looking::look_up,
    pauses::Pauses,
    runner,
};
use crate::{
    Scheduler, State, Time,
    db::{self, Connection, DbResult, Transaction, WriteOutcome, is_outage, save_changes},
    fairness::off_runtime,
    flow::{Flow, Pause, Places, Report},
    run::Run,
};

/// How often a step that wants a pool's place looks for one that another process has freed.
const POOL_POLL: Duration = Duration::from_millis(500);
/// Timers are set again this often, in case the wall clock has jumped.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);
/// After this many errors in a row that are no outage, the run fails.
const MOST_LASTING_ERRORS: u32 = 8;

/// The main loop's end of a driver.
#[derive(Default)]
pub(super) struct DriverHandle {
    revision: AtomicI64,
    look_again: Notify,
    has_ended: AtomicBool,
}

impl DriverHandle {
    pub fn is_alive(&self) -> bool {
        !self.has_ended.load(Relaxed)
    }

    /// `revision` is the database's, or `None` if the run is no longer ours.
    pub fn compare(&self, revision: Option<i64>) {
        if revision.is_none_or(|revision| revision > self.revision.load(Relaxed)) {
            self.look_again.notify_one();
        }
    }
}

pub(super) fn start(scheduler: &Scheduler, id: &str, epoch: i64) -> Arc<DriverHandle> {
    let driver = Driver::new(scheduler, id, epoch);
    let handle = driver.handle.clone();
    scheduler.spawn(driver.drive().instrument(tracing::info_span!("run", run = id)));
    handle
}

/// One turn of a run's driver, for a caller that sees to the attempts itself.
#[cfg(test)]
pub(crate) async fn turn_by_hand(
    scheduler: &Scheduler,
    run: &mut Run,
    flow: &mut Flow,
    reports: Vec<Report>,
) -> Result<Pause> {
    let mut driver = Driver::new(scheduler, &run.id, run.epoch);
    driver.reports = reports;
    match driver.turn(run, flow).await? {
        TurnOutcome::Saved(decision) => Ok(decision.pause),
        TurnOutcome::RunChanged => Err(Error::internal("the run had changed")),
    }
}

/// Why a driver has stopped driving the run as it loaded it.
enum Halted {
    RunChanged,
    NoLongerOurs,
}

enum TurnOutcome {
    Saved(Decision),
    /// Someone else had written first, so nothing was saved.
    RunChanged,
}

struct Decision {
    pause: Pause,
    /// The steps whose attempts this turn has claimed.
    started: HashSet<String>,
}

struct Driver {
    scheduler: Scheduler,
    id: String,
    epoch: i64,
    handle: Arc<DriverHandle>,
    attempts: JoinSet<Report>,
    /// For each attempt that was started here, by step and number.
    stops: HashMap<(String, u32), CancellationToken>,
    /// Kept until they are known to be saved.
    reports: Vec<Report>,
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.handle.has_ended.store(true, Relaxed);
        self.scheduler.announce();
        self.scheduler.run_ended.send_replace(());
        self.scheduler.alert_queued.notify_one();
    }
}

impl Driver {
    fn new(scheduler: &Scheduler, id: &str, epoch: i64) -> Self {
        Self {
            scheduler: scheduler.clone(),
            id: id.into(),
            epoch,
            handle: Arc::new(DriverHandle { revision: i64::MAX.into(), ..Default::default() }),
            attempts: JoinSet::new(),
            stops: HashMap::new(),
            reports: Vec::new(),
        }
    }

    async fn drive(mut self) {
        let mut pauses = Pauses::new();
        let mut lasting_errors = 0;
        loop {
            let error = match self.drive_as_loaded().await {
                Ok(Halted::NoLongerOurs) => return,
                Ok(Halted::RunChanged) => {
                    lasting_errors = 0;
                    continue;
                }
                Err(error) => error,
            };
            if !is_outage(&error) {
                tracing::error!(%error, "cannot load or save the run");
                lasting_errors += 1;
            }
            if lasting_errors >= MOST_LASTING_ERRORS && self.give_up(error).await.is_ok() {
                return;
            }
            pauses.wait().await;
        }
    }

    async fn give_up(&self, cause: Error) -> Result<()> {
        let mut transaction = self.scheduler.database.begin().await?;
        let mut run = Run::lock(&mut transaction, &self.id).await?;
        if run.state == State::Running && run.epoch == self.epoch {
            let message = format!("the scheduler has given up on this run: {cause}");
            let hint = "its jobs may still be running; mend the cause, and redo it";
            run.details.error = Some(Error::new(Kind::OutcomeUnknown, message).hint(hint));
            end_run(&self.scheduler, &mut transaction, &mut run, State::Failed, Time::now())
                .await?;
        }
        transaction.commit().await.db()
    }

    async fn drive_as_loaded(&mut self) -> Result<Halted> {
        let scheduler = self.scheduler.clone();
        let mut run = Run::load(scheduler.database.pool(), &self.id).await?;
        if run.state != State::Running || run.epoch != self.epoch {
            return Ok(Halted::NoLongerOurs);
        }
        scheduler.preload_version(&run.owner, &run.version_id).await?;
        let mut flow = scheduler.load_flow(&mut *scheduler.connection().await?, &run).await?;
        let loaded = Arc::new(run.clone());
        // These end with this load, so that no answer outlives a person's change to the run.
        let mut lookups = JoinSet::<(String, Answers)>::new();
        let mut looking = HashSet::new();
        let mut freed = self.scheduler.place_freed.subscribe();
        loop {
            self.handle.revision.store(run.revision, Relaxed);
            let TurnOutcome::Saved(Decision { pause, started }) =
                self.turn(&mut run, &mut flow).await?
            else {
                return Ok(Halted::RunChanged);
            };
            if run.state.is_finished() {
                tracing::info!(pipeline = run.pipeline, state = %run.state, "the run has ended");
            }
            if run.state != State::Running {
                return Ok(Halted::NoLongerOurs);
            }
            scheduler.run_turns.run(&run.owner, || self.act(&loaded, &flow, &started)).await;
            for (step, wanted) in pause.lookups {
                if looking.insert(step.clone()) {
                    let gateway = scheduler.gateway_of_run(&run, &flow.plan.version);
                    lookups.spawn(async move { (step, look_up(&gateway, wanted).await) });
                }
            }
            let mut answered = Vec::new();
            let longest = if pause.pools.is_empty() { LONGEST_SLEEP } else { POOL_POLL };
            let sleep = pause.until.map_or(longest, |until| until.remaining().min(longest));
            tokio::select! {
                Some(report) = self.attempts.join_next() => self.reports.extend(report),
                Some(answers) = lookups.join_next() => answered.push(answers?),
                () = self.handle.look_again.notified() => {
                    if !db::runs::has_revision(&scheduler.database, &run.id, run.revision).await? {
                        return Ok(Halted::RunChanged);
                    }
                }
                _ = freed.changed(), if !pause.pools.is_empty() => {}
                () = tokio::time::sleep(sleep) => {}
            }
            while let Some(report) = self.attempts.try_join_next() {
                self.reports.extend(report);
            }
            while let Some(answers) = lookups.try_join_next() {
                answered.push(answers?);
            }
            for (step, answers) in answered {
                looking.remove(&step);
                flow.take_answers(&step, answers);
            }
        }
    }

    /// Decides, and saves what it decided.
    async fn turn(&mut self, run: &mut Run, flow: &mut Flow) -> Result<TurnOutcome> {
        let scheduler = &self.scheduler;
        let turn = scheduler.run_turns.take(&run.owner).await;
        let now = Time::now();
        let in_pool = |report: &Report| {
            flow.find(&report.step).is_some_and(|unit| flow.get(unit).pool().is_some())
        };
        let frees_a_place = self.reports.iter().any(in_pool);
        let mut decision = Decision { pause: self.decide(run, flow, now), started: HashSet::new() };
        drop(turn);
        if self.has_news(run, flow, &decision.pause).await? {
            let mut transaction = scheduler.database.begin().await?;
            if run.claim_revision(&mut transaction, now).await? == WriteOutcome::Refused {
                return Ok(TurnOutcome::RunChanged);
            }
            decision.save(&mut transaction, run, flow).await?;
            let pools = &decision.pause.pools;
            if !pools.is_empty() {
                db::pools::lock(&mut transaction, pools).await?;
                let mut places = free_places(scheduler, &mut transaction, pools).await?;
                // The clock is read again, since a place may have been freed only just now.
                decision.pause = flow.advance(Time::now(), &mut places);
                decision.save(&mut transaction, run, flow).await?;
            }
            save_progress(scheduler, &mut transaction, run, flow, now).await?;
            transaction.commit().await.db()?;
            self.handle.revision.store(run.revision, Relaxed);
            scheduler.changed.send_replace(());
        }
        if frees_a_place {
            scheduler.place_freed.send_replace(());
        }
        for report in self.reports.drain(..) {
            self.stops.remove(&(report.step, report.attempt));
        }
        Ok(TurnOutcome::Saved(decision))
    }

    /// Moves the flow as far as it goes without a place in any pool.
    fn decide(&self, run: &Run, flow: &mut Flow, now: Time) -> Pause {
        for report in &self.reports {
            flow.finish(report.clone(), now);
        }
        if run.details.cancelling {
            flow.cancel(now);
        }
        if run.details.gives_way {
            return Pause::default();
        }
        off_runtime(|| {
            let pause = flow.advance(now, &mut Places::new());
            flow.prepare(&pause, |pool| pool_limit(&self.scheduler, pool));
            pause
        })
    }

    /// Whether the turn is worth a write.
    async fn has_news(&self, run: &Run, flow: &Flow, pause: &Pause) -> Result<bool> {
        let has_moved = flow.has_changes()
            || flow.verdict().is_some()
            || run.details.gives_way
            || run.idle_reason != flow.idle_reason();
        if has_moved || pause.pools.is_empty() {
            return Ok(has_moved);
        }
        let mut connection = self.scheduler.connection().await?;
        let places = free_places(&self.scheduler, &mut connection, &pause.pools).await?;
        Ok(places.values().any(|free| *free > 0))
    }

    /// Makes what runs here match what is recorded.
    fn act(&mut self, run: &Arc<Run>, flow: &Flow, fresh: &HashSet<String>) {
        for unit in flow.running() {
            let record = flow.get(unit);
            let stop =
                self.stops.entry((record.name.clone(), record.attempts)).or_insert_with(|| {
                    let stop = CancellationToken::new();
                    if record.stop().is_some() {
                        stop.cancel();
                    }
                    let resumed = !fresh.contains(&record.name);
                    let attempt = runner::prepare(&self.scheduler, run, flow, unit, &stop, resumed);
                    self.attempts.spawn(attempt.in_current_span());
                    stop
                });
            if record.stop().is_some() {
                stop.cancel();
            }
        }
    }
}

impl Decision {
    async fn save(
        &mut self,
        transaction: &mut Transaction,
        run: &Run,
        flow: &mut Flow,
    ) -> Result<()> {
        let changes = flow.take_changes();
        let running = changes.attempts.iter().filter(|attempt| attempt.state == State::Running);
        self.started.extend(running.map(|attempt| attempt.step.clone()));
        save_changes(transaction, &run.id, &changes).await
    }
}

async fn free_places(
    scheduler: &Scheduler,
    db: &mut Connection,
    pools: &BTreeSet<String>,
) -> Result<Places> {
    let mut places = Places::new();
    for pool in pools {
        let taken = db::steps::count_in_pool(&mut *db, scheduler.claimant(), pool).await?;
        places.insert(pool.clone(), pool_limit(scheduler, pool).saturating_sub(taken));
    }
    Ok(places)
}

/// A pool that has left the settings since the pipeline was stored still lets work through.
fn pool_limit(scheduler: &Scheduler, pool: &str) -> u32 {
    scheduler.settings.pools.get(pool).map_or(1, |limit| limit.get())
}
