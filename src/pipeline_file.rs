//! A pipeline file on this machine: its problems, its parameters, and the files that it uploads.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use clap::Args;
use console::{StyledObject, style};
use howdah_common::{Context as _, Error, Kind, Result, StorePath};
use howdah_pipeline::{Action, Flaw, Params, Pipeline, Problem, Problems, Rehearsed};
use howdah_scheduler::{
    Bundle, Content, MAX_BUNDLE_BYTES, Remote, Settings, Time,
    api::Me,
    local::{self, LocalFile, Source},
    part_name,
};
use indicatif::{HumanBytes, ProgressBar};

use crate::{
    context::{Context, settings_of},
    output::plain,
    signals::Interrupts,
};

/// The largest upload source that `apply` keeps a copy of.
const SMALL_SOURCE_BYTES: u64 = 16 << 20;

pub struct PipelineFile {
    pub path: PathBuf,
    pub bundle: Bundle,
    pub pipeline: Pipeline,
}

/// An upload step's local files.
struct Upload {
    /// The step, or one of its items.
    name: String,
    source: Source,
    position: usize,
}

impl PipelineFile {
    pub fn read(path: &Path) -> Result<Self> {
        let mut bundle = Bundle::read(path)?;
        match bundle.gather() {
            Ok(pipeline) => {
                print_warnings(path, &bundle.source, &pipeline.warnings());
                Ok(Self { path: path.into(), bundle, pipeline })
            }
            Err(problems) => Err(refuse(path, &bundle.source, &problems)),
        }
    }

    pub fn rehearse(
        &self,
        settings: &Settings,
        params: Params,
        slot: Time,
    ) -> Result<Vec<Rehearsed>> {
        settings.rehearse(&self.pipeline, params, slot).map_err(|problems| self.refuse(&problems))
    }

    pub fn refuse(&self, problems: &Problems) -> Error {
        refuse(&self.path, &self.bundle.source, problems)
    }

    fn uploads(&self, steps: &[Rehearsed]) -> Result<Vec<Upload>> {
        let mut uploads = Vec::new();
        for Rehearsed { position, part, step } in steps {
            if let Some(step) = step
                && let Action::Upload(upload) = &step.action
            {
                let name =
                    part.map_or(step.name.clone(), |part| part_name(&step.name, part as usize));
                uploads.push(Upload {
                    name,
                    source: Source::new(&self.bundle.folder(), &upload.from)?,
                    position: *position,
                });
            }
        }
        Ok(uploads)
    }

    fn list(&self, upload: &Upload) -> Result<Vec<LocalFile>> {
        upload.source.list().map_err(|error| {
            // The path is right, and it is the data that the step refuses.
            if error.kind == Kind::Unsupported {
                return error.context(format!("step `{}`", upload.name));
            }
            let flaw = Flaw::from_error(format!("steps.{}.upload.from", upload.position), error);
            self.refuse(&self.pipeline.locate(vec![flaw]))
        })
    }

    /// What each upload's files are like now, by step. One whose files have gone is left out.
    pub fn source_marks(&self, steps: &[Rehearsed]) -> Result<BTreeMap<String, String>> {
        let mark = |upload: Upload| Some((upload.name, upload.source.mark().ok()?));
        Ok(self.uploads(steps)?.into_iter().filter_map(mark).collect())
    }

    /// Adds to the bundle each small source that lies in the file's folder, and says which.
    pub fn keep_small_sources(
        &mut self,
        settings: &Settings,
        given: &Params,
    ) -> Result<Vec<String>> {
        const OVER_A_YEAR_MILLIS: i64 = 400 * 86_400_000 + 3_661_000;
        let (params, folder) = (self.pipeline.params_with(given)?, self.bundle.folder());
        let steps = settings.rehearse_ahead(&self.pipeline, params.clone());
        let uploads = self.uploads(&steps.map_err(|problems| self.refuse(&problems))?)?;
        // A path that changes with the slot cannot be copied ahead of time.
        let later = settings.rehearse(
            &self.pipeline,
            params,
            Time::now().whole_second() + OVER_A_YEAR_MILLIS,
        );
        let later = self.uploads(&later.unwrap_or_default())?;
        let varies = |now: &Upload| {
            later.iter().any(|later| later.name == now.name && later.source != now.source)
        };
        let mut notes = Vec::new();
        for upload in uploads
            .iter()
            .filter(|upload| upload.source.root.starts_with(&folder) && !varies(upload))
        {
            let Ok(files) = upload.source.list() else { continue };
            let bytes: u64 = files.iter().map(|file| file.length).sum();
            if bytes > SMALL_SOURCE_BYTES || self.bundle.size() + bytes as usize > MAX_BUNDLE_BYTES
            {
                continue;
            }
            for file in &files {
                let content = std::fs::read(&file.path)
                    .context(|| format!("cannot read {}", file.path.display()))?;
                let key = file.path.strip_prefix(&folder).unwrap_or(&file.path).to_string_lossy();
                self.bundle.files.insert(key.into(), Content(content));
            }
            let (root, size) = (upload.source.root.display(), HumanBytes(bytes));
            notes.push(format!(
                "Step `{}` keeps a copy of {root} ({size}); apply again when it changes.",
                upload.name
            ));
        }
        Ok(notes)
    }
}

fn refuse(path: &Path, source: &str, problems: &Problems) -> Error {
    print_problems(path, source, problems);
    Error::invalid(format!("nothing was done, since {} is not valid", path.display()))
}

pub fn print_problems(path: &Path, source: &str, problems: &Problems) {
    print_located(path, source, problems, &style("error:").for_stderr().red().bold());
}

pub fn print_warnings(path: &Path, source: &str, warnings: &Problems) {
    print_located(path, source, warnings, &style("warning:").for_stderr().yellow().bold());
}

fn print_located(path: &Path, source: &str, problems: &Problems, label: &StyledObject<&str>) {
    const WIDEST_SHOWN: usize = 200;
    for Problem { line, column, message, hint, .. } in &problems.0 {
        errln!("{}:{line}:{column}: {label} {}", path.display(), plain(message));
        let text = source.trim_start_matches('\u{feff}').lines().nth(*line as usize - 1);
        if let Some(text) = text.filter(|text| !text.trim().is_empty() && text.len() < WIDEST_SHOWN)
        {
            let before: String = text.chars().take(*column as usize - 1).collect();
            let indent =
                " ".repeat(console::measure_text_width(&plain(&before).replace('\t', " ")));
            errln!("{line:>5} │ {}\n      │ {indent}^", plain(text).replace('\t', " "));
        }
        if let Some(hint) = hint {
            errln!("{} {}", style("hint:").for_stderr().cyan().bold(), plain(hint));
        }
    }
}

#[derive(Args)]
pub struct ParamOptions {
    /// Set a parameter; a list is written a,b,c
    #[arg(short = 'p', long = "param", value_name = "NAME=VALUE", value_parser = split_param)]
    params: Vec<(String, String)>,
}

fn split_param(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.trim().into(), value.into()))
        .ok_or("write it as NAME=VALUE")
}

impl ParamOptions {
    pub fn for_pipeline(&self, pipeline: &Pipeline) -> Result<Params> {
        let paths: Vec<_> = pipeline.steps.iter().filter_map(|step| step.leading_param()).collect();
        let params = self.with_paths(&paths)?;
        pipeline.check_params(&params)?;
        Ok(params)
    }

    /// The parameters named in `paths` are local paths, relative to the working folder.
    pub fn with_paths(&self, paths: &[String]) -> Result<Params> {
        let mut params = Params::new();
        for (name, value) in &self.params {
            let value = match paths.contains(name) && !value.is_empty() {
                true => std::path::absolute(value)?.to_string_lossy().into(),
                false => value.clone(),
            };
            let earlier = params.insert(name.clone(), value.as_str().into());
            if earlier.is_some_and(|earlier| earlier != value) {
                return Err(Error::invalid(format!("parameter `{name}` is given two values"))
                    .hint(format!("give it once; a list is written `-p {name}=a,b`")));
            }
        }
        Ok(params)
    }
}

/// Puts local files in the store, for a run that is about to start.
pub struct Uploader<'a> {
    context: &'a Context,
    folder: StorePath,
    pub user: String,
    /// The scheduler's own `vars` and `pools`, which may not be this home's.
    pub settings: Settings,
}

type Sources = BTreeMap<String, StorePath>;

impl<'a> Uploader<'a> {
    pub async fn new(context: &'a Context, scheduler: &Remote) -> Result<Self> {
        let me: Me = scheduler.get(&["me"], &()).await?;
        let settings = settings_of(&me);
        Ok(Self { context, folder: me.upload_folder, user: me.caller.user, settings })
    }

    pub async fn send(
        &self,
        file: &PipelineFile,
        steps: &[Rehearsed],
        interrupts: &mut Interrupts,
    ) -> Result<Sources> {
        let (mut sources, mut batches) = (Sources::new(), Vec::new());
        for upload in file.uploads(steps)? {
            let folder = self.folder.join(&howdah_scheduler::db::new_id())?;
            batches.push((file.list(&upload)?, folder.clone(), upload.name.clone()));
            sources.insert(upload.name, folder);
        }
        let bar = ProgressBar::new_spinner();
        let send_all = async {
            for (files, folder, name) in &batches {
                let size = HumanBytes(files.iter().map(|file| file.length).sum());
                bar.set_message(format!("{name}: uploading {size}"));
                bar.enable_steady_tick(std::time::Duration::from_millis(120));
                local::upload(&self.context.gateway_of_scheduler().await?, files, folder).await?;
            }
            Ok(())
        };
        let sent = tokio::select! {
            sent = send_all => sent,
            () = interrupts.next() => Err(Error::new(Kind::Cancelled, "interrupted before the run started")),
        };
        bar.finish_and_clear();
        self.take_back_if_refused(&sources, sent).await.map(|()| sources)
    }

    /// After an outage the run may have started all the same, and the files stay.
    pub async fn take_back_if_refused<T>(&self, sources: &Sources, answer: Result<T>) -> Result<T> {
        if answer.as_ref().is_err_and(|error| error.kind != Kind::Unavailable) {
            for folder in sources.values() {
                let _ = self.context.gateway_of_scheduler().await?.delete(folder, true).await;
            }
        }
        answer
    }
}
