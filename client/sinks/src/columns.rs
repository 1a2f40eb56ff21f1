//! Finds the columns that a pipeline names.

use howdah_common::{Column, ColumnType, Error, Result};

/// Finds a column as Hive does, in any letter case.
pub fn column_position(columns: &[Column], name: &str) -> Result<usize> {
    let exact = columns.iter().position(|column| column.name == name);
    exact
        .or_else(|| columns.iter().position(|column| column.name.eq_ignore_ascii_case(name)))
        .ok_or_else(|| {
            let known: Vec<_> = columns.iter().map(|column| column.name.as_str()).collect();
            Error::invalid(format!("the data has no column `{name}`"))
                .hint(format!("its columns are {}", known.join(", ")))
        })
}

pub(crate) fn column_positions(columns: &[Column], names: &[String]) -> Result<Vec<usize>> {
    names.iter().map(|name| column_position(columns, name)).collect()
}

/// The columns to search: those that are named, or else every string column.
pub(crate) fn text_columns(columns: &[Column], names: &[String]) -> Result<Vec<usize>> {
    if names.is_empty() {
        return Ok((0..columns.len())
            .filter(|&at| columns[at].column_type == ColumnType::String)
            .collect());
    }
    let searchable = |name: &String| {
        let at = column_position(columns, name)?;
        match &columns[at].column_type {
            nested @ (ColumnType::Map(..) | ColumnType::Struct(_)) => Err(Error::invalid(format!(
                "`{name}` is {nested}, which cannot be searched as text"
            ))
            .hint("select the part to search into a column of its own")),
            _ => Ok(at),
        }
    };
    names.iter().map(searchable).collect()
}

pub fn is_numeric(column_type: &ColumnType) -> bool {
    use ColumnType::{BigInt, Decimal, Double, Float, Int, SmallInt, TinyInt};
    matches!(column_type, TinyInt | SmallInt | Int | BigInt | Float | Double | Decimal { .. })
}
