//! Converts a JSON value exactly, whether it is in a JSON file or in a cell of another format.

use std::{borrow::Cow, fmt};

use howdah_common::Result;
use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;

use super::exact::{Converted, Spelling, TypeMismatch, field_named, from_text, map_of, owned};
use crate::{types::Type, value::Value};

/// Its members in order, with any that repeat.
pub struct RawObject<'a>(pub Vec<(Cow<'a, str>, &'a RawValue)>);

#[derive(Deserialize)]
struct JsonString<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> Deserialize<'de> for RawObject<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for RawObject<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((JsonString(key), value)) = map.next_entry()? {
            self.0.push((key, value));
        }
        Ok(self)
    }
}

pub fn from_json<'a>(
    json: &'a RawValue,
    ty: &'a Type,
    spelling: &Spelling,
    nulls: &[String],
) -> Converted<'a> {
    let written = json.get();
    let mismatch = |_| TypeMismatch::new(written, ty);
    let inner = |json, ty| from_json(json, ty, spelling, nulls);
    match (written.as_bytes().first(), ty) {
        (Some(b'n'), _) => Ok(Value::Null),
        (Some(b'"'), _) => match serde_json::from_str(written).map_err(mismatch)? {
            JsonString(text) if nulls.iter().any(|null| *null == text) => Ok(Value::Null),
            JsonString(text) if *ty == Type::String => Ok(text.into()),
            JsonString(text) => from_text(&text, ty, spelling).map(owned),
        },
        (Some(b'['), Type::Array(item)) => {
            let items: Vec<&RawValue> = serde_json::from_str(written).map_err(mismatch)?;
            items.into_iter().map(|json| inner(json, item)).collect()
        }
        (Some(b'{'), Type::Map(key, value)) => {
            let RawObject(members) = serde_json::from_str(written).map_err(mismatch)?;
            let entry = |(name, json): (Cow<str>, _)| {
                Ok((owned(from_text(&name, key, spelling)?), inner(json, value)?))
            };
            map_of(members.into_iter().map(entry).collect::<Result<_, Box<TypeMismatch>>>()?, ty)
        }
        (Some(b'{'), Type::Struct(fields)) => {
            let RawObject(members) = serde_json::from_str(written).map_err(mismatch)?;
            let mut values: Vec<_> =
                fields.iter().map(|(name, _)| (name.as_str(), Value::Null)).collect();
            for (key, json) in members.into_iter().filter(|(_, json)| json.get() != "null") {
                let free = field_named(fields, &key).filter(|at| values[*at].1.is_null());
                let at = free.ok_or_else(|| TypeMismatch::new(format!("{key}: {json}"), ty))?;
                values[at].1 = inner(json, &fields[at].1)?;
            }
            Ok(Value::Struct(values))
        }
        // JSON's own numbers have a point, whatever the text around them has.
        _ if ty.is_numeric() => from_text(written, ty, &Spelling::default()),
        _ => from_text(written, ty, spelling),
    }
}
