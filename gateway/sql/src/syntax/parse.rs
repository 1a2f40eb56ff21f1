//! Parses whole texts.

use howdah_common::Result;

use super::{ast, lexer::Grammar, parser::Parser};
use crate::types::Type;

/// `first_line` is where the text starts in its script.
pub fn parse_statement(text: &str, first_line: usize) -> Result<ast::Statement> {
    Parser::new(text, first_line, Grammar::Hive)?.whole(Parser::statement)
}

pub fn parse_query(text: &str) -> Result<ast::Query> {
    Parser::new(text, 1, Grammar::Hive)?.whole(Parser::query)
}

/// A view that a release stored must open, though a new one might be refused.
pub fn parse_stored_view(text: &str) -> Result<ast::Query> {
    parse_query(text).or_else(|_| Parser::new(text, 1, Grammar::StoredView)?.whole(Parser::query))
}

pub fn parse_type(text: &str) -> Result<Type> {
    Parser::new(text, 1, Grammar::Hive)?.whole(Parser::data_type)
}
