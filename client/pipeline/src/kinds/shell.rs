//! The `shell` step.

use std::sync::LazyLock;

use howdah_common::{Result, ShellJob, Work};
use indexmap::IndexMap;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Columns, Field, FileList, InnerStepKeys, JobInputs, JobStep, KeyProblem, KindFacts, List,
    Literal, OutputNames, ProgramCommand, StepKind, Task,
    file_entry::stored_files,
    shorthand::{or_string, string_or_map},
};

const OUTPUTS: &str = "HOWDAH_OUTPUTS";

/// A line that only writes a value, whose name is spelt out.
static WRITES_OUTPUT: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r#"^\s*(echo|printf)\s+["']?[\w.-]+=[^;&]*>\s*"?\$\{?HOWDAH_OUTPUTS\}?"?\s*$"#).ok()
});

static ASSIGNED_NAME: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"([\w.-]+)=").ok());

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
    /// Makes what the script prints a table: its tab-separated columns, and their Hive types.
    #[serde(default, skip_serializing_if = "Columns::is_empty")]
    pub columns: Columns,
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

    fn result_by_keys(&self) -> Option<bool> {
        Some(!self.columns.is_empty())
    }

    fn column_names(&self) -> Option<Vec<String>> {
        self.columns.names()
    }

    fn output_names(&self) -> OutputNames {
        let is_plain = |line: &str| WRITES_OUTPUT.as_ref().is_some_and(|it| it.is_match(line));
        let mut mentions = self.run.lines().filter(|line| line.contains(OUTPUTS)).peekable();
        if mentions.peek().is_none() || !mentions.all(is_plain) || !self.files.is_empty() {
            return OutputNames::Any;
        }
        let text = self.run.replace("\\n", " ");
        let names = ASSIGNED_NAME.iter().flat_map(|name| name.captures_iter(&text));
        let names = names.map(|found| found[1].to_owned()).collect();
        if self.run.lines().all(|line| line.trim().is_empty() || is_plain(line)) {
            OutputNames::Only(names)
        } else {
            OutputNames::Seen(names)
        }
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
        self.columns.parse().err().into_iter().collect()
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
        Ok(Work::Shell(ShellJob {
            script: self.run.clone(),
            files: inputs.files_under("files"),
            env: inputs.env,
            columns: self.columns.parse()?,
            output: (!self.columns.is_empty()).then_some(inputs.output),
        }))
    }
}
