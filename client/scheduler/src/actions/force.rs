//! Publishing a run's results in spite of what held them back, on a person's word.

use std::collections::{BTreeSet, HashMap};

use howdah_common::{Caller, Error, Kind, Result, StorePath};
use howdah_pipeline::Publish;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Redone,
    access::{DatabaseAccess, commit},
    planner::{Planner, changed},
    run_plans::carry_out_redo,
};
use crate::{
    DataIdentity, PublishState, Scheduler, State, Time,
    checks::RunData,
    db::{self, AuditEntry, check_overrides::CheckOverride},
    flow::{Flow, Unit},
    plans::{RunPlan, RunSnapshot, plan_id},
    results::{Forced, Results},
    run::Run,
};

const MAX_REASON_BYTES: usize = 2000;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ForceRequest {
    /// Kept with the versions that it lets through.
    pub reason: String,
    /// Also lets its results replace those of a later slot. A run that only a later slot has held
    /// back does not need it.
    #[serde(default)]
    pub replace_later: bool,
    /// Changes nothing, takes an empty reason, and says what would be done.
    #[serde(default)]
    pub dry_run: bool,
    /// That of a dry run. The request is refused unless its plan is still the same.
    pub plan_id: Option<String>,
}

/// A `publish` step that has not put all its results live.
struct HeldBack {
    step: Unit,
    data: StorePath,
    /// The `verify` steps of its data that failed.
    failed_checks: Vec<Unit>,
    /// It left a later slot's version in place.
    outdated: bool,
}

impl Scheduler {
    /// Overrules only what has held a step back: a run that is forced past its checks still leaves
    /// a later slot's results alone, unless it is told otherwise or is forced again.
    pub async fn force(
        &self,
        caller: &Caller,
        run: &Run,
        request: ForceRequest,
    ) -> Result<Vec<Redone>> {
        let reason = request.reason.trim();
        let is_fit = (1..=MAX_REASON_BYTES).contains(&reason.len()) && !reason.contains('\0');
        if !is_fit && !request.dry_run {
            return Err(Error::invalid(format!(
                "give a reason of up to {MAX_REASON_BYTES} bytes, for the record"
            )));
        }
        self.foresee_refusals(caller, &self.version(&run.version_id).await?.pipeline).await?;
        let make = |state: &RunSnapshot| plan_force(state, caller, &request);
        let mut planner = Planner::new(self);
        let mut digests = HashMap::new();
        if !request.dry_run {
            let draft =
                planner.plan_run(&mut DatabaseAccess::preview(self).await?, &run.id, make).await?;
            for data in draft.data {
                digests.insert(data.clone(), self.gateway_for(&run.owner).identify(&data).await?);
            }
        }
        let mut access = DatabaseAccess::new(self, request.dry_run).await?;
        let ForcePlan { mut plan, publishes, data } =
            planner.plan_run(&mut access, &run.id, make).await?;
        for publish in &publishes {
            plan.notes.extend(Results::cautions(access.db(), &plan.run, publish).await?);
        }
        let redone =
            vec![Redone::of(&plan, None, &plan_id(&plan.changes(), request.plan_id.as_deref())?)];
        let DatabaseAccess::Change(mut transaction) = access else { return Ok(redone) };
        for data in &data {
            let forced = Forced { by: caller.user.clone(), reason: reason.into() };
            let digest = digests.get(data).cloned().ok_or_else(|| changed(run))?;
            let word = CheckOverride { forced, digest };
            db::check_overrides::save(&mut transaction, &run.id, data, &word).await?;
        }
        AuditEntry::on_run(caller, "force", run).detail(reason).record(&mut *transaction).await?;
        carry_out_redo(self, &mut transaction, caller, plan).await?;
        commit(self, transaction).await?;
        Ok(redone)
    }

    /// Who, if anyone, has let this run publish this very data.
    pub(crate) async fn check_override(
        &self,
        run_id: &str,
        data: &DataIdentity,
    ) -> Result<Option<Forced>> {
        let found = db::check_overrides::find(self.database.pool(), run_id, &data.path).await?;
        Ok(found.filter(|found| found.digest == data.digest).map(|found| found.forced))
    }
}

#[derive(Clone)]
struct ForcePlan {
    plan: RunPlan,
    /// The steps that are let through, filled in.
    publishes: Vec<Publish>,
    /// What they publish.
    data: Vec<StorePath>,
}

fn plan_force(state: &RunSnapshot, caller: &Caller, request: &ForceRequest) -> Result<ForcePlan> {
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
    let replaces_later = request.replace_later
        || run.details.forced_by.is_some()
        || held_back.iter().any(|step| step.outdated);
    let plan = state.plan_force(
        &Vec::from_iter(checks),
        &publishes,
        &caller.user,
        replaces_later,
        Time::now(),
    )?;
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
        let Some(publish) = step.publish() else { return None };
        let outcome = record(position).outcome.as_ref();
        let outdated =
            outcome.is_some_and(|outcome| outcome.has_result_that_is(PublishState::Outdated));
        let own = record(position);
        if !(outdated || own.is_blocked() || own.state() == State::Failed) {
            return None;
        }
        let named = |name: &str| pipeline.position(name).map(record);
        let run = RunData { pipeline, scope: &flow.scope(position), record: &named };
        let data = run.path_of(&publish.data)?;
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
