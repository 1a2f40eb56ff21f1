//! Finds steps of different calls, or of a call's items, that could write one place at once.
//!
//! Within one file `lint.rs` does that. Across files it takes the steps filled in, since the same
//! text can stand for any place.

use std::collections::{BTreeSet, HashMap};

use howdah_common::StorePath;

use crate::{KeyProblem, Pipeline, Step, budget, is_template};

/// Which run of a called file a step belongs to.
#[derive(Clone, Default)]
pub(crate) struct Instance {
    /// What the names of its steps start with.
    pub prefix: String,
    /// For each call with items that it lies in: its opening, and the item.
    pub items: Vec<(usize, usize)>,
    /// The innermost step or call that may or may not run, and so may make it a branch.
    pub condition: Option<String>,
}

pub(crate) struct Claim {
    /// One place holds another whose parts start with its own.
    place: Vec<String>,
    shown: String,
    key: String,
    position: usize,
    name: String,
    instance: Instance,
}

impl Claim {
    /// `step` is filled in.
    pub fn all_of(step: &Step, position: usize, instance: &Instance) -> Vec<Self> {
        let claim = |key: String, shown: String, place: Vec<String>| Self {
            key: format!("steps.{position}.{key}"),
            name: step.name.clone(),
            instance: instance.clone(),
            place,
            shown,
            position,
        };
        let mut claims = Vec::new();
        let output = step.output.as_deref().filter(|output| !is_template(output));
        if let Some(path) = output.and_then(|output| StorePath::parse(output).ok()) {
            let place = ["/"].into_iter().chain(path.parts()).map(String::from).collect();
            claims.push(claim("output".into(), format!("write {path}"), place));
        }
        for publish in step.publish().into_iter() {
            for (at, sink) in publish.to.iter().enumerate() {
                let place = vec![sink.name().to_owned(), publish.partition_of(sink)];
                if !place.iter().any(|part| is_template(part)) {
                    let shown = format!("publish `{}`", sink.name());
                    claims.push(claim(format!("publish.to.{at}"), shown, place));
                }
            }
        }
        claims
    }
}

impl Pipeline {
    pub(crate) fn first_clash(&self, mut claims: Vec<Claim>) -> Option<KeyProblem> {
        claims.sort_by(|a, b| a.place.cmp(&b.place));
        let mut ancestors = HashMap::<usize, BTreeSet<usize>>::new();
        let mut comes_before = |first: usize, second: usize| {
            ancestors.entry(second).or_insert_with(|| self.with_ancestors(second)).contains(&first)
        };
        for (at, one) in claims.iter().enumerate() {
            let within = claims[at + 1..].iter().take_while(|it| it.place.starts_with(&one.place));
            for other in within.filter(|other| other.instance.prefix != one.instance.prefix) {
                budget::check().ok()?;
                let mut items = one.instance.items.iter().zip(&other.instance.items);
                let are_items =
                    items.any(|(ours, theirs)| ours.0 == theirs.0 && ours.1 != theirs.1);
                let conditions =
                    one.instance.condition.as_ref().zip(other.instance.condition.as_ref());
                let are_branches = conditions.is_some_and(|(ours, theirs)| ours != theirs);
                let has_order = comes_before(one.position, other.position)
                    || comes_before(other.position, one.position);
                if !are_branches && (are_items || !has_order) {
                    let message = format!(
                        "`{}` and `{}` could {} at once, and chance would pick what stays",
                        one.name, other.name, other.shown
                    );
                    let hint = "make that depend on a parameter which each call gives differently";
                    return Some(KeyProblem::new(&other.key, message).hint(hint));
                }
            }
        }
        None
    }
}
