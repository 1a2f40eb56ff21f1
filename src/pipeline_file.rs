//! A pipeline file on this machine, and the local files that its steps upload.
//!
//! Invariant: a command compiles a file once. For a run it also fills in the steps once, to find
//! the files to send and to show problems with their lines. The scheduler cannot trust a client, so
//! it checks again.

use std::path::{Path, PathBuf};

use howdah_common::{Context, Error, Kind, Result};
use howdah_pipeline::{DryRunStep, KeyProblem, Params, Pipeline, Problems};
use howdah_scheduler::{
    Bundle, FileContent, MAX_BUNDLE_BYTES, SchedulerSetup, Time,
    local::{LocalFile, UploadSource},
    part_name,
};
use indicatif::HumanBytes;

use crate::problems::{print_problems, print_warnings};

/// The largest upload source that `apply` keeps a copy of.
const SMALL_SOURCE_BYTES: u64 = 16 << 20;

pub struct LoadedPipeline {
    pub path: PathBuf,
    pub bundle: Bundle,
    pub pipeline: Pipeline,
}

/// An upload step's local files.
pub struct LocalUpload {
    /// The step, or one of its items.
    pub name: String,
    pub step: String,
    pub source: UploadSource,
    /// The step's place in the pipeline.
    pub position: usize,
}

impl LoadedPipeline {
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

    /// Checks every step for a run at `slot`, and gives those that upload, filled in.
    pub fn upload_steps(
        &self,
        settings: &SchedulerSetup,
        params: Params,
        slot: Time,
    ) -> Result<Vec<DryRunStep>> {
        let steps = settings.dry_run_uploads(&self.pipeline, params, slot);
        steps.map_err(|problems| self.refuse(&problems))
    }

    pub fn refuse(&self, problems: &Problems) -> Error {
        refuse(&self.path, &self.bundle.source, problems)
    }

    pub fn uploads(&self, steps: &[DryRunStep]) -> Result<Vec<LocalUpload>> {
        let mut uploads = Vec::new();
        for DryRunStep { position, name, part, step } in steps {
            if let Some(step) = step
                && let Some(upload) = step.upload()
            {
                uploads.push(LocalUpload {
                    name: part.map_or(name.clone(), |part| part_name(name, part as usize)),
                    step: name.clone(),
                    source: UploadSource::new(&self.bundle.folder(), &upload.from)?,
                    position: *position,
                });
            }
        }
        Ok(uploads)
    }

    pub fn list(&self, upload: &LocalUpload) -> Result<Vec<LocalFile>> {
        upload.source.list().map_err(|error| {
            // The path is right, and it is the data that the step refuses.
            if error.kind == Kind::Unsupported {
                return error.context(format!("step `{}`", upload.name));
            }
            let problem =
                KeyProblem::from_error(format!("steps.{}.upload.from", upload.position), error);
            self.refuse(&self.pipeline.locate(vec![problem]))
        })
    }

    /// Adds to the bundle each small source that lies in the file's folder, and says which.
    pub fn keep_small_sources(
        &mut self,
        settings: &SchedulerSetup,
        given: &Params,
    ) -> Result<Vec<String>> {
        let folder = self.bundle.folder();
        let mut notes = Vec::new();
        for upload in self.steady_uploads(settings, given)? {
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
                self.bundle.files.insert(key.into(), FileContent(content));
            }
            notes.push(format!(
                "Step `{}` keeps a copy of {} ({}); apply again when it changes.",
                upload.name,
                upload.source.root.display(),
                HumanBytes(bytes)
            ));
        }
        Ok(notes)
    }

    /// Those in the file's folder whose paths do not change with the slot.
    fn steady_uploads(
        &self,
        settings: &SchedulerSetup,
        given: &Params,
    ) -> Result<Vec<LocalUpload>> {
        const OVER_A_YEAR_MILLIS: i64 = 400 * 86_400_000 + 3_661_000;
        let params = self.pipeline.params_with(given)?;
        let steps = settings.dry_run_ahead(&self.pipeline, params.clone());
        let mut uploads = self.uploads(&steps.map_err(|problems| self.refuse(&problems))?)?;
        let folder = self.bundle.folder();
        uploads.retain(|upload| upload.source.root.starts_with(&folder));
        if uploads.is_empty() {
            return Ok(uploads);
        }
        let later_slot = Time::now().whole_second() + OVER_A_YEAR_MILLIS;
        let later = settings.dry_run_uploads(&self.pipeline, params, later_slot);
        let later = self.uploads(&later.unwrap_or_default())?;
        let varies = |now: &LocalUpload| {
            later.iter().any(|later| later.name == now.name && later.source != now.source)
        };
        uploads.retain(|upload| !varies(upload));
        Ok(uploads)
    }
}

fn refuse(path: &Path, source: &str, problems: &Problems) -> Error {
    print_problems(path, source, problems);
    Error::invalid(format!("nothing was done, since {} is not valid", path.display()))
}
