//! What is wrong with a pipeline file, and where.

use std::fmt;

use howdah_common::{Error, Kind};
use serde::{Deserialize, Serialize};

/// Belongs in each hint that asks for a change to `howdah.toml`, which is read only at the start.
pub const RESTART_HINT: &str = "restart the scheduler if it is running";

/// A fault in one key, before its position is looked up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyProblem {
    /// The dotted way down to the value, with list positions as digits.
    pub key: String,
    pub message: String,
    pub hint: Option<String>,
    /// Text within the value that is at fault, for a closer position.
    pub(crate) culprit: Option<String>,
    pub(crate) is_over_limit: bool,
}

impl KeyProblem {
    pub fn new(key: impl Into<String>, message: impl Into<String>) -> Self {
        let message = shortened(message.into());
        Self { key: key.into(), message, hint: None, culprit: None, is_over_limit: false }
    }

    pub fn from_error(key: impl Into<String>, error: Error) -> Self {
        let is_over_limit = error.kind == Kind::LimitExceeded;
        Self { hint: error.hint, is_over_limit, ..Self::new(key, error.message) }
    }

    /// For the step that calls the file at `path`.
    pub(crate) fn in_called_file(path: &str, problem: Problem) -> Self {
        let Problem { line, column, message, hint, is_over_limit, .. } = problem;
        Self {
            hint,
            is_over_limit,
            ..Self::new("call.file", format!("{path}:{line}:{column}: {message}"))
        }
    }

    pub(crate) fn over_limit(key: impl Into<String>, message: impl Into<String>) -> Self {
        Self { is_over_limit: true, ..Self::new(key, message) }
    }

    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    #[must_use]
    pub fn under(mut self, parent: &str) -> Self {
        self.key = join_keys(parent, &self.key);
        self
    }

    #[must_use]
    pub(crate) fn at(mut self, culprit: &str) -> Self {
        self.culprit = Some(culprit.into());
        self
    }
}

impl From<KeyProblem> for Error {
    fn from(problem: KeyProblem) -> Self {
        let message = format!("`{}`: {}", problem.key, problem.message);
        let mut error = Self::new(kind(problem.is_over_limit), message);
        error.hint = problem.hint;
        error
    }
}

fn kind(is_over_limit: bool) -> Kind {
    if is_over_limit { Kind::LimitExceeded } else { Kind::InvalidArgument }
}

/// A message quotes what is at fault, which may be most of the file.
fn shortened(message: String) -> String {
    const KEPT_AT_EACH_END: usize = 1000;
    if message.len() <= 3 * KEPT_AT_EACH_END {
        return message;
    }
    let head = message.floor_char_boundary(KEPT_AT_EACH_END);
    let tail = message.floor_char_boundary(message.len() - KEPT_AT_EACH_END);
    format!("{}…{}", &message[..head], &message[tail..])
}

pub(crate) fn join_keys(parent: &str, child: &str) -> String {
    let dot = if parent.is_empty() || child.is_empty() { "" } else { "." };
    format!("{parent}{dot}{child}")
}

/// A fault at a place in the file. Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub line: u64,
    pub column: u64,
    /// The dotted way down to the value, such as `steps.1.mapreduce.input`; empty if unknown.
    pub key: String,
    pub message: String,
    pub hint: Option<String>,
    #[serde(skip)]
    pub is_over_limit: bool,
}

/// Everything found wrong with one file, in order of position.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problems(pub Vec<Problem>);

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Problem { line, column, message, hint, .. } in &self.0 {
            write!(f, "line {line}, column {column}: {message}")?;
            match hint {
                Some(hint) => writeln!(f, " ({hint})")?,
                None => writeln!(f)?,
            }
        }
        Ok(())
    }
}

impl From<Problems> for Error {
    fn from(problems: Problems) -> Self {
        let is_over_limit = problems.0.iter().any(|problem| problem.is_over_limit);
        Self::new(kind(is_over_limit), "the pipeline file is not valid")
            .details(problems.to_string())
    }
}

/// A hint that names the nearest of `known`, or else lists them.
pub fn did_you_mean<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const MOST_LISTED: usize = 30;
    let known: Vec<_> = known.into_iter().collect();
    match nearest(name, &known) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None if known.is_empty() => "none is defined".into(),
        None => format!("use one of: {}", known[..known.len().min(MOST_LISTED)].join(", ")),
    }
}

/// The one of `known` that `name` is most likely a misspelling of.
pub(crate) fn nearest<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    /// Comparing two names takes the product of their lengths.
    const MOST_COMPARISONS: usize = 1_000_000;
    let name = name.to_lowercase();
    if name.len() * known.iter().map(|known| known.len()).sum::<usize>() > MOST_COMPARISONS {
        return None;
    }
    let (_, nearest) = known
        .iter()
        .map(|known| (strsim::normalized_damerau_levenshtein(&name, known), *known))
        .filter(|(likeness, _)| *likeness >= 0.5)
        .max_by(|a, b| a.0.total_cmp(&b.0))?;
    Some(nearest)
}
