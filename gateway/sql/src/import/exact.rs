//! The one conversion of a file's value to its column's type.
//!
//! Invariant: the result is the same value, or there is none. Hive's casts, which round, wrap and
//! give NULL, are for SQL alone.

use arrow::array::timezone::Tz;
use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::{NaiveTime, TimeDelta};
use howdah_common::{Error, ImportOptions, Result};

use super::{
    clock::{WriterClock, parse_zone},
    dates::{self, ParsedMoment},
    excerpt::shortened,
    numbers::{self, Amount, DECIMAL_MARKS, Number},
};
use crate::{
    types::Type,
    value::{Json, Value},
};

/// How a column's text is written. What is left open must be plain from each value alone.
#[derive(Clone, Debug, Default)]
pub struct Spelling {
    pub decimal_mark: Option<char>,
    pub date_pattern: Option<String>,
    /// Where an instant is read off the clock. `None` is UTC.
    pub zone: Option<Tz>,
    /// Set once the column is known to have only one currency or other unit.
    pub takes_amounts: bool,
    pub has_binary_in_base64: bool,
}

impl Spelling {
    pub fn stated_in(options: &ImportOptions) -> Result<Self> {
        let mark = |mark: &str| {
            DECIMAL_MARKS.into_iter().find(|known| mark.chars().eq([*known])).ok_or_else(|| {
                Error::invalid(format!("`{mark}` is not a decimal mark")).hint("use `.` or `,`")
            })
        };
        Ok(Self {
            decimal_mark: options.decimal.as_deref().map(mark).transpose()?,
            date_pattern: options.date_format.as_deref().map(dates::check_pattern).transpose()?,
            zone: options.timezone.as_deref().map(parse_zone).transpose()?,
            ..Self::default()
        })
    }

    fn moment(&self, text: &str) -> Option<ParsedMoment> {
        let Some(pattern) = &self.date_pattern else { return dates::read_alone(text) };
        let may_be_iso = !pattern.starts_with("%Y-%d");
        dates::read(text, pattern).or_else(|| dates::read(text, dates::ISO).filter(|_| may_be_iso))
    }
}

/// A value that its column's type does not hold.
#[derive(Debug)]
pub struct TypeMismatch {
    text: String,
    ty: Type,
}

impl TypeMismatch {
    pub fn new(value: impl ToString, ty: &Type) -> Box<Self> {
        Box::new(Self { text: value.to_string(), ty: ty.clone() })
    }

    pub fn in_column(&self, name: &str) -> Error {
        let Self { text, ty } = self;
        let as_text = format!("an upload keeps it as text with `columns: {{{name}: string}}`");
        let is_date = matches!(ty, Type::Date | Type::Timestamp);
        let moments = dates::PATTERNS.iter().filter(|_| is_date && dates::could_be(text.trim()));
        let moment = moments
            .into_iter()
            .find_map(|pattern| Some((dates::read(text.trim(), pattern)?, pattern)));
        let hint = match moment {
            Some((moment, _)) if !moment.fits() => {
                format!("timestamps hold whole microseconds, and no leap second; {as_text}")
            }
            Some((moment, _)) if moment.has_time && *ty == Type::Date => {
                "a date holds no time of day, so give the column the type `timestamp`".into()
            }
            Some((_, pattern)) => format!("give its order in `date_format`, such as \"{pattern}\""),
            None if ty.is_numeric() && Number::parse(text.trim()).is_some() => {
                format!(
                    "nothing is rounded: give the column a type that holds it, and round in \
                     SQL; {as_text}"
                )
            }
            None => {
                "mend it, list it in `nulls`, or give the column another type in `columns`".into()
            }
        };
        let text = shortened(text);
        Error::invalid(format!("`{text}` in column `{name}` does not fit the type {ty}")).hint(hint)
    }
}

pub type Converted<'a> = Result<Value<'a>, Box<TypeMismatch>>;

/// A value that had a type in its file.
pub fn convert<'a>(value: Value<'a>, to: &'a Type, spelling: &Spelling) -> Converted<'a> {
    use Value as V;
    Ok(match (value, to) {
        (V::Null, _) => V::Null,
        (V::Array(items), Type::Array(item)) => V::Array(
            items.into_iter().map(|it| convert(it, item, spelling)).collect::<Result<_, _>>()?,
        ),
        (V::Map(entries), Type::Map(key, value)) => {
            let entry = |(k, v)| Ok((convert(k, key, spelling)?, convert(v, value, spelling)?));
            map_of(entries.into_iter().map(entry).collect::<Result<_, Box<TypeMismatch>>>()?, to)?
        }
        (V::Struct(values), Type::Struct(fields)) => {
            let mut own: Vec<_> = fields.iter().map(|(name, _)| (name.as_str(), V::Null)).collect();
            for (name, value) in values.into_iter().filter(|(_, value)| !value.is_null()) {
                let at = field_named(fields, name)
                    .ok_or_else(|| TypeMismatch::new(format!("{name}: {value}"), to))?;
                own[at].1 = convert(value, &fields[at].1, spelling)?;
            }
            V::Struct(own)
        }
        (same @ V::Text(_), Type::String)
        | (same @ V::Binary(_), Type::Binary)
        | (same @ V::Int(_), Type::BigInt)
        | (same @ V::Double(_), Type::Double)
        | (same @ V::Float(_), Type::Float)
        | (same @ V::Date(_), Type::Date)
        | (same @ V::Timestamp(_), Type::Timestamp) => same,
        (V::Float(number), Type::Double) => V::Double(number.into()),
        (V::Double(number), Type::Float) if f64::from(number as f32) == number => {
            V::Float(number as f32)
        }
        (V::Text(text), _) => owned(from_text(&text, to, spelling)?),
        (V::Binary(bytes), _) => match str::from_utf8(&bytes) {
            Ok(text) => owned(from_text(text, to, spelling)?),
            Err(_) => return Err(TypeMismatch::new(bytes.escape_ascii(), to)),
        },
        (nested @ (V::Array(_) | V::Map(_) | V::Struct(_)), Type::String) => {
            Json { value: &nested, quote_keys: true }.to_string().into()
        }
        (other, Type::Binary) => return Err(TypeMismatch::new(other, to)),
        // Any other value is what it prints as, which is exact.
        (other, _) => {
            let is_number = matches!(other, V::Int(_));
            let date_pattern = spelling.date_pattern.clone().filter(|_| is_number);
            let printed = Spelling { date_pattern, zone: spelling.zone, ..Spelling::default() };
            owned(from_text(&other.to_string(), to, &printed)?)
        }
    })
}

pub fn field_named(fields: &[(String, Type)], name: &str) -> Option<usize> {
    let same_case = fields.iter().position(|(other, _)| other == name);
    same_case.or_else(|| {
        let name = name.to_lowercase();
        fields.iter().position(|(other, _)| other.to_lowercase() == name)
    })
}

/// Two keys that become one would lose an entry.
pub fn map_of<'a>(entries: Vec<(Value<'a>, Value<'a>)>, ty: &Type) -> Converted<'a> {
    let mut keys: Vec<_> = entries.iter().map(|(key, _)| key).collect();
    keys.sort_by(|one, other| one.order(other));
    match keys.windows(2).find(|pair| pair[0] == pair[1]) {
        Some(pair) => Err(TypeMismatch::new(format!("the repeated key {}", pair[0]), ty)),
        None => Ok(Value::Map(entries)),
    }
}

/// For a value that is not nested.
pub fn owned(value: Value<'_>) -> Value<'static> {
    match value {
        Value::Boolean(value) => Value::Boolean(value),
        Value::Int(value) => Value::Int(value),
        Value::Float(value) => Value::Float(value),
        Value::Double(value) => Value::Double(value),
        Value::Decimal(digits, scale) => Value::Decimal(digits, scale),
        Value::Date(days) => Value::Date(days),
        Value::Timestamp(micros) => Value::Timestamp(micros),
        Value::Text(text) => text.into_owned().into(),
        Value::Binary(bytes) => bytes.into_owned().into(),
        Value::Null | Value::Array(_) | Value::Map(_) | Value::Struct(_) => Value::Null,
    }
}

/// Text that is no missing value, as a type that is not nested.
pub fn from_text<'a>(text: &'a str, to: &Type, spelling: &Spelling) -> Converted<'a> {
    let value = match to {
        Type::String => Some(text.into()),
        Type::Varchar(length) => (text.chars().count() <= *length).then(|| text.into()),
        Type::Binary => {
            let decoded = spelling.has_binary_in_base64.then(|| BASE64_STANDARD.decode(text).ok());
            Some(decoded.flatten().unwrap_or_else(|| text.into()).into())
        }
        Type::Boolean => ["false", "true", "no", "yes", "n", "y", "0", "1", "f", "t"]
            .iter()
            .position(|word| word.eq_ignore_ascii_case(text.trim()))
            .map(|position| (position % 2 == 1).into()),
        Type::Date | Type::Timestamp => moment(text.trim(), to, spelling),
        Type::Void | Type::Array(_) | Type::Map(..) | Type::Struct(_) => None,
        _ => number(text.trim(), to, spelling),
    };
    value.ok_or_else(|| TypeMismatch::new(text, to))
}

fn moment(text: &str, to: &Type, spelling: &Spelling) -> Option<Value<'static>> {
    let ParsedMoment { mut at, is_instant, .. } =
        spelling.moment(text).filter(ParsedMoment::fits)?;
    if is_instant {
        let clock = WriterClock { zone: spelling.zone, ..WriterClock::default() };
        at =
            at.checked_add_signed(TimeDelta::seconds(clock.offset_at(at.and_utc().timestamp())))?;
    }
    if *to == Type::Timestamp {
        return Some(at.into());
    }
    (at.time() == NaiveTime::MIN).then(|| at.date().into())
}

fn number(text: &str, to: &Type, spelling: &Spelling) -> Option<Value<'static>> {
    if *to == Type::BigInt
        && let Ok(whole) = text.parse::<i64>()
    {
        return Some(whole.into());
    }
    if spelling.decimal_mark != Some(',')
        && let Some(number) = Number::parse(text)
    {
        return fit(&number, to);
    }
    if let Some(plain) = in_plain_spelling(text, spelling) {
        return fit(&Number::parse(&plain)?, to);
    }
    match (numbers::not_finite(text), to) {
        (Some(number), Type::Double) => return Some(number.into()),
        (Some(number), Type::Float) => return Some(Value::Float(number as f32)),
        _ => {}
    }
    let amount = Amount::parse(text).filter(|_| spelling.takes_amounts)?;
    let hundredths = if amount.unit == "%" { "e-2" } else { "" };
    fit(&Number::parse(&(in_plain_spelling(&amount.number, spelling)? + hundredths))?, to)
}

fn in_plain_spelling(text: &str, spelling: &Spelling) -> Option<String> {
    if let Some(mark) = spelling.decimal_mark {
        return numbers::plain(text, mark).map(Into::into);
    }
    match DECIMAL_MARKS.map(|mark| numbers::plain(text, mark)) {
        [Some(one), Some(other)] => (one == other).then(|| one.into()),
        [one, other] => one.or(other).map(Into::into),
    }
}

fn fit(number: &Number, to: &Type) -> Option<Value<'static>> {
    let whole = || number.scaled(0);
    Some(match to {
        Type::TinyInt => Value::Int(i8::try_from(whole()?).ok()?.into()),
        Type::SmallInt => Value::Int(i16::try_from(whole()?).ok()?.into()),
        Type::Int => Value::Int(i32::try_from(whole()?).ok()?.into()),
        Type::BigInt => Value::Int(i64::try_from(whole()?).ok()?),
        Type::Float => Value::Float(number.float()?),
        Type::Double => Value::Double(number.double()?),
        Type::Decimal(precision, scale) => {
            let fits = |digits: &i128| digits.unsigned_abs() < 10u128.pow((*precision).into());
            Value::Decimal(number.scaled(*scale).filter(fits)?, *scale)
        }
        _ => return None,
    })
}
