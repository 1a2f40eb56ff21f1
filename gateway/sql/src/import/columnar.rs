//! From the arrays that a library decodes from a typed file, to the wanted columns.

use std::{collections::HashMap, sync::Arc};

use arrow::{
    array::{
        Array, ArrayRef, AsArray, BooleanArray, Date32Array, ListArray, MapArray, RecordBatch,
        StringViewArray, StructArray, TimestampMicrosecondArray, new_null_array,
    },
    compute::{self, CastOptions},
    datatypes::{DataType, FieldRef, Fields},
};
use chrono::{DateTime, NaiveDate};
use howdah_common::{Context, Error, Result};

use super::{
    clock::{SECONDS_PER_DAY, WriterCalendar, WriterClock},
    exact::{self, Converted, Spelling, field_named},
    survey::Survey,
};
use crate::{
    storage::{Projection, batch},
    types::Type,
    value::{Builder, ColumnValues, Value, cast, conform, decimal},
};

pub const NANOS_PER_SECOND: i128 = 1_000_000_000;

/// Changes each array within `array` that is not nested, in the order of the file's columns.
pub fn map_leaves(
    array: &ArrayRef,
    change: &mut dyn FnMut(&ArrayRef) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    let holding = |field: &FieldRef, values: &ArrayRef| {
        Arc::new(field.as_ref().clone().with_data_type(values.data_type().clone()))
    };
    let nulls = array.nulls().cloned();
    let changed = match array.data_type() {
        DataType::List(item) => {
            let list = array.as_list::<i32>();
            let values = map_leaves(list.values(), change)?;
            ListArray::try_new(holding(item, &values), list.offsets().clone(), values, nulls)
                .map(|list| Arc::new(list) as _)
        }
        DataType::Map(entry, sorted) => {
            let map = array.as_map();
            let entries = map_leaves(&(Arc::new(map.entries().clone()) as _), change)?;
            let field = holding(entry, &entries);
            let entries = entries.as_struct().clone();
            MapArray::try_new(field, map.offsets().clone(), entries, nulls, *sorted)
                .map(|map| Arc::new(map) as _)
        }
        DataType::Struct(fields) => {
            let children = array.as_struct().columns().iter().map(|it| map_leaves(it, change));
            let children = children.collect::<Result<Vec<_>>>()?;
            let fields: Fields =
                fields.iter().zip(&children).map(|(f, it)| holding(f, it)).collect();
            StructArray::try_new_with_length(fields, children, nulls, array.len())
                .map(|record| Arc::new(record) as _)
        }
        _ => return change(array),
    };
    changed.map_err(Error::internal)
}

/// Times, from nanoseconds since 1970. If one is too fine for the engine they all become text,
/// which is then refused with its row, or kept where text is wanted.
pub fn timestamps(
    nanos: impl Iterator<Item = Option<i128>>,
    clock: &WriterClock,
) -> Result<ArrayRef> {
    let shown = |nanos: i128| {
        let seconds = i64::try_from(nanos.div_euclid(NANOS_PER_SECOND)).ok();
        let fraction = nanos.rem_euclid(NANOS_PER_SECOND) as u32;
        let shown = clock.shown_at(seconds.ok_or_else(beyond_the_calendar)?);
        clock.calendar.check_day(shown.div_euclid(SECONDS_PER_DAY))?;
        DateTime::from_timestamp(shown, fraction).ok_or_else(beyond_the_calendar)
    };
    let moments = nanos.map(|nanos| nanos.map(shown).transpose()).collect::<Result<Vec<_>>>()?;
    if moments.iter().flatten().all(|moment| moment.timestamp_subsec_nanos() % 1000 == 0) {
        let micros = moments.iter().map(|moment| moment.map(|it| it.timestamp_micros()));
        return Ok(Arc::new(micros.collect::<TimestampMicrosecondArray>()));
    }
    let print = |moment: &DateTime<_>| {
        let text = moment.naive_utc().to_string();
        if text.contains('.') { text.trim_end_matches('0').to_owned() } else { text }
    };
    Ok(Arc::new(moments.iter().map(|it| it.as_ref().map(print)).collect::<StringViewArray>()))
}

pub fn dates(days: &Date32Array, calendar: WriterCalendar) -> Result<ArrayRef> {
    let ends = [compute::min(days), compute::max(days)];
    if ends.into_iter().flatten().any(|day| NaiveDate::from_epoch_days(day).is_none()) {
        return Err(beyond_the_calendar());
    }
    if let [Some(first), _] = ends {
        calendar.check_day(first.into())?;
    }
    if calendar != WriterCalendar::Hybrid {
        return Ok(Arc::new(days.clone()));
    }
    let days: Date32Array = days.unary(|day| calendar.same_spelling(day.into()) as i32);
    Ok(Arc::new(days))
}

fn beyond_the_calendar() -> Error {
    Error::invalid("a date is more than 262,000 years away")
        .hint("have the file written with NULL, or 9999-12-31, for such a date")
}

/// What becomes of a value whose type in its file is not its column's.
pub enum Conversion {
    /// For a table of the catalog.
    AsHive,
    Exact {
        spelling: Spelling,
        /// The spellings of a missing value.
        nulls: Option<Vec<String>>,
    },
}

impl Conversion {
    /// Exact, with no options.
    pub fn exact() -> Self {
        Self::Exact { spelling: Spelling::default(), nulls: None }
    }

    pub fn stated_in(survey: &Survey) -> Self {
        Self::Exact { spelling: survey.spelling.clone(), nulls: survey.options.nulls.clone() }
    }

    pub fn is_as_hive(&self) -> bool {
        matches!(self, Self::AsHive)
    }
}

/// Turns a file's batches into the wanted ones, and counts their rows for messages.
pub struct BatchConverter<'a> {
    projection: &'a Projection,
    conversion: &'a Conversion,
    /// Of the file, before the next batch.
    pub rows_before: u64,
}

impl<'a> BatchConverter<'a> {
    pub fn new(projection: &'a Projection, conversion: &'a Conversion) -> Self {
        Self { projection, conversion, rows_before: 0 }
    }

    /// `names` are the decoded columns', in lower case. A column that the file lacks is NULL.
    /// `correct` gets each array within them that is not nested, in order, with its column's name.
    pub fn adapt(
        &mut self,
        decoded: &RecordBatch,
        names: &[String],
        mut correct: impl FnMut(&str, &ArrayRef) -> Result<ArrayRef>,
    ) -> Result<RecordBatch> {
        let rows = decoded.num_rows();
        let mut found = HashMap::new();
        for (name, array) in names.iter().zip(decoded.columns()) {
            let array = map_leaves(array, &mut |leaf| correct(name, leaf));
            found.entry(name.as_str()).or_insert(array.context(|| format!("column `{name}`"))?);
        }
        let arrays = self.projection.columns().map(|(_, name, ty)| match found.get(name) {
            Some(array) => self.convert(array, name, ty),
            None => Ok(new_null_array(&ty.arrow(), rows)),
        });
        let arrays = arrays.collect::<Result<_>>()?;
        self.rows_before += rows as u64;
        batch(&self.projection.schema, arrays, rows)
    }

    /// Text that `nulls` lists is missing.
    fn without_nulls(&self, array: ArrayRef) -> Result<ArrayRef> {
        let Conversion::Exact { nulls: Some(nulls), .. } = self.conversion else {
            return Ok(array);
        };
        let Some(texts) = array.as_string_view_opt() else { return Ok(array) };
        let is_listed =
            BooleanArray::from_unary(texts, |text| nulls.iter().any(|null| null == text));
        compute::nullif(&array, &is_listed).map_err(Error::internal)
    }

    fn convert(&self, array: &ArrayRef, name: &str, to: &Type) -> Result<ArrayRef> {
        let own_type = Type::of(array.data_type())?;
        let array = conform(array, &own_type).map_err(|cause| {
            Error::invalid(format!(
                "column `{name}` has a value that its own type cannot ({cause})"
            ))
            .hint("have the file written with that column as text or a number")
            .caused_by(cause)
        })?;
        let array = self.without_nulls(array)?;
        if own_type == *to {
            return Ok(array);
        }
        if own_type.in_lower_case() == to.in_lower_case() {
            return compute::cast(&array, &to.arrow()).map_err(Error::internal);
        }
        let strictly = CastOptions { safe: false, ..CastOptions::default() };
        if own_type.is_integer()
            && to.is_integer()
            && let Ok(all_fit) = compute::cast_with_options(&array, &to.arrow(), &strictly)
        {
            return Ok(all_fit);
        }
        let cells = ColumnValues::new(&array)?;
        let mut builder = Builder::new(to, array.len());
        for row in 0..array.len() {
            let value = match self.conversion {
                Conversion::Exact { spelling, .. } => exact::convert(cells.get(row), to, spelling),
                Conversion::AsHive => as_table(cells.get(row), to),
            };
            builder.push(&value.map_err(|mismatch| self.in_row(mismatch.in_column(name), row))?);
        }
        builder.finish(to)
    }

    fn in_row(&self, error: Error, row: usize) -> Error {
        let error = error.context(format!("row {}", self.rows_before + row as u64 + 1));
        match self.conversion {
            Conversion::Exact { .. } => error,
            Conversion::AsHive => error.hint(
                "declare the column with the type that its files have; `string` keeps nanoseconds",
            ),
        }
    }
}

/// Hive's answer where a table's type is not its file's. Where that answer is NULL, or differs
/// between Hive's readers, the value is converted exactly or refused.
fn as_table<'a>(value: Value<'a>, to: &'a Type) -> Converted<'a> {
    use Value as V;
    let is_number = matches!(value, V::Int(_) | V::Float(_) | V::Double(_) | V::Decimal(..));
    match (value, to) {
        (V::Array(items), Type::Array(item)) => {
            items.into_iter().map(|it| as_table(it, item)).collect()
        }
        (V::Map(entries), Type::Map(key, value)) => {
            let entries =
                entries.into_iter().map(|(k, v)| Ok((as_table(k, key)?, as_table(v, value)?)));
            entries.collect::<Result<_, _>>().map(V::Map)
        }
        (V::Struct(values), Type::Struct(fields)) => {
            let mut own: Vec<_> = fields.iter().map(|(name, _)| (name.as_str(), V::Null)).collect();
            for (name, value) in values {
                if let Some(at) = field_named(fields, name) {
                    own[at].1 = as_table(value, &fields[at].1)?;
                }
            }
            Ok(V::Struct(own))
        }
        (V::Decimal(digits, scale), Type::String) => {
            Ok(decimal::trimmed(digits, scale).to_string().into())
        }
        (value, Type::Varchar(_)) => Ok(cast(as_table(value, &Type::String)?, to).ok().into()),
        (zero @ V::Decimal(0, _), Type::Float) => Err(exact::TypeMismatch::new(zero, to)),
        (number, Type::Decimal(..) | Type::Float | Type::Double) if is_number => {
            let is_lost =
                |it: &Value| it.is_null() || matches!(it, V::Float(it) if !it.is_normal());
            match cast(number.clone(), to).ok().filter(|rounded| !is_lost(rounded)) {
                Some(rounded) => Ok(rounded),
                None => exact::convert(number, to, &Spelling::default()),
            }
        }
        (value @ (V::Array(_) | V::Map(_) | V::Struct(_)), _) => {
            Err(exact::TypeMismatch::new(value, to))
        }
        (value, _) => exact::convert(value, to, &Spelling::default()),
    }
}
