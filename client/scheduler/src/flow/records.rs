//! What is recorded of steps and attempts. These are stored as JSON, so fields are only added.

use std::sync::Arc;

use howdah_common::{Dataset, Error, Progress};
use howdah_pipeline::Answers;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Fingerprint, Outcome, State, StepPhase, Stop};
use crate::Time;

/// A step of a run, or one item or round of a step.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StepRecord {
    /// `load`, or `load[2]` for an item or round.
    pub name: String,
    #[serde(flatten)]
    pub phase: StepPhase,
    /// Never goes back, not even at a redo, so that a request key is never used twice.
    pub attempts: u32,
    /// Since the last redo.
    pub failures: u32,
    /// Its needs have ended and its conditions hold.
    pub cleared: bool,
    /// How many items or rounds it has now.
    pub parts: usize,
    pub item: Option<Value>,
    /// Those of the call that it has opened.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub call_items: Vec<Value>,
    /// What was looked up to clear it. A retry keeps that, and only a fresh start looks again.
    #[serde(skip_serializing_if = "Answers::is_empty")]
    pub found: Arc<Answers>,
    pub started_at: Option<Time>,
    pub attempt_started_at: Option<Time>,
    pub finished_at: Option<Time>,
    /// Its next attempt takes over nothing that an earlier one did.
    pub starts_afresh: bool,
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
    pub fn state(&self) -> State {
        self.phase.state()
    }

    /// Why its running attempt is being stopped.
    pub fn stop(&self) -> Option<&Stop> {
        self.phase.running()?.stop.as_ref()
    }

    /// The pool in which it holds a place.
    pub fn pool(&self) -> Option<&str> {
        self.phase.running()?.pool.as_deref()
    }

    /// When its next retry is due.
    pub fn retry_at(&self) -> Option<Time> {
        match self.phase {
            StepPhase::Waiting { retry_at } => retry_at,
            _ => None,
        }
    }

    pub fn is_blocked(&self) -> bool {
        self.phase == StepPhase::Blocked
    }

    /// Only a running step has an attempt to stop.
    pub(super) fn set_stop(&mut self, stop: Option<Stop>) {
        if let StepPhase::Running(running) = &mut self.phase {
            running.stop = stop;
        }
    }

    /// True only of what version 0.1.0 recorded.
    pub(crate) fn lacks_fingerprint(&self) -> bool {
        let counts = matches!(self.state(), State::Succeeded | State::Running);
        self.fingerprint.is_none() && (counts || self.by_hand.is_some())
    }

    /// True only in a forecast, which takes steps to succeed and cannot know what they leave.
    pub(super) fn is_assumed(&self) -> bool {
        let has_ended_itself = self.outcome.is_some() || self.finished_at.is_some();
        self.state() == State::Succeeded && !has_ended_itself
    }

    pub fn result(&self) -> Option<&Dataset> {
        self.outcome.as_ref()?.result.as_ref()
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

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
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
