//! Corrects decoded dates, times and numbers for the habits of the file's writer.

use arrow::{
    array::{ArrayRef, AsArray, Date32Array, timezone::Tz},
    compute,
    datatypes::{DataType, Decimal128Type, Int32Type, Int64Type, TimeUnit, UInt32Type, UInt64Type},
};
use howdah_common::{
    Error, Result,
    hive_parquet::{FIRST_GREGORIAN_DAY, GREGORIAN_KEY, JULIAN_DAY_OF_1970, ZONE_KEY},
};
use parquet::{
    basic::{ConvertedType, LogicalType, Type as Physical},
    file::metadata::FileMetaData,
    schema::types::ColumnDescriptor,
};

use super::footer::corrupt;
use crate::{
    error::unsupported,
    import::{
        clock::{SECONDS_PER_DAY, SPARK_VERSION_KEY, WriterCalendar, WriterClock, parse_zone},
        columnar::{self, Conversion, NANOS_PER_SECOND},
    },
};

/// Microseconds this near to 1970 are surely within the calendar.
const SURE_MICROS: u64 = 8_000_000_000_000_000_000;

/// How the file's writer stored dates and times, as its footer shows.
pub struct WriterConventions {
    /// `None` where the footer shows nothing. That is Gregorian to all readers but Hive.
    calendar: Option<WriterCalendar>,
    /// For 96-bit timestamps.
    old_clock: WriterClock,
    /// For 64-bit ones that stand for instants.
    zone: Option<Tz>,
    /// Whether Spark counted those in the hybrid calendar too.
    is_old_spark: bool,
    is_hive: bool,
    is_table: bool,
}

impl WriterConventions {
    /// `zone` serves where the file names none.
    pub fn of(file: &FileMetaData, zone: Option<Tz>, conversion: &Conversion) -> Result<Self> {
        let note = |key: &str| note(file, key);
        let spark = note(SPARK_VERSION_KEY)
            .or_else(|| note("org.apache.spark.sql.parquet.row.metadata").map(|_| "2."));
        let is_old_spark = spark.is_some_and(|it| it.starts_with("1.") || it.starts_with("2."))
            || note("org.apache.spark.legacyDateTime").is_some();
        let is_java = is_by_java(file);
        let own_zone = note(ZONE_KEY).map(parse_zone).transpose()?;
        let is_hive = own_zone.is_some() || is_java && file.schema().name() == "hive_schema";
        let calendar = match note(GREGORIAN_KEY) {
            Some("true") => Some(WriterCalendar::Gregorian),
            Some(_) => Some(WriterCalendar::Hybrid),
            // Only Hive 3.1 names a zone and no calendar.
            None if own_zone.is_some() => Some(WriterCalendar::Gregorian),
            None if is_hive && may_be_by_hive_3(file) => Some(WriterCalendar::Either),
            None => (is_hive || is_old_spark).then_some(WriterCalendar::Hybrid),
        };
        let has_old_days = is_hive
            || is_old_spark
            || spark.is_some_and(|version| version.starts_with("3.0."))
            || note("org.apache.spark.legacyINT96").is_some();
        let old_clock = WriterClock {
            calendar: match calendar {
                // Before Hive 4, times are in the calendar of dates.
                Some(of_dates) if is_hive && note(GREGORIAN_KEY).is_none() => of_dates,
                _ if has_old_days => WriterCalendar::Hybrid,
                _ => WriterCalendar::Gregorian,
            },
            // Impala and others store the time on the clock, and Java's writers the instant.
            zone: own_zone.or(zone.filter(|_| is_java)),
            is_old_java: match note("writer.zone.conversion.legacy") {
                Some(stated) => stated == "true",
                None => has_old_days && own_zone.is_none(),
            },
        };
        let is_table = conversion.is_as_hive();
        Ok(Self { calendar, old_clock, zone, is_old_spark, is_hive, is_table })
    }

    pub fn correct(&self, leaf: &ArrayRef, column: &ColumnDescriptor) -> Result<ArrayRef> {
        let is_unsigned =
            matches!(column.converted_type(), ConvertedType::UINT_8 | ConvertedType::UINT_16);
        match leaf.data_type() {
            _ if column.physical_type() == Physical::INT96 => self.old_timestamps(leaf),
            DataType::Int32
                if is_unsigned
                    && compute::min(leaf.as_primitive::<Int32Type>())
                        .is_some_and(i32::is_negative) =>
            {
                Err(corrupt("an unsigned number is negative"))
            }
            DataType::Date32 => self.dates(leaf.as_primitive()),
            DataType::Timestamp(unit, zone) => self.timestamps(leaf, *unit, zone.is_some()),
            DataType::Decimal128(precision, _) => {
                let decimals = leaf.as_primitive::<Decimal128Type>();
                decimals.validate_decimal_precision(*precision).map_err(corrupt)?;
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
        let is_old = || compute::min(days).is_some_and(|day| day < FIRST_GREGORIAN_DAY);
        if self.is_table && self.calendar.is_none() && is_old() {
            return Err(read_off_by_hive());
        }
        columnar::dates(days, self.calendar.unwrap_or_default())
    }

    fn old_timestamps(&self, leaf: &ArrayRef) -> Result<ArrayRef> {
        let nanos = |bytes: &[u8]| {
            let of_day = i64::from_le_bytes(*bytes.first_chunk()?);
            let day = i128::from(i32::from_le_bytes(*bytes.last_chunk()?))
                - i128::from(JULIAN_DAY_OF_1970);
            Some(day * i128::from(SECONDS_PER_DAY) * NANOS_PER_SECOND + i128::from(of_day))
        };
        let all = || leaf.as_fixed_size_binary().iter().map(|bytes| bytes.and_then(nanos));
        let first_gregorian =
            i128::from(i64::from(FIRST_GREGORIAN_DAY) * SECONDS_PER_DAY) * NANOS_PER_SECOND;
        let is_disputed =
            self.is_table && !self.is_hive && self.old_clock.calendar == WriterCalendar::Gregorian;
        if is_disputed && all().flatten().any(|nanos| nanos < first_gregorian) {
            return Err(read_off_by_hive());
        }
        columnar::timestamps(all(), &self.old_clock)
    }

    fn timestamps(&self, leaf: &ArrayRef, unit: TimeUnit, is_instant: bool) -> Result<ArrayRef> {
        let counts = compute::cast(leaf, &DataType::Int64).map_err(Error::internal)?;
        let counts = counts.as_primitive::<Int64Type>();
        let clock = WriterClock {
            calendar: if self.is_old_spark {
                WriterCalendar::Hybrid
            } else {
                WriterCalendar::Gregorian
            },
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

/// Whether the column holds instants that Hive and Spark show in the zone of their own JVM.
///
/// Those from other writers, such as pandas, are shown in UTC unless they lie in a table.
pub fn needs_clusters_zone(
    file: &FileMetaData,
    column: &ColumnDescriptor,
    conversion: &Conversion,
) -> bool {
    if column.physical_type() == Physical::INT96 {
        return is_by_java(file) && note(file, ZONE_KEY).is_none();
    }
    let is_instant = match column.logical_type_ref() {
        Some(LogicalType::Timestamp(timestamp)) => timestamp.is_adjusted_to_u_t_c,
        _ => matches!(
            column.converted_type(),
            ConvertedType::TIMESTAMP_MILLIS | ConvertedType::TIMESTAMP_MICROS
        ),
    };
    is_instant && (is_by_java(file) || conversion.is_as_hive())
}

fn is_by_java(file: &FileMetaData) -> bool {
    file.created_by().is_some_and(|writer| writer.starts_with("parquet-mr"))
}

/// Hive 3.1 has parquet-mr 1.10, and so has the Hive 2.3 inside Spark. Earlier Hives have less.
fn may_be_by_hive_3(file: &FileMetaData) -> bool {
    let version = file.created_by().and_then(|it| it.strip_prefix("parquet-mr version 1."));
    let minor = version.and_then(|it| it.split('.').next()?.parse::<u32>().ok());
    minor.is_some_and(|minor| minor >= 10)
}

fn note<'a>(file: &'a FileMetaData, key: &str) -> Option<&'a str> {
    let found = file.key_value_metadata()?.iter().find(|note| note.key == key)?;
    Some(found.value.as_deref().unwrap_or_default())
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
