//! Files within archives and folders.

use std::io::Read;

use howdah_common::{Caller, Format, Kind};
use howdah_engine::Tables;
use serde_json::json;

use super::{
    columnar::parquet_of_ids,
    uploads::{Content, assert_refused, dataset},
};
use crate::{StoreTables, formats::sample::zip, tests::Site};

const CSV: &[u8] = b"n,s\n1,a\n";

fn all_of(mut packed: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    packed.read_to_end(&mut bytes).unwrap();
    bytes
}

fn gzip(content: &[u8]) -> Vec<u8> {
    all_of(flate2::read::GzEncoder::new(content, Default::default()))
}

#[tokio::test]
async fn packed_files_are_unpacked_and_cut_ones_refused() {
    let site = Site::new();
    for (name, content) in [
        ("a.csv.gz", gzip(CSV)),
        ("a.csv.gz", [gzip(&CSV[..4]), gzip(&CSV[4..])].concat()),
        ("A.CSV", gzip(CSV)),
        ("a.csv.bz2", all_of(bzip2::read::BzEncoder::new(CSV, Default::default()))),
        ("a.csv.zst", zstd::encode_all(CSV, 0).unwrap()),
        ("a.csv.xz", all_of(liblzma::read::XzEncoder::new(CSV, 1))),
        ("a.zip", zip(&[("x/a.csv", CSV), ("__MACOSX/x/._a.csv", b"\0\x05")])),
        ("a.zip", zip(&[("a.csv.gz", &gzip(CSV))])),
    ] {
        assert_eq!(site.guess(name, &content).await, ["bigint|string", "1|a"], "{name}");
        assert_refused(site.one(name, &content[..content.len() - 5], json!({})).await, &[name]);
    }
    assert_eq!(site.guess("a.gz", gzip(&parquet_of_ids(&[7]))).await, ["bigint", "7"]);
}

#[tokio::test]
async fn a_bomb_is_refused() {
    let megabyte = zstd::encode_all(&[b"x".repeat((1 << 20) - 1), vec![b'\n']].concat()[..], 3);
    let site = Site::new();
    site.put("/bomb/a.txt.zst", megabyte.unwrap().repeat(100_000));
    let data = dataset("/bomb", Format::Auto, vec![]);
    let rows = StoreTables::new(site.store.clone()).read(&Caller::admin("ana"), &data).await;
    let read = futures::TryStreamExt::try_for_each(rows.unwrap().batches, async |_| Ok(())).await;
    assert_eq!(read.unwrap_err().kind, Kind::LimitExceeded);
}

#[tokio::test]
async fn what_is_not_text_is_never_read_as_lines() {
    let site = Site::new();
    let tables = StoreTables::new(site.store.clone());
    for (name, content, cause) in [
        ("a.lzo", &b"\x89LZO\0\r\n\x1a\n"[..], "LZO"),
        ("a.snappy", b"\0\0\0\x05", "Snappy"),
        ("part-0", b"Obj\x01\x04\x16avro.schema\0", "Avro"),
        ("a.csv", b"\xd0\xcf\x11\xe0\xa1\xb1", "Office"),
        ("a.zip", &zip(&[("b.zip", &zip(&[("a.csv", CSV)]))]), "twice"),
    ] {
        assert_refused(site.one(name, content, json!({})).await, &[cause]);
        site.put(&format!("/{cause}/{name}"), content);
        let create = format!("CREATE TEMPORARY EXTERNAL TABLE t (s STRING) LOCATION '/{cause}'");
        assert!(site.error(&format!("{create}; SELECT * FROM t")).await.message.contains(cause));
    }
    assert_refused(site.one("model.bin", b"\x07\0\x01", json!({})).await, &["format: text"]);
    site.put("/zipped/a.zip", zip(&[("a.txt", CSV)]));
    site.put("/typed/part-0", parquet_of_ids(&[1]));
    for (folder, is_refused) in
        [("/zipped", true), ("/typed", true), ("/Avro", true), ("/LZO", false)]
    {
        let checked = tables.check_lines(&Caller::admin("ana"), &folder.parse().unwrap()).await;
        assert_eq!(checked.is_err(), is_refused, "{folder}");
    }
}

#[tokio::test]
async fn folders_named_for_a_value_give_a_column() {
    let site = Site::new();
    let ids = parquet_of_ids(&[1]);
    let files: [(&str, Content); 3] = [
        ("Day=2024-03-02/hour=07/city=a%2Fb/part-0", &ids),
        ("Day=2024-03-03/hour=12/city=__HIVE_DEFAULT_PARTITION__/part-0", &ids),
        ("Day=2024-03-04%2Fhour=13%2Fcity=x%253Ay%2Fpart-0", &ids),
    ];
    let rows = [
        "bigint|date|string|string",
        "1|2024-03-02|07|a/b",
        "1|2024-03-03|12|∅",
        "1|2024-03-04|13|x:y",
    ];
    assert_eq!(site.upload(&files, json!({})).await.unwrap(), rows);
    let typed = site.upload(&files, json!({"columns": "hour int"})).await;
    assert_eq!(typed.unwrap()[1], "1|2024-03-02|7|a/b");
    assert_eq!(site.guess("a.zip", zip(&[("k=5/a.csv", CSV)])).await[1], "1|a|5");
    assert_eq!(site.guess("n=1/a.csv", CSV).await[1], "1|a");
    assert_refused(site.one("n=2/a.csv", CSV, json!({})).await, &["`n` is `1`", "`2`"]);
    assert_refused(
        site.upload(&[("a/x.csv", CSV), ("b/x", &ids)], json!({})).await,
        &["one format"],
    );
}

#[tokio::test]
async fn a_table_with_a_log_is_refused_from_any_of_its_folders() {
    for (log, data, kind) in [
        ("_delta_log/0.json", "day=1", "Delta"),
        (".hoodie/hoodie.properties", "day=1", "Hudi"),
        ("metadata/v1.metadata.json", "data", "Iceberg"),
        ("base_0000002/000000_0", "delta_0000001_0000001_0000", "transactional"),
    ] {
        let site = Site::new();
        site.put(&format!("/t/{log}"), "{}");
        site.put(&format!("/t/{data}/part-0"), parquet_of_ids(&[1]));
        for folder in ["/t".to_owned(), format!("/t/{data}")] {
            let data = dataset(&folder, Format::Auto, vec![]);
            let read =
                StoreTables::new(site.store.clone()).read(&Caller::admin("ana"), &data).await;
            assert!(read.err().unwrap().message.contains(kind), "{folder}");
            let create = format!(
                "CREATE TEMPORARY EXTERNAL TABLE t (id BIGINT) STORED AS PARQUET \
                 LOCATION '{folder}'"
            );
            assert!(site.error(&format!("{create}; SELECT * FROM t")).await.message.contains(kind));
        }
    }
}

#[tokio::test]
async fn no_member_of_a_zip_hides_another() {
    let mut archive = zip(&[("a.csv", CSV), ("b.csv", CSV)]);
    let names: Vec<_> = memchr::memmem::find_iter(&archive, b"b.csv").collect();
    names.into_iter().for_each(|at| archive[at] = b'a');
    assert_refused(Site::new().one("a.zip", archive, json!({})).await, &["one name"]);
}

#[tokio::test]
async fn a_result_in_a_clusters_codec_is_left_to_the_cluster() {
    let site = Site::new();
    let tables = StoreTables::new(site.store.clone());
    let ana = Caller::admin("ana");
    site.put("/out/part-0.snappy", b"\0\0\0\x05");
    for data in [
        dataset("/out", Format::Text, vec![]),
        dataset("/out", Format::Tsv, super::uploads::declared("n int")),
    ] {
        assert_eq!(tables.format_for_hive(&ana, &data).await, Ok(Some(data.format)));
        tables.write_lines(&ana, &data, &"/lines".parse().unwrap()).await.unwrap();
        assert!(!site.file("/lines").exists());
        assert!(site.rows_of(&data).await.unwrap_err().message.contains("Snappy"));
    }
    site.put("/kept/a.bin", parquet_of_ids(&[1]));
    let kept = dataset("/kept", Format::Text, vec![]);
    assert!(tables.write_lines(&ana, &kept, &"/lines".parse().unwrap()).await.is_err());
}
