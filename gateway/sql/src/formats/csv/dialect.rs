//! Finds the separator and the quotes of a user's CSV or TSV file.

use std::{cmp::Reverse, io::Read};

use howdah_common::{Error, ImportOptions, Result};

use super::records::{CsvRecords, CsvSyntax, QUOTES_ARE_DATA};
use crate::import::{
    InputFile,
    grid::{CellGrid, TakeRecord},
    header::{SAMPLE_RECORDS, commonest_width},
    numbers::is_digits,
    record::{CellOrigin, GridRecord},
};

const SAMPLE_BYTES: u64 = 256 << 10;
const SEPARATORS: [u8; 4] = *b",;\t|";

pub struct CsvDialect {
    encoding: Option<String>,
    syntax: CsvSyntax,
    /// The table's width, unless it is sure that quotes are quotes.
    doubts_quotes: Option<usize>,
    is_from_spreadsheet: bool,
}

impl CsvDialect {
    pub fn find(input: &InputFile, usual_separator: u8, options: &ImportOptions) -> Result<Self> {
        let mut sample = Vec::new();
        input.with_text(options.encoding.as_deref(), |text| {
            Ok(text.take(SAMPLE_BYTES).read_to_end(&mut sample)?)
        })?;
        let sample = String::from_utf8_lossy(&sample);
        // Excel's own way to name the separator.
        let named = sample.strip_prefix("sep=").and_then(|rest| rest.bytes().next());
        let stated = options.delimiter.as_deref().map(parse_separator).transpose()?.or(named);
        let dialect = |syntax, doubts_quotes| Self {
            encoding: options.encoding.clone(),
            syntax,
            doubts_quotes,
            is_from_spreadsheet: named.is_some() || input.has_byte_order_mark(),
        };
        let mut syntax = CsvSyntax {
            skip_lines: u64::from(options.skip_lines.unwrap_or(0)).max(named.is_some().into()),
            separator: usual_separator,
            quote: options.quote.as_deref().map_or(Ok(Some(b'"')), parse_quote)?,
            escape: options.escape.as_deref().map_or(Ok(None), parse_quote)?,
        };
        if options.quote.is_none() && sample.starts_with('\'') {
            syntax.quote = Some(b'\'');
            syntax.separator = stated.map_or_else(|| likeliest_separator(syntax, &sample), Ok)?;
            if first_records(syntax, &sample).first().is_some_and(is_all_quoted) {
                return Ok(dialect(syntax, None));
            }
            syntax.quote = Some(b'"');
        }
        syntax.separator = stated.map_or_else(|| likeliest_separator(syntax, &sample), Ok)?;
        if syntax.quote == Some(syntax.separator) {
            return Err(Error::invalid("the quote and the delimiter are the same")
                .hint("correct one of them"));
        }
        let records = first_records(syntax, &sample);
        let is_sure = options.quote.is_some() || records.first().is_some_and(is_all_quoted);
        Ok(dialect(syntax, (!is_sure).then(|| commonest_width(&records).width)))
    }
}

/// How well a separator fits. The first field counts most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct SeparatorScore {
    /// How many records it cuts into the same number of fields.
    agreeing: usize,
    is_expected_tab: bool,
}

fn likeliest_separator(syntax: CsvSyntax, sample: &str) -> Result<u8> {
    let agreeing = |separator, quote| {
        let records = first_records(CsvSyntax { separator, quote, ..syntax }, sample);
        let common = commonest_width(&records);
        if common.width > 1 { common.count } else { 0 }
    };
    let mut scores = SEPARATORS.map(|separator| {
        let is_tab = separator == b'\t';
        // A stray quote must not hide a tab, so the lines as they stand count too.
        let ignoring_quotes = if is_tab { agreeing(separator, None) } else { 0 };
        let score = SeparatorScore {
            agreeing: agreeing(separator, syntax.quote).max(ignoring_quotes),
            is_expected_tab: is_tab && syntax.separator == b'\t',
        };
        (separator, score)
    });
    scores.sort_by_key(|(_, score)| Reverse(*score));
    let [(best, best_score), (second, second_score), ..] = scores;
    if best_score.agreeing == 0 {
        return Ok(syntax.separator);
    }
    if best_score == second_score {
        let [one, other] = [best, second].map(|byte| char::from(byte).escape_default());
        return Err(Error::invalid(format!("both `{one}` and `{other}` could be the delimiter"))
            .hint("say which with `delimiter`"));
    }
    Ok(best)
}

/// Those that are not blank, as far as they are sound.
fn first_records(syntax: CsvSyntax, sample: &str) -> Vec<GridRecord> {
    let mut content = sample.as_bytes();
    let mut records = CsvRecords::new(&mut content, syntax);
    let mut found = Vec::new();
    while found.len() < SAMPLE_RECORDS
        && let Ok(Some(record)) = records.advance()
    {
        if !record.is_blank() {
            found.push(record.clone());
        }
    }
    found
}

impl CellGrid for CsvDialect {
    fn scan(&self, input: &InputFile, take: TakeRecord) -> Result<()> {
        input.with_text(self.encoding.as_deref(), |content| {
            let mut records = CsvRecords::new(content, self.syntax);
            let mut quotes = QuoteUse::default();
            while records.advance()?.is_some() {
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
        Some(self.syntax.separator)
    }

    fn is_from_spreadsheet(&self) -> bool {
        self.is_from_spreadsheet
    }
}

fn is_all_quoted(record: &GridRecord) -> bool {
    record.cells().all(|cell| cell.origin == CellOrigin::Quoted)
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
struct QuoteUse {
    /// Whether some value needs its quotes.
    are_needed: bool,
    /// The first line that has quotes with no need for them.
    needless: Option<u64>,
}

impl QuoteUse {
    fn see(&mut self, records: &CsvRecords, width: usize) -> Result<()> {
        let record = &records.record;
        let separator = records.syntax.separator;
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
            let first = record.line;
            let last = records.line;
            return Err(Error::invalid(format!(
                "lines {first} to {last} could be rows, or one row with a value in quotes"
            ))
            .hint(format!("{QUOTES_ARE_DATA}, or `quote: '\"'` if they enclose them")));
        }
        for cell in
            record.cells().filter(|cell| cell.origin == CellOrigin::Quoted && !cell.text.is_empty())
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
