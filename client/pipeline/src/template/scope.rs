//! The values of a run, as templates know them.

use std::{collections::BTreeMap, sync::Arc};

use howdah_common::StorePath;
use jiff::{Timestamp, tz::TimeZone};
use serde::Serialize;

use crate::Params;

/// What templates can name.
#[derive(Clone, Debug)]
pub struct Scope {
    pub pipeline: String,
    pub run_id: String,
    pub zone: TimeZone,
    pub slot: Timestamp,
    pub period_start: Timestamp,
    pub params: Params,
    pub vars: Arc<Params>,
    /// The steps that the template mentions.
    pub steps: BTreeMap<String, StepFacts>,
    pub step_name: String,
    pub attempt: u32,
    /// This attempt's fresh folder.
    pub output: Option<StorePath>,
    pub item: Option<serde_json::Value>,
    pub round: Option<u32>,
    pub previous: Option<StepFacts>,
    /// One time of a `wait` step's range.
    pub time: Option<Timestamp>,
}

/// What a template may know of another step.
#[derive(Clone, Debug, Serialize)]
pub struct StepFacts {
    pub state: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<StorePath>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<u64>,
}

impl Scope {
    pub fn date(&self) -> String {
        self.zone.to_datetime(self.slot).date().to_string()
    }
}
