//! Functions of numbers.

use std::f64::consts;

use arrow::datatypes::i256;
use howdah_common::Result;

use super::{
    scalar::{Arguments, Function, function},
    typed::Typed,
};
use crate::{
    types::Type,
    value::{
        Value,
        decimal::{self, MAX_PRECISION},
    },
};

pub const FUNCTIONS: &[Function] = &[
    function("negative(number) same", |row| Ok(negated(&row.values[0]))),
    function("~(integer) same", |row| Ok((!row.int(0)).into())),
    function("abs(int) int", |row| Ok(row.int(0).abs().into())),
    function("abs(bigint) bigint", |row| Ok(row.int(0).wrapping_abs().into())),
    function("abs(decimal) same", |row| {
        let (digits, scale) = exact(row);
        Ok(Value::Decimal(digits.abs(), scale))
    }),
    function("abs(double) double", |row| Ok(row.double(0).abs().into())),
    function("sign(decimal) int", |row| Ok((exact(row).0.signum() as i64).into())),
    function("sign(double) double", |row| {
        let number = row.double(0);
        Ok(f64::from(i8::from(number > 0.0) - i8::from(number < 0.0)).into())
    }),
    function("floor(decimal)", |row| Ok(whole(row, 1))).resolved_by(whole_type),
    function("floor(double) bigint", |row| Ok((row.double(0).floor() as i64).into())),
    function("ceil|ceiling(decimal)", |row| Ok(whole(row, -1))).resolved_by(whole_type),
    function("ceil|ceiling(double) bigint", |row| Ok((row.double(0).ceil() as i64).into())),
    function("round(number, int?)", |row| Ok(round(row, Rounding::HalfUp)))
        .resolved_by(rounded_type),
    function("bround(number, int?)", |row| Ok(round(row, Rounding::HalfEven)))
        .resolved_by(rounded_type),
    function("sqrt(double) double", |row| Ok(within(row, |x| x >= 0.0, f64::sqrt))),
    function("cbrt(double) double", |row| Ok(row.double(0).cbrt().into())),
    function("exp(double) double", |row| Ok(row.double(0).exp().into())),
    function("ln|log(double) double", |row| Ok(within(row, |x| x > 0.0, f64::ln))),
    function("log10(double) double", |row| Ok(within(row, |x| x > 0.0, f64::log10))),
    function("log2(double) double", |row| Ok(within(row, |x| x > 0.0, |x| x.ln() / consts::LN_2))),
    function("log(double, double) double", |row| {
        let base = row.double(0);
        let number = row.double(1);
        Ok((base > 1.0 && number > 0.0).then(|| number.ln() / base.ln()).into())
    }),
    function("pow|power(double, double) double", |row| {
        Ok(row.double(0).powf(row.double(1)).into())
    }),
    function("sin(double) double", |row| Ok(row.double(0).sin().into())),
    function("cos(double) double", |row| Ok(row.double(0).cos().into())),
    function("tan(double) double", |row| Ok(row.double(0).tan().into())),
    function("asin(double) double", |row| Ok(within(row, |x| x.abs() <= 1.0, f64::asin))),
    function("acos(double) double", |row| Ok(within(row, |x| x.abs() <= 1.0, f64::acos))),
    function("atan(double) double", |row| Ok(row.double(0).atan().into())),
    function("degrees(double) double", |row| Ok(row.double(0).to_degrees().into())),
    function("radians(double) double", |row| Ok(row.double(0).to_radians().into())),
    function("pi() double", |_| Ok(consts::PI.into())),
    function("e() double", |_| Ok(consts::E.into())),
    function("rand() double", |_| Ok(rand::random::<f64>().into())).volatile(),
    function("factorial(int) bigint", |row| {
        Ok((0..=20).contains(&row.int(0)).then(|| (1..=row.int(0)).product::<i64>()).into())
    }),
    function("shiftleft(int, int) int", |row| Ok((row.int(0) << (row.int(1) & 31)).into())),
    function("shiftleft(bigint, int) bigint", |row| Ok((row.int(0) << (row.int(1) & 63)).into())),
    function("shiftright(int, int) int", |row| Ok((row.int(0) >> (row.int(1) & 31)).into())),
    function("shiftright(bigint, int) bigint", |row| Ok((row.int(0) >> (row.int(1) & 63)).into())),
    function("shiftrightunsigned(int, int) int", |row| {
        Ok((row.int(0) as u32 >> (row.int(1) & 31)).into())
    }),
    function("shiftrightunsigned(bigint, int) bigint", |row| {
        Ok(((row.int(0) as u64 >> (row.int(1) & 63)) as i64).into())
    }),
];

fn negated(number: &Value) -> Value<'static> {
    match *number {
        Value::Int(number) => Value::Int(number.wrapping_neg()),
        Value::Float(number) => Value::Float(-number),
        Value::Double(number) => Value::Double(-number),
        Value::Decimal(digits, scale) => Value::Decimal(-digits, scale),
        _ => Value::Null,
    }
}

fn within(row: &Arguments, domain: fn(f64) -> bool, apply: fn(f64) -> f64) -> Value<'static> {
    Some(row.double(0)).filter(|number| number.is_nan() || domain(*number)).map(apply).into()
}

fn exact(row: &Arguments) -> (i128, u8) {
    if let Value::Decimal(digits, scale) = row.values[0] { (digits, scale) } else { (0, 0) }
}

/// Rounds down, or with a `sign` of -1 up.
fn whole(row: &Arguments, sign: i128) -> Value<'static> {
    let (digits, scale) = exact(row);
    Value::Decimal((digits * sign).div_euclid(10i128.pow(scale.into())) * sign, 0)
}

fn whole_type(arguments: &mut [Typed]) -> Result<Option<Type>> {
    let size = arguments[0].ty.as_decimal();
    Ok(size.map(|(precision, scale)| Type::Decimal((precision - scale + 1).min(MAX_PRECISION), 0)))
}

fn rounded_type(arguments: &mut [Typed]) -> Result<Option<Type>> {
    let Type::Decimal(precision, scale) = arguments[0].ty else {
        return Ok(Some(arguments[0].ty.clone()));
    };
    let places = arguments.get(1).map_or(Some(0), Typed::constant::<i32>);
    Ok(places.map(|places| {
        let whole = precision - scale + u8::from(places < scale.into());
        let scale = places.clamp(0, MAX_PRECISION.into()) as u8;
        Type::Decimal((whole + scale).clamp(1, MAX_PRECISION), scale)
    }))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Rounding {
    /// Away from zero.
    HalfUp,
    HalfEven,
}

/// The digits that remain when `dropped` of them are rounded off.
pub fn round_off(digits: i256, dropped: i32, rounding: Rounding) -> Option<i256> {
    let rounded = decimal::shift(digits, -dropped)?;
    let two = i256::from_i128(2);
    let is_tie = || {
        let unit = decimal::power_of_ten(dropped.try_into().ok()?)?;
        Some((digits % unit).wrapping_abs() * two == unit)
    };
    let goes_back =
        rounding == Rounding::HalfEven && rounded % two != i256::ZERO && is_tie() == Some(true);
    Some(if goes_back { rounded - digits.signum() } else { rounded })
}

fn round(row: &Arguments, rounding: Rounding) -> Value<'static> {
    let places = row.int_or(1, 0).clamp(-400, 400) as i32;
    let rounded = |digits: i256, scale: i32| {
        if scale > places {
            round_off(digits, scale - places, rounding).map(|digits| (digits, places))
        } else {
            Some((digits, scale))
        }
    };
    // Hive rounds the digits that a double prints as.
    let double = |number: f64| {
        let digits =
            decimal::parse(&format!("{number:e}")).and_then(|(d, scale)| rounded(d, scale));
        digits
            .and_then(|(digits, scale)| format!("{digits}e{}", -scale).parse().ok())
            .unwrap_or(number)
    };
    match (&row.values[0], row.result) {
        (Value::Double(number), _) => Value::Double(double(*number)),
        (Value::Float(number), _) => Value::Float(double((*number).into()) as f32),
        (Value::Decimal(digits, scale), Type::Decimal(precision, to)) => {
            let digits = rounded(i256::from_i128(*digits), (*scale).into());
            digits.map(|(digits, scale)| decimal::fit(digits, scale, *precision, *to)).into()
        }
        _ => rounded(i256::from_i128(row.int(0).into()), 0)
            .and_then(|(digits, scale)| decimal::shift(digits, -scale))
            .map(|digits| digits.as_i128() as i64)
            .into(),
    }
}
