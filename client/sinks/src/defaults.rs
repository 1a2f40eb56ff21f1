//! `[sinks]` of `howdah.toml`: the connection of each sink that names none.

use std::{collections::BTreeMap, fmt, sync::LazyLock};

use serde::{
    Deserialize, Deserializer,
    de::{self, MapAccess, Visitor},
};

use crate::drivers::DRIVERS;

/// The kinds that some connection can serve, in the order of their drivers.
pub(crate) static CONNECTABLE_KINDS: LazyLock<Vec<&'static str>> = LazyLock::new(|| {
    let mut kinds = Vec::new();
    for driver in DRIVERS {
        if driver.remote().is_some() && !kinds.contains(&driver.kind) {
            kinds.push(driver.kind);
        }
    }
    kinds
});

#[derive(Clone, Debug, Default)]
pub struct DefaultConnections(BTreeMap<&'static str, String>);

impl DefaultConnections {
    pub(crate) fn of(&self, kind: &str) -> Option<&str> {
        self.0.get(kind).map(String::as_str)
    }
}

/// It reads as a struct would that had a field for each of [`CONNECTABLE_KINDS`].
impl<'de> Deserialize<'de> for DefaultConnections {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(DefaultsVisitor)
    }
}

struct DefaultsVisitor;

impl<'de> Visitor<'de> for DefaultsVisitor {
    type Value = DefaultConnections;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("struct DefaultConnections")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut entries: M) -> Result<Self::Value, M::Error> {
        let mut connections = BTreeMap::new();
        while let Some((ConnectableKind(kind), connection)) = entries.next_entry()? {
            connections.insert(kind, connection);
        }
        Ok(DefaultConnections(connections))
    }
}

struct ConnectableKind(&'static str);

impl<'de> Deserialize<'de> for ConnectableKind {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        let kinds: &'static [&'static str] = &CONNECTABLE_KINDS;
        let known = kinds.iter().find(|kind| **kind == name);
        known.map(|kind| Self(kind)).ok_or_else(|| de::Error::unknown_field(&name, kinds))
    }
}
