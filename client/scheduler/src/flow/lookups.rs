//! What must be looked up before a step can be cleared. The driver looks, and the answers are
//! saved with the step, so that no retry or takeover decides on other facts.

use std::sync::Arc;

use howdah_common::{Dataset, Error, Result};
use howdah_pipeline::{Answers, FileQuestion, Found, Stage, UsedValue, ValueSource};

use super::{Flow, State, Unit};

#[derive(Clone, Debug)]
pub(crate) struct Lookup {
    /// Its name among the step's answers.
    pub name: String,
    pub target: LookupTarget,
}

#[derive(Clone, Debug)]
pub(crate) enum LookupTarget {
    File(FileQuestion),
    /// With no column, all of them.
    Rows {
        data: Dataset,
        source: ValueSource,
        column: Option<String>,
    },
}

/// Whether a step has the values that one of its stages takes.
pub(super) enum Values {
    AtHand,
    /// None are listed in a forecast, for a step that has yet to leave them.
    Lacking(Vec<Lookup>),
}

impl Lookup {
    pub(super) fn of_file(question: FileQuestion) -> Self {
        Self { name: question.to_string(), target: LookupTarget::File(question) }
    }
}

impl Flow {
    pub(super) fn values_for(&self, position: usize, stage: Stage) -> Result<Values> {
        let uses = &self.plan.pipeline.steps[position].uses;
        let mut lookups = Vec::<Lookup>::new();
        for used in uses.iter().filter(|used| used.stage() == stage) {
            if self.steps[used.step].is_assumed() {
                return Ok(Values::Lacking(Vec::new()));
            }
            let lookup = self.lookup_of(position, used);
            let lookup = lookup.map_err(|error| error.context(format!("`{}`", used.name)))?;
            lookups.extend(lookup.filter(|new| lookups.iter().all(|it| it.name != new.name)));
        }
        Ok(if lookups.is_empty() { Values::AtHand } else { Values::Lacking(lookups) })
    }

    fn lookup_of(&self, position: usize, used: &UsedValue) -> Result<Option<Lookup>> {
        let giver = &self.steps[used.step];
        // A `default` must not stand in for counters that were lost.
        if used.source == ValueSource::Counters
            && giver.outcome.as_ref().is_none_or(|outcome| outcome.counters.is_empty())
        {
            return Err(Error::invalid(format!("step `{}` left no counters", giver.name))
                .hint("on YARN they come from the history server; its log says if that failed"));
        }
        match self.steps[position].found.get(&used.name) {
            Some(Found::Refused(error)) => return Err(error.clone()),
            None if used.is_in_result() => {}
            _ => return Ok(None),
        }
        let data = giver.result().cloned().ok_or_else(|| {
            Error::invalid(format!("step `{}` left no result", giver.name))
                .hint("end its SQL with a query, or have its program write to {{ step.output }}")
        })?;
        let target = LookupTarget::Rows { data, source: used.source, column: used.part.clone() };
        Ok(Some(Lookup { name: used.name.clone(), target }))
    }

    /// A step that no longer takes a value no longer follows the step that gave it. Were it to
    /// take that again, in yet another version, its answer could be of an older result.
    pub(super) fn drop_unused_answers(&mut self, position: usize) {
        let plan = self.plan.clone();
        let step = &plan.pipeline.steps[position];
        let is_used = |name: &String| {
            if name.starts_with("steps.") {
                step.uses.iter().any(|used| used.name == *name)
            } else {
                step.tests_files()
            }
        };
        if !self.steps[position].found.keys().all(is_used) {
            let found = Arc::make_mut(&mut self.edit(Unit::whole(position)).found);
            found.retain(|name, _| is_used(name));
        }
    }

    /// Answers that come after the step has gone on change nothing.
    pub fn take_answers(&mut self, step: &str, answers: Answers) {
        let Some(position) = self.plan.pipeline.position(step) else { return };
        let record = &self.steps[position];
        if record.state() == State::Waiting && !record.cleared {
            let found = Arc::make_mut(&mut self.edit(Unit::whole(position)).found);
            for (name, answer) in answers {
                found.entry(name).or_insert(answer);
            }
        }
    }
}
