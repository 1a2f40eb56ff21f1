//! The `run_order` table: runs that start only while others stand as successes.

use howdah_common::Result;
use sqlx::AssertSqlSafe;

use super::{Db, DbResult, Run};

/// Ends a query over the runs that hold back a row of `runs`, which it calls `first`.
pub(crate) const FROM_HOLDING_BACK: &str = "FROM run_order \
    JOIN runs first ON first.id = run_order.first_id \
    WHERE run_order.run_id = runs.id AND (first.state <> 'succeeded' OR first.is_partial = 1)";

impl Run {
    pub(crate) async fn put_after(db: impl Db<'_>, id: &str, first: &str) -> Result<()> {
        let sql = "INSERT INTO run_order (run_id, first_id) VALUES ($1, $2) ON CONFLICT DO NOTHING";
        sqlx::query(sql).bind(id).bind(first).execute(db).await.db().map(drop)
    }

    /// The runs that it has been put after.
    pub(crate) async fn firsts(&self, db: impl Db<'_>) -> Result<Vec<Self>> {
        let sql = "SELECT runs.* FROM run_order JOIN runs ON runs.id = run_order.first_id \
                   WHERE run_order.run_id = $1 ORDER BY runs.slot, runs.pipeline";
        sqlx::query_as(sql).bind(&self.id).fetch_all(db).await.db()
    }

    /// For a run that a person names: only runs that are still under way go on holding it back.
    pub(crate) async fn stop_waiting_for_failures(&self, db: impl Db<'_>) -> Result<()> {
        let sql = format!(
            "DELETE FROM run_order WHERE run_id = $1 AND first_id IN (SELECT first.id FROM runs, \
             {} AND runs.id = $1 AND first.finished_at IS NOT NULL)",
            FROM_HOLDING_BACK.trim_start_matches("FROM")
        );
        sqlx::query(AssertSqlSafe(sql)).bind(&self.id).execute(db).await.db().map(drop)
    }
}
