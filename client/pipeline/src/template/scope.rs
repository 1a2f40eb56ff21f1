//! The values of a run, as templates know them.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use howdah_common::StorePath;
use jiff::{Timestamp, tz::TimeZone};
use serde::Serialize;

use super::{Answers, names_in};
use crate::{Params, ValueSource};

/// By group, then by name.
pub type Counters = BTreeMap<String, BTreeMap<String, i64>>;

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
    /// What was looked up when the step was cleared.
    pub found: Arc<Answers>,
    /// Set ahead of a run, when nothing is known of what steps hand on. It lists the names that get
    /// their values from there, such as `item` and `params.day`.
    pub unknown: Option<BTreeSet<String>>,
    /// Those of `params` and `item` that may hold what a step has handed on.
    pub handed_on: Vec<&'static str>,
}

/// What a template may know of another step.
#[derive(Clone, Debug, Default, Serialize)]
pub struct StepFacts {
    pub state: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<StorePath>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<u64>,
    /// This and the rest are set only for a step whose templates name them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outputs: Option<BTreeMap<String, serde_json::Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counters: Option<Counters>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Scope {
    pub(crate) fn cannot_fill_yet(&self, template: &str) -> bool {
        let Some(unknown) = &self.unknown else { return false };
        (!unknown.is_empty() || template.contains("steps"))
            && names_in(template).is_ok_and(|names| self.lacks_yet(&names))
    }

    /// Whether any of the names gets its value only in the run.
    pub(crate) fn lacks_yet(&self, names: &BTreeSet<String>) -> bool {
        let Some(unknown) = &self.unknown else { return false };
        names.iter().any(|name| match name.split('.').collect::<Vec<_>>()[..] {
            ["steps", _, source, ..] => source.parse::<ValueSource>().is_ok(),
            ["params", param, ..] => unknown.contains(&format!("params.{param}")),
            ["params"] => unknown.iter().any(|name| name.starts_with("params.")),
            [root, ..] => unknown.contains(root),
            [] => false,
        })
    }

    pub fn date(&self) -> String {
        self.zone.to_datetime(self.slot).date().to_string()
    }
}
