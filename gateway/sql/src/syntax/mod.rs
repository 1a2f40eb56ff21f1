//! Parses HiveQL.
//!
//! The general SQL parsers drop or misread parts of Hive's grammar without a word, so this one is
//! Hive's alone. Invariant: what it does not understand is an error, never skipped.

pub mod ast;
mod data_type;
mod definition;
mod expression;
mod lexer;
mod parse;
mod parser;
mod query;
mod statement;

pub use parse::{parse_query, parse_statement, parse_stored_view, parse_type};
pub use parser::SyntaxError;
