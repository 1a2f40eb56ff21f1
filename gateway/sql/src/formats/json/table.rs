//! Hive's JSON tables. Keys match columns in any letter case, and a value of the wrong type fails.

use std::{cell::OnceCell, collections::HashMap, fmt::Write, sync::Arc};

use howdah_common::{Error, Result};
use serde_json::{Map, Value as Json};

use crate::{
    import::lines::read_table,
    storage::{
        CallerStore, Emit, FileEncoder, FileSplit, LateValues, PieceReader, Projection, RowBuffer,
        StorageKind, TableStorage, line_encoder, without_properties,
    },
    types::{ColumnList, Type},
    value::{self, Value, cast},
};

pub const STORAGE: StorageKind = StorageKind {
    key: "jsonl",
    stored_as: &["jsonfile"],
    serde: "jsonserde",
    serde_package: Some("org.apache."),
    file_suffix: "",
    has_only_strings: false,
    keeps_field_case: false,
    late_values: LateValues::Null,
    from_properties: |properties| without_properties(JsonTable, properties),
    from_settings: |_| Ok(Arc::new(JsonTable)),
};

struct JsonTable;

impl PieceReader for JsonTable {
    fn read(
        &self,
        files: &CallerStore,
        piece: &FileSplit,
        projection: &Projection,
        emit: Emit,
    ) -> Result<()> {
        read_table(files, piece, projection, emit, |line, rows| push_line(line, projection, rows))
    }

    fn splits(&self) -> bool {
        true
    }
}

impl TableStorage for JsonTable {
    fn clause(&self) -> String {
        "STORED AS JSONFILE".into()
    }

    fn encoder(&self, columns: &ColumnList) -> Result<Box<dyn FileEncoder>> {
        let names: Vec<_> = columns.iter().map(|(name, _)| name.clone()).collect();
        Ok(line_encoder(move |values, out| {
            let members = names.iter().map(String::as_str).zip(values.iter().cloned());
            let value = &Value::Struct(members.collect());
            write!(out, "{}", value::Json { value, quote_keys: true }).map_err(Error::internal)
        }))
    }
}

fn parse_object(line: &str) -> Result<Map<String, Json>> {
    serde_json::from_str(line).map_err(|cause| {
        let start: String = line.chars().take(60).collect();
        Error::invalid(format!("`{start}` is not a JSON object ({cause})"))
            .hint("JSON Lines has one whole object on each line")
            .caused_by(cause)
    })
}

fn push_line(line: &str, projection: &Projection, rows: &mut RowBuffer) -> Result<()> {
    if line.trim().is_empty() {
        return Ok(());
    }
    let object = parse_object(line)?;
    let members = Members::of(&object);
    for ((_, name, ty), builder) in projection.columns().zip(&mut rows.builders) {
        builder.push(&members.get(name, ty)?);
    }
    rows.end_row(line.len())
}

struct Members<'a> {
    object: &'a Map<String, Json>,
    /// Made once a name is missed.
    in_lower_case: OnceCell<HashMap<String, &'a Json>>,
}

impl<'a> Members<'a> {
    fn of(object: &'a Map<String, Json>) -> Self {
        Self { object, in_lower_case: OnceCell::new() }
    }

    fn get(&self, name: &str, ty: &'a Type) -> Result<Value<'a>> {
        // Of keys that differ only in case, the first counts.
        let lowered =
            || self.object.iter().rev().map(|(key, json)| (key.to_lowercase(), json)).collect();
        let in_any_case = || self.in_lower_case.get_or_init(lowered).get(name).copied();
        let json = self.object.get(name).or_else(in_any_case).unwrap_or(&Json::Null);
        convert(json, ty).map_err(|error| error.context(format!("`{name}`")))
    }
}

fn convert<'a>(json: &'a Json, ty: &'a Type) -> Result<Value<'a>> {
    let value = match (json, ty) {
        (Json::Null, _) => return Ok(Value::Null),
        (Json::Array(items), Type::Array(item)) => {
            Value::Array(items.iter().map(|json| convert(json, item)).collect::<Result<_>>()?)
        }
        (Json::Object(object), Type::Map(key, value)) => {
            let entries = object
                .iter()
                .map(|(name, json)| Ok((cast(name.as_str().into(), key)?, convert(json, value)?)));
            Value::Map(entries.collect::<Result<_>>()?)
        }
        (Json::Object(object), Type::Struct(fields)) => {
            let members = Members::of(object);
            let fields =
                fields.iter().map(|(name, ty)| Ok((name.as_str(), members.get(name, ty)?)));
            Value::Struct(fields.collect::<Result<_>>()?)
        }
        (Json::String(text), Type::Boolean) => {
            text.to_ascii_lowercase().parse::<bool>().ok().into()
        }
        (Json::String(text), _) => cast(text.as_str().into(), ty)?,
        (Json::Number(number), _)
            if ty.is_integer() && number.as_f64().is_some_and(|n| n.fract() != 0.0) =>
        {
            Value::Null
        }
        (Json::Number(_), Type::Boolean) => Value::Null,
        (Json::Array(_) | Json::Object(_), Type::Boolean) => Value::Null,
        (other, _) => cast(other.to_string().into(), ty)?,
    };
    if value.is_null() {
        let start: String = json.to_string().chars().take(60).collect();
        return Err(Error::invalid(format!("{start} is not of type {ty}")));
    }
    Ok(value)
}
