//! Hive's `OpenCSVSerde`: every value is a string, and a row is one line.

use std::sync::Arc;

use howdah_common::{Error, Result};
use howdah_hiveql::quote_text;
use serde::{Deserialize, Serialize};

use crate::{
    import::lines::read_table,
    storage::{
        CallerStore, Emit, FileEncoder, FileSplit, LateValues, PieceReader, Projection,
        SerdeProperties, StorageKind, TableStorage, line_encoder, unknown_property,
    },
    types::ColumnList,
    value::Value,
};

pub const STORAGE: StorageKind = StorageKind {
    key: "quoted",
    stored_as: &[],
    serde: "opencsvserde",
    serde_package: None,
    file_suffix: "",
    has_only_strings: true,
    keeps_field_case: false,
    late_values: LateValues::Null,
    from_properties: |properties| Ok(Arc::new(Quoting::from_properties(properties)?)),
    from_settings: |settings| Ok(Arc::new(serde_json::from_value::<Quoting>(settings)?)),
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Quoting {
    separator: char,
    quote: char,
    /// Where this is `"`, as by default, Hive writes with it and reads with a backslash.
    escape: char,
}

impl PieceReader for Quoting {
    fn read(
        &self,
        files: &CallerStore,
        piece: &FileSplit,
        projection: &Projection,
        emit: Emit,
    ) -> Result<()> {
        read_table(files, piece, projection, emit, |line, rows| {
            let fields = self.split(line).unwrap_or_default();
            for ((at, _, _), builder) in projection.columns().zip(&mut rows.builders) {
                builder.push(&fields.get(at).map(String::as_str).into());
            }
            rows.end_row(line.len())
        })
    }

    fn splits(&self) -> bool {
        true
    }
}

impl TableStorage for Quoting {
    fn clause(&self) -> String {
        let character = |c: char| quote_text(&c.to_string());
        format!(
            "ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.OpenCSVSerde'\n\
             WITH SERDEPROPERTIES ('separatorChar'={}, 'quoteChar'={}, 'escapeChar'={})",
            character(self.separator),
            character(self.quote),
            character(self.escape)
        )
    }

    fn encoder(&self, _: &ColumnList) -> Result<Box<dyn FileEncoder>> {
        let quoting = self.clone();
        Ok(line_encoder(move |values, out| {
            quoting.write_row(values, out);
            Ok(())
        }))
    }

    fn settings(&self) -> serde_json::Value {
        serde_json::json!(self)
    }
}

impl Quoting {
    fn from_properties(properties: &SerdeProperties) -> Result<Self> {
        let mut quoting = Self { separator: ',', quote: '"', escape: '"' };
        for (key, value) in properties {
            let slot = match key.as_str() {
                "separatorChar" => &mut quoting.separator,
                "quoteChar" => &mut quoting.quote,
                "escapeChar" => &mut quoting.escape,
                "serialization.format" => continue,
                _ => return Err(unknown_property(key)),
            };
            *slot =
                value.chars().next().ok_or_else(|| Error::invalid(format!("`{key}` is empty")))?;
        }
        Ok(quoting)
    }

    /// A field whose quote is never closed is left out, and so NULL.
    fn split(&self, line: &str) -> Option<Vec<String>> {
        let escape = if self.escape == '"' { '\\' } else { self.escape };
        let chars: Vec<char> = line.chars().collect();
        let mut fields = Vec::new();
        let mut field = String::new();
        let mut quoted = false;
        let mut started = false;
        let mut at = 0;
        while let Some(&c) = chars.get(at) {
            let next = chars.get(at + 1).copied();
            let escapes = c == escape && next == Some(escape)
                || (c == escape || c == self.quote) && next == Some(self.quote);
            if escapes && (quoted || started) {
                field.extend(next);
                at += 1;
            } else if c == self.quote {
                let within = at > 2
                    && chars[at - 1] != self.separator
                    && next.is_some_and(|next| next != self.separator);
                if within && !field.is_empty() && field.trim().is_empty() {
                    field.clear();
                } else if within {
                    field.push(c);
                }
                quoted = !quoted;
                started = !started;
            } else if c == self.separator && !quoted {
                fields.push(std::mem::take(&mut field));
                started = false;
            } else if c != escape {
                field.push(c);
                started = true;
            }
            at += 1;
        }
        fields.extend((!quoted).then_some(field));
        (!line.is_empty()).then_some(fields)
    }

    fn write_row(&self, values: &[Value], out: &mut String) {
        for (position, value) in values.iter().enumerate() {
            if position > 0 {
                out.push(self.separator);
            }
            if value.is_null() {
                continue;
            }
            out.push(self.quote);
            for c in value.to_string().chars() {
                if c == self.quote || c == self.escape {
                    out.push(self.escape);
                }
                out.push(c);
            }
            out.push(self.quote);
        }
    }
}
