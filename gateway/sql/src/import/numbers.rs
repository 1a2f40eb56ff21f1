//! Numbers as people write them, such as `1,234.50` or `1 234,5`, and the types that hold them.

use std::{borrow::Cow, fmt::LowerExp};

use crate::{types::Type, value::decimal::MAX_PRECISION};

pub const DECIMAL_MARKS: [char; 2] = ['.', ','];
const OTHER_GROUP_MARKS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];
const CURRENCY_NAMES: &[&str] = &[
    "USD", "EUR", "GBP", "JPY", "CNY", "RMB", "CHF", "CAD", "AUD", "INR", "BRL", "KRW", "SEK",
    "NOK", "DKK", "PLN", "RUB", "HKD", "SGD", "MXN", "kr", "kr.", "zł", "Kč", "Rs", "Rs.",
];

/// The number in plain spelling, if `text` is one when `decimal_mark` starts the fraction.
pub fn plain(text: &str, decimal_mark: char) -> Option<Cow<'_, str>> {
    if decimal_mark == '.' && Number::parse(text).is_some() {
        return Some(text.into());
    }
    let unsigned = text.strip_prefix(['-', '+', '−']).unwrap_or(text);
    let (number, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let (whole, fraction) = number.split_once(decimal_mark).unwrap_or((number, ""));
    if !is_digits(fraction) {
        return None;
    }
    let whole: Cow<str> =
        if is_digits(whole) { whole.into() } else { ungrouped(whole, decimal_mark)?.into() };
    let sign = if text.starts_with(['-', '−']) { "-" } else { "" };
    let point = if number.contains(decimal_mark) { "." } else { "" };
    let plain = format!("{sign}{whole}{point}{fraction}{exponent}");
    Number::parse(&plain).is_some().then_some(plain.into())
}

pub fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn ungrouped(whole: &str, decimal_mark: char) -> Option<String> {
    let mark = whole.chars().find(|c| !c.is_ascii_digit())?;
    let known =
        OTHER_GROUP_MARKS.contains(&mark) || DECIMAL_MARKS.contains(&mark) && mark != decimal_mark;
    if !known {
        return None;
    }
    let groups: Vec<&str> = whole.split(mark).collect();
    let [first, middle @ .., last] = &groups[..] else { return None };
    // India writes 12,34,567.
    let is_regular = |size| middle.iter().all(|group| group.len() == size) && first.len() <= size;
    let is_sound = groups.iter().all(|group| !group.is_empty() && is_digits(group))
        && !first.starts_with('0')
        && last.len() == 3
        && (is_regular(3) || mark == ',' && is_regular(2));
    is_sound.then(|| groups.concat())
}

/// Digits that name something, and would be spoilt as a number: `007`, `+4930123456`, or too many.
pub fn is_identifier(text: &str) -> bool {
    match text.as_bytes() {
        [b'+', digits @ ..] => digits.len() >= 7 && digits.iter().all(u8::is_ascii_digit),
        [b'0', b'0'..=b'9', ..] | [b'-', b'0', b'0'..=b'9', ..] => true,
        _ => text.len() > 18 && is_digits(text) && text.parse::<i64>().is_err(),
    }
}

/// Infinity and NaN, as programs print them.
pub fn not_finite(text: &str) -> Option<f64> {
    let word = text.trim_start_matches(['-', '+']);
    let is_word = matches!(word, "inf" | "Inf" | "Infinity" | "nan" | "NaN");
    is_word.then(|| text.parse().ok()).flatten()
}

/// A number with a currency or a percent sign, or in an accountant's brackets.
pub struct Amount<'a> {
    /// As it was written, with its sign.
    pub number: String,
    pub unit: &'a str,
}

impl<'a> Amount<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let bracketed = text.strip_prefix('(').and_then(|inner| inner.strip_suffix(')'));
        let inner = bracketed.unwrap_or(text);
        let start = inner.find(|c: char| c.is_ascii_digit())?;
        let end = inner.rfind(|c: char| c.is_ascii_digit())? + 1;
        let start = start - usize::from(inner[..start].ends_with('.'));
        let before = &inner[..start];
        let digits = &inner[start..end];
        let after = &inner[end..];
        let is_filler = |c: char| c.is_whitespace() || "-−+".contains(c);
        let unit = match (before.trim_matches(is_filler), after.trim()) {
            ("", "") if bracketed.is_some() => "",
            ("", unit) | (unit, "") if is_sign(unit) => unit,
            ("", unit) | (unit, "") if CURRENCY_NAMES.contains(&unit) && inner.contains(' ') => {
                unit
            }
            _ => return None,
        };
        let sign = if bracketed.is_some() || before.contains(['-', '−']) { "-" } else { "" };
        let is_number = DECIMAL_MARKS.iter().any(|mark| plain(digits, *mark).is_some());
        is_number.then(|| Self { number: format!("{sign}{digits}"), unit })
    }
}

/// Such as `%`, `€` or `US$`.
fn is_sign(unit: &str) -> bool {
    let mut sign = unit.trim_start_matches(|c: char| c.is_ascii_uppercase()).chars();
    let is_currency = |c: char| "$¢£¤¥元円￥".contains(c) || ('\u{20a0}'..='\u{20c0}').contains(&c);
    unit == "%" || unit.len() <= 5 && sign.next().is_some_and(is_currency) && sign.next().is_none()
}

/// A number in plain spelling, as the digits that matter and their place.
pub struct Number<'a> {
    text: &'a str,
    /// From the first digit that is not zero to the last. It may hold the point.
    significant: &'a [u8],
    digits: i32,
    /// How far the last of them stands after the point.
    scale: i32,
    is_written_whole: bool,
}

impl<'a> Number<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text).as_bytes();
        let mut point = None;
        let mut nonzero = None;
        let mut end = unsigned.len();
        for (at, byte) in unsigned.iter().enumerate() {
            match byte {
                b'0' => {}
                b'1'..=b'9' => nonzero = Some((nonzero.map_or(at, |(first, _)| first), at)),
                b'.' if point.is_none() => point = Some(at),
                b'e' | b'E' => {
                    end = at;
                    break;
                }
                _ => return None,
            }
        }
        if end == usize::from(point.is_some()) {
            return None;
        }
        let exponent = match unsigned.get(end + 1..) {
            Some(exponent) => str::from_utf8(exponent).ok()?.parse::<i16>().ok()?,
            None => 0,
        };
        let is_written_whole = point.is_none() && end == unsigned.len();
        let Some((first, last)) = nonzero else {
            return Some(Self { text, significant: &[], digits: 0, scale: 0, is_written_whole });
        };
        let point = point.unwrap_or(end);
        let place = last as i32 - point as i32 + i32::from(last < point);
        Some(Self {
            text,
            significant: &unsigned[first..=last],
            digits: (last + 1 - first) as i32 - i32::from((first..last).contains(&point)),
            scale: place - i32::from(exponent),
            is_written_whole,
        })
    }

    fn significant(&self) -> impl Iterator<Item = u8> {
        self.significant.iter().filter(|byte| **byte != b'.').map(|byte| byte - b'0')
    }

    fn whole_digits(&self) -> i32 {
        (self.digits - self.scale).max(0)
    }

    /// Its digits with `scale` of them after the point, if none is lost and there are at most 38.
    pub fn scaled(&self, scale: u8) -> Option<i128> {
        let zeros = u32::try_from(i32::from(scale) - self.scale).ok()?;
        if self.digits > 0 && self.digits + zeros as i32 > MAX_PRECISION.into() {
            return None;
        }
        let size = self.significant().fold(0, |total, digit| total * 10 + i128::from(digit));
        let size = size * 10i128.pow(zeros);
        Some(if self.text.starts_with('-') { -size } else { size })
    }

    pub fn double(&self) -> Option<f64> {
        let value = self.text.parse().ok()?;
        (self.is_surely_double() || self.is_printed_by(value)).then_some(value)
    }

    pub fn float(&self) -> Option<f32> {
        let value = self.text.parse().ok()?;
        let is_sure = self.digits <= f32::DIGITS as i32 && self.scale.abs() < 30;
        (is_sure || self.is_printed_by(value)).then_some(value)
    }

    fn is_surely_double(&self) -> bool {
        self.digits <= f64::DIGITS as i32 && self.scale.abs() < 290
    }

    /// Whether a program that printed `value`, briefly or to this many digits, could give this.
    fn is_printed_by(&self, value: impl LowerExp) -> bool {
        let is_same = |printed: String| {
            Number::parse(&printed).is_some_and(|other| {
                other.scale == self.scale && other.significant().eq(self.significant())
            })
        };
        let places = (self.digits - 1).clamp(0, 800) as usize;
        is_same(format!("{value:e}")) || is_same(format!("{value:.places$e}"))
    }
}

/// What a column's numbers need of its type.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NumberRange {
    has_fractions: bool,
    is_beyond_bigint: bool,
    is_beyond_double: bool,
    has_infinity: bool,
    whole_digits: i32,
    scale: i32,
}

impl NumberRange {
    pub fn see(&mut self, number: &Number) {
        self.has_fractions |= !number.is_written_whole;
        self.whole_digits = self.whole_digits.max(number.whole_digits());
        self.scale = self.scale.max(number.scale);
        self.is_beyond_bigint |= number.whole_digits() > 18 && number.text.parse::<i64>().is_err();
        self.is_beyond_double =
            self.is_beyond_double || !number.is_surely_double() && number.double().is_none();
    }

    pub fn see_infinity(&mut self) {
        self.has_fractions = true;
        self.has_infinity = true;
    }

    /// The first of `bigint`, `double` and `decimal` that holds every number seen.
    pub fn exact_type(&self) -> Option<Type> {
        if !self.has_fractions && !self.is_beyond_bigint {
            return Some(Type::BigInt);
        }
        if self.has_fractions && !self.is_beyond_double {
            return Some(Type::Double);
        }
        let precision = u8::try_from(self.whole_digits + self.scale).ok();
        let precision =
            precision.filter(|digits| *digits <= MAX_PRECISION && !self.has_infinity)?;
        Some(Type::Decimal(precision.max(1), self.scale as u8))
    }
}
