//! What a step's templates can name, from the records of its run.

use std::sync::Arc;

use howdah_common::Result;
use howdah_pipeline::{CallRole, Scope, Stage, StepFacts, ValueSource};

use super::{Flow, RunDefinition, StepRecord};

/// An error may quote much, and a template may put it in a variable.
const MAX_ERROR_BYTES: usize = 4096;

/// A run's steps, by position.
#[derive(Clone, Copy)]
pub(super) struct RunRecords<'a> {
    pub plan: &'a RunDefinition,
    pub records: &'a [Arc<StepRecord>],
}

impl RunRecords<'_> {
    /// But for what belongs to an attempt. It fails for a called step while its call's parameters
    /// cannot be filled in.
    pub fn scope(self, position: usize) -> Result<Scope> {
        let mut scope = self.scope_with_runs_params(position);
        if let Some(frame) = self.plan.pipeline.frame_of(position) {
            let mut outer = self.scope(frame.opening)?;
            outer.item = self.item(frame.opening, frame.item);
            if let Some(call) = self.plan.pipeline.steps[frame.opening].call() {
                scope.params = call.params_in(&outer)?;
            }
        }
        Ok(scope)
    }

    /// Where [`Self::scope`] fails, it lacks the parameters that cannot be filled in.
    pub fn scope_at_best(self, position: usize) -> Scope {
        self.scope(position).unwrap_or_else(|_| {
            let pipeline = &self.plan.pipeline;
            let params = pipeline.frame_of(position).and_then(|frame| {
                let mut outer = self.scope_at_best(frame.opening);
                outer.item = self.item(frame.opening, frame.item);
                Some(pipeline.steps[frame.opening].call()?.params_at_best(&outer))
            });
            Scope { params: params.unwrap_or_default(), ..self.scope_with_runs_params(position) }
        })
    }

    fn scope_with_runs_params(self, position: usize) -> Scope {
        let pipeline = &self.plan.pipeline;
        let step = &pipeline.steps[position];
        let known = |before: usize| {
            let record = &self.records[before];
            let mut facts = facts(record);
            for used in step.uses.iter().filter(|used| used.step == before) {
                add_source(&mut facts, record, used.source);
            }
            (pipeline.steps[before].own_name().to_owned(), facts)
        };
        let item = match step.role {
            CallRole::Closes { opening, item } => self.item(opening, item),
            CallRole::None | CallRole::Opens { .. } => None,
        };
        let mut scope = self.plan.scope.clone();
        scope.steps = pipeline.named_before(position).map(known).collect();
        scope.step_name = step.own_name().into();
        scope.found = self.records[position].found.clone();
        scope.item = item;
        if step.uses.iter().any(|used| used.stage() == Stage::ForEach) {
            scope.handed_on.push("item");
        }
        if pipeline.frame_of(position).is_some() {
            scope.handed_on.extend(["params", "item"]);
        }
        scope
    }

    fn item(self, opening: usize, item: Option<usize>) -> Option<serde_json::Value> {
        self.records[opening].call_items.get(item?).cloned()
    }
}

impl Flow {
    pub(super) fn records(&self) -> RunRecords<'_> {
        RunRecords { plan: &self.plan, records: &self.steps }
    }

    /// What the step's templates can name, but for what belongs to an attempt.
    pub fn scope(&self, position: usize) -> Result<Scope> {
        self.records().scope(position)
    }

    pub fn scope_at_best(&self, position: usize) -> Scope {
        self.records().scope_at_best(position)
    }
}

pub(crate) fn facts(record: &StepRecord) -> StepFacts {
    StepFacts {
        state: record.state().to_string(),
        path: record.result().map(|result| result.path.clone()),
        rows: record.outcome.as_ref().and_then(|outcome| outcome.rows),
        ..StepFacts::default()
    }
}

fn add_source(facts: &mut StepFacts, record: &StepRecord, source: ValueSource) {
    let outcome = record.outcome.as_ref();
    match source {
        ValueSource::Outputs if facts.outputs.is_none() => {
            let outputs = outcome.into_iter().flat_map(|outcome| outcome.outputs.clone());
            facts.outputs = Some(outputs.map(|(name, value)| (name, value.into())).collect());
        }
        ValueSource::Counters => facts.counters = outcome.map(|outcome| outcome.counters.clone()),
        ValueSource::Error => {
            let message = record.error.as_ref().map_or("", |error| &error.message);
            facts.error = Some(message[..message.floor_char_boundary(MAX_ERROR_BYTES)].into());
        }
        ValueSource::Outputs | ValueSource::First | ValueSource::Values => {}
    }
}
