//! Fills in whole steps: for an attempt, or all of them ahead of a run.

use std::{collections::BTreeMap, sync::Arc};

use howdah_common::{Error, Result, StorePath};
use jiff::Timestamp;
use serde_json::Value;

use crate::{
    Action, Flaw, List, Params, Pipeline, Problems, Scope, Step, StepFacts, Usage, budget,
    did_you_mean,
    limits::{MAX_ITEMS, MAX_VALUE_BYTES, MOST_PROBLEMS, check_fan_out, exceeded, size_of_value},
    template::{names_in, names_in_expression},
    values::admit,
};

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
        let _step = budget::STEP.start();
        let mut step = self.clone();
        let mut variables = BTreeMap::new();
        for field in step.fields().into_iter().filter(|field| field.usage != Usage::RangePattern) {
            let failed = |error| flaw_of(scope, &field.key, field.text, error);
            let filled = scope.fill(field.text).map_err(failed)?;
            if !crate::is_template(field.text) {
                budget::spend(field.text.len()).map_err(failed)?;
            }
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
                    budget::check().map_err(|error| Flaw::from_error("wait.path", error))?;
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
        let _step = budget::STEP.start();
        let list = || match self.for_each.as_deref() {
            Some(Value::Array(items)) => {
                let filled = |item: &Value| match item.as_str() {
                    Some(text) => scope.render(text, Usage::Text).map(Value::from),
                    None => Ok(item.clone()),
                };
                items.iter().map(filled).collect()
            }
            Some(Value::String(text)) => listed_by(text, scope),
            _ => Ok(Vec::new()),
        };
        let items = list().and_then(|items: Vec<_>| check_size(&items).map(|()| items));
        let items = items.map_err(|error| Flaw::from_error("for_each", error))?;
        self.check_outputs_differ(scope, &items).map(|()| items)
    }

    fn check_outputs_differ(&self, scope: &Scope, items: &[Value]) -> Result<(), Flaw> {
        let Some(output) = self.output.as_ref().filter(|_| self.has_output_per_part()) else {
            return Ok(());
        };
        // One that cannot be filled in fails its own item.
        let mut scope = scope.clone();
        let fill = |item: &Value| {
            budget::check().ok()?;
            scope.item = Some(item.clone());
            scope.render(output, Usage::Path).ok()?.parse::<howdah_common::StorePath>().ok()
        };
        let mut paths: Vec<_> = items.iter().filter_map(fill).collect();
        budget::check().map_err(|error| Flaw::from_error("output", error))?;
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

fn listed_by(text: &str, scope: &Scope) -> Result<Vec<Value>> {
    let message = format!("`{text}` is no list of up to {MAX_ITEMS} items");
    match scope.evaluate(text, |value| serde_json::to_value(value))?? {
        Value::Array(items) if items.len() <= MAX_ITEMS => Ok(items),
        Value::Array(_) => Err(exceeded(message).hint("let each item do more")),
        _ => {
            Err(Error::invalid(message)
                .hint("give the parameter a list as its default, as in [a, b]"))
        }
    }
}

/// Items are stored with the run.
fn check_size(items: &[Value]) -> Result<()> {
    let bytes = items.iter().map(size_of_value).sum::<Result<usize>>()?;
    if bytes > MAX_VALUE_BYTES {
        return Err(exceeded(format!("the items come to over {} MiB", MAX_VALUE_BYTES >> 20))
            .hint("put the data in files, and list their paths"));
    }
    budget::spend(bytes)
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
        self.rehearse_keeping(scope, |_| true)
    }

    /// As [`Self::rehearse`], but gives only what comes of the steps that `keep` picks.
    pub fn rehearse_keeping(
        &self,
        scope: &Scope,
        keep: fn(&Step) -> bool,
    ) -> Result<Vec<Rehearsed>, Problems> {
        let _run = budget::RUN.start();
        let unset = scope.params.iter().filter(|(_, value)| value.is_null());
        let mut flaws: Vec<_> = unset
            .map(|(name, _)| {
                Flaw::new(format!("params.{name}"), format!("parameter `{name}` has no value"))
                    .hint(format!("give it with `-p {name}=VALUE`"))
            })
            .collect();
        if !flaws.is_empty() {
            return Err(self.locate(flaws));
        }
        let mut scope = scope.clone();
        self.check_fan_out(&mut scope).map_err(|flaw| self.locate(vec![flaw]))?;
        let mut rehearsed = Vec::new();
        for (position, step) in self.steps.iter().enumerate() {
            let take = |one| rehearsed.extend(keep(step).then_some(one));
            let Err(flaw) = self.rehearse_step(position, &mut scope, take) else { continue };
            let is_last = flaw.is_over_limit || flaws.len() >= MOST_PROBLEMS;
            flaws.push(flaw.under(&format!("steps.{position}")));
            if is_last {
                break;
            }
        }
        if flaws.is_empty() { Ok(rehearsed) } else { Err(self.locate(flaws)) }
    }

    /// Counting the items is much quicker than filling in each. Other flaws are found then.
    fn check_fan_out(&self, scope: &mut Scope) -> Result<(), Flaw> {
        let mut count = 0;
        for (position, step) in
            self.steps.iter().enumerate().filter(|(_, step)| step.for_each.is_some())
        {
            let items = self
                .enter(position, scope)
                .and_then(|may_run| if may_run { step.items(scope) } else { Ok(Vec::new()) });
            match items {
                Ok(items) => count += items.len(),
                Err(flaw) if flaw.is_over_limit => {
                    return Err(flaw.under(&format!("steps.{position}")));
                }
                Err(_) => {}
            }
            check_fan_out(count)
                .map_err(|error| Flaw::from_error(format!("steps.{position}.for_each"), error))?;
        }
        Ok(())
    }

    /// One step as it would run: once, for each of its items, or not at all.
    pub fn rehearse_one(&self, position: usize, scope: &Scope) -> Result<Vec<Step>, Flaw> {
        let _run = budget::RUN.start();
        let mut steps = Vec::new();
        self.rehearse_step(position, &mut scope.clone(), |one| steps.extend(one.step))?;
        Ok(steps)
    }

    /// Makes `scope` that of the step at `position`, and says whether the step may run.
    fn enter(&self, position: usize, scope: &mut Scope) -> Result<bool, Flaw> {
        let step = &self.steps[position];
        let before = step.after.iter().map(|at| &self.steps[*at].name);
        scope.steps = before.map(|name| (name.clone(), made_up_facts(name))).collect();
        scope.step_name = step.name.clone();
        scope.output = made_up_facts(&step.name).path;
        scope.item = None;
        scope.round = None;
        scope.previous = None;
        let names = step.when.as_deref().and_then(|when| names_in_expression(when).ok());
        let foreseeable = !names.iter().flatten().any(|name| name.starts_with("steps"));
        Ok(step.is_wanted(scope)? || !foreseeable)
    }

    fn rehearse_step(
        &self,
        position: usize,
        scope: &mut Scope,
        mut take: impl FnMut(Rehearsed),
    ) -> Result<(), Flaw> {
        let step = &self.steps[position];
        if !self.enter(position, scope)? {
            take(Rehearsed { position, part: None, step: None });
            return Ok(());
        }
        if step.for_each.is_some() {
            for (part, item) in (1..).zip(step.items(scope)?) {
                budget::check().map_err(|error| Flaw::from_error("for_each", error))?;
                scope.item = Some(item);
                take(Rehearsed { position, part: Some(part), step: Some(step.render(scope)?) });
            }
            return Ok(());
        }
        if step.repeat.is_some() {
            scope.round = Some(1);
            scope.previous = Some(made_up_facts(crate::PREVIOUS));
        }
        take(Rehearsed { position, part: None, step: Some(step.render(scope)?) });
        Ok(())
    }
}

fn made_up_facts(step: &str) -> StepFacts {
    let path = StorePath::parse(&format!("/RUN/{step}")).ok();
    StepFacts { state: "succeeded".into(), path, rows: Some(1) }
}
