//! Brings a database's tables up to date. Any number of processes may try at once.
//!
//! Invariant: a database from a later Howdah is refused before anything is written to it.
//! Invariant: all pending scripts are applied in one transaction, or none is.
//! Deliberately absent: sqlx's own migrator, which cannot read the ledgers of released databases.

use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use howdah_common::{Error, Kind, Result, durable::check_version};
use sqlx::{AssertSqlSafe, ColumnIndex, Database, Decode, Executor, IntoArguments, Pool, Type};

/// One database's migrations.
pub struct Migrations {
    /// What a refusal calls the database.
    pub name: &'static str,
    /// In order, and in SQL that both dialects take, but for `BYTEA`. A released one is never
    /// edited: add another.
    pub scripts: &'static [&'static str],
    pub ledger: Ledger,
    /// A fault that may pass must become [`Kind::Unavailable`].
    pub to_error: fn(sqlx::Error) -> Error,
}

/// Where a database keeps the number of scripts that it has had.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ledger {
    /// A row of `schema_migrations` for each.
    Table,
    /// SQLite's `PRAGMA user_version`.
    UserVersion,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Sqlite,
    Postgres,
}

impl Migrations {
    /// Applies the scripts that the database lacks. SQLite is left in write-ahead mode.
    pub async fn run<DB>(&self, pool: &Pool<DB>, dialect: Dialect) -> Result<()>
    where
        DB: Database,
        DB::Arguments: IntoArguments<DB>,
        for<'c> &'c mut DB::Connection: Executor<'c, Database = DB>,
        for<'r> i64: Type<DB> + Decode<'r, DB>,
        usize: ColumnIndex<DB::Row>,
    {
        let count_applied = || sqlx::query_scalar::<DB, i64>(self.ledger.query());
        let applied = match count_applied().fetch_one(pool).await {
            Ok(applied) => applied,
            // The table is missing from a new database.
            Err(sqlx::Error::Database(_)) if self.ledger == Ledger::Table => 0,
            Err(error) => return Err((self.to_error)(error)),
        };
        let pending = self.pending(applied)?;
        if dialect == Dialect::Sqlite {
            self.use_write_ahead_log(pool).await?;
        }
        if pending.is_empty() {
            return Ok(());
        }

        let mut transaction = pool.begin_with(dialect.begin()).await.map_err(self.to_error)?;
        for statement in [dialect.lock(), self.ledger.create()].into_iter().flatten() {
            sqlx::raw_sql(statement).execute(&mut *transaction).await.map_err(self.to_error)?;
        }
        // Another process may have had the lock first.
        let applied = count_applied().fetch_one(&mut *transaction).await.map_err(self.to_error)?;
        for (version, script) in (applied + 1..).zip(self.pending(applied)?) {
            let script = format!("{}\n{}", dialect.adapt(script), self.ledger.record(version));
            let script = sqlx::raw_sql(AssertSqlSafe(script));
            script.execute(&mut *transaction).await.map_err(self.to_error)?;
        }
        transaction.commit().await.map_err(self.to_error)
    }

    fn pending(&self, applied: i64) -> Result<&'static [&'static str]> {
        check_version(self.name, applied as u64, self.scripts.len() as u64)?;
        Ok(&self.scripts[applied as usize..])
    }

    /// SQLite's busy timeout does not cover this change, so two first starts must take turns.
    async fn use_write_ahead_log<DB>(&self, pool: &Pool<DB>) -> Result<()>
    where
        DB: Database,
        for<'c> &'c mut DB::Connection: Executor<'c, Database = DB>,
    {
        let switch = || async {
            sqlx::raw_sql("PRAGMA journal_mode = WAL").execute(pool).await.map_err(self.to_error)
        };
        let pauses = ConstantBuilder::new()
            .with_delay(Duration::from_millis(20))
            .with_jitter()
            .with_max_times(200);
        switch.retry(pauses).when(|error| error.kind == Kind::Unavailable).await?;
        Ok(())
    }
}

impl Ledger {
    fn query(self) -> &'static str {
        match self {
            Self::Table => "SELECT COALESCE(MAX(version), 0) FROM schema_migrations",
            Self::UserVersion => "PRAGMA user_version",
        }
    }

    fn create(self) -> Option<&'static str> {
        match self {
            Self::Table => {
                Some("CREATE TABLE IF NOT EXISTS schema_migrations (version BIGINT PRIMARY KEY)")
            }
            Self::UserVersion => None,
        }
    }

    fn record(self, version: i64) -> String {
        match self {
            Self::Table => format!("INSERT INTO schema_migrations VALUES ({version});"),
            Self::UserVersion => format!("PRAGMA user_version = {version};"),
        }
    }
}

impl Dialect {
    /// Opens a transaction that will write. SQLite's takes the one write lock at once.
    pub fn begin(self) -> &'static str {
        match self {
            Self::Sqlite => "BEGIN IMMEDIATE",
            Self::Postgres => "BEGIN",
        }
    }

    fn lock(self) -> Option<&'static str> {
        match self {
            Self::Sqlite => None,
            Self::Postgres => Some("SELECT pg_advisory_xact_lock(4609401)::text"),
        }
    }

    fn adapt(self, script: &str) -> String {
        match self {
            Self::Sqlite => script.replace("BYTEA", "BLOB"),
            Self::Postgres => script.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use sqlx::{SqlitePool, sqlite::SqliteConnectOptions};

    use super::*;

    const LEDGERS: [Ledger; 2] = [Ledger::Table, Ledger::UserVersion];
    const SCRIPTS: &[&str] =
        &["CREATE TABLE t (n BIGINT);", "INSERT INTO t VALUES (1);", "INSERT INTO missing;"];

    fn open(folder: &Path) -> SqlitePool {
        let options = SqliteConnectOptions::new().filename(folder.join("db"));
        SqlitePool::connect_lazy_with(options.create_if_missing(true))
    }

    async fn migrate(pool: &SqlitePool, ledger: Ledger, scripts: usize) -> Result<()> {
        let to_error = |error: sqlx::Error| {
            let code = error.as_database_error().and_then(|error| error.code());
            let is_busy = code.as_deref() == Some("5");
            Error::new(if is_busy { Kind::Unavailable } else { Kind::Internal }, error.to_string())
        };
        let migrations = Migrations { name: "it", scripts: &SCRIPTS[..scripts], ledger, to_error };
        migrations.run(pool, Dialect::Sqlite).await
    }

    async fn number(pool: &SqlitePool, query: &'static str) -> i64 {
        sqlx::query_scalar(query).fetch_one(pool).await.unwrap()
    }

    #[tokio::test]
    async fn each_script_runs_once_however_many_start_together() {
        for ledger in LEDGERS {
            let folder = tempfile::tempdir().unwrap();
            let [first, second] = [open(folder.path()), open(folder.path())];
            tokio::try_join!(migrate(&first, ledger, 2), migrate(&second, ledger, 2)).unwrap();
            migrate(&first, ledger, 2).await.unwrap();
            assert_eq!(number(&first, "SELECT COUNT(*) FROM t").await, 1);
            assert_eq!(number(&first, ledger.query()).await, 2);
        }
    }

    #[tokio::test]
    async fn a_script_that_fails_takes_the_whole_upgrade_back() {
        for ledger in LEDGERS {
            let folder = tempfile::tempdir().unwrap();
            let pool = open(folder.path());
            migrate(&pool, ledger, 1).await.unwrap();
            migrate(&pool, ledger, 3).await.unwrap_err();
            assert_eq!(number(&pool, "SELECT COUNT(*) FROM t").await, 0);
            assert_eq!(number(&pool, ledger.query()).await, 1);
        }
    }

    #[tokio::test]
    async fn a_later_format_is_refused_untouched() {
        for ledger in LEDGERS {
            let folder = tempfile::tempdir().unwrap();
            let newer = open(folder.path());
            migrate(&newer, ledger, 2).await.unwrap();
            newer.close().await;
            let read = || std::fs::read(folder.path().join("db")).unwrap();
            let before = read();

            let older = open(folder.path());
            let refusal = migrate(&older, ledger, 1).await.unwrap_err();
            older.close().await;
            assert_eq!(refusal.message, "it has format 2, and this Howdah reads up to 1");
            assert!(read() == before);
        }
    }
}
