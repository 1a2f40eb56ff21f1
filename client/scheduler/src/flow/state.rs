//! The states of runs, steps and attempts.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use crate::Time;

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

/// A step's state, with what exists only in that state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "StoredPhase", into = "StoredPhase")]
pub enum StepPhase {
    Waiting {
        retry_at: Option<Time>,
    },
    Running(RunningStep),
    Succeeded,
    Failed,
    Skipped,
    /// Skipped only because a step before it failed.
    Blocked,
    Cancelled,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RunningStep {
    /// The pool in which it holds a place.
    pub pool: Option<String>,
    /// Why its attempt is being stopped.
    pub stop: Option<Stop>,
    /// A person has asked for another attempt, should this one fail.
    pub again: bool,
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

impl StepPhase {
    pub fn state(&self) -> State {
        match self {
            Self::Waiting { .. } => State::Waiting,
            Self::Running(_) => State::Running,
            Self::Succeeded => State::Succeeded,
            Self::Failed => State::Failed,
            Self::Skipped | Self::Blocked => State::Skipped,
            Self::Cancelled => State::Cancelled,
        }
    }

    pub fn running(&self) -> Option<&RunningStep> {
        match self {
            Self::Running(running) => Some(running),
            _ => None,
        }
    }
}

impl Default for StepPhase {
    fn default() -> Self {
        State::Waiting.into()
    }
}

impl From<State> for StepPhase {
    fn from(state: State) -> Self {
        StoredPhase { state, ..StoredPhase::default() }.into()
    }
}

/// A phase as the keys of a step's JSON.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredPhase {
    state: State,
    not_before: Option<Time>,
    pool: Option<String>,
    stop: Option<Stop>,
    again: bool,
    blocked: bool,
}

impl From<StoredPhase> for StepPhase {
    fn from(StoredPhase { state, not_before, pool, stop, again, blocked }: StoredPhase) -> Self {
        match state {
            State::Waiting => Self::Waiting { retry_at: not_before },
            State::Running => Self::Running(RunningStep { pool, stop, again }),
            State::Succeeded => Self::Succeeded,
            State::Failed => Self::Failed,
            State::Skipped if blocked => Self::Blocked,
            State::Skipped => Self::Skipped,
            State::Cancelled => Self::Cancelled,
        }
    }
}

impl From<StepPhase> for StoredPhase {
    fn from(phase: StepPhase) -> Self {
        let plain = Self { state: phase.state(), ..Self::default() };
        match phase {
            StepPhase::Waiting { retry_at } => Self { not_before: retry_at, ..plain },
            StepPhase::Running(RunningStep { pool, stop, again }) => {
                Self { pool, stop, again, ..plain }
            }
            StepPhase::Blocked => Self { blocked: true, ..plain },
            StepPhase::Succeeded
            | StepPhase::Failed
            | StepPhase::Skipped
            | StepPhase::Cancelled => plain,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::StepRecord;

    #[test]
    fn a_step_is_stored_with_the_keys_that_released_versions_wrote() {
        let running = RunningStep { pool: Some("p".into()), stop: Some(Stop::Cancel), again: true };
        for (keys, phase) in [
            (json!({}), StepPhase::Waiting { retry_at: None }),
            (
                json!({"not_before": "1970-01-01T00:00:01.000Z"}),
                StepPhase::Waiting { retry_at: Some(Time(1000)) },
            ),
            (
                json!({"state": "running", "pool": "p", "stop": "cancel", "again": true}),
                StepPhase::Running(running),
            ),
            (json!({"state": "skipped"}), StepPhase::Skipped),
            (json!({"state": "skipped", "blocked": true}), StepPhase::Blocked),
        ] {
            let mut stored = json!({
                "name": "a", "state": "waiting", "attempts": 1, "failures": 0, "cleared": true,
                "parts": 0, "item": null, "started_at": null, "attempt_started_at": null,
                "finished_at": null, "not_before": null, "pool": null, "stop": null,
                "again": false, "starts_afresh": false, "blocked": false, "reason": null,
                "by_hand": null, "error": null, "outcome": null,
            });
            let Value::Object(keys) = keys else { unreachable!() };
            stored.as_object_mut().unwrap().extend(keys);
            let record: StepRecord = serde_json::from_str(&stored.to_string()).unwrap();
            assert_eq!(record.phase, phase);
            assert_eq!(serde_json::to_value(record).unwrap(), stored);
        }
    }
}
