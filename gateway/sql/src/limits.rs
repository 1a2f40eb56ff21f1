//! How wide and how deep rows may be. What passes can be stored and read again.

use howdah_common::{Error, Kind, Result};

use crate::{import::shortened, types::Type};

/// With the fields of structs. A spreadsheet has up to 16,384.
pub const MAX_COLUMNS: usize = 20_000;
/// One less than a column's type may nest, since a row is a level too.
pub const MAX_NESTING: usize = 31;

pub fn check_width(columns: usize) -> Result<()> {
    if columns <= MAX_COLUMNS {
        return Ok(());
    }
    let message = format!("a row may have {MAX_COLUMNS} columns, with the fields of its structs");
    Err(Error::new(Kind::LimitExceeded, message).hint("keep so many values in an array or a map"))
}

pub fn check_columns<'a>(columns: impl IntoIterator<Item = (&'a str, &'a Type)>) -> Result<()> {
    let mut width = 0;
    for (name, ty) in columns {
        width += leaves(ty, 0).map_err(|it| it.context(format!("`{}`", shortened(name))))?;
    }
    check_width(width)
}

pub fn check_type(ty: &Type) -> Result<()> {
    check_width(leaves(ty, 0)?)
}

fn leaves(ty: &Type, depth: usize) -> Result<usize> {
    if depth > MAX_NESTING {
        return Err(Error::new(
            Kind::LimitExceeded,
            format!("its type nests over {MAX_NESTING} deep"),
        )
        .hint("keep the deeper part as JSON text; a map counts as two levels"));
    }
    match ty {
        Type::Array(item) => leaves(item, depth + 1),
        // Files hold a map as an array of structs.
        Type::Map(key, value) => Ok(leaves(key, depth + 2)? + leaves(value, depth + 2)?),
        Type::Struct(fields) => fields.iter().map(|(_, ty)| leaves(ty, depth + 1)).sum(),
        _ => Ok(1),
    }
}
