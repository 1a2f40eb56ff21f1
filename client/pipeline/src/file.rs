//! The keys of a pipeline file, as they are written.

use std::sync::Arc;

use howdah_common::EngineChoice;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Duration, FsOperation, Jar, List, Literal, MapReduce, Params, Publish, ScheduleKeys, Shell,
    Sql, Timeout, Upload, Verify, Wait,
};

/// A Howdah pipeline.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "Howdah pipeline")]
pub struct PipelineFile {
    /// Letters, digits, `-` and `_`, starting with a letter.
    pub name: String,
    pub description: Option<String>,
    pub schedule: Option<ScheduleKeys>,
    /// Parameters and their defaults. One with no default must be given with `-p`.
    #[serde(default)]
    pub params: Params,
    /// How many steps of one run may work at once. The default is 16.
    pub max_parallel: Option<u32>,
    /// How long after its slot a run should have ended.
    pub deadline: Option<Duration>,
    #[serde(default)]
    pub alerts: List<Alert>,
    pub steps: Vec<StepKeys>,
}

/// Whom to tell about a stored pipeline's runs.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Alert {
    /// The default is all three.
    #[serde(default)]
    pub on: List<AlertEvent>,
    /// The name of a connection in `howdah.toml` that holds the URL.
    pub webhook: Option<String>,
    /// Recipients.
    #[serde(default)]
    pub email: List<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AlertEvent {
    Failure,
    Recovery,
    Deadline,
}

/// One step: a name, exactly one kind, and any of the other keys.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Step")]
pub struct StepKeys {
    /// Lower-case letters, digits and `_`, starting with a letter.
    pub name: String,
    pub description: Option<String>,
    /// The steps that come first. The default is the step above.
    pub needs: Option<List<String>>,
    /// An expression. The step is skipped when it is false.
    pub when: Option<Literal>,
    pub run_if: Option<RunIf>,
    /// A list, or an expression that gives one. The step runs once for each `item`.
    pub for_each: Option<Arc<Value>>,
    pub repeat: Option<Repeat>,
    /// How many more attempts follow a failure. The default is 0.
    pub retries: Option<u32>,
    /// The pause before the first retry, which doubles for each later one. The default is 1s.
    pub retry_delay: Option<Duration>,
    /// The longest pause between attempts. The default is 10m.
    pub max_retry_delay: Option<Duration>,
    /// For each attempt, or `none`. The default is 24h for `wait`, and none for other kinds.
    pub timeout: Option<Timeout>,
    /// A pool in `howdah.toml`, which limits how many of its steps run at once.
    pub pool: Option<String>,
    pub engine: Option<EngineChoice>,
    /// Variables for the step's programs. The values are templates.
    #[serde(default)]
    pub env: IndexMap<String, Literal>,
    /// A store path that also gets the result, replacing what is there.
    pub output: Option<String>,

    pub upload: Option<Upload>,
    pub mapreduce: Option<MapReduce>,
    pub jar: Option<Jar>,
    pub sql: Option<Sql>,
    pub shell: Option<Shell>,
    pub fs: Option<List<FsOperation>>,
    pub wait: Option<Wait>,
    pub verify: Option<Verify>,
    pub publish: Option<Publish>,
}

/// How the steps before this one must have gone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RunIf {
    #[default]
    Success,
    Failure,
    Always,
}

/// Runs the step in rounds. Each reads the round before as `previous`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Repeat {
    /// The step or store path that is `previous` in the first round.
    pub from: Option<String>,
    /// The most rounds to run.
    pub max: u32,
    /// A query over `previous` and this step's own name. The rounds end when it returns a row
    /// whose first value is not false, 0 or NULL.
    pub until: Option<String>,
    /// Fail, and not succeed, when `max` is reached before `until` holds.
    #[serde(default)]
    pub fail_at_max: bool,
}

/// What a repeated step calls the result of the round before.
pub const PREVIOUS: &str = "previous";
