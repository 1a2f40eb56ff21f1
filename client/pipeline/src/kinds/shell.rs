//! The `shell` step.

use howdah_common::{Result, ShellJob, Work};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Field, FileList, InnerStepKeys, JobInputs, JobStep, KeyProblem, KindFacts, List, Literal,
    ProgramCommand, StepKind, Task,
    file_entry::stored_files,
    shorthand::{or_string, string_or_map},
};

/// Runs a script with `sh` on the gateway's machine, in a fresh folder.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(remote = "Self", deny_unknown_fields)]
#[schemars(transform = or_string)]
#[schemars(extend("x-first" = ["run", "files"], "x-main" = "run"))]
pub struct Shell {
    /// The script. It is not a template.
    pub run: String,
    /// Files and folders for its working folder.
    #[serde(default)]
    pub files: List<String>,
    /// The same as the step's `env`.
    #[serde(default)]
    pub env: IndexMap<String, Literal>,
}

string_or_map!(Shell, "a script, or a map with `run`", |run| Shell { run, ..Default::default() });

impl StepKind for Shell {
    fn about() -> KindFacts {
        KindFacts { summary: "Run a shell script", leaves_result: false, data_key: None }
    }

    fn task(&self) -> Task<'_> {
        Task::Job(self)
    }

    fn take_step_keys(&mut self) -> InnerStepKeys {
        InnerStepKeys { output: None, env: std::mem::take(&mut self.env) }
    }

    fn fields(&mut self) -> Vec<Field<'_>> {
        stored_files("files", &mut self.files).collect()
    }

    fn problems(&self) -> Vec<KeyProblem> {
        if self.run.trim().is_empty() {
            return vec![
                KeyProblem::new("run", "the script is empty").hint("give a command to run"),
            ];
        }
        Vec::new()
    }
}

impl JobStep for Shell {
    fn runs_programs(&self) -> bool {
        true
    }

    fn may_change_any_file(&self) -> bool {
        true
    }

    fn files(&self) -> Vec<FileList<'_>> {
        vec![FileList::new("files", &self.files)]
    }

    fn commands(&self) -> Vec<ProgramCommand<'_>> {
        vec![ProgramCommand { key: "run", text: &self.run, is_for_a_shell: true }]
    }

    fn outline(&self) -> Work {
        Work::Shell(ShellJob { script: ":".into(), ..Default::default() })
    }

    fn work(&self, inputs: JobInputs) -> Result<Work> {
        let files = inputs.files_under("files");
        Ok(Work::Shell(ShellJob { script: self.run.clone(), env: inputs.env, files }))
    }
}
