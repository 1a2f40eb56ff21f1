//! Turns a call of any operator, or of a function of one row, into an expression.

use howdah_common::Result;

use super::{arithmetic, collections, conditions, library::from_library, patterns, typed::Typed};
use crate::{types::Type, value::Value};

/// What functions know of the statement that calls them.
#[derive(Debug, Clone)]
pub struct Environment {
    pub database: String,
    /// In microseconds since 1970.
    pub now: i64,
    pub zone: String,
}

/// A call that the user wrote.
pub fn call_in(environment: &Environment, name: &str, mut arguments: Vec<Typed>) -> Result<Typed> {
    let zone = Typed::text(&environment.zone);
    let now = environment.now;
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
