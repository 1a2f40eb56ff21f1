//! The names of partitions, which are those of their folders: `year=2024/city=New York`.

use std::collections::BTreeMap;

use howdah_common::{Error, Result, StorePath};
use percent_encoding::percent_decode_str;

use super::column::TableColumn;
use crate::value::{Value, cast};

/// Columns and their values. One with no value is dynamic.
pub type PartitionSpec = Vec<(String, Option<String>)>;

/// Their folders, by their names.
pub type Partitions = BTreeMap<String, StorePath>;

/// Holds the rows whose value is NULL or empty.
pub const DEFAULT: &str = "__HIVE_DEFAULT_PARTITION__";

fn escaped(text: &str) -> String {
    let escape = |c: char| {
        if c.is_ascii_control() || "\"#%'*/:=?\\{[]^".contains(c) {
            format!("%{:02X}", u32::from(c))
        } else {
            c.into()
        }
    };
    text.chars().map(escape).collect()
}

/// One level of a name.
pub fn level(column: &TableColumn, value: &Value) -> String {
    let text = Some(value.to_string()).filter(|text| !value.is_null() && !text.is_empty());
    format!("{}={}", escaped(&column.name), escaped(text.as_deref().unwrap_or(DEFAULT)))
}

pub fn values(name: &str) -> impl Iterator<Item = String> {
    let value = |level: &str| {
        let (_, value) = level.split_once('=').unwrap_or_default();
        percent_decode_str(value).decode_utf8_lossy().into_owned()
    };
    name.split('/').map(value)
}

/// A value as a statement or a folder spells it.
pub fn parse<'a>(column: &'a TableColumn, text: &'a str) -> Result<Value<'a>> {
    match cast(text.into(), &column.ty)? {
        _ if text == DEFAULT => Ok(Value::Null),
        value if value.is_null() || text.is_empty() => {
            let TableColumn { name, ty, .. } = column;
            Err(Error::invalid(format!(
                "'{text}' is not a value for the partition column `{name}` {ty}"
            )))
        }
        value => Ok(value),
    }
}
