//! HiveQL as text. Splitting, quoting, templates and the embedded engine's parser all stand on one
//! lexer, so they cannot disagree on where a string, a comment or a statement ends.
//!
//! Deliberately absent: a grammar. This must cope with any dialect that a cluster takes.

mod description;
mod fill;
mod footprint;
#[cfg(test)]
mod fuzz;
mod lexer;
mod limits;
mod quote;
mod reader;
mod reads;
mod select_list;
mod split;
mod variables;
mod words;
mod writes;

pub use description::Description;
pub use fill::{fill, is_harmless};
pub use footprint::Footprint;
pub use howdah_common::quote_name;
pub use lexer::{Lexeme, TokenKind, tokens};
pub use limits::check_length;
pub use quote::{quote_table, quote_text, unescape, unquote_name};
pub use reads::{all_tables_read, tables_read};
pub use select_list::possible_columns;
pub use split::{ScriptStatement, split};
pub use variables::{substitute, variable_names};
pub use words::RESERVED;
pub use writes::{Effect, SqlWrite, TableWrite, like_location};
