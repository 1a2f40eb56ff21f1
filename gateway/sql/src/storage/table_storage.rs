//! What a format must answer to hold a table of the catalog. Such a table is read as Hive reads it.

use std::{collections::BTreeMap, sync::Arc};

use howdah_common::{Error, Result};
use serde_json::Value as Json;

use super::{encoder::FileEncoder, piece::PieceReader};
use crate::{error::unsupported, types::ColumnList};

pub type SerdeProperties = BTreeMap<String, String>;

/// One of Hive's SerDes: its names, its habits, and how to set it up for a table.
pub struct StorageKind {
    /// Its name in the catalog's files, which must never change.
    pub key: &'static str,
    /// The words after `STORED AS`, and its `INPUTFORMAT` class without a package. In lower case.
    pub stored_as: &'static [&'static str],
    /// The SerDe's class without its package, in lower case.
    pub serde: &'static str,
    /// What that package starts with, where others have a class of the same name.
    pub serde_package: Option<&'static str>,
    /// Of the files that `INSERT` writes, with its dot.
    pub file_suffix: &'static str,
    /// Whether every column is a string, whatever the table declares.
    pub has_only_strings: bool,
    /// Whether Hive's reader gives struct fields' names as the table declares them.
    pub keeps_field_case: bool,
    pub late_values: LateValues,
    pub from_properties: fn(&SerdeProperties) -> Result<Arc<dyn TableStorage>>,
    /// Takes what [`TableStorage::settings`] gave.
    pub from_settings: fn(Json) -> Result<Arc<dyn TableStorage>>,
}

/// What becomes of a file's values for a column that was added after its partition was made.
#[derive(Clone, Copy, Debug)]
pub enum LateValues {
    Read,
    /// Hive reads them in some queries only.
    Refused,
    Null,
}

/// A SerDe with one table's settings.
pub trait TableStorage: PieceReader {
    /// What `SHOW CREATE TABLE` prints, which must make the same storage on either engine.
    fn clause(&self) -> String;

    /// Refuses, before a query is run, what `encoder` would.
    fn check_writable(&self) -> Result<()> {
        Ok(())
    }

    fn encoder(&self, columns: &ColumnList) -> Result<Box<dyn FileEncoder>>;

    /// What the catalog keeps besides the kind's key. Null if there is nothing.
    fn settings(&self) -> Json {
        Json::Null
    }

    /// The same with another spelling of NULL, if it has one.
    fn with_null_text(&self, _null: &str) -> Option<Arc<dyn TableStorage>> {
        None
    }
}

pub fn unknown_property(key: &str) -> Error {
    unsupported(format!("the SerDe property `{key}`"))
}

/// For a SerDe that takes no properties but the one that Hive adds by itself.
pub fn without_properties(
    storage: impl TableStorage + 'static,
    properties: &SerdeProperties,
) -> Result<Arc<dyn TableStorage>> {
    match properties.keys().find(|key| *key != "serialization.format") {
        Some(key) => Err(unknown_property(key)),
        None => Ok(Arc::new(storage)),
    }
}
