//! What the scheduler has looked up for a step: values in results, and facts about files.

use std::collections::{BTreeMap, BTreeSet};

use howdah_common::Error;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Scope;
use crate::did_you_mean;

/// By what a template calls each, such as `steps.newest.first.id` or `exists(/flags/eu)`.
pub type Answers = BTreeMap<String, Found>;

/// It is stored with the run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Found {
    Value(Value),
    /// There is none, for this reason. A template may give a `default` in its place.
    Nothing(String),
    /// Whatever names it fails.
    Refused(Error),
}

impl Scope {
    /// Puts the values from results among the facts of their steps.
    pub(super) fn add_found(&self, steps: &mut Value, template: &str) {
        // A name sorts before those below it, which then add to it.
        for (name, found) in self.found.iter() {
            let ["steps", step, source, ref part @ ..] = name.split('.').collect::<Vec<_>>()[..]
            else {
                continue;
            };
            let Some(facts) = steps.get_mut(step).filter(|_| template.contains(source)) else {
                continue;
            };
            let all = &mut facts[source];
            match (found, part) {
                (Found::Value(value), []) => *all = value.clone(),
                (Found::Value(value), [part, ..]) => all[part] = value.clone(),
                _ if all.is_null() => *all = Value::Object(Default::default()),
                _ => {}
            }
        }
    }

    /// Why one of `names`, which an earlier step should have given, has no value.
    pub(super) fn explain_lack(&self, names: &BTreeSet<String>) -> Option<Error> {
        names.iter().find_map(|name| {
            let lacks = |why: String| Error::invalid(format!("`{name}` has no value: {why}"));
            if let Some(Found::Nothing(why)) = self.found.get(name) {
                return Some(lacks(why.clone()).hint("add `| default(VALUE)` if that may be so"));
            }
            match name.split('.').collect::<Vec<_>>()[..] {
                ["steps", step, "outputs", output, ..] => {
                    let written = self.steps.get(step)?.outputs.as_ref()?;
                    let hint = match written.is_empty() {
                        true => "write it with `echo NAME=VALUE >> \"$HOWDAH_OUTPUTS\"`".into(),
                        false => did_you_mean(output, written.keys().map(String::as_str)),
                    };
                    let why = format!("`{step}` wrote no such output");
                    (!written.contains_key(output)).then(|| lacks(why).hint(hint))
                }
                ["steps", step, "counters", ..] => {
                    let groups = self.steps.get(step)?.counters.as_ref()?;
                    let groups = groups.keys().cloned().collect::<Vec<_>>().join(", ");
                    Some(lacks(format!("`{step}` has no such counter")).hint(format!(
                        "one that never rose is left out, so add `| default(0)`; its groups are {groups}"
                    )))
                }
                _ => None,
            }
        })
    }
}
