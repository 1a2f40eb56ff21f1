//! The `call` step: its keys, and the parameters that it gives. `calls.rs` lays out its steps.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Field, KeyProblem, KindFacts, OutputNames, Params, Pipeline, Scope, Step, StepKind, Task,
    Usage, did_you_mean, is_template, param_text,
    shorthand::{or_string, string_or_map},
    template::expression,
};

/// Runs another pipeline file's steps here. Its last step's result is the call's.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(remote = "Self", deny_unknown_fields)]
#[schemars(transform = or_string)]
#[schemars(extend("x-first" = ["file", "params"], "x-main" = "file"))]
pub struct Call {
    /// A local pipeline file, which is stored with this version.
    pub file: String,
    /// Values for its parameters. Text is a template.
    #[serde(default)]
    pub params: Params,
    /// Set when the pipeline is compiled.
    #[serde(skip)]
    pub(crate) called: Option<Arc<CalledFile>>,
}

string_or_map!(Call, "a pipeline file, or a map with `file`", |file| Call {
    file,
    ..Default::default()
});

#[derive(Debug)]
pub(crate) struct CalledFile {
    /// From the folder of the outermost file.
    pub path: String,
    /// As it is written, with its own calls not laid out.
    pub pipeline: Pipeline,
}

impl StepKind for Call {
    fn about() -> KindFacts {
        KindFacts { summary: "Run another file's steps", leaves_result: true, data_key: None }
    }

    fn task(&self) -> Task<'_> {
        Task::Call
    }

    fn result_by_keys(&self) -> Option<bool> {
        Some(self.last_step()?.kind.leaves_result())
    }

    fn column_names(&self) -> Option<Vec<String>> {
        self.last_step()?.kind.column_names()
    }

    fn output_names(&self) -> OutputNames {
        self.last_step().map_or(OutputNames::Any, Step::output_names)
    }

    fn has_counters(&self) -> bool {
        self.last_step().is_none_or(|step| step.kind.has_counters())
    }

    fn script_file(&self) -> Option<&str> {
        Some(&self.file)
    }

    fn fields(&mut self) -> Vec<Field<'_>> {
        let mut fields = Vec::new();
        for (name, value) in &mut self.params {
            add_fields(format!("params.{name}"), value, &mut fields);
        }
        fields
    }

    fn problems(&self) -> Vec<KeyProblem> {
        Vec::new()
    }
}

fn add_fields<'a>(key: String, value: &'a mut Value, fields: &mut Vec<Field<'a>>) {
    match value {
        Value::String(text) => fields.push(Field::new(key, Usage::Text, text)),
        Value::Array(items) => {
            for (at, item) in items.iter_mut().enumerate() {
                add_fields(format!("{key}.{at}"), item, fields);
            }
        }
        Value::Object(entries) => {
            for (name, item) in entries {
                add_fields(format!("{key}.{name}"), item, fields);
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

impl Call {
    fn last_step(&self) -> Option<&Step> {
        self.called.as_ref()?.pipeline.steps.last()
    }

    /// What the two files alone show to be wrong with its `params`.
    pub(crate) fn param_problems(&self) -> Vec<KeyProblem> {
        let Some(called) = &self.called else { return Vec::new() };
        let declared = &called.pipeline.file.params;
        let file = &self.file;
        let mut problems = Vec::new();
        for (name, value) in &self.params {
            let key = format!("params.{name}");
            if !declared.contains_key(name) {
                let problem = KeyProblem::new(key, format!("`{file}` has no parameter `{name}`"));
                problems
                    .push(problem.hint(did_you_mean(name, declared.keys().map(String::as_str))));
            } else if value.is_null() {
                problems.push(
                    KeyProblem::new(key, format!("`{name}` is given no value"))
                        .hint("write \"\" for empty text, or leave it out for its default"),
                );
            } else if !is_template(&value.to_string()) {
                let given = Params::from([(name.clone(), as_typed(value.clone()))]);
                let checked = called.pipeline.check_params(&given);
                problems.extend(checked.err().map(|error| KeyProblem::from_error(key, error)));
            }
        }
        if !problems.is_empty() {
            return problems;
        }
        let needed = declared.iter().filter(|(_, default)| default.is_null()).map(|(name, _)| name);
        let lacking = needed.filter(|name| !self.params.contains_key(*name)).map(|name| {
            KeyProblem::new("params", format!("`{file}` needs the parameter `{name}`"))
                .hint("give it under `params`")
        });
        lacking.collect()
    }

    /// The called file's parameters, for a caller whose values are those of `scope`.
    pub fn params_in(&self, scope: &Scope) -> Result<Params, KeyProblem> {
        let given = self.given_in(scope)?;
        let Some(called) = &self.called else { return Ok(given) };
        called.pipeline.params_with(&given).map_err(|it| KeyProblem::from_error("call.params", it))
    }

    /// Those that can be filled in, where others cannot.
    pub fn params_at_best(&self, scope: &Scope) -> Params {
        let declared = self.called.iter().flat_map(|called| called.pipeline.file.params.clone());
        let mut params: Params = declared
            .filter(|(name, default)| !default.is_null() && !self.params.contains_key(name))
            .collect();
        for (name, value) in &self.params {
            let one = Params::from([(name.clone(), value.clone())]);
            params.extend(
                Self { params: one, ..Self::default() }.given_in(scope).unwrap_or_default(),
            );
        }
        params
    }

    /// Refuses a value that is not of its default's type, or would not arrive as it was given.
    pub fn check_params_in(&self, scope: &Scope) -> Result<(), KeyProblem> {
        let given = self.given_in(scope)?;
        let checked = self.called.iter().try_for_each(|it| it.pipeline.check_params(&given));
        checked.map_err(|error| KeyProblem::from_error("call.params", error))
    }

    /// The parameters that cannot be filled in ahead of the run.
    pub(crate) fn unknown_in(&self, scope: &Scope) -> impl Iterator<Item = &String> {
        let is_unknown = |value: &Value| {
            let mut value = value.clone();
            let mut fields = Vec::new();
            add_fields(String::new(), &mut value, &mut fields);
            fields.iter().any(|field| scope.cannot_fill_yet(field.text))
        };
        self.params.iter().filter(move |(_, value)| is_unknown(value)).map(|(name, _)| name)
    }

    fn given_in(&self, scope: &Scope) -> Result<Params, KeyProblem> {
        let mut given = self.params.clone();
        for name in self.unknown_in(scope) {
            given.shift_remove(name);
        }
        for (name, value) in &mut given {
            let key = format!("call.params.{name}");
            if let Some(whole) = value.as_str().and_then(|text| list_or_map(text, scope)) {
                *value = whole;
                continue;
            }
            let mut fields = Vec::new();
            add_fields(key, value, &mut fields);
            for field in fields {
                *field.text = scope.render_key(&field.key, field.text, field.usage)?;
            }
            *value = as_typed(value.take());
        }
        Ok(given)
    }
}

/// A single value goes as text, like one given with `-p`, and takes its default's type.
fn as_typed(value: Value) -> Value {
    if value.is_array() || value.is_object() { value } else { param_text(&value).into() }
}

/// What a template gives that is one expression, if that is more than a single value.
fn list_or_map(text: &str, scope: &Scope) -> Option<Value> {
    let inside = expression(text);
    if inside.len() == text.trim().len() || is_template(inside) {
        return None;
    }
    let value = scope.evaluate(inside, |value| serde_json::to_value(value)).ok()?.ok()?;
    (value.is_array() || value.is_object()).then_some(value)
}
