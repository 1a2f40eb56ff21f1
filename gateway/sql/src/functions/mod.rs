//! Hive's operators and functions, with Hive's rules for their types.
//!
//! DataFusion's own are used only where they give Hive's answer for every input.
//! Invariant: every function is compared with Hive by the queries under `tests/hive`.

mod aggregates;
mod arithmetic;
mod collections;
mod conditions;
mod date_pattern;
mod dates;
mod encodings;
mod formatting;
mod generators;
mod guards;
mod intermediate;
mod java_regex;
mod json;
mod math;
mod moving;
mod patterns;
mod scalar;
mod text;
mod typed;

pub use aggregates::{AGGREGATES, Aggregation, RANKINGS, aggregate, ranking, sum_of_distinct_text};
pub use arithmetic::number;
pub use collections::field;
pub use conditions::{case, common_type, comparable_as_keys, unify};
pub use dates::add_interval;
pub use generators::{GENERATORS, generate};
pub use guards::{refusing_late_values, refusing_null_keys};
use howdah_common::{Error, Result};
pub use intermediate::unguarded;
pub use moving::moving_aggregate;
use scalar::Function;
pub use typed::Typed;

use crate::{error::unsupported, types::Type, value::Value};

const LIBRARY: &[&[Function]] = &[
    collections::FUNCTIONS,
    dates::FUNCTIONS,
    encodings::FUNCTIONS,
    formatting::FUNCTIONS,
    json::FUNCTIONS,
    math::FUNCTIONS,
    patterns::FUNCTIONS,
    text::FUNCTIONS,
];

/// The functions that are rewritten as other expressions.
const REWRITTEN: &[&str] = &[
    "coalesce",
    "current_database",
    "current_date",
    "current_timestamp",
    "greatest",
    "grouping",
    "if",
    "isnotnull",
    "isnull",
    "least",
    "mod",
    "nullif",
    "nvl",
    "pmod",
    "positive",
];

/// What functions know of the statement that calls them.
#[derive(Debug, Clone)]
pub struct Environment {
    pub database: String,
    /// In microseconds since 1970.
    pub now: i64,
    pub zone: String,
}

/// Every function's name, in order.
pub fn names() -> Vec<&'static str> {
    let scalars = LIBRARY.iter().copied().flatten().flat_map(Function::names);
    let others = [REWRITTEN, AGGREGATES, RANKINGS, GENERATORS].concat();
    let mut names: Vec<_> = scalars.chain(others).collect();
    names.sort_unstable();
    names.dedup();
    names
}

/// A call that the user wrote.
pub fn call_in(environment: &Environment, name: &str, mut arguments: Vec<Typed>) -> Result<Typed> {
    let (zone, now) = (Typed::text(&environment.zone), environment.now);
    match (name, arguments.len()) {
        ("current_database", 0) => return Ok(Typed::text(&environment.database)),
        ("current_date", 0) => {
            return call_in(environment, "current_timestamp", arguments)?.cast(&Type::Date);
        }
        ("current_timestamp", 0) => {
            let now = Typed::literal(&Value::Timestamp(now), Type::Timestamp)?;
            return call("from_utc_timestamp", vec![now, zone]);
        }
        ("unix_timestamp", 0) => return Typed::literal(&(now / 1_000_000).into(), Type::BigInt),
        ("from_unixtime" | "unix_timestamp" | "to_unix_timestamp" | "date_format", _) => {
            arguments.insert(0, zone)
        }
        _ => {}
    }
    call(name, arguments)
}

/// An operator, or a function of one row.
pub fn call(name: &str, arguments: Vec<Typed>) -> Result<Typed> {
    match (name, &arguments[..]) {
        ("+" | "-" | "*" | "/" | "%" | "mod" | "pmod" | "div" | "&" | "|" | "^", [left, right]) => {
            arithmetic::binary(name, left, right)
        }
        ("positive", [value]) if value.ty.is_numeric() => Ok(value.clone()),
        ("like", [text, pattern]) if patterns::is_plain_like(text, pattern) => {
            Ok(Typed::boolean(text.expr.clone().like(pattern.expr.clone())))
        }
        ("||", _) => call("concat", arguments),
        ("[]", [whole, index]) => collections::element(whole, index),
        ("tinyint" | "smallint" | "int" | "bigint" | "float" | "double", [value])
        | ("boolean" | "string" | "binary" | "date" | "timestamp", [value]) => {
            value.clone().cast(&crate::syntax::parse_type(name)?)
        }
        _ => match conditions::call(name, &arguments)? {
            Some(result) => Ok(result),
            None => from_library(name, arguments),
        },
    }
}

fn from_library(name: &str, arguments: Vec<Typed>) -> Result<Typed> {
    let overloads = LIBRARY.iter().copied().flatten().filter(|f| f.names().any(|n| n == name));
    for function in overloads {
        if let Some(result) = function.bind(&arguments)? {
            return Ok(result);
        }
    }
    if names().contains(&name) || !name.starts_with(char::is_alphabetic) {
        return Err(mismatch(name, &arguments));
    }
    Err(unsupported(format!("the function `{name}`")))
}

fn mismatch(name: &str, arguments: &[Typed]) -> Error {
    let types: Vec<_> = arguments.iter().map(|argument| argument.ty.to_string()).collect();
    unsupported(format!("`{name}` of ({})", types.join(", ")))
}
