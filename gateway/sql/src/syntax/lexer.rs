//! A statement's tokens, as the parser wants them: without blanks, and with quotes taken off.

use std::ops::Range;

use howdah_hiveql::{TokenKind, unescape};

#[derive(Clone, Copy, PartialEq)]
pub enum Grammar {
    Hive,
    /// Also what other dialects have, and 0.1.0 stored in views.
    StoredView,
}

#[derive(Debug, Clone, PartialEq)]
pub enum SqlToken {
    /// In lower case.
    Word(String),
    /// A name in backticks, in lower case.
    Quoted(String),
    Text(String),
    Number(String),
    Mark(String),
    End,
}

/// Text that Hive's lexer does not read, or reads as something else than it seems.
pub struct Misspelling {
    pub offset: usize,
    pub expected: &'static str,
}

/// The hints that Hive knows. It fails on any other.
const HINTS: &[&str] = &["mapjoin", "streamtable", "semi", "pkfk_join"];

/// The tokens and where they lie.
pub fn tokens(text: &str, grammar: Grammar) -> Result<Vec<(SqlToken, Range<usize>)>, Misspelling> {
    let mut found: Vec<(SqlToken, Range<usize>)> = Vec::new();
    for token in howdah_hiveql::tokens(text) {
        let offset = token.span.start;
        if grammar == Grammar::Hive
            && let Some(expected) = expected_instead(&token, found.last().map(|(token, _)| token))
        {
            return Err(Misspelling { offset, expected });
        }
        let read = match token.kind {
            TokenKind::Space | TokenKind::Comment | TokenKind::Hint => continue,
            TokenKind::Word => token.name().map(SqlToken::Word),
            TokenKind::QuotedName => token.name().map(SqlToken::Quoted),
            TokenKind::Text => unescape(&token.text[1..token.text.len() - 1]).map(SqlToken::Text),
            TokenKind::Number => Some(SqlToken::Number(token.text.to_lowercase())),
            TokenKind::Mark => Some(SqlToken::Mark(token.text.into())),
            TokenKind::End
            | TokenKind::EscapedSemicolon
            | TokenKind::Unclosed
            | TokenKind::Other => None,
        };
        found.push((read.ok_or(Misspelling { offset, expected: "SQL" })?, token.span));
    }
    found.push((SqlToken::End, text.len()..text.len()));
    Ok(found)
}

/// What Hive needs in place of a token that only other dialects have.
fn expected_instead(
    token: &howdah_hiveql::Lexeme,
    previous: Option<&SqlToken>,
) -> Option<&'static str> {
    let text = token.text;
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let without = |suffixes: &str| text.strip_suffix(|c| suffixes.contains(c));
    Some(match token.kind {
        TokenKind::Word if text.starts_with('_') => "backticks round a name that starts with `_`",
        TokenKind::Word if without("bkmgBKMG").is_some_and(is_digits) => {
            "backticks round a name that reads as a size"
        }
        TokenKind::QuotedName if text == "``" => "a name between the backticks",
        TokenKind::Number if text.starts_with('.') => "a digit before the point",
        // Hive would take these suffixes for a name.
        TokenKind::Number if without("fF").is_some() => "CAST(… AS FLOAT), as Hive has no suffix F",
        TokenKind::Number if without("yslYSL").is_some_and(|number| !is_digits(number)) => {
            "a whole number before the suffix"
        }
        TokenKind::Number if has_small_suffix(text) => "the number's suffix in capitals",
        TokenKind::Hint if !matches!(previous, Some(SqlToken::Word(word)) if word == "select") => {
            "a hint only straight after SELECT"
        }
        TokenKind::Hint if !is_known_hint(&text["/*+".len()..]) => {
            "one of Hive's hints, such as MAPJOIN"
        }
        _ => return None,
    })
}

/// Hive takes only `D` in either case.
fn has_small_suffix(number: &str) -> bool {
    number.contains(['y', 's', 'l', 'b']) || number.ends_with("Bd")
}

fn is_known_hint(hint: &str) -> bool {
    let tokens = howdah_hiveql::tokens(hint);
    let first = tokens.iter().find(|token| !token.is_blank());
    first.is_some_and(|first| HINTS.iter().any(|name| first.is(name)))
}
