//! Statements that only tests need.

use sqlx::AssertSqlSafe;

use super::Database;
use crate::State;
use crate::run::Run;

/// In an order that does not go by their ids, which are random.
pub(crate) async fn runs(database: &Database, state: Option<State>) -> Vec<Run> {
    let sql = "SELECT * FROM runs WHERE $1 IN ('', state) ORDER BY slot, pipeline, created_at";
    let state = state.map(|state| state.to_string()).unwrap_or_default();
    sqlx::query_as(sql).bind(state).fetch_all(database.pool()).await.unwrap()
}

pub(crate) async fn count(database: &Database, table: &str) -> i64 {
    let sql = AssertSqlSafe(format!("SELECT COUNT(*) FROM {table}"));
    sqlx::query_scalar(sql).fetch_one(database.pool()).await.unwrap()
}

/// Forgets all pipelines and runs, and the time.
pub(crate) async fn empty(database: &Database) {
    let tables = "versions version_files pipelines links runs steps attempts journal actions \
                  run_order backlog";
    let script: String = tables.split(' ').map(|table| format!("DELETE FROM {table};")).collect();
    let script = script + "UPDATE clock SET seen_at = 0";
    sqlx::raw_sql(AssertSqlSafe(script)).execute(database.writer()).await.unwrap();
}
