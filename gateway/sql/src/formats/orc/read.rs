//! Reads ORC, a stripe at a time and only the wanted columns.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    ops::Range,
};

use arrow::{
    array::{ArrayRef, AsArray, Int64Array},
    datatypes::{DataType, Decimal128Type, Fields},
};
use howdah_common::Result;
use orc_rust::proto::{CalendarKind, stream::Kind as StreamKind, r#type::Kind as TypeKind};

use super::file::{OrcFile, corrupt, cross_over, decoded_schema};
use crate::{
    error::unsupported,
    import::{
        InputFile,
        clock::{WriterCalendar, WriterClock, parse_zone},
        columnar::{self, BatchConverter, Conversion, NANOS_PER_SECOND},
        widen,
    },
    storage::{Emit, Projection},
};

/// Timestamps count from the start of 2015 on their writer's clock.
const START_OF_2015: i64 = 1_420_070_400;

pub fn fields(input: &InputFile) -> Result<Fields> {
    let mut file = OrcFile::open(input.seekable()?)?;
    file.give_decimals_a_scale(&(0..u64::MAX))?;
    file.fields()
}

pub fn rows(
    input: &InputFile,
    range: &Range<u64>,
    projection: &Projection,
    conversion: &Conversion,
    emit: Emit,
) -> Result<()> {
    let mut file = OrcFile::open(input.seekable()?)?;
    file.give_decimals_a_scale(range)?;
    let root = &file.footer.types[0];
    let wanted: HashSet<_> = projection.columns().map(|(_, name, _)| name).collect();
    let mut names = Vec::new();
    let mut ids = Vec::new();
    for (own_name, id) in root.field_names.iter().zip(&root.subtypes) {
        let name = column_for(own_name, projection);
        if wanted.contains(name.as_str()) {
            names.push(name);
            ids.push(*id as usize);
        }
    }
    if conversion.is_as_hive() {
        check_not_renamed(&root.field_names, projection)?;
    }
    let metadata = file.metadata(&file.footer)?;
    widen::check_fields(&cross_over(&decoded_schema(&metadata, &ids), None)?.schema().fields, 0)?;
    let leaves: Vec<_> = ids.iter().flat_map(|id| file.leaves(*id)).collect();
    let kind = |id: usize| file.footer.types[id].kind();
    let is_time =
        |id: &usize| matches!(kind(*id), TypeKind::Timestamp | TypeKind::TimestampInstant);
    let times: Vec<_> = leaves.iter().copied().filter(is_time).collect();
    let calendar = calendar_of(&file);
    let mut converter = BatchConverter::new(projection, conversion);
    for (position, stripe) in file.footer.stripes.iter().enumerate() {
        let end = converter.rows_before + stripe.number_of_rows();
        if file.starts_within(stripe, range) {
            let mut footer = file.stripe_footer(stripe)?;
            let zone =
                footer.writer_timezone.take().filter(|name| !name.is_empty() && !times.is_empty());
            let zone = zone.as_deref().map(parse_zone).transpose()?;
            let clock = WriterClock { calendar, zone, is_old_java: file.is_by_java() };
            let mut seconds = if file.is_by_java() || times.is_empty() {
                HashMap::new()
            } else {
                file.whole_numbers(position, &times, StreamKind::Data)?
            };
            file.decode(&metadata, position, &footer, &ids, &mut |decoded| {
                let mut leaves = leaves.iter();
                emit(converter.adapt(&decoded, &names, |_, leaf| {
                    let Some(id) = leaves.next() else { return Ok(leaf.clone()) };
                    let seconds = seconds.get_mut(id).and_then(VecDeque::pop_front);
                    correct(leaf, kind(*id), seconds, &clock, projection)
                })?)
            })?;
            if converter.rows_before != end {
                return Err(corrupt("it holds another number of rows than it states"));
            }
        }
        converter.rows_before = end;
    }
    Ok(())
}

fn calendar_of(file: &OrcFile) -> WriterCalendar {
    match file.footer.calendar() {
        CalendarKind::ProlepticGregorian => WriterCalendar::Gregorian,
        CalendarKind::JulianGregorian => WriterCalendar::Hybrid,
        // Only Java's writer has ever used the hybrid one.
        CalendarKind::UnknownCalendar if !file.is_by_java() => WriterCalendar::Gregorian,
        CalendarKind::UnknownCalendar if file.may_be_by_hive_3() => WriterCalendar::Either,
        CalendarKind::UnknownCalendar => WriterCalendar::Hybrid,
    }
}

/// Hive before 2.0 named the columns `_col0`, `_col1`…, so those go by position.
fn column_for(own_name: &str, projection: &Projection) -> String {
    let name = own_name.to_lowercase();
    let columns = &projection.table_columns;
    let position = name.strip_prefix("_col").and_then(|at| at.parse::<usize>().ok());
    let by_position = position.filter(|_| columns.iter().all(|(other, _)| *other != name));
    by_position.and_then(|at| columns.get(at)).map_or(name, |(name, _)| name.clone())
}

/// Hive 4 goes by position, and earlier ones by name, which would make the column NULL.
fn check_not_renamed(own_names: &[String], projection: &Projection) -> Result<()> {
    let names: Vec<_> = own_names.iter().map(|name| column_for(name, projection)).collect();
    let is_in_table =
        |name: &String| projection.table_columns.iter().any(|(other, _)| other == name);
    let in_file: HashSet<_> = names.iter().map(String::as_str).collect();
    for (at, wanted, _) in projection.columns().filter(|(_, wanted, _)| !in_file.contains(wanted)) {
        if let Some(own) = names.get(at).filter(|own| !is_in_table(own)) {
            return Err(unsupported(format!(
                "the column `{wanted}` where its ORC file has `{own}`"
            ))
            .hint("give the table's columns the names that its files have"));
        }
    }
    Ok(())
}

/// `seconds` are a time's own, where its writer may have stored a negative fraction.
fn correct(
    leaf: &ArrayRef,
    kind: TypeKind,
    seconds: Option<Int64Array>,
    clock: &WriterClock,
    projection: &Projection,
) -> Result<ArrayRef> {
    let times = |shift: i64, clock: &WriterClock| {
        let instant = |(row, nanos): (usize, Option<i128>)| {
            let negative =
                seconds.as_ref().and_then(|it| with_negative_fraction(nanos?, it.value(row)));
            let shifted = negative.map(|nanos| nanos - i128::from(shift) * NANOS_PER_SECOND);
            shifted.or(nanos.map(|nanos| to_instant(nanos, shift)))
        };
        columnar::timestamps(
            leaf.as_primitive::<Decimal128Type>().iter().enumerate().map(instant),
            clock,
        )
    };
    match kind {
        TypeKind::Date => columnar::dates(leaf.as_primitive(), clock.calendar),
        TypeKind::Timestamp => {
            times(clock.offset_at(START_OF_2015 - clock.offset_at(START_OF_2015)), clock)
        }
        TypeKind::TimestampInstant => times(0, &WriterClock { zone: projection.zone, ..*clock }),
        _ => {
            if let DataType::Decimal128(precision, _) = leaf.data_type() {
                leaf.as_primitive::<Decimal128Type>()
                    .validate_decimal_precision(*precision)
                    .map_err(corrupt)?;
            }
            Ok(leaf.clone())
        }
    }
}

/// Arrow's writer gives a time before 1970 a negative fraction, which the decoder takes for a huge
/// one: it shifts three bits out of it as if it had no sign, and multiplies it by a power of ten.
fn with_negative_fraction(decoded: i128, seconds_since_2015: i64) -> Option<i128> {
    let whole = (i128::from(seconds_since_2015) + i128::from(START_OF_2015)) * NANOS_PER_SECOND;
    let huge = decoded - whole + if whole < 0 { NANOS_PER_SECOND } else { 0 };
    let fractions = [61, 63, 64].map(|bits| huge - (1 << bits));
    fractions
        .into_iter()
        .find(|fraction| (-NANOS_PER_SECOND..0).contains(fraction))
        .map(|it| whole + it)
}

/// The decoder counted from 2015 in UTC, where the writer's 2015 began `shift` seconds earlier.
///
/// Before 1970 the format rounds seconds up, which the decoder undid by its own 1970.
fn to_instant(nanos: i128, shift: i64) -> i128 {
    let seconds = nanos.div_euclid(NANOS_PER_SECOND);
    let fraction = nanos.rem_euclid(NANOS_PER_SECOND);
    let rounding = |seconds: i128| i128::from(seconds < 0 && fraction > 999_999);
    let stored = seconds + rounding(seconds) - i128::from(shift);
    (stored - rounding(stored)) * NANOS_PER_SECOND + fraction
}
