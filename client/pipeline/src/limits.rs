//! The limits of a pipeline file and of its values. The manual's table lists the same.

use howdah_common::{Error, Kind, Result};
use serde_json::Value;

use crate::{Params, budget, budget::WorkBudget};

pub const MAX_SOURCE_BYTES: usize = 1 << 20;
pub(crate) const MAX_STEPS: usize = 5000;
/// With the steps of all its calls' items.
pub(crate) const MAX_STEPS_IN_A_RUN: usize = 10_000;
pub(crate) const MAX_CALL_DEPTH: usize = 32;
/// The most items of a `for_each`, and the most rounds of a `repeat`.
pub const MAX_ITEMS: usize = 1000;
const MAX_ITEMS_IN_A_RUN: usize = 100_000;
pub(crate) const MAX_PARAMS: usize = 1000;
const MAX_PARAM_BYTES: usize = 4 << 20;
pub(crate) const MAX_SINKS: usize = 5000;
pub(crate) const MAX_UPSTREAMS: usize = 1000;
pub(crate) const MAX_ALERTS: usize = 100;
/// Of lists and maps in one value. Records hold values, and JSON is read to a depth of 128.
pub(crate) const MAX_NESTING: usize = 64;
/// The text in one value of a template, and in the items of one step.
pub(crate) const MAX_VALUE_BYTES: usize = 16 << 20;
/// Past this many, a file's other problems are not looked for.
pub(crate) const MOST_PROBLEMS: usize = 100;

/// What a file is held to while it is compiled.
#[derive(Clone, Copy)]
pub(crate) struct FileLimits {
    /// The most tokens that one expression may chain, and the most branches of an `if`.
    pub chain: usize,
    pub budget: WorkBudget,
    /// Whether the files that it calls are held to the checks of a new version.
    pub lints_called: bool,
}

impl FileLimits {
    pub const NEW: Self = Self { chain: 1000, budget: budget::NEW_FILE, lints_called: true };
    /// Only what safety needs, since an earlier release may have stored it.
    pub const STORED: Self =
        Self { chain: 20_000, budget: budget::STORED_FILE, lints_called: false };
}

pub(crate) fn exceeded(message: impl Into<String>) -> Error {
    Error::new(Kind::LimitExceeded, message)
}

/// `items` counts those of all of a run's `for_each` steps.
pub fn check_fan_out(items: usize) -> Result<()> {
    if items > MAX_ITEMS_IN_A_RUN {
        let message = format!("the run's steps have over {MAX_ITEMS_IN_A_RUN} items in all");
        return Err(exceeded(message).hint("let each item do more, or split the pipeline"));
    }
    Ok(())
}

pub(crate) fn check_params_size(params: &Params) -> Result<()> {
    let mut bytes = 0;
    for (name, value) in params {
        bytes +=
            size_of_value(value).map_err(|error| error.context(format!("parameter `{name}`")))?;
    }
    if bytes > MAX_PARAM_BYTES {
        return Err(exceeded(format!("the parameters come to over {} MiB", MAX_PARAM_BYTES >> 20))
            .hint("put the data in a file, and give the file's path"));
    }
    Ok(())
}

/// About its length as JSON. It fails for a value that nests too deeply.
pub(crate) fn size_of_value(value: &Value) -> Result<usize> {
    let mut bytes = 0;
    let mut pending = vec![(value, 0)];
    while let Some((value, depth)) = pending.pop() {
        if depth > MAX_NESTING {
            return Err(nests_too_deeply());
        }
        bytes += 4;
        match value {
            Value::String(text) => bytes += text.len(),
            Value::Array(items) => pending.extend(items.iter().map(|item| (item, depth + 1))),
            Value::Object(entries) => {
                bytes += entries.keys().map(String::len).sum::<usize>();
                pending.extend(entries.values().map(|item| (item, depth + 1)));
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
    Ok(bytes)
}

pub(crate) fn nests_too_deeply() -> Error {
    exceeded(format!("a value nests lists or maps over {MAX_NESTING} deep")).hint("flatten it")
}

#[cfg(test)]
mod tests;
