//! Ties each `publish` to the `verify` steps of its data, as far as the file alone shows them. The
//! scheduler ties the rest, by the files that each has read.

use crate::{Action, Pipeline, Step, graph, is_template, template::names_in};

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
    let published = Place::named_by(&publish.data);
    let checks_it = |at: &usize| match &steps[*at].action {
        Action::Verify(verify) => share_rows(steps, &published, &Place::named_by(&verify.data)),
        _ => false,
    };
    (0..steps.len()).filter(checks_it).collect()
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

impl Pipeline {
    /// The `verify` steps that check the data of the `publish` at `position` in every run.
    pub fn checks_of(&self, position: usize) -> Vec<usize> {
        checks_of(&self.steps, position)
    }
}
