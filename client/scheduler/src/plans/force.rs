//! Which of a run's `publish` steps a force lets through, and which checks it overrules.

use std::collections::BTreeSet;

use howdah_common::{Error, Kind, Result, StorePath};
use howdah_pipeline::Publish;

use super::{RunPlan, RunSnapshot};
use crate::{
    PublishState, State, Time,
    checks::RunData,
    flow::{Flow, Unit},
};

/// A `publish` step that has not put all its results live.
struct HeldBack {
    step: Unit,
    data: StorePath,
    /// The `verify` steps of its data that failed.
    failed_checks: Vec<Unit>,
    /// It left a later slot's version in place.
    outdated: bool,
}

#[derive(Clone)]
pub(crate) struct ForcePlan {
    pub plan: RunPlan,
    /// The steps that are let through, filled in.
    pub publishes: Vec<Publish>,
    /// What they publish.
    pub data: Vec<StorePath>,
}

pub(crate) fn plan_force(
    state: &RunSnapshot,
    user: &str,
    replace_later: bool,
    now: Time,
) -> Result<ForcePlan> {
    let run = &state.run;
    if !run.state.is_finished() {
        let message = format!("run {} has not ended, so its checks may yet pass", run.id);
        return Err(Error::new(Kind::Conflict, message)
            .hint("wait for it, or redo it if it was interrupted"));
    }
    let held_back = held_back(&state.flow);
    if held_back.is_empty() || run.details.withhold_results {
        let message =
            format!("run {} has no finished data that a check or a later slot holds back", run.id);
        return Err(Error::new(Kind::Conflict, message)
            .hint(format!("`howdah status {}` shows how it ended", run.id)));
    }
    let checks: BTreeSet<_> = held_back.iter().flat_map(|it| &it.failed_checks).copied().collect();
    let publishes: Vec<_> = held_back.iter().map(|it| it.step).collect();
    let replaces_later = replace_later
        || run.details.forced_by.is_some()
        || held_back.iter().any(|step| step.outdated);
    let plan =
        state.plan_forced_redo(&Vec::from_iter(checks), &publishes, user, replaces_later, now)?;
    let pipeline = &state.flow.plan.pipeline;
    let scope = &state.flow.plan.scope;
    let steps = publishes
        .iter()
        .flat_map(|unit| pipeline.dry_run_one(unit.position, scope).unwrap_or_default());
    let publishes = steps.filter_map(|step| step.publish().cloned());
    Ok(ForcePlan {
        plan,
        publishes: publishes.collect(),
        data: held_back.into_iter().map(|it| it.data).collect(),
    })
}

fn held_back(flow: &Flow) -> Vec<HeldBack> {
    let pipeline = &flow.plan.pipeline;
    let record = |position| flow.get(Unit::whole(position));
    let describe = |position: usize| {
        let step = &pipeline.steps[position];
        let publish = step.publish()?;
        let outcome = record(position).outcome.as_ref();
        let outdated =
            outcome.is_some_and(|outcome| outcome.has_result_that_is(PublishState::Outdated));
        let own = record(position);
        if !(outdated || own.is_blocked() || own.state() == State::Failed) {
            return None;
        }
        let scope = |position| flow.scope_at_best(position);
        let run = RunData { pipeline, scope: &scope, record: &|position| Some(record(position)) };
        let data = run.path_of(position, &publish.data)?;
        let guards = run.guards(position, &data).tied.into_iter().map(|guard| guard.position);
        // One that never ran, since another failed before it, still gets its turn.
        let failed_checks = guards.filter(|at| record(*at).state() == State::Failed);
        Some(HeldBack {
            step: Unit::whole(position),
            data,
            failed_checks: failed_checks.map(Unit::whole).collect(),
            outdated,
        })
    };
    (0..pipeline.steps.len()).filter_map(describe).collect()
}
