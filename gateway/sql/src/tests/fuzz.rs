//! Mutated statements through the parser, and mutated CSV files through sniffing and reading.

use futures::TryStreamExt;
use howdah_common::{Dataset, Error, Format, ImportOptions, Kind, Result};
use howdah_fuzz::{Fuzz, hiveql};

use super::site::Site;
use crate::{
    import::OpenedDataset,
    storage::CallerStore,
    syntax::{parse_statement, parse_stored_view, parse_type},
};

/// As the engine's threads have.
const STACK_BYTES: usize = 128 << 20;

#[test]
fn statements() {
    Fuzz::new(hiveql::samples(), hiveql::DICTIONARY).stack_bytes(STACK_BYTES).text(|script| {
        for statement in howdah_hiveql::split(script).unwrap_or_default() {
            if let Err(error) = parse_statement(&statement.text, statement.line) {
                assert_is_refusal(&error);
            }
        }
        let _ = parse_stored_view(script);
    });
}

#[test]
fn types() {
    let samples = ["int", "decimal(10,2)", "array<struct<a:varchar(5),`b c`:map<string,date>>>"];
    Fuzz::new(samples, hiveql::DICTIONARY).text(|text| {
        if let Err(error) = parse_type(text) {
            assert_is_refusal(&error);
        }
    });
}

const CSV_SAMPLES: &[&str] = &[
    include_str!("../../../../examples/flights/data/airlines.csv"),
    "id,name,price,day\n1,\"Lee, \"\"Al\"\"\",1.50,2024-03-02\n2,\"two\nlines\",-3,2024-03-03\n",
    "\u{feff}sep=;\r\nTag;Betrag;Ja\r\n31.12.2024;1.234,50;true\r\n01.01.2025;7,00;false\r\n",
    "a\tb\tat\n007\tNULL\t2024-03-02 10:00:00.123\n8\t5\" disk\t2024-03-02 11:00:00\n",
    "Sales report\n\nshop|total|when\nx|1e3|3/14/2024\ny|N/A|12/1/2024\n",
    "'a','b'\n'it''s','2024-03-02T10:00:00+01:00'\n'','2024-03-02T10:00:00Z'\n",
];

#[rustfmt::skip]
const CSV_DICTIONARY: &[&str] = &[
    ",", ";", "\t", "|", "\"", "\"\"", "'", "\\", " ", "\n", "\r", "\r\n", "\"…\"",
    "'…'", "(…)", "sep=",
    "c№,", "a,", "№,№\n", "9", "0", ".", ",000", "-", "e", "%", "$", "NULL", "\\N", "NaN", "=", "#",
    "0000-00-00", "9999-12-31 23:59:60", "29/02/2023", "24:00", "+14:00", " PM", "Mar",
];

#[test]
fn csv_files() {
    let site = Site::new();
    let job = site.job("");
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let files = CallerStore { store: job.store, caller: job.caller };
    Fuzz::new(CSV_SAMPLES.iter().copied(), CSV_DICTIONARY).cases(200).bytes(|content| {
        site.put("/in/data.csv", content);
        match runtime.block_on(count_rows(&files)) {
            Ok(rows) => assert!(rows <= content.split(|byte| b"\r\n".contains(byte)).count()),
            Err(error) => assert_is_refusal(&error),
        }
    });
}

async fn count_rows(files: &CallerStore) -> Result<usize> {
    let data = Dataset { path: "/in".parse()?, format: Format::Auto, columns: Vec::new() };
    let source = OpenedDataset::import(files, &data, &ImportOptions::default()).await?;
    let batches: Vec<_> = source.batches(files).try_collect().await?;
    Ok(batches.iter().map(|batch| batch.num_rows()).sum())
}

fn assert_is_refusal(error: &Error) {
    assert_ne!(error.kind, Kind::Internal, "{error:?}");
    // What `decoding` makes of a panic.
    assert!(!error.message.ends_with("it is damaged"), "{error:?}");
}
