//! What `/healthz` and `/metrics` ask of the database.

use std::collections::BTreeMap;

use howdah_common::Result;

use super::{Database, DbResult};
use crate::Time;

/// Fails unless a table can be read.
pub(crate) async fn ping(database: &Database) -> Result<()> {
    let query = sqlx::query("SELECT id FROM schedulers LIMIT 1");
    query.fetch_optional(database.pool()).await.db()?;
    Ok(())
}

/// How much there is of each thing, whoever owns it.
pub(crate) struct Census {
    pub runs_by_state: BTreeMap<String, i64>,
    /// `active` and `paused`.
    pub pipelines_by_state: BTreeMap<String, i64>,
    pub steps_by_pool: BTreeMap<String, i64>,
    pub schedulers: i64,
    pub pending_alerts: i64,
    /// When the earliest slot that has no run yet is due, or was.
    pub oldest_due_slot: Option<Time>,
}

impl Census {
    pub async fn take(database: &Database) -> Result<Self> {
        let runs = "SELECT state, COUNT(*) FROM runs GROUP BY state";
        let pipelines = "SELECT CASE paused WHEN 1 THEN 'paused' ELSE 'active' END, COUNT(*) \
                         FROM pipelines GROUP BY paused";
        let steps = "SELECT pool, COUNT(*) FROM steps WHERE pool IS NOT NULL GROUP BY pool";
        let totals = "SELECT (SELECT COUNT(*) FROM schedulers), (SELECT COUNT(*) FROM alerts), \
                      (SELECT MIN(next_slot + delay) FROM pipelines WHERE paused = 0)";
        let runs_by_state = count_groups(database, runs).await?;
        let pipelines_by_state = count_groups(database, pipelines).await?;
        let steps_by_pool = count_groups(database, steps).await?;
        let (schedulers, pending_alerts, oldest_due_slot) =
            sqlx::query_as(totals).fetch_one(database.pool()).await.db()?;
        Ok(Self {
            runs_by_state,
            pipelines_by_state,
            steps_by_pool,
            schedulers,
            pending_alerts,
            oldest_due_slot,
        })
    }
}

async fn count_groups(database: &Database, sql: &'static str) -> Result<BTreeMap<String, i64>> {
    let groups: Vec<(String, i64)> = sqlx::query_as(sql).fetch_all(database.pool()).await.db()?;
    Ok(groups.into_iter().collect())
}
