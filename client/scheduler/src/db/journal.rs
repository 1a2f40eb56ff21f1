//! The `journal` table: what an attempt saves before it acts.

use howdah_common::Result;
use howdah_migrations::Dialect;
use sqlx::{Any, AssertSqlSafe, Row, SqlSafeStr, any::AnyArguments, query::Query};
use strum::{Display, EnumString};

use super::{Database, DbResult, Transaction, WriteOutcome, named_column};

#[derive(Clone, Debug)]
pub(crate) struct AttemptId {
    pub run_id: String,
    pub step: String,
    pub number: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct JournalEntry {
    pub label: String,
    /// Orders an attempt's entries.
    pub place: i64,
    pub kind: JournalEntryKind,
    /// JSON.
    pub body: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum JournalEntryKind {
    Job,
    Value,
    Note,
}

impl AttemptId {
    /// Binds `$1` to `$3`.
    pub fn query<'q>(&self, sql: impl SqlSafeStr) -> Query<'q, Any, AnyArguments> {
        sqlx::query(sql).bind(&self.run_id).bind(&self.step).bind(i64::from(self.number))
    }

    /// The gateway's name for one of this attempt's jobs.
    pub fn request_key(&self, label: &str) -> String {
        // Only a called step's name can be so long that the key would pass the gateway's limit.
        let step = if self.step.len() > 120 { &crate::digest(&self.step) } else { &self.step };
        format!("{}/{step}/{}/{label}", self.run_id, self.number)
    }

    pub async fn journal(&self, database: &Database) -> Result<Vec<JournalEntry>> {
        let sql = "SELECT label, place, kind, body FROM journal \
                   WHERE run_id = $1 AND step = $2 AND attempt = $3 ORDER BY place";
        let entries = self.query(sql).try_map(|row| {
            Ok(JournalEntry {
                label: row.try_get("label")?,
                place: row.try_get("place")?,
                kind: named_column(&row, "kind")?,
                body: row.try_get("body")?,
            })
        });
        entries.fetch_all(database.pool()).await.db()
    }

    /// Refused if the run has left `epoch` or the label is taken.
    pub async fn append(
        &self,
        database: &Database,
        epoch: i64,
        entry: &JournalEntry,
    ) -> Result<WriteOutcome> {
        // The lock puts this write wholly before or after a takeover.
        let lock = match database.dialect {
            Dialect::Postgres => "FOR SHARE",
            Dialect::Sqlite => "",
        };
        let sql = format!(
            "INSERT INTO journal (run_id, step, attempt, label, place, kind, body) \
             SELECT $1, $2, $3, $4, $5, $6, $7 FROM runs WHERE id = $1 AND epoch = $8 {lock} \
             ON CONFLICT DO NOTHING"
        );
        let query = self.query(AssertSqlSafe(sql)).bind(&entry.label).bind(entry.place);
        let query = query.bind(entry.kind.to_string()).bind(&entry.body).bind(epoch);
        Ok(query.execute(database.writer()).await.db()?.into())
    }
}

pub(crate) async fn delete_of_run(transaction: &mut Transaction, run_id: &str) -> Result<()> {
    let delete = sqlx::query("DELETE FROM journal WHERE run_id = $1").bind(run_id);
    delete.execute(&mut **transaction).await.db()?;
    Ok(())
}
