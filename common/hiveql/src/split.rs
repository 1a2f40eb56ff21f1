//! Cuts a script into statements, alike for both SQL engines.

use howdah_common::{Error, Filled, Result};

use crate::{
    lexer::{Lexeme, TokenKind, each_token},
    limits::{MAX_STATEMENTS, MAX_TOKENS, check_length, too_large, too_many_tokens},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScriptStatement {
    /// Without comments, but with their line breaks, so that Hive's line numbers stay true.
    pub text: String,
    /// Where in the script it starts.
    pub line: usize,
    /// Its first word or mark, in lower case.
    first: String,
}

impl ScriptStatement {
    /// Whether it looks like a query, whose rows Hive could write to a table.
    pub fn is_query(&self) -> bool {
        self.starts_with("select") || self.starts_with("with") || self.starts_with("(")
    }

    /// Whether this keyword, given in lower case, is its last word.
    pub fn ends_with(&self, word: &str) -> bool {
        each_token(&self.text)
            .filter(|token| !token.is_blank())
            .last()
            .is_some_and(|last| last.is(word))
    }

    pub fn starts_with(&self, token: &str) -> bool {
        self.first == token
    }
}

pub fn split(script: &str) -> Result<Vec<ScriptStatement>> {
    let statements = split_filled(&Filled::written(script))?;
    Ok(statements.into_iter().map(|(statement, _)| statement).collect())
}

/// Each statement, and its text again with the values that it holds.
pub(crate) fn split_filled(script: &Filled) -> Result<Vec<(ScriptStatement, Filled)>> {
    check_length(&script.text)?;
    let mut statements = Vec::new();
    let mut line = 1;
    let breaks = |tokens: &[Lexeme]| tokens.iter().map(line_breaks).sum::<usize>();
    let mut unread = each_token(&script.text).peekable();
    while unread.peek().is_some() {
        let piece = unread.by_ref().take_while(|token| token.kind != TokenKind::End);
        let piece: Vec<_> = piece.take(MAX_TOKENS + 1).collect();
        if piece.len() > MAX_TOKENS {
            return Err(too_many_tokens().context(format!("line {line}")));
        }
        let is_padding =
            |token: &&Lexeme| matches!(token.kind, TokenKind::Space | TokenKind::Comment);
        let (padding, piece) = piece.split_at(piece.iter().take_while(is_padding).count());
        line += breaks(padding);
        if let [before @ .., last] = piece
            && last.kind == TokenKind::Unclosed
        {
            return Err(unclosed(last).context(format!("line {}", line + breaks(before))));
        }
        if let Some(first) = piece.iter().find(|token| !token.is_blank()).or(piece.first()) {
            let filled = without_comments(script, piece);
            let text = filled.text.trim_end().into();
            statements
                .push((ScriptStatement { text, line, first: first.text.to_lowercase() }, filled));
        }
        if statements.len() > MAX_STATEMENTS {
            return Err(too_large(format!("a script may have {MAX_STATEMENTS} statements")));
        }
        line += breaks(piece);
    }
    Ok(statements)
}

fn without_comments(script: &Filled, tokens: &[Lexeme]) -> Filled {
    let mut text = Filled::default();
    let is_replaced =
        |token: &Lexeme| matches!(token.kind, TokenKind::Comment | TokenKind::EscapedSemicolon);
    for run in tokens.chunk_by(|a, b| !is_replaced(a) && !is_replaced(b)) {
        match (run[0].kind, line_breaks(&run[0])) {
            (TokenKind::EscapedSemicolon, _) => text.text.push(';'),
            (TokenKind::Comment, 0) => text.text.push(' '),
            (TokenKind::Comment, breaks) => text.text.push_str(&"\n".repeat(breaks)),
            _ => text.append(&script.slice(run[0].span.start..run[run.len() - 1].span.end)),
        }
    }
    text
}

fn line_breaks(token: &Lexeme) -> usize {
    token.text.matches('\n').count()
}

pub(crate) fn unclosed(token: &Lexeme) -> Error {
    match &token.text[..1] {
        "/" => Error::invalid("this comment is never closed"),
        quote => Error::invalid(format!("this quote ({quote}) is never closed")),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{quote_name, quote_text};

    fn texts(script: &str) -> Vec<String> {
        split(script).unwrap().into_iter().map(|statement| statement.text).collect()
    }

    #[test]
    fn only_a_bare_semicolon_ends_a_statement() {
        let script = "\u{feff}-- it's; nightly\r\nselect ';', \"\\\";\", `a;b` /* ; */;;\n\
                      select /*+ MAPJOIN(b) */ '--', 1 -- one; two\n+ 2";
        assert_eq!(
            texts(script),
            ["select ';', \"\\\";\", `a;b`", "select /*+ MAPJOIN(b) */ '--', 1  \n+ 2"]
        );
        assert_eq!(split(script).unwrap().iter().map(|s| s.line).collect::<Vec<_>>(), [2, 3]);
    }

    #[test]
    fn the_arguments_of_commands_are_plain_text() {
        assert_eq!(
            texts(
                "SET a=/logs/*/x--y;\nset b=Bob's; -- why\nset c=1\\;2;\nset d='x;y';dfs -ls /a/*;"
            ),
            ["SET a=/logs/*/x--y", "set b=Bob's", "set c=1;2", "set d='x;y'", "dfs -ls /a/*"]
        );
    }

    #[test]
    fn an_unclosed_quote_is_refused_with_its_line() {
        let error = split("select 1;\n\nselect 'a;\nselect 2").unwrap_err();
        assert_eq!(error.message, "line 3: this quote (') is never closed");
    }

    proptest! {
        #[test]
        fn quoted_values_never_end_or_join_statements(
            values in prop::collection::vec("[a;'\"`\\\\*/$\n é-]{0,8}", 1..4),
        ) {
            let select =
                |value: &String| format!("select {} {}", quote_text(value), quote_name(value));
            let statements: Vec<_> = values.iter().map(select).collect();
            prop_assert_eq!(texts(&statements.join(";\n")), statements);
        }

        #[test]
        fn any_text_is_split_or_refused(script in "(set )?[a;'\"`\\\\*/+\n é-]{0,20}") {
            for statement in split(&script).unwrap_or_default() {
                prop_assert!(!statement.text.trim().is_empty());
                prop_assert!(statement.line <= script.lines().count());
            }
        }
    }
}
