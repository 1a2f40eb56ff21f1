//! The checks of `verify` steps: planned as SQL, judged, and kept with their runs.

mod judge;
mod plan;
mod records;
mod ties;

pub(crate) use judge::{Measure, judge, report};
pub(crate) use plan::{Check, Test, plan};
pub use records::{CheckQuery, Measurement};
pub(crate) use records::{baseline, measurements, record};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use ties::{Copied, CopySource, Identity};
pub(crate) use ties::{Guard, RunData};

/// What one check found.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// Such as `rows` or `unique(word)`.
    pub name: String,
    pub level: Level,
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
pub enum Level {
    Fail,
    Warn,
}
