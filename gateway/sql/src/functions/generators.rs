//! Functions that make rows. Each becomes arrays of one length, which are unnested side by side.

use howdah_common::Result;

use super::{
    calls::call,
    collections::field,
    json,
    scalar::apply,
    typed::{Typed, mismatch},
};
use crate::types::Type;

/// An array for each column, with the column's default name.
pub fn generate(name: &str, arguments: Vec<Typed>) -> Result<Vec<(String, Typed)>> {
    let misfit = || mismatch(name, &arguments);
    let Some((first, rest)) = arguments.split_first() else { return Err(misfit()) };
    let of_first = |name: &str| call(name, vec![first.clone()]);
    let numbered = |prefix: &str, columns: Vec<Vec<Typed>>| {
        let named = |(at, items)| Ok((format!("{prefix}{at}"), call("array", items)?));
        columns.into_iter().enumerate().map(named).collect()
    };
    match (name, &first.ty, rest.len()) {
        ("explode", Type::Array(_), 0) => Ok(vec![("col".into(), first.clone())]),
        ("explode", Type::Map(..), 0) => Ok(vec![
            ("key".into(), of_first("map_keys")?),
            ("value".into(), of_first("map_values")?),
        ]),
        ("posexplode", Type::Array(_), 0) => {
            let positions =
                apply("positions", vec![first.clone()], Type::array(Type::Int), |row| {
                    Ok((0..row.items(0).len()).collect())
                });
            Ok(vec![("pos".into(), positions), ("val".into(), first.clone())])
        }
        ("inline", Type::Array(item), 0) => {
            let Type::Struct(fields) = &**item else { return Err(misfit()) };
            fields.iter().map(|(name, _)| Ok((name.clone(), field(first.clone(), name)?))).collect()
        }
        ("stack", Type::Int, 1..) => {
            let rows = first.constant().filter(|rows| (1..=rest.len()).contains(rows));
            let rows = rows.ok_or_else(misfit)?;
            let width = rest.len().div_ceil(rows);
            let cell = |at: usize| rest.get(at).cloned().unwrap_or_else(Typed::null);
            let column = |at| (0..rows).map(|row| cell(row * width + at)).collect();
            numbered("col", (0..width).map(column).collect())
        }
        ("json_tuple", Type::String, 1..) if rest.iter().all(|key| key.ty == Type::String) => {
            let column = |key: &Typed| vec![json::member(first.clone(), key.clone())];
            numbered("c", rest.iter().map(column).collect())
        }
        ("parse_url_tuple", Type::String, 1..) => {
            let column = |part: &Typed| {
                let part = part.constant::<String>().ok_or_else(misfit)?;
                let parts = part.splitn(2, ':').map(Typed::text);
                Ok(vec![call("parse_url", [first.clone()].into_iter().chain(parts).collect())?])
            };
            numbered("c", rest.iter().map(column).collect::<Result<_>>()?)
        }
        _ => Err(misfit()),
    }
}
