//! Decides what a run does next, from its recorded state and the time.
//!
//! No clock, database or socket is involved. The caller saves the [`Changes`] under the run's
//! lock, and only then acts on them.
//!
//! Invariant: a step has at most one running attempt, and leaves `running` only by that attempt's
//! own report.
//! Invariant: a step starts only when every step before it, directly or not, has ended.
//!
//! A step with `for_each` or `repeat` has *parts*. It stays `waiting` while they run, and then has
//! an attempt of its own, which makes one result of theirs.

mod advance;
mod clearance;
mod earlier;
mod fingerprint;
mod forecast;
mod made_from;
mod manual;
mod outcome;
mod plan;
mod reason;
mod records;
mod replan;
#[cfg(test)]
mod simulation;
mod state;
mod steps;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub(crate) use advance::{Pause, Places, Report};
pub(crate) use earlier::Earlier;
pub(crate) use forecast::Forecast;
pub use forecast::{Outlook, PlannedStep};
use howdah_pipeline::{Action, Params};
use made_from::Fingerprint;
pub use outcome::{Outcome, OutcomeDetails, PublishState, PublishedResult};
pub(crate) use plan::Plan;
pub(crate) use reason::Reason;
pub use records::{Activity, Attempt, StepRecord};
pub(crate) use replan::{Intent, Reasons};
use state::{Phase, RunningStep};
pub use state::{State, Stop};
pub use steps::part_name;
pub(crate) use steps::{Changes, Flow, Unit, facts};

use crate::{run::Run, versions::Version};

impl Plan {
    /// `vars` stand in for those of a run that has not fixed its own.
    pub fn new(
        version: Arc<Version>,
        run: &Run,
        vars: &Arc<Params>,
    ) -> howdah_common::Result<Self> {
        let pipeline = version.pipeline.clone();
        let details = &run.details;
        let until = details.until.as_deref();
        let wanted = until.and_then(|step| pipeline.position(step));
        let wanted = wanted.map(|position| pipeline.with_ancestors(position));
        let left_out = (0..pipeline.steps.len()).map(|position| {
            if wanted.as_ref().is_some_and(|wanted| !wanted.contains(&position)) {
                return until.map(|until| format!("the run ends at `{until}`"));
            }
            let publishes = matches!(pipeline.steps[position].action, Action::Publish(_));
            (details.withhold_results && publishes).then(|| {
                "a stored pipeline has this name; pass --publish to switch its results".into()
            })
        });
        Ok(Self {
            scope: version.scope_of(run, vars)?,
            may_use_vars: pipeline.may_use_vars(),
            source_marks: details.source_marks.clone(),
            left_out: left_out.collect(),
            order: pipeline.order(),
            pipeline,
            version,
        })
    }
}

impl Flow {
    /// Why none of the run's steps is at work, if that is so.
    pub fn idle_reason(&self) -> Option<String> {
        let steps = &self.plan.pipeline.steps;
        let only_waits = |unit: &Unit| matches!(steps[unit.position].action, Action::Wait(_));
        if !self.running().all(|unit| only_waits(&unit)) {
            return None;
        }
        if let Some(wait) = self.running().next() {
            return Some(format!("waits in step `{}`", self.get(wait).name));
        }
        let next = self.units().find(|unit| {
            let whole = &self.steps[unit.position];
            let gathers = unit.part.is_none() && whole.parts > 0;
            self.get(*unit).state() == State::Waiting && whole.cleared && !gathers
        })?;
        Some(format!("step `{}` {}", self.get(next).name, self.waits_for(next)))
    }
}
