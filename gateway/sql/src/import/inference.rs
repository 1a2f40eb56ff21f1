//! Chooses each column's type and spelling from its profile, or says what is in doubt.

use std::collections::BTreeSet;

use howdah_common::{Error, ImportOptions, Result};

use super::{
    dates,
    exact::{Converted, Spelling, TypeMismatch, from_text},
    json_value::from_json,
    numbers::DECIMAL_MARKS,
    profile::{ColumnProfile, MISSING_WORDS, Readings, SHAPES, SURELY_MISSING, ValueShape},
    record::{Cell, CellOrigin},
    widen::widest,
};
use crate::{types::Type, value::Value};

/// How to read one column.
#[derive(Debug, Clone)]
pub struct ColumnRule {
    pub ty: Type,
    spelling: Spelling,
    nulls: Vec<String>,
    /// Missing only without quotes.
    bare_nulls: Vec<String>,
    keeps_empty_text: bool,
}

impl ColumnRule {
    pub fn read<'a>(&'a self, cell: Cell<'a>) -> Converted<'a> {
        let text = cell.text.trim();
        let is_quoted = cell.origin == CellOrigin::Quoted;
        let is_text = matches!(self.ty, Type::String | Type::Binary);
        let is_missing = match cell.text {
            "" => !(is_text && is_quoted && self.keeps_empty_text),
            _ if text.is_empty() => !is_text,
            _ => {
                self.nulls.iter().any(|null| null == text)
                    || !is_quoted && self.bare_nulls.iter().any(|null| null == text)
            }
        };
        if is_missing {
            Ok(Value::Null)
        } else if self.ty.is_nested() {
            let json = serde_json::from_str(text).map_err(|_| TypeMismatch::new(text, &self.ty))?;
            from_json(json, &self.ty, &self.spelling, &[])
        } else if cell.origin == CellOrigin::Stored && !is_text {
            let is_date = matches!(self.ty, Type::Date | Type::Timestamp);
            let date_pattern =
                self.spelling.date_pattern.clone().filter(|_| is_date && !text.contains('-'));
            from_text(text, &self.ty, &Spelling { date_pattern, ..Spelling::default() })
        } else {
            from_text(cell.text, &self.ty, &self.spelling)
        }
    }
}

/// Settles what each column alone leaves open from what the others show.
pub struct TypeInference<'a> {
    options: &'a ImportOptions,
    stated: &'a Spelling,
    decimal_mark: Option<usize>,
    date_pattern: Option<usize>,
    /// Whether the writer puts text in quotes, and numbers not.
    quotes_mark_text: bool,
    /// Whether it writes a missing value as nothing, so that `""` is something else.
    has_bare_empties: bool,
}

impl<'a> TypeInference<'a> {
    pub fn new(
        columns: &[ColumnProfile],
        separator: Option<u8>,
        options: &'a ImportOptions,
        stated: &'a Spelling,
    ) -> Self {
        let pure = |shape| {
            columns.iter().filter(move |it| it.total() > 0 && it.count(shape) == it.total())
        };
        let agreed = |shape: ValueShape, way: fn(&ColumnProfile) -> Option<usize>| {
            let ways: BTreeSet<usize> = pure(shape).filter_map(way).collect();
            ways.first().copied().filter(|_| ways.len() == 1)
        };
        let decimal_mark =
            agreed(ValueShape::Number, |column| column.numbers.only(DECIMAL_MARKS.len()));
        Self {
            options,
            stated,
            decimal_mark: match (separator, decimal_mark) {
                // Where commas mark decimals, files are seldom saved with commas between fields.
                (Some(b','), None | Some(0)) => Some(0),
                (Some(b','), _) => None,
                _ => decimal_mark,
            },
            date_pattern: agreed(ValueShape::Date, |column| {
                column.dates.only(dates::PATTERNS.len())
            }),
            quotes_mark_text: separator.is_none()
                || pure(ValueShape::Number).any(|it| it.has_bare_value),
            has_bare_empties: columns.iter().any(|column| column.has_bare_empty),
        }
    }

    fn rule(
        &self,
        name: &str,
        column: &ColumnProfile,
        declared: Option<&Type>,
        notes: &mut Vec<String>,
    ) -> Result<ColumnRule> {
        let shape = match declared {
            None => self.shape_of_all(name, column)?,
            Some(ty) if ty.is_numeric() => ValueShape::Number,
            Some(Type::Date | Type::Timestamp) => ValueShape::Date,
            Some(Type::Boolean) => ValueShape::Boolean,
            Some(_) => ValueShape::Word,
        };
        let mut spelling = self.stated.clone();
        let guessed = match shape {
            ValueShape::Number | ValueShape::Amount => {
                let way = self.decimal_way(name, column)?;
                spelling.decimal_mark = Some(DECIMAL_MARKS[way]);
                spelling.takes_amounts = true;
                check_units(name, column)?;
                declared.cloned().map_or_else(|| number_type(name, column, way), Ok)?
            }
            ValueShape::Date => {
                spelling.date_pattern = self.date_pattern(name, column, declared.is_some())?;
                if spelling.zone.is_none() {
                    check_one_clock(name, column)?;
                }
                if column.has_time { Type::Timestamp } else { Type::Date }
            }
            ValueShape::Boolean => Type::Boolean,
            ValueShape::Word => Type::String,
        };
        let mut rule = ColumnRule {
            ty: declared.cloned().unwrap_or(guessed),
            spelling,
            nulls: self.options.nulls.clone().unwrap_or_default(),
            bare_nulls: Vec::new(),
            keeps_empty_text: self.has_bare_empties,
        };
        self.add_nulls(&mut rule, name, column, declared.is_some())?;
        let found =
            rule.nulls.iter().filter(|_| self.options.nulls.is_none()).chain(&rule.bare_nulls);
        notes.extend(found.map(|null| {
            format!("Read `{null}` in column `{name}` as missing; `nulls` changes that")
        }));
        Ok(rule)
    }

    /// The shape of most values. A few of another shape are a fault, not a reason to call all text.
    fn shape_of_all(&self, name: &str, column: &ColumnProfile) -> Result<ValueShape> {
        let as_text = format!("keep all as text with `columns: {{{name}: string}}`");
        let is_most = |count: u64| count * 2 > column.total();
        if let Some(amount) = column.first(ValueShape::Amount)
            && is_most(column.count(ValueShape::Amount) + column.count(ValueShape::Number))
        {
            return Err(amount.error(name, "could be an amount or text").hint(format!(
                "read the numbers with a type such as `columns: {{{name}: \"decimal(18,4)\"}}`, \
                 where 12% is 0.12; or {as_text}"
            )));
        }
        let shape = SHAPES
            .into_iter()
            .find(|shape| is_most(column.count(*shape)))
            .unwrap_or(ValueShape::Word);
        let is_marked_as_text =
            self.quotes_mark_text && column.has_needless_quotes && !column.has_bare_value;
        if shape == ValueShape::Word
            || column.has_identifiers
            || shape != ValueShape::Date && is_marked_as_text
        {
            return Ok(ValueShape::Word);
        }
        let Some(odd) =
            SHAPES.iter().filter(|other| **other != shape).find_map(|it| column.first(*it))
        else {
            return Ok(shape);
        };
        let kind = format!("{shape:?}").to_lowercase();
        Err(odd.error(name, &format!("is not a {kind}, as most of its values are")).hint(format!(
            "mend or remove that line; or set `skip_lines` if it is the header; or list the \
             value in `nulls`; or {as_text}"
        )))
    }

    fn decimal_way(&self, name: &str, column: &ColumnProfile) -> Result<usize> {
        match DECIMAL_MARKS.iter().position(|mark| Some(*mark) == self.stated.decimal_mark) {
            Some(stated) => Ok(stated),
            None => choose(name, &column.numbers, DECIMAL_MARKS.len(), self.decimal_mark)
                .map_err(|error| error.hint("name the decimal mark, as in `decimal: \",\"`")),
        }
    }

    /// `None` leaves each value to speak for itself.
    fn date_pattern(
        &self,
        name: &str,
        column: &ColumnProfile,
        is_declared: bool,
    ) -> Result<Option<String>> {
        if column.has_stated_dates {
            return Ok(self.stated.date_pattern.clone());
        }
        if is_declared && column.dates.conflict.is_some() {
            return Ok(None);
        }
        let way = choose(name, &column.dates, dates::PATTERNS.len(), self.date_pattern)
            .map_err(|error| error.hint("name the order, as in `date_format: \"%d/%m/%Y\"`"))?;
        let pattern = dates::PATTERNS[way];
        match column.disputed.get(&way) {
            Some(date) => Err(date.error(name, "could be of either century").hint(format!(
                "save it with four digits; or set `date_format: \"{pattern}\"`, which reads 00 \
                 to 68 as 2000 to 2068"
            ))),
            None => Ok(Some(pattern.into())),
        }
    }

    fn add_nulls(
        &self,
        rule: &mut ColumnRule,
        name: &str,
        column: &ColumnProfile,
        is_declared: bool,
    ) -> Result<()> {
        for (word, marker) in &column.markers {
            let Some(occurrence) = marker.bare.as_ref().or(marker.quoted.as_ref()) else {
                continue;
            };
            let doubt = |or_else: &str| {
                let error =
                    occurrence.error(name, &format!("could be a missing value or {or_else}"));
                error.hint(format!(
                    "set `nulls: [\"{word}\"]` if it is missing, or `nulls: []` if not"
                ))
            };
            let is_text = matches!(rule.ty, Type::String | Type::Binary);
            if matches!(rule.ty, Type::Float | Type::Double) && word.eq_ignore_ascii_case("nan") {
                return Err(doubt("the result of a sum gone wrong"));
            } else if !is_text {
                rule.nulls.push((*word).into());
            } else if marker.bare.is_none() && self.quotes_mark_text {
                continue;
            } else if SURELY_MISSING.contains(word) {
                let list =
                    if self.quotes_mark_text { &mut rule.bare_nulls } else { &mut rule.nulls };
                list.push((*word).into());
            } else if !MISSING_WORDS.contains(word) {
                continue;
            } else if marker.bare.is_some() && column.has_needless_quotes && !column.has_bare_value
            {
                // As R writes: all text in quotes, and a missing value without.
                rule.bare_nulls.push((*word).into());
            } else if !is_declared {
                let error = doubt("text");
                let hint = error.hint.clone().unwrap_or_default();
                return Err(error.hint(format!(
                    "{hint}; `columns: {{{name}: string}}` keeps it in this column alone"
                )));
            }
        }
        Ok(())
    }
}

/// One rule for each kind of file, all with the one type that holds their values.
pub fn rules_for(
    name: &str,
    cases: &[(&TypeInference, &ColumnProfile)],
    declared: Option<&Type>,
    notes: &mut Vec<String>,
) -> Result<Vec<ColumnRule>> {
    let mut common = declared.cloned();
    if declared.is_none() && cases.len() > 1 {
        for (inference, column) in cases.iter().filter(|(_, column)| column.total() > 0) {
            let own = inference.rule(name, column, None, &mut Vec::new())?.ty;
            let earlier = common.unwrap_or(Type::Void);
            common = Some(widest(&earlier, &own).ok_or_else(|| {
                Error::invalid(format!("`{name}` is {earlier} in some files, and {own} in others"))
                    .hint("give it a type that holds both in `columns`, such as `string`")
            })?);
        }
    }
    cases
        .iter()
        .map(|(inference, column)| inference.rule(name, column, common.as_ref(), notes))
        .collect()
}

fn check_units(name: &str, column: &ColumnProfile) -> Result<()> {
    let without_percent = column.first(ValueShape::Number).filter(|_| column.has_percent);
    match column.other_unit.as_ref().or(without_percent) {
        Some(odd) => Err(odd.error(name, "is not in the unit of its other values").hint(format!(
            "keep all as text with `columns: {{{name}: string}}`, and convert them in SQL"
        ))),
        None => Ok(()),
    }
}

fn check_one_clock(name: &str, column: &ColumnProfile) -> Result<()> {
    match column.time_with_offset.as_ref().filter(|_| column.has_time_without_offset) {
        Some(time) => Err(time
            .error(name, "names its offset, and other times there do not")
            .hint("name the zone of those others, as in `timezone: Asia/Shanghai`")),
        None => Ok(()),
    }
}

fn number_type(name: &str, column: &ColumnProfile, way: usize) -> Result<Type> {
    let say_which =
        format!("say which, with `columns: {{{name}: string}}` or `columns: {{{name}: double}}`");
    if let Some(code) = column.code_or_exponent.as_ref().filter(|_| !column.has_plain_fraction) {
        return Err(code
            .error(name, "could be a code, or a number with an exponent")
            .hint(say_which));
    }
    if let Some(code) = &column.would_merge {
        let complaint =
            "could be a code, or the same number as one above that has other zeros at its end";
        return Err(code.error(name, complaint).hint(say_which));
    }
    column.spans[way].exact_type().ok_or_else(|| {
        let first = column
            .first(ValueShape::Number)
            .map(|it| it.error(name, "starts numbers that no one type holds exactly"));
        first.unwrap_or_else(|| Error::internal("a column of numbers has none")).hint(format!(
            "keep all as text with `columns: {{{name}: string}}`, and round them in SQL"
        ))
    })
}

fn choose(name: &str, readings: &Readings, ways: usize, elsewhere: Option<usize>) -> Result<usize> {
    if let Some(odd) = &readings.conflict {
        return Err(odd.error(name, "is not written like the values above it"));
    }
    let shown_elsewhere = elsewhere.filter(|way| readings.remaining(ways).any(|left| left == *way));
    match (readings.only(ways).or(shown_elsewhere), &readings.ambiguous) {
        (Some(way), _) => Ok(way),
        (None, Some(value)) => Err(value.error(name, "can be read in two ways")),
        (None, None) => Ok(readings.remaining(ways).next().unwrap_or(0)),
    }
}
