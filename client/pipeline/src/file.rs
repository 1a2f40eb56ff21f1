//! The keys of a pipeline file, as they are written.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Duration, List, Params, ScheduleKeys, StepKeys};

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
