//! The `run_order` table: runs that start only while others stand as successes.

use howdah_common::Result;
use sqlx::AssertSqlSafe;

use super::{Db, DbResult, Transaction};
use crate::run::Run;

/// Ends a query over the runs that hold back a row of `runs`, which it calls `first`. A later
/// success in the same slot stands in for one that has failed.
pub(super) const FROM_HOLDING_BACK: &str = "FROM run_order \
    JOIN runs first ON first.id = run_order.first_id \
    WHERE run_order.run_id = runs.id AND first.is_stored = 1 \
    AND (first.state <> 'succeeded' OR first.is_partial = 1) \
    AND NOT EXISTS (SELECT 1 FROM runs other WHERE other.pipeline = first.pipeline \
        AND other.slot = first.slot AND other.is_stored = 1 AND other.state = 'succeeded' \
        AND other.is_partial = 0 AND other.finished_at > first.finished_at)";

impl Run {
    pub(crate) async fn put_after(db: impl Db<'_>, id: &str, first: &str) -> Result<()> {
        let sql = "INSERT INTO run_order (run_id, first_id) VALUES ($1, $2) ON CONFLICT DO NOTHING";
        sqlx::query(sql).bind(id).bind(first).execute(db).await.db()?;
        Ok(())
    }

    /// The runs that it has been put after.
    pub(crate) async fn firsts(&self, db: impl Db<'_>) -> Result<Vec<Self>> {
        let sql = "SELECT runs.* FROM run_order JOIN runs ON runs.id = run_order.first_id \
                   WHERE run_order.run_id = $1 ORDER BY runs.slot, runs.pipeline";
        sqlx::query_as(sql).bind(&self.id).fetch_all(db).await.db()
    }

    /// Those of them that keep it from starting.
    pub(crate) async fn held_back_by(&self, db: impl Db<'_>) -> Result<Vec<Self>> {
        let sql = format!(
            "SELECT first.* {} ORDER BY first.slot, first.pipeline",
            FROM_HOLDING_BACK.replace("runs.id", "$1")
        );
        sqlx::query_as(AssertSqlSafe(sql)).bind(&self.id).fetch_all(db).await.db()
    }
}

pub(crate) async fn delete_of_run(transaction: &mut Transaction, run_id: &str) -> Result<()> {
    let delete = sqlx::query("DELETE FROM run_order WHERE run_id = $1").bind(run_id);
    delete.execute(&mut **transaction).await.db()?;
    Ok(())
}
