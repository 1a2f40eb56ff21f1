//! Hive's casts. A value that cannot be converted becomes NULL.

use std::borrow::Cow;

use arrow::datatypes::i256;
use chrono::NaiveDate;
use howdah_common::Result;

use super::{datum::Value, decimal, time};
use crate::types::Type;

pub fn cast<'a>(value: Value<'a>, to: &'a Type) -> Result<Value<'a>> {
    use Value as V;
    Ok(match (value, to) {
        (V::Null, _) => V::Null,
        (V::Array(items), Type::Array(item)) => {
            V::Array(items.into_iter().map(|value| cast(value, item)).collect::<Result<_>>()?)
        }
        (V::Map(entries), Type::Map(key, value)) => {
            let entries = entries.into_iter().map(|(k, v)| Ok((cast(k, key)?, cast(v, value)?)));
            V::Map(entries.collect::<Result<_>>()?)
        }
        (V::Struct(mut values), Type::Struct(fields)) => {
            let fields = fields.iter().map(|(name, ty)| {
                let found = values.iter_mut().find(|(other, _)| other.eq_ignore_ascii_case(name));
                let value = found.map_or(V::Null, |(_, value)| std::mem::replace(value, V::Null));
                Ok((name.as_str(), cast(value, ty)?))
            });
            V::Struct(fields.collect::<Result<_>>()?)
        }
        (text @ V::Text(_), Type::String) => text,
        (V::Boolean(truth), Type::String) => if truth { "TRUE" } else { "FALSE" }.into(),
        (value, Type::String) => value.to_string().into(),
        (value, Type::Varchar(length)) => {
            cast(value, &Type::String)?.to_string().chars().take(*length).collect::<String>().into()
        }
        (V::Text(text), Type::Binary) => text.into_owned().into_bytes().into(),
        (V::Text(text), _) => from_text(&text, to)?,
        (V::Binary(bytes), Type::Binary) => V::Binary(Cow::clone(&bytes)),
        (V::Date(days), Type::Date) => V::Date(days),
        (V::Date(days), Type::Timestamp) => {
            i64::from(days).checked_mul(time::MICROS_PER_DAY).map(V::Timestamp).into()
        }
        (V::Timestamp(micros), Type::Timestamp) => V::Timestamp(micros),
        (V::Timestamp(micros), Type::Date) => {
            V::Date(micros.div_euclid(time::MICROS_PER_DAY) as i32)
        }
        (V::Boolean(value), _) => from_integer(value.into(), to),
        (V::Int(value), _) => from_integer(value, to),
        (value @ (V::Float(_) | V::Double(_)), Type::Decimal(..)) => {
            from_text(&value.to_string(), to)?
        }
        (V::Float(value), _) => from_double(value.into(), to),
        (V::Double(value), _) => from_double(value, to),
        (V::Decimal(digits, scale), _) => from_decimal(digits, scale, to),
        _ => V::Null,
    })
}

fn from_text(text: &str, to: &Type) -> Result<Value<'static>> {
    let trimmed = text.trim_matches(|c| c <= ' ');
    Ok(match to {
        Type::Boolean => {
            (!["", "false", "off", "no", "0"].iter().any(|no| text.eq_ignore_ascii_case(no))).into()
        }
        Type::Float => parse_double(text)
            .and_then(|_| trimmed.trim_end_matches(['d', 'D', 'f', 'F']).parse().ok())
            .map(Value::Float)
            .into(),
        Type::Double => parse_double(text).into(),
        Type::Decimal(precision, scale) => decimal::parse(trimmed)
            .map(|(digits, from)| decimal::fit(digits, from, *precision, *scale))
            .into(),
        Type::Date => parse_day(text).into(),
        Type::Timestamp => time::parse_timestamp(trimmed)?.into(),
        _ => parse_integer(trimmed.as_bytes()).map(|value| exactly(value, to)).into(),
    })
}

/// Hive ignores whatever follows the date.
pub fn parse_day(text: &str) -> Option<NaiveDate> {
    time::parse_date(text.trim_start_matches(|c| c <= ' ')).map(|(date, _)| date)
}

/// Hive reads `12.7` as 12.
pub fn parse_integer(text: &[u8]) -> Option<i64> {
    let (negative, digits) = match text {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        _ => (false, text),
    };
    // Summed below zero, where there is room for one more value.
    let mut total = 0i64;
    for (position, byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' => total = total.checked_mul(10)?.checked_sub((byte - b'0').into())?,
            b'.' if digits[position + 1..].iter().all(u8::is_ascii_digit) => break,
            _ => return None,
        }
    }
    if negative { Some(total) } else { total.checked_neg() }.filter(|_| !digits.is_empty())
}

/// As Java does: `1.5d` and `Infinity` are numbers, and `inf` is not.
pub fn parse_double(text: &str) -> Option<f64> {
    if text.ends_with(|c: char| c.is_ascii_digit()) {
        return text.trim_start_matches(|c| c <= ' ').parse().ok();
    }
    let text = text.trim_matches(|c| c <= ' ');
    let number = text.strip_suffix(['d', 'D', 'f', 'F']).unwrap_or(text);
    let is_java = number.ends_with(|c: char| c.is_ascii_digit() || c == '.')
        || matches!(text.trim_start_matches(['-', '+']), "NaN" | "Infinity");
    number.parse().ok().filter(|_| is_java)
}

/// NULL unless `to` is an integer type that holds the value.
fn exactly(value: i64, to: &Type) -> Value<'static> {
    Some(Value::Int(value)).filter(|same| from_integer(value, to) == *same).into()
}

/// A narrower integer wraps around.
fn from_integer(value: i64, to: &Type) -> Value<'static> {
    match to {
        Type::Boolean => (value != 0).into(),
        Type::TinyInt => Value::Int((value as i8).into()),
        Type::SmallInt => Value::Int((value as i16).into()),
        Type::Int => Value::Int((value as i32).into()),
        Type::BigInt => Value::Int(value),
        Type::Float => Value::Float(value as f32),
        Type::Double => Value::Double(value as f64),
        Type::Decimal(precision, scale) => {
            decimal::fit(i256::from_i128(value.into()), 0, *precision, *scale)
        }
        _ => Value::Null,
    }
}

fn from_double(value: f64, to: &Type) -> Value<'static> {
    match to {
        Type::Boolean => (value != 0.0).into(),
        Type::Float => Value::Float(value as f32),
        Type::Double => Value::Double(value),
        Type::BigInt => Value::Int(value as i64),
        _ => from_integer((value as i32).into(), to),
    }
}

fn from_decimal(digits: i128, from_scale: u8, to: &Type) -> Value<'static> {
    match to {
        Type::Decimal(precision, scale) => {
            decimal::fit(i256::from_i128(digits), from_scale.into(), *precision, *scale)
        }
        Type::Boolean | Type::Float | Type::Double => {
            from_double(decimal::to_double(digits, from_scale), to)
        }
        _ => i64::try_from(digits / 10i128.pow(from_scale.into()))
            .ok()
            .map(|whole| exactly(whole, to))
            .into(),
    }
}
