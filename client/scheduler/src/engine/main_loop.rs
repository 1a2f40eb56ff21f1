//! The loop that looks for work, and gives each run that is ours a driver.
//!
//! A change made in this process wakes the loop at once. One made by another process is found at
//! the next tick.

use std::{
    collections::HashMap,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use howdah_common::Result;

use super::{
    admit,
    clock::ClockWatch,
    driver::{self, DriverHandle},
    fire,
};
use crate::{
    Scheduler, Time, alerts,
    db::{self, WriteOutcome},
};

const IDLE_TICK: Duration = Duration::from_secs(1);
/// While it holds runs, a cancel from another process should not be kept waiting.
const BUSY_TICK: Duration = Duration::from_millis(250);

pub(crate) async fn main_loop(scheduler: Scheduler) {
    let mut drivers = HashMap::new();
    let mut clock = ClockWatch::default();
    let mut last_error = None;
    let mut last_backlog = None;
    loop {
        let ticked = tick(&scheduler, &mut clock, &mut drivers, &mut last_backlog).await;
        let pause = if drivers.is_empty() { IDLE_TICK } else { BUSY_TICK };
        let pause = match ticked {
            Ok(next_slot) => {
                last_error = None;
                scheduler.last_tick.store(Time::now().0, Ordering::Relaxed);
                next_slot.map_or(pause, |slot| slot.remaining().min(pause))
            }
            Err(error) => {
                if last_error.replace(error.clone()).as_ref() != Some(&error) {
                    tracing::warn!(%error, "cannot look for work; trying again");
                }
                pause
            }
        };
        let _ = tokio::time::timeout(pause, scheduler.wake.notified()).await;
    }
}

/// Gives the time at which more is due.
async fn tick(
    scheduler: &Scheduler,
    clock: &mut ClockWatch,
    drivers: &mut HashMap<String, Arc<DriverHandle>>,
    last_backlog: &mut Option<String>,
) -> Result<Option<Time>> {
    let next_slot = start_what_is_due(scheduler, clock).await?;
    match_drivers(scheduler, drivers).await?;
    if scheduler.is_daemon()
        && let Some(next_batch) = fire::backlog(scheduler, last_backlog).await?
    {
        return Ok(Some(next_batch));
    }
    Ok(next_slot)
}

/// Gives the time at which the next slot is due.
pub(crate) async fn start_what_is_due(
    scheduler: &Scheduler,
    clock: &mut ClockWatch,
) -> Result<Option<Time>> {
    let mut next_slot = None;
    scheduler.lease.reap(&scheduler.database).await?;
    if scheduler.is_daemon() {
        clock.look(scheduler).await?;
        next_slot = fire::due_slots(scheduler).await?;
        adopt_orphans(scheduler).await?;
        alerts::queue_missed_deadlines(scheduler).await?;
    }
    admit::waiting_runs(scheduler).await?;
    Ok(next_slot)
}

async fn adopt_orphans(scheduler: &Scheduler) -> Result<()> {
    let database = &scheduler.database;
    for id in db::runs::orphans(database).await? {
        let adopted = db::runs::adopt(database, &id, &scheduler.lease.id, Time::now()).await?;
        if adopted == WriteOutcome::Written {
            tracing::info!(run = id, "took over a run whose scheduler is gone");
        }
    }
    Ok(())
}

/// Gives each run that is ours a driver, and tells a driver when its run has changed under it.
async fn match_drivers(
    scheduler: &Scheduler,
    drivers: &mut HashMap<String, Arc<DriverHandle>>,
) -> Result<()> {
    drivers.retain(|_, handle| handle.is_alive());
    let mut revisions = HashMap::new();
    for run in db::runs::running_under(&scheduler.database, &scheduler.lease.id).await? {
        drivers
            .entry(run.id.clone())
            .or_insert_with(|| driver::start(scheduler, &run.id, run.epoch));
        revisions.insert(run.id, run.revision);
    }
    for (id, handle) in drivers {
        handle.compare(revisions.get(id).copied());
    }
    Ok(())
}
