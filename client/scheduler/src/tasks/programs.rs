//! The tasks that run users' programs: `mapreduce`, `jar` and `shell`.

use std::collections::BTreeMap;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use howdah_common::{
    Dataset, FileSource, Format, JarJob, JobFile, Kind, Result, ShellJob, StorePath, StreamingJob,
    Work,
};
use howdah_pipeline::{FileEntry, Jar, MapReduce, Shell, param_text, param_variable, time};

use super::{Task, TaskContext, outcome_of};
use crate::{
    Outcome,
    bundle::{file_key, folder_prefix},
    db::new_id,
    local,
    versions::read_file,
};

/// A larger file goes to the run's folder, instead of travelling inside the job.
const MAX_INLINE_BYTES: usize = 64 << 10;
const WRITES_AT_ONCE: usize = 8;

#[async_trait]
impl Task for MapReduce {
    async fn run(&self, context: &TaskContext) -> Result<Outcome> {
        let mut job = StreamingJob {
            output: Some(context.output()?.clone()),
            columns: self.columns.parse()?,
            mapper: self.mapper.clone(),
            reducer: self.reducer.clone(),
            combiner: self.combiner.clone(),
            partitioner: self.partitioner_class(),
            input_format: self.input_format.clone(),
            output_format: self.output_format.clone(),
            properties: self.hadoop_properties(),
            env: environment(context),
            files: job_files(context, &self.files).await?,
            archives: job_files(context, &self.archives).await?,
            libjars: job_files(context, &self.libjars).await?,
            ..Default::default()
        };
        // On YARN a script is a link into a cache folder of its own, and Python looks for imports
        // there. A package in the working folder would be found only by the embedded engine.
        if has_local_folder(context, &self.files).await? {
            job.env.entry("PYTHONPATH".into()).or_insert_with(|| ".".into());
        }
        for input in self.input.iter().map(|input| context.resolve(input)) {
            if input.starts_with('/') {
                job.inputs.push(input.into());
            } else {
                job.tables.push(context.result_of(input)?.clone());
            }
        }
        Ok(outcome_of(context.run_job("job", Work::Streaming(job)).await?))
    }
}

#[async_trait]
impl Task for Jar {
    async fn run(&self, context: &TaskContext) -> Result<Outcome> {
        let (path, columns) = (context.output()?.clone(), self.columns.parse()?);
        let format =
            self.format.unwrap_or(if columns.is_empty() { Format::Text } else { Format::Tsv });
        let job = JarJob {
            jar: job_file(context, &self.path).await?,
            main_class: self.main_class.clone(),
            args: self.args.iter().map(|arg| arg.0.clone()).collect(),
            properties: self.hadoop_properties(),
            env: environment(context),
            files: job_files(context, &self.files).await?,
            archives: job_files(context, &self.archives).await?,
            libjars: job_files(context, &self.libjars).await?,
            result: None,
        };
        let mut outcome = outcome_of(context.run_job("job", Work::Jar(job)).await?);
        // A program need not write to `step.output`, and then leaves no result.
        outcome.result = match context.gateway.file_status(&path).await {
            Err(error) if error.kind == Kind::NotFound => None,
            found => found.map(|_| Some(Dataset { path, format, columns }))?,
        };
        Ok(outcome)
    }
}

#[async_trait]
impl Task for Shell {
    async fn run(&self, context: &TaskContext) -> Result<Outcome> {
        let files = job_files(context, &self.files).await?;
        let job = ShellJob { script: self.run.clone(), env: environment(context), files };
        context.run_job("job", Work::Shell(job)).await.map(|_| Outcome::default())
    }
}

/// Programs get their values here, and never pasted into their commands.
fn environment(context: &TaskContext) -> BTreeMap<String, String> {
    let scope = &context.scope;
    let show = |instant| Some(time::format(instant, &scope.zone));
    let own = [
        ("PIPELINE", Some(scope.pipeline.clone())),
        ("RUN_ID", Some(scope.run_id.clone())),
        ("RUN_DATE", Some(scope.date())),
        ("RUN_TIME", show(scope.slot)),
        ("PERIOD_START", show(scope.period_start)),
        ("PERIOD_END", show(scope.slot)),
        ("STEP", Some(scope.step_name.clone())),
        ("ATTEMPT", Some(scope.attempt.to_string())),
        ("ITEM", scope.item.as_ref().map(param_text)),
        ("ROUND", scope.round.map(|round| round.to_string())),
    ];
    let own = own.into_iter().filter_map(|(name, value)| Some((format!("HOWDAH_{name}"), value?)));
    let params = scope.params.iter();
    let params = params.map(|(name, value)| (param_variable(name), param_text(value)));
    let given = context.step.env.iter().map(|(name, value)| (name.clone(), value.0.clone()));
    own.chain(params).chain(given).collect()
}

async fn job_files(context: &TaskContext, entries: &[String]) -> Result<Vec<JobFile>> {
    let mut files = Vec::new();
    for entry in entries {
        files.push(job_file(context, entry).await?);
    }
    Ok(files)
}

async fn job_file(context: &TaskContext, entry: &str) -> Result<JobFile> {
    let FileEntry { path, in_store, name } = FileEntry::parse(entry);
    if in_store {
        return Ok(JobFile {
            name: name.into(),
            source: FileSource::Store(StorePath::parse(path)?),
        });
    }
    let members = folder_members(context, path);
    if !members.is_empty() {
        let place = place_of(context, name)?;
        context.unless_stopped(write_folder(context, &members, &place)).await?;
        return Ok(JobFile { name: name.into(), source: FileSource::Store(place) });
    }
    let content =
        read_file(context.scheduler.database.pool(), &context.run.version_id, path).await?;
    if content.len() <= MAX_INLINE_BYTES {
        return Ok(JobFile { name: name.into(), source: FileSource::Inline(content) });
    }
    let place = place_of(context, name)?;
    if !super::fs::exists(context, &place).await? {
        match local::write(&context.steward, &place, content, false).await {
            Err(error) if error.kind != Kind::AlreadyExists => return Err(error),
            _ => {}
        }
    }
    Ok(JobFile { name: name.into(), source: FileSource::Store(place) })
}

/// YARN refuses a file that changes after a job has named it, so each place is written once.
fn place_of(context: &TaskContext, name: &str) -> Result<StorePath> {
    let place = format!("{}/files-{}/{name}", context.step.name, context.run.version_id);
    context.run.folder()?.join(&place)
}

/// A file of the version that lies in a folder of `files`.
struct Member {
    key: String,
    /// Its path below that folder.
    below: String,
}

/// Empty if `path` is no folder.
fn folder_members(context: &TaskContext, path: &str) -> Vec<Member> {
    let keys = context.plan.version.file_paths();
    let Some(prefix) = folder_prefix(path).filter(|_| !keys.contains(&file_key(path))) else {
        return Vec::new();
    };
    let member = |key: String| Some(Member { below: key.strip_prefix(&prefix)?.into(), key });
    keys.into_iter().filter_map(member).collect()
}

async fn has_local_folder(context: &TaskContext, entries: &[String]) -> Result<bool> {
    for entry in entries {
        let entry = FileEntry::parse(entry);
        if !entry.in_store && !folder_members(context, entry.path).is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The folder appears whole, so neither a crash nor another item of the step finds half of it.
async fn write_folder(context: &TaskContext, members: &[Member], place: &StorePath) -> Result<()> {
    if super::fs::exists(context, place).await? {
        return Ok(());
    }
    let draft = context.scratch(&format!("files-{}", new_id()))?;
    let writes: Vec<_> =
        members.iter().map(|member| write_member(context, member, &draft)).collect();
    stream::iter(writes).buffer_unordered(WRITES_AT_ONCE).try_collect::<()>().await?;
    context.steward.make_folders(&place.parent().unwrap_or_else(StorePath::root)).await?;
    match context.steward.rename(&draft, place, false).await {
        Err(error) if error.kind == Kind::AlreadyExists => {
            context.steward.delete(&draft, true).await.map(drop)
        }
        renamed => renamed,
    }
}

async fn write_member(context: &TaskContext, member: &Member, folder: &StorePath) -> Result<()> {
    let database = context.scheduler.database.pool();
    let content = read_file(database, &context.run.version_id, &member.key).await?;
    local::write(&context.steward, &folder.join(&member.below)?, content, true).await
}
