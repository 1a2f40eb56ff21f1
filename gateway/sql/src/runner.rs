//! Runs SQL scripts and imports, inside a worker.
//!
//! Deliberately absent: any heed of a job's `stop`. The gateway kills the process.

use std::sync::{Arc, LazyLock};

use futures::TryStreamExt;
use howdah_common::{Dataset, Error, Format, ImportJob, JobResult, Result, Work};
use howdah_engine::Job;
use tokio::runtime::{self, Runtime};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    Database,
    catalog::Catalog,
    formats::text,
    import::Source,
    limits::check_columns,
    memory::Pace,
    session::{Checkpoint, Session},
    storage::{Batches, FileEncoder, FileFormat, FileWriter, Files, Layout},
    types::{Columns, to_declared},
};

/// With stacks that hold the deepest statement that the planner accepts.
pub fn threads() -> Result<&'static Runtime> {
    static THREADS: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
        runtime::Builder::new_multi_thread()
            .thread_name("sql")
            .thread_stack_size(128 << 20)
            .enable_all()
            .build()
    });
    THREADS.as_ref().map_err(Error::internal)
}

/// Whoever may kill the process. The methods block, briefly.
pub trait Overseer: Send + Sync {
    /// The script can go on from here in another process.
    fn reached(&self, checkpoint: Checkpoint) -> Result<()>;

    /// Comes before whatever a second run of the statement would find changed. It does not return
    /// if the work is to end.
    fn before_change(&self) -> Result<()>;
}

#[derive(Clone)]
pub struct Runner {
    pub catalog: Catalog,
    pub memory_bytes: usize,
    pub pace: Pace,
    pub overseer: Arc<dyn Overseer>,
}

impl Runner {
    pub fn new(database: &Database, pace: Pace, overseer: Arc<dyn Overseer>) -> Self {
        let memory_bytes = database.memory.as_u64() as usize;
        Self { catalog: database.catalog.clone(), memory_bytes, pace, overseer }
    }

    pub async fn run(&self, job: &Job, from: Option<Checkpoint>) -> Result<JobResult> {
        let (runner, job) = (self.clone(), job.clone());
        let work = async move {
            match &job.work {
                Work::Import(import) => runner.import(&job, import).await,
                Work::Sql(sql) => Session::run(&runner, &job, sql, from).await,
                other => {
                    Err(Error::internal(format!("the SQL engine was given a {} job", other.kind())))
                }
            }
        };
        AbortOnDropHandle::new(threads()?.spawn(work)).await?
    }

    async fn import(&self, job: &Job, import: &ImportJob) -> Result<JobResult> {
        let files = files_of(job);
        let data = Dataset {
            path: import.source.clone(),
            format: import.format,
            columns: import.columns.clone(),
        };
        let source = Source::import(&files, &data, &import.options).await?;
        let is_text = source.format == Format::Text;
        if is_text && import.format == Format::Auto && import.options.encoding.is_none() {
            // Text is kept as it is.
            return Ok(JobResult {
                data: Some(Dataset { format: Format::Text, ..data }),
                rows: None,
            });
        }
        let columns = source.tidy_columns();
        source.notes.iter().for_each(|note| job.log(note));
        let described: Vec<_> = columns.iter().map(|(name, ty)| format!("{name} {ty}")).collect();
        job.log(format!("Columns: {}", described.join(", ")));
        if is_text && import.options.encoding.is_some() && !source.has_folder_columns {
            let data =
                Dataset { path: job.output.clone(), format: Format::Text, columns: Vec::new() };
            return self
                .write(job, "part-00000", text::encoder(), data, source.batches(&files))
                .await;
        }
        self.write_result(job, columns, source.batches(&files)).await
    }

    pub async fn write_result(
        &self,
        job: &Job,
        columns: Columns,
        batches: Batches,
    ) -> Result<JobResult> {
        check_columns(columns.iter().map(|(name, ty)| (name.as_str(), ty)))?;
        let data = Dataset {
            path: job.output.clone(),
            format: Format::Parquet,
            columns: to_declared(&columns),
        };
        self.write(
            job,
            "part-00000.parquet",
            Layout::new(FileFormat::parquet(), columns).encoder()?,
            data,
            batches,
        )
        .await
    }

    /// Writes the job's result as one file, so that a repeat after a crash replaces it.
    async fn write(
        &self,
        job: &Job,
        name: &str,
        encoder: Box<dyn FileEncoder>,
        data: Dataset,
        mut batches: Batches,
    ) -> Result<JobResult> {
        let (files, path) = (files_of(job), job.output.join(name)?);
        if files.find(&job.output).await?.is_some()
            && files
                .visible(&job.output)
                .await?
                .iter()
                .any(|entry| entry.path != path || !job.resumed)
        {
            return Err(Error::new(
                howdah_common::Kind::AlreadyExists,
                format!("the output {} already exists", job.output),
            )
            .hint("choose another place, or remove it first"));
        }
        let mut writer = FileWriter::create(&files, path, encoder);
        let mut rows = 0;
        while let Some(batch) = batches.try_next().await? {
            rows += batch.num_rows() as u64;
            writer.write(&batch).await?;
        }
        writer.end_rows().await?;
        self.overseer.before_change()?;
        writer.finish().await?;
        Ok(JobResult { data: Some(data), rows: Some(rows) })
    }
}

pub fn files_of(job: &Job) -> Files {
    Files { store: job.store.clone(), caller: job.caller.clone() }
}
