//! `exists`, `is_folder` and `size`, which a `when` may call.
//!
//! They only read what has been looked up. One that finds no answer stops the expression, and its
//! error's cause is the question.

use std::{fmt, sync::Arc};

use howdah_common::{Error, Result, StorePath};
use minijinja::{ErrorKind, Value, value::Serde};
use strum::{Display, IntoEnumIterator, VariantNames};

use super::{Answers, Found};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, strum::EnumIter, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum FileTest {
    Exists,
    IsFolder,
    Size,
}

impl FileTest {
    pub(crate) const NAMES: &[&str] = Self::VARIANTS;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileQuestion {
    pub test: FileTest,
    pub path: StorePath,
}

/// Its name among a step's answers.
impl fmt::Display for FileQuestion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({})", self.test, self.path)
    }
}

impl std::error::Error for FileQuestion {}

/// Those that `expression` may call, by name.
pub(super) fn functions(expression: &str, answers: &Arc<Answers>) -> Vec<(String, Value)> {
    let function = |test: FileTest| {
        let answers = answers.clone();
        let expression = expression.to_owned();
        Value::from_function(move |path: &str| {
            answer(test, path, &expression, &answers).map_err(|error| {
                minijinja::Error::new(ErrorKind::InvalidOperation, "a file").with_source(error)
            })
        })
    };
    let named = FileTest::iter().filter(|test| expression.contains(&test.to_string()));
    named.map(|test| (test.to_string(), function(test))).collect()
}

fn answer(test: FileTest, path: &str, expression: &str, answers: &Answers) -> Result<Value> {
    let question = FileQuestion { test, path: exact_path(path, expression)? };
    match answers.get(&question.to_string()) {
        Some(Found::Value(value)) => Ok(Value::from(Serde(value))),
        Some(Found::Nothing(why)) => {
            Err(Error::invalid(format!("`{question}` has no value: {why}"))
                .hint("write `exists(PATH) and size(PATH) > 0`"))
        }
        Some(Found::Refused(error)) => Err(error.clone()),
        None => {
            Err(Error::internal(format!("`{question}` has not been looked up")).caused_by(question))
        }
    }
}

/// A value that was empty, or held `..`, would have the test answer for another path.
fn exact_path(path: &str, expression: &str) -> Result<StorePath> {
    let is_literal = ['"', '\''].iter().any(|quote| {
        let literal = format!("{quote}{path}{quote}");
        let mut after = expression.split(&literal).skip(1);
        after.any(|rest| rest.trim_start().starts_with(')'))
    });
    let is_odd = |part: &str| matches!(part, "" | "." | "..");
    if path.starts_with('/') && !is_literal && path.split('/').skip(1).any(is_odd) {
        return Err(Error::invalid(format!(
            "the path `{path}` has a part that is empty, `.` or `..`"
        ))
        .hint("check the values that it is made of, and end it with no slash"));
    }
    if path.contains(['*', '?']) {
        return Err(Error::invalid(format!("`{path}` is a glob, and `when` tests exact paths"))
            .hint("test the folder, or a flag file in it"));
    }
    StorePath::parse(path)
}
