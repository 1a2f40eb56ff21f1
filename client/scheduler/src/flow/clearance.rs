//! Whether a step runs at all, once the steps before it have ended.

use std::collections::BTreeSet;

use howdah_common::{Error, Kind, Result};
use howdah_pipeline::{RunIf, Stage, check_fan_out};
use serde_json::Value;

use super::{Flow, Lookup, State, lookups::Values, trail::Halt};

/// Each is a call to the gateway, and a write.
const MAX_LOOKUPS: usize = 200;

pub(super) enum Clearance {
    Run {
        items: Vec<Value>,
    },
    /// It can be told only once these have been looked up.
    LookUp {
        lookups: Vec<Lookup>,
        /// Set if it is certain to run, with these.
        items: Option<Vec<Value>>,
    },
    Skip {
        reason: String,
    },
    /// A step before it was cancelled, and so is it.
    Hold {
        reason: String,
    },
}

impl Flow {
    pub(super) fn clearance(&self, position: usize, halt: Option<Halt>) -> Result<Clearance> {
        if let Some(stop) = self.stop_by_earlier_steps(position, halt)? {
            return Ok(stop);
        }
        let step = &self.plan.pipeline.steps[position];
        let is_decided = step.when.is_none() && step.for_each.is_none();
        if is_decided && step.uses.is_empty() && !step.opens_a_call() {
            return Ok(Clearance::Run { items: Vec::new() });
        }
        let undecided = |lookups| Ok(Clearance::LookUp { lookups, items: None });
        if self.opened_for(position).is_some_and(|(opening, _)| self.steps[opening].is_assumed()) {
            return Ok(Clearance::LookUp { lookups: Vec::new(), items: is_decided.then(Vec::new) });
        }
        let scope = self.scope(position)?;
        if let Values::Lacking(lookups) = self.values_for(position, Stage::When)? {
            return undecided(lookups);
        }
        if let Some(question) = step.file_question(&scope) {
            if scope.found.len() >= MAX_LOOKUPS {
                let message = format!("`when` tests over {MAX_LOOKUPS} paths");
                return Err(Error::new(Kind::LimitExceeded, message).hint("use a `wait` step"));
            }
            return undecided(vec![Lookup::of_file(question)]);
        }
        if !step.is_wanted(&scope)? {
            return Ok(Clearance::Skip { reason: "its `when` is false".into() });
        }
        if let Values::Lacking(lookups) = self.values_for(position, Stage::ForEach)? {
            return undecided(lookups);
        }
        let items = step.items(&scope)?;
        let steps = self.plan.pipeline.steps.iter().enumerate();
        let others = steps.filter(|(at, other)| *at != position && other.for_each.is_some());
        check_fan_out(items.len() + others.map(|(at, _)| self.steps[at].parts).sum::<usize>())?;
        if step.for_each.is_some() && items.is_empty() {
            return Ok(Clearance::Skip { reason: "its `for_each` list is empty".into() });
        }
        if let Values::Lacking(lookups) = self.values_for(position, Stage::Work)? {
            return Ok(Clearance::LookUp { lookups, items: Some(items) });
        }
        if step.opens_a_call() {
            if step.reads.iter().any(|read| self.steps[*read].is_assumed()) {
                return Ok(Clearance::LookUp { lookups: Vec::new(), items: Some(items) });
            }
            self.check_call(position, &scope, &items)?;
        }
        Ok(Clearance::Run { items })
    }

    /// All that can be told without `when` and `for_each`.
    pub(super) fn stop_by_earlier_steps(
        &self,
        position: usize,
        halt: Option<Halt>,
    ) -> Result<Option<Clearance>> {
        let step = &self.plan.pipeline.steps[position];
        let skip = |reason: String| Ok(Some(Clearance::Skip { reason }));
        let is_held = matches!(halt, Some(Halt::Cancelled(_)));
        if let Some(reason) = self.outside_its_call(position).filter(|_| !is_held) {
            return skip(reason);
        }
        // Before it is left out, since a run that stops within a call must still fail with it.
        if let Some(ending) = self.end_by_call(position, halt)? {
            return Ok(Some(ending));
        }
        if let Some(reason) = &self.plan.left_out[position] {
            return skip(reason.clone());
        }
        match (halt, step.run_if.unwrap_or_default()) {
            (Some(Halt::Cancelled(at)), _) => {
                let reason = format!("`{}` was cancelled", self.steps[at.0].name);
                return Ok(Some(Clearance::Hold { reason }));
            }
            (Some(Halt::Failed(at)), RunIf::Success) => {
                return skip(format!("`{}` failed", self.steps[at.0].name));
            }
            (None, RunIf::Failure) => return skip("nothing failed".into()),
            _ => {}
        }
        let reads = || self.makers_read_by(position).map(|read| &self.steps[read]);
        if let Some(read) = reads().find(|read| read.state() != State::Succeeded) {
            return skip(format!("`{}` left no result to read", read.name));
        }
        match reads().find(|read| read.by_hand.is_some()).map(|read| &read.name) {
            Some(name) => Err(Error::invalid(format!("step `{name}` left no result"))
                .hint(format!("it was marked by hand; `--from-step {name}` runs it"))),
            None => Ok(None),
        }
    }

    /// The steps that it reads, each followed by those within a call that it has its result from.
    fn makers_read_by(&self, position: usize) -> impl Iterator<Item = usize> {
        let pipeline = &self.plan.pipeline;
        pipeline.steps[position].reads.iter().flat_map(|read| pipeline.makers_of_result(*read))
    }

    /// The `publish` steps that a mark or an `optional` step's failure has kept from running, by name.
    pub fn starved_publishes(&self) -> impl Iterator<Item = &str> {
        let steps = self.plan.pipeline.steps.iter().enumerate();
        let publishing = steps.filter(|(_, step)| step.publish().is_some());
        let starved = publishing.filter(|(position, _)| {
            self.starved_by_mark(*position).or(self.lost_to_optional(*position)).is_some()
        });
        starved.map(|(_, step)| step.name.as_str())
    }

    /// The marked step for lack of whose result the one at `position` was skipped, if any.
    pub fn starved_by_mark(&self, position: usize) -> Option<&str> {
        let starved = self.steps[position].by_hand.is_none().then(|| self.starving(position))?;
        starved
            .into_iter()
            .map(|at| &self.steps[at])
            .find(|it| it.by_hand.is_some())
            .map(|it| &*it.name)
    }

    /// The `optional` step or call whose failure is that of the one at `position`, or had it skipped.
    pub fn lost_to_optional(&self, position: usize) -> Option<&str> {
        let pipeline = &self.plan.pipeline;
        let has_failed = self.steps[position].state() == State::Failed;
        let lacking = if has_failed { vec![position] } else { self.starving(position) };
        let with_callers = lacking
            .into_iter()
            .flat_map(|at| std::iter::successors(Some(at), |at| pipeline.caller_of(*at)));
        let mut failed = with_callers.filter(|at| self.steps[*at].state() == State::Failed);
        failed.find(|at| pipeline.steps[*at].optional).map(|at| &*self.steps[at].name)
    }

    /// For a step that was skipped: it, and those before it that left nothing to read.
    fn starving(&self, position: usize) -> Vec<usize> {
        if self.steps[position].state() != State::Skipped {
            return Vec::new();
        }
        let mut seen = BTreeSet::new();
        let mut found = Vec::new();
        let mut pending = vec![position];
        while let Some(at) = pending.pop() {
            found.push(at);
            let opening = match self.plan.pipeline.steps[at].role {
                howdah_pipeline::CallRole::Closes { opening, .. } => Some(opening),
                _ => self.opened_for(at).map(|(opening, _)| opening),
            };
            let has_nothing = |at: &usize| self.steps[*at].state() != State::Succeeded;
            let lacking = self.makers_read_by(at).chain(opening).filter(has_nothing);
            if self.steps[at].state() == State::Skipped {
                pending.extend(lacking.filter(|read| seen.insert(*read)));
            }
        }
        found
    }
}
