//! Runs past slots of a stored pipeline.

use std::collections::{HashMap, HashSet};

use howdah_common::{Caller, Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    access::{DatabaseAccess, commit},
    planner::Planner,
    run_plans::carry_out_redo,
};
use crate::{
    Scheduler, SlotPlan, Time,
    db::{AuditEntry, Transaction, WriteOutcome},
    flow::Reason,
    ids::new_id,
    new_runs::new_run,
    plans::{BackfillState, PlannedSlot, Redo, RunPlan, SlotRange, plan_backfill, plan_id},
    run::Cause,
    run::LimitedLane,
    run::Run,
    stored_pipeline::StoredPipeline,
    versions::PipelineVersion,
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

impl Scheduler {
    /// Its runs have a lane of their own, so they neither hold up the schedule nor meet `overlap`.
    pub async fn backfill(
        &self,
        caller: &Caller,
        stored: &StoredPipeline,
        request: BackfillRequest,
    ) -> Result<Vec<BackfillSlot>> {
        let backfill = Backfill { scheduler: self, caller, request, lane_name: new_id() };
        let mut planner = Planner::new(self);
        if !backfill.request.dry_run {
            backfill.run(DatabaseAccess::preview(self).await?, &mut planner, stored).await?;
        }
        let access = DatabaseAccess::new(self, backfill.request.dry_run).await?;
        backfill.run(access, &mut planner, stored).await
    }
}

struct Backfill<'a> {
    scheduler: &'a Scheduler,
    caller: &'a Caller,
    request: BackfillRequest,
    lane_name: String,
}

impl Backfill<'_> {
    async fn run(
        &self,
        mut access: DatabaseAccess,
        planner: &mut Planner<'_, Option<RunPlan>>,
        stored: &StoredPipeline,
    ) -> Result<Vec<BackfillSlot>> {
        let &Self { scheduler, caller, ref request, .. } = self;
        let stored = access.same_pipeline(stored).await?;
        let version = scheduler.versions.get(access.db(), &stored.version_id).await?;
        let schedule = &version.pipeline.schedule;
        version.require_loaded()?;
        planner.foresee_refusals(caller, &version).await?;
        if !schedule.has_slots() {
            let message =
                format!("pipeline `{}` has no `cron` or `every`, and so no slots", stored.name);
            return Err(Error::invalid(message)
                .hint("`howdah pipeline trigger --at TIME` runs it for any time"));
        }
        let range = SlotRange::parse(&request.from, &request.to, schedule)?;
        let earliest = schedule.period_start(range.from.timestamp()).into();
        let next = Run::first_slot_from(access.db(), &stored.name, range.to).await?;
        let latest = next.map_or(range.to, |period| period.slot);
        let runs = Run::between(access.db(), &stored.name, earliest, latest).await?;
        let state = BackfillState { version: &version, pending: stored.pending(), runs: &runs };
        let slots = plan_backfill(&state, range, request.rerun, Time::now())?;

        let redo = Redo {
            all_steps: Some(Reason::Asked),
            version: Some(version.clone()),
            lane: Some(self.lane(&version)),
            forced_by: self.forced_by(),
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
        if let DatabaseAccess::Change(mut transaction) = access {
            for planned in first_runs() {
                let id = self.insert_run(&mut transaction, &version, &stored, planned).await?;
                made.extend(id.map(|id| (planned.slot, id)));
            }
            for plan in reruns {
                carry_out_redo(scheduler, &mut transaction, caller, plan).await?;
            }
            let action = AuditEntry::on_pipeline(caller, "backfill", &stored);
            action
                .detail(format!("{} to {}", request.from, request.to))
                .record(&mut *transaction)
                .await?;
            commit(scheduler, transaction).await?;
        }
        let describe = |planned: &PlannedSlot<'_>| BackfillSlot {
            slot: planned.slot.in_zone(&schedule.zone),
            plan: planned.plan,
            run: planned.run.map(|run| &run.id).or(made.get(&planned.slot)).cloned(),
            plan_id: id.clone(),
        };
        Ok(slots.iter().map(describe).collect())
    }

    /// Gives the new run's id, unless its slot has got a run meanwhile.
    async fn insert_run(
        &self,
        transaction: &mut Transaction,
        version: &PipelineVersion,
        stored: &StoredPipeline,
        planned: &PlannedSlot<'_>,
    ) -> Result<Option<String>> {
        let mut run =
            new_run(self.scheduler, version, &stored.owner, planned.slot, Cause::Backfill)?;
        run.period_start = planned.period_start;
        run.join_lane(&self.lane(version));
        run.details.requested_by = Some(self.caller.user.clone());
        run.details.roles = Some(self.caller.roles.clone());
        run.details.forced_by = self.forced_by();
        let inserted = run.insert(&mut **transaction).await?;
        Ok((inserted == WriteOutcome::Written).then_some(run.id))
    }

    fn lane(&self, version: &PipelineVersion) -> LimitedLane {
        let limit = self.request.concurrency.unwrap_or(version.pipeline.schedule.max_active);
        LimitedLane { name: self.lane_name.clone(), limit: limit.max(1) }
    }

    fn forced_by(&self) -> Option<String> {
        self.request.force.then(|| self.caller.user.clone())
    }
}
