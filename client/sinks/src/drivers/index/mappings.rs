//! OpenSearch mappings, made from the columns so that nothing depends on which row comes first.

use howdah_common::{Column, ColumnType, Result};
use howdah_pipeline::IndexDestination;
use serde_json::{Map, Value, json};

use crate::columns::text_columns;

/// The longest string that always fits in Lucene's 32,766-byte terms.
const LONGEST_KEYWORD: u32 = 8191;

/// A field that the user maps replaces ours, and their other keys are kept as given.
pub(super) fn mappings(index: &IndexDestination, columns: &[Column]) -> Result<Value> {
    let mut fields = properties(columns);
    for at in text_columns(columns, &index.text)? {
        fields.insert(columns[at].name.clone(), json!({ "type": "text" }));
    }
    let mut mappings = index.mappings.clone();
    if let Some(Value::Object(given)) = mappings.remove("properties") {
        fields.extend(given);
    }
    mappings.insert("properties".into(), fields.into());
    Ok(mappings.into())
}

fn properties(columns: &[Column]) -> Map<String, Value> {
    columns.iter().map(|column| (column.name.clone(), field(&column.column_type))).collect()
}

fn field(column_type: &ColumnType) -> Value {
    use ColumnType as T;
    match column_type {
        T::Boolean => json!({ "type": "boolean" }),
        T::TinyInt | T::SmallInt | T::Int => json!({ "type": "integer" }),
        T::BigInt => json!({ "type": "long" }),
        // NaN and the infinities cannot be indexed, but stay in the document.
        T::Float | T::Double | T::Decimal { .. } => {
            json!({ "type": "double", "ignore_malformed": true })
        }
        T::String | T::Binary => json!({ "type": "keyword", "ignore_above": LONGEST_KEYWORD }),
        T::Date | T::Timestamp => json!({ "type": "date" }),
        T::Array(item) => field(item),
        // Each distinct key would otherwise become a field.
        T::Map(..) => json!({ "type": "object", "enabled": false }),
        T::Struct(fields) => json!({ "properties": properties(fields) }),
    }
}
