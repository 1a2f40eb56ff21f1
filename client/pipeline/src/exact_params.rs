//! The check that a parameter arrives as it was typed.
//!
//! It is made on the way in, and never of what is stored: see [`Pipeline::params_with`].

use std::{collections::HashMap, sync::LazyLock};

use howdah_common::{Error, Result};
use regex::Regex;
use serde_json::Value;

use crate::{
    KeyProblem, Params, Pipeline, budget, did_you_mean,
    limits::check_params_size,
    param_text, param_variable,
    params::typed_like,
    template::{names_in, names_in_expression},
    yaml::{self, Respelt},
};

/// Linux starts no program that has a longer variable.
const MAX_VARIABLE_BYTES: usize = 120 << 10;

/// From here on, a floating-point number cannot tell whole numbers apart.
const FIRST_INEXACT: f64 = (1_u64 << 53) as f64;

/// A string or a number in JSON text.
static JSON_SCALAR: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|-?[0-9][0-9.eE+-]*"#).ok());

/// A tag that only prints a name's value.
static PLAIN_TAG: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\{\{\s*[\w.]+\s*\}\}").ok());

impl Pipeline {
    /// The defaults, overlaid with `given`. Text takes the type of the default that it replaces.
    ///
    /// It takes all that any release has stored. New values pass [`Self::check_params`] first.
    pub fn params_with(&self, given: &Params) -> Result<Params> {
        let mut params = self.file.params.clone();
        for (name, value) in given {
            let Some(default) = self.file.params.get(name) else {
                let message = format!("pipeline `{}` has no parameter `{name}`", self.name());
                return Err(Error::invalid(message)
                    .hint(did_you_mean(name, self.file.params.keys().map(String::as_str))));
            };
            let value = match value {
                Value::String(text) => typed_like(default, text).map_err(|wanted| {
                    Error::invalid(format!("parameter `{name}` takes {wanted}, not `{text}`"))
                })?,
                typed => typed.clone(),
            };
            params.insert(name.clone(), value);
        }
        Ok(params)
    }

    /// Refuses a value that is not of its default's type, or would not arrive as it was given.
    pub fn check_params(&self, given: &Params) -> Result<()> {
        // First as they came, since text that is read as JSON grows.
        check_params_size(given)?;
        let params = self.params_with(given)?;
        check_params_size(&params)?;
        let _file = budget::NEW_FILE.start();
        for (name, typed) in given {
            budget::check()?;
            self.check_param(name, typed, &params[name])
                .map_err(|error| error.context(format!("parameter `{name}`")))?;
        }
        Ok(())
    }

    fn check_param(&self, name: &str, typed: &Value, value: &Value) -> Result<()> {
        let default = &self.file.params[name];
        match typed {
            Value::String(text) => check_text(default, text, value)?,
            json => check_unrounded(json)?,
        }
        self.check_type(name, default, value)?;
        self.check_fits_a_variable(value)
    }

    fn check_type(&self, name: &str, default: &Value, value: &Value) -> Result<()> {
        match (default, value) {
            (Value::Null, _) => Ok(()),
            (Value::Array(defaults), Value::Array(items)) => {
                budget::check()?;
                // A default with items of several types, or with none, allows any.
                let is_typical =
                    |first: &&Value| defaults.iter().all(|it| type_of(it) == type_of(first));
                let like = defaults.first().filter(is_typical).unwrap_or(&Value::Null);
                // All items with zeros in front get the same verdict, which is slow to reach.
                let is_padded = |item: &Value| item.as_str().is_some_and(is_zero_padded);
                let first_padded = items.iter().find(|item| is_padded(item));
                let others = items.iter().filter(|item| !is_padded(item));
                others.chain(first_padded).try_for_each(|item| self.check_type(name, like, item))
            }
            // `07` stays text, which prints as it was typed but does not compare as a number.
            (Value::Number(_), Value::String(text)) if is_zero_padded(text) => {
                if self.computes_with(name) {
                    let message = format!("`{text}` is text, and the pipeline computes with it");
                    return Err(Error::invalid(message).hint("leave out the zeros in front"));
                }
                Ok(())
            }
            _ if type_of(default) == type_of(value) => Ok(()),
            _ => {
                let hint = match default {
                    Value::Number(_) => {
                        "a value takes its default's type; quote the default to make it text"
                    }
                    _ => "a value takes its default's type; a list may be given as JSON",
                };
                let message = format!("expected {}, not {value}", type_of(default));
                Err(Error::invalid(message).hint(hint))
            }
        }
    }

    /// Whether some step does more with the parameter, or with a list's items, than print it.
    fn computes_with(&self, param: &str) -> bool {
        let full_name = format!("params.{param}");
        self.as_written().steps.iter().any(|step| {
            let list = step.for_each.as_deref().and_then(Value::as_str).unwrap_or_default();
            let gives_items = names_in_expression(list).is_ok_and(|it| it.contains(&full_name));
            let is_it = |name: &String| {
                *name == full_name || name == "params" || (gives_items && name == "item")
            };
            let is_plain_list = list.trim_matches(['{', '}', ' ']) == full_name;
            let mut uses = Vec::from_iter(step.when.as_deref().map(names_in_expression));
            for field in step.clone().fields() {
                uses.extend(PLAIN_TAG.iter().map(|tag| names_in(&tag.replace_all(field.text, ""))));
            }
            (gives_items && !is_plain_list) || uses.iter().flatten().flatten().any(is_it)
        })
    }

    fn check_fits_a_variable(&self, value: &Value) -> Result<()> {
        if scalars(value).iter().any(|it| it.as_str().is_some_and(|text| text.contains('\0'))) {
            return Err(Error::invalid("a value cannot hold a NUL character")
                .hint("programs get it as a variable, which would end there"));
        }
        let runs_programs = self.steps.iter().any(|step| step.kind.runs_programs());
        if runs_programs && param_text(value).len() > MAX_VARIABLE_BYTES {
            return Err(Error::invalid(
                "the value is over 120 KiB, too long for a program's variable",
            )
            .hint("put it in a file, and give the file's path"));
        }
        Ok(())
    }

    /// The same rules for what the file itself gives: defaults, and the items of a `for_each`.
    pub(crate) fn param_problems(&self) -> Vec<KeyProblem> {
        let mut problems = Vec::new();
        let mut variables = HashMap::new();
        for (name, default) in &self.file.params {
            let key = format!("params.{name}");
            let variable = param_variable(name);
            if let Some(other) = variables.insert(variable.clone(), name) {
                let message = format!("`{other}` and `{name}` would share the variable {variable}");
                problems.push(KeyProblem::new(&key, message).hint("rename one of them"));
            }
            if let Err(error) = self.check_fits_a_variable(default) {
                problems.push(KeyProblem::from_error(key, error));
            }
        }
        for Respelt { key, written, read } in yaml::respelt(&self.source) {
            let read = param_text(&read);
            let problem = KeyProblem::new(key, format!("`{written}` would arrive as {read}"));
            problems
                .push(problem.hint(format!("write {read}, or \"{written}\" to keep it as text")));
        }
        problems
    }
}

/// Checks that `value`, which was read from `text`, has lost nothing of it.
fn check_text(default: &Value, text: &str, value: &Value) -> Result<()> {
    const AS_JSON: &str = r#"write a,b with no spaces, or give the list as JSON: ["a", " b", ""]"#;
    match value {
        Value::Number(_) => check_number(text),
        Value::Object(_) => check_json(text, value),
        Value::Array(_) if text.is_empty() => Ok(()),
        Value::Array(_) if text.trim_start().starts_with('[') => {
            if let Err(error) = serde_json::from_str::<Value>(text) {
                return Err(Error::invalid(format!("`{text}` is not JSON: {error}")).hint(AS_JSON));
            }
            check_json(text, value)
        }
        Value::Array(_) => text.split(',').try_for_each(|part| {
            if part.is_empty() || part != part.trim() {
                let message = format!("`{text}` has an empty item, or spaces around one");
                return Err(Error::invalid(message).hint(AS_JSON));
            }
            match typed_like(&default[0], part) {
                Ok(Value::Number(_)) => check_number(part),
                _ => Ok(()),
            }
        }),
        Value::Null | Value::Bool(_) | Value::String(_) => Ok(()),
    }
}

fn check_number(text: &str) -> Result<()> {
    let read = param_text(&serde_json::from_str(text)?);
    if read == text {
        return Ok(());
    }
    Err(Error::invalid(format!("`{text}` would arrive as {read}"))
        .hint(format!("write {read}, or quote the default to make it text")))
}

fn check_json(text: &str, value: &Value) -> Result<()> {
    let tokens = |text| JSON_SCALAR.iter().flat_map(move |scalar| scalar.find_iter(text));
    let read = value.to_string();
    if tokens(text).count() != tokens(&read).count() {
        return Err(Error::invalid("the JSON has a key twice").hint("keep one"));
    }
    let mut numbers = tokens(text).map(|token| token.as_str()).filter(|it| !it.starts_with('"'));
    numbers.try_for_each(check_number)
}

/// For a value that came as JSON, whose spelling is gone.
fn check_unrounded(value: &Value) -> Result<()> {
    let is_inexact =
        |it: &&Value| it.is_f64() && it.as_f64().is_some_and(|it| it.abs() >= FIRST_INEXACT);
    match scalars(value).into_iter().find(is_inexact) {
        Some(number) => Err(Error::invalid(format!("{number} is too large to be held exactly"))
            .hint("give it as text, and quote the default")),
        None => Ok(()),
    }
}

fn scalars(value: &Value) -> Vec<&Value> {
    match value {
        Value::Array(items) => items.iter().flat_map(scalars).collect(),
        Value::Object(entries) => entries.values().flat_map(scalars).collect(),
        scalar => vec![scalar],
    }
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "true or false",
        Value::Number(_) => "a number",
        Value::String(_) => "text",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    }
}

fn is_zero_padded(text: &str) -> bool {
    text.len() > 1 && text.starts_with('0') && text.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::Usage;

    fn pipeline(default: &str, step: &str) -> Pipeline {
        let source = format!("name: p\nparams:\n  v: {default}\nsteps: [{{name: a, {step}}}]");
        Pipeline::compile(&source, |_| unreachable!()).unwrap()
    }

    fn given(value: impl Into<Value>) -> Params {
        Params::from([("v".into(), value.into())])
    }

    /// What a template prints for each value, which is also what a program's variable holds.
    fn arrivals(pipeline: &Pipeline, given: &Params) -> Vec<String> {
        let params = pipeline.params_with(given).unwrap();
        let values = params["v"].as_array().cloned().unwrap_or_else(|| vec![params["v"].clone()]);
        let mut scope = pipeline.scope("RUN", Default::default(), params, Default::default());
        let print = |value: Value| {
            scope.item = Some(value.clone());
            assert_eq!(scope.render("{{ item }}", Usage::Text).unwrap(), param_text(&value));
            param_text(&value)
        };
        values.into_iter().map(print).collect()
    }

    #[test]
    fn what_would_change_is_refused_on_the_way_in_and_still_loads() {
        for (default, value, message) in [
            ("1", json!("abc"), "expected a number"),
            ("1", json!(""), "expected a number"),
            ("1", json!("1.10"), "arrive as 1.1"),
            ("1", json!("1e3"), "arrive as 1000.0"),
            ("1", json!("1234567890123456789012345"), "would arrive as"),
            ("1", json!(1234567890123456789012345.0), "too large"),
            ("1", json!(true), "expected a number"),
            ("1", json!(null), "expected a number"),
            ("x", json!(5), "expected text"),
            ("x", json!("a\0b"), "NUL"),
            ("x", json!("x".repeat(200_000)), "120 KiB"),
            ("true", json!(1), "expected true or false"),
            ("[a]", json!("a,,b"), "empty item"),
            ("[a]", json!("a, b"), "spaces"),
            ("[a]", json!("[a,b]"), "not JSON"),
            ("[a]", json!(["a\0"]), "NUL"),
            ("[a]", json!({}), "expected a list"),
            ("[1]", json!("1,x"), "expected a number"),
            ("[1]", json!("[1.50]"), "arrive as 1.5"),
            ("[true]", json!("true,false"), "expected true or false"),
            ("{}", json!(r#"{"a": 1, "a": 2}"#), "twice"),
        ] {
            let pipeline = pipeline(default, "shell: x");
            let error = pipeline.check_params(&given(value.clone())).unwrap_err();
            assert!(error.message.contains(message), "{default}, {value}: {error}");
            pipeline.params_with(&given(value)).unwrap();
        }
    }

    #[test]
    fn what_is_exact_is_taken() {
        for (default, value) in [
            ("1", json!("-0.5")),
            ("1", json!("0.0000001")),
            ("1", json!("18446744073709551615")),
            ("1", json!(2.5)),
            ("x", json!(" 1.10, ")),
            ("null", json!([1])),
            ("true", json!("False")),
            ("[a]", json!("")),
            ("[a]", json!(r#"["a,b", " 1.10", ""]"#)),
            ("[]", json!([1, "a"])),
            ("{}", json!(r#"{"a": [1.5, "\"1.10"]}"#)),
        ] {
            pipeline(default, "shell: x").check_params(&given(value)).unwrap();
        }
    }

    #[test]
    fn zeros_in_front_are_kept_unless_the_number_is_computed_with() {
        for (default, step, is_taken) in [
            ("1", "sql: 'SELECT {{ params.v }}'", true),
            ("1", "sql: 'SELECT {{ params.v + 1 }}'", false),
            ("1", "shell: x, when: params.v > 10", false),
            ("[1]", "for_each: params.v, sql: 'SELECT {{ item }}'", true),
            ("[1]", "for_each: params.v, sql: 'SELECT {{ item * 2 }}'", false),
        ] {
            assert_eq!(
                pipeline(default, step).check_params(&given("07")).is_ok(),
                is_taken,
                "{step}"
            );
        }
    }

    #[test]
    fn the_files_own_values_are_held_to_the_same() {
        for (default, step, key) in [
            ("1.10", "shell: x", "params.v"),
            ("0x1F", "shell: x", "params.v"),
            ("0.1234567890123456789012345", "shell: x", "params.v"),
            (
                "1",
                "env: {A: 1234567890123456789012345}, shell: x, for_each: [1e3]",
                "steps.0.for_each.0",
            ),
            ("{settings: [1, 1e3]}", "shell: x", "params.v.settings.1"),
            (r#""a\0""#, "shell: x", "params.v"),
            ("1\n  V: 2", "shell: x", "params.V"),
            ("1", "shell: x, for_each: [3.9, 3.10]", "steps.0.for_each.1"),
        ] {
            let keys: Vec<_> =
                pipeline(default, step).lint().into_iter().map(|it| it.key).collect();
            assert_eq!(keys, [key], "{default}");
        }
        for default in ["007", "'1.10'", "1.0", "2024-01-01", "[no, ~, true]", "&a [1]\n  w: *a"] {
            assert_eq!(pipeline(default, "shell: x, env: {A: 1.10}").lint(), [], "{default}");
        }
    }

    const NUMERAL: &str =
        "[-+]?(0[xo]?)?[0-9_]{1,3}([0-9]{14,24})?(\\.0{0,8}[0-9]{0,3})?(e-?[0-9]{1,3})?";

    proptest! {
        #![proptest_config(ProptestConfig {
            failure_persistence: None,
            ..ProptestConfig::with_cases(400)
        })]

        #[test]
        fn a_given_value_arrives_as_typed_or_is_refused(
            default in prop::sample::select(vec!["1", "x", "null", "[1]", "[a]", "[1, a]"]),
            parts in prop::collection::vec(prop_oneof![NUMERAL, "[0-9]{1,3}", "[ a1é\\x00]{0,3}"], 1..3),
        ) {
            let pipeline = pipeline(default, "shell: x");
            let text = parts.join(",");
            let given = given(text.clone());
            if pipeline.check_params(&given).is_ok() {
                prop_assert!(!text.contains('\0'));
                prop_assert_eq!(arrivals(&pipeline, &given).join(","), text);
            }
        }

        #[test]
        fn a_default_arrives_as_written_or_is_refused(default in NUMERAL) {
            let source = format!("name: p\nparams:\n  v: {default}\nsteps: [{{name: a, shell: x}}]");
            if let Ok(pipeline) = Pipeline::compile(&source, |_| unreachable!())
                && pipeline.lint().is_empty()
            {
                prop_assert_eq!(arrivals(&pipeline, &Params::new()), [default]);
            }
        }
    }
}
