//! Parameters: their defaults, and the values that people give in their place.

use howdah_common::{Error, Result};
use indexmap::IndexMap;
use serde_json::Value;

use crate::{Pipeline, did_you_mean};

pub type Params = IndexMap<String, Value>;

impl Pipeline {
    /// The defaults, overlaid with `given`. Text takes the type of the default that it replaces.
    ///
    /// It takes all that any release has stored. New values pass [`Self::check_params`] first.
    pub fn params_with(&self, given: &Params) -> Result<Params> {
        let mut params = self.file.params.clone();
        for (name, value) in given {
            let Some(default) = self.file.params.get(name) else {
                let message = format!("pipeline `{}` has no parameter `{name}`", self.name());
                return Err(Error::invalid(message)
                    .hint(did_you_mean(name, self.file.params.keys().map(String::as_str))));
            };
            let value = match value {
                Value::String(text) => typed_like(default, text).map_err(|wanted| {
                    Error::invalid(format!("parameter `{name}` takes {wanted}, not `{text}`"))
                })?,
                typed => typed.clone(),
            };
            params.insert(name.clone(), value);
        }
        Ok(params)
    }
}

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
