//! The `upload` task: it brings the user's files to the run's folder, and has tables normalised.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use howdah_common::{Dataset, Error, FileStatus, Format, ImportJob, Kind, Result, StorePath, Work};
use howdah_pipeline::{RESTART_HINT, Upload};

use super::{
    Task, TaskContext, count,
    data::format_by_suffix,
    fs::{exists, make_parent},
    outcome_of,
};
use crate::{
    Outcome, SchedulerSettings,
    local::{self, Source, folder_of},
    versions::read_file,
};

#[async_trait]
impl Task for Upload {
    async fn run(&self, context: &TaskContext) -> Result<Outcome> {
        let source = match context.recall("source")? {
            Some(source) => source,
            None => {
                let source = context.unless_stopped(bring(context, &self.from)).await?;
                context.remember("source", &source).await?;
                source
            }
        };
        let files = context.gateway.list(&source).await?;
        let format = self.format.map_or_else(|| common_format(&files), Ok)?;
        let columns = self.columns.parse()?;
        if format == Format::Text {
            if !columns.is_empty() {
                return Err(Error::invalid("plain text has no `columns`")
                    .hint("say `format: csv` or `format: tsv`"));
            }
            let summary = Some(count(files.len() as u64, "file"));
            let result = Some(Dataset { path: source, format, columns });
            return Ok(Outcome { result, summary, ..Default::default() });
        }
        let (options, output) = (self.import_options(), Some(context.output()?.clone()));
        let job = ImportJob { source, format, columns, options, output };
        Ok(outcome_of(context.run_job("import", Work::Import(job)).await?))
    }
}

fn common_format(files: &[FileStatus]) -> Result<Format> {
    let format = |file: &FileStatus| format_by_suffix(file.path.name()).unwrap_or(Format::Text);
    let Some(first) = files.first() else { return Ok(Format::Text) };
    match files.iter().find(|file| format(file) != format(first)) {
        None => Ok(format(first)),
        Some(other) => {
            let (first, other) = (first.path.name(), other.path.name());
            Err(Error::invalid(format!("`{first}` and `{other}` are not of one format"))
                .hint("narrow `from` with a pattern such as data/*.csv, or give `format`"))
        }
    }
}

/// Gives the folder that now holds the files.
async fn bring(context: &TaskContext, from: &str) -> Result<StorePath> {
    let (scheduler, run) = (&context.scheduler, &context.run);
    if let Some(sent) = run.details.sources.get(&context.id.step) {
        let kept = run.folder()?.join(&format!("{}/source-{}", context.step.name, sent.name()))?;
        if !exists(context, &kept).await? {
            make_parent(context, &kept).await?;
            context.gateway.rename(sent, &kept, false).await.map_err(|error| {
                error.context("the uploaded files are gone").hint("redo with `--current-version`")
            })?;
        }
        return Ok(kept);
    }
    let version = &context.plan.version;
    let paths = version.file_paths();
    let settings = &scheduler.settings.scheduler;
    // A folder for each try, since files may have come and gone since one that broke off.
    let folder = context.scratch(&format!("source-{}", crate::db::new_id()))?;
    match find_source(settings, version.origin.as_deref(), &paths, from)? {
        Found::Kept(files) => {
            for (path, name) in files {
                let content = read_file(scheduler.database.pool(), &version.id, &path).await?;
                local::write(&context.gateway, &folder.join(&name)?, content, true).await?;
            }
        }
        Found::Importable(source) => {
            let import_dirs = settings.import_dirs.clone();
            let list = move || {
                let files = source.list()?;
                files.iter().try_for_each(|file| check_importable(&import_dirs, &file.path))?;
                Ok::<_, Error>(files)
            };
            let files = tokio::task::spawn_blocking(list).await??;
            local::upload(&context.gateway, &files, &folder).await?;
        }
    }
    Ok(folder)
}

pub(crate) enum Found {
    /// Files of the pipeline's version, by their paths there and their names in the store.
    Kept(Vec<(String, String)>),
    Importable(Source),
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
    let source = Source::new(&folder_of(origin), from)?;
    check_importable(&settings.import_dirs, &source.root).map(|()| Found::Importable(source))
}

/// Links are followed first, so that none leads out of the import folders.
fn check_importable(import_dirs: &[PathBuf], path: &Path) -> Result<()> {
    let real = path.ancestors().find_map(|ancestor| ancestor.canonicalize().ok());
    let mut folders = import_dirs.iter().filter_map(|folder| folder.canonicalize().ok());
    if real.is_some_and(|real| folders.any(|folder| real.starts_with(folder))) {
        return Ok(());
    }
    let message = format!("{} is in none of the scheduler's import folders", path.display());
    Err(Error::new(Kind::PermissionDenied, message).hint(format!(
        "add its folder to `import_dirs` under [scheduler] in howdah.toml, and {RESTART_HINT}; \
         `apply` keeps a copy of a small source that lies beside the pipeline file",
    )))
}
