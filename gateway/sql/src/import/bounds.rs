//! How large and how deep a row of a user's file may be.

use howdah_common::{Error, Kind};

use crate::limits::MAX_NESTING;

pub const MAX_ROW_BYTES: usize = 64 << 20;

pub fn too_deep() -> Error {
    Error::new(Kind::LimitExceeded, format!("its types nest over {MAX_NESTING} deep"))
        .hint("keep the column as JSON text: in a JSON file, with the type `string` in `columns`")
}
