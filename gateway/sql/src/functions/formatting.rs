//! Writes values by a pattern, as Java's formatters do.

use arrow::datatypes::i256;
use howdah_common::{Error, Kind, Result};

use super::{
    math::{Rounding, round_off},
    scalar::{Arguments, Function, copies, function},
};
use crate::{
    error::unsupported,
    types::Type,
    value::{Value, cast, decimal},
};

/// Java writes no more after the point, except of a decimal.
const MAX_PLACES: usize = 340;

pub const FUNCTIONS: &[Function] = &[
    function("printf(text, simple*) string", printf).seeing_nulls(),
    function("format_number(number, int) string", format_number),
];

/// Java's `%s`, `%d` and `%f`, with a width, a precision and the flags `-` and `0`.
fn printf<'a>(row: &Arguments<'a>) -> Result<Value<'a>> {
    let Some(mut rest) = row.values[0].borrowed_text() else { return Ok(Value::Null) };
    let refusal = || unsupported(format!("the printf format `{}` with these values", row.text(0)));
    let mut values = row.values[1..].iter();
    let mut out = String::new();
    while let Some((plain, after)) = rest.split_once('%') {
        out.push_str(plain);
        let end = after.find(['s', 'd', 'f', '%']).ok_or_else(refusal)?;
        let field = match &after[..=end] {
            "%" => Some("%".into()),
            pattern => values.next().and_then(|value| field(pattern, value)),
        };
        out.push_str(&field.ok_or_else(refusal)?);
        rest = &after[end + 1..];
    }
    Ok((out + rest).into())
}

/// A value by a pattern such as `-8.2f`. `None` if Java fails on them, or might differ.
fn field(pattern: &str, value: &Value) -> Option<String> {
    let (sizes, kind) = pattern.split_at(pattern.len() - 1);
    let (width, precision) = match sizes.split_once('.') {
        Some((width, precision)) => (width, Some(size(precision)?)),
        None => (sizes, None),
    };
    let (flag, width) = width.split_at(usize::from(width.starts_with(['-', '0'])));
    if width.starts_with('0') || flag == "0" && kind == "s" {
        return None;
    }
    let least = if flag.is_empty() && width.is_empty() { 0 } else { size(width)?.into() };
    let text = converted(kind, precision, value)?;
    Some(match (flag, text.strip_prefix('-')) {
        ("-", _) => format!("{text:<least$}"),
        ("0", Some(digits)) => format!("-{digits:0>0$}", least - 1),
        ("0", None) if !value.is_null() => format!("{text:0>least$}"),
        _ => format!("{text:>least$}"),
    })
}

fn size(digits: &str) -> Option<u8> {
    digits.parse().ok().filter(|_| !digits.starts_with('+'))
}

fn converted(kind: &str, precision: Option<u8>, value: &Value) -> Option<String> {
    let cut = |text: &str| text.chars().take(precision.map_or(usize::MAX, usize::from)).collect();
    match (kind, value) {
        // Hive hands Java a decimal as a double.
        (_, Value::Decimal(digits, scale)) => {
            converted(kind, precision, &decimal::to_double(*digits, *scale).into())
        }
        ("d", _) if precision.is_some() => None,
        ("s" | "d" | "f", Value::Null) => Some(cut("null")),
        ("s", Value::Binary(_)) => None,
        ("s", _) | ("d", Value::Int(_)) => Some(cut(&value.to_string())),
        ("f", Value::Double(number)) => {
            let ty = Type::Decimal(38, Some(precision.unwrap_or(6)).filter(|it| *it <= 20)?);
            let digits = cast(number.abs().into(), &ty).ok().filter(|it| !it.is_null())?;
            Some(format!("{}{digits}", sign(number.is_sign_negative())))
        }
        _ => None,
    }
}

fn sign(is_negative: bool) -> &'static str {
    if is_negative { "-" } else { "" }
}

/// With commas between the thousands. Halves round to even.
fn format_number<'a>(row: &Arguments<'a>) -> Result<Value<'a>> {
    if row.int(1) < 0 {
        return Err(Error::new(Kind::JobFailed, "format_number takes no negative count of places")
            .hint("round the number first, and give 0"));
    }
    let mut places = copies(row.int(1), 1)?;
    if !matches!(row.values[0], Value::Decimal(..)) {
        places = places.min(MAX_PLACES);
    }
    let plain = match row.values[0] {
        Value::Decimal(digits, scale) => rounded_decimal(digits, scale, places),
        Value::Float(number) => rounded_double(number.into(), places),
        Value::Double(number) => rounded_double(number, places),
        _ => row.int(0).to_string(),
    };
    if plain.ends_with("NaN") || plain.ends_with("inf") {
        return Ok(plain.replace("inf", "∞").into());
    }
    let (whole, fraction) = plain.split_once('.').unwrap_or((&plain, ""));
    let mut grouped = whole.to_owned();
    for at in (usize::from(whole.starts_with('-')) + 1..=whole.len()).rev().step_by(3).skip(1) {
        grouped.insert(at, ',');
    }
    if places > 0 {
        grouped.extend([".", fraction, &"0".repeat(places - fraction.len())]);
    }
    Ok(grouped.into())
}

/// With at most `places` after the point, and none beyond those that identify the number.
fn rounded_double(number: f64, places: usize) -> String {
    let shortest = number.to_string();
    let needed = shortest.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    if needed <= places { shortest } else { format!("{number:.places$}") }
}

/// With at most `places` after the point. What rounds to zero keeps its sign.
fn rounded_decimal(digits: i128, scale: u8, places: usize) -> String {
    let kept = u8::try_from(places).map_or(scale, |places| places.min(scale));
    let rounded =
        round_off(i256::from_i128(digits.abs()), (scale - kept).into(), Rounding::HalfEven);
    let rounded = rounded.map_or(0, i256::as_i128);
    format!("{}{}", sign(digits < 0), Value::Decimal(rounded, kept))
}
