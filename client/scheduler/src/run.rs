//! What is recorded of a run. `RunDetails` is stored as JSON, so its fields are only added.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use howdah_common::{Error, Result, Role, StorePath};
use howdah_pipeline::Params;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use crate::{State, Time};

#[derive(Clone, Debug)]
pub struct Run {
    pub id: String,
    pub pipeline: String,
    pub owner: String,
    /// False for a run of a file, by `howdah run`.
    pub is_stored: bool,
    pub version_id: String,
    pub version: Option<i64>,
    pub slot: Time,
    pub period_start: Time,
    pub cause: Cause,
    pub state: State,
    pub lane: Lane,
    pub holder: Option<String>,
    pub epoch: i64,
    pub revision: i64,
    pub created_at: Time,
    pub started_at: Option<Time>,
    pub finished_at: Option<Time>,
    pub deadline_at: Option<Time>,
    pub is_late: bool,
    /// It stops early, or a mark or a hold has kept it from publishing.
    pub is_partial: bool,
    /// The last word on its slot, which stays while it is redone.
    pub verdict: Option<RunVerdict>,
    /// It was missed, so `overlap` leaves it alone.
    pub is_caught_up: bool,
    /// Why it does no work just now.
    pub idle_reason: Option<String>,
    pub request_key: Option<String>,
    pub files: FolderState,
    pub details: RunDetails,
}

/// The runs of a pipeline that are in one lane share a limit on how many go at once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lane {
    /// Under the schedule's `max_active` and `overlap`.
    Schedule,
    /// That of one backfill, one redo of a range, or one run of a file.
    Named(String),
}

/// A named lane that brings its own limit.
#[derive(Clone)]
pub(crate) struct LimitedLane {
    pub name: String,
    pub limit: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum RunVerdict {
    Failed,
    /// With all of its steps, and its results published.
    Succeeded,
}

/// The time that a slot's run covers: after `start`, and up to the slot itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Period {
    pub start: Time,
    pub slot: Time,
}

/// What started a run.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display, EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Cause {
    Schedule,
    /// Another pipeline's success.
    Upstream,
    Backfill,
    Manual,
}

impl Cause {
    /// Whether nobody asked for the run.
    pub(crate) fn is_automatic(self) -> bool {
        matches!(self, Self::Schedule | Self::Upstream)
    }
}

/// What retention has done with a run's folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum FolderState {
    Kept,
    Removing,
    /// It could not all be removed. Its results count as gone, and retention tries again.
    Stuck,
    Removed,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RunDetails {
    /// The values given for this run, over its version's.
    pub params: Params,
    /// The variables that it started with, until it ends. A restart may bring others.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vars: Option<Arc<Params>>,
    /// Its pipeline's zone, by its IANA name.
    pub timezone: Option<String>,
    pub folder: Option<StorePath>,
    /// The last step to run.
    pub until: Option<String>,
    /// Leaves out `publish` steps, since a stored pipeline owns their results.
    pub withhold_results: bool,
    /// Where a command put each upload's files, by step.
    pub sources: BTreeMap<String, StorePath>,
    /// What those files were like on the command's machine, by step.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub source_marks: BTreeMap<String, String>,
    /// The limit of its lane, unless that is the schedule's.
    pub lane_limit: Option<u32>,
    pub requested_by: Option<String>,
    /// Those of the token that last set it going, if a person did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub roles: Option<BTreeSet<Role>>,
    /// Who let its results replace those of a later slot.
    pub forced_by: Option<String>,
    pub cancelling: bool,
    /// It goes back to waiting once its attempts have stopped, since a run that it read is redone.
    pub gives_way: bool,
    /// A person has let it publish past its checks.
    pub is_overruled: bool,
    /// How many plans have been carried out on it.
    pub plans: u32,
    /// Why it was skipped or cancelled.
    pub reason: Option<String>,
    pub error: Option<Error>,
    /// Why an `optional` step failed: the first, if several did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tolerated: Option<Error>,
    /// Which results readers did not get from it, and why.
    pub passed_over: Option<String>,
}

impl Run {
    pub(crate) fn missing(name: &str) -> Error {
        Error::not_found(format!("there is no run `{name}`")).hint("`howdah status` lists runs")
    }

    /// Of a slot's runs, the one that last did all its steps, or is about to, ranks highest.
    pub(crate) fn standing(&self) -> impl Ord + use<> {
        let has_run = self.state != State::Skipped;
        (self.details.until.is_none(), has_run, !self.state.is_finished(), self.finished_at)
    }

    pub(crate) fn join_lane(&mut self, lane: &LimitedLane) {
        self.lane = Lane::Named(lane.name.clone());
        self.details.lane_limit = Some(lane.limit);
    }

    /// Whether others may build on it.
    pub(crate) fn is_whole_success(&self) -> bool {
        self.state == State::Succeeded && !self.is_partial
    }

    /// `NAME@SLOT`.
    pub(crate) fn label(&self) -> String {
        format!("{}@{}", self.pipeline, self.slot.in_zone(&self.zone()))
    }

    pub(crate) fn zone(&self) -> TimeZone {
        let named = self.details.timezone.as_deref().and_then(|name| TimeZone::get(name).ok());
        named.unwrap_or(TimeZone::UTC)
    }

    /// The store folder that holds its results.
    pub fn folder(&self) -> Result<&StorePath> {
        self.details.folder.as_ref().ok_or_else(|| Error::internal("the run has no folder"))
    }
}
