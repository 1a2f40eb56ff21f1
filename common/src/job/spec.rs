//! A job as it is submitted: its work, and how that is to be run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use super::work::Work;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobSpec {
    /// For people; shown in lists and on YARN.
    pub name: String,
    #[serde(default)]
    pub engine: EngineChoice,
    /// Counted from the job's start, across restarts of the gateway.
    #[serde(default)]
    pub timeout_ms: Option<u64>,
    pub work: Work,
}

impl JobSpec {
    pub fn new(name: impl Into<String>, work: Work) -> Self {
        Self { name: name.into(), engine: EngineChoice::Auto, timeout_ms: None, work }
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum EngineChoice {
    /// The cluster where one is configured for this kind of work, else embedded.
    #[default]
    Auto,
    Embedded,
    Cluster,
}
