//! A step's `when`.
//!
//! To MiniJinja any text is above any number, and any text but the empty one is true. Where that
//! decides the answer for a parameter or an output such as "5" or "no", the step fails.

use std::{
    collections::HashSet,
    sync::{Arc, LazyLock},
};

use regex::Regex;
use serde_json::Value;

use crate::{
    FileQuestion, FileTest, Found, KeyProblem, Scope, Step,
    template::{HANDED_ON, as_number, as_yes_or_no, names_in_expression, reread},
};

static BETWEEN_CLAUSES: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\s(?:and|or)\s").ok());

static NAME: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\w+").ok());

/// What a parameter's text may have been meant as.
struct TextReading {
    read: fn(&str) -> Option<Value>,
    what: &'static str,
    hint: &'static str,
}

const READINGS: [TextReading; 2] = [
    TextReading {
        read: as_number,
        what: "a number",
        hint: "write `params.NAME | int` or `| float`, or give it a number as its default",
    },
    TextReading {
        read: as_yes_or_no,
        what: "a yes or a no",
        hint: "compare it with text, as in `params.NAME == 'yes'`, or give it `false` as its default",
    },
];

impl Step {
    /// What must be looked up next, before its `when` has an answer.
    pub fn file_question(&self, scope: &Scope) -> Option<FileQuestion> {
        let when = self.when.as_deref().filter(|_| self.tests_files())?;
        scope.evaluate(when, |_| ()).err()?.cause::<FileQuestion>().cloned()
    }

    pub fn tests_files(&self) -> bool {
        let is_test = |name: &String| FileTest::NAMES.contains(&name.as_str());
        let when = self.when.as_deref().filter(|when| when.contains('('));
        when.and_then(|when| names_in_expression(when).ok())
            .is_some_and(|it| it.iter().any(is_test))
    }

    /// Whether its `when`, if any, holds.
    pub fn is_wanted(&self, scope: &Scope) -> Result<bool, KeyProblem> {
        let Some(when) = self.when.as_deref() else { return Ok(true) };
        let answer = holds(when, scope)?;
        let meant_as_text = names_beside_text(when);
        for TextReading { read, what, hint } in READINGS {
            let mut meant = scope.clone();
            let values = meant.params.iter_mut().chain(Arc::make_mut(&mut meant.vars));
            let outputs =
                meant.steps.values_mut().flat_map(|facts| facts.outputs.iter_mut().flatten());
            let found = Arc::make_mut(&mut meant.found).iter_mut().filter_map(|(name, found)| {
                let Found::Value(value) = found else { return None };
                Some((name, value))
            });
            let is_meant_as_text =
                |name: &str| meant_as_text.contains(name.rsplit('.').next().unwrap_or(name));
            for (_, value) in
                values.chain(outputs).chain(found).filter(|(name, _)| !is_meant_as_text(name))
            {
                reread(value, read);
            }
            let other_answer = match holds(when, &meant) {
                Err(problem) if problem.is_over_limit => return Err(problem),
                other => other.ok(),
            };
            if other_answer == Some(!answer) {
                let is_handed_on = self.uses.iter().any(|used| used.key == "when");
                let (value, hint) =
                    if is_handed_on { ("value", HANDED_ON) } else { ("parameter", hint) };
                let message =
                    format!("the answer depends on whether a {value} is text, as it is, or {what}");
                return Err(KeyProblem::new("when", message).hint(hint));
            }
        }
        Ok(answer)
    }
}

fn holds(when: &str, scope: &Scope) -> Result<bool, KeyProblem> {
    let is_true = |value: &minijinja::Value| {
        value.is_true() && !value.as_str().is_some_and(|text| text.eq_ignore_ascii_case("false"))
    };
    scope.evaluate(when, is_true).map_err(|error| scope.problem_of_expression("when", when, error))
}

/// The names in clauses that also have quotes, which shows that they are meant as text.
fn names_beside_text(when: &str) -> HashSet<&str> {
    let clauses = BETWEEN_CLAUSES.iter().flat_map(|between| between.split(when));
    clauses
        .filter(|clause| clause.contains(['\'', '"']))
        .flat_map(|clause| NAME.iter().flat_map(|name| name.find_iter(clause)))
        .map(|name| name.as_str())
        .collect()
}

#[cfg(test)]
mod tests {
    use howdah_common::Error;
    use jiff::Timestamp;

    use crate::Pipeline;

    fn answer(when: &str, value: &str) -> Result<bool, String> {
        let source = format!(
            "name: p\nparams: {{ v: \"{value}\", env: prod, codes: [\"NO\", \"1\"] }}\n\
             steps: [{{ name: s, shell: x, when: \"{when}\" }}]"
        );
        let pipeline = Pipeline::compile(&source, |path| Err(Error::not_found(path))).unwrap();
        let params = pipeline.params_with(&Default::default()).unwrap();
        let scope = pipeline.scope("run", Timestamp::UNIX_EPOCH, params, Default::default());
        pipeline.steps[0].is_wanted(&scope).map_err(|problem| problem.message)
    }

    #[test]
    fn text_that_would_decide_the_answer_by_being_text_is_refused() {
        for (when, value, what) in [
            ("params.v > 10", "5", "a number"),
            ("params.v", "0", "a number"),
            ("params.env == 'prod' and params.v > 10", "5", "a number"),
            ("params.v", "no", "a yes or a no"),
            ("params.v", "OFF", "a yes or a no"),
            ("not params.v", "false", "a yes or a no"),
            ("params.v == true", "true", "a yes or a no"),
            ("params.v and params.env == 'prod'", "false", "a yes or a no"),
        ] {
            assert!(answer(when, value).is_err_and(|it| it.ends_with(what)), "{when}, {value}");
        }
    }

    #[test]
    fn text_that_has_one_meaning_is_answered() {
        for (when, value, expected) in [
            ("params.v", "yes", true),
            ("params.v", "False", false),
            ("params.v", "north", true),
            ("params.v", "", false),
            ("params.v | int > 10", "5", false),
            ("params.v == 'no'", "no", true),
            ("params.v != ''", "NO", true),
            ("params.v in params.codes", "NO", true),
            ("params.v in params.codes", "1", true),
            ("params.v in ['1', '2'] and params.env == 'prod'", "2", true),
            ("params.v and params.v == 'NO'", "NO", true),
        ] {
            assert_eq!(answer(when, value), Ok(expected), "{when}, {value}");
        }
    }
}
