//! A walk over a run's steps, each after those that it needs, and what it has found on the way.

use std::cmp::Reverse;

use howdah_pipeline::CallRole;

use super::{Flow, State};
use crate::safeguard::Safeguard;

/// The step that keeps those after it from running as usual. A cancel outranks a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Halt {
    Failed(Reverse<usize>),
    Cancelled(Reverse<usize>),
}

#[derive(Default)]
pub(super) struct Trail {
    /// By position, for those that have been passed.
    passed: Vec<Option<Passed>>,
    /// In the run's order.
    next: usize,
}

#[derive(Clone, Copy)]
struct Passed {
    /// It and all before it have ended.
    is_settled: bool,
    halt: Option<Halt>,
}

impl Trail {
    /// The step to pass next. Those that a call has added meanwhile get their turn too.
    pub fn next(&mut self, flow: &Flow) -> Option<usize> {
        if self.passed.len() != flow.steps.len() {
            self.passed.resize(flow.steps.len(), None);
            self.next = 0;
        }
        loop {
            let position = *flow.plan.order.get(self.next)?;
            self.next += 1;
            if self.passed[position].is_none() {
                return Some(position);
            }
        }
    }

    /// A step that the one at `position` must still wait for.
    pub fn unsettled_before(&self, flow: &Flow, position: usize) -> Option<usize> {
        let before = &flow.plan.pipeline.steps[position].after;
        before.iter().copied().find(|before| !self.passed[*before].is_some_and(|it| it.is_settled))
    }

    pub fn halt_before(&self, flow: &Flow, position: usize) -> Option<Halt> {
        let before = &flow.plan.pipeline.steps[position].after;
        before.iter().filter_map(|before| self.passed[*before]?.halt).max()
    }

    pub fn pass(&mut self, flow: &Flow, position: usize) {
        let step = &flow.plan.pipeline.steps[position];
        let state = flow.steps[position].state();
        let is_settled = self.unsettled_before(flow, position).is_none()
            && state.is_finished()
            && !flow.is_busy(position);
        let own = match state {
            State::Failed if !step.optional => Some(Halt::Failed(Reverse(position))),
            State::Cancelled if Safeguard::CancelHoldsFollowers.holds() => {
                Some(Halt::Cancelled(Reverse(position)))
            }
            _ => None,
        };
        // A call that runs after a failure starts clean. Those after it go by how it ended as a
        // whole, and by what came before it.
        let earlier = match step.role {
            CallRole::Opens { .. } if state == State::Succeeded => None,
            CallRole::Closes { item: Some(_), .. } => None,
            CallRole::Closes { opening, item: None } => self.halt_before(flow, opening),
            CallRole::Opens { .. } | CallRole::None => self.halt_before(flow, position),
        };
        self.passed[position] = Some(Passed { is_settled, halt: own.max(earlier) });
    }
}
