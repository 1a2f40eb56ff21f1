//! The columns that folders named `key=value` hold for the files within them.

use arrow::array::{Array, ArrayRef, RecordBatch};
use howdah_common::{Error, Result, StorePath};
use percent_encoding::percent_decode_str;

use super::{
    dates,
    exact::{Spelling, from_text},
    input::InputFile,
    names::{check_distinct, column_name, declared_type},
};
use crate::{
    catalog::partition::DEFAULT,
    storage::{Projection, batch},
    types::{ColumnList, Type},
    value::{Builder, ColumnValues, Value},
};

/// What one folder's name holds.
pub struct FolderValue {
    /// In lower case.
    key: String,
    /// `None` is NULL.
    value: Option<String>,
}

/// Those between `root` and the input, in a zip too.
pub fn levels(root: &StorePath, input: &InputFile) -> Result<Vec<FolderValue>> {
    // What is no escape of any text stands for itself, as in `rate=5%E2`.
    let decoded =
        |text: &str| percent_decode_str(text).decode_utf8().unwrap_or(text.into()).into_owned();
    let below = input.file.path.as_str().strip_prefix(root.as_str()).unwrap_or_default();
    let (folders, name) = below.rsplit_once('/').unwrap_or_default();
    // An upload is one flat folder, with each file's own path escaped in its name.
    let name = decoded(name);
    let folders_of = |path: &'_ str| path.rsplit_once('/').unwrap_or_default().0.to_owned();
    let paths = [
        folders.to_owned(),
        folders_of(&name),
        folders_of(input.member_path().unwrap_or_default()),
    ];
    let pairs = paths.iter().flat_map(|path| path.split('/')).filter_map(|it| it.split_once('='));
    let levels: Vec<FolderValue> = pairs
        .filter(|(key, _)| !key.is_empty())
        .map(|(key, value)| {
            let is_null = value == DEFAULT || value.is_empty();
            FolderValue {
                key: decoded(key).to_lowercase(),
                value: (!is_null).then(|| decoded(value)),
            }
        })
        .collect();
    check_distinct(levels.iter().map(|level| level.key.as_str()))?;
    Ok(levels)
}

/// Each key with a type that leaves all of its values spelt as they are: `07` stays text.
pub fn columns(
    root: &StorePath,
    inputs: &[InputFile],
    declared: &ColumnList,
) -> Result<ColumnList> {
    let mut columns = ColumnList::new();
    for input in inputs {
        for FolderValue { key, value } in levels(root, input)? {
            let own = value.as_deref().map_or(Type::Void, type_of);
            match columns.iter_mut().find(|(other, _)| *other == key) {
                None => columns.push((key, own)),
                Some((_, ty)) if *ty == Type::Void => *ty = own,
                Some((_, ty)) if *ty != own && own != Type::Void => *ty = Type::String,
                Some(_) => {}
            }
        }
    }
    for (key, ty) in &mut columns {
        *ty = declared_type(declared, &column_name(key)).unwrap_or(ty).storable();
    }
    Ok(columns)
}

fn type_of(value: &str) -> Type {
    if value.parse::<i64>().is_ok_and(|number| number.to_string() == value) {
        Type::BigInt
    } else if dates::read(value, dates::ISO).is_some_and(|it| it.at.date().to_string() == value) {
        Type::Date
    } else {
        Type::String
    }
}

/// The rows with the folders' values. A file that has such a column too must agree with them.
pub fn fill(
    rows: RecordBatch,
    levels: &[FolderValue],
    projection: &Projection,
    spelling: &Spelling,
) -> Result<RecordBatch> {
    if levels.is_empty() {
        return Ok(rows);
    }
    let filled = |((_, name, ty), own): ((usize, &str, &Type), &ArrayRef)| {
        let level =
            levels.iter().find(|level| level.key == name || column_name(&level.key) == name);
        let Some(text) = level.and_then(|level| level.value.as_ref()) else {
            return Ok(own.clone());
        };
        let value = from_text(text, ty, spelling).map_err(|mismatch| mismatch.in_column(name))?;
        let cells = ColumnValues::new(own)?;
        let mut builder = Builder::new(ty, own.len());
        for held in (0..own.len()).map(|row| cells.get(row)) {
            if held != Value::Null && held != value {
                return Err(Error::invalid(format!(
                    "`{name}` is `{held}` in a row, but `{text}` in its folder's name"
                ))
                .hint("move the file, or rename its folder or the column"));
            }
            builder.push(&value);
        }
        builder.finish(ty)
    };
    let arrays = projection.columns().zip(rows.columns()).map(filled);
    batch(&projection.schema, arrays.collect::<Result<_>>()?, rows.num_rows())
}
