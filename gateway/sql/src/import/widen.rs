//! One set of columns for files that each have types of their own.

use std::collections::HashMap;

use arrow::datatypes::{DataType, Fields};
use howdah_common::{Context, Error, Result};

use super::{
    bounds::too_deep,
    exact::field_named,
    input::InputFile,
    names::{check_distinct, column_name, declared_type},
    survey::Survey,
};
use crate::{
    limits::{MAX_NESTING, check_width},
    storage::decoding,
    types::{ColumnList, Type},
    value::decimal::MAX_PRECISION,
};

pub fn survey(
    survey: &mut Survey,
    fields_of: impl Fn(&InputFile) -> Result<Fields>,
) -> Result<ColumnList> {
    let mut columns = ColumnList::new();
    let mut positions = HashMap::new();
    for (position, input) in survey.inputs.iter().enumerate() {
        survey.check_wanted()?;
        let own = decoding(|| columns_of(&fields_of(input)?, survey.declared));
        let own = own.context(|| format!("cannot read {}", input.name()))?;
        survey.has_widened |= position > 0 && own != columns;
        for (name, ty) in own {
            let Some(&at) = positions.get(&name) else {
                positions.insert(name.clone(), columns.len());
                columns.push((name, ty));
                continue;
            };
            let earlier = &columns[at].1;
            columns[at].1 = widest(earlier, &ty).ok_or_else(|| {
                let file = input.name();
                Error::invalid(format!(
                    "`{name}` is {ty} in {file}, but {earlier} in an earlier file"
                ))
                .hint("give it a type that holds both in an upload's `columns`, such as `string`")
            })?;
        }
    }
    if columns.is_empty() {
        let file = survey.inputs.first().map(InputFile::name).unwrap_or_default();
        return Err(Error::invalid(format!("{file} has no columns")).hint("leave the file out"));
    }
    Ok(columns)
}

fn columns_of(fields: &Fields, declared: &ColumnList) -> Result<ColumnList> {
    check_width(fields.len())?;
    check_fields(fields, 0)?;
    let column = |field: &arrow::datatypes::FieldRef| {
        let own = Type::of(field.data_type()).context(|| format!("column `{}`", field.name()))?;
        let ty =
            declared_type(declared, &column_name(field.name())).unwrap_or(&own).in_lower_case();
        Ok((field.name().to_lowercase(), ty))
    };
    fields.iter().map(column).collect()
}

pub fn check_fields(fields: &Fields, depth: usize) -> Result<()> {
    if depth > MAX_NESTING {
        return Err(too_deep());
    }
    check_distinct(fields.iter().map(|field| field.name().as_str()))?;
    fields.iter().try_for_each(|field| match field.data_type() {
        DataType::Struct(inner) => check_fields(inner, depth + 1),
        DataType::List(inner) | DataType::Map(inner, _) => {
            check_fields(&vec![inner.clone()].into(), depth + 1)
        }
        _ => Ok(()),
    })
}

/// A type for the values of both. Where it cannot hold all that they could, each value is checked.
pub fn widest(one: &Type, other: &Type) -> Option<Type> {
    use Type as T;
    Some(match (one, other) {
        _ if one == other => one.clone(),
        (T::Void, ty) | (ty, T::Void) => ty.clone(),
        (T::Date, T::Timestamp) | (T::Timestamp, T::Date) => T::Timestamp,
        (T::String, T::Binary) | (T::Binary, T::String) => T::Binary,
        (T::Array(one), T::Array(other)) => T::array(widest(one, other)?),
        (T::Map(key, value), T::Map(other_key, other_value)) => {
            T::map(widest(key, other_key)?, widest(value, other_value)?)
        }
        (T::Struct(fields), T::Struct(others)) => {
            let mut fields = fields.clone();
            for (name, ty) in others {
                match field_named(&fields, name) {
                    Some(at) => fields[at].1 = widest(&fields[at].1, ty)?,
                    None => fields.push((name.clone(), ty.clone())),
                }
            }
            T::Struct(fields)
        }
        _ if one.is_integer() && other.is_integer() => {
            std::cmp::max_by_key(one, other, |ty| ty.as_decimal()).clone()
        }
        _ if one.is_numeric() && other.is_numeric() => match (one.as_decimal(), other.as_decimal())
        {
            (Some((precision, scale)), Some((other_precision, other_scale))) => {
                let whole = (precision - scale).max(other_precision - other_scale);
                let scale = scale.max(other_scale);
                T::Decimal((whole + scale).min(MAX_PRECISION), scale)
            }
            _ => T::Double,
        },
        _ => return None,
    })
}
