//! `schedule.after`: the pipelines whose success starts this one.

use std::fmt;

use schemars::JsonSchema;
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{
        self, MapAccess, SeqAccess, Visitor,
        value::{MapAccessDeserializer, SeqAccessDeserializer},
    },
};

use crate::List;

/// A name or a list is short for `all`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(remote = "Self", default, deny_unknown_fields)]
#[schemars(transform = or_names, extend("x-main" = "all"))]
pub struct After {
    /// A run starts once all of these have succeeded for its period.
    pub all: List<String>,
    /// A run starts when any of these succeeds, for the same slot.
    pub any: List<String>,
}

impl After {
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.all.iter().chain(self.any.iter())
    }

    pub fn is_empty(&self) -> bool {
        self.names().next().is_none()
    }

    /// Whether one pipeline's success is not enough.
    pub fn joins(&self) -> bool {
        self.all.len() > 1
    }
}

fn or_names(schema: &mut schemars::Schema) {
    schema.insert("type".into(), serde_json::json!(["object", "string", "array"]));
    schema.insert("items".into(), serde_json::json!({ "type": "string" }));
}

impl Serialize for After {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for After {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AfterVisitor)
    }
}

struct AfterVisitor;

impl<'de> Visitor<'de> for AfterVisitor {
    type Value = After;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a pipeline's name, a list of them, or a map with `any`")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<After, E> {
        Ok(After { all: List(vec![name.into()]), ..After::default() })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, names: A) -> Result<After, A::Error> {
        let names = Vec::deserialize(SeqAccessDeserializer::new(names))?;
        Ok(After { all: List(names), ..After::default() })
    }

    fn visit_map<A: MapAccess<'de>>(self, keys: A) -> Result<After, A::Error> {
        After::deserialize(MapAccessDeserializer::new(keys))
    }
}
