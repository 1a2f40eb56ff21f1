//! Records a run for each slot that is due.
//!
//! Invariant: a slot's run, or its place in the backlog, and the move of `next_slot` past it are
//! one transaction.

use howdah_common::Result;

use super::cancel_run;
use crate::{
    Scheduler, Time,
    db::{self, Backlog, DbResult, Transaction, is_outage},
    new_runs::new_run,
    run::Cause,
    slots::{self, Meets, SlotDecision, Stretch},
    stored_pipeline::StoredPipeline,
    version_loader::VersionLoader,
    versions::PipelineVersion,
};

/// The most slots recorded in one go, so that a long outage holds no lock for long.
const BATCH: usize = 200;
/// Between two batches of a backlog, for others to write in.
const BACKLOG_PAUSE_MILLIS: i64 = 50;

/// Gives the time at which the next slot is due.
pub(super) async fn due_slots(scheduler: &Scheduler) -> Result<Option<Time>> {
    let now = Time::now();
    let due = db::pipelines::due(&scheduler.database, now).await?;
    let is_full = due.len() == db::pipelines::MOST_DUE;
    let loader = VersionLoader::new(scheduler);
    let mut has_fired = false;
    for pipeline in due {
        if !loader.is_loaded(&pipeline.owner, &pipeline.version_id).await {
            continue;
        }
        has_fired = true;
        let mut transaction = scheduler.database.begin().await?;
        match fire(scheduler, &mut transaction, &pipeline.name).await {
            Ok(()) => transaction.commit().await.db()?,
            Err(error) if is_outage(&error) => return Err(error),
            Err(error) => {
                tracing::error!(pipeline = pipeline.name, %error, "cannot start its slot")
            }
        }
        scheduler.changed.send_replace(());
    }
    if is_full && has_fired {
        return Ok(Some(now));
    }
    // A pipeline that cannot fire stays due, and must not make the loop spin.
    db::pipelines::next_due(&scheduler.database, now).await
}

async fn fire(scheduler: &Scheduler, transaction: &mut Transaction, name: &str) -> Result<()> {
    let stored = StoredPipeline::lock(transaction, name).await?.filter(|stored| !stored.paused);
    let Some(mut stored) = stored else { return Ok(()) };
    let Some(pending) = stored.pending() else { return Ok(()) };
    let version = scheduler.versions.get(transaction, &stored.version_id).await?;
    let active = db::runs::active_in_schedule(&mut **transaction, name).await?;
    let replaceable = active.iter().filter(|run| !run.is_caught_up).count();
    let meets = Meets::Runs { active: active.len(), replaceable };
    let schedule = &version.pipeline.schedule;
    let grace = scheduler.settings.scheduler.grace.millis();
    let firing = slots::fire(schedule, pending, Time::now(), grace, meets);
    for run in &active[..firing.replaced] {
        let reason = "a later slot took its place, as the schedule has `overlap: replace`";
        cancel_run(scheduler, transaction, &run.id, reason).await?;
    }
    record_slots(scheduler, transaction, &stored, &version, &firing.stretches).await?;
    // A schedule that can no longer be read keeps its place, for the day that it can.
    if schedule.has_slots() {
        stored.set_pending(firing.next);
        stored.save(transaction).await?;
    }
    Ok(())
}

/// Records a batch of the backlog, if there is one, and gives the time for the next. Pipelines take
/// turns, from the one after `last`.
pub(super) async fn backlog(
    scheduler: &Scheduler,
    last: &mut Option<String>,
) -> Result<Option<Time>> {
    let Some(name) = Backlog::next_pipeline(scheduler.database.pool(), last.as_deref()).await?
    else {
        return Ok(None);
    };
    *last = Some(name.clone());
    let mut transaction = scheduler.database.begin().await?;
    let Some(stored) = StoredPipeline::lock(&mut transaction, &name).await? else {
        return Ok(None);
    };
    let all = Backlog::of(&mut *transaction, &name).await?;
    if let Some(backlog) = all.into_iter().min_by_key(|backlog| backlog.skip_reason.is_some()) {
        backlog.delete(&mut *transaction).await?;
        let is_caught_up = true;
        record_batch(scheduler, &mut transaction, &stored, backlog, is_caught_up).await?;
    }
    transaction.commit().await.db()?;
    scheduler.changed.send_replace(());
    Ok(Some(Time::now() + BACKLOG_PAUSE_MILLIS))
}

/// The slots are those of `timed_by`'s schedule, and run on the pipeline's current version.
pub(crate) async fn record_slots(
    scheduler: &Scheduler,
    transaction: &mut Transaction,
    stored: &StoredPipeline,
    timed_by: &PipelineVersion,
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
            skip_reason: match stretch.decision {
                SlotDecision::Dropped(reason) => Some(reason.into()),
                SlotDecision::OnTime | SlotDecision::CaughtUp => None,
            },
            created_at,
        };
        let is_caught_up = stretch.decision != SlotDecision::OnTime;
        record_batch(scheduler, transaction, stored, backlog, is_caught_up).await?;
    }
    Ok(())
}

/// What is left of `backlog` is saved for later.
async fn record_batch(
    scheduler: &Scheduler,
    transaction: &mut Transaction,
    stored: &StoredPipeline,
    mut backlog: Backlog,
    is_caught_up: bool,
) -> Result<()> {
    let version = scheduler.versions.get(transaction, &stored.version_id).await?;
    let timed_by = scheduler.versions.get(transaction, &backlog.version_id).await?;
    for _ in 0..BATCH {
        let slot = backlog.first_slot;
        let mut run = new_run(scheduler, &version, &stored.owner, slot, Cause::Schedule)?;
        run.period_start = backlog.period_start;
        run.created_at = backlog.created_at;
        run.is_caught_up = is_caught_up;
        if let Some(reason) = &backlog.skip_reason {
            run.skip(reason);
        }
        run.insert(&mut **transaction).await?;
        let next = timed_by.pipeline.schedule.next_after(slot.timestamp()).map(Time::from);
        let Some(next) = next.filter(|next| *next <= backlog.last_slot) else { return Ok(()) };
        backlog.first_slot = next;
        backlog.period_start = slot;
    }
    backlog.insert(&mut **transaction).await
}
