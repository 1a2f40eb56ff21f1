//! One row of a grid of cells, as a CSV file or a spreadsheet has it.

use std::ops::Range;

/// What the file shows of a cell besides its text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CellOrigin {
    Bare,
    /// In quotes, or held by a spreadsheet as text.
    Quoted,
    /// A spreadsheet's own number, date or truth value, in standard spelling.
    Stored,
}

#[derive(Clone, Copy, Debug)]
pub struct Cell<'a> {
    pub text: &'a str,
    pub origin: CellOrigin,
}

impl Cell<'_> {
    pub const EMPTY: Self = Self { text: "", origin: CellOrigin::Bare };

    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }
}

#[derive(Clone, Debug, Default)]
pub struct GridRecord {
    /// Where it starts, counted from 1.
    pub line: u64,
    text: String,
    cells: Vec<(Range<usize>, CellOrigin)>,
}

impl GridRecord {
    pub fn start(&mut self, line: u64) {
        self.line = line;
        self.text.clear();
        self.cells.clear();
    }

    pub fn push(&mut self, text: &str, origin: CellOrigin) {
        self.cells.push((self.text.len()..self.text.len() + text.len(), origin));
        self.text.push_str(text);
    }

    /// For a line with no quotes, in an empty record.
    pub fn split(&mut self, line: &str, separator: u8) {
        self.text.push_str(line);
        let mut start = 0;
        for (end, _) in line.bytes().enumerate().filter(|(_, byte)| *byte == separator) {
            self.cells.push((start..end, CellOrigin::Bare));
            start = end + 1;
        }
        self.cells.push((start..line.len(), CellOrigin::Bare));
    }

    pub fn width(&self) -> usize {
        self.cells.len()
    }

    pub fn bytes(&self) -> usize {
        self.text.len()
    }

    pub fn get(&self, at: usize) -> Cell<'_> {
        let cell = |(range, origin): &(Range<usize>, CellOrigin)| Cell {
            text: &self.text[range.clone()],
            origin: *origin,
        };
        self.cells.get(at).map_or(Cell::EMPTY, cell)
    }

    pub fn cells(&self) -> impl DoubleEndedIterator<Item = Cell<'_>> {
        (0..self.width()).map(|at| self.get(at))
    }

    /// A lone `""` is not: it is how a row with one missing value is written.
    pub fn is_blank(&self) -> bool {
        self.cells()
            .all(|cell| cell.is_blank() && (cell.origin == CellOrigin::Bare || self.width() > 1))
    }
}
