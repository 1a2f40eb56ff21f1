//! Notices a clock that has jumped ahead and come back, and takes back what it made due too early.
//!
//! A clock that goes back with no such jump before it is itself the wrong one. To follow it would run
//! every slot since then twice, so schedules wait for it.

use howdah_common::Result;

use crate::{
    Scheduler, Time,
    db::{DbResult, Run, StoredPipeline, Transaction},
    slots::Pending,
};

/// Less than this is no jump.
const MARGIN: i64 = 60_000;
/// How often the time is saved.
const PACE: i64 = 10_000;

#[derive(Clone, Copy, Debug, sqlx::FromRow)]
struct Seen {
    seen_at: Time,
    /// The last stretch that no daemon saw pass: an outage, or a jump.
    leap_from: Time,
    leap_to: Time,
}

impl Seen {
    /// Whether a clock that has gone back to `now` has only undone the last leap.
    fn is_undone_by(self, now: Time) -> bool {
        let (back, leap) = (self.seen_at.0 - now.0, self.leap_to.0 - self.leap_from.0);
        (self.leap_from..self.leap_to).contains(&now) || (back - leap).abs() <= MARGIN
    }
}

/// Looks at the clock before each firing.
#[derive(Default)]
pub(crate) struct Watch {
    looked_at: Option<Time>,
    has_warned: bool,
}

impl Watch {
    pub async fn look(&mut self, scheduler: &Scheduler) -> Result<()> {
        let now = Time::now();
        if self.looked_at.is_some_and(|then| (now.0 - then.0).abs() < PACE) {
            return Ok(());
        }
        let mut transaction = scheduler.database.begin().await?;
        let lock = sqlx::query_as("UPDATE clock SET seen_at = seen_at RETURNING *");
        let mut seen: Seen = lock.fetch_one(&mut *transaction).await.db()?;
        if now + MARGIN >= seen.seen_at {
            if now > seen.seen_at + MARGIN && seen.seen_at.0 > 0 {
                (seen.leap_from, seen.leap_to) = (seen.seen_at, now);
            }
            seen.seen_at = seen.seen_at.max(now);
            self.has_warned = false;
        } else if seen.is_undone_by(now)
            && !is_another_ahead(scheduler, &mut transaction, now).await?
        {
            tracing::warn!(from = %seen.seen_at, "the clock has come back; schedules go on from now");
            rewind(scheduler, &mut transaction, now).await?;
            seen = Seen { seen_at: now, leap_from: Time(0), leap_to: Time(0) };
        } else if !std::mem::replace(&mut self.has_warned, true) {
            tracing::warn!(until = %seen.seen_at, "the clock is behind; no slot fires twice");
        }
        let save = sqlx::query("UPDATE clock SET seen_at = $1, leap_from = $2, leap_to = $3");
        let save = save.bind(seen.seen_at).bind(seen.leap_from).bind(seen.leap_to);
        save.execute(&mut *transaction).await.db()?;
        transaction.commit().await.db()?;
        self.looked_at = Some(now);
        Ok(())
    }
}

/// Two schedulers whose clocks disagree must not undo each other's work.
async fn is_another_ahead(
    scheduler: &Scheduler,
    transaction: &mut Transaction,
    now: Time,
) -> Result<bool> {
    let ahead = now + scheduler.settings.scheduler.lease.millis() + MARGIN;
    let query = sqlx::query("SELECT id FROM schedulers WHERE id <> $1 AND expires_at > $2");
    let query = query.bind(&scheduler.lease.id).bind(ahead);
    Ok(query.fetch_optional(&mut **transaction).await.db()?.is_some())
}

async fn rewind(scheduler: &Scheduler, transaction: &mut Transaction, now: Time) -> Result<()> {
    let names = sqlx::query_scalar("SELECT name FROM pipelines ORDER BY name");
    let names: Vec<String> = names.fetch_all(&mut **transaction).await.db()?;
    for name in names {
        let Some(mut stored) = StoredPipeline::lock(transaction, &name).await? else { continue };
        let version = scheduler.versions.get(transaction, &stored.version_id).await?;
        let Some(first) = Pending::first_after(&version.pipeline.schedule, now) else { continue };
        if stored.next_slot.is_none_or(|slot| slot > first.slot) {
            stored.set_pending(Some(first));
            stored.save(transaction).await?;
        }
    }
    for sql in [
        "DELETE FROM backlog WHERE first_slot > $1",
        "UPDATE backlog SET last_slot = $1 WHERE last_slot > $1",
        "UPDATE backlog SET created_at = $1 WHERE created_at > $1",
        "DELETE FROM runs WHERE created_at > $1 AND sole_slot > $1 AND started_at IS NULL \
         AND state IN ('skipped', 'waiting') AND revision = 0",
    ] {
        sqlx::query(sql).bind(now).execute(&mut **transaction).await.db()?;
    }
    set_early_runs_aside(scheduler, transaction, now).await?;
    for sql in [
        "UPDATE runs SET created_at = $1 WHERE created_at > $1",
        "UPDATE runs SET updated_at = $1, finished_at = CASE WHEN finished_at > $1 THEN $1 \
         ELSE finished_at END, started_at = CASE WHEN started_at > $1 THEN $1 ELSE started_at END \
         WHERE updated_at > $1",
        "UPDATE alerts SET due_at = $1 WHERE due_at > $1",
    ] {
        sqlx::query(sql).bind(now).execute(&mut **transaction).await.db()?;
    }
    Ok(())
}

/// They stay in the history as if they had been runs of a file, and their slots come again.
async fn set_early_runs_aside(
    scheduler: &Scheduler,
    transaction: &mut Transaction,
    now: Time,
) -> Result<()> {
    const REASON: &str = "it started before its slot, as the clock was ahead";
    let sql = "UPDATE runs SET is_stored = 0, sole_slot = NULL, deadline_at = NULL, lane = id \
               WHERE created_at > $1 AND slot + COALESCE((SELECT delay FROM pipelines \
               WHERE name = runs.pipeline), 0) > $1 AND cause <> 'manual' RETURNING id";
    let early: Vec<String> =
        sqlx::query_scalar(sql).bind(now).fetch_all(&mut **transaction).await.db()?;
    for id in early {
        let mut run: Run = scheduler.cancel_within(transaction, &id, REASON.into()).await?;
        run.details.reason = Some(REASON.into());
        run.save(transaction, now).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::{State, Time, engine::start_what_is_due, model::Home, time::FAKE_NOW};

    const HOUR: i64 = 3_600_000;

    /// The hours of the slots that the schedule has, after its clock has shown each of `hours`.
    async fn slots_after(hours: &[f64]) -> Vec<i64> {
        let set = |hour: f64| FAKE_NOW.set(Some(Time((hour * HOUR as f64) as i64)));
        set(hours[0]);
        let home = Home::new().await;
        let mut request = crate::ApplyRequest::default();
        request.bundle.source =
            "{name: p, schedule: '@hourly', steps: [{name: a, shell: x}]}".into();
        home.scheduler.apply(&home.caller(), request).await.unwrap();
        let mut watch = super::Watch::default();
        for hour in hours {
            set(*hour);
            start_what_is_due(&home.scheduler, &mut watch).await.unwrap();
        }
        let sql = "SELECT slot FROM runs WHERE is_stored = 1 AND state <> $1 ORDER BY slot";
        let query = sqlx::query_scalar::<_, Time>(sql).bind(State::Cancelled.to_string());
        let slots = query.fetch_all(home.scheduler.database.pool()).await.unwrap();
        slots.into_iter().map(|slot| slot.0 / HOUR).collect()
    }

    #[tokio::test]
    async fn slots_that_a_jump_made_due_early_come_again_at_their_time() {
        assert_eq!(slots_after(&[100.5, 124.5, 100.51]).await, [0; 0]);
        assert_eq!(slots_after(&[100.5, 124.5, 100.51, 102.0]).await, [101, 102]);
    }

    #[tokio::test]
    async fn a_clock_that_jumps_back_and_returns_fires_nothing_twice() {
        assert_eq!(slots_after(&[100.99, 101.0, 77.0, 78.0, 101.01, 102.0]).await, [101, 102]);
    }
}
