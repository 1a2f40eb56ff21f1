//! What is recorded of steps and attempts. These are stored as JSON, so fields are only added.

use howdah_common::{Dataset, Error, Progress};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{Display, EnumString};

use super::fingerprint::Fingerprint;
use crate::{Identity, Time};

/// The state of a run, a step or an attempt.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum State {
    #[default]
    Waiting,
    Running,
    Succeeded,
    Failed,
    Skipped,
    Cancelled,
}

impl State {
    pub fn is_finished(self) -> bool {
        !matches!(self, Self::Waiting | Self::Running)
    }
}

/// A step of a run, or one item or round of a step.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StepRecord {
    /// `load`, or `load[2]` for an item or round.
    pub name: String,
    pub state: State,
    /// Never goes back, not even at a redo, so that a request key is never used twice.
    pub attempts: u32,
    /// Since the last redo.
    pub failures: u32,
    /// Its needs have ended and its conditions hold.
    pub cleared: bool,
    /// How many items or rounds it has now.
    pub parts: usize,
    pub item: Option<Value>,
    pub started_at: Option<Time>,
    pub attempt_started_at: Option<Time>,
    pub finished_at: Option<Time>,
    /// When its next retry is due.
    pub not_before: Option<Time>,
    /// The pool in which it holds a place.
    pub pool: Option<String>,
    /// Why its running attempt is being stopped.
    pub stop: Option<Stop>,
    /// A person has asked for another attempt, should the running one fail.
    pub again: bool,
    /// Its next attempt takes over nothing that an earlier one did.
    pub starts_afresh: bool,
    /// It was skipped only because a step before it failed.
    pub blocked: bool,
    /// Why it was skipped.
    pub reason: Option<String>,
    /// Who set its state.
    pub by_hand: Option<String>,
    pub error: Option<Error>,
    pub outcome: Option<Outcome>,
    /// What its latest attempt was given, or what it was like when it was marked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<Fingerprint>,
}

impl StepRecord {
    /// True only of what version 0.1.0 recorded.
    pub(crate) fn lacks_fingerprint(&self) -> bool {
        let counts = matches!(self.state, State::Succeeded | State::Running);
        self.fingerprint.is_none() && (counts || self.by_hand.is_some())
    }

    pub fn result(&self) -> Option<&Dataset> {
        self.outcome.as_ref()?.result.as_ref()
    }
}

/// What a step becomes once its running attempt is known to be dead.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    Cancel,
    Timeout,
    Restart,
    Mark { state: State, by: String },
}

/// What an attempt that succeeded leaves behind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Outcome {
    pub result: Option<Dataset>,
    pub rows: Option<u64>,
    /// A few words for a list of steps.
    pub summary: Option<String>,
    /// Anything more, in a shape of the step's kind.
    pub details: Value,
    /// Commands that show what the step made.
    pub next_commands: Vec<String>,
    /// The copy that the step's `output` got.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Identity>,
    /// What an `fs` step's copies and moves brought where, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub copies: Vec<crate::Copied>,
    /// Which of a `publish` step's results readers did not get, and why.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub passed_over: Option<String>,
    /// Whether a round met its `until`.
    pub converged: bool,
}

impl Outcome {
    /// Whether a `publish` left any of its results in this state, such as `held`.
    pub(crate) fn has_result_that_is(&self, state: &str) -> bool {
        self.details["results"].as_array().into_iter().flatten().any(|it| it["state"] == state)
    }
}

/// How a running attempt is getting on, or how it last was.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Activity {
    /// What it waits for, such as a path or a service that is down.
    pub waiting_for: Option<String>,
    /// The gateway's id of its latest job.
    pub job_id: Option<String>,
    pub engine: Option<String>,
    pub progress: Progress,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Attempt {
    pub step: String,
    /// From 1.
    pub number: u32,
    pub state: State,
    pub started_at: Time,
    pub finished_at: Option<Time>,
    pub error: Option<Error>,
    pub outcome: Option<Outcome>,
    pub activity: Activity,
}

impl Attempt {
    /// The step's latest attempt, as it was when it started.
    pub(crate) fn running(step: &StepRecord) -> Self {
        Self {
            step: step.name.clone(),
            number: step.attempts,
            state: State::Running,
            started_at: step.attempt_started_at.unwrap_or(Time(0)),
            finished_at: None,
            error: None,
            outcome: None,
            activity: Activity::default(),
        }
    }
}
