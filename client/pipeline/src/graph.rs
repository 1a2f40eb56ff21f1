//! The order of steps.

use std::collections::BTreeSet;

use crate::{KeyProblem, Pipeline, Step};

impl Pipeline {
    /// Every step's position, each after those it needs, and otherwise as written.
    pub fn order(&self) -> Vec<usize> {
        sorted(&self.steps)
    }

    /// The step at `position` and all that it needs, directly or not.
    pub fn with_ancestors(&self, position: usize) -> BTreeSet<usize> {
        with_ancestors(&self.steps, position)
    }
}

pub(crate) fn with_ancestors(steps: &[Step], position: usize) -> BTreeSet<usize> {
    reached_from(position, steps.len(), |at| &steps[at].after)
}

pub(crate) fn with_descendants(steps: &[Step], position: usize) -> BTreeSet<usize> {
    let followers = followers(steps);
    reached_from(position, steps.len(), |at| &followers[at])
}

fn reached_from<'a>(
    start: usize,
    count: usize,
    next: impl Fn(usize) -> &'a [usize],
) -> BTreeSet<usize> {
    let mut is_reached = vec![false; count];
    let mut pending = vec![start];
    while let Some(at) = pending.pop() {
        if !std::mem::replace(&mut is_reached[at], true) {
            pending.extend(next(at));
        }
    }
    (0..count).filter(|at| is_reached[*at]).collect()
}

fn followers(steps: &[Step]) -> Vec<Vec<usize>> {
    let mut followers = vec![Vec::new(); steps.len()];
    for (at, step) in steps.iter().enumerate() {
        step.after.iter().for_each(|before| followers[*before].push(at));
    }
    followers
}

/// Leaves out the steps that are in or after a cycle.
fn sorted(steps: &[Step]) -> Vec<usize> {
    let mut unmet: Vec<_> = steps.iter().map(|step| step.after.len()).collect();
    let followers = followers(steps);
    let mut ready: BTreeSet<_> = (0..steps.len()).filter(|at| unmet[*at] == 0).collect();
    let mut order = Vec::new();
    while let Some(at) = ready.pop_first() {
        order.push(at);
        for &follower in &followers[at] {
            unmet[follower] -= 1;
            if unmet[follower] == 0 {
                ready.insert(follower);
            }
        }
    }
    order
}

pub(crate) fn cycle(steps: &[Step]) -> Option<KeyProblem> {
    let ordered: BTreeSet<_> = sorted(steps).into_iter().collect();
    let stuck = |at: &usize| !ordered.contains(at);
    let mut walked = vec![(0..steps.len()).find(stuck)?];
    let mut cycle = loop {
        let next = steps[*walked.last()?].after.iter().copied().find(stuck)?;
        match walked.iter().position(|at| *at == next) {
            Some(start) => break walked.split_off(start),
            None => walked.push(next),
        }
    };
    // The topmost step is the one that looks ahead.
    let top = (0..cycle.len()).min_by_key(|at| cycle[*at])?;
    cycle.rotate_left(top);
    cycle.push(cycle[0]);
    let first = &steps[cycle[0]];
    let names: Vec<_> = cycle.iter().map(|at| format!("`{}`", steps[*at].name)).collect();
    let message = format!("the steps form a cycle: {}", names.join(" needs "));
    let first_name = &first.name;
    let second_name = &steps[cycle[1]].name;
    let (key, hint) = if first.needs.as_ref().is_some_and(|needs| needs.contains(second_name)) {
        let rule = "a step with no `needs` follows the one above it";
        ("needs", format!("remove `{second_name}` from the `needs` of `{first_name}`; {rule}"))
    } else {
        let remedy = "move that step above it, or rename it if a table is meant";
        (first.kind.name(), format!("`{first_name}` depends on `{second_name}`: {remedy}"))
    };
    Some(KeyProblem::new(format!("steps.{}.{key}", cycle[0]), message).hint(hint))
}
