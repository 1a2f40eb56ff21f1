//! Parquet, a row group at a time and only the wanted columns.

use std::{collections::HashSet, ops::Range, sync::Arc};

use arrow::{
    array::{ArrayRef, AsArray, Date32Array, RecordBatch, StringViewArray, timezone::Tz},
    compute,
    datatypes::{
        DataType, Decimal128Type, Field, Fields, Int32Type, Int64Type, Schema, TimeUnit,
        UInt32Type, UInt64Type,
    },
};
use howdah_common::{Error, Kind, Result, hive_parquet::GREGORIAN_KEY};
use parquet::{
    DecodeResult,
    arrow::{
        ProjectionMask,
        arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions},
        parquet_to_arrow_schema,
        push_decoder::{ParquetPushDecoder, ParquetPushDecoderBuilder},
    },
    basic::{ConvertedType, LogicalType, Type as Physical},
    file::metadata::{FileMetaData, ParquetMetaData, RowGroupMetaData},
    schema::types::ColumnDescriptor,
};
use uuid::Uuid;

use super::{
    Format, Survey,
    parquet_footer::{self, unsound},
};
use crate::{
    error::unsupported,
    import::{
        Input, MAX_ROW_BYTES,
        clock::{Calendar, Clock, FIRST_GREGORIAN_DAY, SECONDS_PER_DAY, parse_zone},
        columnar::{self, Adapter, NANOS_PER_SECOND},
        names::{column_name, declared_type},
        widen,
    },
    storage::{self, BATCH_BYTES, Emit, Reader, Seekable},
    types::{Columns, Type},
};

/// 1970-01-01, as the 96-bit timestamps count days.
const JULIAN_DAY_OF_1970: i128 = 2_440_588;
/// Microseconds this near to 1970 are surely within the calendar.
const SURE_MICROS: u64 = 8_000_000_000_000_000_000;

pub struct Parquet;

impl Format for Parquet {
    fn survey(&mut self, survey: &mut Survey) -> Result<Columns> {
        let declared = survey.declared;
        widen::survey(survey, |input| {
            let footer = parquet_footer::read(&input.seekable()?)?;
            check_pandas_index(footer.file_metadata())?;
            check_counts(footer.file_metadata(), declared)?;
            Ok(with_own_types(footer)?.schema().fields().clone())
        })
    }

    fn read(&self, reader: &Reader, input: &Input, range: &Range<u64>, emit: Emit) -> Result<()> {
        let content = input.seekable()?;
        let footer = parquet_footer::read(&content)?;
        let schema = footer.file_metadata().schema_descr_ptr();
        let habits = Habits::of(footer.file_metadata(), reader)?;
        let metadata = with_own_types(parquet_footer::with_stored_types(footer)?)?;
        let wanted: HashSet<_> = reader.columns().map(|(_, name, _)| name).collect();
        let fields = metadata.schema().fields().iter().enumerate();
        let (roots, fields): (Vec<usize>, Vec<_>) = fields
            .filter(|(_, field)| wanted.contains(field.name().to_lowercase().as_str()))
            .map(|(at, field)| (at, field.clone()))
            .unzip();
        let names: Vec<_> = fields.iter().map(|field| field.name().to_lowercase()).collect();
        widen::check_fields(&fields.into(), 0)?;
        let mask = ProjectionMask::roots(metadata.parquet_schema(), roots);
        let leaves = (0..schema.num_columns()).filter(|at| mask.leaf_included(*at));
        let leaves: Vec<usize> = leaves.collect();
        let mut adapter = Adapter::new(reader);
        for (position, group) in metadata.metadata().row_groups().iter().enumerate() {
            let end = adapter.rows_before + group.num_rows() as u64;
            let start = group.columns().first().map_or(0, |column| column.byte_range().0);
            if range.contains(&start.min(content.length() - 1)) && group.num_rows() > 0 {
                let mut decoder = ParquetPushDecoderBuilder::new_with_metadata(metadata.clone())
                    .with_projection(mask.clone())
                    .with_row_groups(vec![position])
                    .with_batch_size(batch_rows(group, &leaves)?)
                    .build()
                    .map_err(unsound)?;
                while let Some(decoded) = next_batch(&mut decoder, &content)? {
                    let mut leaves = leaves.iter().map(|at| schema.column(*at));
                    emit(adapter.adapt(&decoded, &names, |name, leaf| match leaves.next() {
                        Some(column) if is_uuid_as_text(&column, name, reader) => {
                            Ok(spell_uuids(leaf))
                        }
                        Some(column) => habits.mend(leaf, &column),
                        None => Ok(leaf.clone()),
                    })?)?;
                }
                if adapter.rows_before != end {
                    return Err(unsound("it holds another number of rows than it states"));
                }
            }
            adapter.rows_before = end;
        }
        Ok(())
    }

    fn splits(&self) -> bool {
        true
    }
}

/// pandas keeps an index of evenly spaced numbers in the footer alone, where no other reader looks.
fn check_pandas_index(file: &FileMetaData) -> Result<()> {
    let note = file.key_value_metadata().into_iter().flatten().find(|note| note.key == "pandas");
    let note: Option<serde_json::Value> =
        note.and_then(|it| serde_json::from_str(it.value.as_ref()?).ok());
    match note.as_ref().and_then(|note| note.pointer("/index_columns/0/name")?.as_str()) {
        Some(name) => {
            Err(Error::invalid(format!("pandas left its index `{name}` out of the columns"))
                .hint("write the file with `reset_index()` or `index=True`"))
        }
        None => Ok(()),
    }
}

/// Arrow's durations and pandas' periods are stored as bare counts, with their unit in the footer.
fn check_counts(file: &FileMetaData, declared: &Columns) -> Result<()> {
    let Ok(schema) = parquet_to_arrow_schema(file.schema_descr(), file.key_value_metadata()) else {
        return Ok(());
    };
    let is_count = |field: &&Field| {
        matches!(field.data_type(), DataType::Duration(_))
            || field.extension_type_name() == Some("pandas.period")
    };
    for field in schema.fields() {
        let name = column_name(field.name());
        let is_asked_for = declared_type(declared, &name).is_some_and(|ty| *ty != Type::String);
        if !is_asked_for && Schema::new([field.clone()]).flattened_fields().iter().any(is_count) {
            return Err(Error::unsupported(format!(
                "Hive has no type for the column `{name}`, which is {}",
                field
                    .extension_type_name()
                    .map_or_else(|| field.data_type().to_string(), Into::into)
            ))
            .hint(format!(
                "an upload with `columns: {{{name}: bigint}}` takes the bare count of its unit"
            )));
        }
    }
    Ok(())
}

fn is_uuid_as_text(column: &ColumnDescriptor, name: &str, reader: &Reader) -> bool {
    column.logical_type_ref() == Some(&LogicalType::Uuid)
        && reader.columns().any(|(_, wanted, ty)| wanted == name && *ty == Type::String)
}

fn spell_uuids(leaf: &ArrayRef) -> ArrayRef {
    let spelt = leaf
        .as_fixed_size_binary()
        .iter()
        .map(|bytes| Some(Uuid::from_slice(bytes?).ok()?.to_string()));
    Arc::new(spelt.collect::<StringViewArray>())
}

fn next_batch(decoder: &mut ParquetPushDecoder, content: &Seekable) -> Result<Option<RecordBatch>> {
    loop {
        match decoder.try_decode().map_err(unsound)? {
            DecodeResult::Data(batch) => return Ok(Some(batch)),
            DecodeResult::Finished => return Ok(None),
            DecodeResult::NeedsData(ranges) => {
                let bytes = ranges.iter().map(|it| content.bytes_at(it.start, it.end - it.start));
                let bytes = bytes.collect::<Result<_>>()?;
                decoder.push_ranges(ranges, bytes).map_err(unsound)?;
            }
        }
    }
}

/// Fewer where rows are long.
fn batch_rows(group: &RowGroupMetaData, leaves: &[usize]) -> Result<usize> {
    let bytes: i64 = leaves.iter().map(|at| group.column(*at).uncompressed_size()).sum();
    let row_bytes = (bytes / group.num_rows()).max(1) as usize;
    if row_bytes > 4 * MAX_ROW_BYTES {
        let message = format!("its rows are over {} MiB long", (4 * MAX_ROW_BYTES) >> 20);
        return Err(
            Error::new(Kind::LimitExceeded, message).hint("keep such values in files of their own")
        );
    }
    Ok((BATCH_BYTES / row_bytes).clamp(1, storage::batch_rows(leaves.len())))
}

/// Asks the decoder for text as the engine holds it.
fn with_own_types(footer: ParquetMetaData) -> Result<ArrowReaderMetadata> {
    let (footer, options) =
        (Arc::new(footer), ArrowReaderOptions::new().with_skip_arrow_metadata(true));
    let found = ArrowReaderMetadata::try_new(footer.clone(), options.clone()).map_err(unsound)?;
    let fields: Fields = found.schema().fields().iter().map(|field| with_views(field)).collect();
    ArrowReaderMetadata::try_new(footer, options.with_schema(Arc::new(Schema::new(fields))))
        .map_err(unsound)
}

fn with_views(field: &Field) -> Field {
    field.clone().with_data_type(match field.data_type() {
        DataType::List(item) => DataType::List(with_views(item).into()),
        DataType::Map(entries, sorted) => DataType::Map(with_views(entries).into(), *sorted),
        DataType::Struct(fields) => {
            DataType::Struct(fields.iter().map(|it| with_views(it)).collect())
        }
        DataType::Utf8 => DataType::Utf8View,
        other => other.clone(),
    })
}

/// How the file's writer stored dates and times, as its footer shows.
struct Habits {
    /// `None` where the footer shows nothing. That is Gregorian to all readers but Hive.
    calendar: Option<Calendar>,
    /// For 96-bit timestamps.
    old_clock: Clock,
    /// For 64-bit ones that stand for instants.
    zone: Option<Tz>,
    /// Whether Spark counted those in the hybrid calendar too.
    is_old_spark: bool,
    is_table: bool,
}

impl Habits {
    fn of(file: &FileMetaData, reader: &Reader) -> Result<Self> {
        let notes = file.key_value_metadata().map_or(&[][..], Vec::as_slice);
        let note = |key: &str| {
            let found = notes.iter().find(|note| note.key == key);
            found.map(|note| note.value.as_deref().unwrap_or_default())
        };
        let spark = note("org.apache.spark.version")
            .or_else(|| note("org.apache.spark.sql.parquet.row.metadata").map(|_| "2."));
        let is_old_spark = spark.is_some_and(|it| it.starts_with("1.") || it.starts_with("2."))
            || note("org.apache.spark.legacyDateTime").is_some();
        let is_java = file.created_by().is_some_and(|writer| writer.starts_with("parquet-mr"));
        let own_zone = note("writer.time.zone").map(parse_zone).transpose()?;
        let is_hive = own_zone.is_some() || is_java && file.schema().name() == "hive_schema";
        let calendar = match note(GREGORIAN_KEY) {
            Some("true") => Some(Calendar::Gregorian),
            Some(_) => Some(Calendar::Hybrid),
            None => (is_hive || is_old_spark).then_some(Calendar::Hybrid),
        };
        let has_old_days = is_hive
            || is_old_spark
            || spark.is_some_and(|version| version.starts_with("3.0."))
            || note("org.apache.spark.legacyINT96").is_some();
        let old_clock = Clock {
            calendar: if has_old_days { Calendar::Hybrid } else { Calendar::Gregorian },
            // Impala and others store the time on the clock, and Java's writers the instant.
            zone: own_zone.or(reader.layout.zone.filter(|_| is_java)),
            is_old_java: match note("writer.zone.conversion.legacy") {
                Some(stated) => stated == "true",
                None => has_old_days && own_zone.is_none(),
            },
        };
        let is_table = reader.surveyed().is_none();
        Ok(Self { calendar, old_clock, zone: reader.layout.zone, is_old_spark, is_table })
    }

    fn mend(&self, leaf: &ArrayRef, column: &ColumnDescriptor) -> Result<ArrayRef> {
        let is_unsigned =
            matches!(column.converted_type(), ConvertedType::UINT_8 | ConvertedType::UINT_16);
        match leaf.data_type() {
            _ if column.physical_type() == Physical::INT96 => self.old_timestamps(leaf),
            DataType::Int32
                if is_unsigned
                    && compute::min(leaf.as_primitive::<Int32Type>())
                        .is_some_and(i32::is_negative) =>
            {
                Err(unsound("an unsigned number is negative"))
            }
            DataType::Date32 => self.dates(leaf.as_primitive()),
            DataType::Timestamp(unit, zone) => self.timestamps(leaf, *unit, zone.is_some()),
            DataType::Decimal128(precision, _) => {
                let decimals = leaf.as_primitive::<Decimal128Type>();
                decimals.validate_decimal_precision(*precision).map_err(unsound)?;
                Ok(leaf.clone())
            }
            DataType::UInt32 | DataType::UInt64 if self.is_table && is_beyond_signed(leaf) => {
                Err(unsupported("unsigned numbers this large in a table, which Hive reads as NULL")
                    .hint("an `upload` step reads them exactly"))
            }
            _ => Ok(leaf.clone()),
        }
    }

    fn dates(&self, days: &Date32Array) -> Result<ArrayRef> {
        let is_old = || compute::min(days).is_some_and(|day| i64::from(day) < FIRST_GREGORIAN_DAY);
        if self.is_table && self.calendar.is_none() && is_old() {
            return Err(read_off_by_hive());
        }
        columnar::dates(days, self.calendar.unwrap_or_default())
    }

    fn old_timestamps(&self, leaf: &ArrayRef) -> Result<ArrayRef> {
        let nanos = |bytes: &[u8]| {
            let of_day = i64::from_le_bytes(*bytes.first_chunk()?);
            let day = i128::from(i32::from_le_bytes(*bytes.last_chunk()?)) - JULIAN_DAY_OF_1970;
            Some(day * i128::from(SECONDS_PER_DAY) * NANOS_PER_SECOND + i128::from(of_day))
        };
        let all = || leaf.as_fixed_size_binary().iter().map(|bytes| bytes.and_then(nanos));
        let first_gregorian = i128::from(FIRST_GREGORIAN_DAY * SECONDS_PER_DAY) * NANOS_PER_SECOND;
        let is_disputed = self.is_table && self.old_clock.calendar == Calendar::Gregorian;
        if is_disputed && all().flatten().any(|nanos| nanos < first_gregorian) {
            return Err(read_off_by_hive());
        }
        columnar::timestamps(all(), &self.old_clock)
    }

    fn timestamps(&self, leaf: &ArrayRef, unit: TimeUnit, is_instant: bool) -> Result<ArrayRef> {
        let counts = compute::cast(leaf, &DataType::Int64).map_err(Error::internal)?;
        let counts = counts.as_primitive::<Int64Type>();
        let clock = Clock {
            calendar: if self.is_old_spark { Calendar::Hybrid } else { Calendar::Gregorian },
            zone: self.zone.filter(|_| is_instant),
            is_old_java: self.is_old_spark,
        };
        let is_as_held = unit == TimeUnit::Microsecond && !is_instant && !self.is_old_spark;
        if is_as_held && counts.values().iter().all(|micros| micros.unsigned_abs() < SURE_MICROS) {
            return Ok(leaf.clone());
        }
        let nanos_each = match unit {
            TimeUnit::Second => NANOS_PER_SECOND,
            TimeUnit::Millisecond => 1_000_000,
            TimeUnit::Microsecond => 1000,
            TimeUnit::Nanosecond => 1,
        };
        columnar::timestamps(counts.iter().map(|it| Some(i128::from(it?) * nanos_each)), &clock)
    }
}

fn is_beyond_signed(leaf: &ArrayRef) -> bool {
    let narrow = leaf.as_primitive_opt::<UInt32Type>().and_then(compute::max);
    let wide = leaf.as_primitive_opt::<UInt64Type>().and_then(compute::max);
    narrow.is_some_and(|it| it.cast_signed() < 0) || wide.is_some_and(|it| it.cast_signed() < 0)
}

fn read_off_by_hive() -> Error {
    unsupported("a table's dates before October 1582 that Hive would read some days off")
        .hint("an `upload` step reads them as they were written")
}
