//! The parser's position, and the small pieces that all of the grammar uses.

use std::{fmt, ops::Range};

use howdah_common::{Error, Kind, Result};
use howdah_hiveql::{RESERVED, unquote_name};

use super::{
    ast::TableName,
    lexer::{Grammar, SqlToken, tokens},
};
use crate::error::unsupported;

/// Of the syntax tree. Planning recurses as deep, on a stack of fixed size.
const MAX_DEPTH: usize = 1000;

/// Of the tokens that the tree holds more often than the text does.
const MAX_REPEATED_TOKENS: usize = 1_000_000;

/// Words that start a clause where an alias could stand, and are names elsewhere.
const CLAUSES: &[&str] = &["cluster", "distribute", "limit", "sort"];

const NEXT_STEP: &str =
    "mend the statement; if Hive accepts it as it is, run it on the cluster engine";

fn is_reserved(word: &str) -> bool {
    RESERVED.binary_search(&word).is_ok()
}

/// The reserved words that cannot be a name even in a stored view.
const STRUCTURAL: &str = "all and as between by case cross distinct else end except from full \
    group having in inner insert intersect into is join lateral left like minus not null on or \
    order outer over partition qualify regexp right rlike select table tablesample then union \
    using when where window with";

/// The cause of the errors that name their own line.
#[derive(Debug)]
pub struct SyntaxError {
    line: usize,
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}", self.line)
    }
}

impl std::error::Error for SyntaxError {}

pub struct Parser<'a> {
    pub grammar: Grammar,
    text: &'a str,
    first_line: usize,
    tokens: Vec<(SqlToken, Range<usize>)>,
    pub position: usize,
    depth: usize,
    repeated: usize,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, first_line: usize, grammar: Grammar) -> Result<Self> {
        let mut parser = Self {
            grammar,
            text,
            first_line,
            tokens: Vec::new(),
            position: 0,
            depth: 0,
            repeated: 0,
        };
        parser.tokens =
            tokens(text, grammar).map_err(|it| parser.error_at(it.offset, it.expected))?;
        Ok(parser)
    }

    pub fn whole<T>(mut self, parse: fn(&mut Self) -> Result<T>) -> Result<T> {
        let parsed = parse(&mut self)?;
        match self.peek(0) {
            SqlToken::End => Ok(parsed),
            _ => Err(self.expected("the end of the statement")),
        }
    }

    pub fn peek(&self, ahead: usize) -> &SqlToken {
        self.tokens.get(self.position + ahead).map_or(&SqlToken::End, |(token, _)| token)
    }

    fn offset(&self) -> usize {
        self.tokens.get(self.position).map_or(self.text.len(), |(_, span)| span.start)
    }

    /// The text from here on.
    pub fn rest(&self) -> &'a str {
        &self.text[self.offset()..]
    }

    /// Whether these words and marks, given with spaces between them, come next.
    pub fn sees(&self, phrase: &str) -> bool {
        phrase.split(' ').enumerate().all(|(ahead, part)| match self.peek(ahead) {
            SqlToken::Word(word) => word == part,
            SqlToken::Mark(mark) => *mark == part,
            _ => false,
        })
    }

    pub fn eat(&mut self, phrase: &str) -> bool {
        let seen = self.sees(phrase);
        if seen {
            self.position += phrase.split(' ').count();
        }
        seen
    }

    pub fn eat_any(&mut self, phrases: &[&'static str]) -> Option<&'static str> {
        phrases.iter().copied().find(|phrase| self.eat(phrase))
    }

    pub fn expect(&mut self, phrase: &str) -> Result<()> {
        if self.eat(phrase) {
            return Ok(());
        }
        Err(self.expected(&format!("`{}`", phrase.to_uppercase())))
    }

    /// Refuses Hive's own syntax by name, where any of `phrases` comes next.
    pub fn refuse(&self, phrases: &[&str]) -> Result<()> {
        let seen = phrases.iter().find(|phrase| self.sees(phrase));
        seen.map_or(Ok(()), |phrase| Err(unsupported(phrase.trim_end_matches(" (").to_uppercase())))
    }

    pub fn expected(&self, what: &str) -> Error {
        let error = self.error_at(self.offset(), what);
        match self.peek(0) {
            SqlToken::Word(word) if is_reserved(word) => error.hint(format!(
                "{} is a reserved word in Hive. If it is a name here, put backticks round it: \
                 `{word}`. Otherwise {NEXT_STEP}",
                word.to_uppercase()
            )),
            _ => error,
        }
    }

    /// For what other dialects take and Hive's parser does not.
    pub fn not_in_hive(&self, what: &str, instead: &str) -> Error {
        self.syntax_error(self.offset(), format!("Hive's grammar has no {what}")).hint(instead)
    }

    /// The same, for what a stored view may have.
    pub fn only_if_stored(&self, what: &str, instead: &str) -> Result<()> {
        match self.grammar {
            Grammar::Hive => Err(self.not_in_hive(what, instead)),
            Grammar::StoredView => Ok(()),
        }
    }

    fn syntax_error(&self, offset: usize, message: String) -> Error {
        let place =
            SyntaxError { line: self.first_line + self.text[..offset].matches('\n').count() };
        Error::invalid(message).context(&place).caused_by(place)
    }

    fn error_at(&self, offset: usize, what: &str) -> Error {
        let found = match self.text[offset..].lines().next() {
            Some(rest) => format!("`{}`", rest.chars().take(30).collect::<String>()),
            None => "the end of the statement".into(),
        };
        self.syntax_error(offset, format!("expected {what}, but found {found}")).hint(NEXT_STEP)
    }

    /// Counts one more level of the tree, until the enclosing `nested` ends.
    pub fn deepen(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            let message = format!("the statement nests or chains over {MAX_DEPTH} operations");
            return Err(Error::new(Kind::LimitExceeded, message)
                .hint("split it up, or use IN (…) in place of a long chain of OR"));
        }
        Ok(())
    }

    /// How many tokens the tree stands for so far.
    pub fn size(&self) -> usize {
        self.position + self.repeated
    }

    /// Counts a copy of a part of the tree, since copies within copies multiply.
    pub fn repeat(&mut self, size: usize) -> Result<()> {
        self.repeated += size;
        if self.repeated > MAX_REPEATED_TOKENS {
            let message =
                format!("the statement repeats over {MAX_REPEATED_TOKENS} words and marks");
            return Err(Error::new(Kind::LimitExceeded, message)
                .hint("put what a CASE tests, or what several INSERTs read, in a table"));
        }
        Ok(())
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let depth = self.depth;
        let parsed = self.deepen().and_then(|()| parse(self));
        self.depth = depth;
        parsed
    }

    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn bracketed<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let parsed = parse(self)?;
        self.expect(")").map(|()| parsed)
    }

    pub fn bracketed_list<T>(&mut self, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.bracketed(|parser| parser.list(item))
    }

    /// What follows `phrase`, if that comes next.
    pub fn after<T>(
        &mut self,
        phrase: &str,
        parse: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        self.eat(phrase).then(|| parse(self)).transpose()
    }

    pub fn sees_name(&self) -> bool {
        match self.peek(0) {
            SqlToken::Word(word) => match self.grammar {
                Grammar::Hive => !is_reserved(word),
                Grammar::StoredView => STRUCTURAL.split(' ').all(|other| other != word),
            },
            token => matches!(token, SqlToken::Quoted(_)),
        }
    }

    pub fn name(&mut self) -> Result<String> {
        let is_field = self.grammar == Grammar::StoredView
            && self
                .position
                .checked_sub(1)
                .is_some_and(|at| self.tokens[at].0 == SqlToken::Mark(".".into()));
        if self.sees_name() || is_field { self.any_word() } else { Err(self.expected("a name")) }
    }

    /// A name or a reserved word.
    pub fn any_word(&mut self) -> Result<String> {
        let (SqlToken::Word(name) | SqlToken::Quoted(name)) = self.peek(0).clone() else {
            return Err(self.expected("a name"));
        };
        self.position += 1;
        Ok(name)
    }

    pub fn name_as_written(&mut self) -> Result<String> {
        self.name()?;
        let written = &self.text[self.tokens[self.position - 1].1.clone()];
        Ok(if written.starts_with('`') { unquote_name(written) } else { written.into() })
    }

    pub fn optional_names(&mut self) -> Result<Vec<String>> {
        if self.sees("(") { self.bracketed_list(Self::name) } else { Ok(Vec::new()) }
    }

    pub fn alias(&mut self) -> Result<Option<String>> {
        let is_bare = self.sees_name() && !CLAUSES.iter().any(|word| self.sees(word));
        (is_bare || self.eat("as")).then(|| self.name()).transpose()
    }

    pub fn table_name(&mut self) -> Result<TableName> {
        let first = self.name()?;
        Ok(match self.after(".", Self::name)? {
            Some(name) => TableName { database: Some(first), name },
            None => TableName { database: None, name: first },
        })
    }

    /// Strings with nothing between them are one.
    pub fn string(&mut self) -> Result<String> {
        let start = self.position;
        let mut whole = String::new();
        while let SqlToken::Text(text) = self.peek(0) {
            whole.push_str(text);
            self.position += 1;
            if self.tokens[self.position - 1].1.end < self.offset() {
                break;
            }
        }
        if self.position > start { Ok(whole) } else { Err(self.expected("a string in quotes")) }
    }

    pub fn count<T: std::str::FromStr>(&mut self) -> Result<T> {
        let count = match self.peek(0) {
            SqlToken::Number(digits) => digits.parse().ok(),
            _ => None,
        };
        let count = count.ok_or_else(|| self.expected("a whole number"))?;
        self.position += 1;
        Ok(count)
    }
}
