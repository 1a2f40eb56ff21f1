//! Parameters: their defaults, and the values that people give in their place.

use indexmap::IndexMap;
use serde_json::Value;

pub type Params = IndexMap<String, Value>;

pub(crate) fn typed_like(default: &Value, text: &str) -> Result<Value, &'static str> {
    let json = serde_json::from_str::<Value>(text).ok();
    Ok(match default {
        Value::Bool(_) => text.to_lowercase().parse::<bool>().or(Err("true or false"))?.into(),
        // `007` is not JSON, so it stays as it was typed.
        Value::Number(_) => json.filter(Value::is_number).unwrap_or_else(|| text.into()),
        Value::Array(items) => json.filter(Value::is_array).unwrap_or_else(|| {
            let like = items.first().filter(|item| item.is_number()).unwrap_or(&Value::Null);
            let parts = text.split(',').map(str::trim).filter(|part| !part.is_empty());
            parts.filter_map(|part| typed_like(like, part).ok()).collect()
        }),
        Value::Object(_) => json.filter(Value::is_object).ok_or("a JSON object")?,
        Value::Null | Value::String(_) => text.into(),
    })
}

/// A value as programs get it in their environment: text as it is, and the rest as JSON.
pub fn param_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        // JSON would write 0.0000001 as 1e-7, which a template does not.
        Value::Number(number) if number.is_f64() => {
            minijinja::Value::from(number.as_f64()).to_string()
        }
        _ => value.to_string(),
    }
}

/// The variable in which programs find a parameter.
pub fn param_variable(name: &str) -> String {
    format!("HOWDAH_PARAM_{}", name.to_uppercase())
}
