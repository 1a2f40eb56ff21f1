//! Text that may be meant as a number, or as a yes or a no.
//!
//! What a step hands on is often such text. A template that computes with it fails if it would give
//! something else for what the text spells.

use std::sync::LazyLock;

use howdah_common::{Error, Result};
use regex::Regex;
use serde_json::{Number, Value};

use crate::param_text;

pub(crate) const HANDED_ON: &str =
    "add `| int` or `| float` to it, or compare it with text, as in `== 'yes'`";

/// A name that is compared with a string, or looked for in a list.
static BESIDE_TEXT: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let text = r"(?:params|vars|steps|run|item)\b";
    let before = format!(r#"(\w+)\s*(?:[=!]=|\s(?:not\s+)?in\s)\s*(?:['"]|[\[(]\s*['"]|{text})"#);
    Regex::new(&format!(r#"{before}|['"]\s*(?:[=!]=|\sin\s)\s*[\w.]*\.(\w+)"#)).ok()
});

pub(crate) fn as_number(text: &str) -> Option<Value> {
    text.parse::<Number>().ok().map(Value::from)
}

pub(crate) fn as_yes_or_no(text: &str) -> Option<Value> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "y" | "on" => Some(true.into()),
        "false" | "no" | "n" | "off" => Some(false.into()),
        _ => None,
    }
}

pub(crate) fn reread(value: &mut Value, read: fn(&str) -> Option<Value>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| reread(item, read)),
        Value::Object(keys) => keys.values_mut().for_each(|item| reread(item, read)),
        _ => {
            if let Some(meant) = value.as_str().and_then(read) {
                *value = meant;
            }
        }
    }
}

/// `parts` are what `render` gives for `context`: each piece of text, and each value.
pub(super) fn check_one_meaning(
    template: &str,
    context: &Value,
    more_roots: &[&str],
    parts: &[&str],
    render: impl Fn(&Value) -> Option<Vec<String>>,
) -> Result<()> {
    let found = BESIDE_TEXT.iter().flat_map(|beside| beside.captures_iter(template));
    let as_text: Vec<_> = found.filter_map(|it| Some(it.get(1).or(it.get(2))?.as_str())).collect();
    let mut meant = context.clone();
    let mut spelt = Vec::new();
    for (name, value) in
        values_under(&mut meant, more_roots).filter(|(name, _)| !as_text.contains(&name.as_str()))
    {
        let Some(text) = value.as_str().filter(|_| template.contains(name.as_str())) else {
            continue;
        };
        if let Some(other) = as_number(text).or_else(|| as_yes_or_no(text)) {
            spelt.push((name.clone(), text.to_owned(), param_text(&other)));
            *value = other;
        }
    }
    let Some(other_parts) = (!spelt.is_empty()).then(|| render(&meant)).flatten() else {
        return Ok(());
    };
    // One that is only printed may be spelt in another way, as `no` is.
    let is_same = |(own, other): (&&str, &String)| {
        own == other || spelt.iter().any(|(_, text, shown)| text != shown && own.contains(text))
    };
    if parts.len() == other_parts.len() && parts.iter().zip(&other_parts).all(is_same) {
        return Ok(());
    }
    let values: Vec<_> = spelt.iter().map(|(name, text, _)| format!("`{name}` ({text})")).collect();
    let values = values.join(" or ");
    Err(Error::invalid(format!(
        "the result depends on whether {values} is text, as it is, or what it spells"
    ))
    .hint(format!("{HANDED_ON}; `| string` keeps it text")))
}

/// A context's outputs and values of first rows, and those under `roots`, by their last names.
pub(super) fn values_under<'a>(
    context: &'a mut Value,
    roots: &[&str],
) -> impl Iterator<Item = (&'a String, &'a mut Value)> + use<'a> {
    let mut values = Vec::new();
    for (root, value) in context.as_object_mut().into_iter().flatten() {
        match (root.as_str(), value) {
            ("steps", Value::Object(steps)) => {
                let facts = steps.values_mut().filter_map(Value::as_object_mut).flatten();
                let named =
                    facts.filter(|(source, _)| matches!(source.as_str(), "outputs" | "first"));
                values.extend(named.filter_map(|(_, values)| values.as_object_mut()).flatten());
            }
            (other, _) if !roots.contains(&other) => {}
            ("item", item) => values.push((root, item)),
            (_, named) => values.extend(named.as_object_mut().into_iter().flatten()),
        }
    }
    values.into_iter()
}
