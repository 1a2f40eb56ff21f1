//! Matches the data's columns to the table's.

use howdah_common::{Column, ColumnType, Error, Result};
use howdah_hiveql::{Description, quote_name};

use crate::columns::column_position;

/// The data's columns in the table's order. Hive would match them by position, and turn what
/// does not fit into NULL.
pub fn select(table: &Description, data: &[Column]) -> Result<String> {
    let table_names = || table.columns.iter().map(|(name, _)| name).chain(&table.partition_columns);
    if let Some(extra) = data
        .iter()
        .find(|column| !table_names().any(|name| name.eq_ignore_ascii_case(&column.name)))
    {
        return Err(Error::invalid(format!("the table has no column `{}`", extra.name))
            .hint("leave it out of the query, or add it to the table"));
    }
    let selected = table.columns.iter().map(|(name, declared)| {
        let column = &data[column_position(data, name)?];
        if !declared.parse().is_ok_and(|declared| fits(&column.column_type, &declared)) {
            let message = format!(
                "`{name}` is {} in the data, but {declared} in the table",
                column.column_type
            );
            return Err(Error::invalid(message).hint(format!("select it as CAST(… AS {declared})")));
        }
        Ok(quote_name(&column.name))
    });
    Ok(selected.collect::<Result<Vec<_>>>()?.join(", "))
}

pub fn fits(value: &ColumnType, column: &ColumnType) -> bool {
    use ColumnType::{BigInt, Decimal, Double, Float, Int, SmallInt, TinyInt};
    match (value, column) {
        (TinyInt, SmallInt | Int | BigInt)
        | (SmallInt, Int | BigInt)
        | (Int, BigInt)
        | (Float, Double) => true,
        (Decimal { precision, scale }, Decimal { precision: room, scale: places }) => {
            scale <= places && precision - scale <= room - places
        }
        // The case of a struct's fields means nothing to Hive.
        _ => value.to_string().eq_ignore_ascii_case(&column.to_string()),
    }
}
