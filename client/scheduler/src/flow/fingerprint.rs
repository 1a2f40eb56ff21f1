//! Takes steps' fingerprints. A result stands only while its step's is still the same.
//!
//! Deliberately absent: the contents of store paths and tables, which only a person knows to have
//! changed, and the keys that decide whether and when a step runs, but not what it makes.

use std::collections::{BTreeMap, BTreeSet};

use howdah_common::StorePath;
use howdah_pipeline::{Scope, Step, StepFacts};
use serde_json::{Value, json};

use super::{Fingerprint, Flow, Reason, State, Unit};
use crate::{
    Time,
    bundle::{file_key, folder_prefix},
    digest, local,
    safeguard::Safeguard,
};

impl Flow {
    /// Why what `unit` has done, or is doing, no longer stands.
    pub(super) fn change_of(&self, unit: Unit) -> Option<Reason> {
        let record = self.get(unit);
        let change = match &record.fingerprint {
            None => Some(Reason::Unrecorded),
            Some(then) if record.by_hand.is_some() => then.own_change(&self.fingerprint(unit)),
            Some(then) => then.change(&self.fingerprint(unit)),
        };
        change.filter(|_| Safeguard::Fingerprints.holds())
    }

    pub(super) fn fingerprint(&self, unit: Unit) -> Fingerprint {
        let step = &self.plan.pipeline.steps[unit.position];
        let scope = self.scope_of_any_attempt(unit);
        let gathers = unit.part.is_none() && step.has_parts();
        let rendered = if gathers { step.render_output(&scope) } else { step.render(&scope) };
        let rendered = rendered.as_ref().unwrap_or(step);
        let gathering = (gathers || step.closes_a_call()).then(|| self.plan.is_read(unit.position));
        let values = step.values_used(&scope).into_iter();
        Fingerprint {
            written: digest_as_written(step, gathers),
            rendered: digest(&(definition(rendered), &scope.item, gathering)),
            files: self.file_digests(unit, rendered),
            values: values.map(|(name, value)| (name, digest(&value))).collect(),
            inputs: digest(&self.attempts_before(unit.position)),
        }
    }

    /// With stand-ins for what differs from one attempt to the next.
    fn scope_of_any_attempt(&self, unit: Unit) -> Scope {
        let stand_in = StorePath::parse("/attempt").ok();
        let mut scope = self.scope_at_best(unit.position);
        scope.item = self.get(unit).item.clone().or(scope.item);
        scope.output.clone_from(&stand_in);
        if self.plan.pipeline.steps[unit.position].repeat.is_some() {
            scope.round = unit.part.map(|round| round as u32 + 1);
            scope.previous = Some(StepFacts {
                state: String::new(),
                path: stand_in,
                rows: Some(0),
                ..StepFacts::default()
            });
        }
        scope
    }

    fn file_digests(&self, unit: Unit, rendered: &Step) -> BTreeMap<String, String> {
        let stored = &self.plan.version.file_digests;
        let mut digests = BTreeMap::new();
        // Each of a called file's steps has its own.
        if rendered.call().is_some() {
            return digests;
        }
        for (_, file) in rendered.kind.files().into_iter().filter(|(_, file)| !file.in_store) {
            let path = rendered.local_path(file.path);
            let key = file_key(&path);
            let folder = folder_prefix(&path);
            let is_part =
                |path: &str| path == key || folder.as_ref().is_some_and(|it| path.starts_with(it));
            let own: Vec<_> =
                stored.range(key.clone()..).filter(|(path, _)| is_part(path)).collect();
            digests.insert(file.path.into(), digest(&own));
        }
        if let Some(upload) = rendered.upload() {
            let origin = self.plan.version.origin.as_deref();
            let kept = local::kept_files(origin, stored.keys(), &upload.from).unwrap_or_default();
            let kept: Vec<_> = kept.iter().map(|(path, name)| (name, stored.get(path))).collect();
            let sent = self.plan.source_marks.get(&self.get(unit).name);
            digests.insert(upload.from.clone(), digest(&(kept, sent)));
        }
        digests
    }

    /// The nearest attempt on each way back, and how the steps on that way ended.
    fn attempts_before(&self, position: usize) -> BTreeMap<&str, (State, Option<u32>)> {
        let steps = &self.plan.pipeline.steps;
        let mut found = BTreeMap::new();
        let mut seen = BTreeSet::new();
        let mut pending = steps[position].after.clone();
        while let Some(before) = pending.pop() {
            if !seen.insert(before) {
                continue;
            }
            let record = &self.steps[before];
            let attempt = record.outcome.as_ref().map(|_| record.attempts);
            if attempt.is_none() {
                pending.extend(&steps[before].after);
            }
            found.insert(record.name.as_str(), (record.state(), attempt));
        }
        found
    }

    /// Gives fingerprints to the steps of a run that was stored without them, where it is certain
    /// what they ran on: the run has had its version `since` then, and no variable is involved.
    pub fn infer_fingerprints(&mut self, since: Option<Time>) {
        for unit in self.units().collect::<Vec<_>>() {
            let record = self.get(unit);
            if !record.lacks_fingerprint() {
                continue;
            }
            let fingerprint = self.fingerprint(unit);
            let uses_vars = fingerprint.values.keys().any(|name| name.starts_with("vars."));
            if record.by_hand.is_some() || record.attempt_started_at >= since && !uses_vars {
                self.edit(unit).fingerprint = Some(fingerprint);
            }
        }
    }
}

fn digest_as_written(step: &Step, gathers: bool) -> String {
    digest(&(definition(step), step.repeat.as_ref().filter(|_| gathers)))
}

/// The keys that decide what a step makes.
fn definition(step: &Step) -> Value {
    let rounds = step.repeat.as_ref().map(|repeat| (&repeat.from, &repeat.until));
    let mut keys = json!([step.kind, step.env, step.output, step.engine, rounds]);
    drop_nulls(&mut keys);
    keys
}

/// So that a key which a later release adds changes no fingerprint.
fn drop_nulls(json: &mut Value) {
    match json {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(keys) => {
            keys.retain(|_, value| !value.is_null());
            keys.values_mut().for_each(drop_nulls);
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use howdah_pipeline::Pipeline;

    use super::*;

    /// Runs have stored these. If one changed, a redo would take every such step for edited.
    #[test]
    fn each_kind_keeps_its_digest() {
        let source = r#"
name: p
steps:
  - name: upload
    upload: { from: a.csv, format: csv, nulls: NA, sheet: one }
  - name: mapreduce
    mapreduce: { input: /a, mapper: cat, reducers: 2, env: { A: b } }
  - name: jar
    jar: { path: "store:/a.jar", args: [a], columns: { n: int } }
  - name: sql
    sql: { query: SELECT 1, vars: { a: b } }
    output: /out
  - name: shell
    shell: "true"
  - name: fs
    fs: [{ mkdir: /a }, { copy: { from: /a, to: /b } }]
  - name: wait
    wait: { path: /a, flag: _SUCCESS }
  - name: verify
    verify: { data: sql, rows: { min: 1 }, unique: n }
  - name: publish
    publish:
      data: sql
      to: [{ kv: { name: a, key: n } }, { file: { name: b, path: /b.csv } }]
"#;
        let pipeline = Pipeline::compile(source, |_| unreachable!()).unwrap();
        for (name, stored) in [
            ("upload", "6e0665656c33c9ae"),
            ("mapreduce", "4a9350e840ad397b"),
            ("jar", "ad8f1e29bd3192c0"),
            ("sql", "50dd5c3e8a0f8990"),
            ("shell", "faf31206e93c4ccb"),
            ("fs", "b173cbc171bf0a18"),
            ("wait", "fdfc2ad08f1c64cb"),
            ("verify", "4d59b5acb040f4ef"),
            ("publish", "3a4946ba8bd17c48"),
        ] {
            let step = &pipeline.steps[pipeline.position(name).unwrap()];
            assert_eq!(digest_as_written(step, false), stored, "{name}");
        }
    }
}
