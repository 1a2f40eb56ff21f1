//! What a list can be asked for.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{State, Time};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PipelineQuery {
    /// Part of the name, in any letter case.
    pub search: Option<String>,
    pub paused: Option<bool>,
    /// `failed` and `succeeded` go by its latest slot to have done either. `waiting` and `running`
    /// list those that have such a run.
    pub state: Option<State>,
    /// Lists those with a coming slot, soonest first, on one page. The default is by name.
    pub upcoming: bool,
    /// How many of each one's runs to include, up to 30. The default is 1.
    pub runs: Option<u32>,
    pub cursor: Option<String>,
    pub limit: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PageQuery {
    pub cursor: Option<String>,
    pub limit: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SlotQuery {
    /// A time or date, in the pipeline's zone unless it says otherwise. The default is now.
    pub after: Option<String>,
    /// Up to 1,000. The default is 5.
    pub count: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RunQuery {
    pub pipeline: Option<String>,
    pub state: Option<State>,
    /// Only runs that are past their deadline, and have not ended.
    pub late: bool,
    /// Only runs that have changed since then.
    pub since: Option<Time>,
    /// The first slot to list.
    pub from: Option<Time>,
    /// The last slot to list.
    pub to: Option<Time>,
    pub cursor: Option<String>,
    pub limit: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ActionQuery {
    pub pipeline: Option<String>,
    /// A run's id.
    pub run: Option<String>,
    pub cursor: Option<String>,
    pub limit: Option<u32>,
}
