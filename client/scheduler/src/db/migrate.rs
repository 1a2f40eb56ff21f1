//! Brings the tables up to date. Any number of processes may try at once.

use std::time::Duration;

use howdah_common::{Kind, Result, durable::check_version};
use sqlx::AssertSqlSafe;

use super::{Database, DbResult};

/// In order. A released migration is never edited: add another.
const MIGRATIONS: &[&str] = &[
    include_str!("../../migrations/0001_pipelines_and_runs.sql"),
    include_str!("../../migrations/0002_results.sql"),
    include_str!("../../migrations/0003_sessions.sql"),
    include_str!("../../migrations/0004_holds_and_rollbacks.sql"),
    include_str!("../../migrations/0005_plans_and_periods.sql"),
    include_str!("../../migrations/0006_isolation.sql"),
];

const APPLIED: &str = "SELECT COALESCE(MAX(version), 0) FROM schema_migrations";

pub(super) async fn run(database: &Database) -> Result<()> {
    match sqlx::query_scalar::<_, i64>(APPLIED).fetch_one(database.writer()).await {
        Ok(applied) if pending(applied)?.is_empty() => return Ok(()),
        // The table is missing from a new database.
        Ok(_) | Err(sqlx::Error::Database(_)) => {}
        Err(error) => return Err(error).db(),
    }
    if !database.postgres {
        use_write_ahead_log(database).await?;
    }
    let mut transaction = database.begin().await?;
    let lock = if database.postgres { "SELECT pg_advisory_xact_lock(4609401)::text;" } else { "" };
    let table = "CREATE TABLE IF NOT EXISTS schema_migrations (version BIGINT PRIMARY KEY)";
    let mut script = format!("{lock}{table}");
    sqlx::raw_sql(AssertSqlSafe(script)).execute(&mut *transaction).await.db()?;
    let applied: i64 = sqlx::query_scalar(APPLIED).fetch_one(&mut *transaction).await.db()?;
    for (version, migration) in (applied + 1..).zip(pending(applied)?) {
        script = format!("{migration}\nINSERT INTO schema_migrations VALUES ({version});");
        if !database.postgres {
            script = script.replace("BYTEA", "BLOB");
        }
        sqlx::raw_sql(AssertSqlSafe(script)).execute(&mut *transaction).await.db()?;
    }
    transaction.commit().await.db()
}

fn pending(applied: i64) -> Result<&'static [&'static str]> {
    check_version("it", applied as u64, MIGRATIONS.len() as u64)?;
    Ok(&MIGRATIONS[applied as usize..])
}

/// SQLite's busy timeout does not cover this change, so two first starts must take turns.
async fn use_write_ahead_log(database: &Database) -> Result<()> {
    let switch = || sqlx::raw_sql("PRAGMA journal_mode = WAL").execute(database.writer());
    for _ in 0..200 {
        match switch().await.db() {
            Err(error) if error.kind == Kind::Unavailable => {}
            done => return done.map(drop),
        }
        tokio::time::sleep(Duration::from_millis(rand::random_range(5..50))).await;
    }
    switch().await.db().map(drop)
}
