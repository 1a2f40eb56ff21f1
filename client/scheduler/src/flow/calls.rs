//! Calls in a run: opening one, adding its items' steps, and how it ends.

use std::{collections::HashMap, sync::Arc};

use howdah_common::{Error, Result};
use howdah_pipeline::{CallRole, Pipeline, Scope};
use serde_json::Value;

use super::{
    Fingerprint, Flow, RunDefinition, State, StepRecord, Unit, clearance::Clearance, trail::Halt,
};
use crate::Time;

/// Adds the steps of every item that has a record, even of one that the run no longer has.
pub(super) fn with_recorded_items(
    plan: Arc<RunDefinition>,
    records: &HashMap<String, StepRecord>,
) -> Arc<RunDefinition> {
    if !plan.pipeline.steps.iter().any(|step| step.opens_a_call() && step.for_each.is_some()) {
        return plan;
    }
    let mut last_items = HashMap::<&str, usize>::new();
    for name in records.keys() {
        for (at, _) in name.match_indices('[') {
            let number = name[at + 1..].split(']').next().and_then(|it| it.parse().ok());
            let last = last_items.entry(&name[..at]).or_default();
            *last = number.unwrap_or(0).max(*last);
        }
    }
    let mut pipeline = Pipeline::clone(&plan.pipeline);
    let mut position = 0;
    while let Some(step) = pipeline.steps.get(position) {
        if let CallRole::Opens { closing } = step.role
            && step.for_each.is_some()
        {
            let recorded = last_items.get(pipeline.steps[closing].name.as_str());
            let opened = records.get(&step.name).map(|record| record.call_items.len());
            let count = recorded.copied().max(opened).unwrap_or(0);
            // Only an edit can have made them too many, and the call then fails as it is opened.
            if pipeline.check_room_for(position, count).is_ok() {
                let _ = pipeline.lay_out_items(position, count);
            }
        }
        position += 1;
    }
    Arc::new(plan.on(pipeline))
}

impl Flow {
    /// Whether the call has been opened, and with this item.
    fn has_opened(&self, opening: usize, item: Option<usize>) -> bool {
        let record = &self.steps[opening];
        let has_item = |item| item < record.call_items.len();
        let may_have_any = record.is_assumed() && record.call_items.is_empty();
        record.state() == State::Succeeded && (item.is_none_or(has_item) || may_have_any)
    }

    /// The call or the item that the step is only there for, by its opening.
    pub(super) fn opened_for(&self, position: usize) -> Option<(usize, Option<usize>)> {
        let pipeline = &self.plan.pipeline;
        match pipeline.steps[position].role {
            CallRole::Closes { opening, item: Some(item) } => Some((opening, Some(item))),
            _ => pipeline.frame_of(position).map(|frame| (frame.opening, frame.item)),
        }
    }

    /// Why the step does not run, if that is for its call.
    pub(super) fn outside_its_call(&self, position: usize) -> Option<String> {
        let (opening, item) = self.opened_for(position)?;
        let has_begun = self.steps[opening].state() == State::Succeeded;
        let reason = if has_begun { "its call has no such item" } else { "its call does not run" };
        (!self.has_opened(opening, item)).then(|| reason.into())
    }

    /// An item's steps are shown only while the call has that item.
    pub fn is_shown(&self, position: usize) -> bool {
        let is_hidden = |(opening, item): (usize, Option<usize>)| {
            item.is_some() && !self.has_opened(opening, item) || !self.is_within_shown(opening)
        };
        let is_opening = self.plan.pipeline.steps[position].opens_a_call();
        self.steps[position].state() == State::Running
            || !is_opening && !self.opened_for(position).is_some_and(is_hidden)
    }

    fn is_within_shown(&self, opening: usize) -> bool {
        match self.plan.pipeline.steps[opening].role {
            CallRole::Opens { closing } => self.is_shown(closing),
            CallRole::None | CallRole::Closes { .. } => true,
        }
    }

    /// How a call ends if its opening or one of its steps decides that.
    pub(super) fn end_by_call(
        &self,
        position: usize,
        halt: Option<Halt>,
    ) -> Result<Option<Clearance>> {
        let steps = &self.plan.pipeline.steps;
        let CallRole::Closes { opening, .. } = steps[position].role else { return Ok(None) };
        let opened = &self.steps[opening];
        if opened.state() == State::Skipped {
            return Ok(Some(Clearance::Skip { reason: opened.reason.clone().unwrap_or_default() }));
        }
        let Some(Halt::Failed(at)) = halt else { return Ok(None) };
        let failed = &self.steps[at.0];
        let error = failed.error.clone().unwrap_or_else(|| Error::internal("it failed"));
        // That of a call names the step already.
        Err(if steps[at.0].call().is_some() {
            error
        } else {
            error.context(format!("`{}`", failed.name))
        })
    }

    /// Refuses what the call's steps could not be given.
    pub(super) fn check_call(&self, opening: usize, scope: &Scope, items: &[Value]) -> Result<()> {
        let pipeline = &self.plan.pipeline;
        let Some(call) = pipeline.steps[opening].call() else { return Ok(()) };
        pipeline.check_room_for(opening, items.len())?;
        if items.is_empty() {
            return Ok(call.check_params_in(scope)?);
        }
        let mut scope = scope.clone();
        for (number, item) in (1..).zip(items) {
            scope.item = Some(item.clone());
            let checked = call.check_params_in(&scope);
            checked.map_err(|problem| Error::from(problem).context(format!("item {number}")))?;
        }
        Ok(pipeline.check_items_apart(opening, &scope, items)?)
    }

    /// It needs no attempt, since it does no work.
    pub(super) fn open_call(&mut self, opening: usize, items: Vec<Value>, now: Time) {
        let record = self.end(Unit::whole(opening), State::Succeeded, now);
        record.cleared = true;
        record.started_at = Some(now);
        record.fingerprint = Some(Fingerprint::default());
        self.set_call_items(opening, items);
    }

    pub(super) fn set_call_items(&mut self, opening: usize, items: Vec<Value>) {
        if items.len() > self.plan.pipeline.frames_of(opening).count() {
            let mut pipeline = Pipeline::clone(&self.plan.pipeline);
            // `check_call` has found room for them.
            let _ = pipeline.lay_out_items(opening, items.len());
            self.plan = Arc::new(self.plan.on(pipeline));
            self.add_blank_records();
        }
        if self.steps[opening].call_items != items {
            self.edit(Unit::whole(opening)).call_items = items;
        }
    }

    /// The records that the step's own attempt makes one result of, if it closes a call.
    pub fn gathered_by_call(&self, position: usize) -> Vec<StepRecord> {
        let pipeline = &self.plan.pipeline;
        let CallRole::Closes { opening, .. } = pipeline.steps[position].role else {
            return Vec::new();
        };
        let record = |position: usize| StepRecord::clone(&self.steps[position]);
        if let Some(frame) = pipeline.closed_by(position) {
            return vec![record(frame.last_step())];
        }
        let items = pipeline.frames_of(opening).take(self.steps[opening].call_items.len());
        items.map(|frame| record(frame.closing)).collect()
    }

    /// A call stands for all of its steps.
    pub fn with_called(&self, unit: Unit) -> Vec<Unit> {
        match unit.part {
            Some(_) => vec![unit],
            None => {
                self.plan.pipeline.with_called(unit.position).into_iter().map(Unit::whole).collect()
            }
        }
    }
}
