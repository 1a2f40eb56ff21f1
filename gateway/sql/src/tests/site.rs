//! Runs scripts on the engine, over a local store of their own.

use std::{collections::BTreeMap, fs, path::PathBuf, sync::Arc};

use futures::TryStreamExt;
use howdah_common::{Caller, Error, JobResult, Result, SqlJob, StorePath, Work};
use howdah_engine::{Job, Tables};
use howdah_store::{Gate, GateSettings, LocalStore, SpecialFolders, Store};
use tempfile::TempDir;
use tokio::sync::watch;

use crate::{
    SqlSettings, SqlWarehouse,
    memory::Pace,
    overseer::{Checkpoint, Overseer},
    runner::Runner,
    session::recorded_result,
    tables::StoreTables,
};

pub type TextRows = Vec<Vec<Option<String>>>;

#[derive(Debug, Default)]
pub struct Answer {
    pub types: Vec<String>,
    pub rows: TextRows,
}

pub struct Site {
    pub home: TempDir,
    pub store: Arc<dyn Store>,
    pub database: SqlWarehouse,
    pub pace: Pace,
    pub gate: Gate,
}

struct Unwatched;

impl Overseer for Unwatched {
    fn reached(&self, _: Checkpoint) -> Result<()> {
        Ok(())
    }

    fn before_change(&self) -> Result<()> {
        Ok(())
    }
}

impl Site {
    pub fn new() -> Self {
        Self::with(&SqlSettings::default())
    }

    pub fn with(settings: &SqlSettings) -> Self {
        // Tests sync thousands of tiny files, which memory does at once.
        let home = TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap();
        let places = SpecialFolders {
            warehouse: settings.warehouse.parse().ok(),
            ..SpecialFolders::default()
        };
        let store = Arc::new(LocalStore::open(home.path().join("files"), &places).unwrap());
        let database = SqlWarehouse::new(settings, home.path().join("sql")).unwrap();
        let tables = Some(database.table_folders());
        let settings = GateSettings { places, tables, ..GateSettings::default() };
        let gate = Gate::open(store.clone(), home.path(), settings).unwrap();
        Self { home, store, database, pace: Pace::Quick, gate }
    }

    pub fn file(&self, path: &str) -> PathBuf {
        self.home.path().join("files").join(path.trim_start_matches('/'))
    }

    pub fn put(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.file(path).parent().unwrap()).unwrap();
        fs::write(self.file(path), content).unwrap();
    }

    pub fn job(&self, script: &str) -> Job {
        let id = uuid::Uuid::new_v4().to_string();
        let dir = self.home.path().join("jobs").join(&id);
        fs::create_dir_all(&dir).unwrap();
        let place = |folder: &str| StorePath::parse(&format!("/{folder}/{id}")).unwrap();
        Job {
            name: "test".into(),
            caller: Caller::admin("ana"),
            work: Work::Sql(SqlJob {
                script: script.into(),
                tables: BTreeMap::new(),
                ..SqlJob::default()
            }),
            output: place("results"),
            scratch: place("scratch"),
            log_path: dir.join("log"),
            dir,
            resumed: false,
            account: Default::default(),
            sandbox: None,
            stop: Default::default(),
            progress: watch::channel(Default::default()).0,
            store: self.store.clone(),
            gate: self.gate.clone(),
            sign_in: Default::default(),
            id,
        }
    }

    /// As the engine does, but in this process.
    pub async fn result(&self, job: &Job) -> Result<JobResult> {
        match recorded_result(job).await? {
            Some(result) => Ok(result),
            None => {
                Runner::new(&self.database, self.pace, Arc::new(Unwatched)).run(job, None).await
            }
        }
    }

    pub async fn answer(&self, job: &Job) -> Result<Answer> {
        let Some(data) = self.result(job).await?.data else { return Ok(Answer::default()) };
        let tables = StoreTables::new(self.store.clone());
        let types = data.columns.iter().map(|column| column.column_type.to_string()).collect();
        let mut batches = tables.read(&job.caller, &data).await?.batches;
        let mut rows = Vec::new();
        while let Some(batch) = batches.try_next().await? {
            rows.extend(tables.to_text(&batch)?);
        }
        Ok(Answer { types, rows })
    }

    /// The rows, with spaces between their values.
    pub async fn run(&self, script: &str) -> Vec<String> {
        let answer =
            self.answer(&self.job(script)).await.unwrap_or_else(|e| panic!("{script}: {e:?}"));
        let cell = |cell: Option<String>| cell.unwrap_or_else(|| "NULL".into());
        answer
            .rows
            .into_iter()
            .map(|row| row.into_iter().map(cell).collect::<Vec<_>>().join(" "))
            .collect()
    }

    pub async fn error(&self, script: &str) -> Error {
        self.answer(&self.job(script)).await.expect_err(script)
    }
}
