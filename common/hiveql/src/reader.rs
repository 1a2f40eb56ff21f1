//! Reads phrases, names and strings off a statement's tokens, with no grammar.

use crate::{
    lexer::{Lexeme, TokenKind},
    limits::MAX_NAME_BYTES,
    quote::unescape,
};

pub(crate) struct WordReader<'a> {
    pub rest: &'a [Lexeme<'a>],
}

impl WordReader<'_> {
    pub fn sees(&self, phrase: &str) -> bool {
        let mut ahead = self.rest.iter();
        phrase.split(' ').all(|word| ahead.next().is_some_and(|token| token.is(word)))
    }

    pub fn eat(&mut self, phrase: &str) -> bool {
        let is_seen = self.sees(phrase);
        if is_seen {
            self.skip(phrase.split(' ').count());
        }
        is_seen
    }

    pub fn skip(&mut self, count: usize) {
        self.rest = self.rest.get(count..).unwrap_or_default();
    }

    pub fn name(&mut self) -> Option<String> {
        let name = self.rest.first()?.name().filter(|name| name.len() <= MAX_NAME_BYTES);
        name.inspect(|_| self.skip(1))
    }

    /// Strings side by side are one.
    pub fn string(&mut self) -> Option<String> {
        let count = self.rest.iter().take_while(|token| token.kind == TokenKind::Text).count();
        let strings = self.rest[..count].iter().map(|it| unescape(&it.text[1..it.text.len() - 1]));
        let whole = strings.collect::<Option<String>>().filter(|_| count > 0);
        self.skip(count);
        whole
    }

    pub fn table_name(&mut self) -> Option<String> {
        let first = self.name()?;
        if self.eat(".") { Some(format!("{first}.{}", self.name()?)) } else { Some(first) }
    }
}
