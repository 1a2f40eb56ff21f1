//! Finds where a grid's table starts, and what its columns are called.

use std::collections::{BTreeMap, HashMap};

use howdah_common::{Error, Result};

use super::{
    excerpt::shortened,
    names::{column_name, column_names, declared_type},
    profile::{MISSING_WORDS, is_value},
    record::{Cell, CellOrigin, GridRecord},
    survey::Survey,
};
use crate::types::ColumnList;

pub const SAMPLE_RECORDS: usize = 200;

#[derive(Debug)]
pub struct GridHeader {
    /// The first record that belongs to the table.
    pub first: GridRecord,
    /// Whether that record names the columns.
    pub is_named: bool,
    pub names: Vec<String>,
    /// What stood above the table.
    pub titles: Vec<String>,
}

impl GridHeader {
    /// `sample` holds the first records that are not blank.
    pub fn find(sample: &[GridRecord], survey: &Survey) -> Result<Option<Self>> {
        let is_own = |(name, _): &&(String, _)| !survey.folder_keys.contains(name);
        let declared: ColumnList = survey.declared.iter().filter(is_own).cloned().collect();
        let titles = count_titles(sample, &declared, survey)?;
        let Some(first) = sample.get(titles) else { return Ok(None) };
        let value = first.cells().find(|cell| is_value(*cell, survey.spelling));
        let is_named = match (survey.options.header, value) {
            (Some(stated), _) => stated,
            (None, None) => true,
            (None, Some(_)) if names_any(first, &declared) => true,
            (None, Some(_)) if declared.len() == first.width() => false,
            (None, Some(value)) => return Err(doubtful_header(first, value)),
        };
        let names = if is_named {
            column_names(first.cells().map(|cell| cell.text))?
        } else if declared.is_empty() {
            column_names(first.cells().map(|_| ""))?
        } else {
            declared.into_iter().map(|(name, _)| name).collect()
        };
        let titles = sample[..titles].iter().map(title_text).collect();
        Ok(Some(Self { first: first.clone(), is_named, names, titles }))
    }

    /// `growth %` and `growth $` get one name, but are not one column.
    /// `titles` has those seen so far.
    pub fn check_signs(&self, titles: &mut HashMap<String, String>) -> Result<()> {
        let signs = |title: &str| -> String {
            title
                .chars()
                .filter(|c| !c.is_alphanumeric() && !c.is_whitespace() && !"_-.,()".contains(*c))
                .collect()
        };
        for (name, cell) in self.names.iter().zip(self.first.cells()).filter(|_| self.is_named) {
            let earlier = titles.entry(name.clone()).or_insert_with(|| cell.text.into());
            if signs(earlier) != signs(cell.text) {
                let title = cell.text;
                let message = format!("its column `{title}` is `{earlier}` in an earlier file");
                return Err(Error::invalid(message).hint(
                    "give them one title if they are the same, or upload the files in different \
                     steps",
                ));
            }
        }
        Ok(())
    }

    pub fn is_unnamed(&self, column: usize) -> bool {
        self.is_named && self.first.get(column).is_blank()
    }

    /// Whether a space follows every separator, as when a person types the file.
    pub fn is_padded(&self) -> bool {
        let is_padded = |cell: Cell| cell.origin == CellOrigin::Bare && cell.text.starts_with(' ');
        let is_aligned = |cell: Cell| cell.origin == CellOrigin::Bare && cell.text.ends_with(' ');
        self.first.width() > 1
            && (self.first.cells().skip(1).all(is_padded)
                || self.first.cells().rev().skip(1).all(is_aligned))
    }

    pub fn is_repeated_by(&self, record: &GridRecord) -> bool {
        let is_same = |(one, other): (Cell, Cell)| {
            // Files that were joined end to end each bring their own byte-order mark.
            let unmarked = one.text.strip_prefix('\u{feff}').map(|text| text.trim_matches('"'));
            unmarked.unwrap_or(one.text).trim() == other.text.trim()
        };
        self.is_named
            && record.width() > 1
            && record.width() == self.first.width()
            && record.cells().zip(self.first.cells()).all(is_same)
    }
}

/// Lines with one cell are titles only above what is surely a header. Else they may be rows.
fn count_titles(sample: &[GridRecord], declared: &ColumnList, survey: &Survey) -> Result<usize> {
    let width = commonest_width(sample).width;
    let count = sample.iter().take_while(|record| may_be_title(record, width)).count();
    let has_value = |record: &GridRecord| {
        record.cells().any(|cell| {
            is_value(cell, survey.spelling) || MISSING_WORDS.contains(&cell.text.trim())
        })
    };
    if survey.options.skip_lines.is_some() || count == sample.len() {
        return Ok(0);
    }
    if count == 0 {
        // A title of several cells shows by a gap or a `#`, above another line of names.
        let [first, next, after, ..] = sample else { return Ok(0) };
        let is_set_off = first.line + 1 < next.line && next.line + 1 == after.line
            || first.get(0).text.starts_with("# ");
        let is_doubtful =
            is_set_off && width > 1 && !has_value(next) && !names_any(first, declared);
        return if is_doubtful && survey.options.header.is_none() {
            Err(doubtful_title(first, next))
        } else {
            Ok(0)
        };
    }
    let titles = &sample[..count];
    let next = &sample[count];
    let rows = &sample[count + 1..];
    let is_narrow = titles.iter().all(|title| title.width() < width);
    let is_comment =
        |title: &GridRecord| title.get(0).text.starts_with('#') && title.width() != width;
    let stands_apart = titles[count - 1].line + 1 < next.line;
    if titles.iter().all(is_comment) {
        return Ok(count);
    }
    if survey.options.header == Some(false) {
        return Ok(if is_narrow && stands_apart { count } else { 0 });
    }
    let could_be_rows = !is_narrow && titles.iter().all(has_value);
    let is_header = !has_value(next)
        && !could_be_rows
        && (stands_apart
            || rows.iter().any(has_value) && (is_narrow || survey.options.header.is_none()));
    if is_header || names_any(next, declared) || is_narrow && stands_apart {
        return Ok(count);
    }
    if could_be_rows || names_any(&titles[0], declared) {
        return Ok(0);
    }
    Err(doubtful_title(&titles[0], next))
}

fn doubtful_header(first: &GridRecord, value: Cell) -> Error {
    let line = first.line;
    let value = shortened(value.text.trim());
    let message = format!("line {line} should name the columns, but `{value}` looks like data");
    Error::invalid(message).hint(
        "set `header: true` if it is a name, `skip_lines` if the header is lower down, or \
         `header: false` with `columns`",
    )
}

fn doubtful_title(title: &GridRecord, next: &GridRecord) -> Error {
    let line = title.line;
    let text = shortened(&title_text(title));
    let message = format!("line {line}: `{text}` could be a title, or the start of the table");
    Error::invalid(message).hint(format!(
        "set `skip_lines: {}` if it is a title, or `skip_lines: 0` if not; if its rows were cut \
         at the wrong character, set `delimiter`",
        next.line - 1
    ))
}

fn title_text(title: &GridRecord) -> String {
    title
        .cells()
        .filter(|cell| !cell.is_blank())
        .map(|cell| cell.text)
        .collect::<Vec<_>>()
        .join(" ")
}

fn may_be_title(record: &GridRecord, width: usize) -> bool {
    let filled = record.cells().filter(|cell| !cell.is_blank()).count();
    // An index with no name and one named column, as pandas writes them, make a header.
    let is_lone = filled == 1 && (width > 2 || !record.get(0).is_blank());
    width > 1 && is_lone || record.get(0).text.starts_with('#') && record.width() != width
}

fn names_any(record: &GridRecord, declared: &ColumnList) -> bool {
    record.cells().any(|cell| declared_type(declared, &column_name(cell.text)).is_some())
}

pub struct CommonWidth {
    pub width: usize,
    /// How many records have it.
    pub count: usize,
}

/// The number of fields that most records have. The wider wins a tie.
pub fn commonest_width(records: &[GridRecord]) -> CommonWidth {
    let mut counts = BTreeMap::new();
    records.iter().for_each(|record| *counts.entry(record.width()).or_insert(0) += 1);
    // Several title lines may outnumber the rows of a short table, but they never end a file.
    if records.last().is_some_and(|last| last.width() > 1 && counts[&last.width()] > 1) {
        counts.remove(&1);
    }
    let widths = counts.into_iter().map(|(width, count)| CommonWidth { width, count });
    widths.max_by_key(|it| (it.count, it.width)).unwrap_or(CommonWidth { width: 1, count: 0 })
}
