//! A statement's tokens, as the parser wants them: without blanks, and with quotes taken off.

use std::ops::Range;

use howdah_hiveql::{Kind, unescape};

#[derive(Clone, Copy, PartialEq)]
pub enum Grammar {
    Hive,
    /// Also what other dialects have, and 0.1.0 stored in views.
    StoredView,
}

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

/// Text that Hive's lexer does not read, or reads as something else than it seems.
pub struct Misspelling {
    pub offset: usize,
    pub expected: &'static str,
}

/// The hints that Hive knows. It fails on any other.
const HINTS: &[&str] = &["mapjoin", "streamtable", "semi", "pkfk_join"];

/// The tokens and where they lie.
pub fn tokens(text: &str, grammar: Grammar) -> Result<Vec<(Token, Range<usize>)>, Misspelling> {
    let mut found: Vec<(Token, Range<usize>)> = Vec::new();
    for token in howdah_hiveql::tokens(text) {
        let offset = token.span.start;
        if grammar == Grammar::Hive
            && let Some(expected) = expected_instead(&token, found.last().map(|(token, _)| token))
        {
            return Err(Misspelling { offset, expected });
        }
        let read = match token.kind {
            Kind::Space | Kind::Comment | Kind::Hint => continue,
            Kind::Word => token.name().map(Token::Word),
            Kind::QuotedName => token.name().map(Token::Quoted),
            Kind::Text => unescape(&token.text[1..token.text.len() - 1]).map(Token::Text),
            Kind::Number => Some(Token::Number(token.text.to_lowercase())),
            Kind::Mark => Some(Token::Mark(token.text.into())),
            Kind::End | Kind::EscapedSemicolon | Kind::Unclosed | Kind::Other => None,
        };
        found.push((read.ok_or(Misspelling { offset, expected: "SQL" })?, token.span));
    }
    found.push((Token::End, text.len()..text.len()));
    Ok(found)
}

/// What Hive needs in place of a token that only other dialects have.
fn expected_instead(
    token: &howdah_hiveql::Token,
    previous: Option<&Token>,
) -> Option<&'static str> {
    let text = token.text;
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let without = |suffixes: &str| text.strip_suffix(|c| suffixes.contains(c));
    Some(match token.kind {
        Kind::Word if text.starts_with('_') => "backticks round a name that starts with `_`",
        Kind::Word if without("bkmgBKMG").is_some_and(is_digits) => {
            "backticks round a name that reads as a size"
        }
        Kind::QuotedName if text == "``" => "a name between the backticks",
        Kind::Number if text.starts_with('.') => "a digit before the point",
        // Hive would take these suffixes for a name.
        Kind::Number if without("fF").is_some() => "CAST(… AS FLOAT), as Hive has no suffix F",
        Kind::Number if without("yslYSL").is_some_and(|number| !is_digits(number)) => {
            "a whole number before the suffix"
        }
        Kind::Number if has_small_suffix(text) => "the number's suffix in capitals",
        Kind::Hint if !matches!(previous, Some(Token::Word(word)) if word == "select") => {
            "a hint only straight after SELECT"
        }
        Kind::Hint if !is_known_hint(&text["/*+".len()..]) => {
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
