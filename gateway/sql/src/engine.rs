//! The embedded engine for SQL scripts and imports.

use std::{
    path::PathBuf,
    sync::{Arc, LazyLock},
};

use async_trait::async_trait;
use bytesize::ByteSize;
use futures::TryStreamExt;
use howdah_common::{Dataset, Error, Format, ImportJob, JobResult, Result, StorePath, Work};
use howdah_engine::{Engine, Job};
use howdah_store::TableFolders;
use serde::Deserialize;
use tokio::runtime::{self, Runtime};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    catalog::{Catalog, CatalogFolders},
    import::Source,
    memory::QueryMemory,
    session::Session,
    storage::{Batches, FileFormat, FileWriter, Files, Layout},
    types::{Columns, to_declared},
};

/// Queries get threads of their own, so that they cannot starve the gateway's listeners, with
/// stacks that hold the deepest statement that the parser accepts.
static THREADS: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    runtime::Builder::new_multi_thread()
        .thread_name("sql")
        .thread_stack_size(128 << 20)
        .enable_all()
        .build()
});

/// The `[sql]` table of `howdah.toml`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// What all running queries may hold at once. Sorts and aggregations spill beyond it.
    pub memory: ByteSize,
    /// Where tables with no `LOCATION` are kept.
    pub warehouse: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self { memory: ByteSize::gib(1), warehouse: "/user/howdah/warehouse".into() }
    }
}

#[derive(Clone)]
pub struct SqlEngine {
    pub(crate) catalog: Catalog,
    pub(crate) memory: Arc<QueryMemory>,
}

impl SqlEngine {
    /// The catalog is kept in the local folder `catalog_dir`, which processes may share.
    pub fn new(settings: &Settings, catalog_dir: PathBuf) -> Result<Self> {
        let warehouse = StorePath::parse(&settings.warehouse)
            .map_err(|error| error.context("`[sql] warehouse`"))?;
        Ok(Self {
            catalog: Catalog::new(catalog_dir, warehouse),
            memory: Arc::new(QueryMemory::new(settings.memory.as_u64() as usize)),
        })
    }

    pub fn table_folders(&self) -> Arc<dyn TableFolders> {
        Arc::new(CatalogFolders::new(self.catalog.clone()))
    }
}

#[async_trait]
impl Engine for SqlEngine {
    fn name(&self) -> &'static str {
        "datafusion"
    }

    fn is_cluster(&self) -> bool {
        false
    }

    fn takes(&self, work: &Work) -> bool {
        matches!(work, Work::Sql(_) | Work::Import(_))
    }

    fn runs_programs_here(&self, _: &Work) -> bool {
        false
    }

    async fn run(&self, job: &Job) -> Result<JobResult> {
        let (engine, own) = (self.clone(), job.clone());
        let work = async move {
            match &own.work {
                Work::Import(import) => run_import(&own, import).await,
                Work::Sql(sql) => Session::run(&engine, &own, sql).await,
                other => {
                    Err(Error::internal(format!("the SQL engine was given a {} job", other.kind())))
                }
            }
        };
        AbortOnDropHandle::new(THREADS.as_ref().map_err(Error::internal)?.spawn(work)).await?
    }
}

pub fn files_of(job: &Job) -> Files {
    Files { store: job.store.clone(), caller: job.caller.clone() }
}

/// Drops `work` if the job is stopped first.
pub async fn unless_stopped<T>(job: &Job, work: impl Future<Output = Result<T>>) -> Result<T> {
    job.stop.run_until_cancelled(work).await.unwrap_or_else(|| Err(Job::cancelled()))
}

async fn run_import(job: &Job, import: &ImportJob) -> Result<JobResult> {
    let files = files_of(job);
    let data = Dataset {
        path: import.source.clone(),
        format: import.format,
        columns: import.columns.clone(),
    };
    let source = unless_stopped(job, Source::import(&files, &data, &import.options)).await?;
    let is_text = source.format == Format::Text;
    if is_text && import.format == Format::Auto && import.options.encoding.is_none() {
        // Text is kept as it is.
        return Ok(JobResult { data: Some(Dataset { format: Format::Text, ..data }), rows: None });
    }
    let columns = source.tidy_columns();
    source.notes.iter().for_each(|note| job.log(note));
    let described: Vec<_> = columns.iter().map(|(name, ty)| format!("{name} {ty}")).collect();
    job.log(format!("Columns: {}", described.join(", ")));
    if is_text && import.options.encoding.is_some() && !source.has_folder_columns {
        let layout = Layout::new(FileFormat::Lines, columns);
        let data = Dataset { path: job.output.clone(), format: Format::Text, columns: Vec::new() };
        return write(job, "part-00000", &layout, data, source.batches(&files)).await;
    }
    write_result(job, columns, source.batches(&files)).await
}

pub async fn write_result(job: &Job, columns: Columns, batches: Batches) -> Result<JobResult> {
    let data = Dataset {
        path: job.output.clone(),
        format: Format::Parquet,
        columns: to_declared(&columns),
    };
    write(job, "part-00000.parquet", &Layout::new(FileFormat::Parquet, columns), data, batches)
        .await
}

/// Writes the job's result as one file, so that a repeat after a crash replaces it.
async fn write(
    job: &Job,
    name: &str,
    layout: &Layout,
    data: Dataset,
    mut batches: Batches,
) -> Result<JobResult> {
    let (files, path) = (files_of(job), job.output.join(name)?);
    if files.find(&job.output).await?.is_some()
        && files.visible(&job.output).await?.iter().any(|entry| entry.path != path || !job.resumed)
    {
        return Err(Error::new(
            howdah_common::Kind::AlreadyExists,
            format!("the output {} already exists", job.output),
        )
        .hint("choose another place, or remove it first"));
    }
    let mut writer = FileWriter::create(&files, path, layout).await?;
    let mut rows = 0;
    while let Some(batch) = unless_stopped(job, batches.try_next()).await? {
        rows += batch.num_rows() as u64;
        writer.write(&batch).await?;
    }
    writer.finish().await?;
    Ok(JobResult { data: Some(data), rows: Some(rows) })
}
