//! What all the values of a column show of its type and its spelling.

use std::{
    collections::{BTreeMap, HashMap},
    net::Ipv4Addr,
};

use howdah_common::{Error, ImportOptions};

use super::{
    dates::{self, ParsedMoment},
    exact::Spelling,
    excerpt::shortened,
    numbers::{self, Amount, DECIMAL_MARKS, Number, NumberRange},
    record::{Cell, CellOrigin},
};

/// What tools write for a missing value, and nobody for anything else.
pub const SURELY_MISSING: &[&str] = &["\\N", "#N/A", "<NA>"];
/// What tools write for a missing value, but may be a code or a name among words.
pub const MISSING_WORDS: &[&str] = &["NA", "N/A", "n/a", "NULL", "null", "NaN", "nan"];
/// What is missing among numbers or dates, and text among words.
const MISSING_UNLESS_TEXT: &[&str] = &["-", "–", "—", "?", ".", "None", "none", "na", "Null"];
/// So many more words than anything else make a column text, with no need to look further.
const DECISIVE_LEAD: u64 = 1000;
/// Codes that look like fractions are few, so this many are enough to find two that would merge.
const MAX_SPELLINGS: usize = 1000;

/// A value, and where it stands.
#[derive(Debug, Clone)]
pub struct Occurrence {
    pub text: String,
    place: String,
}

#[derive(Clone, Copy)]
pub struct FileLine<'a> {
    pub file: &'a str,
    pub line: u64,
}

impl FileLine<'_> {
    fn occurrence(self, text: &str) -> Occurrence {
        Occurrence { text: shortened(text), place: format!("{} line {}", self.file, self.line) }
    }
}

impl Occurrence {
    pub fn error(&self, column: &str, complaint: &str) -> Error {
        Error::invalid(format!("{}: `{}` in column `{column}` {complaint}", self.place, self.text))
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ValueShape {
    Number,
    Amount,
    Date,
    Boolean,
    Word,
}

pub const SHAPES: [ValueShape; 5] = [
    ValueShape::Number,
    ValueShape::Amount,
    ValueShape::Date,
    ValueShape::Boolean,
    ValueShape::Word,
];

/// Which of several ways to read values still fit all those seen.
#[derive(Debug, Default)]
pub struct Readings {
    ruled_out: u32,
    /// A value that the remaining ways read differently.
    pub ambiguous: Option<Occurrence>,
    /// A value that only a way already ruled out can read.
    pub conflict: Option<Occurrence>,
}

impl Readings {
    /// Returns what the value is, if any way reads it.
    fn see<T: PartialEq>(
        &mut self,
        ways: usize,
        mut read: impl FnMut(usize) -> Option<T>,
        occurrence: impl Fn() -> Occurrence,
    ) -> Option<T> {
        let mut first = None;
        let mut failed = 0;
        let mut differs = false;
        for way in self.remaining(ways) {
            match (read(way), &first) {
                (None, _) => failed |= 1 << way,
                (value, None) => first = value,
                (value, _) => differs |= value != first,
            }
        }
        if first.is_none() {
            first = (0..ways).filter(|way| failed >> way & 1 == 0).find_map(read);
            self.conflict = self.conflict.take().or_else(|| first.is_some().then(occurrence));
            return first;
        }
        self.ruled_out |= failed;
        if differs {
            self.ambiguous.get_or_insert_with(occurrence);
        }
        first
    }

    pub fn remaining(&self, ways: usize) -> impl Iterator<Item = usize> + use<> {
        let ruled_out = self.ruled_out;
        (0..ways).filter(move |way| ruled_out >> way & 1 == 0)
    }

    pub fn only(&self, ways: usize) -> Option<usize> {
        self.remaining(ways).next().filter(|_| self.remaining(ways).count() == 1)
    }
}

/// Where a spelling of a missing value was first seen.
#[derive(Debug, Default)]
pub struct Marker {
    pub bare: Option<Occurrence>,
    pub quoted: Option<Occurrence>,
}

/// What is known of one column so far.
#[derive(Debug, Default)]
pub struct ColumnProfile {
    counts: [u64; SHAPES.len()],
    firsts: [Option<Occurrence>; SHAPES.len()],
    pub markers: BTreeMap<&'static str, Marker>,
    pub has_bare_empty: bool,
    has_other_gap: bool,
    /// Whether any value that is not missing stands without quotes.
    pub has_bare_value: bool,
    /// Whether any is in quotes with nothing in it that could call for them.
    pub has_needless_quotes: bool,

    pub numbers: Readings,
    /// For each decimal mark.
    pub spans: [NumberRange; 2],
    pub has_identifiers: bool,
    /// Such as `12E3`, unless another value is surely a number with a fraction or an exponent.
    pub code_or_exponent: Option<Occurrence>,
    pub has_plain_fraction: bool,
    /// Fractions without their last zeros, and the length that each was written with.
    spellings: HashMap<String, usize>,
    /// Such as `1.10`, where there is a `1.1` too.
    pub would_merge: Option<Occurrence>,
    unit: Option<String>,
    pub other_unit: Option<Occurrence>,
    pub has_percent: bool,

    pub dates: Readings,
    pub has_stated_dates: bool,
    pub has_time: bool,
    pub time_with_offset: Option<Occurrence>,
    pub has_time_without_offset: bool,
    /// For each pattern, a date whose century it leaves in doubt.
    pub disputed: BTreeMap<usize, Occurrence>,
}

/// Whether it is a number, a date or a truth value, as no column's name is.
pub fn is_value(cell: Cell, spelling: &Spelling) -> bool {
    let mut profile = ColumnProfile::default();
    profile.see(cell, FileLine { file: "", line: 0 }, &ImportOptions::default(), spelling);
    profile.total() > profile.count(ValueShape::Word)
}

impl ColumnProfile {
    pub fn see(
        &mut self,
        cell: Cell,
        place: FileLine,
        options: &ImportOptions,
        spelling: &Spelling,
    ) {
        let text = cell.text.trim();
        let is_quoted = cell.origin == CellOrigin::Quoted;
        if text.is_empty() || options.nulls.iter().flatten().any(|null| null == text) {
            self.has_bare_empty |= cell.text.is_empty() && !is_quoted;
            self.has_other_gap = true;
            return;
        }
        let may_be_marker =
            options.nulls.is_none() && text.len() <= 4 && !text.as_bytes()[0].is_ascii_digit();
        let mut markers =
            [SURELY_MISSING, MISSING_WORDS, MISSING_UNLESS_TEXT].into_iter().flatten();
        if may_be_marker && let Some(marker) = markers.find(|marker| **marker == text) {
            let Marker { bare, quoted } = self.markers.entry(marker).or_default();
            if is_quoted { quoted } else { bare }.get_or_insert_with(|| place.occurrence(text));
            return;
        }
        self.has_bare_value |= !is_quoted;
        self.has_needless_quotes = self.has_needless_quotes
            || is_quoted && !cell.text.contains([',', ';', '\t', '|', '"', '\n', '\r']);
        let words = self.count(ValueShape::Word);
        let shape = if words > DECISIVE_LEAD + self.total() - words {
            ValueShape::Word
        } else if cell.origin == CellOrigin::Stored {
            self.stored_shape(text, place)
        } else {
            self.shape(text, place, spelling)
        };
        self.counts[shape as usize] += 1;
        self.firsts[shape as usize].get_or_insert_with(|| place.occurrence(text));
    }

    fn stored_shape(&mut self, text: &str, place: FileLine) -> ValueShape {
        if let Some(number) = Number::parse(text) {
            self.spans.iter_mut().for_each(|span| span.see(&number));
            self.has_plain_fraction |= text.contains('.');
            ValueShape::Number
        } else if let Some(moment) = dates::read(text, dates::ISO) {
            self.date(moment, text, place)
        } else {
            other_shape(text)
        }
    }

    fn shape(&mut self, text: &str, place: FileLine, spelling: &Spelling) -> ValueShape {
        if let Some(moment) = spelling.date_pattern.as_ref().and_then(|it| dates::read(text, it)) {
            self.has_stated_dates = true;
            return self.date(moment, text, place);
        }
        if self.is_number(text, place) {
            self.has_identifiers |= numbers::is_identifier(text);
            return ValueShape::Number;
        }
        if dates::could_be(text) {
            let disputed = &mut self.disputed;
            let read = |way: usize| {
                let moment = dates::read(text, dates::PATTERNS[way])?;
                if moment.has_disputed_century(dates::PATTERNS[way]) {
                    disputed.entry(way).or_insert_with(|| place.occurrence(text));
                }
                Some(moment)
            };
            if let Some(moment) =
                self.dates.see(dates::PATTERNS.len(), read, || place.occurrence(text))
            {
                return self.date(moment, text, place);
            }
        }
        if numbers::not_finite(text).is_some() {
            self.spans.iter_mut().for_each(NumberRange::see_infinity);
            return ValueShape::Number;
        }
        let Some(Amount { number, unit }) = Amount::parse(text) else { return other_shape(text) };
        self.is_number(&number, place);
        self.has_percent |= unit == "%";
        if !unit.is_empty() && self.unit.get_or_insert_with(|| unit.into()) != unit {
            self.other_unit.get_or_insert_with(|| place.occurrence(text));
        }
        ValueShape::Amount
    }

    fn date(&mut self, moment: ParsedMoment, text: &str, place: FileLine) -> ValueShape {
        self.has_time |= moment.has_time;
        if moment.is_instant {
            self.time_with_offset.get_or_insert_with(|| place.occurrence(text));
        } else {
            self.has_time_without_offset |= moment.has_time;
        }
        ValueShape::Date
    }

    fn is_number(&mut self, text: &str, place: FileLine) -> bool {
        if numbers::is_digits(text) {
            let number = Number::parse(text);
            self.spans.iter_mut().for_each(|span| number.iter().for_each(|it| span.see(it)));
            return true;
        }
        if text.len() >= 13 && text.parse::<Ipv4Addr>().is_ok() {
            return false;
        }
        let spans = &mut self.spans;
        let read = |way: usize| {
            let plain = numbers::plain(text, DECIMAL_MARKS[way])?;
            spans[way].see(&Number::parse(&plain)?);
            Some(plain)
        };
        if self.numbers.see(DECIMAL_MARKS.len(), read, || place.occurrence(text)).is_none() {
            return false;
        }
        self.see_likeness_to_codes(text, place);
        true
    }

    fn see_likeness_to_codes(&mut self, text: &str, place: FileLine) {
        if !self.has_plain_fraction {
            match text.split_once(['e', 'E']) {
                Some((digits, power))
                    if numbers::is_digits(digits) && numbers::is_digits(power) =>
                {
                    if digits.len() > 1 || text.contains('E') {
                        self.code_or_exponent.get_or_insert_with(|| place.occurrence(text));
                    }
                }
                _ => self.has_plain_fraction = text.contains(['.', ',', 'e', 'E']),
            }
        }
        if self.spellings.len() == MAX_SPELLINGS || self.would_merge.is_some() {
            return;
        }
        let short = text.trim_end_matches('0');
        let is_code = |(whole, part): (&str, &str)| {
            numbers::is_digits(whole) && numbers::is_digits(part) && !part.is_empty()
        };
        if short.split_once('.').is_some_and(is_code) {
            match self.spellings.get(short) {
                Some(length) if *length != text.len() => {
                    self.would_merge = Some(place.occurrence(text))
                }
                Some(_) => {}
                None => {
                    self.spellings.insert(short.into(), text.len());
                }
            }
        }
    }

    pub fn count(&self, shape: ValueShape) -> u64 {
        self.counts[shape as usize]
    }

    pub fn first(&self, shape: ValueShape) -> Option<&Occurrence> {
        self.firsts[shape as usize].as_ref()
    }

    pub fn total(&self) -> u64 {
        self.counts.iter().sum()
    }

    pub fn is_empty(&self) -> bool {
        self.total() == 0 && self.markers.is_empty()
    }

    pub fn has_gaps(&self) -> bool {
        self.has_other_gap || !self.markers.is_empty() || self.total() == 0
    }
}

fn other_shape(text: &str) -> ValueShape {
    if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") {
        ValueShape::Boolean
    } else {
        ValueShape::Word
    }
}
