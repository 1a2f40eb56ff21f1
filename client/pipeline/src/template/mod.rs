//! Fills in templates and evaluates expressions.

mod chains;
mod context;
mod trial;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, LazyLock},
};

use howdah_common::{Error, Filled, Result, StorePath};
use jiff::{Timestamp, tz::TimeZone};
use minijinja::{
    AutoEscape, Environment, ErrorKind, OutputSpanKind, State, UndefinedBehavior, Value,
    machinery::{self, CodeGenerator},
    value::{Serde, ValueKind},
};
use serde::Serialize;

pub(crate) use self::chains::{Syntax, check_chains};
use self::{
    chains::with_stack_for,
    context::mark_empty_values,
    trial::{Blocks, try_out},
};
use crate::{Params, Usage, budget, limits::exceeded, time, values::admit};

/// What templates can name.
#[derive(Clone, Debug)]
pub struct Scope {
    pub pipeline: String,
    pub run_id: String,
    pub zone: TimeZone,
    pub slot: Timestamp,
    pub period_start: Timestamp,
    pub params: Params,
    pub vars: Arc<Params>,
    /// The steps that the template mentions.
    pub steps: BTreeMap<String, StepFacts>,
    pub step_name: String,
    pub attempt: u32,
    /// This attempt's fresh folder.
    pub output: Option<StorePath>,
    pub item: Option<serde_json::Value>,
    pub round: Option<u32>,
    pub previous: Option<StepFacts>,
    /// One time of a `wait` step's range.
    pub time: Option<Timestamp>,
}

/// What a template may know of another step.
#[derive(Clone, Debug, Serialize)]
pub struct StepFacts {
    pub state: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<StorePath>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<u64>,
}

pub fn is_template(text: &str) -> bool {
    text.contains("{{") || text.contains("{%")
}

/// Bounds a template's work. An operation takes one, as do 64 bytes that it makes.
const FUEL: u64 = 1_000_000;

/// Stands for an empty value until it has been judged, since empty output leaves no span.
const EMPTY: &str = "\u{fdd0}";

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(environment);

fn environment() -> Environment<'static> {
    let mut environment = Environment::new();
    // It prints every variable at once, which no limit of one value would bound.
    environment.remove_global("debug");
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_fuel(Some(FUEL));
    environment.set_formatter(|output, state, value| match value.kind() {
        ValueKind::Bool => Ok(write!(output, "{}", value.is_true())?),
        ValueKind::String if value.len() == Some(0) => Ok(output.write_str(EMPTY)?),
        _ => minijinja::escape_formatter(output, state, value),
    });
    environment.add_filter("shift", shift);
    environment.add_filter("utc", utc);
    environment.add_filter("strftime", strftime);
    environment
}

impl Scope {
    pub fn date(&self) -> String {
        self.zone.to_datetime(self.slot).date().to_string()
    }

    pub fn render(&self, text: &str, usage: Usage) -> Result<String> {
        admit(&self.fill(text)?, usage, &BTreeMap::new())
    }

    /// The template with its values as they were given.
    pub(crate) fn fill(&self, text: &str) -> Result<Filled> {
        if !is_template(text) {
            return Ok(Filled::written(text));
        }
        let _step = budget::STEP.start();
        with_stack_for(text, Syntax::Template, || self.fill_template(text))
    }

    fn fill_template(&self, text: &str) -> Result<Filled> {
        let failed = |error| explain(&error, text);
        let template = ENVIRONMENT.template_from_str(text).map_err(failed)?;
        let compiled = machinery::get_compiled_template(&template);
        let render = |context: &serde_json::Value| {
            let context = Value::from(Serde(context));
            try_out(&compiled.instructions, &compiled.blocks, context.clone())?;
            template.render_with_spans(context).map_err(failed)
        };
        let mut context = self.context(&compiled.instructions, &compiled.blocks);
        let (output, spans) = render(&context)?;
        budget::spend(output.len())?;
        // An empty value leaves no trace in `'/logs/' ~ params.day`, so it is tried with a stand-in.
        let traced = match mark_empty_values(&mut context).then(|| render(&context)) {
            Some(Err(error)) if error.kind == howdah_common::Kind::LimitExceeded => {
                return Err(error);
            }
            traced => traced.and_then(Result::ok),
        };
        let is_same = |traced: &str| traced.replace(EMPTY, "") == output.replace(EMPTY, "");
        let (output, spans) =
            traced.filter(|(traced, _)| is_same(traced)).unwrap_or((output, spans));
        let mut filled = Filled::default();
        for span in spans.iter() {
            match (span.kind(), &output[span.output_range()]) {
                (OutputSpanKind::Raw, written) => filled.text.push_str(written),
                (_, value) => push_value(&mut filled, value),
            }
        }
        Ok(filled)
    }

    /// Gives what `read` makes of the value, which may be too deep to drop on the caller's stack.
    pub(crate) fn evaluate<T>(&self, text: &str, read: impl FnOnce(&Value) -> T) -> Result<T> {
        let text = expression(text);
        let _step = budget::STEP.start();
        with_stack_for(text, Syntax::Expression, || {
            let failed = |error| explain(&error, text);
            let compiled = ENVIRONMENT.compile_expression(text).map_err(failed)?;
            // An expression does not show its instructions.
            let mut generator = CodeGenerator::new("<expression>", text);
            generator.compile_expr(&machinery::parse_expr(text).map_err(failed)?);
            let (code, _) = generator.finish();
            let context = Value::from(Serde(self.context(&code, &Blocks::new())));
            try_out(&code, &Blocks::new(), context.clone())?;
            let value = compiled.eval(context).map_err(failed)?;
            budget::check()?;
            if value.is_undefined() {
                return Err(Error::invalid(format!("`{text}` has no value")));
            }
            Ok(read(&value))
        })
    }
}

/// An empty value that was joined to a slash stays a value of its own, for the rule of paths to see.
fn push_value(filled: &mut Filled, value: &str) {
    if value.strip_prefix(EMPTY).is_some_and(|rest| rest.starts_with('/')) {
        filled.push_value("");
    }
    filled.push_value(&value.replace(EMPTY, ""));
    if value.strip_suffix(EMPTY).is_some_and(|rest| rest.ends_with('/')) {
        filled.push_value("");
    }
}

/// An expression may be written with or without a template's braces.
pub(crate) fn expression(text: &str) -> &str {
    let inside = text.trim().strip_prefix("{{").and_then(|text| text.strip_suffix("}}"));
    inside.unwrap_or(text).trim()
}

/// The dotted names that a template uses.
pub(crate) fn names_in(text: &str) -> Result<BTreeSet<String>> {
    if !is_template(text) {
        return Ok(BTreeSet::new());
    }
    with_stack_for(text, Syntax::Template, || {
        let template =
            ENVIRONMENT.template_from_str(text).map_err(|error| explain(&error, text))?;
        Ok(without_builtins(template.undeclared_variables(true)))
    })
}

pub(crate) fn names_in_expression(text: &str) -> Result<BTreeSet<String>> {
    let text = expression(text);
    with_stack_for(text, Syntax::Expression, || {
        let compiled =
            ENVIRONMENT.compile_expression(text).map_err(|error| explain(&error, text))?;
        Ok(without_builtins(compiled.undeclared_variables(true)))
    })
}

fn without_builtins(names: impl IntoIterator<Item = String>) -> BTreeSet<String> {
    let is_builtin = |name: &String| ENVIRONMENT.globals().any(|(global, _)| global == name);
    names.into_iter().filter(|name| !is_builtin(name)).collect()
}

fn explain(error: &minijinja::Error, source: &str) -> Error {
    let culprit = error.range().and_then(|range| source.get(range)).unwrap_or(source).trim();
    let cause = error.detail().map_or_else(|| error.kind().to_string(), Into::into);
    match error.kind() {
        ErrorKind::UndefinedError => Error::invalid(format!("`{culprit}` has no value here")),
        ErrorKind::OutOfFuel => out_of_fuel(),
        _ if cause.contains("recursion limit") => {
            exceeded("the template nests or recurses too deeply").hint("flatten it, or use a loop")
        }
        ErrorKind::SyntaxError => Error::invalid(format!("the template is malformed: {cause}"))
            .hint("write a value as {{ params.name }}"),
        ErrorKind::UnknownFilter => Error::invalid(cause)
            .hint("use shift, utc, strftime, or one of MiniJinja's own filters"),
        _ => Error::invalid(format!("cannot fill in `{culprit}`: {cause}")),
    }
}

fn out_of_fuel() -> Error {
    exceeded(format!("the template takes over {FUEL} operations, or makes too much text"))
        .hint("shorten its loops, or leave work on data to a step")
}

type Filtered = Result<String, minijinja::Error>;

/// Times are RFC 3339 text in templates, so they compare, and a parameter can be one.
fn on_time(
    state: &State<'_, '_>,
    text: &str,
    filter: impl FnOnce(Timestamp, &TimeZone) -> Result<String>,
) -> Filtered {
    let name = state.lookup("run").and_then(|run| run.get_attr("timezone").ok());
    let zone = name.and_then(|name| TimeZone::get(name.as_str()?).ok());
    let zone = zone.filter(|_| !text.ends_with('Z')).unwrap_or(TimeZone::UTC);
    time::parse(text, &zone)
        .and_then(|instant| filter(instant, &zone))
        .map_err(|error| minijinja::Error::new(ErrorKind::InvalidOperation, error.message))
}

fn shift(state: &State<'_, '_>, text: &str, by: &str) -> Filtered {
    on_time(state, text, |instant, zone| {
        let shifted = time::shift(instant, time::parse_span(by)?, zone)?;
        Ok(if time::is_date(text) {
            zone.to_datetime(shifted).date().to_string()
        } else {
            time::format(shifted, zone)
        })
    })
}

fn utc(state: &State<'_, '_>, text: &str) -> Filtered {
    on_time(state, text, |instant, _| Ok(instant.to_string()))
}

fn strftime(state: &State<'_, '_>, text: &str, pattern: &str) -> Filtered {
    on_time(state, text, |instant, zone| {
        budget::check()?;
        jiff::fmt::strtime::format(pattern, &instant.to_zoned_datetime(zone.clone()))
            .map_err(|error| Error::invalid(error.to_string()))
    })
}
