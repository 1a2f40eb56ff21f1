//! A run's steps in memory, and which of them have changed since they were saved.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use super::{Attempt, Fingerprint, RunDefinition, State, StepRecord, calls::with_recorded_items};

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
        let plan = with_recorded_items(plan, &records);
        let mut steps = Vec::new();
        let mut parts = Vec::new();
        for (position, step) in plan.pipeline.steps.iter().enumerate() {
            let blank = || StepRecord { name: step.name.clone(), ..Default::default() };
            let mut record = records.remove(&step.name).unwrap_or_else(blank);
            let mut own_parts = Vec::new();
            // A call's items are steps. One with none keeps the parts that it had before an edit
            // made it a call, since they may be running.
            if step.call().is_none() || plan.pipeline.closed_by(position).is_some() {
                own_parts.extend((1..).map_while(|n| records.remove(&part_name(&step.name, n))));
            }
            // An edit may have made a call of a step that had items.
            record.parts = record.parts.min(own_parts.len());
            steps.push(record.into());
            parts.push(own_parts);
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

    /// For steps that its plan has gained.
    pub(super) fn add_blank_records(&mut self) {
        for step in &self.plan.pipeline.steps[self.steps.len()..] {
            self.steps.push(Arc::new(StepRecord { name: step.name.clone(), ..Default::default() }));
            self.parts.push(Vec::new());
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

    /// Those that people see: as written, and each call followed by its steps.
    pub fn shown_units(&self) -> impl Iterator<Item = Unit> {
        let listed = self.plan.pipeline.listed().into_iter();
        listed
            .filter(|position| self.is_shown(*position))
            .flat_map(|position| self.units_of(position))
    }

    pub fn units(&self) -> impl Iterator<Item = Unit> {
        (0..self.steps.len()).flat_map(|position| self.units_of(position))
    }

    pub fn running(&self) -> impl Iterator<Item = Unit> {
        self.units().filter(|unit| self.get(*unit).state() == State::Running)
    }

    pub fn find(&self, name: &str) -> Option<Unit> {
        let pipeline = &self.plan.pipeline;
        if let Some(position) = pipeline.position(name) {
            return Some(Unit::whole(position));
        }
        let (step, number) = name.strip_suffix(']')?.rsplit_once('[')?;
        let unit = self.units_of(pipeline.position(step)?).nth(number.parse().ok()?)?;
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
        if self.steps.iter().any(|step| step.state() == State::Cancelled) {
            return Some(State::Cancelled);
        }
        Some(if self.first_failure().is_some() { State::Failed } else { State::Succeeded })
    }

    /// One that fails the run. A call answers for its steps.
    pub fn first_failure(&self) -> Option<&StepRecord> {
        let own = self.plan.pipeline.as_written().steps.len();
        let counts =
            |position: &usize| *position < own && !self.plan.pipeline.steps[*position].optional;
        self.failures().filter(counts).map(|position| &*self.steps[position]).next()
    }

    /// The `optional` steps that failed.
    pub fn tolerated_failures(&self) -> impl Iterator<Item = &StepRecord> {
        let optional = self.failures().filter(|at| self.plan.pipeline.steps[*at].optional);
        optional.map(|position| &*self.steps[position])
    }

    fn failures(&self) -> impl Iterator<Item = usize> {
        self.plan.order.iter().copied().filter(|at| self.steps[*at].state() == State::Failed)
    }

    /// What a waiting step waits for.
    pub fn waits_for(&self, unit: Unit) -> String {
        let record = self.get(unit);
        let step = &self.plan.pipeline.steps[unit.position];
        let before = match step.closes_a_call() {
            true => self.plan.pipeline.named_before(unit.position).collect(),
            false => self.plan.pipeline.shown_before(unit.position),
        };
        let before = before.into_iter().map(|before| &self.steps[before]);
        let unfinished = before.filter(|before| !before.state().is_finished());
        let names: Vec<_> = unfinished.take(5).map(|before| format!("`{}`", before.name)).collect();
        if !names.is_empty() {
            return format!("waits for {}", names.join(", "));
        }
        if !record.cleared && unit.part.is_none() {
            let looks_up = step.tests_files() || step.uses.iter().any(|used| used.is_in_result());
            let more = if looks_up { ", or for what its templates look up" } else { "" };
            return format!("waits for the steps before it{more}");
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
