//! What all the values of a column show of its type and its spelling.

use std::{
    collections::{BTreeMap, HashMap},
    net::Ipv4Addr,
};

use howdah_common::{Error, ImportOptions};

use super::{
    Spelling,
    dates::{self, Moment},
    numbers::{self, Amount, DECIMAL_MARKS, Number, Span},
    record::{Cell, Origin},
    shortened,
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
pub struct Sighting {
    pub text: String,
    place: String,
}

/// A file's name, and a line.
#[derive(Clone, Copy)]
pub struct Place<'a>(pub &'a str, pub u64);

impl Place<'_> {
    fn sighting(self, text: &str) -> Sighting {
        Sighting { text: shortened(text), place: format!("{} line {}", self.0, self.1) }
    }
}

impl Sighting {
    pub fn error(&self, column: &str, complaint: &str) -> Error {
        Error::invalid(format!("{}: `{}` in column `{column}` {complaint}", self.place, self.text))
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Shape {
    Number,
    Amount,
    Date,
    Boolean,
    Word,
}

pub const SHAPES: [Shape; 5] =
    [Shape::Number, Shape::Amount, Shape::Date, Shape::Boolean, Shape::Word];

/// Which of several ways to read values still fit all those seen.
#[derive(Debug, Default)]
pub struct Readings {
    ruled_out: u32,
    /// A value that the remaining ways read differently.
    pub ambiguous: Option<Sighting>,
    /// A value that only a way already ruled out can read.
    pub conflict: Option<Sighting>,
}

impl Readings {
    /// Returns what the value is, if any way reads it.
    fn see<T: PartialEq>(
        &mut self,
        ways: usize,
        mut read: impl FnMut(usize) -> Option<T>,
        sighting: impl Fn() -> Sighting,
    ) -> Option<T> {
        let (mut first, mut failed, mut differs) = (None, 0, false);
        for way in self.remaining(ways) {
            match (read(way), &first) {
                (None, _) => failed |= 1 << way,
                (value, None) => first = value,
                (value, _) => differs |= value != first,
            }
        }
        if first.is_none() {
            first = (0..ways).filter(|way| failed >> way & 1 == 0).find_map(read);
            self.conflict = self.conflict.take().or_else(|| first.is_some().then(sighting));
            return first;
        }
        self.ruled_out |= failed;
        if differs {
            self.ambiguous.get_or_insert_with(sighting);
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
    pub bare: Option<Sighting>,
    pub quoted: Option<Sighting>,
}

/// What is known of one column so far.
#[derive(Debug, Default)]
pub struct Evidence {
    counts: [u64; SHAPES.len()],
    firsts: [Option<Sighting>; SHAPES.len()],
    pub markers: BTreeMap<&'static str, Marker>,
    pub has_bare_empty: bool,
    has_other_gap: bool,
    /// Whether any value that is not missing stands without quotes.
    pub has_bare_value: bool,
    /// Whether any is in quotes with nothing in it that could call for them.
    pub has_needless_quotes: bool,

    pub numbers: Readings,
    /// For each decimal mark.
    pub spans: [Span; 2],
    pub has_identifiers: bool,
    /// Such as `12E3`, unless another value is surely a number with a fraction or an exponent.
    pub code_or_exponent: Option<Sighting>,
    pub has_plain_fraction: bool,
    /// Fractions without their last zeros, and the length that each was written with.
    spellings: HashMap<String, usize>,
    /// Such as `1.10`, where there is a `1.1` too.
    pub would_merge: Option<Sighting>,
    unit: Option<String>,
    pub other_unit: Option<Sighting>,
    pub has_percent: bool,

    pub dates: Readings,
    pub has_stated_dates: bool,
    pub has_time: bool,
    /// For each pattern, a date whose century it leaves in doubt.
    pub disputed: BTreeMap<usize, Sighting>,
}

/// Whether it is a number, a date or a truth value, as no column's name is.
pub fn is_value(cell: Cell, spelling: &Spelling) -> bool {
    let mut evidence = Evidence::default();
    evidence.see(cell, Place("", 0), &ImportOptions::default(), spelling);
    evidence.total() > evidence.count(Shape::Word)
}

impl Evidence {
    pub fn see(&mut self, cell: Cell, place: Place, options: &ImportOptions, spelling: &Spelling) {
        let (text, is_quoted) = (cell.text.trim(), cell.origin == Origin::Quoted);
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
            if is_quoted { quoted } else { bare }.get_or_insert_with(|| place.sighting(text));
            return;
        }
        self.has_bare_value |= !is_quoted;
        self.has_needless_quotes = self.has_needless_quotes
            || is_quoted && !cell.text.contains([',', ';', '\t', '|', '"', '\n', '\r']);
        let words = self.count(Shape::Word);
        let shape = if words > DECISIVE_LEAD + self.total() - words {
            Shape::Word
        } else if cell.origin == Origin::Stored {
            self.stored_shape(text)
        } else {
            self.shape(text, place, spelling)
        };
        self.counts[shape as usize] += 1;
        self.firsts[shape as usize].get_or_insert_with(|| place.sighting(text));
    }

    fn stored_shape(&mut self, text: &str) -> Shape {
        if let Some(number) = Number::parse(text) {
            self.spans.iter_mut().for_each(|span| span.see(&number));
            self.has_plain_fraction |= text.contains('.');
            Shape::Number
        } else if let Some(moment) = dates::read(text, dates::ISO) {
            self.date(moment)
        } else {
            other_shape(text)
        }
    }

    fn shape(&mut self, text: &str, place: Place, spelling: &Spelling) -> Shape {
        if let Some(moment) = spelling.date_pattern.as_ref().and_then(|it| dates::read(text, it)) {
            self.has_stated_dates = true;
            return self.date(moment);
        }
        if self.is_number(text, place) {
            self.has_identifiers |= numbers::is_identifier(text);
            return Shape::Number;
        }
        if dates::could_be(text) {
            let disputed = &mut self.disputed;
            let read = |way: usize| {
                let moment = dates::read(text, dates::PATTERNS[way])?;
                if moment.has_disputed_century(dates::PATTERNS[way]) {
                    disputed.entry(way).or_insert_with(|| place.sighting(text));
                }
                Some(moment)
            };
            if let Some(moment) =
                self.dates.see(dates::PATTERNS.len(), read, || place.sighting(text))
            {
                return self.date(moment);
            }
        }
        if numbers::not_finite(text).is_some() {
            self.spans.iter_mut().for_each(Span::see_infinity);
            return Shape::Number;
        }
        let Some(Amount { number, unit }) = Amount::parse(text) else { return other_shape(text) };
        self.is_number(&number, place);
        self.has_percent |= unit == "%";
        if !unit.is_empty() && self.unit.get_or_insert_with(|| unit.into()) != unit {
            self.other_unit.get_or_insert_with(|| place.sighting(text));
        }
        Shape::Amount
    }

    fn date(&mut self, moment: Moment) -> Shape {
        self.has_time |= moment.has_time;
        Shape::Date
    }

    fn is_number(&mut self, text: &str, place: Place) -> bool {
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
        if self.numbers.see(DECIMAL_MARKS.len(), read, || place.sighting(text)).is_none() {
            return false;
        }
        self.see_likeness_to_codes(text, place);
        true
    }

    fn see_likeness_to_codes(&mut self, text: &str, place: Place) {
        if !self.has_plain_fraction {
            match text.split_once(['e', 'E']) {
                Some((digits, power))
                    if numbers::is_digits(digits) && numbers::is_digits(power) =>
                {
                    if digits.len() > 1 || text.contains('E') {
                        self.code_or_exponent.get_or_insert_with(|| place.sighting(text));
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
                    self.would_merge = Some(place.sighting(text))
                }
                Some(_) => {}
                None => drop(self.spellings.insert(short.into(), text.len())),
            }
        }
    }

    pub fn count(&self, shape: Shape) -> u64 {
        self.counts[shape as usize]
    }

    pub fn first(&self, shape: Shape) -> Option<&Sighting> {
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

fn other_shape(text: &str) -> Shape {
    if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") {
        Shape::Boolean
    } else {
        Shape::Word
    }
}
