//! The values that one template is given. Only those that it names are converted, so that a long
//! list among the parameters costs nothing to each of its items.

use std::collections::BTreeSet;

use minijinja::machinery::{Instruction, Instructions};
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    Scope,
    environment::EMPTY,
    meaning::values_under,
    trial::{Blocks, all_of},
};
use crate::time;

impl Scope {
    pub(super) fn context(&self, code: &Instructions<'_>, blocks: &Blocks<'_>) -> Value {
        let show = |instant| time::format(instant, &self.zone);
        let mut context = json!({
            "step": { "name": self.step_name, "attempt": self.attempt, "output": self.output },
            "run": {
                "id": self.run_id,
                "pipeline": self.pipeline,
                "time": show(self.slot),
                "date": self.date(),
                "timezone": self.zone.iana_name(),
                "period": { "start": show(self.period_start), "end": show(self.slot) },
            },
        });
        let named = |root| keys_named(root, code, blocks);
        let optional = [
            ("params", Some(only(named("params"), &self.params, |key| self.params.get(key)))),
            ("vars", Some(only(named("vars"), &self.vars, |key| self.vars.get(key)))),
            ("steps", Some(only(named("steps"), &self.steps, |key| self.steps.get(key)))),
            ("item", self.item.clone()),
            ("round", self.round.map(Into::into)),
            ("previous", self.previous.as_ref().map(|facts| json!(facts))),
            ("time", self.time.map(|time| show(time).into())),
        ];
        for (name, value) in optional {
            if let Some(value) = value {
                context[name] = value;
            }
        }
        self.add_found(&mut context["steps"], code.source());
        context
    }
}

/// The keys of `root` that are read. `None` if it is also used as a whole.
fn keys_named<'a>(
    root: &str,
    code: &Instructions<'a>,
    blocks: &Blocks<'a>,
) -> Option<BTreeSet<&'a str>> {
    let mut keys = BTreeSet::new();
    let mut instructions = all_of(code).chain(blocks.values().flat_map(all_of));
    while let Some(instruction) = instructions.next() {
        if matches!(instruction, Instruction::Lookup(name) if *name == root) {
            let Some(Instruction::GetAttr(key)) = instructions.next() else { return None };
            keys.insert(*key);
        }
    }
    Some(keys)
}

fn only<'v, T: Serialize + 'v>(
    keys: Option<BTreeSet<&str>>,
    all: &impl Serialize,
    get: impl Fn(&str) -> Option<&'v T>,
) -> Value {
    let Some(keys) = keys else { return json!(all) };
    Value::Object(keys.into_iter().filter_map(|key| Some((key.into(), json!(get(key)?)))).collect())
}

/// Puts a stand-in for each empty parameter, variable, item or value of a step, and says whether there was any.
pub(super) fn mark_empty_values(context: &mut Value) -> bool {
    let mut found = false;
    let values = values_under(context, &["params", "vars", "item"]);
    for (_, value) in values.filter(|(_, value)| value.as_str() == Some("")) {
        *value = EMPTY.into();
        found = true;
    }
    found
}
