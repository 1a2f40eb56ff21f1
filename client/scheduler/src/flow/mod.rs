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
mod mend;
mod reason;
mod records;
mod replan;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

pub(crate) use advance::{Pause, Places, Report};
pub(crate) use earlier::Earlier;
pub(crate) use forecast::Forecast;
pub use forecast::{Outlook, PlannedStep};
use howdah_pipeline::{Action, Params, Pipeline, Scope, StepFacts};
pub(crate) use reason::Reason;
pub use records::{Activity, Attempt, Outcome, State, StepRecord, Stop};
pub(crate) use replan::{Intent, Reasons};

use crate::{db::Run, versions::Version};

/// What a run is to do.
#[derive(Debug)]
pub(crate) struct Plan {
    pub version: Arc<Version>,
    pub pipeline: Arc<Pipeline>,
    pub scope: Scope,
    /// Kept, since finding out reads the whole source and a driver asks at each turn.
    pub may_use_vars: bool,
    /// What the local files of each upload were like when a command sent them.
    source_marks: BTreeMap<String, String>,
    order: Vec<usize>,
    /// For each step, why this run does without it.
    left_out: Vec<Option<String>>,
}

impl Plan {
    /// `vars` stand in for those of a run that has not fixed its own.
    pub fn new(
        version: Arc<Version>,
        run: &Run,
        vars: &Arc<Params>,
    ) -> howdah_common::Result<Self> {
        let (pipeline, details) = (version.pipeline.clone(), &run.details);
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

    /// Whether another step reads the result of the one at `position`.
    pub fn is_read(&self, position: usize) -> bool {
        self.pipeline.steps.iter().any(|step| step.reads.contains(&position))
    }
}

/// A step, or one of its parts, counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Unit {
    pub position: usize,
    pub part: Option<usize>,
}

impl Unit {
    pub fn whole(position: usize) -> Self {
        Self { position, part: None }
    }
}

pub fn part_name(step: &str, number: usize) -> String {
    format!("{step}[{number}]")
}

/// The steps of one run.
#[derive(Clone, Debug)]
pub(crate) struct Flow {
    pub plan: Arc<Plan>,
    /// Shared with the attempts that come after them.
    steps: Vec<Arc<StepRecord>>,
    /// Every part that a step has ever had. Only the first `StepRecord::parts` count.
    parts: Vec<Vec<StepRecord>>,
    changed: BTreeSet<Unit>,
    attempts: Vec<Attempt>,
    /// Of steps that wait only for a place in a pool. A change to one of them drops its entry.
    prepared: HashMap<Unit, fingerprint::Fingerprint>,
}

/// What must be saved.
#[derive(Debug, Default)]
pub(crate) struct Changes {
    pub steps: Vec<StepRecord>,
    pub attempts: Vec<Attempt>,
}

impl Flow {
    /// A step with no record is waiting.
    pub fn new(plan: Arc<Plan>, records: Vec<StepRecord>) -> Self {
        let mut records: HashMap<_, _> = records.into_iter().map(|r| (r.name.clone(), r)).collect();
        let (mut steps, mut parts) = (Vec::new(), Vec::new());
        for step in &plan.pipeline.steps {
            let blank = || StepRecord { name: step.name.clone(), ..Default::default() };
            steps.push(records.remove(&step.name).unwrap_or_else(blank).into());
            parts.push((1..).map_while(|n| records.remove(&part_name(&step.name, n))).collect());
        }
        Self {
            plan,
            steps,
            parts,
            changed: BTreeSet::new(),
            attempts: Vec::new(),
            prepared: HashMap::new(),
        }
    }

    /// The same run on another plan. `records` are all that are stored, without unsaved changes.
    pub fn moved_to(mut self, plan: Arc<Plan>, records: Vec<StepRecord>) -> Self {
        let mut moved = Self::new(plan, records);
        for record in self.take_changes().steps {
            if let Some(unit) = moved.find(&record.name) {
                *moved.edit(unit) = record;
            }
        }
        moved
    }

    pub fn get(&self, unit: Unit) -> &StepRecord {
        match unit.part {
            Some(part) => &self.parts[unit.position][part],
            None => &self.steps[unit.position],
        }
    }

    fn edit(&mut self, unit: Unit) -> &mut StepRecord {
        self.changed.insert(unit);
        self.prepared.remove(&unit);
        match unit.part {
            Some(part) => &mut self.parts[unit.position][part],
            None => Arc::make_mut(&mut self.steps[unit.position]),
        }
    }

    pub fn parts_of(&self, position: usize) -> impl Iterator<Item = Unit> + use<> {
        (0..self.steps[position].parts).map(move |part| Unit { position, part: Some(part) })
    }

    /// A step, and then its parts.
    fn units_of(&self, position: usize) -> impl Iterator<Item = Unit> + use<> {
        std::iter::once(Unit::whole(position)).chain(self.parts_of(position))
    }

    /// As written.
    pub fn units(&self) -> impl Iterator<Item = Unit> {
        (0..self.steps.len()).flat_map(|position| self.units_of(position))
    }

    pub fn running(&self) -> impl Iterator<Item = Unit> {
        self.units().filter(|unit| self.get(*unit).state == State::Running)
    }

    pub fn find(&self, name: &str) -> Option<Unit> {
        let position = self.plan.pipeline.position(name.split('[').next()?)?;
        let number = name
            .split_once('[')
            .and_then(|(_, rest)| rest.strip_suffix(']')?.parse::<usize>().ok());
        let unit = self.units_of(position).nth(number.unwrap_or(0))?;
        (self.get(unit).name == name).then_some(unit)
    }

    pub fn has_changes(&self) -> bool {
        !self.changed.is_empty()
    }

    pub fn take_changes(&mut self) -> Changes {
        let changed = std::mem::take(&mut self.changed);
        let steps = changed.into_iter().map(|unit| self.get(unit).clone()).collect();
        Changes { steps, attempts: std::mem::take(&mut self.attempts) }
    }

    /// The run's state, once all of its steps have ended.
    pub fn verdict(&self) -> Option<State> {
        if self.units().any(|unit| !self.get(unit).state.is_finished()) {
            return None;
        }
        let any = |state: &State| self.steps.iter().any(|step| step.state == *state);
        Some([State::Cancelled, State::Failed].into_iter().find(any).unwrap_or(State::Succeeded))
    }

    pub fn first_failure(&self) -> Option<&StepRecord> {
        let in_order = self.plan.order.iter().map(|position| &*self.steps[*position]);
        in_order.into_iter().find(|step| step.state == State::Failed)
    }

    /// What the step's templates can name, but for what belongs to an attempt.
    pub fn scope(&self, position: usize) -> Scope {
        let step = &self.plan.pipeline.steps[position];
        let before = step.after.iter().map(|before| &self.steps[*before]);
        Scope {
            steps: before.map(|record| (record.name.clone(), facts(record))).collect(),
            step_name: step.name.clone(),
            ..self.plan.scope.clone()
        }
    }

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
            self.get(*unit).state == State::Waiting && whole.cleared && !gathers
        })?;
        Some(format!("step `{}` {}", self.get(next).name, self.waits_for(next)))
    }

    /// What a waiting step waits for.
    pub fn waits_for(&self, unit: Unit) -> String {
        let (record, step) = (self.get(unit), &self.plan.pipeline.steps[unit.position]);
        let before = step.after.iter().map(|before| &self.steps[*before]);
        let unfinished = before.filter(|before| !before.state.is_finished());
        let names: Vec<_> = unfinished.take(5).map(|before| format!("`{}`", before.name)).collect();
        match (record.not_before, &step.pool) {
            _ if !names.is_empty() => format!("waits for {}", names.join(", ")),
            _ if !record.cleared && unit.part.is_none() => "waits for the steps before it".into(),
            (Some(due), _) => {
                format!("retries at {}", due.whole_second().in_zone(&self.plan.scope.zone))
            }
            (None, Some(pool)) => format!("waits for a place in pool `{pool}`"),
            (None, None) => "waits for a turn, under `max_parallel`".into(),
        }
    }
}

pub(crate) fn facts(record: &StepRecord) -> StepFacts {
    StepFacts {
        state: record.state.to_string(),
        path: record.result().map(|result| result.path.clone()),
        rows: record.outcome.as_ref().and_then(|outcome| outcome.rows),
    }
}
