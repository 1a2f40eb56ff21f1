//! The `backlog` table: missed slots that are still to get their runs.

use howdah_common::Result;

use super::{Db, DbResult};
use crate::Time;

#[derive(Clone, Debug, sqlx::FromRow)]
pub(crate) struct Backlog {
    pub pipeline: String,
    pub first_slot: Time,
    pub last_slot: Time,
    pub period_start: Time,
    /// The version whose schedule has these slots.
    pub version_id: String,
    /// Why they are skipped, unless they run.
    pub reason: Option<String>,
    pub created_at: Time,
}

impl Backlog {
    pub async fn next_pipeline(db: impl Db<'_>, after: &str) -> Result<Option<String>> {
        // Slots that run come before those that are only recorded.
        let sql = "SELECT pipeline FROM backlog \
                   ORDER BY CASE WHEN reason IS NULL THEN 0 ELSE 1 END, pipeline <= $1, pipeline LIMIT 1";
        sqlx::query_scalar(sql).bind(after).fetch_optional(db).await.db()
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
        query.bind(&self.reason).bind(self.created_at).execute(db).await.db().map(drop)
    }

    pub async fn delete(&self, db: impl Db<'_>) -> Result<()> {
        let query = sqlx::query("DELETE FROM backlog WHERE pipeline = $1 AND first_slot = $2");
        query.bind(&self.pipeline).bind(self.first_slot).execute(db).await.db().map(drop)
    }
}
