//! Reads the YAML, and finds where each key is written.

use std::{collections::HashMap, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Value, json};
use serde_saphyr::{
    ExternalMessageSource, Location, MessageFormatter, Options, Spanned, UserMessageFormatter,
    granit_parser::ErrorKind,
};

use crate::{
    KeyProblem, PipelineFile, Problem, Problems, did_you_mean,
    limits::{MAX_SOURCE_BYTES, MOST_PROBLEMS},
    param_text,
    problem::join_keys,
    spelling::Respell,
};

/// With every alias written out.
const MAX_EXPANDED_BYTES: usize = 16 << 20;

const LONGEST_KEY: usize = 500;

/// Keys that are often indented too far, into the step's kind.
const STEP_KEYS: [&str; 9] =
    ["needs", "optional", "retries", "timeout", "when", "pool", "engine", "for_each", "repeat"];

fn options() -> Options {
    serde_saphyr::options! {
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        with_snippet: false,
        budget: serde_saphyr::budget! { max_total_scalar_bytes: MAX_EXPANDED_BYTES },
    }
}

pub(crate) fn parse(source: &str) -> Result<PipelineFile, Problems> {
    let whole_file = |problem| locate("", vec![problem]);
    if source.len() > MAX_SOURCE_BYTES {
        let problem = KeyProblem::over_limit("", "the file is larger than 1 MiB");
        return Err(whole_file(problem.hint("move long queries to files: `sql: { file: NAME }`")));
    }
    if source.trim().is_empty() {
        let problem = KeyProblem::new("", "the file is empty");
        return Err(whole_file(problem.hint("`howdah init` writes an example to start from")));
    }
    serde_saphyr::from_str_with_options(source, options())
        .map_err(|error| Problems(vec![explain(&error, source)]))
}

pub(crate) fn untyped(source: &str) -> Option<Value> {
    let source = Some(source).filter(|source| source.len() <= MAX_SOURCE_BYTES)?;
    let mut keys = serde_saphyr::from_str_with_options(source, options()).ok()?;
    serde_saphyr::with_deserializer_from_str_with_options(source, options(), |yaml| {
        Respell(&mut keys).deserialize(yaml)
    })
    .ok()?;
    Some(keys)
}

/// A scalar that YAML reads as something other than what is written, such as `1.10` or `0x1F`.
pub(crate) struct Respelt {
    pub key: String,
    pub written: String,
    pub read: Value,
}

/// Those among the defaults, the `for_each` items and calls' values, where the spelling decides the type.
pub(crate) fn respelt(source: &str) -> Vec<Respelt> {
    let mut found = Vec::new();
    if let Ok(file) = parse(source) {
        let steps = file
            .steps
            .iter()
            .map(|step| json!({ "for_each": step.for_each, "call": step.call_params() }));
        let value = json!({ "params": file.params, "steps": steps.collect::<Value>() });
        let search = FindRespelt { key: String::new(), value: &value, found: &mut found };
        // The same text has just been read without a fault.
        let _ = serde_saphyr::with_deserializer_from_str_with_options(source, options(), |yaml| {
            search.deserialize(yaml)
        });
    }
    found
}

/// Reads the YAML of `value` a second time, with each scalar as text.
struct FindRespelt<'a> {
    key: String,
    value: &'a Value,
    found: &'a mut Vec<Respelt>,
}

impl<'de> DeserializeSeed<'de> for FindRespelt<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, yaml: D) -> Result<(), D::Error> {
        match self.value {
            Value::Array(_) | Value::Object(_) => yaml.deserialize_any(self),
            Value::Null | Value::Bool(_) => {
                IgnoredAny::deserialize(yaml)?;
                Ok(())
            }
            Value::Number(_) | Value::String(_) => {
                let written = String::deserialize(yaml)?;
                if written != param_text(self.value) && self.found.len() < MOST_PROBLEMS {
                    self.found.push(Respelt { key: self.key, written, read: self.value.clone() });
                }
                Ok(())
            }
        }
    }
}

impl<'de> Visitor<'de> for FindRespelt<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list or a map")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        for (at, value) in self.value.as_array().into_iter().flatten().enumerate() {
            let key = join_keys(&self.key, &at.to_string());
            items.next_element_seed(FindRespelt { key, value, found: self.found })?;
        }
        items.next_element::<IgnoredAny>()?;
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while let Some(name) = entries.next_key::<String>()? {
            let key = join_keys(&self.key, &name);
            let value = &self.value[&name];
            entries.next_value_seed(FindRespelt { key, value, found: self.found })?;
        }
        Ok(())
    }
}

pub fn to_yaml(value: &Value) -> howdah_common::Result<String> {
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX };
    serde_saphyr::to_string_with_options(value, options).map_err(howdah_common::Error::internal)
}

fn explain(error: &serde_saphyr::Error, source: &str) -> Problem {
    use serde_saphyr::Error as E;
    let (line, column) = error.location().map_or((1, 1), position);
    let text = source.lines().nth(line as usize - 1).unwrap_or_default();
    let is_over_limit = is_over_limit(error);
    let (message, hint) = match error.original_error() {
        _ if is_over_limit => (
            "the YAML nests over 64 deep, or with its aliases written out has over 250,000 values \
             or 16 MiB"
                .into(),
            Some("flatten it, or use `for_each` or a parameter in place of aliases".into()),
        ),
        E::SerdeUnknownField { field, expected, .. } => {
            let hint = if STEP_KEYS.contains(&field.as_str()) {
                format!("`{field}` is a key of a step: line it up with the step's `name`")
            } else {
                did_you_mean(field, expected.iter().copied())
            };
            (format!("unknown key `{field}`"), Some(hint))
        }
        E::SerdeUnknownVariant { variant, expected, .. } => (
            format!("`{variant}` is not known here"),
            Some(did_you_mean(variant, expected.iter().copied())),
        ),
        E::SerdeMissingField { field, .. } => {
            (format!("the key `{field}` is missing"), Some(format!("add `{field}:`")))
        }
        other => (UserMessageFormatter.format_message(other).into_owned(), syntax_hint(text)),
    };
    let positions = if is_over_limit { HashMap::new() } else { positions(source) };
    let before = positions.into_iter().filter(|(_, at)| *at <= (line, column));
    let key = before.max_by_key(|(key, at)| (*at, key.len())).map(|(key, _)| key);
    Problem { line, column, key: key.unwrap_or_default(), message, hint, is_over_limit }
}

fn is_over_limit(error: &serde_saphyr::Error) -> bool {
    use serde_saphyr::Error as E;
    match error.original_error() {
        E::Budget { .. }
        | E::AliasReplayLimitExceeded { .. }
        | E::AliasReplayStackDepthExceeded { .. } => true,
        E::ExternalMessage { source, .. } => match &**source {
            ExternalMessageSource::Parser(scan) => {
                matches!(scan.kind(), ErrorKind::RecursionLimitExceeded)
            }
            _ => false,
        },
        _ => false,
    }
}

fn syntax_hint(line: &str) -> Option<String> {
    let value = line.split_once(": ").map_or("", |(_, value)| value.trim_start());
    let hint = if line.trim_start_matches(' ').starts_with('\t') {
        "indent with spaces, not tabs"
    } else if value.starts_with("{{") {
        "put quotes around a value that starts with `{{`"
    } else if value.starts_with(['*', '@']) || value.contains(": ") && !value.starts_with('{') {
        "put quotes around the value"
    } else if value.len() >= 19 && value.bytes().all(|byte| byte.is_ascii_digit()) {
        "put quotes around so long a number, to keep it as text"
    } else {
        return None;
    };
    Some(hint.into())
}

fn position(location: Location) -> (u64, u64) {
    (location.line().max(1), location.column().max(1))
}

/// Where each key is written. None is known if the text is not YAML.
fn positions(source: &str) -> HashMap<String, (u64, u64)> {
    let mut positions = HashMap::new();
    if let Ok(root) = serde_saphyr::from_str_with_options::<Node>(source, options()) {
        root.index("", &mut positions);
    }
    positions
}

/// Gives each problem the position of its key, or of the nearest key above it that is written out.
pub(crate) fn locate(source: &str, problems: Vec<KeyProblem>) -> Problems {
    if problems.is_empty() {
        return Problems(Vec::new());
    }
    let positions = positions(source);
    let place = |problem: KeyProblem| {
        let mut key = problem.key.as_str();
        while !positions.contains_key(key) && !key.is_empty() {
            key = key.rsplit_once('.').map_or("", |(parent, _)| parent);
        }
        let start = positions.get(key).copied().unwrap_or((1, 1));
        let end = positions.values().filter(|other| **other > start).min();
        let closer = problem.culprit.as_ref().and_then(|culprit| find(source, culprit, start, end));
        let (line, column) = closer.unwrap_or(start);
        let KeyProblem { key, message, hint, is_over_limit, .. } = problem;
        Problem { line, column, key, message, hint, is_over_limit }
    };
    let mut problems: Vec<_> = problems.into_iter().take(MOST_PROBLEMS).map(place).collect();
    problems.sort_by_key(|problem| (problem.line, problem.column));
    problems.dedup();
    Problems(problems)
}

fn find(
    source: &str,
    culprit: &str,
    start: (u64, u64),
    end: Option<&(u64, u64)>,
) -> Option<(u64, u64)> {
    let lines = (1..).zip(source.lines()).skip(start.0 as usize - 1);
    let mut found = lines.flat_map(|(line, text)| {
        // Counted on from the last match, since a whole file can be one line.
        text.match_indices(culprit).scan((0, 1), move |(counted, column), (offset, _)| {
            *column += text[*counted..offset].chars().count() as u64;
            *counted = offset;
            Some((line, *column))
        })
    });
    found.find(|found| *found >= start).filter(|found| end.is_none_or(|end| found < end))
}

/// Any YAML value, reduced to its children and where they are.
#[derive(Default)]
struct Node(Vec<(String, Location, Node)>);

impl Node {
    fn index(self, key: &str, positions: &mut HashMap<String, (u64, u64)>) {
        for (name, location, child) in self.0 {
            // Each key below would repeat it. A problem there takes the position of the key above.
            if key.len() + name.len() > LONGEST_KEY {
                continue;
            }
            let key = join_keys(key, &name);
            child.index(&key, positions);
            positions.insert(key, position(location));
        }
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

macro_rules! leaves {
    ($($visit:ident($($value:ty)?)),*) => {
        $(fn $visit<E>(self $(, _: $value)?) -> Result<Self, E> {
            Ok(self)
        })*
    };
}

impl<'de> Visitor<'de> for Node {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    leaves!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64));
    leaves!(visit_str(&str), visit_unit(), visit_none());

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element::<Spanned<Self>>()? {
            self.0.push((self.0.len().to_string(), item.referenced, item.value));
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = entries.next_entry::<Spanned<String>, Self>()? {
            self.0.push((key.value, key.referenced, value));
        }
        Ok(self)
    }
}
