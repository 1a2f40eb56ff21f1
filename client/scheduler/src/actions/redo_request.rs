//! What a redo is asked, and what it answers.

use std::collections::BTreeMap;

use howdah_common::StorePath;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Bundle, PlannedStep, plans::RunPlan};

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
