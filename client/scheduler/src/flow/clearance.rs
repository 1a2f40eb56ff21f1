//! Whether a step runs at all, once the steps before it have ended.

use std::{cmp::Reverse, collections::BTreeSet};

use howdah_common::{Error, Result};
use howdah_pipeline::{RunIf, check_fan_out};
use serde_json::Value;

use super::{Flow, State};
use crate::safeguard::Safeguard;

pub(super) enum Clearance {
    Run {
        items: Vec<Value>,
    },
    Skip {
        reason: String,
    },
    /// A step before it was cancelled, and so is it.
    Hold {
        reason: String,
    },
}

/// The step that keeps those after it from running as usual. A cancel outranks a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Halt {
    Failed(Reverse<usize>),
    Cancelled(Reverse<usize>),
}

/// What a walk over the steps, in their order, has found so far.
pub(super) struct Trail {
    /// For each step: it and all before it have ended.
    settled: Vec<bool>,
    halts: Vec<Option<Halt>>,
}

impl Trail {
    pub fn new(flow: &Flow) -> Self {
        Self { settled: vec![false; flow.steps.len()], halts: vec![None; flow.steps.len()] }
    }

    /// A step that the one at `position` must still wait for.
    pub fn unsettled_before(&self, flow: &Flow, position: usize) -> Option<usize> {
        let before = &flow.plan.pipeline.steps[position].after;
        before.iter().copied().find(|before| !self.settled[*before])
    }

    pub fn halt_before(&self, flow: &Flow, position: usize) -> Option<Halt> {
        let before = &flow.plan.pipeline.steps[position].after;
        before.iter().filter_map(|before| self.halts[*before]).max()
    }

    pub fn pass(&mut self, flow: &Flow, position: usize) {
        let state = flow.steps[position].state();
        self.settled[position] = self.unsettled_before(flow, position).is_none()
            && state.is_finished()
            && !flow.is_busy(position);
        let own = match state {
            State::Failed => Some(Halt::Failed(Reverse(position))),
            State::Cancelled if Safeguard::CancelHoldsFollowers.holds() => {
                Some(Halt::Cancelled(Reverse(position)))
            }
            _ => None,
        };
        self.halts[position] = own.max(self.halt_before(flow, position));
    }
}

impl Flow {
    pub(super) fn clearance(&self, position: usize, halt: Option<Halt>) -> Result<Clearance> {
        if let Some(stop) = self.stop_by_earlier_steps(position, halt)? {
            return Ok(stop);
        }
        let step = &self.plan.pipeline.steps[position];
        if step.when.is_none() && step.for_each.is_none() {
            return Ok(Clearance::Run { items: Vec::new() });
        }
        let scope = self.scope(position);
        if !step.is_wanted(&scope)? {
            return Ok(Clearance::Skip { reason: "its `when` is false".into() });
        }
        let items = step.items(&scope)?;
        let steps = self.plan.pipeline.steps.iter().enumerate();
        let others = steps.filter(|(at, other)| *at != position && other.for_each.is_some());
        check_fan_out(items.len() + others.map(|(at, _)| self.steps[at].parts).sum::<usize>())?;
        if step.for_each.is_some() && items.is_empty() {
            return Ok(Clearance::Skip { reason: "its `for_each` list is empty".into() });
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
        let reads = || step.reads.iter().map(|read| &self.steps[*read]);
        if let Some(read) = reads().find(|read| read.state() != State::Succeeded) {
            return skip(format!("`{}` left no result to read", read.name));
        }
        match reads().find(|read| read.by_hand.is_some()).map(|read| &read.name) {
            Some(name) => Err(Error::invalid(format!("step `{name}` left no result"))
                .hint(format!("it was marked by hand; `--from-step {name}` runs it"))),
            None => Ok(None),
        }
    }

    /// The `publish` steps that were skipped for lack of a marked step's result, by name.
    pub fn starved_publishes(&self) -> impl Iterator<Item = &str> {
        let steps = self.plan.pipeline.steps.iter().enumerate();
        let publishing = steps.filter(|(_, step)| step.publish().is_some());
        let starved = publishing.filter(|(position, _)| self.starved_by_mark(*position).is_some());
        starved.map(|(_, step)| step.name.as_str())
    }

    /// The marked step for lack of whose result the one at `position` was skipped, if any.
    pub fn starved_by_mark(&self, position: usize) -> Option<&str> {
        let is_skipped = |at: &usize| self.steps[*at].state() == State::Skipped;
        let steps = &self.plan.pipeline.steps;
        let mut seen = BTreeSet::new();
        let mut pending = vec![position];
        if !is_skipped(&position) || self.steps[position].by_hand.is_some() {
            return None;
        }
        while let Some(at) = pending.pop() {
            if self.steps[at].by_hand.is_some() {
                return Some(&self.steps[at].name);
            }
            let skipped = steps[at].reads.iter().copied().filter(is_skipped);
            pending.extend(skipped.filter(|read| seen.insert(*read)));
        }
        None
    }
}
