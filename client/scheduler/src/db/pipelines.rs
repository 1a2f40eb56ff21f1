//! The `pipelines` table.

use howdah_common::Result;
use sqlx::{FromRow, Row, any::AnyRow};

use super::{
    Database, Db, DbResult, Savepoint, Transaction, WriteOutcome, columns::flag_column,
    json_column, to_json,
};
use crate::Time;
use crate::stored_pipeline::StoredPipeline;

impl FromRow<'_, AnyRow> for StoredPipeline {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        Ok(Self {
            name: row.try_get("name")?,
            owner: row.try_get("owner")?,
            version_id: row.try_get("version_id")?,
            version: row.try_get("version")?,
            paused: flag_column(row, "paused")?,
            next_slot: row.try_get("next_slot")?,
            delay_ms: row.try_get("delay")?,
            period_start: row.try_get("period_start")?,
            created_at: row.try_get("created_at")?,
            updated_at: row.try_get("updated_at")?,
            details: json_column(row, "details")?,
        })
    }
}

impl StoredPipeline {
    pub async fn load(db: impl Db<'_>, name: &str) -> Result<Option<Self>> {
        let query = sqlx::query_as("SELECT * FROM pipelines WHERE name = $1").bind(name);
        query.fetch_optional(db).await.db()
    }

    /// Loads it for a change. Whoever also locks runs locks their pipeline first.
    pub(crate) async fn lock(transaction: &mut Savepoint<'_>, name: &str) -> Result<Option<Self>> {
        let sql = "UPDATE pipelines SET version = version WHERE name = $1 RETURNING *";
        Ok(sqlx::query_as(sql).bind(name).fetch_all(&mut **transaction).await.db()?.pop())
    }

    /// Refused if a new pipeline's name was taken meanwhile.
    pub(crate) async fn save(&self, transaction: &mut Transaction) -> Result<WriteOutcome> {
        let sql = "INSERT INTO pipelines \
                   (name, owner, version_id, version, paused, next_slot, created_at, updated_at, \
                   details, delay, period_start) \
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) \
                   ON CONFLICT (name) DO UPDATE \
                   SET version_id = $3, version = $4, paused = $5, next_slot = $6, \
                   updated_at = $8, details = $9, delay = $10, period_start = $11 \
                   WHERE pipelines.owner = $2 AND pipelines.created_at = $7";
        let query = sqlx::query(sql)
            .bind(&self.name)
            .bind(&self.owner)
            .bind(&self.version_id)
            .bind(self.version)
            .bind(i64::from(self.paused))
            .bind(self.next_slot)
            .bind(self.created_at)
            .bind(self.updated_at)
            .bind(to_json(&self.details)?)
            .bind(self.delay_ms)
            .bind(self.period_start);
        Ok(query.execute(&mut **transaction).await.db()?.into())
    }
}

/// Enough of a pipeline to load its current version.
#[derive(sqlx_macros::FromRow)]
pub(crate) struct PipelineHead {
    pub name: String,
    pub owner: String,
    pub version_id: String,
}

/// The most that [`due`] gives.
pub(crate) const MOST_DUE: usize = 1000;

/// Those with a slot that is due, the longest overdue first.
pub(crate) async fn due(database: &Database, now: Time) -> Result<Vec<PipelineHead>> {
    let sql = format!(
        "SELECT name, owner, version_id FROM pipelines WHERE paused = 0 AND next_slot <= $1 \
         AND next_slot + delay <= $1 ORDER BY next_slot LIMIT {MOST_DUE}"
    );
    sqlx::query_as(sqlx::AssertSqlSafe(sql)).bind(now).fetch_all(database.pool()).await.db()
}

/// When the first slot comes due that is not due at `now`.
pub(crate) async fn next_due(database: &Database, now: Time) -> Result<Option<Time>> {
    let sql = "SELECT MIN(due) FROM (\
        SELECT MIN(next_slot) AS due FROM pipelines WHERE paused = 0 AND next_slot > $1 UNION ALL \
        SELECT MIN(next_slot + delay) FROM pipelines \
        WHERE paused = 0 AND next_slot <= $1 AND next_slot + delay > $1) soonest";
    sqlx::query_scalar(sql).bind(now).fetch_one(database.pool()).await.db()
}

/// Those that another pipeline's success starts.
pub(crate) async fn all_followers(database: &Database) -> Result<Vec<PipelineHead>> {
    let sql = "SELECT name, owner, version_id FROM pipelines \
               WHERE name IN (SELECT pipeline FROM links WHERE triggers = 1)";
    sqlx::query_as(sql).fetch_all(database.pool()).await.db()
}

pub(crate) async fn names(db: impl Db<'_>) -> Result<Vec<String>> {
    sqlx::query_scalar("SELECT name FROM pipelines ORDER BY name").fetch_all(db).await.db()
}

pub(crate) async fn names_owned_by(db: impl Db<'_>, owner: &str) -> Result<Vec<String>> {
    let query = sqlx::query_scalar("SELECT name FROM pipelines WHERE owner = $1");
    query.bind(owner).fetch_all(db).await.db()
}

/// For a pipeline that this transaction has locked.
pub(crate) async fn delete(transaction: &mut Transaction, name: &str) -> Result<()> {
    let delete = sqlx::query("DELETE FROM pipelines WHERE name = $1").bind(name);
    delete.execute(&mut **transaction).await.db()?;
    Ok(())
}
