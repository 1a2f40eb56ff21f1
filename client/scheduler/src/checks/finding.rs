//! What checks find, as it is stored and as the API shows it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Time;

/// What one check found.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Finding")]
pub struct CheckFinding {
    /// Such as `rows` or `unique(word)`.
    pub name: String,
    pub level: CheckLevel,
    pub passed: bool,
    pub expected: String,
    pub actual: String,
    /// The number that was measured: of rows, of offending rows, or a sum.
    pub value: Option<f64>,
    /// That number with every digit, for a sum of integers or decimals.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exact: Option<String>,
    /// A few offending rows, each the text of a JSON object.
    pub samples: Vec<String>,
}

/// What a check does to its step when it does not pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Level")]
pub enum CheckLevel {
    Fail,
    Warn,
}

/// Give `pipeline`, `run_id` or both.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CheckQuery {
    pub pipeline: Option<String>,
    pub run_id: Option<String>,
    pub step: Option<String>,
    /// A check's name, such as `rows`.
    pub name: Option<String>,
    /// 1,000 unless given, and at most 10,000.
    pub limit: Option<u32>,
}

/// A finding, and when it was made.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Measurement {
    pub run_id: String,
    pub step: String,
    pub attempt: i64,
    pub slot: Time,
    #[serde(flatten)]
    pub finding: CheckFinding,
}
