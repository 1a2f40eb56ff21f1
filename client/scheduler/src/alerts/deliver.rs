//! Sends the saved alerts, and tries again until each is taken.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use backon::{BackoffBuilder, ExponentialBuilder};
use futures::{StreamExt, stream};
use howdah_common::{Error, Kind, Result};

use super::record::{AlertDelivery, Recipient};
use crate::{
    Scheduler, Time,
    channels::{OutgoingMessage, RetryAfter, SEND_TIMEOUT},
    db::{self, DbResult, WriteOutcome, alerts::QueuedAlert},
    fairness::Chores,
};

const LONGEST_PAUSE: Duration = Duration::from_secs(5 * 60);
/// However long a receiver asks for.
const LONGEST_RATE_LIMIT: Duration = Duration::from_hours(1);
/// About a week of tries.
const MOST_TRIES: i64 = 2000;
/// How many of one line are sent before the owner's newer alerts are looked for.
const MOST_IN_A_ROW: usize = 32;

/// Where an alert is after its turn.
#[derive(PartialEq, Eq)]
enum Whereabouts {
    Gone,
    Queued,
}

pub(crate) async fn deliver_forever(scheduler: Scheduler) {
    let deliveries = Chores::default();
    loop {
        if let Err(error) = start_deliveries(&scheduler, &deliveries).await {
            log_failure(&error);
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
                Err(error) => log_failure(&error),
            }
        });
    }
    Ok(())
}

fn log_failure(error: &Error) {
    if db::is_outage(error) {
        tracing::debug!(%error, "cannot look for alerts");
    } else {
        tracing::warn!(%error, "cannot look for alerts");
    }
}

async fn deliver_due(scheduler: &Scheduler, owner: &str) -> Result<()> {
    let mut alerts = db::alerts::of_owner::<AlertDelivery>(&scheduler.database, owner).await?;
    alerts.sort_by_key(|alert| alert.details.queued_at);
    let mut lines = BTreeMap::<_, Vec<_>>::new();
    for alert in alerts {
        lines.entry(alert.details.line()).or_default().push(alert);
    }
    let tries: Vec<_> = lines.into_values().map(|line| deliver_line(scheduler, line)).collect();
    stream::iter(tries).buffer_unordered(8).collect::<Vec<_>>().await.into_iter().collect()
}

/// `line` has the oldest first.
async fn deliver_line(scheduler: &Scheduler, line: Vec<QueuedAlert<AlertDelivery>>) -> Result<()> {
    for position in 0..line.len().min(MOST_IN_A_ROW) {
        let alert = &line[position];
        if alert.due_at > Time::now() {
            return hold_behind(scheduler, alert, &line[position + 1..]).await;
        }
        if try_once(scheduler, alert).await? == Whereabouts::Queued {
            break;
        }
    }
    Ok(())
}

/// Each wait counts as a try, or a dead recipient's alerts would take a week each to be given up.
async fn hold_behind(
    scheduler: &Scheduler,
    first: &QueuedAlert<AlertDelivery>,
    later: &[QueuedAlert<AlertDelivery>],
) -> Result<()> {
    let database = &scheduler.database;
    let now = Time::now();
    for QueuedAlert { id, due_at, tries, details } in later {
        if *due_at <= now
            && db::alerts::claim(database, id, *tries, first.due_at).await? == WriteOutcome::Written
        {
            let held = AlertDelivery { failure: first.details.failure.clone(), ..details.clone() };
            db::alerts::put_off(database, id, tries + 1, &held, first.due_at).await?;
        }
    }
    Ok(())
}

async fn try_once(
    scheduler: &Scheduler,
    alert: &QueuedAlert<AlertDelivery>,
) -> Result<Whereabouts> {
    let settings = &scheduler.settings;
    let owner = Some(alert.details.owner.as_str());
    let message = alert.details.notice.message()?;
    match &alert.details.to {
        Recipient::Webhook(name) => {
            let send = async { settings.webhook(name, owner)?.send(&message).await };
            claim_and_send(scheduler, alert, send).await
        }
        Recipient::Email(addresses) => {
            split(scheduler, alert, addresses).await.map(|()| Whereabouts::Gone)
        }
        Recipient::Mailbox { address, all, letter_id } => {
            let letter = OutgoingMessage { id: letter_id.clone(), ..message };
            let send = async { settings.mail_server(owner)?.send(&letter, address, all).await };
            claim_and_send(scheduler, alert, send).await
        }
    }
}

/// Each address gets an alert of its own, so that one that is refused neither stops the others nor
/// has them mailed again.
async fn split(
    scheduler: &Scheduler,
    alert: &QueuedAlert<AlertDelivery>,
    addresses: &[String],
) -> Result<()> {
    let mut transaction = scheduler.database.begin().await?;
    if db::alerts::delete(&mut *transaction, &alert.id).await? == WriteOutcome::Written {
        for address in BTreeSet::from_iter(addresses) {
            let to = Recipient::Mailbox {
                address: address.clone(),
                all: addresses.to_vec(),
                letter_id: alert.id.clone(),
            };
            let copy = AlertDelivery { to, ..alert.details.clone() };
            db::alerts::insert(&mut transaction, &copy.owner, &copy, Time::now()).await?;
        }
    }
    transaction.commit().await.db()
}

async fn claim_and_send(
    scheduler: &Scheduler,
    QueuedAlert { id, tries, details: delivery, .. }: &QueuedAlert<AlertDelivery>,
    send: impl Future<Output = Result<()>>,
) -> Result<Whereabouts> {
    let database = &scheduler.database;
    // Should this scheduler die, it comes due again.
    let claim_ends = Time::now() + (SEND_TIMEOUT.as_millis() as i64 + 1000);
    if db::alerts::claim(database, id, *tries, claim_ends).await? == WriteOutcome::Refused {
        return Ok(Whereabouts::Queued);
    }
    let sent = tokio::time::timeout(SEND_TIMEOUT, send).await;
    if let Err(error) = sent.unwrap_or_else(|_| Err(silence(&delivery.to))) {
        let hint = error.hint.as_deref();
        tracing::warn!(run = delivery.notice.run, tries, %error, hint, "cannot deliver an alert");
        if *tries < MOST_TRIES {
            let asked = error.cause::<RetryAfter>().map_or(Duration::ZERO, |limit| limit.0);
            let pause = match error.kind {
                // Only a person can mend these, and quick tries of a password can lock its account.
                Kind::PermissionDenied | Kind::InvalidArgument => LONGEST_PAUSE,
                _ => asked.min(LONGEST_RATE_LIMIT) + pause_after(*tries),
            };
            let failed = AlertDelivery { failure: Some(error), ..delivery.clone() };
            let next_try = Time::now() + pause.as_millis() as i64;
            db::alerts::put_off(database, id, tries + 1, &failed, next_try).await?;
            return Ok(Whereabouts::Queued);
        }
        tracing::error!(run = delivery.notice.run, "giving up on an alert, after a week of tries");
    }
    db::alerts::delete(database.writer(), id).await?;
    Ok(Whereabouts::Gone)
}

fn silence(to: &Recipient) -> Error {
    let service = match to {
        Recipient::Webhook(name) => format!("connection `{name}`"),
        Recipient::Email(_) | Recipient::Mailbox { .. } => "the mail server".into(),
    };
    Error::unavailable(format!("{service} gave no answer"))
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
