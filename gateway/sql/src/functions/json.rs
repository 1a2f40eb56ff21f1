//! Picks values out of JSON text.

use howdah_common::Result;
use serde::Deserialize;
use serde_json::Value as Json;

use super::{
    scalar::{Function, apply, function},
    typed::Typed,
};
use crate::{error::unsupported, types::Type, value::Value};

pub const FUNCTIONS: &[Function] = &[function("get_json_object(string, string) string", |row| {
    printed(parse(row.text(0))?.and_then(|root| follow(root, row.text(1))))
})];

/// One column of `json_tuple`.
pub fn member(text: Typed, key: Typed) -> Typed {
    apply("json_tuple", vec![text, key], Type::String, |row| {
        let member = |mut root: Json| root.get_mut(row.text(1)).map(Json::take);
        printed(parse(row.text(0))?.and_then(member))
    })
}

/// What follows the first value is ignored.
fn parse(text: &str) -> Result<Option<Json>> {
    match Json::deserialize(&mut serde_json::Deserializer::from_str(text)) {
        Ok(root) => Ok(Some(root).filter(|root| root.is_object() || root.is_array())),
        Err(cause) if is_tolerated_by_hive(&cause) => {
            Err(unsupported(format!("JSON that is not strictly valid ({cause})")).caused_by(cause))
        }
        Err(_) => Ok(None),
    }
}

/// The library tells its faults of syntax apart only in words.
fn is_tolerated_by_hive(fault: &serde_json::Error) -> bool {
    let said = fault.to_string();
    ["escape", "control character", "out of range", "recursion"].iter().any(|it| said.contains(it))
}

/// Hive passes over whatever in a step is neither its key nor an index.
fn follow(mut found: Json, path: &str) -> Option<Json> {
    let steps = match path.strip_prefix('$')? {
        "" => return Some(found),
        rest if rest.starts_with('[') => rest,
        rest => rest.strip_prefix('.')?,
    };
    if steps.starts_with('[') != found.is_array() {
        return None;
    }
    for (at, step) in steps.split('.').enumerate() {
        if at > 0 || !step.starts_with('[') {
            found = take(found, key_of(step)?)?;
        }
        found = pick(found, step)?;
    }
    Some(found)
}

fn key_of(step: &str) -> Option<&str> {
    let belongs =
        |c: char| c.is_ascii_alphanumeric() || c.is_ascii_whitespace() || "_-:".contains(c);
    step.split(|c| !belongs(c)).next().filter(|key| !key.is_empty())
}

/// An object's member, or that member of each object in an array.
fn take(json: Json, key: &str) -> Option<Json> {
    match json {
        Json::Object(mut object) => object.remove(key),
        Json::Array(items) => {
            let members =
                items.into_iter().filter_map(|mut item| item.get_mut(key).map(Json::take));
            let members: Vec<_> =
                members.filter(|member| !member.is_null()).flat_map(spread).collect();
            (!members.is_empty()).then_some(Json::Array(members))
        }
        _ => None,
    }
}

fn spread(json: Json) -> Vec<Json> {
    if let Json::Array(items) = json { items } else { vec![json] }
}

/// Applies each `[0]` or `[*]` of a step.
fn pick(json: Json, step: &str) -> Option<Json> {
    let mut picked = vec![json];
    for (index, _) in step.split('[').skip(1).filter_map(|rest| rest.split_once(']')) {
        let is_number = !index.is_empty() && index.bytes().all(|byte| byte.is_ascii_digit());
        if !is_number && index != "*" {
            continue;
        }
        let arrays = picked.into_iter().filter(Json::is_array).map(spread);
        picked = if is_number {
            let at = index.parse().ok()?;
            arrays.filter_map(|items| items.into_iter().nth(at)).collect()
        } else {
            arrays.flatten().collect()
        };
    }
    if picked.len() > 1 { Some(Json::Array(picked)) } else { picked.pop() }
}

fn printed(json: Option<Json>) -> Result<Value<'static>> {
    Ok(match json {
        None | Some(Json::Null) => Value::Null,
        Some(Json::String(text)) => text.into(),
        Some(other) => as_java_writes(&other)?.into(),
    })
}

fn as_java_writes(json: &Json) -> Result<String> {
    let joined = |parts: Result<Vec<String>>| parts.map(|parts| parts.join(","));
    Ok(match json {
        Json::Number(number) if number.is_f64() => match number.as_f64() {
            // Hive keeps every digit of so long an integer, and the parser has lost them.
            Some(huge) if huge.abs() >= i64::MAX as f64 => {
                return Err(unsupported(format!("a number in JSON as large as {number}")));
            }
            other => Value::from(other).to_string(),
        },
        Json::Array(items) => format!("[{}]", joined(items.iter().map(as_java_writes).collect())?),
        Json::Object(object) => {
            let member = |(key, value): (&String, _)| {
                Ok(format!("{}:{}", Json::from(key.as_str()), as_java_writes(value)?))
            };
            format!("{{{}}}", joined(object.iter().map(member).collect())?)
        }
        other => other.to_string(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_only_hive_parses_is_refused_and_other_faults_are_null() {
        for tolerated in [r#"["\q"]"#, "[\"\t\"]", "[1e999]", &"[".repeat(200)] {
            assert!(parse(tolerated).is_err(), "{tolerated}");
        }
        for broken in ["", "[1,", "{a:1}", "[1 2]"] {
            assert_eq!(parse(broken), Ok(None), "{broken}");
        }
    }
}
