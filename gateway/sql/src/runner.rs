//! Runs SQL scripts and imports, inside a worker.
//!
//! Deliberately absent: any heed of a job's `stop`. The gateway kills the process.

use std::sync::{Arc, LazyLock};

use howdah_common::{Dataset, Error, Format, ImportJob, JobResult, Result, SqlJob, Work};
use howdah_engine::Job;
use tokio::runtime::{self, Runtime};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    catalog::Catalog,
    formats::text,
    import::OpenedDataset,
    memory::{MemoryAllowance, Pace},
    output::{files_of, write_file, write_result},
    overseer::{Checkpoint, Overseer},
    session::ScriptSession,
    settings::SqlWarehouse,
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

/// The kinds of job that this engine runs.
pub enum SqlWork<'a> {
    Script(&'a SqlJob),
    Import(&'a ImportJob),
}

impl<'a> SqlWork<'a> {
    pub fn of(work: &'a Work) -> Option<Self> {
        let script = work.downcast().map(Self::Script);
        script.or_else(|_| work.downcast().map(Self::Import)).ok()
    }
}

#[derive(Clone)]
pub struct Runner {
    catalog: Arc<dyn Catalog>,
    memory: MemoryAllowance,
    overseer: Arc<dyn Overseer>,
}

impl Runner {
    pub fn new(database: &SqlWarehouse, pace: Pace, overseer: Arc<dyn Overseer>) -> Self {
        let memory = MemoryAllowance { bytes: database.memory.as_u64() as usize, pace };
        Self { catalog: database.catalog.clone(), memory, overseer }
    }

    pub async fn run(&self, job: &Job, from: Option<Checkpoint>) -> Result<JobResult> {
        let runner = self.clone();
        let job = job.clone();
        let work = async move { runner.run_here(&job, from).await };
        AbortOnDropHandle::new(threads()?.spawn(work)).await?
    }

    async fn run_here(&self, job: &Job, from: Option<Checkpoint>) -> Result<JobResult> {
        match SqlWork::of(&job.work) {
            Some(SqlWork::Import(import)) => self.import(job, import).await,
            Some(SqlWork::Script(sql)) => {
                let session =
                    ScriptSession::new(job, sql, &*self.catalog, &*self.overseer, self.memory);
                session.run(sql, from).await
            }
            None => {
                let kind = job.work.kind();
                Err(Error::internal(format!("the SQL engine was given a {kind} job")))
            }
        }
    }

    async fn import(&self, job: &Job, import: &ImportJob) -> Result<JobResult> {
        let files = files_of(job);
        let data = Dataset {
            path: import.source.clone(),
            format: import.format,
            columns: import.columns.clone(),
        };
        let source = OpenedDataset::import(&files, &data, &import.options).await?;
        let is_text = source.format == Format::Text;
        if is_text && import.format == Format::Auto && import.options.encoding.is_none() {
            // Text is kept as it is.
            return Ok(JobResult::of(Some(Dataset { format: Format::Text, ..data }), None));
        }
        let columns = source.tidy_columns();
        source.notes.iter().for_each(|note| job.log(note));
        let described: Vec<_> = columns.iter().map(|(name, ty)| format!("{name} {ty}")).collect();
        job.log(format!("Columns: {}", described.join(", ")));
        if is_text && import.options.encoding.is_some() && !source.has_folder_columns {
            let data =
                Dataset { path: job.output.clone(), format: Format::Text, columns: Vec::new() };
            let batches = source.batches(&files);
            let encoder = text::encoder();
            return write_file(job, &*self.overseer, "part-00000", encoder, data, batches).await;
        }
        write_result(job, &*self.overseer, columns, source.batches(&files)).await
    }
}
