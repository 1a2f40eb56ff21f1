//! Watches the clock, and takes back what a jump that has been undone made due too early.

use howdah_common::Result;

use super::cancel_run;
use crate::{
    Scheduler, Time,
    db::{self, DbResult, Transaction},
    plans::{CLOCK_MARGIN, ClockReading, ClockRecord},
    slots::Pending,
    stored_pipeline::StoredPipeline,
};

/// How often the time is saved.
const PACE: i64 = 10_000;

/// Looks at the clock before each firing.
#[derive(Default)]
pub(crate) struct ClockWatch {
    looked_at: Option<Time>,
    has_warned: bool,
}

impl ClockWatch {
    pub async fn look(&mut self, scheduler: &Scheduler) -> Result<()> {
        let now = Time::now();
        if self.looked_at.is_some_and(|then| (now.0 - then.0).abs() < PACE) {
            return Ok(());
        }
        let mut transaction = scheduler.database.begin().await?;
        let mut record = db::clock::lock(&mut transaction).await?;
        let seen_at = record.seen_at;
        let reading = record.judge(now);
        if reading == ClockReading::MovedOn {
            record.move_on(now);
            self.has_warned = false;
        } else if reading == ClockReading::CameBack
            && !is_another_ahead(scheduler, &mut transaction, now).await?
        {
            tracing::warn!(from = %seen_at, "the clock has come back; schedules go on from now");
            rewind(scheduler, &mut transaction, now).await?;
            record = ClockRecord::starting_at(now);
        } else if !self.has_warned {
            tracing::warn!(until = %seen_at, "the clock is behind; no slot fires twice");
            self.has_warned = true;
        }
        db::clock::save(&mut transaction, record).await?;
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
    let ahead = now + scheduler.settings.scheduler.lease.millis() + CLOCK_MARGIN;
    db::schedulers::has_other_lasting_past(&mut **transaction, &scheduler.lease.id, ahead).await
}

async fn rewind(scheduler: &Scheduler, transaction: &mut Transaction, now: Time) -> Result<()> {
    for name in db::pipelines::names(&mut **transaction).await? {
        let Some(mut stored) = StoredPipeline::lock(transaction, &name).await? else { continue };
        let version = scheduler.versions.get(transaction, &stored.version_id).await?;
        let Some(first) = Pending::first_after(&version.pipeline.schedule, now) else { continue };
        if stored.next_slot.is_none_or(|slot| slot > first.slot) {
            stored.set_pending(Some(first));
            stored.save(transaction).await?;
        }
    }
    db::backlog::rewind(transaction, now).await?;
    db::runs::delete_early(transaction, now).await?;
    set_early_runs_aside(scheduler, transaction, now).await?;
    db::runs::rewind_times(transaction, now).await?;
    db::alerts::rewind(transaction, now).await
}

/// They stay in the history as if they had been runs of a file, and their slots come again.
async fn set_early_runs_aside(
    scheduler: &Scheduler,
    transaction: &mut Transaction,
    now: Time,
) -> Result<()> {
    const REASON: &str = "it started before its slot, as the clock was ahead";
    for id in db::runs::detach_early(transaction, now).await? {
        let mut run = cancel_run(scheduler, transaction, &id, REASON).await?;
        run.details.reason = Some(REASON.into());
        run.save(transaction, now).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::{State, Time, db, engine::start_what_is_due, model::Home, time::FAKE_NOW};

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
        let mut watch = super::ClockWatch::default();
        for hour in hours {
            set(*hour);
            start_what_is_due(&home.scheduler, &mut watch).await.unwrap();
        }
        let mut runs = db::testing::runs(&home.scheduler.database, None).await;
        runs.retain(|run| run.is_stored && run.state != State::Cancelled);
        runs.iter().map(|run| run.slot.0 / HOUR).collect()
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
