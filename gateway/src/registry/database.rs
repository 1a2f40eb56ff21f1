//! Opens the registry, and says which of its faults may pass.

use std::{fs::File, path::Path, time::Duration};

use howdah_common::{Context, Error, Kind, Result};
use howdah_migrations::{Dialect, Ledger, Migrations};
use sqlx::{
    SqlitePool,
    sqlite::{SqliteConnectOptions, SqlitePoolOptions, SqliteSynchronous},
};

const MIGRATIONS: Migrations = Migrations {
    name: "the job registry",
    scripts: &[include_str!("schema-1.sql"), include_str!("schema-2.sql")],
    ledger: Ledger::UserVersion,
    to_error: database_error,
};

#[derive(Clone)]
pub struct Registry {
    pub id: String,
    /// One connection, so that this process's writers queue here instead of polling SQLite's lock.
    pub(super) writer: SqlitePool,
    pub(super) readers: SqlitePool,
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
        let lock_path = folder.join("registry.lock");
        let lock = move || File::create(lock_path).and_then(|file| file.lock().map(|()| file));
        let _lock = tokio::task::spawn_blocking(lock).await??;

        let pool = |size| {
            let pool = SqlitePoolOptions::new().max_connections(size).test_before_acquire(false);
            pool.connect_lazy_with(options.clone())
        };
        let writer = pool(1);
        let readers = pool(4);
        let id = prepare(&writer).await.context(|| format!("cannot open {}", path.display()))?;
        Ok(Self { id, writer, readers })
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }

    pub async fn check_health(&self) -> Result<()> {
        let select = sqlx::query("SELECT 1 FROM identity");
        select.execute(&self.readers).await.map_err(database_error)?;
        Ok(())
    }
}

/// Returns the registry's id.
async fn prepare(writer: &SqlitePool) -> Result<String> {
    MIGRATIONS.run(writer, Dialect::Sqlite).await?;
    let select = sqlx::query_scalar("SELECT registry_id FROM identity");
    select.fetch_one(writer).await.map_err(database_error)
}

/// A busy or full database is an outage, which callers ride out.
pub(super) fn database_error(error: sqlx::Error) -> Error {
    const SQLITE_BUSY: u8 = 5;
    const SQLITE_IOERR: u8 = 10;
    const SQLITE_FULL: u8 = 13;
    let code = error.as_database_error().and_then(|error| error.code()?.parse::<u32>().ok());
    let kind = match (code.map(|extended| extended as u8), &error) {
        (Some(SQLITE_BUSY | SQLITE_IOERR | SQLITE_FULL), _)
        | (_, sqlx::Error::PoolTimedOut | sqlx::Error::PoolClosed) => Kind::Unavailable,
        _ => Kind::Internal,
    };
    Error::new(kind, format!("the gateway's database failed: {error}")).caused_by(error)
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
