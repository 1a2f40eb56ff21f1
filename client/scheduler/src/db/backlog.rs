//! The `backlog` table: missed slots that are still to get their runs.

use howdah_common::Result;

use super::{Db, DbResult, Transaction};
use crate::Time;

#[derive(Clone, Debug, sqlx_macros::FromRow)]
pub(crate) struct Backlog {
    pub pipeline: String,
    pub first_slot: Time,
    pub last_slot: Time,
    pub period_start: Time,
    /// The version whose schedule has these slots.
    pub version_id: String,
    /// Why they are skipped, unless they run.
    #[sqlx(rename = "reason")]
    pub skip_reason: Option<String>,
    pub created_at: Time,
}

impl Backlog {
    /// Pipelines take turns, from the one after `last`.
    pub async fn next_pipeline(db: impl Db<'_>, last: Option<&str>) -> Result<Option<String>> {
        // Slots that run come before those that are only recorded.
        let sql = "SELECT pipeline FROM backlog \
                   ORDER BY CASE WHEN reason IS NULL THEN 0 ELSE 1 END, \
                   pipeline <= $1, pipeline LIMIT 1";
        sqlx::query_scalar(sql).bind(last.unwrap_or_default()).fetch_optional(db).await.db()
    }

    pub async fn of(db: impl Db<'_>, pipeline: &str) -> Result<Vec<Self>> {
        let sql = "SELECT * FROM backlog WHERE pipeline = $1 ORDER BY first_slot";
        sqlx::query_as(sql).bind(pipeline).fetch_all(db).await.db()
    }

    pub fn holds(&self, slot: Time) -> bool {
        (self.first_slot..=self.last_slot).contains(&slot)
    }

    pub async fn insert(&self, db: impl Db<'_>) -> Result<()> {
        let sql = "INSERT INTO backlog (pipeline, first_slot, last_slot, period_start, version_id, \
                   reason, created_at) VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING";
        let query = sqlx::query(sql).bind(&self.pipeline).bind(self.first_slot);
        let query = query.bind(self.last_slot).bind(self.period_start).bind(&self.version_id);
        query.bind(&self.skip_reason).bind(self.created_at).execute(db).await.db()?;
        Ok(())
    }

    pub async fn delete(&self, db: impl Db<'_>) -> Result<()> {
        let query = sqlx::query("DELETE FROM backlog WHERE pipeline = $1 AND first_slot = $2");
        query.bind(&self.pipeline).bind(self.first_slot).execute(db).await.db()?;
        Ok(())
    }
}

pub(crate) async fn delete_of_pipeline(transaction: &mut Transaction, name: &str) -> Result<()> {
    let delete = sqlx::query("DELETE FROM backlog WHERE pipeline = $1").bind(name);
    delete.execute(&mut **transaction).await.db()?;
    Ok(())
}

/// Forgets the slots after `now`, for a clock that has come back.
pub(crate) async fn rewind(transaction: &mut Transaction, now: Time) -> Result<()> {
    for sql in [
        "DELETE FROM backlog WHERE first_slot > $1",
        "UPDATE backlog SET last_slot = $1 WHERE last_slot > $1",
        "UPDATE backlog SET created_at = $1 WHERE created_at > $1",
    ] {
        sqlx::query(sql).bind(now).execute(&mut **transaction).await.db()?;
    }
    Ok(())
}
