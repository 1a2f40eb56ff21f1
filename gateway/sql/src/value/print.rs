//! Values as Hive prints them: Java's numbers, and JSON for nested ones.

use std::{
    fmt::{self, Display, Formatter, LowerExp},
    str::FromStr,
};

use super::{datum::Value, time};

impl Display for Value<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Boolean(value) => write!(f, "{value}"),
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => java_float(f, *value, value.is_subnormal()),
            Self::Double(value) => java_float(f, *value, value.is_subnormal()),
            Self::Decimal(digits, 0) => write!(f, "{digits}"),
            Self::Decimal(digits, scale) => {
                let size = digits.unsigned_abs();
                let unit = 10u128.pow((*scale).into());
                let sign = if *digits < 0 { "-" } else { "" };
                write!(
                    f,
                    "{sign}{}.{:0width$}",
                    size / unit,
                    size % unit,
                    width = usize::from(*scale)
                )
            }
            Self::Text(text) => f.write_str(text),
            Self::Binary(bytes) => f.write_str(&String::from_utf8_lossy(bytes)),
            Self::Date(days) => write!(f, "{}", time::to_date(*days)),
            Self::Timestamp(micros) => {
                let moment = time::to_datetime(*micros).to_string();
                f.write_str(if moment.contains('.') {
                    moment.trim_end_matches('0')
                } else {
                    &moment
                })
            }
            nested => Json { value: nested, quote_keys: false }.fmt(f),
        }
    }
}

fn java_float<T>(f: &mut Formatter<'_>, number: T, is_subnormal: bool) -> fmt::Result
where
    T: Copy + Display + LowerExp + FromStr + Into<f64>,
{
    let value: f64 = number.into();
    if value.is_nan() {
        return f.write_str("NaN");
    }
    if value.is_infinite() {
        return f.write_str(if value < 0.0 { "-Infinity" } else { "Infinity" });
    }
    // Only a fraction of few bits can lie halfway between two shortest spellings.
    let may_tie = value.fract() != 0.0 && (value * f64::from(1 << 26)).fract() == 0.0;
    let nearest = if may_tie || is_subnormal { nearest_spelling(number) } else { None };
    if value == 0.0 || (1e-3..1e7).contains(&value.abs()) {
        return match nearest.as_deref().map(split_exponent) {
            Some((digits, exponent)) => {
                let places = decimals_in(digits) as i32 - exponent.parse().unwrap_or(0);
                write!(f, "{value:.*}", places.max(1) as usize)
            }
            None => write!(f, "{number}{}", if value.fract() == 0.0 { ".0" } else { "" }),
        };
    }
    let text = nearest.unwrap_or_else(|| format!("{number:e}"));
    let (digits, exponent) = split_exponent(&text);
    write!(f, "{digits}{}E{exponent}", if digits.contains('.') { "" } else { ".0" })
}

/// Java's choice where it is not Rust's: at least two digits count, and a tie goes to the even one.
fn nearest_spelling<T: Copy + LowerExp + FromStr + Into<f64>>(number: T) -> Option<String> {
    let shortest = format!("{number:e}");
    let nearest = format!("{number:.*e}", decimals_in(split_exponent(&shortest).0).max(1));
    let read_back: f64 = nearest.parse::<T>().ok()?.into();
    let is_same_digits = nearest == shortest || split_exponent(&nearest).0.ends_with(".0");
    (read_back == number.into() && !is_same_digits).then_some(nearest)
}

fn split_exponent(text: &str) -> (&str, &str) {
    text.split_once('e').unwrap_or((text, "0"))
}

fn decimals_in(digits: &str) -> usize {
    digits.split_once('.').map_or(0, |(_, fraction)| fraction.len())
}

/// Hive's results leave a map's numeric keys bare, which JSON files may not.
pub struct Json<'a> {
    pub value: &'a Value<'a>,
    pub quote_keys: bool,
}

impl Display for Json<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let inner = |value| Json { value, quote_keys: self.quote_keys };
        let quoted = |text: &dyn Display| serde_json::Value::from(text.to_string());
        let comma = |position: usize| if position == 0 { "" } else { "," };
        match self.value {
            Value::Null => f.write_str("null"),
            Value::Text(_) | Value::Binary(_) | Value::Date(_) | Value::Timestamp(_) => {
                quoted(self.value).fmt(f)
            }
            Value::Array(items) => {
                f.write_str("[")?;
                for (position, item) in items.iter().enumerate() {
                    write!(f, "{}{}", comma(position), inner(item))?;
                }
                f.write_str("]")
            }
            Value::Map(entries) => {
                f.write_str("{")?;
                for (position, (key, value)) in entries.iter().enumerate() {
                    let key: &dyn Display =
                        if self.quote_keys { &quoted(key) } else { &inner(key) };
                    write!(f, "{}{key}:{}", comma(position), inner(value))?;
                }
                f.write_str("}")
            }
            Value::Struct(fields) => {
                f.write_str("{")?;
                for (position, (name, value)) in fields.iter().enumerate() {
                    write!(f, "{}{}:{}", comma(position), quoted(name), inner(value))?;
                }
                f.write_str("}")
            }
            Value::Double(number) if self.quote_keys && !number.is_finite() => {
                quoted(self.value).fmt(f)
            }
            Value::Float(number) if self.quote_keys && !number.is_finite() => {
                quoted(self.value).fmt(f)
            }
            Value::Decimal(digits, scale) => super::decimal::trimmed(*digits, *scale).fmt(f),
            plain => plain.fmt(f),
        }
    }
}
