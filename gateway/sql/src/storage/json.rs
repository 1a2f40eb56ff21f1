//! Hive's JSON tables. Keys match columns in any letter case, and a value of the wrong type is an error.

use howdah_common::{Error, Result};
use serde_json::{Map, Value as Json};

use super::Reader;
use crate::{
    types::Type,
    value::{Builder, Value, cast},
};

fn parse_object(line: &str) -> Result<Map<String, Json>> {
    serde_json::from_str(line).map_err(|cause| {
        let start: String = line.chars().take(60).collect();
        Error::invalid(format!("`{start}` is not a JSON object ({cause})"))
            .hint("JSON Lines has one whole object on each line")
    })
}

pub fn push_line(line: &str, reader: &Reader, builders: &mut [Builder]) -> Result<()> {
    let object = parse_object(line)?;
    for ((_, name, ty), builder) in reader.columns().zip(builders) {
        builder.push(&member(&object, name, ty)?);
    }
    Ok(())
}

fn member<'a>(object: &'a Map<String, Json>, name: &str, ty: &'a Type) -> Result<Value<'a>> {
    let in_any_case =
        || object.iter().find(|(key, _)| key.to_lowercase() == name).map(|(_, json)| json);
    let json = object.get(name).or_else(in_any_case).unwrap_or(&Json::Null);
    convert(json, ty).map_err(|error| error.context(format!("`{name}`")))
}

fn convert<'a>(json: &'a Json, ty: &'a Type) -> Result<Value<'a>> {
    let value = match (json, ty) {
        (Json::Null, _) => return Ok(Value::Null),
        (Json::Array(items), Type::Array(item)) => {
            Value::Array(items.iter().map(|json| convert(json, item)).collect::<Result<_>>()?)
        }
        (Json::Object(object), Type::Map(key, value)) => {
            let entries = object
                .iter()
                .map(|(name, json)| Ok((cast(name.as_str().into(), key)?, convert(json, value)?)));
            Value::Map(entries.collect::<Result<_>>()?)
        }
        (Json::Object(object), Type::Struct(fields)) => {
            let fields =
                fields.iter().map(|(name, ty)| Ok((name.as_str(), member(object, name, ty)?)));
            Value::Struct(fields.collect::<Result<_>>()?)
        }
        (Json::String(text), Type::Boolean) => {
            text.to_ascii_lowercase().parse::<bool>().ok().into()
        }
        (Json::String(text), _) => cast(text.as_str().into(), ty)?,
        (Json::Number(number), _)
            if ty.is_integer() && number.as_f64().is_some_and(|n| n.fract() != 0.0) =>
        {
            Value::Null
        }
        (Json::Number(_), Type::Boolean) => Value::Null,
        (Json::Array(_) | Json::Object(_), Type::Boolean) => Value::Null,
        (other, _) => cast(other.to_string().into(), ty)?,
    };
    if value.is_null() {
        let start: String = json.to_string().chars().take(60).collect();
        return Err(Error::invalid(format!("{start} is not of type {ty}")));
    }
    Ok(value)
}
