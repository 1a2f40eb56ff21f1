//! Starts the runs of pipelines whose schedule says `after`.

use howdah_common::Result;

use sqlx::{Acquire, AssertSqlSafe};

use super::{Awaited, Calendar, Window};
use crate::{
    Scheduler, Time,
    db::{Cause, DbResult, IS_MEANT, Run, Savepoint, StoredPipeline, Transaction, is_outage},
};

impl Scheduler {
    /// For a run that has just succeeded. A slot that has its run gets no second.
    pub(crate) async fn trigger_followers(
        &self,
        transaction: &mut Transaction,
        upstream: &Run,
    ) -> Result<()> {
        let sql = format!(
            "SELECT follower.* FROM links JOIN pipelines follower ON follower.name = links.pipeline \
             JOIN pipelines upstream ON upstream.name = links.upstream \
             WHERE links.upstream = $1 AND links.triggers = 1 AND {IS_MEANT} ORDER BY follower.name"
        );
        let followers = sqlx::query_as(AssertSqlSafe(sql))
            .bind(&upstream.pipeline)
            .fetch_all(&mut **transaction);
        let followers: Vec<StoredPipeline> = followers.await.db()?;
        for follower in followers {
            // A follower's fault must not keep the run that it follows from ending.
            let mut savepoint = transaction.begin().await.db()?;
            match self.trigger_follower(&mut savepoint, &follower, upstream).await {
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
        &self,
        transaction: &mut Savepoint<'_>,
        follower: &StoredPipeline,
        upstream: &Run,
    ) -> Result<()> {
        let version = self.versions.get(transaction, &follower.version_id).await?;
        let calendar = self.calendar(transaction, &version).await?;
        if !calendar.own().after.joins() {
            let firsts = vec![upstream.id.clone()];
            return self.start_follower(transaction, follower, &calendar, upstream, firsts).await;
        }
        // Of two runs that end at once, the second to get this lock sees the first.
        StoredPipeline::lock(transaction, &follower.name).await?;
        for leading in self.leading_runs(transaction, &calendar, upstream).await? {
            if let Some(firsts) = self.all_succeeded(transaction, &calendar, &leading).await? {
                self.start_follower(transaction, follower, &calendar, &leading, firsts).await?;
            }
        }
        Ok(())
    }

    /// The leaders' successes whose periods `upstream` may have been the last to complete.
    async fn leading_runs(
        &self,
        transaction: &mut Savepoint<'_>,
        follower: &Calendar,
        upstream: &Run,
    ) -> Result<Vec<Run>> {
        let calendar = self.calendar_of(transaction, &upstream.pipeline).await?;
        let next = calendar.and_then(|(_, calendar)| calendar.next(upstream.slot));
        let mut found = Vec::new();
        for leader in &follower.leaders {
            let sql = "SELECT * FROM runs WHERE pipeline = $1 AND slot >= $2 AND period_start < $3 \
                       AND is_stored = 1 AND verdict = 'succeeded' ORDER BY slot";
            let query = sqlx::query_as(sql).bind(leader).bind(upstream.slot);
            let query = query.bind(next.unwrap_or(upstream.slot));
            found.extend(query.fetch_all(&mut **transaction).await.db()?);
        }
        found.retain(|run: &Run| {
            run.is_whole_success() && Window::period_of(run).needs(upstream.slot, next)
        });
        Ok(found)
    }

    /// The ids of the runs that cover the period of `leading`, if all of them have succeeded.
    async fn all_succeeded(
        &self,
        transaction: &mut Savepoint<'_>,
        follower: &Calendar,
        leading: &Run,
    ) -> Result<Option<Vec<String>>> {
        let window = Window::period_of(leading);
        let leader = self.calendar_of(transaction, &leading.pipeline).await?;
        let is_on_a_slot = leader.is_some_and(|(_, calendar)| calendar.is_slot(leading.slot));
        let mut ids = vec![leading.id.clone()];
        for name in follower.own().after.names().filter(|name| **name != leading.pipeline) {
            let Some(upstream) = self.calendar_of(transaction, name).await? else {
                return Ok(None);
            };
            if !upstream.0.is_meant_by(&mut **transaction, follower.version.pipeline.name()).await?
            {
                return Ok(None);
            }
            let mut awaited = Awaited::within(transaction, upstream, window).await?;
            // Someone has started them all by hand, between their slots.
            if leading.cause == Cause::Manual && !is_on_a_slot {
                let runs =
                    Run::between(&mut **transaction, name, window.first, window.last).await?;
                awaited.slots = runs.into_iter().map(|(slot, run)| (slot, Some(run))).collect();
            }
            if awaited.missing(&leading.owner).is_some() {
                return Ok(None);
            }
            ids.extend(awaited.runs().map(|run| run.id.clone()));
        }
        Ok(Some(ids))
    }

    async fn start_follower(
        &self,
        transaction: &mut Savepoint<'_>,
        follower: &StoredPipeline,
        calendar: &Calendar,
        leading: &Run,
        firsts: Vec<String>,
    ) -> Result<()> {
        let schedule = calendar.own();
        if !schedule.covers(leading.slot.timestamp()) {
            return Ok(());
        }
        let mut run =
            self.new_run(&calendar.version, &follower.owner, leading.slot, Cause::Upstream)?;
        if !schedule.has_slots() {
            run.period_start = leading.period_start;
        }
        let due = leading.slot + schedule.delay.millis();
        if due > Time::now() && schedule.delay.millis() > 0 {
            let due = due.in_zone(&schedule.zone);
            run.idle_reason = Some(format!("starts no sooner than {due}, by its `delay`"));
        }
        if run.insert(&mut **transaction).await? {
            for first in firsts {
                Run::put_after(&mut **transaction, &run.id, &first).await?;
            }
        }
        Ok(())
    }
}
