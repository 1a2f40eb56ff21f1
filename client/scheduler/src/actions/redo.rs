//! Redoing a run, a range of slots, and the runs that read them.

use std::{collections::BTreeMap, sync::Arc};

use howdah_common::{Caller, Error, Kind, Result, StorePath};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Access, backfill::parse_ends, redo_batch::Batch};
use crate::{
    Bundle, PlannedStep, Scheduler, State,
    db::{Action, Run, StoredPipeline, new_id},
    dependencies::Readers,
    flow::Reason,
    plans::{Lane, Redo, RunPlan, plan_id},
    versions::Version,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RedoRequest {
    /// Also runs this step again, and all that follow it, even if they succeeded. `load[2]` names
    /// one item.
    pub from_step: Option<String>,
    /// Runs every step again.
    pub all_steps: bool,
    /// Uses the pipeline's current version. That is the default for a stored pipeline where more is
    /// redone than what failed.
    pub current_version: bool,
    /// Keeps each run's own version, even one that has been replaced.
    pub own_version: bool,
    /// The current version, for a run of a file.
    pub bundle: Option<Bundle>,
    /// As when the run was started.
    pub sources: BTreeMap<String, StorePath>,
    /// As when the run was started.
    pub source_marks: BTreeMap<String, String>,
    /// Also redoes the runs that waited for it or were started by it.
    pub downstream: bool,
    /// Lets its results replace those of a later slot.
    pub force: bool,
    /// Changes nothing, and says what would be redone.
    pub dry_run: bool,
    /// That of a dry run. The request is refused unless its plan is still the same.
    pub plan_id: Option<String>,
}

/// Redoes a range of a stored pipeline's slots.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RangeRedoRequest {
    /// A time or a whole day, in the pipeline's zone. Both ends count.
    pub from: String,
    pub to: String,
    /// How many run at once. The default is the schedule's `max_active`.
    pub concurrency: Option<u32>,
    #[serde(flatten)]
    pub redo: RedoRequest,
}

/// A run that a redo sets going.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Redone {
    pub id: String,
    pub pipeline: String,
    /// In RFC 3339, with the offset of the pipeline's zone.
    pub slot: String,
    /// The steps that will run.
    pub steps: Vec<String>,
    /// Those, and the steps that will not, each with its reason. What is not listed is kept.
    pub planned_steps: Vec<PlannedStep>,
    /// The version that it runs on; none for a run of a file.
    pub version: Option<i64>,
    /// The version that it leaves, if it moves to another.
    pub older_version: Option<i64>,
    /// The pipeline's current version, if the run keeps an older one.
    pub newer_version: Option<i64>,
    /// The runs of this list that must succeed before it starts.
    pub after_runs: Vec<String>,
    /// What else follows from it.
    pub notes: Vec<String>,
    /// The same for every run of the list.
    pub plan_id: String,
}

impl Redone {
    /// `current` is the stored pipeline's version, if there is one.
    pub(super) fn of(plan: &RunPlan, current: Option<i64>, plan_id: &str) -> Self {
        let run = &plan.run;
        Self {
            id: run.id.clone(),
            pipeline: run.pipeline.clone(),
            slot: run.slot.in_zone(&plan.flow.plan.scope.zone),
            steps: plan.step_names(),
            planned_steps: plan.steps.clone(),
            version: run.version,
            older_version: plan.old_version.number.filter(|old| Some(*old) != run.version),
            newer_version: current.filter(|current| Some(*current) > run.version),
            after_runs: Vec::new(),
            notes: plan.notes.clone(),
            plan_id: plan_id.into(),
        }
    }
}

impl Scheduler {
    pub async fn redo(
        &self,
        caller: &Caller,
        run: &Run,
        request: RedoRequest,
    ) -> Result<Vec<Redone>> {
        self.check_sources(&run.owner, &request.sources, &request.source_marks)?;
        let mut of_file = None;
        if request.current_version && !run.is_stored {
            let bundle = request.bundle.as_ref().ok_or_else(|| {
                Error::invalid("this run came from a file, which the scheduler cannot read")
                    .hint("use `howdah redo --current-version` where the file is")
            })?;
            bundle.check_size()?;
            of_file =
                Some(Version::new(bundle.compile()?, bundle, None, Default::default()).into());
        }
        let redone =
            self.redo_all(caller, std::slice::from_ref(&run.id), of_file, None, request).await?;
        if redone.is_empty() {
            let message = format!("run {} has nothing to redo: no step has failed", run.id);
            return Err(
                Error::new(Kind::Conflict, message).hint("`--from-step STEP` runs steps again, and `--current-version` those that have changed")
            );
        }
        Ok(redone)
    }

    pub async fn redo_range(
        &self,
        caller: &Caller,
        stored: &StoredPipeline,
        request: RangeRedoRequest,
    ) -> Result<Vec<Redone>> {
        let version = self.version(&stored.version_id).await?;
        let schedule = &version.pipeline.schedule;
        let (from, to) = parse_ends(&request.from, &request.to, schedule)?;
        let runs = Run::between(self.database.pool(), &stored.name, from, to).await?.into_values();
        // A slot that the schedule dropped never ran, and is for a backfill to fill.
        let runs = runs.filter(|run| !matches!(run.state, State::Skipped | State::Waiting));
        let ids: Vec<_> = runs.map(|run| run.id).collect();
        let limit = request.concurrency.unwrap_or(schedule.max_active).max(1);
        let redo = RedoRequest {
            bundle: None,
            sources: BTreeMap::new(),
            source_marks: BTreeMap::new(),
            ..request.redo
        };
        self.redo_all(caller, &ids, None, Some(Lane { name: new_id(), limit }), redo).await
    }

    async fn redo_all(
        &self,
        caller: &Caller,
        ids: &[String],
        of_file: Option<Arc<Version>>,
        lane: Option<Lane>,
        request: RedoRequest,
    ) -> Result<Vec<Redone>> {
        if request.current_version && request.own_version {
            return Err(Error::invalid(
                "a run cannot use both its own version and the current one",
            ));
        }
        let redo = Redo {
            from_step: request.from_step.clone(),
            all_steps: request.all_steps.then_some(Reason::Asked),
            version: of_file.clone(),
            lane,
            sources: request.sources.clone(),
            source_marks: request.source_marks.clone(),
            forced_by: request.force.then(|| caller.user.clone()),
            drops_given_values: false,
        };
        let mut readers = request.downstream.then(|| Readers::new(self, caller));
        let mut batch = Batch::new(self, caller, &request);
        if !request.dry_run {
            // What is slow to find out is found out before anything is locked.
            batch.plan(&mut self.access(true).await?, ids, &redo, readers.as_mut()).await?;
        }
        let mut access = self.access(request.dry_run).await?;
        let planned = batch.plan(&mut access, ids, &redo, readers.as_mut()).await?;
        let changes: Vec<_> =
            planned.iter().map(|it| (it.plan.changes(), &it.after_runs)).collect();
        let id = plan_id(&changes, request.plan_id.as_deref())?;
        let redone = planned.iter().map(|planned| Redone {
            after_runs: planned.after_runs.clone(),
            ..Redone::of(&planned.plan, planned.current_version, &id)
        });
        let mut redone: Vec<_> = redone.collect();
        // No part of the plan's id, or another user could make each preview stale.
        if let Some(readers) = &readers {
            readers.note_others(access.db(), &mut redone).await?;
        }
        let Access::Change(mut transaction) = access else { return Ok(redone) };
        if let Some((version, bundle)) =
            of_file.zip(request.bundle.as_ref()).filter(|_| !planned.is_empty())
        {
            version.insert(&mut transaction, bundle, &caller.user).await?;
            self.versions.keep(version);
        }
        for mut planned in planned {
            let run = &mut planned.plan.run;
            for first in &planned.after_runs {
                Run::put_after(&mut *transaction, &run.id, first).await?;
                run.details.gives_way = run.state == State::Running;
            }
            let action = redo_action(caller, &planned.plan);
            self.carry_out(&mut transaction, caller, planned.plan, action).await?;
        }
        self.finish(transaction).await.map(|()| redone)
    }
}

pub(super) fn redo_action(caller: &Caller, plan: &RunPlan) -> Action {
    let action = if plan.run.details.forced_by.is_some() { "force_redo" } else { "redo" };
    Action::on_run(caller, action, &plan.run).detail(plan.step_names().join(", "))
}
