//! Alerts by webhook and e-mail.
//!
//! An alert is saved in the transaction that makes it true, and deleted once it is delivered. So
//! it arrives at least once, across any restart, and its `id` lets a receiver drop a repeat.

use std::time::Duration;

use futures::{StreamExt, stream};
use howdah_client::http_client;
use howdah_common::{Error, Result};
use howdah_pipeline::{AlertEvent, Pipeline, time};
use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor, message::Mailbox};
use serde::{Deserialize, Serialize};
use sqlx::Row;

use crate::{
    Scheduler, State, Time,
    db::{DbResult, Run, Transaction, json_column, new_id, to_json},
    engine::Loader,
    fairness::Chores,
};

const SEND_TIMEOUT: Duration = Duration::from_secs(20);
const LONGEST_PAUSE_MILLIS: i64 = 5 * 60_000;
/// About a week of tries.
const MOST_TRIES: i64 = 2000;

#[derive(Serialize, Deserialize)]
struct Delivery {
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
    let (event, sql) = match run.state {
        State::Failed => {
            (AlertEvent::Failure, "UPDATE runs SET is_alerted = 1 WHERE id = $1 AND is_alerted = 0")
        }
        State::Succeeded if run.is_partial => (
            AlertEvent::Recovery,
            "UPDATE runs SET is_alerted = 0 WHERE id = $1 AND is_alerted = 1",
        ),
        State::Succeeded => (AlertEvent::Recovery, END_FAILURES),
        _ => return Ok(()),
    };
    let told = sqlx::query(sql).bind(&run.id).execute(&mut **transaction).await.db()?;
    if told.rows_affected() == 0 {
        return Ok(());
    }
    let version = scheduler.versions.get(transaction, &run.version_id).await?;
    queue(scheduler, transaction, run, &version.pipeline, event).await
}

/// A success ends its own failure, and those of the slots since the last success before it.
const END_FAILURES: &str = "UPDATE runs SET is_alerted = 0 WHERE id IN (\
    SELECT failed.id FROM runs own JOIN runs failed ON failed.pipeline = own.pipeline \
    WHERE own.id = $1 AND failed.is_alerted = 1 \
    AND failed.is_stored = 1 AND failed.slot <= own.slot AND failed.slot >= COALESCE((\
        SELECT slot FROM runs good WHERE good.pipeline = own.pipeline AND good.slot < own.slot \
        AND good.is_stored = 1 AND good.verdict IS NOT NULL AND good.verdict = 'succeeded' \
        ORDER BY slot DESC LIMIT 1), failed.slot))";

pub(crate) async fn queue_missed_deadlines(scheduler: &Scheduler) -> Result<()> {
    let late =
        sqlx::query_as("SELECT * FROM runs WHERE deadline_at < $1 LIMIT 100").bind(Time::now());
    let late: Vec<Run> = late.fetch_all(scheduler.database.pool()).await.db()?;
    let loader = Loader::new(scheduler);
    for run in late {
        if !loader.is_loaded(&run.owner, &run.version_id).await {
            continue;
        }
        let version = scheduler.version(&run.version_id).await?;
        let mut transaction = scheduler.database.begin().await?;
        let sql = "UPDATE runs SET deadline_at = NULL, is_late = 1 \
                   WHERE id = $1 AND deadline_at IS NOT NULL";
        if sqlx::query(sql).bind(&run.id).execute(&mut *transaction).await.db()?.rows_affected()
            == 1
        {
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
            let delivery = Delivery { to, owner: run.owner.clone(), notice: notice.clone() };
            let sql =
                "INSERT INTO alerts (id, due_at, tries, details, owner) VALUES ($1, $2, 0, $3, $4)";
            let query = sqlx::query(sql).bind(new_id()).bind(Time::now()).bind(to_json(&delivery)?);
            query.bind(&run.owner).execute(&mut **transaction).await.db()?;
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
    let owners = sqlx::query_scalar("SELECT DISTINCT owner FROM alerts WHERE due_at <= $1")
        .bind(Time::now());
    let owners: Vec<String> = owners.fetch_all(scheduler.database.pool()).await.db()?;
    for owner in owners {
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
    let due = sqlx::query(
        "SELECT * FROM alerts WHERE due_at <= $1 AND owner = $2 ORDER BY due_at LIMIT 100",
    );
    let due = due.bind(Time::now()).bind(owner).try_map(|row: sqlx::any::AnyRow| {
        Ok((row.try_get("id")?, row.try_get("tries")?, json_column(&row, "details")?))
    });
    let due = due.fetch_all(scheduler.database.pool()).await.db()?;
    let tries: Vec<_> = due
        .into_iter()
        .map(|(id, tries, delivery)| try_once(scheduler, id, tries, delivery))
        .collect();
    stream::iter(tries).buffer_unordered(8).collect::<Vec<_>>().await.into_iter().collect()
}

async fn try_once(scheduler: &Scheduler, id: String, tries: i64, delivery: Delivery) -> Result<()> {
    let writer = scheduler.database.writer();
    let put_off = async |millis: i64, from_tries: i64| {
        let query =
            sqlx::query("UPDATE alerts SET due_at = $2, tries = $3 WHERE id = $1 AND tries = $4");
        let query = query.bind(&id).bind(Time::now() + millis).bind(tries + 1).bind(from_tries);
        Ok::<_, Error>(query.execute(writer).await.db()?.rows_affected() == 1)
    };
    // Putting it off claims it. Should this scheduler die, it comes due again.
    if !put_off(SEND_TIMEOUT.as_millis() as i64 + 1000, tries).await? {
        return Ok(());
    }
    let sent = tokio::time::timeout(SEND_TIMEOUT, send(scheduler, &delivery)).await;
    if let Err(error) = sent.unwrap_or_else(|_| Err(Error::unavailable("no answer came"))) {
        tracing::warn!(run = delivery.notice.run, tries, %error, "cannot deliver an alert");
        if tries < MOST_TRIES {
            return put_off((500 << tries.min(20)).min(LONGEST_PAUSE_MILLIS), tries + 1)
                .await
                .map(drop);
        }
        tracing::error!(run = delivery.notice.run, "giving up on an alert, after a week of tries");
    }
    sqlx::query("DELETE FROM alerts WHERE id = $1").bind(&id).execute(writer).await.db().map(drop)
}

async fn send(scheduler: &Scheduler, Delivery { to, owner, notice }: &Delivery) -> Result<()> {
    let settings = &scheduler.settings;
    match to {
        Recipient::Webhook(connection) => {
            let url = settings.sinks.url(connection, owner)?;
            let request = http_client(url.scheme() == "https")?.post(url).json(notice);
            let answer = request.send().await.and_then(reqwest::Response::error_for_status);
            // The URL is often the secret.
            let hidden =
                |error: reqwest::Error| Error::unavailable(error.without_url().to_string());
            answer
                .map(drop)
                .map_err(|error| hidden(error).context(format!("connection `{connection}`")))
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
            server.build().send(message).await.map(drop).map_err(Error::internal)
        }
    }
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
