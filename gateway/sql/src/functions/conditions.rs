//! Comparisons, logic and choices.

use datafusion::logical_expr::{Case, Expr, Operator, binary_expr, lit};
use howdah_common::Result;

use super::{
    coercion::{comparison_type, no_common_type, unify},
    collections::field,
    scalar::{apply, function},
    typed::Typed,
};
use crate::{types::Type, value::Value};

/// `None` if `name` is not one of these.
pub fn call(name: &str, arguments: &[Typed]) -> Result<Option<Typed>> {
    let condition = |value: &Typed| value.clone().condition();
    let truth = match (name, arguments) {
        ("and", [left, right]) => condition(left)?.and(condition(right)?),
        ("or", [left, right]) => condition(left)?.or(condition(right)?),
        ("not", [value]) => Expr::Not(condition(value)?.into()),
        ("isnull", [value]) => value.expr.clone().is_null(),
        ("isnotnull", [value]) => value.expr.clone().is_not_null(),
        ("=" | "==", [left, right]) => compare(left, Operator::Eq, right)?,
        ("<>" | "!=", [left, right]) => compare(left, Operator::NotEq, right)?,
        ("<", [left, right]) => compare(left, Operator::Lt, right)?,
        ("<=", [left, right]) => compare(left, Operator::LtEq, right)?,
        (">", [left, right]) => compare(left, Operator::Gt, right)?,
        (">=", [left, right]) => compare(left, Operator::GtEq, right)?,
        ("<=>", [left, right]) => compare(left, Operator::IsNotDistinctFrom, right)?,
        ("between", [value, low, high]) => {
            let ty =
                arguments.iter().try_fold(Type::Void, |ty, next| comparison_type(&ty, &next.ty))?;
            let [value, low, high] = [value, low, high].map(|one| one.clone().cast(&ty));
            let value = value?;
            compare(&value, Operator::GtEq, &low?)?.and(compare(&value, Operator::LtEq, &high?)?)
        }
        ("in", [value, list @ ..]) => is_in(value, list)?,
        _ => return choice(name, arguments),
    };
    Ok(Some(Typed::boolean(truth)))
}

fn choice(name: &str, arguments: &[Typed]) -> Result<Option<Typed>> {
    Ok(Some(match (name, arguments) {
        ("if", [_, _, _]) => case(arguments.to_vec())?,
        ("nvl" | "coalesce", [_, ..]) => {
            let mut values = arguments.to_vec();
            if name == "coalesce" {
                narrow_constants(&mut values)?;
            }
            first_known(values)?
        }
        ("nullif", [value, other]) => {
            let same = Typed::boolean(compare(value, Operator::Eq, other)?);
            case(vec![same, Typed::null(), value.clone()])?
        }
        ("greatest" | "least", [_, _, ..]) => {
            let ty =
                arguments.iter().try_fold(Type::Void, |ty, next| comparison_type(&ty, &next.ty))?;
            let values =
                arguments.iter().map(|one| one.clone().cast(&ty)).collect::<Result<_>>()?;
            match name {
                "least" => apply("least", values, ty, |row| {
                    Ok(row.values.iter().min_by(|a, b| a.order(b)).cloned().into())
                }),
                _ => apply("greatest", values, ty, |row| {
                    Ok(row.values.iter().max_by(|a, b| a.order(b)).cloned().into())
                }),
            }
        }
        _ => return Ok(None),
    }))
}

fn first_known(mut values: Vec<Typed>) -> Result<Typed> {
    let ty = unify(values.iter_mut())?;
    // A CASE would compute each value twice, and double in size at each level of nesting.
    let first = function("coalesce", |row| {
        Ok(row.values.iter().find(|value| !value.is_null()).cloned().into())
    });
    Ok(first.seeing_nulls().apply(values, ty))
}

/// Conditions and their results in turn, and then perhaps a last result.
pub fn case(parts: Vec<Typed>) -> Result<Typed> {
    let mut conditions = Vec::new();
    let mut results = Vec::new();
    let last = parts.len() - 1;
    for (at, part) in parts.into_iter().enumerate() {
        if at % 2 == 0 && at < last {
            conditions.push(part.condition()?)
        } else {
            results.push(part)
        }
    }
    narrow_constants(&mut results)?;
    let ty = unify(results.iter_mut())?;
    if conditions.is_empty() || ty == Type::Void {
        return Ok(results.remove(0));
    }
    let mut results = results.into_iter().map(|result| Box::new(result.expr));
    let branches = conditions.into_iter().map(Box::new).zip(results.by_ref()).collect();
    Ok(Typed::new(Expr::Case(Case::new(None, branches, results.next())), ty))
}

/// Among the choices for a decimal column, a whole constant has just the digits that it shows.
fn narrow_constants(choices: &mut [Typed]) -> Result<()> {
    let is_decimal_column =
        |one: &Typed| matches!(one.ty, Type::Decimal(..)) && one.scalar().is_none();
    if choices.iter().any(is_decimal_column) {
        for choice in choices {
            if let Some(digits) = choice.written_digits() {
                *choice = choice.clone().cast(&Type::Decimal(digits, 0))?;
            }
        }
    }
    Ok(())
}

fn compare(left: &Typed, operator: Operator, right: &Typed) -> Result<Expr> {
    let [left, right] = comparable(left.clone(), right.clone())?;
    Ok(binary_expr(left.expr, operator, right.expr))
}

fn is_in(value: &Typed, list: &[Typed]) -> Result<Expr> {
    let pairs = list.iter().map(|item| match value.ty {
        Type::Struct(_) => rows_equal(value, item).map(|same| [same, Typed::boolean(lit(true))]),
        _ => comparable(value.clone(), item.clone()),
    });
    // One test for each type that the value is compared as.
    let mut tests: Vec<(Expr, Vec<Expr>)> = Vec::new();
    let is_number = value.ty.is_numeric() && value.scalar().is_none();
    for (pair, written) in pairs.zip(list) {
        let [value, item] = pair?;
        // Hive drops from the list a constant of text that is not the number which it needs.
        if is_number
            && written.constant::<String>().is_some()
            && item.constant::<String>().is_none()
        {
            continue;
        }
        match tests.iter_mut().find(|(other, _)| *other == value.expr) {
            Some((_, items)) => items.push(item.expr),
            None => tests.push((value.expr, vec![item.expr])),
        }
    }
    let tests = tests.into_iter().map(|(value, items)| value.in_list(items, false));
    Ok(tests.reduce(Expr::or).unwrap_or(lit(false)))
}

fn rows_equal(left: &Typed, right: &Typed) -> Result<Typed> {
    let refusal = || no_common_type(&left.ty, &right.ty);
    let Type::Struct(ours) = &left.ty else { return Err(refusal()) };
    let Type::Struct(theirs) = &right.ty else { return Err(refusal()) };
    if ours.len() != theirs.len() {
        return Err(refusal());
    }
    let mut all = lit(true);
    for ((our, _), (their, _)) in ours.iter().zip(theirs) {
        let our = field(left.clone(), our)?;
        let their = field(right.clone(), their)?;
        all = all.and(compare(&our, Operator::Eq, &their)?);
    }
    Ok(Typed::boolean(all))
}

/// Both values in the type that Hive compares them in.
fn comparable(left: Typed, right: Typed) -> Result<[Typed; 2]> {
    // A long id in quotes is not rounded to a double.
    let spells = |text: &Typed, number: &Typed| {
        text.ty == Type::String && number.ty.is_integer() && text.constant::<i64>().is_some()
    };
    let ty = match comparison_type(&left.ty, &right.ty)? {
        _ if spells(&left, &right) || spells(&right, &left) => Type::BigInt,
        Type::Void => Type::Boolean,
        ty => ty,
    };
    Ok([left.cast(&ty)?, right.cast(&ty)?])
}

/// Both sides of `IN (SELECT …)`. Hive looks for NULLs before it converts them, so text that spells
/// no number or date is not NULL there: it is a value that equals no other.
pub fn comparable_as_keys(left: Typed, right: Typed) -> Result<[Typed; 2]> {
    let [left_key, right_key] = comparable(left.clone(), right.clone())?;
    let known = |given: Typed, key: Typed| {
        let unmatched = match (&given.ty, &key.ty) {
            (Type::String, Type::Double) => Value::Double(f64::NAN),
            (Type::String, Type::Date) => Value::Date(i32::MIN),
            (Type::String, Type::Timestamp) => Value::Timestamp(i64::MIN),
            _ => return Ok(key),
        };
        let unmatched = Typed::literal(&unmatched, key.ty.clone())?;
        converted_or(given, key, unmatched)
    };
    Ok([known(left, left_key)?, known(right, right_key)?])
}

/// `converted`, or `otherwise` where the conversion alone made it NULL.
pub fn converted_or(given: Typed, converted: Typed, otherwise: Typed) -> Result<Typed> {
    let mut values = vec![converted, otherwise];
    narrow_constants(&mut values)?;
    case(vec![Typed::boolean(given.expr.is_not_null()), first_known(values)?])
}
