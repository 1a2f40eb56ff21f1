//! Cuts delimited text into records, with their line numbers.

use std::io::{self, BufRead};

use howdah_common::{Error, Result};

use crate::import::{
    bounds::MAX_ROW_BYTES,
    lines::not_utf_8,
    record::{CellOrigin, GridRecord},
};

pub const QUOTES_ARE_DATA: &str = "set `quote: none` if quotes are part of the values";

#[derive(Clone, Copy)]
pub struct CsvSyntax {
    pub skip_lines: u64,
    pub separator: u8,
    pub quote: Option<u8>,
    /// Within quotes, it makes a quote or itself part of the value.
    pub escape: Option<u8>,
}

/// A file's records. Unlike the usual CSV library, it refuses a quote that is never closed, which
/// would swallow the rows after it.
pub struct CsvRecords<'a> {
    content: &'a mut dyn BufRead,
    pub syntax: CsvSyntax,
    /// The last that was read.
    pub line: u64,
    /// The record as the file has it.
    pub raw: Vec<u8>,
    /// What ended the last line.
    ending: &'static [u8],
    pub has_quotes: bool,
    pub record: GridRecord,
}

#[derive(PartialEq)]
enum NextLine {
    Read,
    EndOfFile,
}

impl<'a> CsvRecords<'a> {
    pub fn new(content: &'a mut dyn BufRead, syntax: CsvSyntax) -> Self {
        Self {
            content,
            syntax,
            line: 0,
            raw: Vec::new(),
            ending: b"",
            has_quotes: false,
            record: GridRecord::default(),
        }
    }

    /// Moves on to the next record. `None` at the end of the file.
    pub fn advance(&mut self) -> Result<Option<&GridRecord>> {
        loop {
            self.raw.clear();
            if self.read_line()? == NextLine::EndOfFile {
                return Ok(None);
            }
            if self.line > self.syntax.skip_lines {
                break;
            }
        }
        let line = self.line;
        self.record.start(line);
        self.split().map_err(|error| error.context(format!("line {line}")))?;
        Ok(Some(&self.record))
    }

    fn split(&mut self) -> Result<()> {
        let quote = self.syntax.quote.filter(|quote| memchr::memchr(*quote, &self.raw).is_some());
        self.has_quotes = quote.is_some();
        let Some(quote) = quote else {
            self.record.split(text(&self.raw)?, self.syntax.separator);
            return Ok(());
        };
        let mut at = 0;
        while at <= self.raw.len() {
            at = self.read_field(at, quote)? + 1;
        }
        Ok(())
    }

    /// Returns where the field that starts at `start` ends.
    fn read_field(&mut self, start: usize, quote: u8) -> Result<usize> {
        let separator = self.syntax.separator;
        let next_separator = |raw: &[u8], from: usize| {
            raw[from..]
                .iter()
                .position(|byte| *byte == separator)
                .map_or(raw.len(), |length| from + length)
        };
        let spaces = self.raw[start..]
            .iter()
            .take_while(|byte| **byte == b' ' && !b" \t".contains(&separator));
        let opening = start + spaces.count();
        if self.raw.get(opening) != Some(&quote) {
            let end = next_separator(&self.raw, start);
            self.record.push(text(&self.raw[start..end])?, CellOrigin::Bare);
            return Ok(end);
        }
        let closing = self.find_closing_quote(opening + 1, quote)?;
        let end = next_separator(&self.raw, closing + 1);
        if !self.raw[closing + 1..end].trim_ascii().is_empty() {
            return Err(Error::invalid("text follows the quote that closes a value").hint(
                format!(
                    "write each quote inside a value twice; or set `escape: '\\'` if a backslash \
                 comes before it, as Spark writes; or {QUOTES_ARE_DATA}"
                ),
            ));
        }
        let inner = text(&self.raw[opening + 1..closing])?;
        let quote = char::from(quote);
        let marks = [quote, self.syntax.escape.map_or(quote, char::from)];
        if inner.contains(marks) {
            self.record.push(&unescape(inner, marks), CellOrigin::Quoted);
        } else {
            self.record.push(inner, CellOrigin::Quoted);
        }
        Ok(end)
    }

    fn find_closing_quote(&mut self, mut at: usize, quote: u8) -> Result<usize> {
        loop {
            let escape = self.syntax.escape.unwrap_or(quote);
            let found = memchr::memchr2(quote, escape, &self.raw[at..]).map(|length| at + length);
            match found.map(|found| (found, self.raw[found], self.raw.get(found + 1))) {
                Some((found, mark, Some(next))) if *next == quote || *next == mark => {
                    at = found + 2
                }
                Some((found, mark, _)) if mark == quote => return Ok(found),
                Some((found, ..)) => at = found + 1,
                None => {
                    at = self.raw.len();
                    self.raw.extend(self.ending);
                    if self.read_line()? == NextLine::EndOfFile {
                        return Err(Error::invalid("a quote is never closed").hint(format!(
                            "close it, or write it twice inside quotes; or {QUOTES_ARE_DATA}"
                        )));
                    }
                }
            }
        }
    }

    /// Appends a line without its LF, CRLF or CR.
    fn read_line(&mut self) -> io::Result<NextLine> {
        let mut any = false;
        loop {
            if self.raw.len() > MAX_ROW_BYTES {
                let message = format!("a row is over {} MiB long", MAX_ROW_BYTES >> 20);
                return Err(Error::invalid(message)
                    .hint("look for a quote that is never closed")
                    .into());
            }
            let buffer = self.content.fill_buf()?;
            let Some(end) = memchr::memchr2(b'\n', b'\r', buffer) else {
                let length = buffer.len();
                self.raw.extend_from_slice(buffer);
                self.content.consume(length);
                any |= length > 0;
                if length > 0 {
                    continue;
                }
                self.line += u64::from(any);
                return Ok(if any { NextLine::Read } else { NextLine::EndOfFile });
            };
            self.ending = if buffer[end] == b'\r' { b"\r" } else { b"\n" };
            self.raw.extend_from_slice(&buffer[..end]);
            self.content.consume(end + 1);
            if self.ending == b"\r" && self.content.fill_buf()?.starts_with(b"\n") {
                self.ending = b"\r\n";
                self.content.consume(1);
            }
            self.line += 1;
            return Ok(NextLine::Read);
        }
    }
}

fn unescape(inner: &str, [quote, escape]: [char; 2]) -> String {
    let mut chars = inner.chars().peekable();
    let mut text = String::with_capacity(inner.len());
    while let Some(c) = chars.next() {
        let escaped =
            chars.next_if(|next| (c == quote || c == escape) && (*next == quote || *next == c));
        text.push(escaped.unwrap_or(c));
    }
    text
}

fn text(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes)
        .map_err(|error| not_utf_8(&bytes[error.valid_up_to().saturating_sub(10)..]))
}
