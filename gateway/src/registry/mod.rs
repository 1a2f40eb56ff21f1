//! The gateway's SQLite database of jobs and tokens. Every write is synced before it returns.

mod jobs;
mod tokens;

use std::{fs::File, path::Path, time::Duration};

use howdah_common::{Context, Error, Kind, Result, durable::check_version};
pub use jobs::{JobRow, Request};
use sqlx::{
    AssertSqlSafe, Connection, SqliteConnection, SqlitePool,
    sqlite::{SqliteConnectOptions, SqlitePoolOptions, SqliteSynchronous},
};
pub use tokens::TokenRow;

/// The format's version, kept in `user_version`, is the number of these that have been applied.
const MIGRATIONS: [&str; 2] = [include_str!("schema-1.sql"), include_str!("schema-2.sql")];

#[derive(Clone)]
pub struct Registry {
    pub id: String,
    /// One connection, so that this process's writers queue here instead of polling SQLite's lock.
    writer: SqlitePool,
    readers: SqlitePool,
}

impl Registry {
    pub async fn open(folder: &Path) -> Result<Self> {
        let path = folder.join("registry.db");
        let options = SqliteConnectOptions::new()
            .filename(&path)
            .create_if_missing(true)
            .synchronous(SqliteSynchronous::Full)
            .busy_timeout(Duration::from_secs(30));
        // SQLite does not wait for its lock while it turns a new database to WAL.
        let lock = File::create(folder.join("registry.lock"))?;
        let _lock = tokio::task::spawn_blocking(move || lock.lock().map(|()| lock)).await??;

        let pool = |size| {
            let pool = SqlitePoolOptions::new().max_connections(size).test_before_acquire(false);
            pool.connect_lazy_with(options.clone())
        };
        let (writer, readers) = (pool(1), pool(4));
        let prepare =
            async { migrate(&mut *writer.acquire().await.map_err(database_error)?).await };
        let id = prepare.await.context(|| format!("cannot open {}", path.display()))?;
        Ok(Self { id, writer, readers })
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }

    pub async fn check_health(&self) -> Result<()> {
        sqlx::query("SELECT 1 FROM identity")
            .execute(&self.readers)
            .await
            .map(drop)
            .map_err(database_error)
    }
}

/// Returns the registry's id.
async fn migrate(database: &mut SqliteConnection) -> Result<String> {
    let version = sqlx::query_scalar("PRAGMA user_version").fetch_one(&mut *database);
    let version: u32 = version.await.map_err(database_error)?;
    check_version("the job registry", version.into(), MIGRATIONS.len() as u64)?;
    let upgrade = async {
        sqlx::raw_sql("PRAGMA journal_mode = WAL").execute(&mut *database).await?;
        for (index, migration) in MIGRATIONS.iter().enumerate().skip(version as usize) {
            let script = format!("{migration} PRAGMA user_version = {};", index + 1);
            let mut transaction = database.begin().await?;
            sqlx::raw_sql(AssertSqlSafe(script)).execute(&mut *transaction).await?;
            transaction.commit().await?;
        }
        sqlx::query_scalar("SELECT registry_id FROM identity").fetch_one(database).await
    };
    upgrade.await.map_err(database_error)
}

/// A busy or full database is an outage, which callers ride out.
fn database_error(error: sqlx::Error) -> Error {
    const SQLITE_BUSY: u8 = 5;
    const SQLITE_IOERR: u8 = 10;
    const SQLITE_FULL: u8 = 13;
    let code = error.as_database_error().and_then(|error| error.code()?.parse::<u32>().ok());
    let kind = match (code.map(|extended| extended as u8), &error) {
        (Some(SQLITE_BUSY | SQLITE_IOERR | SQLITE_FULL), _)
        | (_, sqlx::Error::PoolTimedOut | sqlx::Error::PoolClosed) => Kind::Unavailable,
        _ => Kind::Internal,
    };
    Error::new(kind, format!("the gateway's database failed: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_registry_from_a_later_version_is_refused_untouched() {
        let folder = tempfile::tempdir().unwrap();
        let registry = Registry::open(folder.path()).await.unwrap();
        sqlx::raw_sql("PRAGMA user_version = 99").execute(&registry.writer).await.unwrap();
        registry.close().await;
        let read = || std::fs::read(folder.path().join("registry.db")).unwrap();
        let before = read();

        let error = Registry::open(folder.path()).await.err().unwrap();
        assert!(error.message.contains("has format 99"), "{error}");
        assert!(read() == before);
    }
}
