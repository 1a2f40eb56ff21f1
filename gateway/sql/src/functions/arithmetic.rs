//! Numbers as they are written, and the operators on them.

use arrow::datatypes::i256;
use datafusion::logical_expr::{Operator, binary_expr};
use howdah_common::{Error, Kind, Result};

use super::{
    coercion::common_number,
    intermediate::guarded,
    scalar::{Arguments, apply},
    typed::{Typed, mismatch},
};
use crate::{
    error::unsupported,
    types::Type,
    value::{
        Value, cast,
        decimal::{self, MAX_PRECISION},
    },
};

/// Where a result's digits do not all fit, this many stay after the point.
const MIN_SCALE: u8 = 6;

pub fn number(written: &str) -> Result<Typed> {
    let digits = written.trim_end_matches(char::is_alphabetic);
    let ty = match &written[digits.len()..] {
        "y" => Type::TinyInt,
        "s" => Type::SmallInt,
        "l" => Type::BigInt,
        "f" => Type::Float,
        "d" => Type::Double,
        "" if digits.parse::<i32>().is_ok() => Type::Int,
        "" if digits.parse::<i64>().is_ok() => Type::BigInt,
        "" if digits.contains('e') => Type::Double,
        _ => decimal_holding(digits).ok_or_else(|| unsupported(format!("the number {written}")))?,
    };
    match cast(digits.into(), &ty)? {
        Value::Null => Err(Error::invalid(format!("{digits} is too large for a {ty}"))),
        value => Typed::literal(&value, ty.clone()),
    }
}

/// Zeros at the end of a fraction do not count.
fn decimal_holding(text: &str) -> Option<Type> {
    let (digits, scale) = decimal::parse(text)?;
    let digits = decimal::shift(digits, (-scale).max(0))?.to_i128()?;
    let Value::Decimal(digits, scale) = decimal::trimmed(digits, scale.max(0).try_into().ok()?)
    else {
        return None;
    };
    let precision = (digits.to_string().len() as u8).max(scale);
    (precision <= MAX_PRECISION).then_some(Type::Decimal(precision, scale))
}

pub fn binary(operator: &str, left: &Typed, right: &Typed) -> Result<Typed> {
    let misfit = || mismatch(operator, &[left.clone(), right.clone()]);
    let as_number = |own: &Type, other: &Type| match (own, other) {
        (Type::Void, _) if other.is_numeric() => other.clone(),
        (Type::Void | Type::String, _) => Type::Double,
        _ => own.clone(),
    };
    let types = [as_number(&left.ty, &right.ty), as_number(&right.ty, &left.ty)];
    let common = common_number(&types[0], &types[1]).ok_or_else(misfit)?;
    let divides = matches!(operator, "/" | "%" | "mod" | "pmod" | "div");
    let [left, right] =
        &[left, right].map(|it| if divides || it.ty != common { guarded(it) } else { it.clone() });
    let both = |ty: &Type| Ok::<_, Error>(vec![left.clone().cast(ty)?, right.clone().cast(ty)?]);
    Ok(match (operator, &common) {
        ("&" | "|" | "^", _) if !common.is_integer() => return Err(misfit()),
        ("div", _) if left.ty.is_integer() && right.ty.is_integer() => {
            apply("div", both(&Type::BigInt)?, Type::BigInt, |row| match row.int(1) {
                0 => Err(Error::new(Kind::JobFailed, "DIV by zero").hint("`/` gives NULL instead")),
                divisor => Ok(row.int(0).wrapping_div(divisor).into()),
            })
        }
        ("div", _) => return Err(misfit()),
        (_, Type::Decimal(..)) => of_decimals(operator, [left, right], &types)?,
        ("/", _) => apply("/", both(&Type::Double)?, Type::Double, |row| {
            Ok((row.double(1) != 0.0).then(|| row.double(0) / row.double(1)).into())
        }),
        ("%" | "mod", _) => {
            apply("%", both(&common)?, common, |row| Ok(remainder(row, SignOf::Dividend)))
        }
        ("pmod", _) => {
            apply("pmod", both(&common)?, common, |row| Ok(remainder(row, SignOf::Divisor)))
        }
        _ => native(operator, both(&common)?, common),
    })
}

/// Integers wrap around in DataFusion as they do in Hive.
fn native(operator: &str, operands: Vec<Typed>, result: Type) -> Typed {
    let operator = match operator {
        "+" => Operator::Plus,
        "-" => Operator::Minus,
        "*" => Operator::Multiply,
        "&" => Operator::BitwiseAnd,
        "|" => Operator::BitwiseOr,
        _ => Operator::BitwiseXor,
    };
    let operands = operands.into_iter().map(|operand| operand.expr);
    let expr = operands.reduce(|left, right| binary_expr(left, operator, right));
    Typed::new(expr.unwrap_or_default(), result)
}

/// Whose sign a remainder takes.
#[derive(Clone, Copy)]
enum SignOf {
    Dividend,
    Divisor,
}

fn remainder(row: &Arguments, sign: SignOf) -> Value<'static> {
    fn of<T: Copy + std::ops::Rem<Output = T> + std::ops::Add<Output = T>>(
        left: T,
        right: T,
        sign: SignOf,
    ) -> T {
        match sign {
            SignOf::Dividend => left % right,
            SignOf::Divisor => (left % right + right) % right,
        }
    }
    match row.values[..] {
        [Value::Int(left), Value::Int(right)] if right != 0 => {
            Value::Int(of(i128::from(left), right.into(), sign) as i64)
        }
        [Value::Float(left), Value::Float(right)] if right != 0.0 => {
            Value::Float(of(left, right, sign))
        }
        [Value::Double(left), Value::Double(right)] if right != 0.0 => {
            Value::Double(of(left, right, sign))
        }
        _ => exactly(row, |left, right, scale| {
            (right != i256::ZERO).then(|| (of(left, right, sign), scale))
        }),
    }
}

fn of_decimals(operator: &str, operands: [&Typed; 2], types: &[Type; 2]) -> Result<Typed> {
    // An integer that is written out has just the digits that it shows.
    let [(p1, s1), (p2, s2)] = [0, 1].map(|at| match operands[at].written_digits() {
        Some(digits) => (digits, 0),
        None => types[at].as_decimal().unwrap_or_default(),
    });
    let (whole, scale) = match operator {
        "+" | "-" => ((p1 - s1).max(p2 - s2) + 1, s1.max(s2)),
        "*" => (p1 - s1 + p2 - s2 + 1, s1 + s2),
        "/" => (p1 - s1 + s2, MIN_SCALE.max(s1 + p2 + 1)),
        "pmod" => (p2 - s2, s1.max(s2)),
        _ => ((p1 - s1).min(p2 - s2), s1.max(s2)),
    };

    let result = if whole + scale <= MAX_PRECISION {
        Type::Decimal(whole + scale, scale)
    } else {
        let kept = MAX_PRECISION.saturating_sub(whole).max(scale.min(MIN_SCALE));
        Type::Decimal(MAX_PRECISION, kept)
    };
    let operands = vec![
        operands[0].clone().cast(&Type::Decimal(p1, s1))?,
        operands[1].clone().cast(&Type::Decimal(p2, s2))?,
    ];
    Ok(match operator {
        "+" => apply("+", operands, result, |row| Ok(exactly(row, |a, b, s| Some((a + b, s))))),
        "-" => apply("-", operands, result, |row| Ok(exactly(row, |a, b, s| Some((a - b, s))))),
        "*" => apply("*", operands, result, |row| Ok(multiply(row).into())),
        "/" => decimal_quotient(operands, result),
        "pmod" => apply("pmod", operands, result, |row| Ok(remainder(row, SignOf::Divisor))),
        _ => apply("%", operands, result, |row| Ok(remainder(row, SignOf::Dividend))),
    })
}

pub fn decimal_quotient(operands: Vec<Typed>, result: Type) -> Typed {
    apply("/", operands, result, |row| Ok(divide(row).into()))
}

/// The two operands' digits and scales.
fn decimals(row: &Arguments) -> Option<[(i256, i32); 2]> {
    let [Value::Decimal(left, s1), Value::Decimal(right, s2)] = row.values[..] else { return None };
    Some([(i256::from_i128(left), s1.into()), (i256::from_i128(right), s2.into())])
}

fn fit(row: &Arguments, digits: i256, scale: i32) -> Option<Value<'static>> {
    let (precision, places) = row.result.as_decimal()?;
    Some(decimal::fit(digits, scale, precision, places))
}

/// Combines two decimals once they have the same scale.
fn exactly(
    row: &Arguments,
    combine: impl Fn(i256, i256, i32) -> Option<(i256, i32)>,
) -> Value<'static> {
    let combined = || {
        let [(left, s1), (right, s2)] = decimals(row)?;
        let scale = s1.max(s2);
        let left = decimal::shift(left, scale - s1)?;
        let right = decimal::shift(right, scale - s2)?;
        let (digits, scale) = combine(left, right, scale)?;
        fit(row, digits, scale)
    };
    combined().into()
}

fn multiply(row: &Arguments) -> Option<Value<'static>> {
    let [(left, s1), (right, s2)] = decimals(row)?;
    fit(row, left.checked_mul(right)?, s1 + s2)
}

fn divide(row: &Arguments) -> Option<Value<'static>> {
    let [(left, s1), (right, s2)] = decimals(row)?;
    let scale = i32::from(row.result.as_decimal()?.1);
    let places = scale + s2 - s1;
    let left = decimal::shift(left, places.max(0))?;
    let right = decimal::shift(right, -places.min(0))?;
    fit(row, decimal::divide_rounding(left, right)?, scale)
}
