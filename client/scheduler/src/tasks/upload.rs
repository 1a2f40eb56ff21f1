//! The `upload` task: it brings the user's files to the run's folder, and has tables normalised.

use std::{path::Path, sync::Arc};

use async_trait::async_trait;
use howdah_common::{Dataset, Error, Format, ImportJob, ImportOptions, Result, StorePath, Work};
use howdah_pipeline::Upload;

use super::{
    OwnTask, TaskContext,
    context::folder_of as folder_of_step,
    count,
    job_step::outcome_of,
    store::{exists, make_parent},
};
use crate::{
    Outcome, SchedulerSettings,
    fairness::off_runtime,
    import_dirs::ImportDirs,
    local::{self, UploadSource, folder_of},
    versions::read_file,
};

#[async_trait]
impl OwnTask for Upload {
    async fn run(&self, context: &TaskContext) -> Result<Outcome> {
        let source = match context.recall("source")? {
            Some(source) => source,
            None => {
                let source = context.unless_stopped(bring(context, &self.from)).await?;
                context.remember("source", &source).await?;
                source
            }
        };
        let format = self.format.unwrap_or(Format::Auto);
        let columns = self.columns.parse()?;
        let options = self.import_options();
        let output = Some(context.output()?.clone());
        // Said outright, `text` takes any files as they are, for a program to read.
        let mut outcome = if format == Format::Text
            && columns.is_empty()
            && options == ImportOptions::default()
        {
            let result = Some(Dataset { path: source.clone(), format, columns });
            Outcome { result, ..Default::default() }
        } else {
            let job = ImportJob { source: source.clone(), format, columns, options, output };
            outcome_of(context.run_job("import", Work::Import(job)).await?)
        };
        if outcome.rows.is_none() {
            outcome.summary =
                Some(count(context.gateway.list(&source).await?.len() as u64, "file"));
        }
        Ok(outcome)
    }
}

/// Gives the folder that now holds the files.
async fn bring(context: &TaskContext, from: &str) -> Result<StorePath> {
    let scheduler = &context.scheduler;
    let run = &context.run;
    if let Some(sent) = run.details.sources.get(&context.id.step) {
        let kept = run.folder()?.join(&format!(
            "{}/source-{}",
            folder_of_step(&context.step.name),
            sent.name()
        ))?;
        if !exists(context, &kept).await? {
            make_parent(context, &kept).await?;
            // Unlike a rename, this reaches a run's folder in another mount or zone.
            context.gateway.replace_folder(sent, &kept).await.map_err(|error| {
                error.context("the uploaded files are gone").hint("redo with `--current-version`")
            })?;
        }
        return Ok(kept);
    }
    let version = &context.plan.version;
    let paths = version.file_paths();
    let settings = &scheduler.settings.scheduler;
    // A folder for each try, since files may have come and gone since one that broke off.
    let folder = context.scratch(&format!("source-{}", crate::ids::new_id()))?;
    match off_runtime(|| find_source(settings, version.origin.as_deref(), &paths, from))? {
        Found::Kept(files) => {
            for (path, name) in files {
                let content = read_file(scheduler.database.pool(), &version.id, &path).await?;
                local::write(&context.gateway, &folder.join(&name)?, content, true).await?;
            }
        }
        Found::Importable(source) => {
            let import_dirs = settings.import_dirs.clone();
            let list = move || {
                let allowed = ImportDirs::open(&import_dirs);
                let files = source.list()?;
                files.iter().try_for_each(|file| allowed.check(&file.path))?;
                Ok::<_, Error>((files, allowed))
            };
            let (files, allowed) = tokio::task::spawn_blocking(list).await??;
            let open = Arc::new(move |path: &Path| allowed.open_file(path));
            local::upload_opened_by(open, &context.gateway, &files, &folder).await?;
        }
    }
    Ok(folder)
}

pub(crate) enum Found {
    /// Files of the pipeline's version, by their paths there and their names in the store.
    Kept(Vec<(String, String)>),
    Importable(UploadSource),
}

/// Where a stored pipeline's upload gets its files. `kept` lists its version's files.
pub(crate) fn find_source(
    settings: &SchedulerSettings,
    origin: Option<&str>,
    kept: &[String],
    from: &str,
) -> Result<Found> {
    let kept = local::kept_files(origin, kept.iter(), from)?;
    if !kept.is_empty() {
        return Ok(Found::Kept(kept));
    }
    let source = UploadSource::new(&folder_of(origin), from)?;
    ImportDirs::open(&settings.import_dirs).check(&source.root).map(|()| Found::Importable(source))
}
