//! Columns and rows as PostgreSQL's `COPY` takes them.

use howdah_common::{Column, ColumnType, Result};
use howdah_export::CellPrinter;

use crate::chunk::RowChunk;

pub(super) fn sql_type(column_type: &ColumnType) -> String {
    use ColumnType as T;
    match column_type {
        T::Boolean => "boolean",
        T::TinyInt | T::SmallInt => "smallint",
        T::Int => "integer",
        T::BigInt => "bigint",
        T::Float => "real",
        T::Double => "double precision",
        T::Decimal { precision, scale } => return format!("numeric({precision},{scale})"),
        T::String => "text",
        T::Binary => "bytea",
        T::Date => "date",
        T::Timestamp => "timestamp",
        T::Array(_) | T::Map(..) | T::Struct(_) => "jsonb",
    }
    .into()
}

/// The text format: tabs, `\N` and backslash escapes. `key` holds columns' positions.
pub(super) fn lines(chunk: &RowChunk, columns: &[Column], key: &[usize]) -> Result<Vec<u8>> {
    let mut cells = CellPrinter::all(&chunk.batch)?;
    let mut out = Vec::new();
    for row in 0..chunk.batch.num_rows() {
        for (at, (cells, column)) in cells.iter_mut().zip(columns).enumerate() {
            let name = &column.name;
            if cells.is_null(row) {
                if key.contains(&at) {
                    return Err(chunk.reject(row, format!("its key `{name}` is NULL")));
                }
                out.extend_from_slice(b"\\N");
            } else if column.column_type == ColumnType::Binary {
                out.extend_from_slice(b"\\\\x");
                cells.write(row, &mut out)?;
            } else {
                let start = out.len();
                cells.write(row, &mut out)?;
                escape(&mut out, start).map_err(|NulCharacter| {
                    chunk.reject(row, format!("`{name}` holds a NUL character"))
                })?;
            }
            out.push(b'\t');
        }
        out.pop();
        out.push(b'\n');
    }
    Ok(out)
}

/// PostgreSQL's text cannot hold one.
struct NulCharacter;

/// Escapes the value that `out` ends with, from `start` on.
fn escape(out: &mut Vec<u8>, start: usize) -> Result<(), NulCharacter> {
    if out[start..].iter().all(|&byte| byte >= b' ' && byte != b'\\') {
        return Ok(());
    }
    for byte in out.split_off(start) {
        match byte {
            0 => return Err(NulCharacter),
            b'\\' | b'\t' => out.extend([b'\\', byte]),
            b'\n' => out.extend(b"\\n"),
            b'\r' => out.extend(b"\\r"),
            _ => out.push(byte),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{ArrayRef, BinaryArray, RecordBatch, StringArray};

    use super::*;

    fn copied(text: Option<&str>, key: &[usize]) -> Result<Vec<u8>> {
        let text: ArrayRef = Arc::new(StringArray::from(vec![text]));
        let bytes: ArrayRef = Arc::new(BinaryArray::from(vec![&[0, 255][..]]));
        let batch = RecordBatch::try_from_iter([("t", text), ("b", bytes)]).unwrap();
        let columns = [Column::new("t", ColumnType::String), Column::new("b", ColumnType::Binary)];
        lines(&RowChunk { first_row: 7, batch }, &columns, key)
    }

    #[test]
    fn values_are_escaped_or_their_row_is_named() {
        assert_eq!(copied(Some("a\\\t\n"), &[0]).unwrap(), b"a\\\\\\\t\\n\t\\\\x00ff\n");
        assert_eq!(copied(None, &[]).unwrap(), b"\\N\t\\\\x00ff\n");
        assert_eq!(
            copied(None, &[0]).unwrap_err().message,
            "row 7 is rejected: its key `t` is NULL"
        );
        assert!(copied(Some("\0"), &[]).unwrap_err().message.ends_with("a NUL character"));
    }
}
