//! Makes arrays, maps and structs, and takes them apart.

use howdah_common::{Error, Result};

use super::{
    coercion::unify,
    scalar::{Arguments, Function, apply, function},
    typed::{Typed, mismatch},
};
use crate::{
    error::unsupported,
    types::Type,
    value::{MapEntries, Value},
};

pub const FUNCTIONS: &[Function] = &[
    function("array(any*)", |row| Ok(Value::Array(row.values.clone())))
        .seeing_nulls()
        .resolved_by(|items| Ok(Some(Type::array(unify_stored(items.iter_mut())?)))),
    function("map(any*)", make_map).seeing_nulls().resolved_by(|parts| {
        let key = unify_stored(parts.iter_mut().step_by(2))?;
        let value = unify_stored(parts.iter_mut().skip(1).step_by(2))?;
        Ok((parts.len() % 2 == 0 && !key.is_nested()).then(|| Type::map(key, value)))
    }),
    function("struct(any, any*)", |row| Ok(make_struct(row, row.values.iter())))
        .seeing_nulls()
        .resolved_by(|values| {
            let fields = values.iter().zip(1..).map(|(v, n)| (format!("col{n}"), v.ty.clone()));
            Ok(Some(Type::Struct(fields.collect())))
        }),
    function("named_struct(text, any, any*)", |row| {
        Ok(make_struct(row, row.values.iter().skip(1).step_by(2)))
    })
    .seeing_nulls()
    .resolved_by(|parts| {
        let fields = parts.chunks(2).map(|pair| {
            Some((pair[0].constant::<String>()?.to_lowercase(), pair.get(1)?.ty.clone()))
        });
        Ok(fields.collect::<Option<_>>().map(Type::Struct))
    }),
    function("size(any)", |row| {
        Ok(match &row.values[0] {
            Value::Null => Value::Int(-1),
            _ => (row.items(0).len() + row.entries(0).len()).into(),
        })
    })
    .seeing_nulls()
    .resolved_by(|whole| {
        Ok(matches!(whole[0].ty, Type::Array(_) | Type::Map(..) | Type::Void).then_some(Type::Int))
    }),
    function("map_keys(map)", |row| Ok(row.entries(0).iter().map(|e| e.0.clone()).collect()))
        .seeing_nulls()
        .resolved_by(|map| Ok(map_types(&map[0]).map(|(key, _)| Type::array(key)))),
    function("map_values(map)", |row| Ok(row.entries(0).iter().map(|e| e.1.clone()).collect()))
        .seeing_nulls()
        .resolved_by(|map| Ok(map_types(&map[0]).map(|(_, value)| Type::array(value)))),
    function("array_contains(array, any)", |row| {
        Ok((!row.values[1].is_null() && row.items(0).contains(&row.values[1])).into())
    })
    .seeing_nulls()
    .resolved_by(|given| {
        Ok((item_type(&given[0]).as_ref() == Some(&given[1].ty)).then_some(Type::Boolean))
    }),
    function("sort_array(array) same", |row| {
        let mut items = row.items(0).to_vec();
        items.sort_by(Value::order);
        Ok(Value::Array(items))
    }),
    function("array_distinct(array) same", |row| Ok(distinct(row.items(0).iter()))),
    function("array_min(array)", |row| Ok(known(row).min_by(|a, b| a.order(b)).cloned().into()))
        .resolved_by(|array| Ok(item_type(&array[0]))),
    function("array_max(array)", |row| Ok(known(row).max_by(|a, b| a.order(b)).cloned().into()))
        .resolved_by(|array| Ok(item_type(&array[0]))),
    function("array_union(array, array)", |row| {
        Ok(distinct(row.items(0).iter().chain(row.items(1))))
    })
    .resolved_by(same_arrays),
    function("array_intersect(array, array)", |row| {
        Ok(distinct(row.items(0).iter().filter(|item| row.items(1).contains(item))))
    })
    .resolved_by(same_arrays),
    function("array_except(array, array)", |row| {
        Ok(distinct(row.items(0).iter().filter(|item| !row.items(1).contains(item))))
    })
    .resolved_by(same_arrays),
    function("array_join(array, text) string", |row| {
        let joined = known(row).map(Value::to_string).collect::<Vec<_>>().join(row.text(1));
        Ok((!row.items(0).is_empty()).then_some(joined).into())
    }),
];

/// An array of nothing but NULLs is one of strings.
fn unify_stored<'a>(values: impl Iterator<Item = &'a mut Typed>) -> Result<Type> {
    unify(values).map(|ty| if ty == Type::Void { Type::String } else { ty })
}

fn same_arrays(arrays: &mut [Typed]) -> Result<Option<Type>> {
    Ok((arrays[0].ty == arrays[1].ty).then(|| arrays[0].ty.clone()))
}

fn item_type(array: &Typed) -> Option<Type> {
    if let Type::Array(item) = &array.ty { Some(*item.clone()) } else { None }
}

fn map_types(map: &Typed) -> Option<(Type, Type)> {
    if let Type::Map(key, value) = &map.ty { Some((*key.clone(), *value.clone())) } else { None }
}

fn known<'r, 'a>(row: &'r Arguments<'a>) -> impl Iterator<Item = &'r Value<'a>> {
    row.items(0).iter().filter(|item| !item.is_null())
}

/// The first of each value, in their order.
fn distinct<'v, 'a: 'v>(items: impl Iterator<Item = &'v Value<'a>>) -> Value<'a> {
    let mut numbered: Vec<_> = items.enumerate().collect();
    numbered.sort_by(|(_, left), (_, right)| left.order(right));
    numbered.dedup_by(|(_, later), (_, first)| later.order(first).is_eq());
    numbered.sort_by_key(|(at, _)| *at);
    numbered.into_iter().map(|(_, item)| item.clone()).collect()
}

fn make_map<'a>(row: &Arguments<'a>) -> Result<Value<'a>> {
    let mut entries = MapEntries::default();
    for pair in row.values.chunks_exact(2) {
        if pair[0].is_null() {
            return Err(unsupported("a map with a NULL key"));
        }
        entries.put(pair[0].clone(), pair[1].clone());
    }
    Ok(entries.into_map())
}

fn make_struct<'v, 'a: 'v>(
    row: &Arguments<'a>,
    values: impl Iterator<Item = &'v Value<'a>>,
) -> Value<'a> {
    let Type::Struct(fields) = row.result else { return Value::Null };
    Value::Struct(fields.iter().map(|(name, _)| name.as_str()).zip(values.cloned()).collect())
}

/// `whole[index]`. Arrays count from 0.
pub fn element(whole: &Typed, index: &Typed) -> Result<Typed> {
    match &whole.ty {
        Type::Array(item) if index.ty.is_integer() => {
            Ok(apply("item", vec![whole.clone(), index.clone()], *item.clone(), |row| {
                let at = usize::try_from(row.int(1)).ok();
                Ok(at.and_then(|at| row.items(0).get(at)).cloned().into())
            }))
        }
        Type::Map(key, value) => {
            let index = index.clone().cast(key)?;
            Ok(apply("value", vec![whole.clone(), index], *value.clone(), |row| {
                let entry = row.entries(0).iter().find(|(key, _)| *key == row.values[1]);
                Ok(entry.map(|(_, value)| value.clone()).into())
            }))
        }
        _ => Err(mismatch("[]", &[whole.clone(), index.clone()])),
    }
}

/// A struct's field, or that field of each struct in an array.
pub fn field(whole: Typed, name: &str) -> Result<Typed> {
    fn of<'a>(value: &Value<'a>, at: usize) -> Value<'a> {
        match value {
            Value::Struct(fields) => fields[at].1.clone(),
            Value::Array(items) => items.iter().map(|item| of(item, at)).collect(),
            _ => Value::Null,
        }
    }
    let item = item_type(&whole);
    let found = match item.as_ref().unwrap_or(&whole.ty) {
        Type::Struct(fields) => fields.iter().zip(0..).find(|((other, _), _)| other == name),
        _ => None,
    };
    let Some(((_, ty), at)) = found else {
        return Err(Error::invalid(format!("{} has no field `{name}`", whole.ty)));
    };
    let ty = if item.is_some() { Type::array(ty.clone()) } else { ty.clone() };
    Ok(apply("field", vec![whole, Typed::int(at)], ty, |row| {
        Ok(of(&row.values[0], row.int(1) as usize))
    }))
}
