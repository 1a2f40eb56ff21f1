//! Parquet and ORC, as their writers of many years have left them.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, Date32Array, Decimal128Array, Float32Array, Int32Array, Int64Array, RecordBatch,
    StringArray, TimestampNanosecondArray,
};
use orc_rust::proto::{self, stream::Kind as StreamKind, r#type::Kind as OrcKind};
use parquet::{
    arrow::ArrowWriter,
    data_type::{DataType, Int32Type, Int96, Int96Type},
    file::{metadata::KeyValue, properties::WriterProperties, writer::SerializedFileWriter},
    schema::parser::parse_message_type,
};
use prost::Message;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::json;

use super::uploads::assert_refused;
use crate::tests::Site;

pub fn parquet(columns: Vec<(&str, ArrayRef)>) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

pub fn parquet_of_ids(ids: &[i64]) -> Vec<u8> {
    parquet(vec![("id", Arc::new(Int64Array::from(ids.to_vec())))])
}

/// One column `v`, from a Java writer with these notes in its footer.
fn from_java<T: DataType>(
    root: &str,
    column: &str,
    values: &[T::T],
    notes: &[(&str, &str)],
) -> Vec<u8> {
    from_library::<T>("1.8.1", root, column, values, notes)
}

fn from_library<T: DataType>(
    version: &str,
    root: &str,
    column: &str,
    values: &[T::T],
    notes: &[(&str, &str)],
) -> Vec<u8> {
    let schema = parse_message_type(&format!("message {root} {{ required {column}; }}")).unwrap();
    let notes = notes.iter().map(|(key, value)| KeyValue::new(key.to_string(), value.to_string()));
    let properties = WriterProperties::builder()
        .set_created_by(format!("parquet-mr version {version}"))
        .set_key_value_metadata(Some(notes.collect()));
    let mut file =
        SerializedFileWriter::new(Vec::new(), schema.into(), properties.build().into()).unwrap();
    let mut group = file.next_row_group().unwrap();
    let mut writer = group.next_column().unwrap().unwrap();
    writer.typed::<T>().write_batch(values, None, None).unwrap();
    writer.close().unwrap();
    group.close().unwrap();
    file.into_inner().unwrap()
}

fn int96(root: &str, day_since_1970: i32, nanos: u64, notes: &[(&str, &str)]) -> Vec<u8> {
    let value =
        Int96::from(vec![nanos as u32, (nanos >> 32) as u32, (day_since_1970 + 2_440_588) as u32]);
    from_java::<Int96Type>(root, "int96 v", &[value], notes)
}

impl Site {
    async fn table(
        &self,
        ty: &str,
        stored_as: &str,
        file: &[u8],
        before: &str,
    ) -> Result<String, String> {
        let folder = format!("/t/{}", uuid::Uuid::new_v4());
        self.put(&format!("{folder}/0"), file);
        let create = format!(
            "CREATE TEMPORARY EXTERNAL TABLE t (v {ty}) STORED AS {stored_as} LOCATION '{folder}'"
        );
        let answer = self.answer(&self.job(&format!("{before} {create}; SELECT v FROM t"))).await;
        answer.map(|it| it.rows[0][0].clone().unwrap()).map_err(|error| error.message)
    }
}

const HOUR: u64 = 3_600_000_000_000;
/// 0200-02-11 in the Julian calendar, which is 0200-02-10 in the Gregorian.
const OLD_DAY: i32 = -646_439;

#[tokio::test]
async fn a_parquet_timestamp_is_what_its_writers_clock_showed() {
    let site = Site::new();
    let shanghai =
        int96("hive_schema", 19_783, 19 * HOUR, &[("writer.time.zone", "Asia/Shanghai")]);
    assert_eq!(site.guess("a", &shanghai).await[1], "2024-03-02 03:00:00");
    let in_rome = "SET hive.local.time.zone=Europe/Rome;";
    assert_eq!(
        site.table("TIMESTAMP", "PARQUET", &shanghai, in_rome).await.unwrap(),
        "2024-03-02 03:00:00"
    );
    let unnamed = int96("hive_schema", 19_783, 19 * HOUR, &[]);
    assert_eq!(
        site.table("TIMESTAMP", "PARQUET", &unnamed, in_rome).await.unwrap(),
        "2024-03-01 20:00:00"
    );
    let stated = site.one("a", &unnamed, json!({"timezone": "Asia/Shanghai"})).await;
    assert_eq!(stated.unwrap()[1], "2024-03-02 03:00:00");
    let never = int96("hive_schema", 2_932_896, 0, &[]);
    assert_eq!(site.guess("a", never).await[1], "9999-12-31 00:00:00");
}

#[tokio::test]
async fn old_days_are_spelt_as_their_writer_spelt_them() {
    let site = Site::new();
    let spark = |version| ("org.apache.spark.version", version);
    let cases: [(&str, &[_], &str); 5] = [
        ("hive_schema", &[], "0200-02-11"),
        ("spark_schema", &[spark("2.4.8")], "0200-02-11"),
        ("spark_schema", &[spark("3.5.0")], "0200-02-10"),
        ("spark_schema", &[spark("3.5.0"), ("org.apache.spark.legacyDateTime", "")], "0200-02-11"),
        ("avro", &[], "0200-02-10"),
    ];
    for (root, notes, day) in cases {
        let dates = from_java::<Int32Type>(root, "int32 v (DATE)", &[OLD_DAY], notes);
        assert_eq!(site.guess("a", dates).await[1], day, "{notes:?}");
        assert_eq!(
            site.guess("a", int96(root, OLD_DAY, 0, notes)).await[1],
            format!("{day} 00:00:00")
        );
    }
    let unmarked = parquet(vec![("v", Arc::new(Date32Array::from(vec![OLD_DAY])))]);
    assert!(site.table("DATE", "PARQUET", &unmarked, "").await.unwrap_err().contains("1582"));
}

#[tokio::test]
async fn old_days_that_hive_3_may_have_written_are_read_rightly_or_refused() {
    let site = Site::new();
    let dates = |day, notes| {
        from_library::<Int32Type>("1.10.0", "hive_schema", "int32 v (DATE)", &[day], notes)
    };
    let by_hive_3 = dates(OLD_DAY, &[("writer.time.zone", "UTC")]);
    assert_eq!(site.table("DATE", "PARQUET", &by_hive_3, "").await.unwrap(), "0200-02-10");
    let time = int96("hive_schema", OLD_DAY, 0, &[("writer.time.zone", "UTC")]);
    assert_eq!(site.table("TIMESTAMP", "PARQUET", &time, "").await.unwrap(), "0200-02-10 00:00:00");
    assert_refused(site.one("a", &dates(OLD_DAY, &[]), json!({})).await, &["two calendars"]);
    assert_eq!(site.guess("a", dates(-141_427, &[])).await[1], "1582-10-15");
}

#[tokio::test]
async fn nanoseconds_are_kept_as_text_or_refused() {
    let site = Site::new();
    let nanos = Arc::new(TimestampNanosecondArray::from(vec![111_111_111]));
    for file in [int96("hive_schema", 0, 111_111_111, &[]), parquet(vec![("v", nanos)])] {
        assert_refused(site.one("a", &file, json!({})).await, &["row 1", "`v`", "{v: string}"]);
        let as_text = site.one("a", &file, json!({"columns": "v string"})).await;
        assert_eq!(as_text.unwrap()[1], "1970-01-01 00:00:00.111111111");
        assert!(site.table("TIMESTAMP", "PARQUET", &file, "").await.is_err());
    }
}

fn price(digits: i128, precision: u8, scale: i8) -> Vec<u8> {
    let prices = Decimal128Array::from(vec![digits]).with_precision_and_scale(precision, scale);
    parquet(vec![("v", Arc::new(prices.unwrap()))])
}

#[tokio::test]
async fn files_are_widened_and_never_narrowed() {
    let site = Site::new();
    let small = parquet(vec![("V", Arc::new(Int32Array::from(vec![1])))]);
    let large = parquet(vec![("v", Arc::new(Int64Array::from(vec![5, 9_007_199_254_740_993])))]);
    let float = parquet(vec![("v", Arc::new(Float32Array::from(vec![0.5])))]);
    let text = parquet(vec![("v", Arc::new(StringArray::from(vec!["7"])))]);
    let both =
        async |one: &[u8], other: &[u8], keys| site.upload(&[("1", one), ("2", other)], keys).await;
    assert_eq!(
        both(&small, &large, json!({})).await.unwrap(),
        ["bigint", "1", "5", "9007199254740993"]
    );
    assert_eq!(both(&small, &float, json!({})).await.unwrap(), ["double", "1.0", "0.5"]);
    let prices = both(&price(15, 3, 1), &price(125, 3, 3), json!({})).await;
    assert_eq!(prices.unwrap(), ["decimal(5,3)", "1.500", "0.125"]);
    assert_eq!(both(&small, &text, json!({"columns": "v int"})).await.unwrap(), ["int", "1", "7"]);
    assert_refused(both(&small, &text, json!({})).await, &["is string in", "columns"]);
    assert_refused(both(&float, &large, json!({})).await, &["row 2", "9007199254740993"]);
    assert_refused(
        both(&small, &large, json!({"columns": "v int"})).await,
        &["/2", "row 2", "`v`"],
    );
    assert_refused(
        site.one("a", price(125, 3, 3), json!({"columns": "v decimal(9,2)"})).await,
        &["0.125"],
    );
    let ids = Arc::new(Int32Array::from(vec![1]));
    assert_refused(
        site.one("a", parquet(vec![("t", ids.clone()), ("T", ids)]), json!({})).await,
        &["`T`"],
    );
    let overflowing = from_java::<Int32Type>("m", "int32 v (INT_8)", &[300], &[]);
    assert_refused(site.one("a", overflowing, json!({})).await, &["300"]);
}

#[tokio::test]
async fn a_table_of_another_type_gets_hives_answer_or_a_refusal() {
    let site = Site::new();
    assert_eq!(site.table("STRING", "PARQUET", &price(5200, 5, 2), "").await.unwrap(), "52");
    assert_eq!(site.table("INT", "PARQUET", &price(5200, 5, 2), "").await.unwrap(), "52");
    assert_eq!(
        site.table("DECIMAL(5,1)", "PARQUET", &price(4425, 5, 2), "").await.unwrap(),
        "44.3"
    );
    for ty in ["INT", "DECIMAL(2,1)", "DATE", "ARRAY<INT>"] {
        let refusal = site.table(ty, "PARQUET", &price(4425, 5, 2), "").await.unwrap_err();
        assert!(refusal.contains("row 1: `44.25`"), "{refusal}");
    }
}

/// Replaces the only such run of bytes in a Parquet file's footer.
fn with_footer_changed(file: &[u8], from: &[u8], to: &[u8]) -> Vec<u8> {
    let (rest, tail) = file.split_at(file.len() - 8);
    let start = rest.len() - u32::from_le_bytes(tail[..4].try_into().unwrap()) as usize;
    let found: Vec<_> = memchr::memmem::find_iter(&rest[start..], from).collect();
    let [at] = found[..] else { panic!("{found:?} in {}", rest[start..].escape_ascii()) };
    let footer = [&rest[start..start + at], to, &rest[start + at + from.len()..]].concat();
    [&rest[..start], &footer, &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat()
}

#[tokio::test]
async fn a_footer_that_says_no_rows_is_not_believed() {
    // The total is a field of 64 bits, and the list of row groups follows it.
    let file = with_footer_changed(
        &parquet_of_ids(&[1, 2, 3]),
        b"\x16\x06\x19\x1c\x19",
        b"\x16\0\x19\x1c\x19",
    );
    assert_eq!(Site::new().guess("a", file).await, ["bigint", "1", "2", "3"]);
}

fn varints(values: &[i64], is_signed: bool) -> Vec<u8> {
    let mut bytes = Vec::new();
    for value in values {
        let stored = if is_signed { (value << 1) ^ (value >> 63) } else { *value };
        prost::encoding::encode_varint(stored as u64, &mut bytes);
    }
    bytes
}

fn literals(values: &[i64], is_signed: bool) -> Vec<u8> {
    [vec![(values.len() as u8).wrapping_neg()], varints(values, is_signed)].concat()
}

fn orc(
    kind: OrcKind,
    rows: u64,
    streams: &[Vec<u8>],
    zone: Option<&str>,
    calendar: Option<i32>,
) -> Vec<u8> {
    orc_by(None, kind, rows, streams, zone, calendar)
}

/// One column `v`, as Hive 0.11 wrote it: with no statistics, and no length for them.
fn orc_by(
    writer: Option<u32>,
    kind: OrcKind,
    rows: u64,
    streams: &[Vec<u8>],
    zone: Option<&str>,
    calendar: Option<i32>,
) -> Vec<u8> {
    let stream = |(bytes, kind): (&Vec<u8>, StreamKind)| proto::Stream {
        kind: Some(kind.into()),
        column: Some(1),
        length: Some(bytes.len() as u64),
    };
    let stripe_footer = proto::StripeFooter {
        streams: streams
            .iter()
            .zip([StreamKind::Data, StreamKind::Secondary])
            .map(stream)
            .collect(),
        columns: vec![Default::default(); 2],
        writer_timezone: zone.map(Into::into),
        ..Default::default()
    };
    let stripe = proto::StripeInformation {
        offset: Some(3),
        data_length: Some(streams.concat().len() as u64),
        footer_length: Some(stripe_footer.encoded_len() as u64),
        number_of_rows: Some(rows),
        ..Default::default()
    };
    let ty = |kind: OrcKind| proto::Type { kind: Some(kind.into()), ..Default::default() };
    let root =
        proto::Type { subtypes: vec![1], field_names: vec!["v".into()], ..ty(OrcKind::Struct) };
    let footer = proto::Footer {
        stripes: vec![stripe],
        types: vec![root, ty(kind)],
        calendar,
        writer,
        ..Default::default()
    };
    let postscript = proto::PostScript {
        footer_length: Some(footer.encoded_len() as u64),
        ..Default::default()
    };
    let footers =
        [stripe_footer.encode_to_vec(), footer.encode_to_vec(), postscript.encode_to_vec()];
    [b"ORC".to_vec(), streams.concat(), footers.concat(), vec![postscript.encoded_len() as u8]]
        .concat()
}

#[tokio::test]
async fn an_orc_timestamp_is_what_its_writers_clock_showed() {
    let site = Site::new();
    // Seconds since 2015 began in the zone, and half a second as its digit and its count of zeros.
    for (zone, seconds, nanos, shown) in [
        ("America/Los_Angeles", 2_698_052_400, 0, "2100-07-01 12:00:00"),
        ("PST", 15_678_000, 0, "2015-07-01 12:00:00"),
        ("GMT+08:00", 60, 0, "2015-01-01 00:01:00"),
        ("Asia/Tokyo", -1_420_070_400 + 61, 5 << 3 | 7, "1970-01-01 00:01:00.5"),
        ("US/Pacific", (i64::from(OLD_DAY) - 16_436) * 86_400, 0, "0200-02-11 00:00:00"),
    ] {
        let streams = [literals(&[seconds], true), literals(&[nanos], false)];
        let file = orc(OrcKind::Timestamp, 1, &streams, Some(zone), None);
        assert_eq!(site.guess("a.orc", file).await[1], shown, "{zone}");
    }
    for (calendar, day) in [(None, "0200-02-11"), (Some(2), "0200-02-10")] {
        let file = orc(OrcKind::Date, 1, &[literals(&[OLD_DAY.into()], true)], None, calendar);
        assert_eq!(site.table("DATE", "ORC", &file, "").await.unwrap(), day);
    }
    let by_hive_3 =
        orc_by(Some(0), OrcKind::Date, 1, &[literals(&[OLD_DAY.into()], true)], None, None);
    assert!(site.table("DATE", "ORC", &by_hive_3, "").await.unwrap_err().contains("two calendars"));
}

#[tokio::test]
async fn old_orc_decimals_keep_every_digit() {
    let streams = [varints(&[123_456_789, -5], true), literals(&[8, 0], true)];
    let rows = Site::new().guess("a.orc", orc(OrcKind::Decimal, 2, &streams, None, None)).await;
    assert_eq!(rows, ["decimal(38,8)", "1.23456789", "-5.00000000"]);
}

#[tokio::test]
async fn no_damage_makes_a_reader_panic() {
    let site = Site::new();
    let mut choose = StdRng::seed_from_u64(1);
    let streams = [literals(&[1, 2], true), literals(&[0, 8], false)];
    let timestamps = orc(OrcKind::Timestamp, 2, &streams, Some("UTC"), None);
    for (name, sound) in [
        ("a.orc", timestamps),
        ("a.parquet", int96("m", 1, 0, &[])),
        ("a.parquet", price(1, 20, 2)),
    ] {
        let mut refused = 0;
        for _ in 0..150 {
            let mut file = sound.clone();
            file[choose.random_range(0..sound.len())] = choose.random();
            if let Err(error) = site.one(name, &file, json!({})).await {
                assert_ne!(
                    error.kind,
                    howdah_common::Kind::Internal,
                    "{error:?}: {}",
                    file.escape_ascii()
                );
                refused += 1;
            }
        }
        assert!(refused > 30, "{refused}");
    }
}

#[tokio::test]
async fn a_negative_fraction_of_a_second_in_orc_counts_backwards() {
    // As Arrow stores them: digits, and how many zeros follow.
    for (fraction, shown) in [
        (-5 << 3 | 7, "59.5"),
        (-12_345_670 << 3, "59.98765433"),
        (-1_234_567 << 3 | 1, "59.8765433"),
    ] {
        let streams = [literals(&[-1_420_070_400 - 60], true), literals(&[fraction], false)];
        let file = orc_by(Some(1), OrcKind::Timestamp, 1, &streams, Some("GMT"), None);
        let rows = Site::new().one("a.orc", file, json!({"columns": "v string"})).await;
        assert_eq!(rows.unwrap()[1], format!("1969-12-31 23:58:{shown}"));
    }
}

#[tokio::test]
async fn what_only_the_footer_explains_is_not_lost() {
    let site = Site::new();
    let waits = parquet(vec![("v", Arc::new(arrow::array::DurationSecondArray::from(vec![90])))]);
    assert_refused(site.one("a", &waits, json!({})).await, &["Duration", "{v: bigint}"]);
    assert_eq!(site.one("a", &waits, json!({"columns": "v bigint"})).await.unwrap()[1], "90");
    let pandas =
        [("pandas", r#"{"index_columns": [{"kind": "range", "name": "id", "start": 101}]}"#)];
    let indexed = from_java::<Int32Type>("m", "int32 v", &[5], &pandas);
    assert_refused(site.one("a", indexed, json!({})).await, &["`id`", "reset_index"]);
    let uuid = [vec![0x5a; 16].into()];
    let ids = from_java::<parquet::data_type::FixedLenByteArrayType>(
        "m",
        "fixed_len_byte_array(16) v (UUID)",
        &uuid,
        &[],
    );
    let spelt = site.one("a", ids, json!({"columns": "v string"})).await;
    assert_eq!(spelt.unwrap()[1], "5a5a5a5a-5a5a-5a5a-5a5a-5a5a5a5a5a5a");
    let marked = parquet(vec![("v", Arc::new(StringArray::from(vec!["NA", "1"])))]);
    let rows = site.one("a", marked, json!({"columns": "v int", "nulls": ["NA"]})).await;
    assert_eq!(rows.unwrap(), ["int", "∅", "1"]);
}

#[tokio::test]
async fn a_schema_of_any_depth_is_refused_and_not_followed() {
    let depth = 1_000_000;
    let root = b"\x48\x01r\x15\x02\0";
    let group = b"\x35\0\x18\x01g\x15\x02\0";
    let leaf = b"\x15\x02\x25\0\x18\x01v\0";
    let count = varints(&[depth as i64 + 2], false);
    let footer =
        [b"\x15\x02\x19\xfc", &count[..], root, &group.repeat(depth), leaf, b"\x16\0\x19\x0c\0"]
            .concat();
    let file = [b"PAR1", &footer[..], &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat();
    assert_refused(Site::new().one("a", file, json!({})).await, &["nest over"]);
}

#[tokio::test]
async fn a_footer_with_a_writers_own_field_is_read() {
    // A column's encodings are its field 2. Here a list comes first, as its field 15.
    let sound = from_java::<Int32Type>("m", "int32 v", &[5], &[]);
    let odd =
        with_footer_changed(&sound, b"\x1c\x15\x02\x19", b"\x1c\x15\x02\xe9\x1c\x15\x02\0\x09\x04");
    assert_eq!(Site::new().guess("a", odd).await, ["int", "5"]);
}
