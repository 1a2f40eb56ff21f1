//! The formats that users' files, results and tables are in: a module for each entry of the list in
//! `common/src/format.rs`, which implements [`row_format::RowFormat`].
//!
//! Invariant: a value arrives as its file holds it, or is refused with its file, row and column.
//! Invariant: every format passes `tests/files/conformance.rs`.

mod registry;
mod row_format;
#[cfg(test)]
pub mod sample;

macro_rules! declare_modules {
    ($($(#[$doc:meta])* $name:ident in $module:ident $facts:tt)*) => {
        $(pub mod $module;)*
    };
}

howdah_common::with_formats!(declare_modules);

pub use registry::row_format;
pub use row_format::Opening;
