//! Fills in whole steps: for an attempt, or all of them ahead of a run.

use std::{collections::BTreeMap, sync::Arc};

use howdah_common::{Error, Result, StorePath};
use jiff::Timestamp;
use serde_json::Value;

use crate::{
    Action, Flaw, List, Params, Pipeline, Problems, Scope, Step, StepFacts, Usage, did_you_mean,
    template::{names_in, names_in_expression},
    values::admit,
};

/// The most items of a `for_each`, and the most rounds of a `repeat`.
pub const MAX_ITEMS: usize = 1000;

/// A step as it would run, with made-up folders for results.
#[derive(Clone, Debug)]
pub struct Rehearsed {
    pub position: usize,
    /// Which item of a `for_each` this is, from 1.
    pub part: Option<u32>,
    /// `None` when its `when` is false.
    pub step: Option<Step>,
}

impl Step {
    /// The step with every template filled in.
    pub fn render(&self, scope: &Scope) -> Result<Self, Flaw> {
        let mut step = self.clone();
        let mut variables = BTreeMap::new();
        for field in step.fields().into_iter().filter(|field| field.usage != Usage::RangePattern) {
            let failed = |error| flaw_of(scope, &field.key, field.text, error);
            let filled = scope.fill(field.text).map_err(failed)?;
            *field.text = admit(&filled, field.usage, &variables).map_err(failed)?;
            if let Some(name) = field.key.strip_prefix("sql.vars.") {
                variables.insert(name.to_owned(), filled);
            }
        }
        if let Action::Wait(wait) = &step.action {
            wait.slots_awaited(scope).map_err(|error| Flaw::from_error("wait.range", error))?;
        }
        if let Action::Wait(wait) = &mut step.action
            && !wait.path.is_empty()
            && let Some(range) = wait.range.take()
        {
            let times = range.times(scope).map_err(|e| Flaw::from_error("wait.range", e))?;
            let mut scope = scope.clone();
            let mut paths = indexmap::IndexSet::new();
            for time in times {
                scope.time = Some(time);
                for path in wait.path.iter() {
                    paths.insert(fill(&scope, "wait.path", path, Usage::Pattern)?);
                }
            }
            wait.path = List(paths.into_iter().collect());
        }
        step.flaws().into_iter().next().map_or(Ok(step), Err)
    }

    /// The step as a whole, when it has items or rounds: only its own `output` is filled in.
    pub fn render_output(&self, scope: &Scope) -> Result<Self, Flaw> {
        let mut step = self.clone();
        if let Some(output) = step.keys.output.as_mut().filter(|_| !self.has_output_per_part()) {
            *output = fill(scope, "output", output, Usage::Path)?;
        }
        Ok(step)
    }

    /// The items of its `for_each`.
    pub fn items(&self, scope: &Scope) -> Result<Vec<Value>, Flaw> {
        let list = || match &self.for_each {
            Some(Value::Array(items)) => {
                let filled = |item: &Value| match item.as_str() {
                    Some(text) => scope.render(text, Usage::Text).map(Value::from),
                    None => Ok(item.clone()),
                };
                items.iter().map(filled).collect()
            }
            Some(Value::String(text)) => match serde_json::to_value(scope.evaluate(text)?)? {
                Value::Array(items) if items.len() <= MAX_ITEMS => Ok(items),
                _ => Err(Error::invalid(format!("`{text}` is no list of up to {MAX_ITEMS} items"))
                    .hint("give the parameter a list as its default, as in [a, b]")),
            },
            _ => Ok(Vec::new()),
        };
        let items = list().map_err(|error| Flaw::from_error("for_each", error))?;
        self.check_outputs_differ(scope, &items).map(|()| items)
    }

    fn check_outputs_differ(&self, scope: &Scope, items: &[Value]) -> Result<(), Flaw> {
        let Some(output) = self.output.as_ref().filter(|_| self.has_output_per_part()) else {
            return Ok(());
        };
        // One that cannot be filled in fails its own item.
        let fill = |item: &Value| {
            let scope = Scope { item: Some(item.clone()), ..scope.clone() };
            scope.render(output, Usage::Path).ok()?.parse::<howdah_common::StorePath>().ok()
        };
        let mut paths: Vec<_> = items.iter().filter_map(fill).collect();
        paths.sort_by(|a, b| a.parts().cmp(b.parts()));
        match paths.windows(2).find(|pair| pair[0].overlaps(&pair[1])) {
            Some(pair) => {
                Err(Flaw::new("output", format!("two items would both write in {}", pair[0])).hint(
                    "give each item a folder of its own, or leave `item` out to get all their rows",
                ))
            }
            None => Ok(()),
        }
    }

    /// Whether it runs as items or rounds.
    pub fn has_parts(&self) -> bool {
        self.for_each.is_some() || self.repeat.is_some()
    }

    /// Whether each item or round has an `output` of its own, and not the step as a whole.
    pub fn has_output_per_part(&self) -> bool {
        let names = self.output.as_deref().and_then(|output| names_in(output).ok());
        names.iter().flatten().any(|name| name.starts_with("item") || name == "round")
    }

    /// The parameter that an upload's path starts with, which is then itself a local path.
    pub fn leading_param(&self) -> Option<String> {
        let Action::Upload(upload) = &self.action else { return None };
        let (first, _) = upload.from.strip_prefix("{{")?.split_once("}}")?;
        first.trim().strip_prefix("params.").map(Into::into)
    }

    /// The keys that the step has, as JSON.
    pub fn to_json(&self) -> Value {
        let mut json = serde_json::json!(self.keys);
        json[self.action.name()] = serde_json::json!(self.action)[self.action.name()].take();
        drop_unset(&mut json);
        json
    }
}

fn drop_unset(json: &mut Value) {
    match json {
        Value::Array(items) => items.iter_mut().for_each(drop_unset),
        Value::Object(keys) => keys.retain(|key, value| {
            drop_unset(value);
            match value {
                Value::Null | Value::Bool(false)
                    if !matches!(&**key, "header" | "spreadsheet_safe") =>
                {
                    false
                }
                Value::Array(items) => !items.is_empty() || key == "needs",
                Value::Object(keys) => !keys.is_empty(),
                other => !other.is_null(),
            }
        }),
        _ => {}
    }
}

fn fill(scope: &Scope, key: &str, text: &str, usage: Usage) -> Result<String, Flaw> {
    scope.render(text, usage).map_err(|error| flaw_of(scope, key, text, error))
}

fn flaw_of(scope: &Scope, key: &str, text: &str, error: Error) -> Flaw {
    let names = names_in(text).unwrap_or_default();
    let mut vars = names.iter().filter_map(|name| name.strip_prefix("vars.")?.split('.').next());
    match vars.find(|name| !scope.vars.contains_key(*name)) {
        Some(name) => {
            let nearest = did_you_mean(name, scope.vars.keys().map(String::as_str));
            Flaw::new(key, format!("`vars.{name}` is not set"))
                .hint(format!(
                    "set it under [vars] in howdah.toml, and {}; {nearest}",
                    crate::RESTART_HINT
                ))
                .at(&format!("vars.{name}"))
        }
        None => Flaw::from_error(key, error),
    }
}

impl Pipeline {
    /// The scope of a run at `slot`, before any step is chosen.
    pub fn scope(&self, run_id: &str, slot: Timestamp, params: Params, vars: Arc<Params>) -> Scope {
        Scope {
            pipeline: self.name().into(),
            run_id: run_id.into(),
            zone: self.schedule.zone.clone(),
            slot,
            period_start: self.schedule.period_start(slot),
            params,
            vars,
            steps: Default::default(),
            step_name: String::new(),
            attempt: 1,
            output: None,
            item: None,
            round: None,
            previous: None,
            time: None,
        }
    }

    /// Fills in every step, so that a bad value is found before anything runs.
    pub fn rehearse(&self, scope: &Scope) -> Result<Vec<Rehearsed>, Problems> {
        let unset = scope.params.iter().filter(|(_, value)| value.is_null());
        let mut flaws: Vec<_> = unset
            .map(|(name, _)| {
                Flaw::new(format!("params.{name}"), format!("parameter `{name}` has no value"))
                    .hint(format!("give it with `-p {name}=VALUE`"))
            })
            .collect();
        let mut rehearsed = Vec::new();
        if flaws.is_empty() {
            for position in 0..self.steps.len() {
                if let Err(flaw) = self.rehearse_step(position, scope.clone(), &mut rehearsed) {
                    flaws.push(flaw.under(&format!("steps.{position}")));
                }
            }
        }
        if flaws.is_empty() { Ok(rehearsed) } else { Err(self.locate(flaws)) }
    }

    /// One step as it would run: once, for each of its items, or not at all.
    pub fn rehearse_one(&self, position: usize, scope: &Scope) -> Result<Vec<Step>, Flaw> {
        let mut rehearsed = Vec::new();
        self.rehearse_step(position, scope.clone(), &mut rehearsed)?;
        Ok(rehearsed.into_iter().filter_map(|rehearsed| rehearsed.step).collect())
    }

    fn rehearse_step(
        &self,
        position: usize,
        mut scope: Scope,
        rehearsed: &mut Vec<Rehearsed>,
    ) -> Result<(), Flaw> {
        let folder = |name: &str| StorePath::parse(&format!("/RUN/{name}")).ok();
        let facts =
            |name: &str| StepFacts { state: "succeeded".into(), path: folder(name), rows: Some(1) };
        let step = &self.steps[position];
        let before = step.after.iter().map(|at| &self.steps[*at].name);
        scope.steps = before.map(|name| (name.clone(), facts(name))).collect();
        scope.step_name = step.name.clone();
        scope.output = folder(&step.name);

        let names = step.when.as_deref().and_then(|when| names_in_expression(when).ok());
        let foreseeable = !names.iter().flatten().any(|name| name.starts_with("steps"));
        if !step.is_wanted(&scope)? && foreseeable {
            rehearsed.push(Rehearsed { position, part: None, step: None });
            return Ok(());
        }
        if step.for_each.is_some() {
            for (part, item) in (1..).zip(step.items(&scope)?) {
                scope.item = Some(item);
                let step = Some(step.render(&scope)?);
                rehearsed.push(Rehearsed { position, part: Some(part), step });
            }
            return Ok(());
        }
        if step.repeat.is_some() {
            (scope.round, scope.previous) = (Some(1), Some(facts(crate::PREVIOUS)));
        }
        rehearsed.push(Rehearsed { position, part: None, step: Some(step.render(&scope)?) });
        Ok(())
    }
}
