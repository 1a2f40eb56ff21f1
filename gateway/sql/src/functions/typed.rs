//! Expressions that know their Hive type.

use datafusion::{
    common::{Column, ScalarValue},
    logical_expr::{Expr, lit},
};
use howdah_common::{Error, Result};

use crate::{
    error::{Lift, unsupported},
    types::Type,
    value::{Builder, ColumnValues, Value},
};

/// Invariant: DataFusion gives `expr` the type `ty.arrow()`, so it never has to coerce.
#[derive(Debug, Clone, PartialEq)]
pub struct Typed {
    pub expr: Expr,
    pub ty: Type,
}

impl Typed {
    pub fn new(expr: Expr, ty: Type) -> Self {
        Self { expr, ty }
    }

    pub fn column(name: &str, ty: Type) -> Self {
        Self::new(Expr::Column(Column::new_unqualified(name)), ty)
    }

    pub fn literal(value: &Value, ty: Type) -> Result<Self> {
        let mut builder = Builder::new(&ty, 1);
        builder.push(value);
        Ok(Self::new(lit(ScalarValue::try_from_array(&builder.finish(&ty)?, 0).lift()?), ty))
    }

    pub fn null() -> Self {
        Self::new(lit(ScalarValue::Null), Type::Void)
    }

    pub fn text(text: &str) -> Self {
        Self::new(lit(ScalarValue::Utf8View(Some(text.into()))), Type::String)
    }

    pub fn int(number: i32) -> Self {
        Self::new(lit(number), Type::Int)
    }

    pub fn boolean(expr: Expr) -> Self {
        Self::new(expr, Type::Boolean)
    }

    pub fn scalar(&self) -> Option<&ScalarValue> {
        match &self.expr {
            Expr::Literal(value, _) => Some(value),
            _ => None,
        }
    }

    /// As Hive prints it, if it is a constant and not NULL.
    pub fn constant<T: std::str::FromStr>(&self) -> Option<T> {
        let array = self.scalar()?.to_array().ok()?;
        let value = ColumnValues::new(&array).ok()?.get(0);
        if value.is_null() { None } else { value.to_string().parse().ok() }
    }

    /// How many digits it has, if it is a constant of an integer type.
    pub fn written_digits(&self) -> Option<u8> {
        let number = self.constant::<i64>().filter(|_| self.ty.is_integer())?;
        Some(number.unsigned_abs().to_string().len() as u8)
    }
}

/// Refuses a call whose arguments do not fit.
pub fn mismatch(name: &str, arguments: &[Typed]) -> Error {
    let types: Vec<_> = arguments.iter().map(|argument| argument.ty.to_string()).collect();
    unsupported(format!("`{name}` of ({})", types.join(", ")))
}
