//! Records a run for each slot that is due.
//!
//! Invariant: a slot's run, or its place in the backlog, and the move of `next_slot` past it are one
//! transaction.

use howdah_common::Result;

use super::Loader;
use crate::{
    Scheduler, State, Time,
    db::{Backlog, Cause, DbResult, StoredPipeline, Transaction, is_outage},
    slots::{self, Meets, SlotFate, Stretch},
    versions::Version,
};

/// The most slots recorded in one go, so that a long outage holds no lock for long.
const BATCH: usize = 200;

/// Gives the time at which the next slot is due.
pub(super) async fn due_slots(scheduler: &Scheduler) -> Result<Option<Time>> {
    let (pool, now) = (scheduler.database.pool(), Time::now());
    let sql = "SELECT name, owner, version_id FROM pipelines WHERE paused = 0 AND next_slot <= $1 \
               AND next_slot + delay <= $1 ORDER BY next_slot LIMIT 1000";
    let due: Vec<(String, String, String)> =
        sqlx::query_as(sql).bind(now).fetch_all(pool).await.db()?;
    let is_full = due.len() == 1000;
    let loader = Loader::new(scheduler);
    let mut has_fired = false;
    for (name, owner, version_id) in due {
        if !loader.is_loaded(&owner, &version_id).await {
            continue;
        }
        has_fired = true;
        let mut transaction = scheduler.database.begin().await?;
        match fire(scheduler, &mut transaction, &name).await {
            Ok(()) => transaction.commit().await.db()?,
            Err(error) if is_outage(&error) => return Err(error),
            Err(error) => tracing::error!(pipeline = name, %error, "cannot start its slot"),
        }
        scheduler.changed.send_replace(());
    }
    if is_full && has_fired {
        return Ok(Some(now));
    }
    // A pipeline that cannot fire stays due, and must not make the loop spin.
    let sql = "SELECT MIN(due) FROM (\
        SELECT MIN(next_slot) AS due FROM pipelines WHERE paused = 0 AND next_slot > $1 UNION ALL \
        SELECT MIN(next_slot + delay) FROM pipelines \
        WHERE paused = 0 AND next_slot <= $1 AND next_slot + delay > $1) soonest";
    sqlx::query_scalar(sql).bind(now).fetch_one(pool).await.db()
}

async fn fire(scheduler: &Scheduler, transaction: &mut Transaction, name: &str) -> Result<()> {
    let stored = StoredPipeline::lock(transaction, name).await?.filter(|stored| !stored.paused);
    let Some(mut stored) = stored else { return Ok(()) };
    let Some(pending) = stored.pending() else { return Ok(()) };
    let version = scheduler.versions.get(transaction, &stored.version_id).await?;
    // `+ 0` keeps SQLite from walking the pipeline's whole history in order of slot.
    let sql = "SELECT id, is_caught_up FROM runs WHERE state IN ('waiting', 'running') \
               AND pipeline = $1 AND lane = '' ORDER BY is_caught_up, slot + 0 LIMIT 1000";
    let active: Vec<(String, i64)> =
        sqlx::query_as(sql).bind(name).fetch_all(&mut **transaction).await.db()?;
    let replaceable = active.iter().filter(|(_, is_caught_up)| *is_caught_up == 0).count();
    let meets = Meets::Runs { active: active.len(), replaceable };
    let (schedule, grace) = (&version.pipeline.schedule, scheduler.settings.scheduler.grace);
    let firing = slots::fire(schedule, pending, Time::now(), grace.millis(), meets);
    for (id, _) in &active[..firing.replaced] {
        let reason = "a later slot took its place, as the schedule has `overlap: replace`";
        scheduler.cancel_within(transaction, id, reason.into()).await?;
    }
    scheduler.record_slots(transaction, &stored, &version, &firing.stretches).await?;
    // A schedule that can no longer be read keeps its place, for the day that it can.
    if schedule.has_slots() {
        stored.set_pending(firing.next);
        stored.save(transaction).await?;
    }
    Ok(())
}

/// Records a batch of the backlog, and says whether there was one. Pipelines take turns, from the one
/// after `last`.
pub(super) async fn backlog(scheduler: &Scheduler, last: &mut String) -> Result<bool> {
    let Some(name) = Backlog::next_pipeline(scheduler.database.pool(), last).await? else {
        return Ok(false);
    };
    last.clone_from(&name);
    let mut transaction = scheduler.database.begin().await?;
    let Some(stored) = StoredPipeline::lock(&mut transaction, &name).await? else {
        return Ok(false);
    };
    let all = Backlog::of(&mut *transaction, &name).await?;
    if let Some(backlog) = all.into_iter().min_by_key(|backlog| backlog.reason.is_some()) {
        backlog.delete(&mut *transaction).await?;
        scheduler.record_batch(&mut transaction, &stored, backlog, true).await?;
    }
    transaction.commit().await.db()?;
    scheduler.changed.send_replace(());
    Ok(true)
}

impl Scheduler {
    /// The slots are those of `timed_by`'s schedule, and run on the pipeline's current version.
    pub(crate) async fn record_slots(
        &self,
        transaction: &mut Transaction,
        stored: &StoredPipeline,
        timed_by: &Version,
        stretches: &[Stretch],
    ) -> Result<()> {
        let created_at = Time::now();
        for stretch in stretches {
            let backlog = Backlog {
                pipeline: stored.name.clone(),
                first_slot: stretch.first,
                last_slot: stretch.last,
                period_start: stretch.period_start,
                version_id: timed_by.id.clone(),
                reason: match stretch.fate {
                    SlotFate::Dropped(reason) => Some(reason.into()),
                    SlotFate::OnTime | SlotFate::CaughtUp => None,
                },
                created_at,
            };
            self.record_batch(transaction, stored, backlog, stretch.fate != SlotFate::OnTime)
                .await?;
        }
        Ok(())
    }

    /// What is left of `backlog` is saved for later.
    async fn record_batch(
        &self,
        transaction: &mut Transaction,
        stored: &StoredPipeline,
        mut backlog: Backlog,
        is_caught_up: bool,
    ) -> Result<()> {
        let version = self.versions.get(transaction, &stored.version_id).await?;
        let timed_by = self.versions.get(transaction, &backlog.version_id).await?;
        for _ in 0..BATCH {
            let slot = backlog.first_slot;
            let mut run = self.new_run(&version, &stored.owner, slot, Cause::Schedule)?;
            run.period_start = backlog.period_start;
            run.created_at = backlog.created_at;
            run.is_caught_up = is_caught_up;
            if let Some(reason) = &backlog.reason {
                (run.state, run.finished_at) = (State::Skipped, Some(backlog.created_at));
                (run.deadline_at, run.details.reason) = (None, Some(reason.clone()));
            }
            run.insert(&mut **transaction).await?;
            let next = timed_by.pipeline.schedule.next_after(slot.timestamp()).map(Time::from);
            let Some(next) = next.filter(|next| *next <= backlog.last_slot) else { return Ok(()) };
            (backlog.first_slot, backlog.period_start) = (next, slot);
        }
        backlog.insert(&mut **transaction).await
    }
}
