//! The `notify` task.
//!
//! Each delivery is journalled, so neither a takeover nor a retry sends again what was taken. One
//! that a crash cut off is repeated with the same id, by which its receiver can drop the repeat.

use std::{collections::BTreeSet, time::Duration};

use async_trait::async_trait;
use howdah_common::{Error, Kind, Result};
use howdah_pipeline::{Notify, time};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{OwnTask, TaskContext, count};
use crate::{
    Outcome,
    channels::{OutgoingMessage, RetryAfter, SEND_TIMEOUT, mailbox},
    db::{AttemptId, load_attempts},
    digest,
    ids::new_id,
};

const MESSAGE: &str = "message";
/// Between the tries of one attempt.
const PAUSES: [Duration; 3] =
    [Duration::from_secs(1), Duration::from_secs(4), Duration::from_secs(15)];
const LONGEST_RATE_LIMIT: Duration = Duration::from_secs(90);

/// Saved before an attempt sends anything.
#[derive(Serialize, Deserialize)]
struct MessageRecord {
    id: String,
    /// A digest of its words, and of the attempts that it came after.
    content: String,
    /// The labels of what earlier attempts delivered.
    delivered: BTreeSet<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Recipient<'a> {
    Webhook(&'a str),
    Mailbox(&'a str),
}

impl Recipient<'_> {
    fn describe(self) -> String {
        match self {
            Self::Webhook(name) => format!("the webhook `{name}`"),
            Self::Mailbox(address) => address.into(),
        }
    }

    fn label(self) -> String {
        format!("sent-{}", digest(&self.describe()))
    }
}

#[async_trait]
impl OwnTask for Notify {
    async fn run(&self, context: &TaskContext) -> Result<Outcome> {
        self.email.iter().try_for_each(|address| mailbox(address).map(drop))?;
        let record = record_of(self, context).await?;
        let message = message_of(self, context, &record.id);
        let mailboxes = self.email.iter().map(|address| Recipient::Mailbox(address));
        let all: BTreeSet<_> =
            mailboxes.chain(self.webhook.as_deref().map(Recipient::Webhook)).collect();
        // One that refuses does not keep the message from the others.
        let mut first_failure = None;
        for &to in &all {
            let label = to.label();
            if !record.delivered.contains(&label) && context.recall::<bool>(&label)?.is_none() {
                context.check_stop()?;
                // A scheduler that has been replaced must not send what its successor does.
                drop(context.fenced().await?);
                if let Err(error) = deliver(self, context, &message, to).await {
                    context.note(format!("not sent to {}: {error}", to.describe())).await?;
                    first_failure.get_or_insert(error);
                    continue;
                }
                context.remember(&label, &true).await?;
            }
            context.note(format!("sent to {}", to.describe())).await?;
        }
        let summary = Some(format!("sent to {}", count(all.len() as u64, "recipient")));
        first_failure.map_or(Ok(Outcome { summary, ..Outcome::default() }), Err)
    }
}

/// An attempt that follows a failed one with the same message goes on where that stopped.
async fn record_of(step: &Notify, context: &TaskContext) -> Result<MessageRecord> {
    if let Some(record) = context.recall(MESSAGE)? {
        return Ok(record);
    }
    let content = digest(&(&step.subject, &step.text, context.earlier_attempts()));
    let unfinished = if context.starts_afresh { None } else { unfinished_message(context).await? };
    let record = unfinished.filter(|earlier| earlier.content == content);
    let record =
        record.unwrap_or(MessageRecord { id: new_id(), content, delivered: BTreeSet::new() });
    context.remember(MESSAGE, &record).await?;
    Ok(record)
}

async fn unfinished_message(context: &TaskContext) -> Result<Option<MessageRecord>> {
    let database = &context.scheduler.database;
    let attempts =
        load_attempts(database.pool(), &context.id.run_id, Some(&context.id.step)).await?;
    let earlier = attempts.iter().rev().filter(|attempt| attempt.number < context.id.number);
    for attempt in earlier.take_while(|attempt| attempt.outcome.is_none()) {
        let journal =
            AttemptId { number: attempt.number, ..context.id.clone() }.journal(database).await?;
        if let Some(entry) = journal.iter().find(|entry| entry.label == MESSAGE) {
            let mut record: MessageRecord = serde_json::from_str(&entry.body)?;
            record.delivered.extend(
                journal.into_iter().map(|it| it.label).filter(|it| it.starts_with("sent-")),
            );
            return Ok(Some(record));
        }
    }
    Ok(None)
}

fn message_of(step: &Notify, context: &TaskContext, id: &str) -> OutgoingMessage {
    let run = &context.run;
    let slot = time::format(run.slot.timestamp(), &context.scope.zone);
    let unnamed = || format!("[howdah] {}@{slot}: {}", run.pipeline, context.id.step);
    let subject = step.subject.as_deref().map_or_else(unnamed, String::from);
    let text = step.text.as_deref().unwrap_or_default().to_owned();
    let link = context.scheduler.settings.link_to_run(&run.id);
    let as_json = json!({
        "id": id, "event": "notify", "subject": subject, "text": text, "pipeline": run.pipeline,
        "run": run.id, "slot": run.slot, "step": context.id.step, "url": link,
    });
    OutgoingMessage { id: id.into(), subject, text, link, as_json }
}

/// Unlike other services, a channel that stays down fails the step: most refusals look like outages.
async fn deliver(
    step: &Notify,
    context: &TaskContext,
    message: &OutgoingMessage,
    to: Recipient<'_>,
) -> Result<()> {
    let settings = &context.scheduler.settings;
    let owner = Some(context.run.owner.as_str());
    let mut pauses = PAUSES.into_iter();
    loop {
        let send = async {
            match to {
                Recipient::Webhook(name) => settings.webhook(name, owner)?.send(message).await,
                Recipient::Mailbox(address) => {
                    settings.mail_server(owner)?.send(message, address, &step.email).await
                }
            }
        };
        let silence = |_| Err(Error::unavailable(format!("no answer came for {}", to.describe())));
        let error = match tokio::time::timeout(SEND_TIMEOUT, send).await.unwrap_or_else(silence) {
            Err(error) if error.kind == Kind::Unavailable => error,
            ended => return ended,
        };
        let Some(pause) = pauses.next() else { return Err(error.with_kind(Kind::JobFailed)) };
        let asked = error.cause::<RetryAfter>().map_or(Duration::ZERO, |limit| limit.0);
        context
            .stop
            .run_until_cancelled(tokio::time::sleep(pause + asked.min(LONGEST_RATE_LIMIT)))
            .await;
        context.check_stop()?;
    }
}
