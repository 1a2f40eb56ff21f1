//! What every listed format does, shown on the sample that its own module gives.

use std::io::Read;

use futures::TryStreamExt;
use howdah_common::{Caller, Format, ImportOptions, Kind, Result};
use serde_json::json;

use super::uploads::dataset;
use crate::{
    formats::{row_format, sample::SampleFile},
    import::OpenedDataset,
    storage::{CallerStore, SerdeProperties, StorageKind, StoredLayout, TableFormat},
    tables::to_text,
    tests::Site,
};

fn samples() -> impl Iterator<Item = (Format, SampleFile)> {
    Format::LISTED.iter().map(|&format| (format, row_format(format).sample()))
}

fn name_for(format: Format) -> String {
    format!("a.{}", format.facts().suffixes[0])
}

async fn open(site: &Site, name: &str, content: &[u8]) -> Result<(CallerStore, OpenedDataset)> {
    let folder = format!("/in/{}", uuid::Uuid::new_v4());
    site.put(&format!("{folder}/{name}"), content);
    let files = CallerStore { store: site.store.clone(), caller: Caller::admin("ana") };
    let data = dataset(&folder, Format::Auto, Vec::new());
    let source = OpenedDataset::import(&files, &data, &ImportOptions::default()).await?;
    Ok((files, source))
}

async fn read(
    files: &CallerStore,
    source: &OpenedDataset,
    wanted: &[usize],
    piece_bytes: u64,
) -> Result<Vec<String>> {
    let reader = source.layout.reader(files, wanted.to_vec());
    let mut rows = Vec::new();
    for piece in source.files.iter().flat_map(|file| source.layout.pieces(file, piece_bytes)) {
        let mut batches = reader.clone().read(piece);
        while let Some(batch) = batches.try_next().await? {
            for row in to_text(&batch)? {
                let cells: Vec<_> = row.iter().map(|cell| cell.as_deref().unwrap_or("∅")).collect();
                rows.push(cells.join("|"));
            }
        }
    }
    Ok(rows)
}

async fn read_all(files: &CallerStore, source: &OpenedDataset) -> Result<Vec<String>> {
    let all: Vec<_> = (0..source.layout.columns.len()).collect();
    read(files, source, &all, u32::MAX.into()).await
}

#[tokio::test]
async fn a_file_is_known_by_each_suffix_and_by_its_magic_bytes() {
    let site = Site::new();
    for (format, sample) in samples() {
        let facts = format.facts();
        assert!(sample.content.starts_with(facts.magic), "{format}");
        let suffixes = facts.suffixes.iter().chain(facts.rare_suffixes);
        let mut names: Vec<_> = suffixes.map(|suffix| format!("a.{suffix}")).collect();
        if !facts.magic.is_empty() {
            names.extend(["part-0".into(), "misnamed.csv".into()]);
        }
        for name in names {
            let (files, source) = open(&site, &name, &sample.content).await.unwrap();
            assert_eq!(source.format, format, "{name}");
            let columns = source.layout.columns.iter().map(|(name, ty)| format!("{name} {ty}"));
            assert_eq!(columns.collect::<Vec<_>>(), sample.columns, "{name}");
            assert_eq!(read_all(&files, &source).await.unwrap(), sample.rows, "{name}");
        }
    }
}

#[tokio::test]
async fn a_file_may_be_packed_and_take_a_column_from_its_folder() {
    let site = Site::new();
    for (format, sample) in samples() {
        let mut packed = Vec::new();
        let mut packer = flate2::read::GzEncoder::new(&sample.content[..], Default::default());
        packer.read_to_end(&mut packed).unwrap();
        let name = format!("day=7/{}.gz", name_for(format));
        let (files, source) = open(&site, &name, &packed).await.unwrap();
        let expected: Vec<_> = sample.rows.iter().map(|row| format!("{row}|7")).collect();
        assert_eq!(read_all(&files, &source).await.unwrap(), expected, "{format}");
    }
}

#[tokio::test]
async fn any_columns_of_any_pieces_give_each_row_once() {
    let site = Site::new();
    for (format, sample) in samples() {
        let (files, source) = open(&site, &name_for(format), &sample.content).await.unwrap();
        let last = sample.columns.len() - 1;
        for wanted in [Vec::new(), vec![last], (0..=last).rev().collect()] {
            let pick = |row: &&str| {
                let cells: Vec<_> = row.split('|').collect();
                wanted.iter().map(|at| cells[*at]).collect::<Vec<_>>().join("|")
            };
            let expected: Vec<_> = sample.rows.iter().map(pick).collect();
            for piece_bytes in [3, 64] {
                let rows = read(&files, &source, &wanted, piece_bytes).await.unwrap();
                assert_eq!(rows, expected, "{format}, {wanted:?}, {piece_bytes}");
            }
        }
    }
}

#[tokio::test]
async fn a_file_that_is_cut_short_is_the_files_fault() {
    let site = Site::new();
    for (format, sample) in samples() {
        let length = sample.content.len();
        for end in (1..length).step_by(length.div_ceil(40)) {
            let outcome = match open(&site, &name_for(format), &sample.content[..end]).await {
                Ok((files, source)) => read_all(&files, &source).await,
                Err(error) => Err(error),
            };
            match outcome {
                Ok(rows) => assert!(rows.len() <= sample.rows.len(), "{format}: {rows:?}"),
                Err(error) => assert_ne!(error.kind, Kind::Internal, "{format}: {error:?}"),
            }
        }
    }
}

#[tokio::test]
async fn only_a_format_with_sheets_takes_that_option() {
    let site = Site::new();
    for (format, sample) in samples() {
        let outcome = site.one(&name_for(format), &sample.content, json!({"sheet": "Sheet"})).await;
        assert_eq!(outcome.is_ok(), row_format(format).has_sheets(), "{format}: {outcome:?}");
    }
}

/// Each kind, as a table has it that sets no properties.
fn storages() -> Vec<(Format, &'static StorageKind, TableFormat)> {
    let mut storages = Vec::new();
    for &format in Format::LISTED {
        for kind in row_format(format).storage_kinds() {
            let storage = (kind.from_properties)(&SerdeProperties::new()).unwrap();
            storages.push((format, kind, TableFormat::new(format, kind, storage)));
        }
    }
    storages
}

#[test]
fn each_name_of_a_storage_finds_it() {
    for (_, kind, storage) in storages() {
        for name in kind.stored_as {
            assert_eq!(TableFormat::stored_as(name).unwrap(), storage);
        }
        let class = format!("{}{}", kind.serde_package.unwrap_or("any."), kind.serde);
        assert_eq!(TableFormat::with_serde(&class, &SerdeProperties::new()).unwrap(), storage);
        let unknown = SerdeProperties::from([("no.such.key".into(), "1".into())]);
        assert_eq!(TableFormat::with_serde(&class, &unknown).unwrap_err().kind, Kind::Unsupported);
        assert_eq!(serde_json::from_value::<TableFormat>(json!(storage)).unwrap(), storage);
    }
}

#[tokio::test]
async fn a_table_gives_back_what_was_inserted_or_loaded() {
    for (format, kind, storage) in storages() {
        let site = Site::new();
        let clause = storage.clause();
        site.run(&format!("CREATE TABLE t (id BIGINT, name STRING) {clause}")).await;
        assert!(site.run("SHOW CREATE TABLE t").await.join("\n").contains(&clause), "{clause}");
        let insert = "INSERT INTO t VALUES (1, 'ant'), (3, 'čáp')";
        let layout = StoredLayout::new(storage, Vec::new());
        if layout.check_writable().is_ok() {
            site.run(insert).await;
        } else {
            assert_eq!(site.error(insert).await.kind, Kind::Unsupported);
            assert!(layout.encoder().is_err(), "{}", kind.key);
            site.put("/in/part-0", row_format(format).sample().content);
            site.run("LOAD DATA INPATH '/in/part-0' INTO TABLE t").await;
        }
        let rows = site.run("SELECT id, name FROM t WHERE name IS NOT NULL").await;
        assert_eq!(rows, ["1 ant", "3 čáp"], "{}", kind.key);
    }
}

#[test]
fn the_catalog_spells_storages_as_it_always_has() {
    for stored in [
        r#"{"delimited":{"separators":[9,2,3,4,5,6,7,8],"escape":92,"null":"NA"}}"#,
        r#"{"quoted":{"separator":";","quote":"'","escape":"\""}}"#,
        r#""jsonl""#,
        r#""parquet""#,
        r#""orc""#,
    ] {
        let storage: TableFormat = serde_json::from_str(stored).unwrap();
        assert_eq!(serde_json::to_string(&storage).unwrap(), stored);
    }
    for unknown in [r#""tape""#, r#""delimited""#, "{}", "1"] {
        assert!(serde_json::from_str::<TableFormat>(unknown).is_err(), "{unknown}");
    }
}
