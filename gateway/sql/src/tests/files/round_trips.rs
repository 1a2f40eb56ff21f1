//! Seeded properties: a table comes back from a file or a mapper as it went in, or is refused.

use arrow::array::RecordBatch;
use futures::TryStreamExt;
use howdah_common::{Caller, Dataset, Format, Result};
use howdah_engine::Tables;
use proptest::prelude::*;
use serde_json::json;

use super::uploads::{dataset, declared};
use crate::{
    StoreTables,
    import::{Spelling, exact::from_text},
    storage::{batch, recast},
    tests::Site,
    types::{ColumnList, Type, schema_of, to_declared},
    value::{Builder, Value},
};

const AWKWARD_TEXT: &str =
    r#"(NA|\\N|007|1\.10|null|ORC|[a-b,;'"\\tn \t\r\n␉␊␛é\u{feff}\u{1}\[{]{1,6})"#;

fn values_of(ty: &Type) -> BoxedStrategy<Value<'static>> {
    let value = match ty {
        Type::Boolean => any::<bool>().prop_map(Value::from).boxed(),
        Type::Int => any::<i32>().prop_map(Value::from).boxed(),
        Type::BigInt => any::<i64>().prop_map(Value::from).boxed(),
        Type::Float => any::<f32>().prop_map(Value::Float).boxed(),
        Type::Double => any::<f64>().prop_map(Value::from).boxed(),
        Type::Decimal(..) => {
            (-10i128.pow(38) + 1..10i128.pow(38)).prop_map(|it| Value::Decimal(it, 9)).boxed()
        }
        Type::Date => (-719_162..2_932_897).prop_map(Value::Date).boxed(),
        Type::Timestamp => {
            (-62_135_596_800_000_000..253_402_300_800_000_000i64).prop_map(Value::Timestamp).boxed()
        }
        Type::Binary => prop::collection::vec(any::<u8>(), 0..5).prop_map(Value::from).boxed(),
        Type::Array(item) => {
            prop::collection::vec(values_of(item), 0..3).prop_map(Value::Array).boxed()
        }
        Type::Map(_, value) => prop::collection::btree_map(AWKWARD_TEXT, values_of(value), 0..3)
            .prop_map(|map| {
                Value::Map(map.into_iter().map(|(key, value)| (key.into(), value)).collect())
            })
            .boxed(),
        Type::Struct(fields) => {
            values_of(&fields[0].1).prop_map(|it| Value::Struct(vec![("f", it)])).boxed()
        }
        _ => AWKWARD_TEXT.prop_map(Value::from).boxed(),
    };
    prop_oneof![1 => Just(Value::Null), 5 => value].boxed()
}

fn scalar_types() -> impl Strategy<Value = Type> + Clone {
    use Type::*;
    prop::sample::select(vec![
        Boolean,
        Int,
        BigInt,
        Float,
        Double,
        Decimal(38, 9),
        Date,
        Timestamp,
        String,
        String,
    ])
}

fn scalar_or_array_types() -> impl Strategy<Value = Type> {
    scalar_types().prop_recursive(1, 2, 1, |it| it.prop_map(Type::array))
}

fn all_types() -> impl Strategy<Value = Type> {
    prop_oneof![5 => scalar_types(), 1 => Just(Type::Binary)].prop_recursive(2, 4, 2, |inner| {
        prop_oneof![
            inner.clone().prop_map(Type::array),
            inner.clone().prop_map(|ty| Type::map(Type::String, ty)),
            inner.prop_map(|ty| Type::Struct(vec![("f".into(), ty)])),
        ]
    })
}

#[derive(Debug)]
struct Table {
    columns: ColumnList,
    rows: RecordBatch,
}

/// It starts with an id, as a table does whose rows can be told from blank ones.
fn tables(types: impl Strategy<Value = Type>) -> impl Strategy<Value = Table> {
    let column = types.prop_flat_map(|ty| (prop::collection::vec(values_of(&ty), 6), Just(ty)));
    prop::collection::vec(column, 1..4).prop_map(|mut drawn| {
        drawn.insert(0, ((0..6).map(Value::from).collect::<Vec<Value>>(), Type::Int));
        let array = |(values, ty): &(Vec<Value>, Type)| {
            let mut builder = Builder::new(ty, 6);
            values.iter().for_each(|value| builder.push(value));
            builder.finish(ty).unwrap()
        };
        let columns: ColumnList =
            drawn.iter().zip(0..).map(|((_, ty), at)| (format!("c{at}"), ty.clone())).collect();
        let rows =
            batch(&schema_of(&columns, Type::arrow), drawn.iter().map(array).collect(), 6).unwrap();
        Table { rows: recast(&rows, &schema_of(&columns, Type::public_arrow)).unwrap(), columns }
    })
}

impl Site {
    pub(super) async fn rows_of(&self, data: &Dataset) -> Result<RecordBatch> {
        let rows = StoreTables::new(self.store.clone()).read(&Caller::admin("ana"), data).await?;
        let batches: Vec<_> = rows.batches.try_collect().await?;
        Ok(arrow::compute::concat_batches(&rows.schema, &batches).unwrap())
    }

    async fn uploaded(&self, name: &str, content: &[u8], table: &Table) -> Result<RecordBatch> {
        let columns: Vec<_> =
            table.columns.iter().map(|(name, ty)| format!("{name} {ty}")).collect();
        let job = self.import_job(&[(name, content)], json!({"columns": columns.join(", ")}));
        self.rows_of(&self.result(&job).await?.data.unwrap()).await
    }
}

impl Table {
    fn as_parquet(&self) -> Vec<u8> {
        let names = self.columns.iter().map(|(name, _)| name.as_str());
        super::columnar::parquet(names.zip(self.rows.columns().iter().cloned()).collect())
    }
}

fn run<T>(work: impl AsyncFnOnce(Site) -> T) -> T {
    tokio::runtime::Runtime::new().unwrap().block_on(work(Site::new()))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100,
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn a_table_passes_through_a_mapper_unchanged(table in tables(all_types())) {
        let back = run(async |site| {
            site.put("/in/part-0", table.as_parquet());
            let tables = StoreTables::new(site.store.clone());
            let lines = "/lines".parse().unwrap();
            let data = dataset("/in", Format::Auto, vec![]);
            tables.write_lines(&Caller::admin("ana"), &data, &lines).await?;
            site.rows_of(&dataset("/lines", Format::Tsv, to_declared(&table.columns))).await
        });
        prop_assert_eq!(back, Ok(table.rows));
    }

    #[test]
    fn parquet_reads_back(table in tables(all_types())) {
        let back = run(async |site| site.uploaded("a", &table.as_parquet(), &table).await);
        prop_assert_eq!(back, Ok(table.rows));
    }

    #[test]
    fn json_reads_back(table in tables(scalar_or_array_types())) {
        let mut writer = arrow::json::WriterBuilder::new()
            .with_explicit_nulls(true)
            .build::<_, arrow::json::writer::JsonArray>(Vec::new());
        writer.write(&table.rows).and_then(|()| writer.finish()).unwrap();
        let content = writer.into_inner();
        let back = run(async |site| site.uploaded("a.json", &content, &table).await);
        prop_assert_eq!(back, Ok(table.rows));
    }

    #[test]
    fn delimited_text_reads_back_or_is_refused(table in tables(scalar_types()), is_tsv: bool) {
        let mut content = Vec::new();
        let name = if is_tsv { "a.tsv" } else { "a.csv" };
        let delimiter = if is_tsv { b'\t' } else { b',' };
        let writer = arrow::csv::WriterBuilder::new().with_delimiter(delimiter);
        writer.build(&mut content).write(&table.rows).unwrap();
        // The one text that such a file cannot tell from NULL.
        prop_assume!(!content.windows(2).any(|pair| pair == b"\\N"));
        match run(async |site| site.uploaded(name, &content, &table).await) {
            Ok(back) => prop_assert_eq!(back, table.rows),
            Err(doubt) => {
                prop_assert!(is_tsv && doubt.hint.as_ref().unwrap().contains("quote"), "{doubt:?}")
            }
        }
    }

    #[test]
    fn a_number_fits_a_decimal_only_if_no_digit_is_lost(
        digits in -99_999..99_999i128,
        exponent in -8..8i32,
    ) {
        let hundredths = match exponent + 2 {
            shift @ 0.. => Some(digits * 10i128.pow(shift as u32)),
            shift => Some(10i128.pow(-shift as u32))
                .filter(|unit| digits % unit == 0)
                .map(|unit| digits / unit),
        };
        let expected =
            hundredths.filter(|it| it.abs() < 1_000_000_000).map(|it| Value::Decimal(it, 2));
        let text = format!("{digits}.0e{exponent}");
        let fitted = from_text(&text, &Type::Decimal(9, 2), &Spelling::default());
        prop_assert_eq!(fitted.ok(), expected);
    }
}

#[tokio::test]
async fn a_programs_own_lines_are_read_exactly_or_refused() {
    let site = Site::new();
    let tables = StoreTables::new(site.store.clone());
    let output = |lines: &str| {
        let folder = format!("/out/{}", uuid::Uuid::new_v4());
        site.put(&format!("{folder}/part-0"), lines);
        dataset(&folder, Format::Tsv, declared("s string, n int, a array<int>"))
    };
    for (line, row, is_same_in_hive) in [
        ("C:\\temp\\new\t7\t1\x022\t", "C:\\temp\\new 7 [1,2]", true),
        ("\t\t\\N", " NULL NULL", true),
        ("a␉b\t7\t\\N", "a\tb 7 NULL", false),
        ("a\t1e3\t\\N", "a 1000 NULL", false),
    ] {
        let data = output(line);
        let cells = tables.to_text(&site.rows_of(&data).await.unwrap()).unwrap().remove(0);
        assert_eq!(
            cells.iter().map(|it| it.as_deref().unwrap_or("NULL")).collect::<Vec<_>>().join(" "),
            row
        );
        let in_place = tables.format_for_hive(&Caller::admin("ana"), &data).await.unwrap();
        assert_eq!(in_place.is_some(), is_same_in_hive, "{line}");
    }
    for line in ["a\t12.7\t[]", "a\tseven\t[]", "a\t7", "a\t7\t[]\tmore", "a\t7\t1\x02x"] {
        let error = site.rows_of(&output(&format!("a\t1\t[]\n{line}\n"))).await.unwrap_err();
        assert!(error.message.contains("part-0: line 2"), "{error:?}");
    }
}
