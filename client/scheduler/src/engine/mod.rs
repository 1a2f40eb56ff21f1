//! The scheduler's own work: firing slots, admitting runs, and driving the runs that it holds.
//!
//! A change made in this process wakes the loop at once. One made by another process is found at
//! the next tick.

mod admit;
mod clock;
mod driver;
mod fire;
mod lease;
mod lifecycle;
mod loading;
mod runner;

use std::{
    collections::HashMap,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

pub(crate) use clock::Watch;
use driver::Handle;
#[cfg(test)]
pub(crate) use driver::turn_by_hand;
use howdah_common::Result;
pub(crate) use lease::{Lease, keep_lease};
pub(crate) use loading::Loader;

use crate::{
    Scheduler, Time, alerts,
    db::{DbResult, HELD},
};

const IDLE_TICK: Duration = Duration::from_secs(1);
/// While it holds runs, a cancel from another process should not be kept waiting.
const BUSY_TICK: Duration = Duration::from_millis(250);
/// Between two batches of a backlog, for others to write in.
const BACKLOG_PAUSE_MILLIS: i64 = 50;

pub(crate) async fn main_loop(scheduler: Scheduler) {
    let mut drivers = HashMap::new();
    let mut clock = Watch::default();
    let mut last_error = None;
    let mut last_backlog = String::new();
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
    clock: &mut Watch,
    drivers: &mut HashMap<String, Arc<Handle>>,
    last_backlog: &mut String,
) -> Result<Option<Time>> {
    let next_slot = start_what_is_due(scheduler, clock).await?;
    match_drivers(scheduler, drivers).await?;
    if scheduler.is_daemon() && fire::backlog(scheduler, last_backlog).await? {
        return Ok(Some(Time::now() + BACKLOG_PAUSE_MILLIS));
    }
    Ok(next_slot)
}

/// Gives the time at which the next slot is due.
pub(crate) async fn start_what_is_due(
    scheduler: &Scheduler,
    clock: &mut Watch,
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
    let orphaned = format!("state = 'running' AND NOT {HELD}");
    let find = sqlx::AssertSqlSafe(format!("SELECT id FROM runs WHERE {orphaned}"));
    let orphans: Vec<String> =
        sqlx::query_scalar(find).fetch_all(scheduler.database.pool()).await.db()?;
    for id in orphans {
        let take = sqlx::AssertSqlSafe(format!(
            "UPDATE runs SET holder = $2, epoch = epoch + 1, revision = revision + 1, \
             updated_at = $3 WHERE id = $1 AND {orphaned}"
        ));
        let take = sqlx::query(take).bind(&id).bind(&scheduler.lease.id).bind(Time::now());
        if take.execute(scheduler.database.writer()).await.db()?.rows_affected() == 1 {
            tracing::info!(run = id, "took over a run whose scheduler is gone");
        }
    }
    Ok(())
}

/// Gives each run that is ours a driver, and tells a driver when its run has changed under it.
async fn match_drivers(
    scheduler: &Scheduler,
    drivers: &mut HashMap<String, Arc<Handle>>,
) -> Result<()> {
    drivers.retain(|_, handle| handle.is_alive());
    let sql = "SELECT id, epoch, revision FROM runs WHERE state = 'running' AND holder = $1";
    let held = sqlx::query_as(sql).bind(&scheduler.lease.id).fetch_all(scheduler.database.pool());
    let held: Vec<(String, i64, i64)> = held.await.db()?;
    let mut revisions = HashMap::new();
    for (id, epoch, revision) in held {
        drivers.entry(id.clone()).or_insert_with(|| driver::start(scheduler, &id, epoch));
        revisions.insert(id, revision);
    }
    for (id, handle) in drivers {
        handle.compare(revisions.get(id).copied());
    }
    Ok(())
}
