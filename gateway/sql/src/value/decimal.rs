//! Exact decimals: halves round away from zero, and a value that does not fit is NULL.

use arrow::datatypes::i256;

use super::datum::Value;

pub use howdah_common::type_parser::MAX_PRECISION;

pub fn power_of_ten(exponent: u32) -> Option<i256> {
    match 10i128.checked_pow(exponent) {
        Some(power) => Some(i256::from_i128(power)),
        None => i256::from_i128(10).checked_pow(exponent),
    }
}

pub fn divide_rounding(dividend: i256, divisor: i256) -> Option<i256> {
    let quotient = dividend.checked_div(divisor)?;
    let remainder = dividend.checked_rem(divisor)?.wrapping_abs();
    let rounds_away = remainder >= divisor.wrapping_abs() - remainder;
    Some(if rounds_away { quotient + dividend.signum() * divisor.signum() } else { quotient })
}

/// Multiplies by ten to the power of `places`, which may be negative.
pub fn shift(digits: i256, places: i32) -> Option<i256> {
    match power_of_ten(places.unsigned_abs()) {
        _ if places == 0 || digits == i256::ZERO => Some(digits),
        Some(power) if places > 0 => digits.checked_mul(power),
        Some(power) => divide_rounding(digits, power),
        None => (places < 0).then_some(i256::ZERO),
    }
}

/// `digits`, with `from_scale` of them after the point, as a `decimal(precision, scale)`.
pub fn fit(digits: i256, from_scale: i32, precision: u8, scale: u8) -> Value<'static> {
    let shifted =
        shift(digits, i32::from(scale).saturating_sub(from_scale)).and_then(i256::to_i128);
    let fitting = shifted.filter(|digits| digits.unsigned_abs() < 10u128.pow(precision.into()));
    fitting.map(|digits| Value::Decimal(digits, scale)).into()
}

/// The digits and scale of a number such as `-1.50e3`.
pub fn parse(text: &str) -> Option<(i256, i32)> {
    let (number, exponent) = match text.split_once(['e', 'E']) {
        Some((number, exponent)) => (number, exponent.parse::<i16>().ok()?),
        None => (text, 0),
    };
    let unsigned = number.strip_prefix(['-', '+']).unwrap_or(number);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    if whole.len() + fraction.len() == 0
        || !whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit())
    {
        return None;
    }
    // Digits this far out cannot change how a decimal rounds.
    let fraction = &fraction
        [..fraction.len().min(70usize.saturating_sub(whole.trim_start_matches('0').len()))];
    let mut digits = i256::ZERO;
    for byte in whole.bytes().chain(fraction.bytes()) {
        digits = digits
            .checked_mul(i256::from_i128(10))?
            .checked_add(i256::from_i128((byte - b'0').into()))?;
    }
    Some((
        if number.starts_with('-') { -digits } else { digits },
        fraction.len() as i32 - i32::from(exponent),
    ))
}

/// The same number with no zeros at the end of its fraction.
pub fn trimmed(mut digits: i128, mut scale: u8) -> Value<'static> {
    while scale > 0 && digits % 10 == 0 {
        digits /= 10;
        scale -= 1;
    }
    Value::Decimal(digits, scale)
}

/// The nearest double.
pub fn to_double(digits: i128, scale: u8) -> f64 {
    // Within these bounds both operands are exact, so one division rounds correctly.
    if digits.unsigned_abs() < 1 << 53 && scale <= 22 {
        return digits as f64 / 10u128.pow(scale.into()) as f64;
    }
    format!("{digits}e-{scale}").parse().unwrap_or(f64::NAN)
}
