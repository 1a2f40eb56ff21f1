//! A table as mappers get it, and as programs write it: tab-separated, with `\N` for NULL.
//! A user's own TSV file has a header, and is read like CSV.
//!
//! Invariant: what is written here reads back the same.
//! A backslash escapes nothing, since programs print paths, patterns and JSON as they are. A tab or
//! a line break in a value is written as its Unicode picture, which ordinary text does not hold.

use std::{borrow::Cow, fmt::Write, ops::Range};

use base64::{Engine, prelude::BASE64_STANDARD};
use howdah_common::{Column, Error, Result};

use super::{
    csv::survey_delimited,
    row_format::{Opening, RowFormat},
    text::Delimiters,
};
use crate::{
    import::{
        FileDecoder, InputFile, Spelling, Survey, Surveyed,
        exact::{Converted, TypeMismatch, from_text, map_of},
        json_value::from_json,
        lines::for_each_line,
        shortened,
    },
    storage::{Emit, FileEncoder, Projection, line_encoder},
    types::Type,
    value::{Json, Value},
};

const NULL: &str = "\\N";
const PICTURES: [(char, char); 3] = [('\t', '␉'), ('\n', '␊'), ('\r', '␍')];
/// What follows it stands for itself.
const ESCAPE: char = '␛';
/// Readers of lines drop it at the start of a file.
const BYTE_ORDER_MARK: char = '\u{feff}';

pub struct Tsv;

impl RowFormat for Tsv {
    fn survey(&self, survey: &mut Survey) -> Result<Surveyed> {
        survey_delimited(survey, b'\t')
    }

    fn opening(&self, columns: &[Column]) -> Opening {
        if columns.is_empty() {
            return Opening::AsLines;
        }
        Opening::AsDeclared { decoder: Box::new(MapperLines), takes_folder_values: false }
    }

    #[cfg(test)]
    fn sample(&self) -> super::sample::SampleFile {
        super::sample::SampleFile::of_table("id\tname\n1\tant\n2\t\n3\tčáp\n")
    }
}

/// Writes rows as mappers get them.
pub fn encoder() -> Box<dyn FileEncoder> {
    line_encoder(|values, out| {
        write_row(values, out);
        Ok(())
    })
}

struct MapperLines;

impl FileDecoder for MapperLines {
    fn read(
        &self,
        projection: &Projection,
        input: &InputFile,
        range: &Range<u64>,
        emit: Emit,
    ) -> Result<()> {
        input.check_is_text()?;
        let spelling = Spelling { has_binary_in_base64: true, ..Spelling::default() };
        let mut rows = projection.rows(emit);
        let mut ends = Vec::new();
        for_each_line(input, None, range, &mut |line| {
            ends.clear();
            ends.extend(memchr::memchr_iter(b'\t', line.as_bytes()).chain([line.len()]));
            check_width(line, &ends, projection.table_columns.len())?;
            for ((at, name, ty), builder) in projection.columns().zip(&mut rows.builders) {
                let field = &line[at.checked_sub(1).map_or(0, |before| ends[before] + 1)..ends[at]];
                if field == NULL {
                    builder.push(&Value::Null);
                    continue;
                }
                let text = unescape(field);
                builder.push(&parse(&text, ty, &spelling).map_err(|it| it.in_column(name))?);
            }
            rows.end_row(line.len())
        })?;
        rows.flush()
    }

    fn splits(&self) -> bool {
        true
    }
}

/// Hadoop puts a tab after a line that is all key, so empty fields at the end are no surplus.
fn check_width(line: &str, ends: &[usize], width: usize) -> Result<()> {
    if ends.get(width - 1).is_some_and(|end| line[*end..].bytes().all(|byte| byte == b'\t')) {
        return Ok(());
    }
    let line = shortened(line);
    let found = ends.len();
    Err(Error::invalid(format!("`{line}` has {found} fields, where `columns` names {width}")).hint(
        "have the program print one field for each column, with \\N for NULL, and all else on \
         stderr",
    ))
}

fn parse<'a>(text: &'a str, ty: &'a Type, spelling: &Spelling) -> Converted<'a> {
    if !ty.is_nested() {
        let is_missing = text.is_empty() && !matches!(ty, Type::String | Type::Binary);
        return if is_missing { Ok(Value::Null) } else { from_text(text, ty, spelling) };
    }
    if text.starts_with(['[', '{'])
        && let Ok(json) = serde_json::from_str(text)
    {
        return from_json(json, ty, spelling, &[]);
    }
    split_as_hive(text, ty, 1, spelling)
}

/// A program that writes for Hive puts its separators between the parts of a nested value.
fn split_as_hive<'a>(
    text: &'a str,
    ty: &'a Type,
    level: usize,
    spelling: &Spelling,
) -> Converted<'a> {
    if text == NULL {
        return Ok(Value::Null);
    }
    let separators = Delimiters::default().separators.map(char::from);
    let separator =
        |level: usize| separators.get(level).copied().ok_or_else(|| TypeMismatch::new(text, ty));
    let inner = |text, ty, levels: usize| split_as_hive(text, ty, level + levels, spelling);
    let parts =
        || Ok::<_, Box<TypeMismatch>>(text.split(separator(level)?).filter(|_| !text.is_empty()));
    match ty {
        Type::Array(item) => parts()?.map(|part| inner(part, item, 1)).collect(),
        Type::Map(key, value) => {
            let entry = |part: &'a str| {
                let (own_key, own_value) =
                    part.split_once(separator(level + 1)?).unwrap_or((part, NULL));
                Ok((inner(own_key, key, 2)?, inner(own_value, value, 2)?))
            };
            let entries = parts()?.map(entry).collect::<Result<_, Box<TypeMismatch>>>()?;
            map_of(entries, ty)
        }
        Type::Struct(fields) if text.split(separator(level)?).count() == fields.len() => {
            let values = fields.iter().zip(text.split(separator(level)?));
            let values = values.map(|((name, ty), part)| Ok((name.as_str(), inner(part, ty, 1)?)));
            Ok(Value::Struct(values.collect::<Result<_, Box<TypeMismatch>>>()?))
        }
        Type::Struct(_) => Err(TypeMismatch::new(text, ty)),
        _ => parse(text, ty, spelling),
    }
}

fn unescape(field: &str) -> Cow<'_, str> {
    // All the pictures start with this byte.
    if memchr::memchr(0xe2, field.as_bytes()).is_none() {
        return field.into();
    }
    let mut chars = field.chars().peekable();
    let mut text = String::new();
    while let Some(c) = chars.next() {
        let escaped = chars.next_if(|next| c == ESCAPE && (needs_escape(*next) || *next == '\\'));
        let pictured = PICTURES.iter().find(|(_, picture)| *picture == c).map(|(own, _)| *own);
        text.push(escaped.or(pictured).unwrap_or(c));
    }
    text.into()
}

fn needs_escape(c: char) -> bool {
    c == ESCAPE || c == BYTE_ORDER_MARK || PICTURES.iter().any(|(_, picture)| *picture == c)
}

fn write_row(values: &[Value], out: &mut String) {
    for (position, value) in values.iter().enumerate() {
        if position > 0 {
            out.push('\t');
        }
        match value {
            Value::Null => out.push_str(NULL),
            Value::Text(text) => write_text(text, out),
            Value::Binary(bytes) => BASE64_STANDARD.encode_string(bytes, out),
            Value::Array(_) | Value::Map(_) | Value::Struct(_) => {
                let value = &with_base64(value.clone());
                write_text(&Json { value, quote_keys: true }.to_string(), out);
            }
            _ => write!(out, "{value}").unwrap_or_default(),
        }
    }
}

fn write_text(text: &str, out: &mut String) {
    if text == NULL {
        out.push(ESCAPE);
    }
    if text.bytes().all(|byte| (b' '..0xe2).contains(&byte)) {
        return out.push_str(text);
    }
    for c in text.chars() {
        if needs_escape(c) {
            out.push(ESCAPE);
        }
        out.push(PICTURES.iter().find(|(own, _)| *own == c).map_or(c, |(_, picture)| *picture));
    }
}

fn with_base64(value: Value<'_>) -> Value<'_> {
    match value {
        Value::Binary(bytes) => BASE64_STANDARD.encode(bytes).into(),
        Value::Array(items) => items.into_iter().map(with_base64).collect(),
        Value::Map(entries) => Value::Map(
            entries
                .into_iter()
                .map(|(key, value)| (with_base64(key), with_base64(value)))
                .collect(),
        ),
        Value::Struct(fields) => Value::Struct(
            fields.into_iter().map(|(name, value)| (name, with_base64(value))).collect(),
        ),
        other => other,
    }
}
