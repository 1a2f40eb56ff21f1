//! Takes statements to their end on behalf of a job: relays their logs, and cancels them on a stop.

use std::time::Duration;

use arrow::datatypes::SchemaRef;
use futures::{StreamExt, TryStreamExt};
use howdah_common::{Error, Kind, Result};
use howdah_engine::{Job, Rows, Tables};
use tokio::time::sleep;

use crate::client::{Operation, Refusal, Session, State};

/// For servers that answer a status call at once, instead of holding it.
pub const POLL: Duration = Duration::from_millis(50);
const RETRY: Duration = Duration::from_secs(2);

pub struct Run<'a> {
    pub job: &'a Job,
    pub session: Session,
    pub tables: &'a dyn Tables,
    /// Whether Hive can reach the job's store.
    pub shares_store: bool,
}

/// A statement's rows, if it has any, or why Hive failed it.
pub type Answer = Result<Option<Rows>, Refusal>;

impl Run<'_> {
    /// Runs one of the script's statements, with Hive's log copied to the job's.
    pub async fn execute(&self, sql: &str) -> Result<Answer> {
        self.finish(sql, true).await
    }

    /// Runs a statement of Howdah's own, whose few rows come back as text.
    pub async fn ask(&self, sql: &str) -> Result<Vec<Vec<String>>> {
        Ok(self.try_ask(sql).await??)
    }

    pub async fn try_ask(&self, sql: &str) -> Result<Result<Vec<Vec<String>>, Refusal>> {
        let mut lines = Vec::new();
        let answer = match self.finish(sql, false).await? {
            Ok(answer) => answer,
            Err(refusal) => return Ok(Err(refusal)),
        };
        if let Some(mut rows) = answer {
            while let Some(batch) = rows.batches.try_next().await? {
                let text = self.tables.to_text(&batch)?.into_iter();
                lines.extend(
                    text.map(|row| row.into_iter().map(Option::unwrap_or_default).collect()),
                );
            }
        }
        Ok(Ok(lines))
    }

    /// Whether the server took the setting. An older or a locked-down one may not.
    pub async fn try_set(&self, setting: &str) -> Result<bool> {
        Ok(self.finish(&format!("SET {setting}"), false).await?.is_ok())
    }

    async fn finish(&self, sql: &str, logged: bool) -> Result<Answer> {
        if self.job.stop.is_cancelled() {
            return Err(Job::cancelled());
        }
        let operation = match self.session.start(sql).await? {
            Ok(operation) => operation,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let answer = loop {
            let stopping = self.job.stop.is_cancelled();
            if stopping {
                operation.cancel().await?;
            }
            let state = operation.state().await?;
            if logged {
                self.copy_log(&operation).await?;
            }
            match state {
                State::Running => sleep(POLL).await,
                State::Finished { has_rows: true } => {
                    return Ok(Ok(Some(self.rows(operation.schema().await?, operation))));
                }
                State::Finished { has_rows: false } => break Ok(Ok(None)),
                State::Cancelled | State::Failed(_) if stopping => break Err(Job::cancelled()),
                State::Cancelled => {
                    break Err(Error::new(Kind::JobFailed, "someone cancelled it on HiveServer2"));
                }
                State::Failed(refusal) => break Ok(Err(refusal)),
            }
        };
        // The outcome is known, and the session's end frees whatever this leaves.
        operation.close().await.ok();
        answer
    }

    async fn copy_log(&self, operation: &Operation) -> Result<()> {
        loop {
            let lines = operation.log().await?;
            if lines.is_empty() {
                return Ok(());
            }
            self.job.log(lines.join("\n"));
        }
    }

    fn rows(&self, schema: SchemaRef, operation: Operation) -> Rows {
        let (stop, columns) = (self.job.stop.clone(), schema.clone());
        let batches = async_stream::try_stream! {
            while let Some(batch) = operation.next_rows(&columns).await? {
                if stop.is_cancelled() {
                    operation.close().await?;
                    Err(Job::cancelled())?;
                }
                yield batch;
            }
            operation.close().await.ok();
        };
        Rows { schema, batches: batches.boxed() }
    }
}

/// Repeats `attempt` through an outage, and says meanwhile what the job waits for.
pub async fn patiently<T, F>(job: &Job, attempt: impl Fn() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    loop {
        match attempt().await {
            Err(error) if error.kind == Kind::Unavailable => {
                job.note(Some(format!("waiting: {error}")))
            }
            other => return other,
        }
        job.stop.run_until_cancelled(sleep(RETRY)).await.ok_or_else(Job::cancelled)?;
    }
}
