//! Gives an expression another type, as Hive does.

use datafusion::logical_expr::{Expr, cast as widen};
use howdah_common::Result;

use super::{scalar::apply, typed::Typed};
use crate::{
    error::unsupported,
    types::Type,
    value::{Value, cast, time},
};

impl Typed {
    pub fn cast(self, to: &Type) -> Result<Self> {
        if self.ty == *to {
            return Ok(self);
        }
        if !can_cast(&self.ty, to) {
            return Err(unsupported(format!("casting {} to {to}", self.ty)));
        }
        if self.scalar().is_none() && widens(&self.ty, to) {
            return Ok(Self::new(widen(self.expr, to.arrow()), to.clone()));
        }
        if self.ty == Type::Void && self.scalar().is_some() {
            return Self::literal(&Value::Null, to.plain());
        }
        // Hive's planner wraps such a constant around, where its tasks would stop at the limit.
        let limit = if *to == Type::BigInt { i64::MAX as f64 } else { i32::MAX.into() };
        if matches!(self.ty, Type::Double | Type::Decimal(..))
            && to.is_integer()
            && self.constant::<f64>().is_some_and(|n| n.abs() > limit)
        {
            return Err(unsupported(format!("casting a constant too large for {to}")));
        }
        Ok(apply("cast", vec![self], to.clone(), |row| {
            if *row.result == Type::Timestamp {
                time::check_spelling(row.text(0))?;
            }
            let value = cast(row.values[0].clone(), row.result)?;
            if value.is_null() && matches!(row.result, Type::Date | Type::Timestamp) {
                refuse_bare_time(row.text(0))?;
            }
            Ok(value)
        }))
    }

    /// As `INSERT` converts it. Unlike `CAST`, it takes no spaces around an integer.
    pub fn stored_as(self, to: &Type) -> Result<Self> {
        if self.ty != Type::String || !to.is_integer() || self.scalar().is_some() {
            return self.cast(to);
        }
        Ok(apply("store", vec![self], to.clone(), |row| {
            cast(Some(row.text(0)).filter(|text| text.trim() == *text).into(), row.result)
        }))
    }

    pub fn condition(self) -> Result<Expr> {
        match self.ty {
            Type::Boolean | Type::Void => Ok(self.cast(&Type::Boolean)?.expr),
            other => Err(unsupported(format!("a condition of type {other}"))),
        }
    }
}

fn refuse_bare_time(text: &str) -> Result<()> {
    if time::parse_bare_time(text.trim()).is_none() {
        return Ok(());
    }
    Err(unsupported(format!("`{text}` as a date or timestamp, to which Hive adds today's date"))
        .hint("put a date before it with concat, or run it on the cluster engine"))
}

/// Whether Arrow's own cast is Hive's, which is much quicker and lets the optimizer see through it.
fn widens(from: &Type, to: &Type) -> bool {
    match (from.as_decimal(), to) {
        (Some((precision, scale)), Type::Decimal(room, places)) => {
            scale <= *places && precision - scale <= room - places
        }
        (Some((digits, _)), _) if from.is_integer() => {
            matches!(to, Type::Float | Type::Double)
                || to.as_decimal().is_some_and(|(room, _)| digits < room)
        }
        _ => (from, to) == (&Type::Float, &Type::Double),
    }
}

fn can_cast(from: &Type, to: &Type) -> bool {
    use Type as T;
    let is_number = |ty: &Type| ty.is_numeric() || *ty == T::Boolean;
    match (from, to) {
        (T::Void, _) => true,
        (T::Array(from), T::Array(to)) => can_cast(from, to),
        (T::Map(key, value), T::Map(to_key, to)) => can_cast(key, to_key) && can_cast(value, to),
        (T::Struct(from), T::Struct(to)) => {
            from.len() == to.len()
                && from.iter().zip(to).all(|(from, to)| {
                    from.0.eq_ignore_ascii_case(&to.0) && can_cast(&from.1, &to.1)
                })
        }
        _ if from.is_nested() || to.is_nested() => false,
        (T::String, _) | (_, T::String | T::Varchar(_)) => true,
        (T::Date | T::Timestamp, T::Date | T::Timestamp) => true,
        _ => from == to || is_number(from) && is_number(to),
    }
}
