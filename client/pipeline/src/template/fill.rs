//! Fills in templates and evaluates expressions.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use howdah_common::{Error, Filled, Result};
use minijinja::{
    Environment, ErrorKind, OutputSpanKind, Value,
    machinery::{self, CodeGenerator},
    value::{Serde, merge_maps},
};

use super::{
    Scope,
    chains::{Syntax, with_stack_for},
    context::mark_empty_values,
    environment::{EMPTY, environment, out_of_fuel},
    file_tests,
    meaning::check_one_meaning,
    trial::{Blocks, try_out},
};
use crate::{
    KeyProblem, Usage, budget, did_you_mean, is_template, limits::exceeded, values::admit,
};

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(environment);

impl Scope {
    pub fn render(&self, text: &str, usage: Usage) -> Result<String> {
        admit(&self.fill(text)?, usage, &BTreeMap::new())
    }

    /// As [`Self::render`], for the value of `key`.
    pub(crate) fn render_key(
        &self,
        key: &str,
        text: &str,
        usage: Usage,
    ) -> Result<String, KeyProblem> {
        self.render(text, usage).map_err(|error| self.problem_of(key, text, error))
    }

    /// Why the value of `key` cannot be filled in. A variable that is not set comes first.
    pub(crate) fn problem_of(&self, key: &str, text: &str, error: Error) -> KeyProblem {
        let names = names_in(text).unwrap_or_default();
        let mut vars =
            names.iter().filter_map(|name| name.strip_prefix("vars.")?.split('.').next());
        let Some(name) = vars.find(|name| !self.vars.contains_key(*name)) else {
            return KeyProblem::from_error(key, self.with_cause_of_lack(&names, error));
        };
        let nearest = did_you_mean(name, self.vars.keys().map(String::as_str));
        let hint =
            format!("set it under [vars] in howdah.toml, and {}; {nearest}", crate::RESTART_HINT);
        KeyProblem::new(key, format!("`vars.{name}` is not set"))
            .hint(hint)
            .at(&format!("vars.{name}"))
    }

    /// As [`Self::problem_of`], for an expression.
    pub(crate) fn problem_of_expression(&self, key: &str, text: &str, error: Error) -> KeyProblem {
        let names = names_in_expression(text).unwrap_or_default();
        KeyProblem::from_error(key, self.with_cause_of_lack(&names, error))
    }

    fn with_cause_of_lack(&self, names: &BTreeSet<String>, error: Error) -> Error {
        error.cause::<Undefined>().and_then(|_| self.explain_lack(names)).unwrap_or(error)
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
        if text.contains("steps") || !self.handed_on.is_empty() {
            let parts: Vec<_> = spans.iter().map(|span| &output[span.output_range()]).collect();
            check_one_meaning(text, &context, &self.handed_on, &parts, |context| {
                let (output, spans) = render(context).ok()?;
                Some(spans.iter().map(|span| output[span.output_range()].to_owned()).collect())
            })?;
        }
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
            let context =
                merge_maps([context, Value::from_pairs(file_tests::functions(text, &self.found))]);
            try_out(&code, &Blocks::new(), context.clone())?;
            let value = compiled.eval(context).map_err(failed)?;
            budget::check()?;
            if value.is_undefined() {
                return Err(Error::invalid(format!("`{text}` has no value")).caused_by(Undefined));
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

/// The cause of an error about a name that has no value.
#[derive(Debug)]
struct Undefined;

impl std::fmt::Display for Undefined {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a name has no value")
    }
}

impl std::error::Error for Undefined {}

fn explain(error: &minijinja::Error, source: &str) -> Error {
    if let Some(own) = std::error::Error::source(error).and_then(|it| it.downcast_ref::<Error>()) {
        return own.clone();
    }
    let culprit = error.range().and_then(|range| source.get(range)).unwrap_or(source).trim();
    let cause = error.detail().map_or_else(|| error.kind().to_string(), Into::into);
    match error.kind() {
        ErrorKind::UndefinedError => {
            Error::invalid(format!("`{culprit}` has no value here")).caused_by(Undefined)
        }
        ErrorKind::OutOfFuel => out_of_fuel(),
        // MiniJinja has no kind for it, so the tests of limits provoke both its wordings.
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
