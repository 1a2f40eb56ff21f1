//! What is recorded of a stored pipeline.

use howdah_common::Error;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Time, slots::Pending};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct StoredPipeline {
    pub name: String,
    /// Its runs act as this user, whoever edits or starts them.
    pub owner: String,
    #[serde(skip)]
    pub version_id: String,
    pub version: i64,
    pub paused: bool,
    /// The first slot that has no run yet.
    pub next_slot: Option<Time>,
    /// How many milliseconds after its slot a run starts.
    #[serde(default)]
    pub delay_ms: i64,
    /// Where the period of `next_slot` starts, if an edit of the schedule has moved that.
    #[serde(skip)]
    pub period_start: Option<Time>,
    pub created_at: Time,
    pub updated_at: Time,
    #[serde(flatten)]
    pub details: PipelineDetails,
}

/// What lists show of the current version.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PipelineDetails {
    pub description: Option<String>,
    pub cron: Option<String>,
    /// The interval between slots, in place of `cron`.
    pub every: Option<String>,
    pub timezone: String,
    /// The pipelines whose success starts it.
    pub after: Vec<String>,
    /// Any one of them starts it, and not only all.
    pub after_any: bool,
}

impl StoredPipeline {
    pub(crate) fn missing(name: &str) -> Error {
        Error::not_found(format!("there is no stored pipeline `{name}`"))
            .hint("`howdah pipeline list` shows them, and `howdah pipeline apply FILE` stores one")
    }

    pub(crate) fn pending(&self) -> Option<Pending> {
        self.next_slot.map(|slot| Pending { slot, period_start: self.period_start })
    }

    pub(crate) fn set_pending(&mut self, pending: Option<Pending>) {
        self.next_slot = pending.map(|pending| pending.slot);
        self.period_start = pending.and_then(|pending| pending.period_start);
    }
}
