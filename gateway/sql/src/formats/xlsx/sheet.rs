//! One sheet of an Excel workbook, a row at a time. A cell is its value, not what the screen shows.

use std::{
    io::{self, Read},
    ops::{ControlFlow, Range},
};

use calamine::{DataRef, ExcelDateTime, Reader as _, SheetType, SheetVisible, XlsxError};
use howdah_common::{Error, ImportOptions, Kind, Result};

use crate::{
    import::{
        InputFile,
        grid::{CellGrid, TakeRecord},
        record::{CellOrigin, GridRecord},
        unpack::{corrupt_zip, open_zip, unpack_member},
    },
    storage::Seekable,
};

/// All parts but the sheets are held in memory, of which the workbook's text is the largest.
const MAX_PART_BYTES: u64 = 512 << 20;
/// Excel's own limits.
const MAX_ROWS: u32 = 1 << 20;
const MAX_COLUMNS: u32 = 1 << 14;

/// Empty cells cost a file nothing, and a reader as much as any. Beyond so many, a share must be
/// filled.
const FREE_CELLS: u64 = 20_000_000;
const MAX_CELLS_PER_VALUE: u64 = 1000;

type Workbook = calamine::Xlsx<Seekable>;

pub struct Worksheet {
    name: String,
    /// Those that hold anything.
    columns: Range<u32>,
    skip_lines: u64,
}

impl Worksheet {
    pub fn find(input: &InputFile, options: &ImportOptions) -> Result<Self> {
        let content = input.seekable()?;
        check_sizes(content.clone())?;
        let has_stand_ins = is_awaiting_calculation(content.clone())?;
        let mut book = Workbook::new(content).map_err(unreadable)?;
        let name = choose_sheet(&mut book, options.sheet.as_deref())?;
        let mut cells = book.worksheet_cells_reader(&name).map_err(unreadable)?;
        let mut first = MAX_COLUMNS;
        let mut end = 0;
        let mut top = MAX_ROWS;
        let mut bottom = 0;
        let mut values = 0;
        while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(unreadable)? {
            let (row, column) = cell.pos;
            if row >= MAX_ROWS || column >= MAX_COLUMNS {
                return Err(corrupt("a cell lies outside the sheet"));
            }
            let is_stand_in = has_stand_ins && cell.value == DataRef::Float(0.0);
            if cell.value != DataRef::Empty {
                first = first.min(column);
                end = end.max(column + 1);
                top = top.min(row);
                bottom = bottom.max(row + 1);
                values += 1;
            }
            if cell.formula.is_some() && (cell.value == DataRef::Empty || is_stand_in) {
                let place = format!("row {}, column {} of `{name}`", row + 1, column + 1);
                return Err(Error::invalid(format!(
                    "the formula in {place} has never been worked out"
                ))
                .hint("open the workbook in a spreadsheet program, and save it"));
            }
        }
        drop(cells);
        let spanned = u64::from(bottom.saturating_sub(top)) * u64::from(end.saturating_sub(first));
        if spanned > FREE_CELLS.max(values * MAX_CELLS_PER_VALUE) {
            let message = format!(
                "`{name}` reaches to row {bottom} and column {end}, but has only {values} values"
            );
            return Err(Error::new(Kind::LimitExceeded, message)
                .hint("delete the stray cells far from the table; Ctrl+End goes to the last"));
        }
        Ok(Self {
            name,
            columns: first.min(end)..end,
            skip_lines: options.skip_lines.unwrap_or(0).into(),
        })
    }

    /// Gives the record its empty cells, and hands it over.
    fn finish(&self, record: &mut GridRecord, take: TakeRecord) -> Result<ControlFlow<()>> {
        (record.width()..self.columns.len()).for_each(|_| record.push("", CellOrigin::Bare));
        if record.line <= self.skip_lines {
            return Ok(ControlFlow::Continue(()));
        }
        take(record)
    }
}

impl CellGrid for Worksheet {
    fn scan(&self, input: &InputFile, take: TakeRecord) -> Result<()> {
        let mut book = Workbook::new(input.seekable()?).map_err(unreadable)?;
        let mut cells = book.worksheet_cells_reader(&self.name).map_err(unreadable)?;
        let codes = cells.styles().iter().map(|style| style.number_format.as_ref());
        let codes: Vec<_> = codes.map(|format| code_pattern(&format?.format_code)).collect();
        let mut record = GridRecord::default();
        while let Some((cell, style)) = cells.next_cell_with_style_id().map_err(unreadable)? {
            let Some((text, origin)) =
                spell(cell.get_value(), codes.get(style).and_then(Option::as_deref))
            else {
                continue;
            };
            let (row, column) = cell.get_position();
            let line = u64::from(row) + 1;
            let at = (column - self.columns.start) as usize;
            if record.line == 0 {
                record.start(line);
            }
            while record.line < line {
                if self.finish(&mut record, take)?.is_break() {
                    return Ok(());
                }
                record.start(record.line + 1);
            }
            if line < record.line || at < record.width() {
                return Err(corrupt("its cells are out of order"));
            }
            (record.width()..at).for_each(|_| record.push("", CellOrigin::Bare));
            record.push(&text, origin);
        }
        if record.line > 0 {
            // It is the last, whether or not more are wanted.
            let _ = self.finish(&mut record, take)?;
        }
        Ok(())
    }

    fn separator(&self) -> Option<u8> {
        None
    }

    fn is_from_spreadsheet(&self) -> bool {
        true
    }
}

fn choose_sheet(book: &mut Workbook, wanted: Option<&str>) -> Result<String> {
    let sheets = book.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    let sheets: Vec<_> = sheets.cloned().collect();
    if let Some(wanted) = wanted {
        let found = sheets.iter().find(|sheet| sheet.name.to_lowercase() == wanted.to_lowercase());
        return found.map(|sheet| sheet.name.clone()).ok_or_else(|| {
            let names: Vec<_> = sheets.iter().map(|sheet| sheet.name.as_str()).collect();
            Error::invalid(format!("it has no sheet `{wanted}`"))
                .hint(format!("its sheets are {}", names.join(", ")))
        });
    }
    let mut filled = Vec::new();
    for sheet in sheets.iter().filter(|sheet| sheet.visible == SheetVisible::Visible) {
        let mut cells = book.worksheet_cells_reader(&sheet.name).map_err(unreadable)?;
        while let Some(cell) = cells.next_cell().map_err(unreadable)? {
            if *cell.get_value() != DataRef::Empty {
                filled.push(sheet.name.as_str());
                break;
            }
        }
    }
    match filled[..] {
        [] => {
            sheets.first().map(|sheet| sheet.name.clone()).ok_or_else(|| corrupt("it has no sheet"))
        }
        [only] => Ok(only.into()),
        [first, ..] => Err(Error::invalid(format!("it has several sheets: {}", filled.join(", ")))
            .hint(format!("name one in an upload, as in `sheet: {first}`"))),
    }
}

/// The library unpacks without limit, so every part is unpacked once here first.
fn check_sizes(content: Seekable) -> Result<()> {
    let mut archive = open_zip(content)?;
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(corrupt_zip)?;
        let name = part.name().map_err(corrupt_zip)?.into_owned();
        let size = part.size();
        if size > MAX_PART_BYTES && !name.starts_with("xl/worksheets/") {
            let message = format!("its part {name} is over {} MiB", MAX_PART_BYTES >> 20);
            return Err(Error::new(Kind::LimitExceeded, message).hint("save the sheet as CSV"));
        }
        unpack_member(part, |content| Ok(io::copy(content, &mut io::sink())?))?;
    }
    Ok(())
}

/// A library that writes formulas leaves 0 for their results, and asks for them to be worked out.
fn is_awaiting_calculation(content: Seekable) -> Result<bool> {
    let mut settings = Vec::new();
    open_zip(content)?
        .by_name("xl/workbook.xml")
        .map_err(corrupt_zip)?
        .read_to_end(&mut settings)?;
    let spellings: [&[u8]; 2] = [b"fullCalcOnLoad=\"1\"", b"fullCalcOnLoad=\"true\""];
    Ok(spellings.iter().any(|spelling| memchr::memmem::find(&settings, spelling).is_some()))
}

/// A format such as `00000` or `00000-0000` makes a number a code, such as a postal one.
fn code_pattern(format: &str) -> Option<String> {
    let pattern = format.replace('\\', "");
    let is_code = pattern.starts_with("00") && pattern.chars().all(|c| "0- ".contains(c));
    is_code.then_some(pattern)
}

fn spell_code(number: f64, pattern: &str) -> String {
    let mut digits = number.to_string();
    let mut fill = |c: char| if c == '0' { digits.pop().unwrap_or('0') } else { c };
    let end: Vec<char> = pattern.chars().rev().map(&mut fill).collect();
    digits.chars().chain(end.into_iter().rev()).collect()
}

fn spell(value: &DataRef, code: Option<&str>) -> Option<(String, CellOrigin)> {
    Some(match value {
        DataRef::Empty => return None,
        DataRef::String(text) => {
            (text.clone(), if text.is_empty() { CellOrigin::Bare } else { CellOrigin::Quoted })
        }
        DataRef::SharedString(text) => ((*text).into(), CellOrigin::Quoted),
        DataRef::Float(number)
            if number.fract() == 0.0
                && *number >= 0.0
                && let Some(pattern) = code =>
        {
            (spell_code(*number, pattern), CellOrigin::Quoted)
        }
        // Beyond this, the last digits of a whole number are not those that were typed.
        DataRef::Float(number) if number.abs() >= 2f64.powi(53) => {
            (format!("{number:e}"), CellOrigin::Stored)
        }
        DataRef::Float(number) => (number.to_string(), CellOrigin::Stored),
        DataRef::Int(number) => (number.to_string(), CellOrigin::Stored),
        DataRef::Bool(truth) => (truth.to_string(), CellOrigin::Stored),
        DataRef::DateTime(moment) => (spell_moment(moment), CellOrigin::Stored),
        DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            (text.clone(), CellOrigin::Stored)
        }
        DataRef::Error(error) => (error.to_string(), CellOrigin::Bare),
    })
}

/// A spreadsheet counts days, and keeps times to the millisecond.
fn spell_moment(moment: &ExcelDateTime) -> String {
    let clock = |hour: u64, minute: u64, second: u64, milli: u64| {
        let fraction = if milli == 0 { String::new() } else { format!(".{milli:03}") };
        format!("{hour:02}:{minute:02}:{second:02}{fraction}")
    };
    let days = moment.as_f64();
    if moment.is_duration() || days < 1.0 {
        let sign = if days < 0.0 { "-" } else { "" };
        let millis = (days.abs() * 86_400_000.0).round() as u64;
        return sign.to_owned()
            + &clock(millis / 3_600_000, millis / 60_000 % 60, millis / 1000 % 60, millis % 1000);
    }
    // Past the year 9999, a spreadsheet shows no date either.
    if days >= 2_958_466.0 {
        return format!("day {days}");
    }
    let (year, month, day, hour, minute, second, milli) = moment.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    match (hour, minute, second, milli) {
        (0, 0, 0, 0) => date,
        _ => format!("{date} {}", clock(hour.into(), minute.into(), second.into(), milli.into())),
    }
}

fn corrupt(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    let cause = cause.into();
    Error::invalid(format!("it is not a sound .xlsx workbook ({cause})"))
        .hint("open it in a spreadsheet program, and save it again")
        .caused_by(cause)
}

fn unreadable(error: XlsxError) -> Error {
    match error {
        XlsxError::Io(cause) => cause.into(),
        other => corrupt(other),
    }
}
