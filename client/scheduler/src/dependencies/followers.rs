//! Starts the runs of pipelines whose schedule says `after`.

use howdah_common::Result;

use super::{
    awaited::load_awaited,
    calendar::{Upstream, load_calendar},
};
use crate::{
    Scheduler, Time,
    db::{self, Connection, DbResult, Savepoint, Transaction, WriteOutcome, is_outage},
    new_runs::new_run,
    plans::{Calendar, SlotWindow},
    run::Cause,
    run::Run,
    stored_pipeline::StoredPipeline,
};

/// For a run that has just succeeded. A slot that has its run gets no second.
pub(crate) async fn trigger_followers(
    scheduler: &Scheduler,
    transaction: &mut Transaction,
    upstream: &Run,
) -> Result<()> {
    for follower in db::links::followers(&mut **transaction, &upstream.pipeline).await? {
        // A follower's fault must not keep the run that it follows from ending.
        let mut savepoint = db::savepoint(transaction).await?;
        match trigger_follower(scheduler, &mut savepoint, &follower, upstream).await {
            Ok(()) => savepoint.commit().await.db()?,
            Err(outage) if is_outage(&outage) => return Err(outage),
            Err(error) => {
                tracing::error!(pipeline = follower.name, %error, "cannot start a follower");
                savepoint.rollback().await.db()?;
            }
        }
    }
    Ok(())
}

async fn trigger_follower(
    scheduler: &Scheduler,
    transaction: &mut Savepoint<'_>,
    stored: &StoredPipeline,
    upstream: &Run,
) -> Result<()> {
    let version = scheduler.versions.get(transaction, &stored.version_id).await?;
    let calendar = load_calendar(&scheduler.versions, transaction, &version).await?;
    let follower = Follower { scheduler, stored, calendar };
    if !follower.calendar.own().after.joins() {
        return follower.start(transaction, upstream, vec![upstream.id.clone()]).await;
    }
    // Of two runs that end at once, the second to get this lock sees the first.
    StoredPipeline::lock(transaction, &stored.name).await?;
    for leading in follower.leading_runs(transaction, upstream).await? {
        if let Some(firsts) = follower.all_succeeded(transaction, &leading).await? {
            follower.start(transaction, &leading, firsts).await?;
        }
    }
    Ok(())
}

struct Follower<'a> {
    scheduler: &'a Scheduler,
    stored: &'a StoredPipeline,
    calendar: Calendar,
}

impl Follower<'_> {
    /// The leaders' successes whose periods `upstream` may have been the last to complete.
    async fn leading_runs(&self, db: &mut Connection, upstream: &Run) -> Result<Vec<Run>> {
        let pipeline = Upstream::load(&self.scheduler.versions, db, &upstream.pipeline).await?;
        let next = pipeline.and_then(|pipeline| pipeline.calendar.next(upstream.slot));
        let until = next.unwrap_or(upstream.slot);
        let mut found = Vec::new();
        for leader in &self.calendar.leaders {
            found.extend(
                db::runs::successes_overlapping(&mut *db, leader, upstream.slot, until).await?,
            );
        }
        found.retain(|run| {
            run.is_whole_success() && SlotWindow::period_of(run).needs(upstream.slot, next)
        });
        Ok(found)
    }

    /// The ids of the runs that cover the period of `leading`, if all of them have succeeded.
    async fn all_succeeded(
        &self,
        db: &mut Connection,
        leading: &Run,
    ) -> Result<Option<Vec<String>>> {
        let versions = &self.scheduler.versions;
        let window = SlotWindow::period_of(leading);
        let leader = Upstream::load(versions, db, &leading.pipeline).await?;
        let is_on_a_slot = leader.is_some_and(|leader| leader.calendar.is_slot(leading.slot));
        let mut ids = vec![leading.id.clone()];
        for name in self.calendar.own().after.names().filter(|name| **name != leading.pipeline) {
            let Some(upstream) = Upstream::load(versions, db, name).await? else { return Ok(None) };
            if !db::links::is_meant(&mut *db, name, &self.stored.name).await? {
                return Ok(None);
            }
            let mut awaited = load_awaited(db, upstream, window).await?;
            // Someone has started them all by hand, between their slots.
            if leading.cause == Cause::Manual && !is_on_a_slot {
                let runs = Run::between(&mut *db, name, window.first, window.last).await?;
                awaited.slots = runs.into_iter().map(|(slot, run)| (slot, Some(run))).collect();
            }
            if awaited.missing(&leading.owner).is_some() {
                return Ok(None);
            }
            ids.extend(awaited.runs().map(|run| run.id.clone()));
        }
        Ok(Some(ids))
    }

    /// Its run starts only while the runs with the ids in `firsts` stand as successes.
    async fn start(&self, db: &mut Connection, leading: &Run, firsts: Vec<String>) -> Result<()> {
        let schedule = self.calendar.own();
        if !schedule.covers(leading.slot.timestamp()) {
            return Ok(());
        }
        let version = &self.calendar.version;
        let mut run =
            new_run(self.scheduler, version, &self.stored.owner, leading.slot, Cause::Upstream)?;
        if !schedule.has_slots() {
            run.period_start = leading.period_start;
        }
        let due = leading.slot + schedule.delay.millis();
        if due > Time::now() && schedule.delay.millis() > 0 {
            let due = due.in_zone(&schedule.zone);
            run.idle_reason = Some(format!("starts no sooner than {due}, by its `delay`"));
        }
        if run.insert(&mut *db).await? == WriteOutcome::Written {
            for first in firsts {
                Run::put_after(&mut *db, &run.id, &first).await?;
            }
        }
        Ok(())
    }
}
