//! Ties each `publish` to the `verify` steps of its data, as far as the file alone shows them. The
//! scheduler ties the rest, by the files that each has read.

use crate::{Action, FromTo, FsOperation, Pipeline, Step, graph, is_template, template::names_in};

/// Where rows are, whatever the spelling.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Place {
    ResultOf(String),
    /// Its parts, which may hold templates.
    Path(Vec<String>),
}

impl Place {
    fn named_by(data: &str) -> Vec<Self> {
        if !is_template(data) && !data.starts_with('/') {
            return vec![Self::ResultOf(data.into())];
        }
        let names = names_in(data).unwrap_or_default();
        let steps = names.iter().filter_map(|it| it.strip_prefix("steps.")?.strip_suffix(".path"));
        steps.map(|step| Self::ResultOf(step.into())).chain([Self::path(data)]).collect()
    }

    fn path(text: &str) -> Self {
        let text = if is_template(text) { text.replace(' ', "") } else { text.into() };
        let parts = text.split('/').filter(|part| !matches!(*part, "" | "."));
        Self::Path(parts.map(String::from).collect())
    }

    fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Path(ours), Self::Path(theirs)) => ours.iter().zip(theirs).all(|(a, b)| a == b),
            _ => self == other,
        }
    }
}

/// Whether they name the same rows: in one place, or as a step's result and its `output`.
fn share_rows(steps: &[Step], first: &[Place], second: &[Place]) -> bool {
    let copy_of = |place: &Place| {
        let Place::ResultOf(name) = place else { return None };
        steps.iter().find(|step| step.name == *name)?.output.as_deref().map(Place::path)
    };
    let is_copy = |of: &Place, place: &Place| copy_of(of).is_some_and(|copy| copy.overlaps(place));
    first.iter().any(|a| second.iter().any(|b| a.overlaps(b) || is_copy(a, b) || is_copy(b, a)))
}

fn checks_of(steps: &[Step], position: usize) -> Vec<usize> {
    let Action::Publish(publish) = &steps[position].action else { return Vec::new() };
    let mut published = Place::named_by(&publish.data);
    for FromTo { from, to } in routes_before(steps, position).into_iter().rev() {
        if published.iter().any(|place| place.overlaps(&Place::path(to))) {
            published.extend(Place::named_by(from));
        }
    }
    let checks_it = |at: &usize| match &steps[*at].action {
        Action::Verify(verify) => share_rows(steps, &published, &Place::named_by(&verify.data)),
        _ => false,
    };
    (0..steps.len()).filter(checks_it).collect()
}

/// The copies and moves of the `fs` steps that come before this one.
fn routes_before(steps: &[Step], position: usize) -> Vec<&FromTo> {
    let before = graph::with_ancestors(steps, position);
    let plain = (0..steps.len()).filter(|at| before.contains(at) && steps[*at].for_each.is_none());
    let changes = plain.filter_map(|at| match &steps[at].action {
        Action::Fs(changes) => Some(changes.iter()),
        _ => None,
    });
    changes.flatten().filter_map(FsOperation::route).collect()
}

impl FsOperation {
    /// Where a copy or a move takes files from, and to.
    pub fn route(&self) -> Option<&FromTo> {
        match self {
            Self::Copy(route) | Self::Move(route) => Some(route),
            _ => None,
        }
    }
}

/// Makes each `publish` need its checks, but for those that already need it.
pub(crate) fn link(steps: &mut [Step]) {
    for publish in 0..steps.len() {
        for verify in checks_of(steps, publish) {
            if let Err(place) = steps[publish].after.binary_search(&verify)
                && !graph::with_ancestors(steps, verify).contains(&publish)
            {
                steps[publish].after.insert(place, verify);
            }
        }
    }
}

/// Whether one of these paths is the other or holds it, in every run.
pub(crate) fn paths_overlap(first: &str, second: &str) -> bool {
    Place::path(first).overlaps(&Place::path(second))
}

impl Pipeline {
    pub fn publishes_checked_data(&self) -> bool {
        let actions = || self.steps.iter().map(|step| &step.action);
        actions().any(|it| matches!(it, Action::Verify(_)))
            && actions().any(|it| matches!(it, Action::Publish(_)))
    }

    /// The `verify` steps that check the data of the `publish` at `position` in every run.
    pub fn checks_of(&self, position: usize) -> Vec<usize> {
        checks_of(&self.steps, position)
    }
}
