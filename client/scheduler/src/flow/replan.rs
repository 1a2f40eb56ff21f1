//! Works out which steps of a run must run again, and why. Nothing else decides that.
//!
//! Invariant: afterwards each step that is kept would be given the same work if it ran now, and
//! none is kept after a step that runs again, unless a person has marked it.

use std::collections::BTreeMap;

use howdah_pipeline::CallRole;
use serde_json::Value;

use super::{Flow, Reason, State, StepRecord, Stop, Unit, clearance::Clearance, trail::Trail};
use crate::Time;

/// What a person wants of a run.
#[derive(Clone, Debug, Default)]
pub(crate) struct RedoIntent {
    /// What runs again whatever its state. A step takes its parts with it.
    pub asked: BTreeMap<Unit, Reason>,
    /// What has just been set by hand.
    pub marked: Vec<Unit>,
    /// What failed or was cancelled runs again, and earlier marks give way to what they follow.
    pub is_redo: bool,
}

pub(crate) type Reasons = BTreeMap<Unit, Reason>;

impl Flow {
    /// Makes ready to run again all that `intent` asks for, all that no longer stands, and all that
    /// follows those.
    pub fn replan(&mut self, intent: &RedoIntent, now: Time) -> Reasons {
        let mut reasons = Reasons::new();
        let mut trail = Trail::default();
        // For each step that has moved, the one that people know it by.
        let mut has_moved = Vec::new();
        while let Some(position) = trail.next(self) {
            has_moved.resize(self.steps.len(), None);
            self.drop_unused_answers(position);
            let whole = Unit::whole(position);
            let before = &self.plan.pipeline.steps[position].after;
            let moved = before.iter().find_map(|before| has_moved[*before]);
            let is_marked = intent.marked.contains(&whole);
            let own = if is_marked || !intent.is_redo && self.get(whole).is_marked() {
                Vec::new()
            } else {
                self.restart_what_must(position, moved, &trail, intent)
            };
            let known_as = match self.plan.pipeline.steps[position].role {
                CallRole::Opens { closing } => moved.unwrap_or(closing),
                CallRole::None | CallRole::Closes { .. } => position,
            };
            has_moved[position] =
                (is_marked || moved.is_some() || !own.is_empty()).then_some(known_as);
            if !own.is_empty() {
                self.end_if_not_wanted(position, &trail, now);
            }
            for (unit, _) in own.iter().filter(|(unit, _)| intent.asked.contains_key(unit)) {
                let parts = self.parts_of(position).filter(|_| unit.part.is_none());
                parts.chain([*unit]).for_each(|unit| self.edit(unit).starts_afresh = true);
            }
            reasons.extend(own);
            trail.pass(self, position);
        }
        reasons
    }

    fn restart_what_must(
        &mut self,
        position: usize,
        moved: Option<usize>,
        trail: &Trail,
        intent: &RedoIntent,
    ) -> Vec<(Unit, Reason)> {
        let whole = Unit::whole(position);
        if let Some(reason) = self.reason_to_start_afresh(position, moved, trail, intent) {
            self.restart_with_parts(position);
            return vec![(whole, reason)];
        }
        let record = self.get(whole);
        if record.is_marked() || trail.unsettled_before(self, position).is_some() {
            return Vec::new();
        }
        if !intent.is_redo && record.is_unfinished() && !self.is_freed_by_mark(position, intent) {
            return Vec::new();
        }
        let is_open_call =
            self.plan.pipeline.steps[position].opens_a_call() && record.state() == State::Succeeded;
        let stale = match self.clearance(position, trail.halt_before(self, position)) {
            // Its steps' own fingerprints show whether their parameters have changed.
            Ok(Clearance::Run { items }) if is_open_call => {
                self.set_call_items(position, items);
                return Vec::new();
            }
            Ok(Clearance::Run { items }) => self.stale_units(position, &items, intent),
            Ok(Clearance::Skip { .. }) if record.state() == State::Skipped => Vec::new(),
            _ if !record.has_begun() => Vec::new(),
            other => {
                let looks_up = matches!(other, Ok(Clearance::LookUp { .. }));
                let why = if looks_up { Reason::LooksUpMore } else { Reason::NoLongerWanted };
                let reason = record.failure().unwrap_or(why);
                self.restart_with_parts(position);
                return vec![(whole, reason)];
            }
        };
        stale.iter().for_each(|(unit, _)| self.restart(*unit));
        stale
    }

    /// Why nothing of the step can be kept, not even a part.
    fn reason_to_start_afresh(
        &self,
        position: usize,
        moved: Option<usize>,
        trail: &Trail,
        intent: &RedoIntent,
    ) -> Option<Reason> {
        let whole = Unit::whole(position);
        let record = self.get(whole);
        let follows = |before: usize| Reason::Follows(self.steps[before].name.clone());
        if let Some(reason) = intent.asked.get(&whole) {
            return Some(reason.clone());
        }
        if record.by_hand.is_some() {
            return moved.map(follows).or_else(|| self.change_of(whole));
        }
        // A new version can put an unfinished step before one that has begun.
        let overtaken = trail.unsettled_before(self, position).filter(|_| record.has_begun());
        moved.or(overtaken).map(follows)
    }

    /// Whether the last of the step's parts that had not succeeded has just been marked.
    fn is_freed_by_mark(&self, position: usize, intent: &RedoIntent) -> bool {
        intent.marked.iter().any(|unit| unit.position == position)
            && self.parts_of(position).all(|part| !self.get(part).is_unfinished())
    }

    /// For a step that is wanted, with these items.
    fn stale_units(
        &self,
        position: usize,
        items: &[Value],
        intent: &RedoIntent,
    ) -> Vec<(Unit, Reason)> {
        let whole = Unit::whole(position);
        let record = self.get(whole);
        let step = &self.plan.pipeline.steps[position];
        let mut stale: Vec<(Unit, Reason)> = Vec::new();
        for (number, part) in self.parts_of(position).enumerate() {
            let reason = match stale.last() {
                Some((round, _)) if step.repeat.is_some() => {
                    Some(Reason::Follows(self.get(*round).name.clone()))
                }
                _ if self.get(part).item.as_ref() != items.get(number) => {
                    Some(Reason::ItemsChanged)
                }
                _ if !step.has_parts() => Some(Reason::Edited),
                _ => self.own_reason(part, intent),
            };
            stale.extend(reason.map(|reason| (part, reason)));
        }
        let has_other_items =
            step.has_parts() && step.for_each.is_some() && record.parts != items.len()
                || stale.iter().any(|(_, reason)| *reason == Reason::ItemsChanged);
        let reason = match record.state() {
            State::Waiting if !record.cleared => None,
            // Its items are under way, and one more can join them.
            State::Waiting if step.for_each.is_some() && !has_other_items => None,
            State::Skipped => Some(Reason::NowWanted),
            _ if record.is_unfinished() && !intent.is_redo => Some(Reason::PartsRun),
            _ => self
                .own_reason(whole, intent)
                .or_else(|| has_other_items.then_some(Reason::ItemsChanged))
                .or_else(|| (!stale.is_empty()).then_some(Reason::PartsRun)),
        };
        stale.extend(reason.map(|reason| (whole, reason)));
        stale
    }

    fn own_reason(&self, unit: Unit, intent: &RedoIntent) -> Option<Reason> {
        let record = self.get(unit);
        if intent.marked.contains(&unit) {
            return None;
        }
        let failure = || record.failure().filter(|_| intent.is_redo);
        let has_result = matches!(record.state(), State::Succeeded | State::Running)
            && record.stop() != Some(&Stop::Restart);
        let change = || (has_result || record.by_hand.is_some()).then(|| self.change_of(unit))?;
        intent.asked.get(&unit).cloned().or_else(failure).or_else(change)
    }

    /// A step that is still held back never seems to have been let go.
    fn end_if_not_wanted(&mut self, position: usize, trail: &Trail, now: Time) {
        let is_ready = trail.unsettled_before(self, position).is_none()
            && self.steps[position].state() == State::Waiting
            && !self.is_busy(position);
        let halt = trail.halt_before(self, position);
        if is_ready && !matches!(self.clearance(position, halt), Ok(Clearance::Run { .. })) {
            self.clear(position, halt, now);
        }
    }
}

impl StepRecord {
    fn failure(&self) -> Option<Reason> {
        match (self.state(), self.stop()) {
            (State::Failed, _) => Some(Reason::Failed),
            (State::Cancelled, _) | (_, Some(Stop::Cancel)) => Some(Reason::Cancelled),
            _ => None,
        }
    }

    pub(crate) fn is_unfinished(&self) -> bool {
        self.failure().is_some()
    }

    fn is_marked(&self) -> bool {
        self.by_hand.is_some() || matches!(self.stop(), Some(Stop::Mark { .. }))
    }

    fn has_begun(&self) -> bool {
        self.state() != State::Waiting || self.cleared
    }
}
