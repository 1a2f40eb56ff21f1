//! Finds a format's module by any of its names: on the list, in a statement, or in the catalog.

use std::sync::Arc;

use howdah_common::{Error, Format, Result};
use serde::{Deserialize, Deserializer, de};
use serde_json::Value as Json;

use super::{
    parquet,
    row_format::RowFormat,
    text::{self, Delimiters},
};
use crate::{
    error::unsupported,
    storage::{SerdeProperties, StorageKind, TableFormat},
};

macro_rules! define_row_format {
    ($($(#[$doc:meta])* $name:ident in $module:ident $facts:tt)*) => {
        /// Files that show no format are text.
        pub fn row_format(format: Format) -> &'static dyn RowFormat {
            match format {
                $(Format::$name => &super::$module::$name,)*
                Format::Auto => &text::Text,
            }
        }
    };
}

howdah_common::with_formats!(define_row_format);

fn find_kind(is_wanted: impl Fn(&StorageKind) -> bool) -> Option<(Format, &'static StorageKind)> {
    Format::LISTED.iter().find_map(|&format| {
        let kind = row_format(format).storage_kinds().iter().find(|kind| is_wanted(kind))?;
        Some((format, kind))
    })
}

/// In lower case, and without its package.
fn class_name(class: &str) -> String {
    class.rsplit('.').next().unwrap_or(class).to_lowercase()
}

impl TableFormat {
    /// What a table is when it names no format.
    pub fn text() -> Self {
        Self::delimited(Delimiters::default())
    }

    pub fn delimited(delimiters: Delimiters) -> Self {
        Self::new(Format::Text, &text::STORAGE, Arc::new(delimiters))
    }

    /// What results are written in.
    pub fn parquet() -> Self {
        Self::new(Format::Parquet, &parquet::STORAGE, Arc::new(parquet::Parquet))
    }

    /// `STORED AS name`, or `STORED AS INPUTFORMAT 'name'`.
    pub fn stored_as(name: &str) -> Result<Self> {
        let name = class_name(name);
        let (format, kind) = find_kind(|kind| kind.stored_as.contains(&name.as_str()))
            .ok_or_else(|| unsupported(format!("tables stored as {}", name.to_uppercase())))?;
        Ok(Self::new(format, kind, (kind.from_properties)(&SerdeProperties::new())?))
    }

    /// `ROW FORMAT SERDE 'class' WITH SERDEPROPERTIES (…)`.
    pub fn with_serde(class: &str, properties: &SerdeProperties) -> Result<Self> {
        let name = class_name(class);
        let is_named = |kind: &StorageKind| {
            kind.serde == name && kind.serde_package.is_none_or(|start| class.starts_with(start))
        };
        let (format, kind) =
            find_kind(is_named).ok_or_else(|| unsupported(format!("the SerDe {class}")))?;
        Ok(Self::new(format, kind, (kind.from_properties)(properties)?))
    }

    /// A table that is stored as `self`, and has the `ROW FORMAT` `rows`. Only a text file leaves
    /// the choice to that.
    pub fn with_row_format(self, rows: Option<Self>) -> Result<Self> {
        match rows.filter(|_| self == Self::text()) {
            Some(rows) if rows.is_text() => Ok(rows),
            Some(_) => Err(Error::invalid("this SerDe does not read text files")),
            None => Ok(self),
        }
    }

    fn from_catalog(stored: Json) -> Result<Self> {
        let entry = match stored {
            Json::String(key) => Some((key, Json::Null)),
            Json::Object(object) if object.len() == 1 => object.into_iter().next(),
            _ => None,
        };
        let (key, settings) =
            entry.ok_or_else(|| Error::invalid("a table's format has no name"))?;
        let (format, kind) = find_kind(|kind| kind.key == key)
            .ok_or_else(|| Error::invalid(format!("`{key}` is not a table's format")))?;
        Ok(Self::new(format, kind, (kind.from_settings)(settings)?))
    }
}

impl<'de> Deserialize<'de> for TableFormat {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_catalog(Json::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
