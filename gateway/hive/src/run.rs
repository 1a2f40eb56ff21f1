//! Takes statements to their end on behalf of a job: relays their logs, and cancels them on a stop.

use std::time::Duration;

use arrow::datatypes::SchemaRef;
use futures::{StreamExt, TryStreamExt};
use howdah_common::{Error, Kind, Result};
use howdah_engine::{Job, RowStream, Tables};
use tokio::time::sleep;

use crate::client::{HiveAnswer, HiveSession, Operation, StatementState};

/// For servers that answer a status call at once, instead of holding it.
pub const POLL: Duration = Duration::from_millis(50);
const OUTAGE_PAUSE: Duration = Duration::from_secs(2);

/// A session on HiveServer2, and the job that it works for.
pub struct ScriptRun<'a> {
    pub job: &'a Job,
    pub session: HiveSession,
    pub tables: &'a dyn Tables,
    /// Whether Hive can reach the job's store.
    pub shares_store: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SettingsTaken {
    All,
    NotAll,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum HiveLog {
    Copy,
    Skip,
}

impl ScriptRun<'_> {
    /// Runs one of the script's statements, with Hive's log copied to the job's. Gives its rows,
    /// if it has any.
    pub async fn execute(&self, sql: &str) -> Result<HiveAnswer<Option<RowStream>>> {
        self.finish(sql, HiveLog::Copy).await
    }

    /// Runs a statement of Howdah's own, whose few rows come back as text.
    pub async fn ask(&self, sql: &str) -> Result<Vec<Vec<String>>> {
        self.try_ask(sql).await?.accepted()
    }

    pub async fn try_ask(&self, sql: &str) -> Result<HiveAnswer<Vec<Vec<String>>>> {
        let mut rows = match self.finish(sql, HiveLog::Skip).await? {
            HiveAnswer::Accepted(Some(rows)) => rows,
            HiveAnswer::Accepted(None) => return Ok(HiveAnswer::Accepted(Vec::new())),
            HiveAnswer::Refused(refusal) => return Ok(HiveAnswer::Refused(refusal)),
        };
        let mut lines = Vec::new();
        while let Some(batch) = rows.batches.try_next().await? {
            for row in self.tables.to_text(&batch)? {
                lines.push(row.into_iter().map(Option::unwrap_or_default).collect());
            }
        }
        Ok(HiveAnswer::Accepted(lines))
    }

    /// An older or a locked-down server may refuse some settings, which is no error.
    pub async fn try_set(&self, settings: &[&str]) -> Result<SettingsTaken> {
        let mut taken = SettingsTaken::All;
        for setting in settings {
            if let HiveAnswer::Refused(_) =
                self.finish(&format!("SET {setting}"), HiveLog::Skip).await?
            {
                taken = SettingsTaken::NotAll;
            }
        }
        Ok(taken)
    }

    async fn finish(&self, sql: &str, log: HiveLog) -> Result<HiveAnswer<Option<RowStream>>> {
        if self.job.stop.is_cancelled() {
            return Err(Job::cancelled());
        }
        let operation = match self.session.start(sql).await? {
            HiveAnswer::Accepted(operation) => operation,
            HiveAnswer::Refused(refusal) => return Ok(HiveAnswer::Refused(refusal)),
        };
        let answer = loop {
            let stopping = self.job.stop.is_cancelled();
            if stopping {
                operation.cancel().await?;
            }
            let state = operation.state().await?;
            if log == HiveLog::Copy {
                self.copy_log(&operation).await?;
            }
            match state {
                StatementState::Running => sleep(POLL).await,
                StatementState::Finished { has_rows: true } => {
                    let rows = self.rows(operation.schema().await?, operation);
                    return Ok(HiveAnswer::Accepted(Some(rows)));
                }
                StatementState::Finished { has_rows: false } => {
                    break Ok(HiveAnswer::Accepted(None));
                }
                StatementState::Cancelled | StatementState::Failed(_) if stopping => {
                    break Err(Job::cancelled());
                }
                StatementState::Cancelled => {
                    break Err(Error::new(Kind::JobFailed, "someone cancelled it on HiveServer2"));
                }
                StatementState::Failed(refusal) => break Ok(HiveAnswer::Refused(refusal)),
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

    fn rows(&self, schema: SchemaRef, operation: Operation) -> RowStream {
        let stop = self.job.stop.clone();
        let columns = schema.clone();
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
        RowStream { schema, batches: batches.boxed() }
    }
}

/// Repeats `attempt` through an outage of Hive or of the store.
pub async fn through_outages<T, F>(job: &Job, attempt: impl Fn() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    job.wait_out_outages(OUTAGE_PAUSE, attempt).await
}
