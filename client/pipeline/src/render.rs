//! Fills in a whole step, for one attempt.

use std::collections::BTreeMap;

use howdah_common::{Error, Result};
use serde_json::Value;

use crate::{
    KeyProblem, Scope, Step, Usage, budget,
    limits::{MAX_ITEMS, MAX_VALUE_BYTES, exceeded, size_of_value},
    template::names_in,
    values::admit,
};

impl Step {
    /// The step with every template filled in. Ahead of a run, those that only it can fill in stay.
    pub fn render(&self, scope: &Scope) -> Result<Self, KeyProblem> {
        let _step = budget::STEP.start();
        let mut step = self.clone();
        let mut variables = BTreeMap::new();
        let mut is_filled_in = true;
        for field in step.fields() {
            if scope.cannot_fill_yet(field.text) {
                is_filled_in = false;
                continue;
            }
            if field.usage == Usage::RangePattern {
                continue;
            }
            let failed = |error| scope.problem_of(&field.key, field.text, error);
            let filled = scope.fill(field.text).map_err(failed)?;
            if !crate::is_template(field.text) {
                budget::spend(field.text.len()).map_err(failed)?;
            }
            *field.text = admit(&filled, field.usage, &variables).map_err(failed)?;
            if field.usage == Usage::LocalPattern {
                *field.text = self.local_path(field.text);
            }
            if let Some(name) = field.variable {
                variables.insert(name.to_owned(), filled);
            }
        }
        if is_filled_in {
            step.kind.finish_rendering(scope).map_err(|problem| problem.under(self.kind.name()))?;
        }
        step.problems().into_iter().next().map_or(Ok(step), Err)
    }

    /// The step as a whole, when it has items or rounds: only its own `output` is filled in.
    pub fn render_output(&self, scope: &Scope) -> Result<Self, KeyProblem> {
        let mut step = self.clone();
        if let Some(output) = step.keys.output.as_mut().filter(|_| !self.has_output_per_part()) {
            *output = scope.render_key("output", output, Usage::Path)?;
        }
        Ok(step)
    }

    /// The items of its `for_each`.
    pub fn items(&self, scope: &Scope) -> Result<Vec<Value>, KeyProblem> {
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
        let written = self.for_each.as_deref().and_then(Value::as_str).unwrap_or_default();
        let items =
            items.map_err(|error| scope.problem_of_expression("for_each", written, error))?;
        self.check_outputs_differ(scope, &items).map(|()| items)
    }

    fn check_outputs_differ(&self, scope: &Scope, items: &[Value]) -> Result<(), KeyProblem> {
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
        budget::check().map_err(|error| KeyProblem::from_error("output", error))?;
        paths.sort_by(|a, b| a.parts().cmp(b.parts()));
        match paths.windows(2).find(|pair| pair[0].overlaps(&pair[1])) {
            Some(pair) => Err(KeyProblem::new(
                "output",
                format!("two items would both write in {}", pair[0]),
            )
            .hint("give each item a folder of its own, or leave `item` out to get all their rows")),
            None => Ok(()),
        }
    }

    /// Whether it runs as items or rounds. Those of a call are steps of their own.
    pub fn has_parts(&self) -> bool {
        (self.for_each.is_some() || self.repeat.is_some()) && self.call().is_none()
    }

    /// Whether each item or round has an `output` of its own, and not the step as a whole.
    pub fn has_output_per_part(&self) -> bool {
        let names = self.output.as_deref().and_then(|output| names_in(output).ok());
        names.iter().flatten().any(|name| name.starts_with("item") || name == "round")
    }

    /// The keys that the step has, as JSON.
    pub fn to_json(&self) -> Value {
        let mut json = serde_json::json!(self.keys);
        json[self.kind.name()] = self.kind.keys_as_json();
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
            let hint = match text.contains("steps.") {
                true => "use a result's `values`, or `| split(',')` on an output",
                false => "give the parameter a list as its default, as in [a, b]",
            };
            Err(Error::invalid(message).hint(hint))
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
