//! The `pipelines` table.

use howdah_common::{Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, Row, any::AnyRow};

use super::{Db, DbResult, Savepoint, Transaction, json_column, to_json};
use crate::Time;

/// True of a row of `links`, and of the rows of `pipelines` at its ends, unless the upstream's name has
/// passed to a third user since the follower was applied.
pub(crate) const IS_MEANT: &str = "upstream.owner IN (follower.owner, links.upstream_owner)";

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct StoredPipeline {
    pub name: String,
    /// Its runs act as this user, whoever edits or starts them.
    pub owner: String,
    #[serde(skip)]
    pub version_id: String,
    pub version: i64,
    pub paused: bool,
    /// The first slot that has no run yet.
    pub next_slot: Option<Time>,
    /// How many milliseconds after its slot a run starts.
    #[serde(default)]
    pub delay_ms: i64,
    /// Where the period of `next_slot` starts, if an edit of the schedule has moved that.
    #[serde(skip)]
    pub period_start: Option<Time>,
    pub created_at: Time,
    pub updated_at: Time,
    #[serde(flatten)]
    pub details: PipelineDetails,
}

/// What lists show of the current version.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PipelineDetails {
    pub description: Option<String>,
    pub cron: Option<String>,
    /// The interval between slots, in place of `cron`.
    pub every: Option<String>,
    pub timezone: String,
    /// The pipelines whose success starts it.
    pub after: Vec<String>,
    /// Any one of them starts it, and not only all.
    pub after_any: bool,
}

impl FromRow<'_, AnyRow> for StoredPipeline {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        Ok(Self {
            name: row.try_get("name")?,
            owner: row.try_get("owner")?,
            version_id: row.try_get("version_id")?,
            version: row.try_get("version")?,
            paused: row.try_get::<i64, _>("paused")? != 0,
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

    /// Whether it is the pipeline that the stored one named `follower` means by this name.
    pub(crate) async fn is_meant_by(&self, db: impl Db<'_>, follower: &str) -> Result<bool> {
        let sql = format!(
            "SELECT links.pipeline FROM links JOIN pipelines follower ON follower.name = links.pipeline \
             JOIN pipelines upstream ON upstream.name = links.upstream \
             WHERE links.upstream = $1 AND links.pipeline = $2 AND NOT {IS_MEANT}"
        );
        let query = sqlx::query(sqlx::AssertSqlSafe(sql)).bind(&self.name).bind(follower);
        Ok(query.fetch_optional(db).await.db()?.is_none())
    }

    /// Loads it for a change. Whoever also locks runs locks their pipeline first.
    pub(crate) async fn lock(transaction: &mut Savepoint<'_>, name: &str) -> Result<Option<Self>> {
        let sql = "UPDATE pipelines SET version = version WHERE name = $1 RETURNING *";
        Ok(sqlx::query_as(sql).bind(name).fetch_all(&mut **transaction).await.db()?.pop())
    }

    pub(crate) fn missing(name: &str) -> Error {
        Error::not_found(format!("there is no stored pipeline `{name}`"))
            .hint("`howdah pipeline list` shows them, and `howdah pipeline apply FILE` stores one")
    }

    /// False if a new pipeline's name was taken meanwhile.
    pub(crate) async fn save(&self, transaction: &mut Transaction) -> Result<bool> {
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
        Ok(query.execute(&mut **transaction).await.db()?.rows_affected() == 1)
    }
}
