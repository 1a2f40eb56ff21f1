//! The database, which is the only truth. SQLite and PostgreSQL run the same statements.
//!
//! Statements bind `$1`-style parameters, and columns are `TEXT`, `BIGINT` or `BYTEA`.
//! SQLite has one writer: never wait for a second [`Database::begin`] while holding the first.

mod actions;
mod backlog;
pub(crate) mod checks;
mod journal;
mod migrate;
mod monitoring;
mod order;
mod overview;
mod pipelines;
pub(crate) mod result_partitions;
pub(crate) mod result_stragglers;
pub(crate) mod result_versions;
pub(crate) mod results;
mod runs;
mod sessions;
mod steps;

use std::{path::Path, time::Duration};

pub use actions::Action;
pub(crate) use backlog::Backlog;
use howdah_common::{Context, Error, Kind, Result};
pub(crate) use journal::{AttemptId, Entry, EntryKind};
pub use monitoring::probe_database;
pub(crate) use monitoring::{Census, ping};
pub(crate) use order::FROM_HOLDING_BACK;
pub(crate) use overview::{Counted, step_states};
pub(crate) use pipelines::IS_MEANT;
pub use pipelines::{PipelineDetails, StoredPipeline};
pub(crate) use runs::HELD;
pub use runs::{Cause, Files, Run, RunDetails};
use serde::{Serialize, de::DeserializeOwned};
pub use sessions::ConsoleSessions;
use sqlx::{Any, AnyPool, AssertSqlSafe, Row, any::AnyPoolOptions, any::AnyRow};
pub(crate) use steps::{load_attempts, load_steps, save_activity, save_changes};

use crate::{
    Settings,
    views::{Filter, states},
};

pub type DbConnection = sqlx::AnyConnection;
pub type Transaction = sqlx::Transaction<'static, Any>;
/// A transaction, or a part of one that can be rolled back alone.
pub(crate) type Savepoint<'a> = sqlx::Transaction<'a, Any>;

/// The pool, or `&mut *transaction`.
pub trait Db<'c>: sqlx::Executor<'c, Database = Any> {}
impl<'c, T: sqlx::Executor<'c, Database = Any>> Db<'c> for T {}

#[derive(Clone)]
pub struct Database {
    readers: AnyPool,
    writers: AnyPool,
    postgres: bool,
}

/// The scheduler's folder in the home.
pub const FOLDER: &str = "scheduler";
const POSTGRES_CONNECTIONS: u32 = 8;
const DISK_IS_FULL: &str = "the disk of the scheduler's database is full";
/// More than one user's turns can hold.
const SQLITE_READERS: u32 = 8;

impl Database {
    /// Connects, and brings the tables up to date.
    pub async fn open(settings: &Settings, folder: &Path) -> Result<Self> {
        let database = Self::named_in(settings, folder)?;
        migrate::run(&database).await.context(|| "cannot open the scheduler's database".into())?;
        Ok(database)
    }

    /// Says what answers, and changes nothing.
    pub async fn probe(settings: &Settings, home: &Path) -> Result<String> {
        let folder = home.join(FOLDER);
        let database = Self::named_in(settings, &folder)?;
        if !database.postgres {
            return Ok(format!("SQLite, in {}", folder.display()));
        }
        let version =
            sqlx::query_scalar::<_, String>("SHOW server_version").fetch_one(database.pool());
        Ok(format!("PostgreSQL {}", version.await.db()?))
    }

    fn named_in(settings: &Settings, folder: &Path) -> Result<Self> {
        sqlx::any::install_default_drivers();
        match settings.database.url()? {
            Some(url) => Self::postgres(&url, settings.scheduler.lease.millis()),
            None => Self::sqlite(&folder.join("state.db")),
        }
    }

    fn postgres(url: &str, lease_millis: i64) -> Result<Self> {
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(Error::invalid("`url` in [database] is not a PostgreSQL URL")
                .hint("write postgres://USER:PASSWORD@HOST/DATABASE, or leave it out for SQLite"));
        }
        // A frozen scheduler must lose its locks along with its lease.
        let setup = format!("SET idle_in_transaction_session_timeout = {lease_millis}");
        let pool = connect(url, POSTGRES_CONNECTIONS, setup, Duration::from_secs(5))?;
        Ok(Self { readers: pool.clone(), writers: pool, postgres: true })
    }

    fn sqlite(file: &Path) -> Result<Self> {
        let url = url::Url::from_file_path(std::path::absolute(file)?)
            .map_err(|()| Error::internal(format!("{} has no URL", file.display())))?;
        let url = format!("sqlite://{}?mode=rwc", url.path());
        let setup = "PRAGMA busy_timeout = 30000; PRAGMA synchronous = FULL";
        let patience = Duration::from_secs(60);
        Ok(Self {
            readers: connect(&url, SQLITE_READERS, setup.into(), patience)?,
            writers: connect(&url, 1, setup.into(), patience)?,
            postgres: false,
        })
    }

    /// For reads.
    pub fn pool(&self) -> &AnyPool {
        &self.readers
    }

    /// For a write that is one statement.
    pub fn writer(&self) -> &AnyPool {
        &self.writers
    }

    /// For writes. On PostgreSQL it is `READ COMMITTED`, so lock a row before deciding on it.
    pub async fn begin(&self) -> Result<Transaction> {
        let begin = if self.postgres { "BEGIN" } else { "BEGIN IMMEDIATE" };
        self.writers.begin_with(begin).await.db()
    }

    /// Whether schedulers on other machines may be using it.
    pub fn is_shared(&self) -> bool {
        self.postgres
    }

    pub(crate) async fn close(&self) {
        self.readers.close().await;
        self.writers.close().await;
    }
}

fn connect(url: &str, connections: u32, setup: String, patience: Duration) -> Result<AnyPool> {
    AnyPoolOptions::new()
        .max_connections(connections)
        .acquire_timeout(patience)
        .test_before_acquire(url.starts_with("postgres"))
        .after_connect(move |connection, _| {
            let setup = AssertSqlSafe(setup.clone());
            Box::pin(async move { sqlx::raw_sql(setup).execute(connection).await.map(drop) })
        })
        .connect_lazy(url)
        .db()
}

/// Turns the database's errors into ours. [`is_outage`] knows those that are worth waiting out.
pub trait DbResult<T> {
    fn db(self) -> Result<T>;
}

impl<T> DbResult<T> for Result<T, sqlx::Error> {
    fn db(self) -> Result<T> {
        self.map_err(|error| match error {
            sqlx::Error::PoolTimedOut => Error::unavailable("the database does not answer")
                .hint("check the server, and `url` in [database]"),
            _ if is_full(&error) => Error::new(Kind::NoSpace, DISK_IS_FULL)
                .hint("free some space there; runs under way wait for it, and then go on"),
            _ if may_pass(&error) => Error::unavailable(format!("the database failed: {error}")),
            _ => Error::new(Kind::Internal, format!("the database refused: {error}")),
        })
    }
}

/// Whether to wait and try again. A run cannot even be failed while the database is full.
pub(crate) fn is_outage(error: &Error) -> bool {
    error.kind == Kind::Unavailable
        || error.kind == Kind::NoSpace && error.message.ends_with(DISK_IS_FULL)
}

fn is_full(error: &sqlx::Error) -> bool {
    // SQLite's FULL and its failure to grow the shared-memory file, and PostgreSQL's `disk_full`.
    let code = error.as_database_error().and_then(|error| error.code());
    code.is_some_and(|code| matches!(&*code, "13" | "4874" | "53100"))
}

fn may_pass(error: &sqlx::Error) -> bool {
    use sqlx::Error as E;
    match error {
        E::Database(error) if error.try_downcast_ref::<sqlx::sqlite::SqliteError>().is_some() => {
            // Busy, locked, out of memory, I/O error.
            let code = error.code().and_then(|code| code.parse::<u32>().ok());
            code.is_some_and(|code| matches!(code & 0xff, 5 | 6 | 7 | 10))
        }
        // Connection, transaction state, rollback, resources, operator and system classes.
        E::Database(error) => error.code().is_some_and(|code| {
            ["08", "25", "40", "53", "57", "58"].iter().any(|class| code.starts_with(class))
        }),
        other => matches!(other, E::Io(_) | E::Protocol(_) | E::PoolClosed | E::WorkerCrashed),
    }
}

pub fn to_json(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(value)?)
}

/// Reads a column of JSON.
pub fn json_column<T: DeserializeOwned>(row: &AnyRow, column: &str) -> sqlx::Result<T> {
    serde_json::from_str(&row.try_get::<String, _>(column)?).map_err(sqlx::Error::decode)
}

/// Reads a column that holds the name of an enum's variant.
pub fn named_column<T>(row: &AnyRow, column: &str) -> sqlx::Result<T>
where
    T: std::str::FromStr<Err = strum::ParseError>,
{
    row.try_get::<String, _>(column)?.parse().map_err(sqlx::Error::decode)
}

/// Twelve letters and digits. It starts with a digit, so it is never a pipeline's name.
pub fn new_id() -> String {
    const ALPHABET: &[u8] = b"0123456789abcdefghjkmnpqrstvwxyz";
    let choices = |at| if at == 0 { 1..10 } else { 0..ALPHABET.len() };
    (0..12).map(|at| char::from(ALPHABET[rand::random_range(choices(at))])).collect()
}

/// `($1, $2), ($3, $4)`, for a statement that writes several rows.
fn placeholders(rows: usize, columns: usize) -> String {
    let row = |row| {
        let numbers: Vec<_> = (1..=columns).map(|at| format!("${}", row * columns + at)).collect();
        format!("({})", numbers.join(", "))
    };
    (0..rows).map(row).collect::<Vec<_>>().join(", ")
}
