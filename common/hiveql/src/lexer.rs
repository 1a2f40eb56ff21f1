//! Cuts a script into tokens.
//!
//! Invariant: the tokens of any text, end to end, are that text.

use std::ops::Range;

use crate::quote::unquote_name;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    Space,
    Comment,
    /// A comment to the planner: `/*+ … */`.
    Hint,
    Word,
    Number,
    /// A string, with its quotes.
    Text,
    /// A name in backticks.
    QuotedName,
    /// An operator or a bracket.
    Mark,
    /// A semicolon that ends a statement.
    End,
    /// `\;`, which ends nothing.
    EscapedSemicolon,
    /// A quote or a comment that the script never closes, with all that follows it.
    Unclosed,
    /// A character that means nothing in SQL.
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lexeme<'a> {
    pub kind: TokenKind,
    pub text: &'a str,
    pub span: Range<usize>,
}

impl Lexeme<'_> {
    /// Whether this is the keyword or the mark, which is given in lower case.
    pub fn is(&self, word: &str) -> bool {
        matches!(self.kind, TokenKind::Word | TokenKind::Mark)
            && self.text.eq_ignore_ascii_case(word)
    }

    /// Whether it leaves the statement's meaning as it is.
    pub fn is_blank(&self) -> bool {
        matches!(self.kind, TokenKind::Space | TokenKind::Comment | TokenKind::Hint)
    }

    /// In lower case, if it is a word or a quoted name.
    pub fn name(&self) -> Option<String> {
        match self.kind {
            TokenKind::Word => Some(self.text.to_lowercase()),
            TokenKind::QuotedName => Some(unquote_name(self.text).to_lowercase()),
            _ => None,
        }
    }

    /// Whether a statement that starts with this is not SQL. Its arguments are then plain text,
    /// such as `/logs/*` or `it's`.
    pub(crate) fn starts_command(&self) -> bool {
        ["set", "add", "dfs"].iter().any(|word| self.is(word))
    }
}

const MARKS: &[&str] = &[
    "<=>", "<=", ">=", "<>", "!=", "==", "||", "<", ">", "=", "+", "-", "*", "/", "%", "&", "|",
    "^", "~", "!", "(", ")", "[", "]", ",", ".", ":",
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum LexerMode {
    BetweenStatements,
    Sql,
    Command,
}

pub fn tokens(script: &str) -> Vec<Lexeme<'_>> {
    each_token(script).collect()
}

/// The tokens that bear on a statement's meaning.
pub(crate) fn words(script: &str) -> Vec<Lexeme<'_>> {
    each_token(script).filter(|token| !token.is_blank()).collect()
}

pub(crate) fn each_token(script: &str) -> impl Iterator<Item = Lexeme<'_>> {
    let mut mode = LexerMode::BetweenStatements;
    let mut previous = None;
    let mut at = 0;
    // The quotes that a command's line never closes. Looking again for each would take its square.
    let mut stray_quotes = String::new();
    std::iter::from_fn(move || {
        let first = script[at..].chars().next()?;
        let (kind, length) = if mode == LexerMode::Command && stray_quotes.contains(first) {
            (TokenKind::Other, 1)
        } else {
            next(&script[at..], first, mode, previous)
        };
        let token = Lexeme { kind, text: &script[at..at + length], span: at..at + length };
        if kind == TokenKind::Other && matches!(first, '\'' | '"') && !stray_quotes.contains(first)
        {
            stray_quotes.push(first);
        } else if !stray_quotes.is_empty() && token.text.contains('\n') {
            stray_quotes.clear();
        }
        mode = match mode {
            _ if kind == TokenKind::End => LexerMode::BetweenStatements,
            LexerMode::BetweenStatements if token.starts_command() => LexerMode::Command,
            LexerMode::BetweenStatements if !token.is_blank() => LexerMode::Sql,
            unchanged => unchanged,
        };
        previous = Some(kind);
        at += length;
        Some(token)
    })
}

/// The kind and the length of what `text` starts with.
fn next(
    text: &str,
    first: char,
    mode: LexerMode,
    previous: Option<TokenKind>,
) -> (TokenKind, usize) {
    let run = |belongs: fn(char) -> bool| text.find(|c| !belongs(c)).unwrap_or(text.len());
    let in_command = mode == LexerMode::Command;
    match first {
        ';' => (TokenKind::End, 1),
        '\\' if text.starts_with("\\;") => (TokenKind::EscapedSemicolon, 2),
        '-' if text.starts_with("--") && (!in_command || previous == Some(TokenKind::Space)) => {
            (TokenKind::Comment, run(|c| c != '\n'))
        }
        '/' if text.starts_with("/*") && !in_command => match text[2..].find("*/") {
            Some(end) if text.starts_with("/*+") => (TokenKind::Hint, end + 4),
            Some(end) => (TokenKind::Comment, end + 4),
            None => (TokenKind::Unclosed, text.len()),
        },
        '\'' | '"' | '`' => match quoted_length(text, first, in_command) {
            Some(length) if first == '`' => (TokenKind::QuotedName, length),
            Some(length) => (TokenKind::Text, length),
            None if in_command => (TokenKind::Other, 1),
            None => (TokenKind::Unclosed, text.len()),
        },
        '\u{feff}' if previous.is_none() => (TokenKind::Space, first.len_utf8()),
        _ if first.is_whitespace() => (TokenKind::Space, run(char::is_whitespace)),
        _ => {
            // In `t.1st`, the dot starts no fraction.
            let follows_name = matches!(previous, Some(TokenKind::Word | TokenKind::QuotedName));
            if let Some(length) = number_length(text).filter(|_| !follows_name) {
                (TokenKind::Number, length)
            } else if is_word_char(first) {
                (TokenKind::Word, run(is_word_char))
            } else if let Some(mark) = MARKS.iter().find(|mark| text.starts_with(**mark)) {
                (TokenKind::Mark, mark.len())
            } else {
                (TokenKind::Other, first.len_utf8())
            }
        }
    }
}

pub(crate) fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Names may start with digits, so `2nd` is not a number.
fn number_length(text: &str) -> Option<usize> {
    let digits_from = |at: usize| at + text[at..].bytes().take_while(u8::is_ascii_digit).count();
    let mut end = digits_from(0);
    if text[end..].starts_with('.') {
        end = digits_from(end + 1);
    }
    if matches!(&text[..end], "" | ".") {
        return None;
    }
    if text[end..].starts_with(['e', 'E']) {
        let digits = end + 1 + usize::from(text[end + 1..].starts_with(['+', '-']));
        if digits_from(digits) > digits {
            end = digits_from(digits);
        }
    }
    let suffix = text[end..].split(|c| !is_word_char(c)).next().unwrap_or_default();
    let is_suffix = |known: &&str| known.eq_ignore_ascii_case(suffix);
    ["", "y", "s", "l", "f", "d", "bd"].iter().any(is_suffix).then_some(end + suffix.len())
}

/// A backslash escapes in a string, and a doubled backtick in a name.
fn quoted_length(text: &str, quote: char, on_one_line: bool) -> Option<usize> {
    let mut chars = text.char_indices().skip(1).peekable();
    let mut escaped = false;
    while let Some((at, c)) = chars.next() {
        if c == '\n' && on_one_line {
            return None;
        }
        let closes = c == quote && !escaped;
        if closes && (quote != '`' || chars.next_if(|(_, next)| *next == '`').is_none()) {
            return Some(at + 1);
        }
        escaped = c == '\\' && quote != '`' && !escaped;
    }
    None
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn numbers_names_and_strings_are_told_apart() {
        use TokenKind::*;
        let found = tokens(r"1.5e-3BD 2nd t.1a `a``b` 'it\'s' <=> $");
        let kinds: Vec<_> = found.iter().filter(|it| !it.is_blank()).map(|it| it.kind).collect();
        assert_eq!(kinds, [Number, Word, Word, Mark, Word, QuotedName, Text, Mark, Other]);
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(2000))]

        #[test]
        fn tokens_hold_the_whole_text(script in "(set )?[a1.e;'\"`\\\\*/+\n é-]{0,20}") {
            let found = tokens(&script);
            prop_assert!(found.iter().all(|token| !token.text.is_empty()));
            let joined: String = found.iter().map(|token| token.text).collect();
            prop_assert_eq!(joined, script);
        }
    }
}
