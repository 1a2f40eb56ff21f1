//! Makes inputs from samples. The same seed gives the same inputs.

use std::ops::Range;

use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::target::FuzzTarget;

const EDGE_BYTES: [u8; 7] = [0, 1, b'\n', 0x7f, 0x80, 0xc3, 0xff];
const EDGE_TEXTS: [&str; 10] = [
    "0",
    "-1",
    "2147483648",
    "9223372036854775807",
    "-9223372036854775808",
    "999999999999999999999999999999999999999",
    "1e999999999",
    "é",
    "İ",
    "\u{feff}",
];

pub struct Mutator<'a> {
    target: &'a FuzzTarget<'a>,
    random: StdRng,
    most_bytes: usize,
}

impl Iterator for Mutator<'_> {
    type Item = Vec<u8>;

    fn next(&mut self) -> Option<Vec<u8>> {
        let mut input = self.pick(&self.target.samples).clone();
        // Long inputs are slow, so they are few, and get no damage that would end them early.
        if self.random.random_ratio(1, 8) {
            // Two at once find costs that multiply.
            for _ in 0..*self.pick(&[1, 1, 1, 2]) {
                self.grow(&mut input);
            }
        } else {
            // Most stay nearly sound, so that they get past a parser's first checks.
            for _ in 0..*self.pick(&[0, 1, 1, 1, 1, 2, 2, 3, 8]) {
                self.change(&mut input);
            }
        }
        Some(input)
    }
}

impl<'a> Mutator<'a> {
    pub fn new(target: &'a FuzzTarget, seed: u64, most_bytes: usize) -> Self {
        Self { target, random: StdRng::seed_from_u64(seed), most_bytes }
    }

    fn change(&mut self, input: &mut Vec<u8>) {
        let span = self.span(input);
        let byte = span.start..input.len().min(span.start + 1);
        let (place, new) = match self.random.random_range(0..10) {
            0 => (span, Vec::new()),
            1 => (span.start..input.len(), Vec::new()),
            2 => (byte, vec![self.random.random()]),
            3 => (byte, vec![*self.pick(&EDGE_BYTES)]),
            4 => (span, (*self.pick(&EDGE_TEXTS)).into()),
            5 => {
                let other = self.pick(&self.target.samples);
                (span, other[self.span(other)].to_vec())
            }
            6 => (span, self.pick(self.target.dictionary).replace(['…', '№'], "1").into()),
            _ => {
                let entry = self.pick(self.target.dictionary);
                (span.clone(), repeat_entry(entry, &input[span], 1))
            }
        };
        input.splice(place, new);
    }

    /// Repeats or nests something, from a few times up to all that fits.
    fn grow(&mut self, input: &mut Vec<u8>) {
        // All of a sample is the piece that is likeliest to be sound by itself.
        let span = if self.random.random_ratio(1, 4) { 0..input.len() } else { self.span(input) };
        let room = self.most_bytes >> self.pick(&[0, 0, 2, 4, 6, 8, 10]);
        let piece = &input[span.clone()];
        let new = if self.random.random() {
            let entry = self.pick(self.target.dictionary);
            repeat_entry(entry, piece, room / entry.len())
        } else {
            // With nothing inside, this is a plain repeat.
            let inner = self.span(piece);
            let times = room / (piece.len() - inner.len()).max(1);
            let before = &piece[..inner.start];
            let after = &piece[inner.end..];
            [&before.repeat(times), &piece[inner], &after.repeat(times)].concat()
        };
        input.splice(span, new);
    }

    /// Mostly short, and mostly of whole words.
    fn span(&mut self, input: &[u8]) -> Range<usize> {
        let longest = *self.pick(&[0, 1, 4, 16, 64, 256]);
        let mut start = self.random.random_range(0..=input.len());
        let mut end = input.len().min(start + self.random.random_range(0..=longest));
        if self.random.random_ratio(3, 4) {
            let in_word = |byte: &&u8| byte.is_ascii_alphanumeric();
            start -= input[..start].iter().rev().take_while(in_word).count();
            end += input[end..].iter().take_while(in_word).count();
        }
        start..end
    }

    fn pick<'b, T>(&mut self, choices: &'b [T]) -> &'b T {
        &choices[self.random.random_range(0..choices.len())]
    }
}

/// An entry with no `…` goes in front of the piece.
fn repeat_entry(entry: &str, piece: &[u8], times: usize) -> Vec<u8> {
    let (before, after) = entry.split_once('…').unwrap_or((entry, ""));
    let repeated = |text: &str| -> String {
        (0..times).map(|count| text.replace('№', &count.to_string())).collect()
    };
    [repeated(before).as_bytes(), piece, repeated(after).as_bytes()].concat()
}
