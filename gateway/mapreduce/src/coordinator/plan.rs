//! Readies a job's folder for its tasks, or finds it as an earlier gateway left it.
//!
//! Nothing here is synced. What a power cut spoils is noticed and done again.

use std::{fs, path::Path};

use bytesize::ByteSize;
use howdah_common::{Context, FileSource, Result, StreamingJob, durable};
use howdah_engine::{Job, unpack};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::task::spawn_blocking;

use super::staging;
use crate::{
    config::{JobProperties, StreamingConfig},
    folders::JobFolder,
    protocol::TaskSpec,
    splits::{self, Split},
};

/// Of everything in a job's folder.
const FORMAT: u64 = 1;

#[derive(Serialize, Deserialize)]
struct JobPlan {
    version: u64,
    splits: Vec<Split>,
}

#[derive(Deserialize)]
struct Versioned {
    version: u64,
}

pub fn check_format(job: &Job, folder: &JobFolder) -> Result<()> {
    let version = read_if_whole(&folder.plan()).map_or(FORMAT, |plan: Versioned| plan.version);
    durable::check_version(format!("the plan of job {}", job.id), version, FORMAT)
}

/// No attempt may be running.
pub async fn prepare(
    job: &Job,
    streaming: &StreamingJob,
    config: &StreamingConfig,
    folder: &JobFolder,
    max_archive: ByteSize,
) -> Result<Vec<Split>> {
    staging::check_output_is_free(job).await?;
    let splits = if let Some(JobPlan { splits, .. }) = read_if_whole(&folder.plan()) {
        staging::open(job).await?;
        splits
    } else {
        let files =
            splits::find_files(&*job.store, &job.caller, &streaming.inputs, &config.input).await?;
        let plan = JobPlan { version: FORMAT, splits: splits::cut(&files, &config.input)? };
        staging::clear(job).await?;
        staging::open(job).await?;
        remove_folder(&folder.done()).await?;
        write(&folder.plan(), &plan)?;
        plan.splits
    };
    fs::create_dir_all(folder.done())?;
    fs::create_dir_all(folder.attempts())?;
    fetch_files(job, streaming, folder, max_archive).await?;
    write(&folder.task_spec(), &task_spec(job, streaming, splits.len() as u32)?)?;
    Ok(splits)
}

pub fn read_if_whole<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

pub fn write(path: &Path, value: &impl Serialize) -> Result<()> {
    fs::write(path, serde_json::to_vec(value)?)
        .context(|| format!("cannot write {}", path.display()))
}

async fn remove_folder(path: &Path) -> Result<()> {
    durable::ignore_missing(tokio::fs::remove_dir_all(path).await)
}

fn task_spec(job: &Job, streaming: &StreamingJob, maps: u32) -> Result<TaskSpec> {
    let mut properties = JobProperties::new(&streaming.properties);
    properties.set("mapreduce.job.name", &job.name);
    properties.set("mapreduce.job.user.name", &job.caller.user);
    properties.set("mapreduce.output.fileoutputformat.outputdir", job.store.uri(&job.output));
    let mut trimmed = StreamingJob { properties: properties.into(), ..streaming.clone() };
    // The files are in the folder by now, and only their names still matter.
    for file in trimmed.files.iter_mut().chain(&mut trimmed.archives) {
        file.source = FileSource::Inline(Vec::new());
    }
    let log = std::path::absolute(&job.log_path)?;
    Ok(TaskSpec {
        job_id: job.id.clone(),
        job: trimmed,
        maps,
        log,
        account: job.account.clone(),
        sandbox: job.sandbox.clone(),
    })
}

async fn fetch_files(
    job: &Job,
    streaming: &StreamingJob,
    folder: &JobFolder,
    max_archive: ByteSize,
) -> Result<()> {
    remove_folder(&folder.files()).await?;
    remove_folder(&folder.archives()).await?;
    job.localize(&streaming.files, &folder.files()).await?;
    job.localize(&streaming.archives, &folder.archives()).await?;
    for archive in &streaming.archives {
        let from = folder.archives().join(&archive.name);
        let to = folder.files().join(&archive.name);
        let unpacked = spawn_blocking(move || unpack(&from, &to, max_archive)).await?;
        unpacked.context(|| format!("cannot unpack the archive `{}`", archive.name))?;
    }
    Ok(())
}
