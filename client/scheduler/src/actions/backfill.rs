//! Runs past slots of a stored pipeline.

use std::collections::{HashMap, HashSet};

use howdah_common::{Caller, Error, Result};
use howdah_pipeline::{Schedule, time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Access, planner::Planner, redo::redo_action};
use crate::{
    Scheduler, SlotPlan, Time,
    db::{Action, Cause, Run, StoredPipeline, new_id},
    flow::Reason,
    plans::{BackfillState, Lane, PlannedSlot, Redo, RunPlan, plan_backfill, plan_id},
};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct BackfillRequest {
    /// A time or a whole day, in the pipeline's zone. Both ends count.
    pub from: String,
    pub to: String,
    /// How many run at once. The default is the schedule's `max_active`.
    pub concurrency: Option<u32>,
    /// Also runs the slots that have succeeded.
    #[serde(default)]
    pub rerun: bool,
    /// Lets its results replace those of a later slot.
    #[serde(default)]
    pub force: bool,
    #[serde(default)]
    pub dry_run: bool,
    /// That of a dry run. The request is refused unless its plan is still the same.
    pub plan_id: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct BackfillSlot {
    /// In RFC 3339, with the offset of the pipeline's zone.
    pub slot: String,
    pub plan: SlotPlan,
    /// None for a new run in a dry run, and for a slot that is still to come.
    pub run: Option<String>,
    /// The same for every slot of the list.
    pub plan_id: String,
}

pub(super) fn parse_ends(from: &str, to: &str, schedule: &Schedule) -> Result<(Time, Time)> {
    let (first, last) =
        (time::parse_range(from, &schedule.zone)?.0, time::parse_range(to, &schedule.zone)?.1);
    if last < first {
        return Err(Error::invalid(format!("the range ends at {to}, before it starts at {from}"))
            .hint("swap them"));
    }
    Ok((first.into(), last.into()))
}

impl Scheduler {
    /// Its runs have a lane of their own, so they neither hold up the schedule nor meet `overlap`.
    pub async fn backfill(
        &self,
        caller: &Caller,
        stored: &StoredPipeline,
        request: BackfillRequest,
    ) -> Result<Vec<BackfillSlot>> {
        let mut planner = Planner::new(self);
        let lane = new_id();
        if !request.dry_run {
            let preview = self.access(true).await?;
            self.backfill_through(preview, &mut planner, caller, stored, &request, &lane).await?;
        }
        let access = self.access(request.dry_run).await?;
        self.backfill_through(access, &mut planner, caller, stored, &request, &lane).await
    }

    async fn backfill_through(
        &self,
        mut access: Access,
        planner: &mut Planner<'_, Option<RunPlan>>,
        caller: &Caller,
        stored: &StoredPipeline,
        request: &BackfillRequest,
        lane: &str,
    ) -> Result<Vec<BackfillSlot>> {
        let stored = access.same_pipeline(stored).await?;
        let version = self.versions.get(access.db(), &stored.version_id).await?;
        let schedule = &version.pipeline.schedule;
        version.require_loaded()?;
        planner.foresee_refusals(caller, &version).await?;
        if !schedule.has_slots() {
            let message =
                format!("pipeline `{}` has no `cron` or `every`, and so no slots", stored.name);
            return Err(Error::invalid(message)
                .hint("`howdah pipeline trigger --at TIME` runs it for any time"));
        }
        let (from, to) = parse_ends(&request.from, &request.to, schedule)?;
        let earliest = schedule.period_start(from.timestamp()).into();
        let latest =
            Run::first_slot_from(access.db(), &stored.name, to).await?.map_or(to, |it| it.0);
        let runs = Run::between(access.db(), &stored.name, earliest, latest).await?;
        let state = BackfillState { version: &version, pending: stored.pending(), runs: &runs };
        let slots = plan_backfill(&state, (from, to), request.rerun, Time::now())?;

        let limit = request.concurrency.unwrap_or(schedule.max_active).max(1);
        let lane = Lane { name: lane.into(), limit };
        let forced_by = request.force.then(|| caller.user.clone());
        let redo = Redo {
            all_steps: Some(Reason::Asked),
            version: Some(version.clone()),
            lane: Some(lane.clone()),
            forced_by: forced_by.clone(),
            drops_given_values: true,
            ..Redo::default()
        };
        let mut reruns = Vec::new();
        for run in slots.iter().filter(|it| it.plan == SlotPlan::Rerun).filter_map(|it| it.run) {
            let state = planner.state(&mut access, &run.id, &HashSet::new()).await?;
            reruns.extend(planner.plan_redo(&mut access, &state, &redo).await?);
        }
        let first_runs = || slots.iter().filter(|it| it.plan == SlotPlan::Run);
        let changes = (
            (&stored.name, stored.version, request.force),
            first_runs().map(|it| (it.period_start, it.slot)).collect::<Vec<_>>(),
            reruns.iter().map(|plan| plan.changes()).collect::<Vec<_>>(),
        );
        let id = plan_id(&changes, request.plan_id.as_deref())?;

        let mut made = HashMap::new();
        if let Access::Change(mut transaction) = access {
            for PlannedSlot { slot, period_start, .. } in first_runs() {
                let mut run = self.new_run(&version, &stored.owner, *slot, Cause::Backfill)?;
                run.period_start = *period_start;
                (run.lane, run.details.lane_limit) = (lane.name.clone(), Some(lane.limit));
                run.details.requested_by = Some(caller.user.clone());
                run.details.roles = Some(caller.roles.clone());
                run.details.forced_by.clone_from(&forced_by);
                if run.insert(&mut *transaction).await? {
                    made.insert(*slot, run.id);
                }
            }
            for plan in reruns {
                let action = redo_action(caller, &plan);
                self.carry_out(&mut transaction, caller, plan, action).await?;
            }
            let action = Action::on_pipeline(caller, "backfill", &stored);
            action
                .detail(format!("{} to {}", request.from, request.to))
                .record(&mut *transaction)
                .await?;
            self.finish(transaction).await?;
        }
        let describe = |planned: &PlannedSlot<'_>| BackfillSlot {
            slot: planned.slot.in_zone(&schedule.zone),
            plan: planned.plan,
            run: planned.run.map(|run| &run.id).or(made.get(&planned.slot)).cloned(),
            plan_id: id.clone(),
        };
        Ok(slots.iter().map(describe).collect())
    }
}
