//! Reads results, and files as users save them.
//!
//! Every row is surveyed before any is read, so a column's type fits all of its values.
//!
//! Invariant: what could be read two ways is refused, with its line and the option that settles it.
//! Invariant: whatever is skipped or taken for missing is reported in the notes.

pub mod clock;
pub mod columnar;
mod dates;
mod evidence;
pub mod exact;
mod folders;
pub mod grid;
mod header;
mod input;
mod judge;
pub mod names;
pub mod numbers;
pub mod record;
mod source;
pub mod unpack;
pub mod widen;

pub use exact::Spelling;
use howdah_common::{Error, Kind};
pub use input::Input;
pub use source::{Source, Surveyed};

pub use crate::limits::MAX_NESTING;

pub const MAX_ROW_BYTES: usize = 64 << 20;

pub fn too_deep() -> Error {
    Error::new(Kind::LimitExceeded, format!("its types nest over {MAX_NESTING} deep"))
        .hint("keep the column as JSON text: in a JSON file, with the type `string` in `columns`")
}

/// A value as a message quotes it.
pub fn shortened(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}
