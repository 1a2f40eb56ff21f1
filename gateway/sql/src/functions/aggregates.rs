//! Hive's aggregate and ranking functions, made of DataFusion's.

use std::sync::Arc;

use datafusion::{
    functions_aggregate::{array_agg, correlation, count, covariance, min_max, sum},
    functions_window::{cume_dist, lead_lag, nth_value, ntile, rank, row_number},
    logical_expr::{AggregateUDF, Expr, WindowUDF, lit},
};
use howdah_common::Result;

use super::{
    arithmetic::decimal_quotient,
    calls::call,
    case,
    conditions::converted_or,
    scalar::{Arguments, apply, function},
    typed::{Typed, mismatch},
};
use crate::{
    types::Type,
    value::{Value, decimal::MAX_PRECISION, parse_double},
};

/// A call of one of DataFusion's aggregates.
pub struct Aggregation {
    pub function: Arc<AggregateUDF>,
    pub arguments: Vec<Typed>,
    pub result: Type,
}

/// `compute` has an aggregation made, over a group or a window, and gives back its value.
pub fn aggregate(
    name: &str,
    arguments: &[Typed],
    compute: &mut dyn FnMut(Aggregation) -> Result<Typed>,
) -> Result<Typed> {
    let mut of = |function, arguments, result| compute(Aggregation { function, arguments, result });
    let as_double = |value: &Typed| match value.ty {
        Type::String | Type::Void => value.clone().cast(&Type::Double),
        _ if value.ty.is_numeric() => value.clone().cast(&Type::Double),
        _ => Err(mismatch(name, arguments)),
    };
    match (name, arguments) {
        ("count", [value]) if value.ty != Type::Void => {
            of(count::count_udaf(), vec![value.clone()], Type::BigInt)
        }
        ("count", [_, ..]) => {
            let known =
                arguments.iter().map(|one| one.expr.clone().is_not_null()).reduce(Expr::and);
            let values = arguments.iter().map(|one| one.clone().cast(&one.ty.storable()));
            let row = call("struct", values.collect::<Result<_>>()?)?;
            let row = case(vec![Typed::boolean(known.unwrap_or_default()), row])?;
            of(count::count_udaf(), vec![row], Type::BigInt)
        }
        ("min" | "max", [value]) if !matches!(value.ty, Type::Map(..)) => {
            let function = if name == "min" { min_max::min_udaf() } else { min_max::max_udaf() };
            of(function, vec![value.clone()], value.ty.clone())
        }
        ("sum", [value]) => match value.ty {
            Type::Decimal(precision, scale) => {
                let ty = Type::Decimal((precision + 10).min(MAX_PRECISION), scale);
                let total = of(sum::sum_udaf(), vec![value.clone()], ty.clone())?;
                Ok(apply("checked", vec![total], ty, |row| {
                    crate::value::cast(row.values[0].clone(), row.result)
                }))
            }
            _ if value.ty.is_integer() => {
                of(sum::sum_udaf(), vec![value.clone().cast(&Type::BigInt)?], Type::BigInt)
            }
            // Text that spells no number adds nothing, and yet the sum is not NULL.
            Type::String => {
                let zero = Typed::new(lit(0.0), Type::Double);
                let number = converted_or(value.clone(), as_double(value)?, zero)?;
                of(sum::sum_udaf(), vec![number], Type::Double)
            }
            _ => of(sum::sum_udaf(), vec![as_double(value)?], Type::Double),
        },
        ("avg", [value]) => match value.ty {
            Type::Decimal(precision, scale) => {
                let total = aggregate("sum", arguments, compute)?;
                let count = aggregate("count", arguments, compute)?.cast(&Type::Decimal(19, 0))?;
                let whole = precision - scale;
                let scale = scale + 4;
                let scale = scale.min(MAX_PRECISION - whole);
                Ok(decimal_quotient(vec![total, count], Type::Decimal(whole + scale, scale)))
            }
            _ => {
                let value = [as_double(value)?];
                let total = aggregate("sum", &value, compute)?;
                call("/", vec![total, aggregate("count", &value, compute)?])
            }
        },
        ("var_pop" | "variance", [value]) => variance(as_double(value)?, 0, compute),
        ("var_samp", [value]) => variance(as_double(value)?, 1, compute),
        ("stddev_pop" | "stddev" | "std" | "stddev_samp", [value]) => {
            let variance = variance(as_double(value)?, (name == "stddev_samp").into(), compute)?;
            call("power", vec![variance, Typed::new(lit(0.5), Type::Double)])
        }
        ("corr" | "covar_pop" | "covar_samp", [left, right]) => {
            let function = match name {
                "corr" => correlation::corr_udaf(),
                "covar_pop" => covariance::covar_pop_udaf(),
                _ => covariance::covar_samp_udaf(),
            };
            of(function, vec![as_double(left)?, as_double(right)?], Type::Double)
        }
        ("collect_list", [value]) => {
            let ty = Type::array(value.ty.clone());
            let all = of(array_agg::array_agg_udaf(), vec![value.clone()], ty.clone())?;
            let known = function("without_nulls", |row| {
                Ok(row.items(0).iter().filter(|item| !item.is_null()).cloned().collect())
            });
            Ok(known.seeing_nulls().apply(vec![all], ty))
        }
        ("collect_set", [_]) => {
            call("array_distinct", vec![aggregate("collect_list", arguments, compute)?])
        }
        ("percentile", [value, shares]) if value.ty.is_integer() && shares.scalar().is_some() => {
            let values = aggregate("collect_list", std::slice::from_ref(value), compute)?;
            let ty = shares.ty.map_leaves(|_| Type::Double);
            let sorted = call("sort_array", vec![values])?;
            Ok(apply("percentile", vec![sorted, shares.clone().cast(&ty)?], ty, percentiles))
        }
        _ => Err(mismatch(name, arguments)),
    }
}

/// In it, `5` and `5.0` are two values.
pub fn sum_of_distinct_text(
    text: &Typed,
    compute: &mut dyn FnMut(Aggregation) -> Result<Typed>,
) -> Result<Typed> {
    let texts = aggregate("collect_list", std::slice::from_ref(text), compute)?;
    Ok(apply("sum_of_text", vec![call("sort_array", vec![texts])?], Type::Double, |row| {
        let numbers = row.items(0).iter().filter_map(|item| parse_double(item.borrowed_text()?));
        let total = numbers.fold(0.0, |total, number| total + number);
        Ok((!row.items(0).is_empty()).then_some(total).into())
    }))
}

/// By the sums that Hive's planner uses, so that the last digits agree too.
fn variance(
    value: Typed,
    fewer: i32,
    compute: &mut dyn FnMut(Aggregation) -> Result<Typed>,
) -> Result<Typed> {
    let square = |value: &Typed| call("*", vec![value.clone(), value.clone()]);
    let squares = aggregate("sum", &[square(&value)?], compute)?;
    let value = [value];
    let total = aggregate("sum", &value, compute)?;
    let count = aggregate("count", &value, compute)?;
    let spread = call("-", vec![squares, call("/", vec![square(&total)?, count.clone()])?])?;
    call("/", vec![spread, call("-", vec![count, Typed::int(fewer)])?])
}

fn percentiles<'a>(row: &Arguments<'a>) -> Result<Value<'a>> {
    let sorted = row.items(0);
    let at = |share: &Value| {
        let Value::Double(share @ 0.0..=1.0) = *share else {
            return Err(howdah_common::Error::invalid("a percentile lies between 0 and 1"));
        };
        let position = (sorted.len() - 1) as f64 * share;
        let below = position.floor();
        let above = position.ceil();
        Ok(match (&sorted[below as usize], &sorted[above as usize]) {
            (Value::Int(low), Value::Int(high)) if low == high => Value::Double(*low as f64),
            (Value::Int(low), Value::Int(high)) => {
                Value::Double((above - position) * *low as f64 + (position - below) * *high as f64)
            }
            _ => Value::Null,
        })
    };
    match &row.values[1] {
        _ if sorted.is_empty() => Ok(Value::Null),
        Value::Array(shares) => shares.iter().map(at).collect::<Result<_>>().map(Value::Array),
        share => at(share),
    }
}

/// DataFusion's function and its arguments, and the type that Hive gives the result.
pub fn ranking(name: &str, arguments: &[Typed]) -> Result<(Arc<WindowUDF>, Vec<Expr>, Type)> {
    let count = |value: &Typed, least: i64| {
        let count =
            value.constant::<i64>().filter(|count| value.ty.is_integer() && *count >= least);
        count.map(lit).ok_or_else(|| mismatch(name, arguments))
    };
    Ok(match (name, arguments) {
        ("row_number", []) => (row_number::row_number_udwf(), vec![], Type::Int),
        ("rank", []) => (rank::rank_udwf(), vec![], Type::Int),
        ("dense_rank", []) => (rank::dense_rank_udwf(), vec![], Type::Int),
        ("percent_rank", []) => (rank::percent_rank_udwf(), vec![], Type::Double),
        ("cume_dist", []) => (cume_dist::cume_dist_udwf(), vec![], Type::Double),
        ("ntile", [tiles]) => (ntile::ntile_udwf(), vec![count(tiles, 1)?], Type::Int),
        ("first_value", [value]) => {
            (nth_value::first_value_udwf(), vec![value.expr.clone()], value.ty.clone())
        }
        ("last_value", [value]) => {
            (nth_value::last_value_udwf(), vec![value.expr.clone()], value.ty.clone())
        }
        ("lag" | "lead", [value] | [value, _]) => {
            let distance = arguments.get(1).map_or(Ok(lit(1i64)), |distance| count(distance, 0))?;
            let function = if name == "lag" { lead_lag::lag_udwf() } else { lead_lag::lead_udwf() };
            (function, vec![value.expr.clone(), distance], value.ty.clone())
        }
        _ => return Err(mismatch(name, arguments)),
    })
}
