//! The values of a run that a step can see.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::{Pipeline, Scope, Step, template::names_in, time};

impl Step {
    /// The parameters and variables that its templates name, or that its programs are given, as
    /// `params.NAME` and `vars.NAME`. Those of `when` and `for_each` only decide whether it runs.
    pub fn values_used(&self, scope: &Scope) -> BTreeMap<String, Value> {
        let mut names = Vec::new();
        for field in self.clone().fields() {
            names.extend(names_in(field.text).unwrap_or_default());
        }
        let mut used = BTreeMap::new();
        // What a program reads of its environment cannot be known.
        if self.kind.runs_programs() {
            names.push("params".into());
            used.insert("run.time".into(), time::format(scope.slot, &scope.zone).into());
        }
        let names: BTreeSet<_> = names
            .iter()
            .map(|name| {
                let mut parts = name.split('.');
                (parts.next(), parts.next())
            })
            .collect();
        for (root, values) in [("params", &scope.params), ("vars", &*scope.vars)] {
            let is_named = |key: &str| {
                [None, Some(key)].iter().any(|part| names.contains(&(Some(root), *part)))
            };
            let named = values.iter().filter(|(key, _)| is_named(key));
            used.extend(named.map(|(key, value)| (format!("{root}.{key}"), value.clone())));
        }
        used
    }

    /// Whether its `when` or `for_each` goes by what other steps have left.
    pub fn is_decided_by_steps(&self) -> bool {
        let list = self.for_each.as_deref().map(Value::to_string);
        self.when.as_deref().into_iter().chain(list.as_deref()).any(|text| text.contains("steps"))
    }
}

impl Pipeline {
    /// False only if no template can name a variable.
    pub fn may_use_vars(&self) -> bool {
        let in_script =
            |step: &Step| step.kind.script().is_some_and(|script| script.text.contains("vars"));
        let mut called = self.frames.iter().map(|frame| &frame.called.pipeline.source);
        self.source.contains("vars")
            || called.any(|source| source.contains("vars"))
            || self.steps.iter().any(in_script)
    }
}
