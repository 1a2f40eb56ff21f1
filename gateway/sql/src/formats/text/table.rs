//! Hive's text tables. Quotes are data. What a short row lacks is NULL, as is what does not parse.

use std::{borrow::Cow, fmt::Write, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use howdah_common::{Error, Result};
use howdah_hiveql::quote_text;
use serde::{Deserialize, Serialize};

use crate::{
    error::unsupported,
    import::lines::read_table,
    storage::{
        CallerStore, Emit, FileEncoder, FileSplit, LateValues, PieceReader, Projection,
        SerdeProperties, StorageKind, TableStorage, line_encoder, unknown_property,
    },
    types::{ColumnList, Type},
    value::{Builder, MapEntries, Value, cast, parse_day, parse_double, parse_integer, time},
};

pub const STORAGE: StorageKind = StorageKind {
    key: "delimited",
    stored_as: &["textfile", "textinputformat"],
    serde: "lazysimpleserde",
    serde_package: None,
    file_suffix: "",
    has_only_strings: false,
    keeps_field_case: false,
    late_values: LateValues::Null,
    from_properties: |properties| Ok(Arc::new(Delimiters::from_properties(properties)?)),
    from_settings: |settings| Ok(Arc::new(serde_json::from_value::<Delimiters>(settings)?)),
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Delimiters {
    /// ASCII bytes: between fields, between items, after map keys, and so on inwards.
    pub separators: [u8; 8],
    pub escape: Option<u8>,
    pub null: String,
}

impl Default for Delimiters {
    fn default() -> Self {
        Self { separators: [1, 2, 3, 4, 5, 6, 7, 8], escape: None, null: "\\N".into() }
    }
}

impl PieceReader for Delimiters {
    fn read(
        &self,
        files: &CallerStore,
        piece: &FileSplit,
        projection: &Projection,
        emit: Emit,
    ) -> Result<()> {
        let mut splitter = Splitter::new(projection);
        read_table(files, piece, projection, emit, |line, rows| {
            splitter.push_line(line, self, &mut rows.builders)?;
            rows.end_row(line.len())
        })
    }

    fn splits(&self) -> bool {
        true
    }
}

impl TableStorage for Delimiters {
    fn clause(&self) -> String {
        let byte = |byte: u8| format!("'\\{byte:03o}'");
        let [fields, items, keys, ..] = self.separators.map(byte);
        let escape = self.escape.map(|escape| format!(" ESCAPED BY {}", byte(escape)));
        format!(
            "ROW FORMAT DELIMITED\n  FIELDS TERMINATED BY {fields}{}\n  \
             COLLECTION ITEMS TERMINATED BY {items}\n  MAP KEYS TERMINATED BY {keys}\n  \
             NULL DEFINED AS {}",
            escape.unwrap_or_default(),
            quote_text(&self.null)
        )
    }

    fn encoder(&self, _: &ColumnList) -> Result<Box<dyn FileEncoder>> {
        let delimiters = self.clone();
        Ok(line_encoder(move |values, out| delimiters.write_all(values.iter(), 0, out)))
    }

    fn settings(&self) -> serde_json::Value {
        serde_json::json!(self)
    }

    fn with_null_text(&self, null: &str) -> Option<Arc<dyn TableStorage>> {
        Some(Arc::new(Self { null: null.into(), ..self.clone() }))
    }
}

/// Cuts lines into the wanted columns.
struct Splitter<'a> {
    wanted: Vec<(usize, &'a Type)>,
    /// Where each field ends, as far as the last wanted one.
    ends: Vec<usize>,
}

impl<'a> Splitter<'a> {
    fn new(projection: &'a Projection) -> Self {
        let wanted: Vec<_> = projection.columns().map(|(at, _, ty)| (at, ty)).collect();
        Self { ends: vec![0; wanted.iter().map(|(at, _)| at + 1).max().unwrap_or(0)], wanted }
    }

    fn push_line(
        &mut self,
        line: &str,
        delimiters: &Delimiters,
        builders: &mut [Builder],
    ) -> Result<()> {
        let found = self.find_ends(line, delimiters);
        for ((at, ty), builder) in self.wanted.iter().zip(builders) {
            if *at >= found {
                builder.push(&Value::Null);
                continue;
            }
            let field =
                &line[at.checked_sub(1).map_or(0, |before| self.ends[before] + 1)..self.ends[*at]];
            let plain = delimiters.escape.is_none() && field != delimiters.null;
            // The commonest types skip the general path, which costs twice as much.
            match (builder, ty) {
                (Builder::Text(builder), Type::String) if plain => builder.append_value(field),
                (Builder::Whole(builder), Type::BigInt) if plain => {
                    builder.append_option(parse_integer(field.as_bytes()))
                }
                (Builder::Whole(builder), Type::Int) if plain => {
                    builder.append_option(
                        parse_integer(field.as_bytes())
                            .filter(|value| i32::try_from(*value).is_ok()),
                    );
                }
                (Builder::Fractional(builder), Type::Double) if plain => {
                    builder.append_option(parse_double(field))
                }
                (Builder::Whole(builder), Type::Date) if plain => {
                    builder.append_option(parse_day(field).map(|day| day.to_epoch_days().into()))
                }
                (builder, ty) => builder.push(&delimiters.parse(field, ty, 1)?),
            }
        }
        Ok(())
    }

    /// Returns how many of the fields the line has.
    fn find_ends(&mut self, line: &str, delimiters: &Delimiters) -> usize {
        let mut found = 0;
        if delimiters.escape.is_some() {
            let mut start = 0;
            for (end, field) in self.ends.iter_mut().zip(delimiters.split(line, 0)) {
                *end = start + field.len();
                start = *end + 1;
                found += 1;
            }
            return found;
        }
        for (end, at) in self
            .ends
            .iter_mut()
            .zip(memchr::memchr_iter(delimiters.separators[0], line.as_bytes()).chain([line.len()]))
        {
            *end = at;
            found += 1;
        }
        found
    }
}

impl Delimiters {
    pub fn from_properties(properties: &SerdeProperties) -> Result<Self> {
        let mut delimiters = Self::default();
        for (key, value) in properties {
            // Hive reads a number as a byte's code, and else takes only the first character.
            let byte = || {
                let byte = value.parse().ok().or(value.bytes().next()).filter(u8::is_ascii);
                byte.ok_or_else(|| {
                    unsupported(format!("the delimiter `{value}`, which is not ASCII"))
                })
            };
            match key.as_str() {
                "serialization.format" if properties.contains_key("field.delim") => {}
                "field.delim" | "serialization.format" => delimiters.separators[0] = byte()?,
                "collection.delim" | "colelction.delim" => delimiters.separators[1] = byte()?,
                "mapkey.delim" => delimiters.separators[2] = byte()?,
                "escape.delim" => delimiters.escape = Some(byte()?),
                "serialization.null.format" => delimiters.null = value.clone(),
                "line.delim" if byte()? == b'\n' => {}
                "line.delim" => {
                    return Err(Error::invalid("lines can only be terminated by '\\n'"));
                }
                _ => return Err(unknown_property(key)),
            }
        }
        Ok(delimiters)
    }

    pub fn tabs() -> Self {
        let mut delimiters = Self::default();
        delimiters.separators[0] = b'\t';
        delimiters
    }

    fn separator(&self, level: usize) -> Result<char> {
        let separator = self.separators.get(level).copied().map(char::from);
        separator.ok_or_else(|| unsupported("text tables with types nested this deep"))
    }

    fn split<'a>(&self, text: &'a str, level: usize) -> impl Iterator<Item = &'a str> + use<'a> {
        let separator = char::from(self.separators[level]);
        let escape = self.escape.map(char::from);
        let mut escaped = false;
        text.split(move |c| {
            let splits = !escaped && c == separator;
            escaped = !escaped && Some(c) == escape;
            splits
        })
    }

    fn parse<'a>(&self, text: &'a str, ty: &'a Type, level: usize) -> Result<Value<'a>> {
        if text == self.null {
            return Ok(Value::Null);
        }
        if ty.is_nested() {
            self.separator(level + usize::from(matches!(ty, Type::Map(..))))?;
        }
        let items = || self.split(text, level).filter(|_| !text.is_empty());
        Ok(match ty {
            Type::Array(item) => Value::Array(
                items().map(|text| self.parse(text, item, level + 1)).collect::<Result<_>>()?,
            ),
            Type::Map(key_type, value_type) => {
                let mut entries = MapEntries::default();
                for entry in items() {
                    let key_text = self.split(entry, level + 1).next().unwrap_or(entry);
                    let key = self.parse(key_text, key_type, level + 2)?;
                    let value = entry
                        .get(key_text.len() + 1..)
                        .map(|text| self.parse(text, value_type, level + 2));
                    if !entries.has(&key) {
                        entries.put(key, value.transpose()?.into());
                    }
                }
                entries.into_map()
            }
            Type::Struct(fields) => {
                let mut texts = self.split(text, level);
                let fields = fields.iter().map(|(name, ty)| {
                    let value = texts.next().map(|text| self.parse(text, ty, level + 1));
                    Ok((name.as_str(), value.transpose()?.into()))
                });
                Value::Struct(fields.collect::<Result<_>>()?)
            }
            Type::Boolean => text.to_ascii_lowercase().parse::<bool>().ok().into(),
            Type::Binary => BASE64_STANDARD.decode(text).unwrap_or_else(|_| text.into()).into(),
            Type::Timestamp if !time::has_seconds_and_no_zone(text) => Value::Null,
            _ if ty.is_integer() && parse_integer(text.as_bytes()).is_none() => Value::Null,
            _ => cast(self.unescape(text).into(), ty)?,
        })
    }

    fn unescape<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let Some(escape) = self.escape.map(char::from).filter(|escape| text.contains(*escape))
        else {
            return text.into();
        };
        let mut chars = text.chars();
        let mut plain = String::new();
        while let Some(c) = chars.next() {
            plain.push(if c == escape { chars.next().unwrap_or(c) } else { c });
        }
        plain.into()
    }

    /// Writes `values` with the separator of `level` between them.
    fn write_all<'a>(
        &self,
        values: impl Iterator<Item = &'a Value<'a>>,
        level: usize,
        out: &mut String,
    ) -> Result<()> {
        for (position, value) in values.enumerate() {
            if position > 0 {
                out.push(self.separator(level)?);
            }
            self.write(value, level + 1, out)?;
        }
        Ok(())
    }

    fn write(&self, value: &Value, level: usize, out: &mut String) -> Result<()> {
        match (value, self.escape) {
            (Value::Null, _) => out.push_str(&self.null),
            (Value::Binary(bytes), _) => BASE64_STANDARD.encode_string(bytes, out),
            (Value::Array(items), _) => self.write_all(items.iter(), level, out)?,
            (Value::Struct(fields), _) => {
                self.write_all(fields.iter().map(|(_, value)| value), level, out)?
            }
            (Value::Map(entries), _) => {
                for (position, (key, value)) in entries.iter().enumerate() {
                    if position > 0 {
                        out.push(self.separator(level)?);
                    }
                    self.write_all([key, value].into_iter(), level + 1, out)?;
                }
            }
            (Value::Text(text), Some(escape)) => {
                for c in text.chars() {
                    if u8::try_from(c)
                        .is_ok_and(|byte| byte == escape || self.separators.contains(&byte))
                    {
                        out.push(escape.into());
                    }
                    out.push(c);
                }
            }
            (plain, _) => write!(out, "{plain}").unwrap_or_default(),
        }
        Ok(())
    }
}
