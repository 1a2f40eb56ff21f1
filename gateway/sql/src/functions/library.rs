//! Every function by its name, and the choice among those of one name by their signatures.

use howdah_common::Result;

use super::{
    collections, dates, encodings, formatting, json, math, patterns,
    scalar::Function,
    text,
    typed::{Typed, mismatch},
};
use crate::{error::unsupported, syntax::parse_type, types::Type};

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

pub const AGGREGATES: &[&str] = &[
    "avg",
    "collect_list",
    "collect_set",
    "corr",
    "count",
    "covar_pop",
    "covar_samp",
    "max",
    "min",
    "percentile",
    "std",
    "stddev",
    "stddev_pop",
    "stddev_samp",
    "sum",
    "var_pop",
    "var_samp",
    "variance",
];

/// Those that need `OVER`.
pub const RANKINGS: &[&str] = &[
    "cume_dist",
    "dense_rank",
    "first_value",
    "lag",
    "last_value",
    "lead",
    "ntile",
    "percent_rank",
    "rank",
    "row_number",
];

pub const GENERATORS: &[&str] =
    &["explode", "inline", "json_tuple", "parse_url_tuple", "posexplode", "stack"];

/// Every function's name, in order.
pub fn names() -> Vec<&'static str> {
    let scalars = LIBRARY.iter().copied().flatten().flat_map(Function::names);
    let others = [REWRITTEN, AGGREGATES, RANKINGS, GENERATORS].concat();
    let mut names: Vec<_> = scalars.chain(others).collect();
    names.sort_unstable();
    names.dedup();
    names
}

pub fn from_library(name: &str, arguments: Vec<Typed>) -> Result<Typed> {
    let overloads = LIBRARY.iter().copied().flatten().filter(|f| f.names().any(|n| n == name));
    for function in overloads {
        if let Some(result) = bind(function, &arguments)? {
            return Ok(result);
        }
    }
    if names().contains(&name) || !name.starts_with(char::is_alphabetic) {
        return Err(mismatch(name, &arguments));
    }
    Err(unsupported(format!("the function `{name}`")))
}

/// `None` if the arguments do not fit the signature.
fn bind(function: &Function, given: &[Typed]) -> Result<Option<Typed>> {
    let (_, rest) = function.signature.split_once('(').unwrap_or_default();
    let (parameters, result) = rest.split_once(')').unwrap_or_default();
    let parameters: Vec<_> = parameters.split(", ").filter(|word| !word.is_empty()).collect();
    if given.len() < parameters.iter().filter(|word| !word.ends_with(['?', '*'])).count() {
        return Ok(None);
    }
    let repeated = parameters.last().filter(|word| word.ends_with('*'));
    let mut arguments = Vec::new();
    for (at, argument) in given.iter().enumerate() {
        let parameter = parameters.get(at).or(repeated);
        match parameter.and_then(|word| convert(word.trim_end_matches(['?', '*']), &argument.ty)) {
            Some(ty) => arguments.push(argument.clone().cast(&ty)?),
            None => return Ok(None),
        }
    }
    let result = match (function.resolve, result.trim()) {
        (Some(resolve), _) => resolve(&mut arguments)?,
        (None, "same") => Some(arguments[0].ty.clone()),
        (None, name) => Some(parse_type(name)?),
    };
    Ok(result.map(|result| function.apply(arguments, result)))
}

/// The type that an argument of type `given` takes for a parameter.
fn convert(parameter: &str, given: &Type) -> Option<Type> {
    use Type as T;
    Some(match (parameter.trim_end_matches('!'), given) {
        (_, T::Void) if parameter.ends_with('!') => return None,
        ("any", _) | ("array", T::Array(_)) | ("map", T::Map(..)) => given.clone(),
        (_, _) if given.is_nested() => return None,
        ("simple", _) => given.clone(),
        ("bytes" | "binary", T::Binary) => T::Binary,
        (_, T::Binary) => return None,
        ("string", _) | ("text" | "bytes", T::String | T::Void) => T::String,
        ("int", T::Void | T::TinyInt | T::SmallInt | T::Int) => T::Int,
        ("bigint", _) if given.is_integer() || *given == T::Void => T::BigInt,
        ("integer", _) if given.is_integer() => given.clone(),
        ("decimal", T::Decimal(..)) => given.clone(),
        ("number", _) if given.is_numeric() => given.clone(),
        ("number" | "double", T::String | T::Void) => T::Double,
        ("double", _) if given.is_numeric() => T::Double,
        ("boolean", T::Boolean) => T::Boolean,
        ("date", T::String | T::Date | T::Timestamp | T::Void) => T::Date,
        ("timestamp", T::String | T::Date | T::Timestamp | T::Void) => T::Timestamp,
        _ => return None,
    })
}
