//! Users' CSV and TSV files: their separators and quotes, and their records with line numbers.

use std::{
    io::{self, BufRead, Read},
    ops::Range,
};

use howdah_common::{Error, ImportOptions, Result};

use super::{Format, Survey};
use crate::{
    import::{
        Input, MAX_ROW_BYTES,
        grid::{Grid, Grids, SAMPLE_RECORDS, TakeRecord, commonest_width},
        numbers::is_digits,
        record::{Origin, Record},
    },
    storage::{Emit, Reader, lines::not_utf_8},
    types::Columns,
};

const SAMPLE_BYTES: u64 = 256 << 10;
const SEPARATORS: [u8; 4] = *b",;\t|";
const QUOTES_ARE_DATA: &str = "set `quote: none` if quotes are part of the values";

pub struct Csv {
    usual_separator: u8,
    grids: Grids,
}

impl Csv {
    pub fn usually_separated_by(separator: u8) -> Self {
        Self { usual_separator: separator, grids: Grids::default() }
    }
}

impl Format for Csv {
    fn survey(&mut self, survey: &mut Survey) -> Result<Columns> {
        let usual = self.usual_separator;
        self.grids
            .survey(survey, |input, options| Ok(Box::new(Dialect::find(input, usual, options)?)))
    }

    fn read(&self, reader: &Reader, input: &Input, _: &Range<u64>, emit: Emit) -> Result<()> {
        self.grids.read(reader, input, emit)
    }

    fn splits(&self) -> bool {
        false
    }
}

#[derive(Clone)]
struct Dialect {
    encoding: Option<String>,
    skip_lines: u64,
    separator: u8,
    quote: Option<u8>,
    /// Within quotes, it makes a quote or itself part of the value.
    escape: Option<u8>,

    /// The table's width, unless it is sure that quotes are quotes.
    doubts_quotes: Option<usize>,
    is_from_spreadsheet: bool,
}

impl Dialect {
    fn find(input: &Input, usual_separator: u8, options: &ImportOptions) -> Result<Self> {
        let mut sample = Vec::new();
        let encoding = options.encoding.clone();
        input.with_text(encoding.as_deref(), |text| {
            Ok(text.take(SAMPLE_BYTES).read_to_end(&mut sample)?)
        })?;
        let sample = String::from_utf8_lossy(&sample);
        // Excel's own way to name the separator.
        let named = sample.strip_prefix("sep=").and_then(|rest| rest.bytes().next());
        let stated = options.delimiter.as_deref().map(parse_separator).transpose()?.or(named);
        let mut dialect = Self {
            encoding,
            skip_lines: u64::from(options.skip_lines.unwrap_or(0)).max(named.is_some().into()),
            separator: usual_separator,
            quote: options.quote.as_deref().map_or(Ok(Some(b'"')), parse_quote)?,
            escape: options.escape.as_deref().map_or(Ok(None), parse_quote)?,
            doubts_quotes: None,
            is_from_spreadsheet: named.is_some() || input.has_byte_order_mark(),
        };
        if options.quote.is_none() && sample.starts_with('\'') {
            dialect.quote = Some(b'\'');
            dialect.separator = stated.map_or_else(|| dialect.likeliest_separator(&sample), Ok)?;
            if dialect.sample(&sample).first().is_some_and(is_all_quoted) {
                return Ok(dialect);
            }
            dialect.quote = Some(b'"');
        }
        dialect.separator = stated.map_or_else(|| dialect.likeliest_separator(&sample), Ok)?;
        if dialect.quote == Some(dialect.separator) {
            return Err(Error::invalid("the quote and the delimiter are the same")
                .hint("correct one of them"));
        }
        let records = dialect.sample(&sample);
        let is_sure = options.quote.is_some() || records.first().is_some_and(is_all_quoted);
        dialect.doubts_quotes = (!is_sure).then(|| commonest_width(&records).0);
        Ok(dialect)
    }

    /// The one that cuts the most records into the same number of fields.
    fn likeliest_separator(&self, sample: &str) -> Result<u8> {
        let score = |separator: u8| {
            // A stray quote must not hide a separator, so the lines as they stand count too.
            let agreeing = [self.quote, None].map(|quote| {
                let records = Self { separator, quote, ..self.clone() }.sample(sample);
                let (width, agreeing) = commonest_width(&records);
                if width > 1 { agreeing } else { 0 }
            });
            let is_tab = separator == b'\t';
            (
                if is_tab { agreeing[0].max(agreeing[1]) } else { agreeing[0] },
                is_tab && self.separator == b'\t',
                separator,
            )
        };
        let mut scores = SEPARATORS.map(score);
        scores.sort_by_key(|(agreeing, is_usual, _)| std::cmp::Reverse((*agreeing, *is_usual)));
        match scores {
            [(0, ..), ..] => Ok(self.separator),
            [best, second, ..] if (best.0, best.1) == (second.0, second.1) => {
                let [one, other] = [best.2, second.2].map(|byte| char::from(byte).escape_default());
                Err(Error::invalid(format!("both `{one}` and `{other}` could be the delimiter"))
                    .hint("say which with `delimiter`"))
            }
            [(.., separator), ..] => Ok(separator),
        }
    }

    /// The first records that are not blank, as far as they are sound.
    fn sample(&self, sample: &str) -> Vec<Record> {
        let (mut content, mut found) = (sample.as_bytes(), Vec::new());
        let mut records = Records::new(&mut content, self);
        while found.len() < SAMPLE_RECORDS && records.next().is_ok_and(|is_more| is_more) {
            found.extend((!records.record.is_blank()).then(|| records.record.clone()));
        }
        found
    }
}

impl Grid for Dialect {
    fn scan(&self, input: &Input, take: TakeRecord) -> Result<()> {
        input.with_text(self.encoding.as_deref(), |content| {
            let (mut records, mut quotes) = (Records::new(content, self), Quotes::default());
            while records.next()? {
                if let Some(width) = self.doubts_quotes.filter(|_| records.has_quotes) {
                    quotes.see(&records, width)?;
                }
                if take(&records.record)?.is_break() {
                    return Ok(());
                }
            }
            quotes.check()
        })
    }

    fn separator(&self) -> Option<u8> {
        Some(self.separator)
    }

    fn is_from_spreadsheet(&self) -> bool {
        self.is_from_spreadsheet
    }
}

fn is_all_quoted(record: &Record) -> bool {
    record.cells().all(|cell| cell.origin == Origin::Quoted)
}

fn parse_separator(text: &str) -> Result<u8> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        [byte] if !b"\"\r\n".contains(byte) => Ok(*byte),
        _ => Err(Error::invalid(format!("`{text}` cannot be a delimiter"))
            .hint("give one ASCII character, or `tab`")),
    }
}

fn parse_quote(text: &str) -> Result<Option<u8>> {
    match text.as_bytes() {
        b"none" => Ok(None),
        [byte] if byte.is_ascii_punctuation() => Ok(Some(*byte)),
        _ => Err(Error::invalid(format!("`{text}` cannot be a quote or an escape"))
            .hint("give one character, such as `\"'\"`, or `none`")),
    }
}

/// Whether a file's quotes could be data. Many programs write tabs between values, and no quoting.
#[derive(Default)]
struct Quotes {
    /// Whether some value needs its quotes.
    are_needed: bool,
    /// The first line that has quotes with no need for them.
    needless: Option<u64>,
}

impl Quotes {
    fn see(&mut self, records: &Records, width: usize) -> Result<()> {
        let (record, separator) = (&records.record, records.dialect.separator);
        let lines =
            records.raw.split(|byte| b"\r\n".contains(byte)).filter(|line| !line.is_empty());
        let has_width = |line: &[u8]| line.split(|byte| *byte == separator).count() == width;
        let has_id = |line: &[u8]| {
            let first = line.split(|byte| *byte == separator).next().unwrap_or_default();
            !first.is_empty() && str::from_utf8(first).is_ok_and(is_digits)
        };
        // With commas, quoting is the standard, and only lines that are plainly rows are in doubt.
        let is_row = |line: &[u8]| has_width(line) && (!b",;".contains(&separator) || has_id(line));
        if records.line > record.line && lines.clone().all(is_row) {
            let (first, last) = (record.line, records.line);
            return Err(Error::invalid(format!(
                "lines {first} to {last} could be rows, or one row with a value in quotes"
            ))
            .hint(format!("{QUOTES_ARE_DATA}, or `quote: '\"'` if they enclose them")));
        }
        for cell in
            record.cells().filter(|cell| cell.origin == Origin::Quoted && !cell.text.is_empty())
        {
            if separator != b'\t' || cell.text.contains(['\t', '"', '\n', '\r']) {
                self.are_needed = true;
            } else {
                self.needless.get_or_insert(record.line);
            }
        }
        Ok(())
    }

    fn check(&self) -> Result<()> {
        match self.needless.filter(|_| !self.are_needed) {
            Some(line) => Err(Error::invalid(format!(
                "line {line}: the quotes could enclose a value, or be part of it"
            ))
            .hint(format!("{QUOTES_ARE_DATA}, or `quote: '\"'` if they enclose them"))),
            None => Ok(()),
        }
    }
}

/// A file's records. Unlike the usual CSV library, it refuses a quote that is never closed, which
/// would swallow the rows after it.
struct Records<'a> {
    content: &'a mut dyn BufRead,
    dialect: &'a Dialect,
    /// The last that was read.
    line: u64,
    /// The record as the file has it.
    raw: Vec<u8>,
    /// What ended the last line.
    ending: &'static [u8],
    has_quotes: bool,
    record: Record,
}

impl<'a> Records<'a> {
    fn new(content: &'a mut dyn BufRead, dialect: &'a Dialect) -> Self {
        Self {
            content,
            dialect,
            line: 0,
            raw: Vec::new(),
            ending: b"",
            has_quotes: false,
            record: Record::default(),
        }
    }

    /// Returns whether there was another.
    fn next(&mut self) -> Result<bool> {
        loop {
            self.raw.clear();
            if !self.read_line()? {
                return Ok(false);
            }
            if self.line > self.dialect.skip_lines {
                break;
            }
        }
        let line = self.line;
        self.record.start(line);
        self.split().map_err(|error| error.context(format!("line {line}")))?;
        Ok(true)
    }

    fn split(&mut self) -> Result<()> {
        let quote = self.dialect.quote.filter(|quote| memchr::memchr(*quote, &self.raw).is_some());
        self.has_quotes = quote.is_some();
        let Some(quote) = quote else {
            self.record.split(text(&self.raw)?, self.dialect.separator);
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
        let separator = self.dialect.separator;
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
            self.record.push(text(&self.raw[start..end])?, Origin::Bare);
            return Ok(end);
        }
        let closing = self.find_closing_quote(opening + 1, quote)?;
        let end = next_separator(&self.raw, closing + 1);
        if !self.raw[closing + 1..end].trim_ascii().is_empty() {
            return Err(Error::invalid("text follows the quote that closes a value").hint(format!(
                "write each quote inside a value twice; or set `escape: '\\'` if a backslash comes before it, as Spark writes; or {QUOTES_ARE_DATA}"
            )));
        }
        let (inner, quote) = (text(&self.raw[opening + 1..closing])?, char::from(quote));
        let marks = [quote, self.dialect.escape.map_or(quote, char::from)];
        if inner.contains(marks) {
            self.record.push(&unescape(inner, marks), Origin::Quoted);
        } else {
            self.record.push(inner, Origin::Quoted);
        }
        Ok(end)
    }

    fn find_closing_quote(&mut self, mut at: usize, quote: u8) -> Result<usize> {
        loop {
            let escape = self.dialect.escape.unwrap_or(quote);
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
                    if !self.read_line()? {
                        return Err(Error::invalid("a quote is never closed").hint(format!(
                            "close it, or write it twice inside quotes; or {QUOTES_ARE_DATA}"
                        )));
                    }
                }
            }
        }
    }

    /// Appends a line without its LF, CRLF or CR. Returns whether there was one.
    fn read_line(&mut self) -> io::Result<bool> {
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
                return Ok(any);
            };
            self.ending = if buffer[end] == b'\r' { b"\r" } else { b"\n" };
            self.raw.extend_from_slice(&buffer[..end]);
            self.content.consume(end + 1);
            if self.ending == b"\r" && self.content.fill_buf()?.starts_with(b"\n") {
                self.ending = b"\r\n";
                self.content.consume(1);
            }
            self.line += 1;
            return Ok(true);
        }
    }
}

fn unescape(inner: &str, [quote, escape]: [char; 2]) -> String {
    let (mut chars, mut text) = (inner.chars().peekable(), String::with_capacity(inner.len()));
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
