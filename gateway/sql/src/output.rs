//! Writes a job's result.

use futures::TryStreamExt;
use howdah_common::{Dataset, Error, Format, JobResult, Kind, Result, StorePath};
use howdah_engine::Job;

use crate::{
    limits::check_columns,
    overseer::Overseer,
    storage::{BatchStream, CallerStore, FileEncoder, FileWriter, StoredLayout, TableFormat},
    types::{ColumnList, to_declared},
};

pub fn files_of(job: &Job) -> CallerStore {
    CallerStore { store: job.store.clone(), caller: job.caller.clone() }
}

pub async fn write_result(
    job: &Job,
    overseer: &dyn Overseer,
    columns: ColumnList,
    batches: BatchStream,
) -> Result<JobResult> {
    check_columns(columns.iter().map(|(name, ty)| (name.as_str(), ty)))?;
    let data = Dataset {
        path: job.output.clone(),
        format: Format::Parquet,
        columns: to_declared(&columns),
    };
    let encoder = StoredLayout::new(TableFormat::parquet(), columns).encoder()?;
    write_file(job, overseer, "part-00000.parquet", encoder, data, batches).await
}

/// Writes the job's result as one file, so that a repeat after a crash replaces it.
pub async fn write_file(
    job: &Job,
    overseer: &dyn Overseer,
    name: &str,
    encoder: Box<dyn FileEncoder>,
    data: Dataset,
    mut batches: BatchStream,
) -> Result<JobResult> {
    let files = files_of(job);
    let path = job.output.join(name)?;
    check_output_is_free(job, &files, &path).await?;
    let mut writer = FileWriter::create(&files, path, encoder);
    let mut rows = 0;
    while let Some(batch) = batches.try_next().await? {
        rows += batch.num_rows() as u64;
        writer.write(&batch).await?;
    }
    writer.end_rows().await?;
    overseer.before_change()?;
    writer.finish().await?;
    Ok(JobResult::of(Some(data), Some(rows)))
}

/// A resumed job may find its `own` file there.
async fn check_output_is_free(job: &Job, files: &CallerStore, own: &StorePath) -> Result<()> {
    if files.find(&job.output).await?.is_none() {
        return Ok(());
    }
    let found = files.visible(&job.output).await?;
    if found.iter().all(|entry| job.resumed && entry.path == *own) {
        return Ok(());
    }
    Err(Error::new(Kind::AlreadyExists, format!("the output {} already exists", job.output))
        .hint("choose another place, or remove it first"))
}
