//! What "Failing", "Waiting" and "Running" mean. Every list, count and filter takes them from here.

use super::{HELD, run_order::FROM_HOLDING_BACK, runs::IS_HELD_BY_PAUSE};
use crate::{State, Time};

/// True of a row of `runs` that is past its deadline, and has not ended.
pub(crate) const RUN_IS_LATE: &str = "state IN ('waiting', 'running') AND is_late = 1";

/// The state that a row of `runs` is listed under. It is running only while a step is at work.
pub(crate) fn listed_state() -> String {
    format!(
        "(CASE WHEN runs.state <> 'running' THEN runs.state \
         WHEN NOT {HELD} THEN CASE WHEN runs.is_stored = 1 THEN 'waiting' ELSE 'failed' END \
         WHEN runs.idle_reason IS NOT NULL THEN 'waiting' ELSE 'running' END)"
    )
}

/// True of a row of `runs` that is listed under `state`.
pub(crate) fn run_is(state: State) -> String {
    match state {
        State::Failed | State::Waiting | State::Running => {
            format!("runs.state IN ('{state}', 'running') AND {} = '{state}'", listed_state())
        }
        // Most runs succeed, so the newest are found sooner by age than by the index of states.
        State::Succeeded => "runs.state || '' = 'succeeded'".into(),
        State::Skipped | State::Cancelled => format!("runs.state = '{state}'"),
    }
}

/// What keeps a waiting row of `runs` from starting, other than its turn.
pub(crate) fn start_obstacle() -> String {
    format!(
        "(CASE WHEN runs.state = 'waiting' THEN COALESCE(\
         (SELECT 'waits for run ' || first.id || ' of ' || first.pipeline \
         || ' (' || first.state || ')' \
         {FROM_HOLDING_BACK} ORDER BY first.slot, first.id LIMIT 1), \
         (SELECT 'waits for its pipeline to be resumed' FROM pipelines \
         WHERE pipelines.name = runs.pipeline AND paused = 1 AND {IS_HELD_BY_PAUSE})) END)"
    )
}

/// A column of the run that has the last word on a row of `pipelines`: that of its latest slot to
/// have failed or wholly succeeded. Queued runs, partial ones and older slots do not change it.
pub(crate) fn last_word(column: &str) -> String {
    format!(
        "(SELECT {column} FROM runs WHERE runs.pipeline = pipelines.name AND verdict IS NOT NULL \
         AND is_stored = 1 AND slot <= {} ORDER BY slot DESC, runs.updated_at DESC LIMIT 1)",
        Time::now().0 / MINUTE * MINUTE + MINUTE
    )
}

/// The time is rounded up to it, so that a statement stays the same for a while.
const MINUTE: i64 = 60_000;

/// True of a row of `pipelines` that is listed under `state`. It can be under several.
pub(crate) fn pipeline_is(state: State) -> String {
    match state {
        State::Failed | State::Succeeded => format!("{} = '{state}'", last_word("verdict")),
        State::Waiting | State::Running => {
            format!("name IN (SELECT pipeline FROM runs WHERE is_stored = 1 AND {})", run_is(state))
        }
        State::Skipped | State::Cancelled => format!(
            "(SELECT state FROM runs WHERE runs.pipeline = pipelines.name AND is_stored = 1 \
             ORDER BY created_at DESC, slot DESC, id DESC LIMIT 1) = '{state}'"
        ),
    }
}
