//! Alerts by webhook and e-mail.
//!
//! An alert is saved in the transaction that makes it true, and deleted once it is delivered. So
//! it arrives at least once, across any restart, and its `id` lets a receiver drop a repeat.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use futures::{StreamExt, stream};
use howdah_client::http_client;
use howdah_common::{Error, Result};
use howdah_pipeline::{AlertEvent, Pipeline, time};
use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor, message::Mailbox};
use serde::{Deserialize, Serialize};

use crate::{
    Scheduler, State, Time,
    db::{self, DbResult, Transaction, WriteOutcome, alerts::QueuedAlert},
    fairness::Chores,
    ids::new_id,
    run::Run,
    version_loader::VersionLoader,
};

const SEND_TIMEOUT: Duration = Duration::from_secs(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(5 * 60);
/// About a week of tries.
const MOST_TRIES: i64 = 2000;

#[derive(Serialize, Deserialize)]
struct AlertDelivery {
    to: Recipient,
    owner: String,
    notice: Notice,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Recipient {
    Webhook(String),
    Email(Vec<String>),
}

/// A webhook's body.
#[derive(Clone, Serialize, Deserialize)]
struct Notice {
    id: String,
    event: AlertEvent,
    /// One line, under the name that chat services look for.
    text: String,
    pipeline: String,
    run: String,
    slot: Time,
    state: State,
    error: Option<Error>,
    url: Option<String>,
}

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
    if told == WriteOutcome::Refused {
        return Ok(());
    }
    let event = if run.state == State::Failed { AlertEvent::Failure } else { AlertEvent::Recovery };
    let version = scheduler.versions.get(transaction, &run.version_id).await?;
    queue(scheduler, transaction, run, &version.pipeline, event).await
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
    let news = match event {
        AlertEvent::Failure => "failed",
        AlertEvent::Recovery => "has recovered",
        AlertEvent::Deadline => "missed its deadline",
    };
    let slot = time::format(run.slot.timestamp(), &pipeline.schedule.zone);
    let console = scheduler.settings.scheduler.public_url.as_deref();
    let caveat = run.details.passed_over.as_ref().map(|why| format!("; {why}")).unwrap_or_default();
    let notice = Notice {
        id: new_id(),
        event,
        text: format!("{}@{slot} {news} (run {}){caveat}", run.pipeline, run.id),
        pipeline: run.pipeline.clone(),
        run: run.id.clone(),
        slot: run.slot,
        state: run.state,
        error: run.details.error.clone(),
        url: console.map(|console| format!("{}/runs/{}", console.trim_end_matches('/'), run.id)),
    };
    for alert in
        pipeline.file.alerts.iter().filter(|alert| alert.on.is_empty() || alert.on.contains(&event))
    {
        let email = (!alert.email.is_empty()).then(|| Recipient::Email(alert.email.to_vec()));
        for to in alert.webhook.clone().map(Recipient::Webhook).into_iter().chain(email) {
            let delivery = AlertDelivery { to, owner: run.owner.clone(), notice: notice.clone() };
            db::alerts::insert(transaction, &run.owner, &delivery, Time::now()).await?;
        }
    }
    Ok(())
}

pub(crate) async fn deliver_forever(scheduler: Scheduler) {
    let deliveries = Chores::default();
    loop {
        if let Err(error) = start_deliveries(&scheduler, &deliveries).await {
            tracing::debug!(%error, "cannot look for alerts");
        }
        let _ =
            tokio::time::timeout(Duration::from_secs(1), scheduler.alert_queued.notified()).await;
    }
}

/// Each user's go out apart, so that a receiver that hangs delays nobody else's.
async fn start_deliveries(scheduler: &Scheduler, deliveries: &Chores) -> Result<()> {
    for owner in db::alerts::owners_with_due(&scheduler.database, Time::now()).await? {
        let Some(chore) = deliveries.start(&owner) else { continue };
        let own = scheduler.clone();
        scheduler.spawn(async move {
            let delivered = deliver_due(&own, &owner).await;
            drop(chore);
            match delivered {
                // More may have been queued meanwhile.
                Ok(()) => own.alert_queued.notify_one(),
                Err(error) => tracing::debug!(%error, "cannot look for alerts"),
            }
        });
    }
    Ok(())
}

async fn deliver_due(scheduler: &Scheduler, owner: &str) -> Result<()> {
    let due = db::alerts::due(&scheduler.database, owner, Time::now()).await?;
    let tries: Vec<_> = due.into_iter().map(|alert| try_once(scheduler, alert)).collect();
    stream::iter(tries).buffer_unordered(8).collect::<Vec<_>>().await.into_iter().collect()
}

async fn try_once(scheduler: &Scheduler, alert: QueuedAlert<AlertDelivery>) -> Result<()> {
    let QueuedAlert { id, tries, details: delivery } = alert;
    let database = &scheduler.database;
    // Should this scheduler die, it comes due again.
    let claim_ends = Time::now() + (SEND_TIMEOUT.as_millis() as i64 + 1000);
    if db::alerts::claim(database, &id, tries, claim_ends).await? == WriteOutcome::Refused {
        return Ok(());
    }
    let sent = tokio::time::timeout(SEND_TIMEOUT, send(scheduler, &delivery)).await;
    if let Err(error) = sent.unwrap_or_else(|_| Err(Error::unavailable("no answer came"))) {
        tracing::warn!(run = delivery.notice.run, tries, %error, "cannot deliver an alert");
        if tries < MOST_TRIES {
            let next_try = Time::now() + pause_after(tries).as_millis() as i64;
            db::alerts::put_off(database, &id, tries + 1, next_try).await?;
            return Ok(());
        }
        tracing::error!(run = delivery.notice.run, "giving up on an alert, after a week of tries");
    }
    db::alerts::delete(database, &id).await
}

/// Up to half a second at first, and it doubles.
fn pause_after(earlier_tries: i64) -> Duration {
    let mut pauses = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(250))
        .with_max_delay(LONGEST_PAUSE)
        .with_jitter()
        .without_max_times()
        .build();
    pauses.nth(earlier_tries as usize).map_or(LONGEST_PAUSE, |pause| pause.min(LONGEST_PAUSE))
}

async fn send(
    scheduler: &Scheduler,
    AlertDelivery { to, owner, notice }: &AlertDelivery,
) -> Result<()> {
    let settings = &scheduler.settings;
    match to {
        Recipient::Webhook(connection) => {
            let url = settings.sinks.url(connection, owner)?;
            let request = http_client(url.scheme() == "https")?.post(url).json(notice);
            let answer = request.send().await.and_then(reqwest::Response::error_for_status);
            // The URL is often the secret.
            answer.map_err(reqwest::Error::without_url).map_err(|error| {
                let failure = Error::unavailable(error.to_string()).caused_by(error);
                failure.context(format!("connection `{connection}`"))
            })?;
        }
        Recipient::Email(addresses) => {
            let url = settings.sinks.url(&settings.scheduler.smtp, owner)?;
            let server = AsyncSmtpTransport::<Tokio1Executor>::from_url(url.as_str())
                .map_err(Error::internal)?;
            let mut message = Message::builder()
                .from(mailbox(&settings.scheduler.mail_from)?)
                .subject(format!("[howdah] {}", notice.text))
                .header(lettre::message::header::ContentType::TEXT_PLAIN);
            for address in addresses {
                message = message.to(mailbox(address)?);
            }
            let message = message.body(letter(notice)).map_err(Error::internal)?;
            server.build().send(message).await.map_err(Error::internal)?;
        }
    }
    Ok(())
}

pub(crate) fn mailbox(address: &str) -> Result<Mailbox> {
    address.parse().map_err(|_| Error::invalid(format!("`{address}` is not an e-mail address")))
}

fn letter(notice: &Notice) -> String {
    let mut parts = vec![notice.text.clone()];
    if let Some(error) = &notice.error {
        parts.extend(
            [Some(error.message.clone()), error.details.clone(), error.hint.clone()]
                .into_iter()
                .flatten(),
        );
    }
    parts.extend(notice.url.clone());
    parts.push(format!("howdah status {}\n", notice.run));
    parts.join("\n\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_five_minutes() {
        assert!((250..=500).contains(&pause_after(0).as_millis()));
        assert!((2000..=4000).contains(&pause_after(3).as_millis()));
        assert_eq!(pause_after(MOST_TRIES - 1), LONGEST_PAUSE);
    }
}
