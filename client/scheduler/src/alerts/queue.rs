//! Decides which alerts a run is due, and saves them.

use howdah_common::Result;
use howdah_pipeline::{AlertEvent, Pipeline, time};

use super::record::{AlertDelivery, Notice, Recipient};
use crate::{
    Scheduler, State, Time,
    db::{self, DbResult, Transaction, WriteOutcome},
    ids::new_id,
    run::Run,
    version_loader::VersionLoader,
};

/// A run's failure is told once, however often a redo fails again, and so is its recovery.
pub(crate) async fn queue_for_ending(
    scheduler: &Scheduler,
    transaction: &mut Transaction,
    run: &Run,
) -> Result<()> {
    let told = match run.state {
        State::Failed => db::runs::mark_failure_told(transaction, &run.id).await?,
        State::Succeeded if run.is_partial => {
            db::runs::end_own_failure(transaction, &run.id).await?
        }
        State::Succeeded => db::runs::end_failures(transaction, &run.id).await?,
        State::Waiting | State::Running | State::Skipped | State::Cancelled => return Ok(()),
    };
    let own = if run.state == State::Failed { AlertEvent::Failure } else { AlertEvent::Recovery };
    let has_tolerated = run.state == State::Succeeded && run.details.tolerated.is_some();
    let events = [
        (told == WriteOutcome::Written).then_some(own),
        has_tolerated.then_some(AlertEvent::Failure),
    ];
    for event in events.into_iter().flatten() {
        let version = scheduler.versions.get(transaction, &run.version_id).await?;
        queue(scheduler, transaction, run, &version.pipeline, event).await?;
    }
    Ok(())
}

pub(crate) async fn queue_missed_deadlines(scheduler: &Scheduler) -> Result<()> {
    let late = db::runs::past_deadline(&scheduler.database, Time::now()).await?;
    let loader = VersionLoader::new(scheduler);
    for run in late {
        if !loader.is_loaded(&run.owner, &run.version_id).await {
            continue;
        }
        let version = scheduler.version(&run.version_id).await?;
        let mut transaction = scheduler.database.begin().await?;
        if db::runs::mark_late(&mut transaction, &run.id).await? == WriteOutcome::Written {
            queue(scheduler, &mut transaction, &run, &version.pipeline, AlertEvent::Deadline)
                .await?;
        }
        transaction.commit().await.db()?;
        scheduler.alert_queued.notify_one();
    }
    Ok(())
}

async fn queue(
    scheduler: &Scheduler,
    transaction: &mut Transaction,
    run: &Run,
    pipeline: &Pipeline,
    event: AlertEvent,
) -> Result<()> {
    let is_tolerated = event == AlertEvent::Failure && run.state == State::Succeeded;
    let news = match event {
        AlertEvent::Failure if is_tolerated => "succeeded, but an optional step failed",
        AlertEvent::Failure => "failed",
        AlertEvent::Recovery => "has recovered",
        AlertEvent::Deadline => "missed its deadline",
    };
    let slot = time::format(run.slot.timestamp(), &pipeline.schedule.zone);
    let caveat = run.details.passed_over.as_ref().map(|why| format!("; {why}")).unwrap_or_default();
    let notice = Notice {
        id: new_id(),
        event,
        text: format!("{}@{slot} {news} (run {}){caveat}", run.pipeline, run.id),
        pipeline: run.pipeline.clone(),
        run: run.id.clone(),
        slot: run.slot,
        state: run.state,
        error: if is_tolerated { &run.details.tolerated } else { &run.details.error }.clone(),
        url: scheduler.settings.link_to_run(&run.id),
    };
    for alert in
        pipeline.file.alerts.iter().filter(|alert| alert.on.is_empty() || alert.on.contains(&event))
    {
        let email = (!alert.email.is_empty()).then(|| Recipient::Email(alert.email.to_vec()));
        for to in alert.webhook.clone().map(Recipient::Webhook).into_iter().chain(email) {
            let delivery = AlertDelivery {
                to,
                owner: run.owner.clone(),
                notice: notice.clone(),
                queued_at: Some(Time::now()),
                failure: None,
            };
            db::alerts::insert(transaction, &run.owner, &delivery, Time::now()).await?;
        }
    }
    Ok(())
}
