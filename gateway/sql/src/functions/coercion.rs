//! The types in which values of different types meet.

use howdah_common::{Error, Result};

use super::typed::Typed;
use crate::{error::unsupported, types::Type, value::decimal::MAX_PRECISION};

/// The type in which they are compared.
pub fn comparison_type(left: &Type, right: &Type) -> Result<Type> {
    match (left, right) {
        _ if left.is_nested() || right.is_nested() => {
            Err(unsupported(format!("comparing {left} with {right}")))
        }
        (Type::String, other) | (other, Type::String) => match other {
            Type::Date | Type::Timestamp => Ok(other.clone()),
            Type::String | Type::Void => Ok(Type::String),
            _ if other.is_numeric() => Ok(Type::Double),
            _ => Err(no_common_type(left, right)),
        },
        _ => common_type(left, right),
    }
}

/// Gives all the values one type.
pub fn unify<'a>(values: impl Iterator<Item = &'a mut Typed>) -> Result<Type> {
    let values: Vec<_> = values.collect();
    let ty = values.iter().try_fold(Type::Void, |ty, value| common_type(&ty, &value.ty))?;
    for value in values {
        *value = std::mem::replace(value, Typed::null()).cast(&ty)?;
    }
    Ok(ty)
}

/// The type of what may be either value.
pub fn common_type(left: &Type, right: &Type) -> Result<Type> {
    use Type as T;
    Ok(match (left, right) {
        _ if left == right => left.clone(),
        (T::Void, other) | (other, T::Void) => other.clone(),
        (T::Array(left), T::Array(right)) => T::array(common_type(left, right)?),
        (T::Map(key, value), T::Map(other_key, other)) => {
            T::map(common_type(key, other_key)?, common_type(value, other)?)
        }
        (T::Struct(ours), T::Struct(theirs))
            if ours.iter().map(|field| &field.0).eq(theirs.iter().map(|field| &field.0)) =>
        {
            let fields = ours.iter().zip(theirs);
            let fields =
                fields.map(|(our, their)| Ok((our.0.clone(), common_type(&our.1, &their.1)?)));
            T::Struct(fields.collect::<Result<_>>()?)
        }
        (T::Date, T::Timestamp) | (T::Timestamp, T::Date) => T::Timestamp,
        (T::String, other) | (other, T::String)
            if other.is_numeric() || matches!(other, T::Date | T::Timestamp) =>
        {
            T::String
        }
        _ => common_number(left, right).ok_or_else(|| no_common_type(left, right))?,
    })
}

pub fn common_number(left: &Type, right: &Type) -> Option<Type> {
    let either = |ty: Type| (*left == ty || *right == ty).then_some(ty);
    if !left.is_numeric() || !right.is_numeric() {
        return None;
    }
    let Some(((p1, s1), (p2, s2))) = left.as_decimal().zip(right.as_decimal()) else {
        return either(Type::Double).or(either(Type::Float));
    };
    if left.is_integer() && right.is_integer() {
        return Some(if p1 < p2 { right } else { left }.clone());
    }
    let whole = (p1 - s1).max(p2 - s2);
    let scale = s1.max(s2).min(MAX_PRECISION - whole);
    Some(Type::Decimal(whole + scale, scale))
}

pub fn no_common_type(left: &Type, right: &Type) -> Error {
    unsupported(format!("mixing {left} with {right} without a CAST"))
}
