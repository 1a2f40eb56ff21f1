//! Tables whose cells have no types of their own: one pass surveys them, and one reads them.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    ops::{ControlFlow, Range},
};

use howdah_common::{BlankRows, Context, Error, ImportOptions, Kind, Result};

use super::{
    bounds::MAX_ROW_BYTES,
    header::{GridHeader, SAMPLE_RECORDS},
    inference::{ColumnRule, TypeInference, rules_for},
    input::InputFile,
    names::{check_declared, declared_type},
    profile::{ColumnProfile, FileLine},
    record::{Cell, CellOrigin, GridRecord},
    survey::{FileDecoder, Survey, Surveyed},
};
use crate::{
    limits::check_width,
    storage::{Emit, Projection},
    types::ColumnList,
    value::Value,
};

pub type TakeRecord<'a> = &'a mut dyn FnMut(&GridRecord) -> Result<ControlFlow<()>>;

/// One input's cells.
pub trait CellGrid: Send + Sync {
    /// Gives every record below the lines that are to be skipped, blank ones too.
    fn scan(&self, input: &InputFile, take: TakeRecord) -> Result<()>;

    /// `None` for a spreadsheet, whose cells say if they are text.
    fn separator(&self) -> Option<u8>;

    /// Such a program saves the empty rows of a sheet too.
    fn is_from_spreadsheet(&self) -> bool;
}

struct GridDecoder {
    options: ImportOptions,
    /// The names of all inputs, of which an empty one has no sheet.
    known: HashSet<String>,
    sheets: HashMap<String, Sheet>,
    /// By separator and column.
    rules: HashMap<(Option<u8>, String), ColumnRule>,
}

/// Where a wanted column lies in a record, and how it is read.
struct WantedColumn<'a> {
    name: &'a str,
    position: usize,
    rule: &'a ColumnRule,
}

/// One input's table.
struct Sheet {
    grid: Box<dyn CellGrid>,
    header: GridHeader,
    /// Of the header's names.
    positions: HashMap<String, usize>,
}

/// The lines that were not rows.
#[derive(Default)]
struct Skipped {
    counts: BTreeMap<&'static str, u64>,
    /// The first that would have been a row of missing values, if nobody said which it is.
    first_blank: Option<u64>,
}

/// `open` finds the cells of one input.
pub fn survey(
    survey: &mut Survey,
    open: impl Fn(&InputFile, &ImportOptions) -> Result<Box<dyn CellGrid>>,
) -> Result<Surveyed> {
    let mut names = Vec::new();
    let mut titles = HashMap::new();
    let mut sheets = Vec::new();
    for input in survey.inputs {
        survey.check_wanted()?;
        let sheet = open(input, survey.options).and_then(|grid| Sheet::find(grid, input, survey));
        let Some(sheet) = sheet.context(|| input.name())? else { continue };
        let note = |title| format!("Skipped the title `{title}` in {}", input.name());
        survey.notes.extend(sheet.header.titles.iter().map(note));
        add_names(&mut names, &sheet.header.names, input)?;
        check_width(names.len())?;
        sheet.header.check_signs(&mut titles).context(|| input.name())?;
        sheets.push((input, sheet));
    }
    if sheets.is_empty() {
        let name = survey.inputs.first().map(InputFile::name).unwrap_or_default();
        return Err(
            Error::invalid(format!("{name} is empty")).hint("a file needs at least its header")
        );
    }
    check_declared(survey.declared, &[&names, survey.folder_keys].concat())?;
    infer_columns(sheets, names, survey)
}

fn infer_columns(
    sheets: Vec<(&InputFile, Sheet)>,
    names: Vec<String>,
    survey: &mut Survey,
) -> Result<Surveyed> {
    let groups = profile_columns(&sheets, &names, survey)?;
    let inferences: Vec<_> = groups
        .iter()
        .map(|(separator, profiles)| {
            (TypeInference::new(profiles, *separator, survey.options, survey.spelling), profiles)
        })
        .collect();
    let mut columns = ColumnList::new();
    let mut rules = HashMap::new();
    for (position, name) in names.into_iter().enumerate() {
        // Spreadsheets save the empty columns beside a table too.
        let is_unnamed = |(_, sheet): &(_, Sheet)| {
            sheet.position(&name).is_none_or(|at| sheet.header.is_unnamed(at))
        };
        let cases: Vec<_> = inferences
            .iter()
            .map(|(inference, profiles)| (inference, &profiles[position]))
            .collect();
        if cases.iter().all(|(_, column)| column.is_empty()) && sheets.iter().all(is_unnamed) {
            continue;
        }
        let declared = declared_type(survey.declared, &name);
        let own_rules = rules_for(&name, &cases, declared, &mut survey.notes)?;
        columns.push((name.clone(), own_rules[0].ty.clone()));
        rules.extend(groups.keys().map(|separator| (*separator, name.clone())).zip(own_rules));
    }
    let decoder = GridDecoder {
        options: survey.options.clone(),
        known: survey.inputs.iter().map(InputFile::name).collect(),
        sheets: sheets.into_iter().map(|(input, sheet)| (input.name(), sheet)).collect(),
        rules,
    };
    Ok(Surveyed { columns, decoder: Box::new(decoder) })
}

impl FileDecoder for GridDecoder {
    fn read(
        &self,
        projection: &Projection,
        input: &InputFile,
        _: &Range<u64>,
        emit: Emit,
    ) -> Result<()> {
        if !self.known.contains(&input.name()) {
            return Err(Error::new(Kind::Conflict, "it appeared while the others were being read")
                .hint("run the step again once the files are all there"));
        }
        let Some(sheet) = self.sheets.get(&input.name()) else { return Ok(()) };
        let wanted = projection.columns().map(|(_, name, _)| {
            let position = sheet.position(name)?;
            let rule = self.rules.get(&(sheet.grid.separator(), name.into()))?;
            Some(WantedColumn { name, position, rule })
        });
        let wanted: Vec<_> = wanted.collect();
        let is_padded = sheet.header.is_padded();
        let mut rows = projection.rows(emit);
        sheet.for_each_row(input, &self.options, &mut |record| {
            for (column, builder) in wanted.iter().zip(&mut rows.builders) {
                let Some(WantedColumn { name, position, rule }) = column else {
                    builder.push(&Value::Null);
                    continue;
                };
                let mut cell = record.get(*position);
                if is_padded && cell.origin == CellOrigin::Bare {
                    cell = Cell { text: cell.text.trim(), ..cell };
                }
                let value = rule.read(cell).map_err(|mismatch| {
                    mismatch.in_column(name).context(format!("line {}", record.line))
                });
                builder.push(&value?);
            }
            rows.end_row(record.bytes())
        })?;
        rows.flush()
    }

    fn splits(&self) -> bool {
        false
    }
}

/// Files with different separators come from different writers, so each kind has its own profiles.
fn profile_columns(
    sheets: &[(&InputFile, Sheet)],
    names: &[String],
    survey: &mut Survey,
) -> Result<BTreeMap<Option<u8>, Vec<ColumnProfile>>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    let mut first_blank = None;
    for (input, sheet) in sheets {
        let name = input.name();
        let profiles = groups.entry(sheet.grid.separator()).or_default();
        profiles.resize_with(names.len(), ColumnProfile::default);
        let skipped = sheet.survey(input, names, profiles, survey).context(|| name.clone())?;
        let note = |(what, count)| format!("Skipped {what} in {name}: {count}");
        survey.notes.extend(skipped.counts.iter().map(note));
        first_blank =
            first_blank.or(skipped.first_blank.map(|line| doubtful_blank(line).context(name)));
    }
    // Where every column has gaps, a row of nothing but gaps is no surprise.
    let has_gaps_everywhere = groups.values().flatten().all(ColumnProfile::has_gaps);
    first_blank.filter(|_| has_gaps_everywhere).map_or(Ok(groups), Err)
}

/// A file may add columns to the others' or lack some, but one that does both may be another table.
fn add_names(names: &mut Vec<String>, own: &[String], input: &InputFile) -> Result<()> {
    let known: HashSet<_> = names.iter().collect();
    let added: Vec<_> = own.iter().filter(|name| !known.contains(name)).cloned().collect();
    if !added.is_empty() && own.len() - added.len() < names.len() {
        let file = input.name();
        let own = own.join(", ");
        let earlier = names.join(", ");
        return Err(Error::invalid(format!(
            "{file} has the columns {own}, but the files before it have {earlier}"
        ))
        .hint("upload files with different columns in different steps"));
    }
    names.extend(added);
    Ok(())
}

fn wrong_width(record: &GridRecord, width: usize) -> Error {
    let line = record.line;
    let found = record.width();
    Error::invalid(format!("line {line} has {found} fields, where the table has {width}")).hint(
        "mend or remove the line, quoting any value that holds the delimiter; if the table was \
         misread, set `delimiter`, `quote` or `skip_lines`; if its header lacks a name, name all \
         in `columns`, with `header: false` and `skip_lines: 1`",
    )
}

fn doubtful_blank(line: u64) -> Error {
    Error::invalid(format!("line {line} could be a blank row, or a row of missing values"))
        .hint("say which, with `blank_rows: skip` or `blank_rows: keep`")
}

impl Sheet {
    fn find(grid: Box<dyn CellGrid>, input: &InputFile, survey: &Survey) -> Result<Option<Self>> {
        let mut sample = Vec::new();
        grid.scan(input, &mut |record| {
            check_width(record.width()).context(|| format!("line {}", record.line))?;
            sample.extend((!record.is_blank()).then(|| record.clone()));
            let is_enough = sample.len() == SAMPLE_RECORDS
                || sample.len() > 2 && record.bytes() > MAX_ROW_BYTES / SAMPLE_RECORDS;
            Ok(if is_enough { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        let Some(header) = GridHeader::find(&sample, survey)? else { return Ok(None) };
        let positions = header.names.iter().cloned().zip(0..).collect();
        Ok(Some(Self { grid, header, positions }))
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    fn survey(
        &self,
        input: &InputFile,
        names: &[String],
        profiles: &mut [ColumnProfile],
        survey: &Survey,
    ) -> Result<Skipped> {
        let file = input.name();
        let positions: Vec<_> = names.iter().map(|name| self.position(name)).collect();
        self.for_each_row(input, survey.options, &mut |record| {
            for (column, at) in profiles.iter_mut().zip(&positions) {
                if let Some(at) = at {
                    let place = FileLine { file: &file, line: record.line };
                    column.see(record.get(*at), place, survey.options, survey.spelling);
                }
            }
            survey.check_wanted()
        })
    }

    fn for_each_row(
        &self,
        input: &InputFile,
        options: &ImportOptions,
        take: &mut dyn FnMut(&GridRecord) -> Result<()>,
    ) -> Result<Skipped> {
        let GridHeader { first, is_named, names, titles } = &self.header;
        let width = names.len();
        let unnamed = (0..width).rev().take_while(|at| self.header.is_unnamed(*at)).count();
        let has_blank_rows =
            width > 1 && (self.grid.is_from_spreadsheet() || unnamed > 0 || !titles.is_empty());
        // With no header, the table starts with the file, and a blank line there may be a row.
        let start = if *is_named {
            first.line + 1
        } else if titles.is_empty() {
            0
        } else {
            first.line
        };
        let mut skipped = Skipped::default();
        self.grid.scan(input, &mut |record| {
            let is_short = record.width() < width - unnamed;
            if record.line < start {
                return Ok(ControlFlow::Continue(()));
            }
            if record.is_blank() && (is_short || options.blank_rows != Some(BlankRows::Keep)) {
                *skipped.counts.entry("blank rows").or_default() += 1;
                if !is_short && options.blank_rows.is_none() {
                    skipped.first_blank.get_or_insert(record.line);
                }
            } else if self.header.is_repeated_by(record) {
                *skipped.counts.entry("repeats of the header").or_default() += 1;
            } else if is_short || (width..record.width()).any(|at| !record.get(at).is_blank()) {
                return Err(wrong_width(record, width));
            } else if let Some(line) = skipped.first_blank.filter(|_| !has_blank_rows) {
                return Err(doubtful_blank(line));
            } else {
                take(record)?;
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(skipped)
    }
}
