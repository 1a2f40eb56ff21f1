//! A run's steps in memory, and which of them have changed since they were saved.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use howdah_pipeline::{Scope, StepFacts};

use super::{Attempt, Fingerprint, RunDefinition, State, StepRecord};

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
    pub plan: Arc<RunDefinition>,
    /// Shared with the attempts that come after them.
    pub(super) steps: Vec<Arc<StepRecord>>,
    /// Every part that a step has ever had. Only the first `StepRecord::parts` count.
    pub(super) parts: Vec<Vec<StepRecord>>,
    changed: BTreeSet<Unit>,
    pub(super) attempts: Vec<Attempt>,
    /// Of steps that wait only for a place in a pool. A change to one of them drops its entry.
    pub(super) prepared: HashMap<Unit, Fingerprint>,
}

/// What must be saved.
#[derive(Debug, Default)]
pub(crate) struct Changes {
    pub steps: Vec<StepRecord>,
    pub attempts: Vec<Attempt>,
}

impl Flow {
    /// A step with no record is waiting.
    pub fn new(plan: Arc<RunDefinition>, records: Vec<StepRecord>) -> Self {
        let mut records: HashMap<_, _> = records.into_iter().map(|r| (r.name.clone(), r)).collect();
        let mut steps = Vec::new();
        let mut parts = Vec::new();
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
    pub fn moved_to(mut self, plan: Arc<RunDefinition>, records: Vec<StepRecord>) -> Self {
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

    pub(super) fn edit(&mut self, unit: Unit) -> &mut StepRecord {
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
    pub(super) fn units_of(&self, position: usize) -> impl Iterator<Item = Unit> + use<> {
        std::iter::once(Unit::whole(position)).chain(self.parts_of(position))
    }

    /// As written.
    pub fn units(&self) -> impl Iterator<Item = Unit> {
        (0..self.steps.len()).flat_map(|position| self.units_of(position))
    }

    pub fn running(&self) -> impl Iterator<Item = Unit> {
        self.units().filter(|unit| self.get(*unit).state() == State::Running)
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
        if self.units().any(|unit| !self.get(unit).state().is_finished()) {
            return None;
        }
        let any = |state: &State| self.steps.iter().any(|step| step.state() == *state);
        Some([State::Cancelled, State::Failed].into_iter().find(any).unwrap_or(State::Succeeded))
    }

    pub fn first_failure(&self) -> Option<&StepRecord> {
        let in_order = self.plan.order.iter().map(|position| &*self.steps[*position]);
        in_order.into_iter().find(|step| step.state() == State::Failed)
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

    /// What a waiting step waits for.
    pub fn waits_for(&self, unit: Unit) -> String {
        let record = self.get(unit);
        let step = &self.plan.pipeline.steps[unit.position];
        let before = step.after.iter().map(|before| &self.steps[*before]);
        let unfinished = before.filter(|before| !before.state().is_finished());
        let names: Vec<_> = unfinished.take(5).map(|before| format!("`{}`", before.name)).collect();
        if !names.is_empty() {
            return format!("waits for {}", names.join(", "));
        }
        if !record.cleared && unit.part.is_none() {
            return "waits for the steps before it".into();
        }
        match (record.retry_at(), &step.pool) {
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
        state: record.state().to_string(),
        path: record.result().map(|result| result.path.clone()),
        rows: record.outcome.as_ref().and_then(|outcome| outcome.rows),
    }
}
