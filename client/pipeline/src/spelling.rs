//! Keeps numbers as they were written where the file takes them as text, so that `3.10` is not
//! written back as `3.1`.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::Value;

/// Below these keys a number is a number.
const TYPED_KEYS: [&str; 4] = ["params", "for_each", "mappings", "settings"];

/// Reads a value's YAML a second time, and turns each number that was spelt otherwise into its text.
pub(crate) struct Respell<'a>(pub &'a mut Value);

impl<'de> DeserializeSeed<'de> for Respell<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, yaml: D) -> Result<(), D::Error> {
        match self.0 {
            Value::Number(number) => {
                let printed = number.to_string();
                let written = String::deserialize(yaml)?;
                if written != printed {
                    *self.0 = written.into();
                }
                Ok(())
            }
            Value::Array(_) | Value::Object(_) => yaml.deserialize_any(self),
            _ => {
                IgnoredAny::deserialize(yaml)?;
                Ok(())
            }
        }
    }
}

impl<'de> Visitor<'de> for Respell<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list or a map")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        for item in self.0.as_array_mut().into_iter().flatten() {
            items.next_element_seed(Respell(item))?;
        }
        items.next_element::<IgnoredAny>()?;
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while let Some(key) = entries.next_key::<String>()? {
            match self.0.get_mut(&key).filter(|_| !TYPED_KEYS.contains(&key.as_str())) {
                Some(value) => entries.next_value_seed(Respell(value))?,
                None => _ = entries.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }
}
