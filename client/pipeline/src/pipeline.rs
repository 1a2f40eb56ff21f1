//! A checked pipeline, and what can be asked of it.

use std::{collections::HashMap, sync::Arc};

use howdah_common::{Error, Result};

use crate::{Frame, KeyProblem, PipelineFile, Problems, Schedule, Step, did_you_mean, yaml};

/// A pipeline whose keys, names and order have been checked.
#[derive(Clone, Debug)]
pub struct Pipeline {
    /// The keys above the steps. Its own `steps` is empty.
    pub file: PipelineFile,
    pub schedule: Schedule,
    /// The file's own, and then those of the files that it calls.
    pub steps: Vec<Step>,
    pub source: String,
    pub(crate) positions: HashMap<String, usize>,
    pub(crate) frames: Vec<Frame>,
    /// Set if it calls other files.
    pub(crate) as_written: Option<Arc<Self>>,
}

impl Pipeline {
    pub fn name(&self) -> &str {
        &self.file.name
    }

    pub fn position(&self, step: &str) -> Option<usize> {
        self.positions.get(step).copied()
    }

    /// As [`Self::position`], for a name that a person gave.
    pub fn find(&self, step: &str) -> Result<usize> {
        self.position(step).ok_or_else(|| {
            let message = format!("pipeline `{}` has no step `{step}`", self.name());
            Error::invalid(message).hint(did_you_mean(
                step,
                self.listed().into_iter().map(|at| self.steps[at].name.as_str()),
            ))
        })
    }

    /// The pipelines that it waits for or follows, each with its key in the file.
    pub fn upstreams(&self) -> Vec<(String, &str)> {
        let after = self.schedule.after.names();
        let mut found: Vec<_> = after.map(|name| ("schedule.after".to_owned(), &**name)).collect();
        for (at, step) in self.steps.iter().enumerate() {
            if let Some(wait) = step.wait() {
                let key = format!("steps.{at}.wait.pipeline");
                found.extend(wait.pipeline.iter().map(|name| (key.clone(), &**name)));
            }
        }
        found
    }

    /// Gives problems, whose keys start at the top of the file, their lines and columns.
    pub fn locate(&self, problems: Vec<KeyProblem>) -> Problems {
        let problems = problems.into_iter().take(crate::limits::MOST_PROBLEMS);
        yaml::locate(&self.source, problems.map(|problem| self.lift(problem)).collect())
    }

    /// The parameters that start an upload's `from`, and so are local paths.
    pub fn path_params(&self) -> Vec<String> {
        self.as_written().steps.iter().filter_map(|step| step.upload()?.leading_param()).collect()
    }

    /// Gives its steps other names, which need not be ones that a file could have.
    pub fn rename_steps(&mut self, names: impl IntoIterator<Item = String>) {
        self.steps.iter_mut().zip(names).for_each(|(step, name)| step.keys.name = name);
        self.positions = self.steps.iter().map(|step| step.name.clone()).zip(0..).collect();
    }
}
