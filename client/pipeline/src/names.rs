//! Checks each name that a step uses, and learns from them which steps it needs.

use std::collections::{BTreeSet, HashMap};

use howdah_hiveql::tables_read;
use serde_json::Value;

use crate::{
    Field, KeyProblem, PREVIOUS, PipelineFile, Step, StepKeys, Usage, UsedValue, ValueSource,
    budget, did_you_mean,
    field::store_path_problem,
    is_template,
    limits::MOST_PROBLEMS,
    template::{FileTest, names_in, names_in_expression},
};

/// Fills in each step's `after`, `reads` and `uses`.
pub(crate) fn link(
    file: &PipelineFile,
    positions: &HashMap<String, usize>,
    steps: &mut [Step],
) -> Vec<KeyProblem> {
    let mut problems = Vec::new();
    for at in 0..steps.len() {
        if problems.len() >= MOST_PROBLEMS {
            break;
        }
        let mut linker = Linker {
            file,
            positions,
            steps,
            at,
            after: BTreeSet::new(),
            reads: BTreeSet::new(),
            uses: Vec::new(),
            problems: Vec::new(),
        };
        linker.link();
        let Linker { after, reads, uses, problems: own, .. } = linker;
        problems.extend(own.into_iter().map(|problem| problem.under(&format!("steps.{at}"))));
        steps[at].after = after.union(&reads).copied().collect();
        steps[at].reads = reads.into_iter().collect();
        steps[at].uses = uses;
    }
    problems
}

/// As in "`upload`, `jar` or `sql`".
fn kinds_with_results() -> String {
    let kinds = StepKeys::kinds().into_iter().filter(|(_, about)| about.leaves_result);
    let mut names: Vec<_> = kinds.map(|(name, _)| format!("`{name}`")).collect();
    let last = names.pop().unwrap_or_default();
    format!("{} or {last}", names.join(", "))
}

struct Linker<'a> {
    file: &'a PipelineFile,
    positions: &'a HashMap<String, usize>,
    steps: &'a [Step],
    at: usize,
    after: BTreeSet<usize>,
    reads: BTreeSet<usize>,
    uses: Vec<UsedValue>,
    problems: Vec<KeyProblem>,
}

impl<'a> Linker<'a> {
    fn step(&self) -> &'a Step {
        &self.steps[self.at]
    }

    fn has_given_up(&self) -> bool {
        self.problems.len() >= MOST_PROBLEMS || budget::check().is_err()
    }

    fn link(&mut self) {
        let step = self.step();
        match &step.needs {
            None => self.after.extend(self.at.checked_sub(1)),
            Some(needs) => {
                for (at, name) in needs.iter().enumerate() {
                    if self.has_given_up() {
                        break;
                    }
                    let found = self.find(&format!("needs.{at}"), name);
                    self.after.extend(found);
                }
            }
        }
        let list = step.for_each.as_deref().and_then(Value::as_str);
        if let Some(when) = step.when.as_deref() {
            self.use_names("when", names_in_expression(when), FileTest::NAMES);
        }
        if let Some(list) = list {
            self.use_names("for_each", names_in_expression(list), &[]);
        }
        let items = step.for_each.as_deref().and_then(Value::as_array).into_iter().flatten();
        for item in items.filter_map(Value::as_str) {
            // Filling them in finds what else is wrong with their names.
            let mut names = names_in(item).unwrap_or_default();
            names.retain(|name| {
                name.split('.').nth(2).is_some_and(|it| it.parse::<ValueSource>().is_ok())
            });
            self.use_names("for_each", Ok(names), &[]);
        }
        for field in step.clone().fields() {
            if self.has_given_up() {
                break;
            }
            self.link_field(&field);
        }
    }

    fn link_field(&mut self, Field { key, usage, text, .. }: &Field<'_>) {
        let step = self.step();
        let has_previous = step.repeat.as_ref().is_some_and(|repeat| repeat.from.is_some());
        let locals = [
            ("step", true),
            ("item", step.for_each.is_some()),
            ("round", step.repeat.is_some()),
            (PREVIOUS, has_previous),
            ("time", *usage == Usage::RangePattern),
        ];
        let locals: Vec<_> = locals.iter().filter(|local| local.1).map(|local| local.0).collect();
        self.use_names(key, names_in(text), &locals);
        match usage {
            Usage::Data | Usage::Input => {
                if text.starts_with('/') {
                    self.problems.extend(store_path_problem(key, text));
                } else if !(is_template(text) || has_previous && *text == PREVIOUS) {
                    self.read(key, text);
                }
            }
            Usage::Sql => {
                let tables = tables_read(text);
                let others = tables.iter().filter_map(|table| self.positions.get(table).copied());
                self.reads.extend(
                    others.filter(|at| *at != self.at && self.steps[*at].kind.leaves_result()),
                );
            }
            Usage::ResultName => {
                let names = names_in(text).unwrap_or_default();
                if let Some(name) = names.iter().find(|name| !name.starts_with("params.")) {
                    let message = format!("a result's name can take parameters, but not `{name}`");
                    let hint = "for a result a day, add `partition` to the step";
                    self.problems.push(KeyProblem::new(key, message).hint(hint).at(name));
                }
            }
            Usage::Text
            | Usage::Message
            | Usage::Path
            | Usage::Pattern
            | Usage::LocalPattern
            | Usage::RangePattern
            | Usage::SqlVariable => {}
        }
    }

    fn find(&mut self, key: &str, name: &str) -> Option<usize> {
        let found = self.positions.get(name).copied();
        if found.is_none() {
            let others = self.steps.iter().map(|step| step.name.as_str());
            let hint = if name.contains(['/', '.']) {
                "a store path starts with `/`; local files need an `upload` step".into()
            } else {
                did_you_mean(name, others.filter(|other| *other != self.step().name))
            };
            self.problems.push(
                KeyProblem::new(key, format!("there is no step `{name}`")).hint(hint).at(name),
            );
        }
        found
    }

    fn read(&mut self, key: &str, name: &str) {
        let Some(at) = self.find(key, name) else { return };
        let kind = &self.steps[at].kind;
        if kind.leaves_result() {
            self.reads.insert(at);
        } else {
            let lack = self.steps[at].lack_of_result();
            let message = format!("`{name}` is a `{}` step, which {lack}", kind.name());
            let hint = format!("read an {} step, or a store path", kinds_with_results());
            self.problems.push(KeyProblem::new(key, message).hint(hint).at(name));
        }
    }

    fn use_value(&mut self, key: &str, giver: &str, source: ValueSource, part: Option<&str>) {
        let Some(step) = self.find(key, giver) else { return };
        let name = format!(
            "steps.{giver}.{source}{}",
            part.map(|it| format!(".{it}")).unwrap_or_default()
        );
        let used = UsedValue { step, source, part: part.map(Into::into), name, key: key.into() };
        match source {
            ValueSource::First | ValueSource::Values => self.read(key, giver),
            ValueSource::Outputs | ValueSource::Counters => _ = self.reads.insert(step),
            ValueSource::Error => _ = self.after.insert(step),
        }
        self.problems.extend(used.problem(&self.steps[step]));
        self.uses.push(used);
    }

    fn use_names(
        &mut self,
        key: &str,
        names: howdah_common::Result<BTreeSet<String>>,
        locals: &[&str],
    ) {
        match names {
            Ok(names) => {
                for name in names {
                    if self.has_given_up() {
                        break;
                    }
                    self.use_name(key, &name, locals);
                }
            }
            Err(error) => self.problems.push(KeyProblem::from_error(key, error)),
        }
    }

    fn use_name(&mut self, key: &str, name: &str, locals: &[&str]) {
        let parts: Vec<_> = name.split('.').collect();
        let roots = [&["params", "run", "vars", "steps"], locals].concat();
        let (part, known) = match parts[..] {
            [root, ..] if !roots.contains(&root) => {
                if FileTest::NAMES.contains(&root) {
                    let problem = KeyProblem::new(key, format!("`{root}` works only in `when`"));
                    return self
                        .problems
                        .push(problem.hint("give each case a step of its own").at(name));
                }
                if self.file.params.contains_key(root) {
                    let problem = KeyProblem::new(key, format!("unknown name `{name}`"));
                    return self
                        .problems
                        .push(problem.hint(format!("write `params.{name}`")).at(name));
                }
                (root, roots)
            }
            ["params", part, ..] if self.file.params.contains_key(part) => return,
            ["params", part, ..] => (part, self.file.params.keys().map(String::as_str).collect()),
            ["run", "period", part, ..] => (part, vec!["start", "end"]),
            ["run", part, ..] => {
                (part, vec!["id", "pipeline", "time", "date", "timezone", "period"])
            }
            ["step", part, ..] => (part, vec!["name", "attempt", "output"]),
            [PREVIOUS, part, ..] => (part, vec!["path", "rows"]),
            ["steps", step, "state"] => {
                let found = self.find(key, step);
                return self.after.extend(found);
            }
            ["steps", step, ..] => {
                let part = parts.get(2).copied().unwrap_or("path");
                if let Ok(source) = part.parse() {
                    return self.use_value(key, step, source, parts.get(3).copied());
                }
                if matches!(part, "path" | "rows") {
                    return self.read(key, step);
                }
                self.find(key, step);
                (
                    part,
                    vec![
                        "path", "rows", "state", "outputs", "first", "values", "counters", "error",
                    ],
                )
            }
            _ => return,
        };
        if !known.contains(&part) {
            let (message, hint) = match parts[0] {
                "params" if known.is_empty() => {
                    (format!("unknown parameter `{part}`"), "declare it under `params:`".into())
                }
                "params" => (format!("unknown parameter `{part}`"), did_you_mean(part, known)),
                _ => (format!("unknown name `{name}`"), did_you_mean(part, known)),
            };
            self.problems.push(KeyProblem::new(key, message).hint(hint).at(name));
        }
    }
}
