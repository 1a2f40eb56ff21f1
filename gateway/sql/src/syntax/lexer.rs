//! A statement's tokens, as the parser wants them: without blanks, and with quotes taken off.

use std::ops::Range;

use howdah_hiveql::{Kind, unescape};

#[derive(Debug, Clone, PartialEq)]
pub enum Token {
    /// In lower case.
    Word(String),
    /// A name in backticks, in lower case.
    Quoted(String),
    Text(String),
    Number(String),
    Mark(String),
    End,
}

/// The tokens and where they lie, or else the offset of what is not SQL.
pub fn tokens(text: &str) -> Result<Vec<(Token, Range<usize>)>, usize> {
    let mut found = Vec::new();
    for token in howdah_hiveql::tokens(text) {
        let read = match token.kind {
            Kind::Space | Kind::Comment | Kind::Hint => continue,
            Kind::Word => token.name().map(Token::Word),
            Kind::QuotedName => token.name().map(Token::Quoted),
            Kind::Text => unescape(&token.text[1..token.text.len() - 1]).map(Token::Text),
            Kind::Number => Some(Token::Number(token.text.to_lowercase())),
            Kind::Mark => Some(Token::Mark(token.text.into())),
            Kind::End | Kind::EscapedSemicolon | Kind::Unclosed | Kind::Other => None,
        };
        found.push((read.ok_or(token.span.start)?, token.span));
    }
    found.push((Token::End, text.len()..text.len()));
    Ok(found)
}
