//! A narrow sum or product that goes on into a division or a wider type.
//!
//! Row by row, Hive wraps such an `INT` and rounds such a `FLOAT`. Vectorised, it keeps all 64
//! bits. Where that makes a difference, it has two answers, and the query is refused.

use datafusion::{
    common::tree_node::TreeNode,
    logical_expr::{Case, Expr, Operator, binary_expr, cast},
};

use super::{scalar::apply, typed::Typed};
use crate::{error::unsupported, types::Type};

const GUARD: &str = "two_answers";

pub fn guarded(operand: &Typed) -> Typed {
    let wide = match operand.ty {
        Type::TinyInt | Type::SmallInt | Type::Int => Type::BigInt,
        Type::Float => Type::Double,
        _ => return operand.clone(),
    };
    let narrow = &operand.expr;
    // A guard repeats its operand, so guards within guards would multiply.
    let is_guarded = narrow.exists(|part| Ok(unguarded(part).is_some())).unwrap_or(true);
    if !is_computed(narrow) || !narrow.any_column_refs() || narrow.is_volatile() || is_guarded {
        return operand.clone();
    }
    let refusal = apply(GUARD, vec![operand.clone()], operand.ty.clone(), |row| {
        let ty = row.result;
        let wider = if *row.result == Type::Float { "DOUBLE" } else { "BIGINT" };
        Err(unsupported(format!(
            "going on with a result that is beyond a {ty}, for which Hive has two answers"
        ))
        .hint(format!("cast its first operand to {wider}")))
    });
    let differs = binary_expr(
        cast(narrow.clone(), wide.arrow()),
        Operator::IsDistinctFrom,
        widened(narrow, &wide),
    );
    let branch = (differs.into(), refusal.expr.into());
    Typed::new(
        Expr::Case(Case::new(None, vec![branch], Some(narrow.clone().into()))),
        operand.ty.clone(),
    )
}

/// The operand, if `expr` is its guard.
pub fn unguarded(expr: &Expr) -> Option<&Expr> {
    let Expr::Case(case) = expr else { return None };
    let is_guard = is_call(&case.when_then_expr.first()?.1, GUARD);
    case.else_expr.as_deref().filter(|_| is_guard)
}

fn is_call(expr: &Expr, name: &str) -> bool {
    matches!(expr, Expr::ScalarFunction(call) if call.name().split(':').next() == Some(name))
}

fn is_computed(expr: &Expr) -> bool {
    match expr {
        Expr::BinaryExpr(it) => {
            matches!(it.op, Operator::Plus | Operator::Minus | Operator::Multiply)
        }
        Expr::ScalarFunction(call) => {
            is_call(expr, "negative") && call.args.iter().any(is_computed)
        }
        _ => false,
    }
}

fn widened(expr: &Expr, wide: &Type) -> Expr {
    match expr {
        Expr::BinaryExpr(it) if is_computed(expr) => {
            binary_expr(widened(&it.left, wide), it.op, widened(&it.right, wide))
        }
        Expr::ScalarFunction(call) if is_computed(expr) => {
            Expr::Negative(widened(&call.args[0], wide).into())
        }
        _ => cast(expr.clone(), wide.arrow()),
    }
}
