//! The `file` sink: in the local store, in HDFS, and in a folder of the scheduler's machine.

use std::{fs, io::Read};

use howdah_common::{Dataset, Format, Kind, Role, StorePath};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::rig::{Place, RUNTIME, Rig, Site, Subject, connection, hadoop_settings};
use crate::harness::Sandbox;

pub enum File {
    Store,
    Hdfs,
    Folder,
}

impl Subject for File {
    fn settings(&self, sandbox: &Sandbox) -> String {
        match self {
            Self::Store => String::new(),
            Self::Hdfs => hadoop_settings(),
            // The store's own folder, so that one reader serves all three.
            Self::Folder => {
                connection("file", &format!("file://{}", sandbox.path("home/files").display()))
            }
        }
    }

    fn entry(&self, site: &Site) -> String {
        format!("{{file: {{name: {}, path: {}}}}}", site.name, planted(site, Place::InTheWay))
    }

    fn read(&self, site: &Site) -> Vec<String> {
        let text = String::from_utf8(site.get(&planted(site, Place::InTheWay))).unwrap();
        text.lines().map(String::from).collect()
    }

    fn copies(&self, site: &Site) -> usize {
        site.versions_in(&site.path("out/.howdah/rows.jsonl"))
    }

    fn wreck(&self, site: &Site) {
        site.sandbox.ok(&["fs", "rm", planted(site, Place::InTheWay).as_str()]);
    }

    fn plant(&self, site: &Site, place: Place) -> bool {
        site.put(&planted(site, place), "theirs");
        true
    }

    fn uproot(&self, site: &Site, place: Place) -> bool {
        site.take(&planted(site, place), "theirs")
    }
}

fn planted(site: &Site, place: Place) -> StorePath {
    site.path(if place == Place::Beside { "out/rows.jsonl.v1" } else { "out/rows.jsonl" })
}

#[test]
fn every_format_and_compression_is_read_by_its_usual_library() {
    let site = Site::new(|sandbox| {
        format!("[connections.disk]\nurl = 'file://{}'", sandbox.path("exports").display())
    });
    let names = ["a.csv", "a.tsv.gz", "a.jsonl.zst", "a.parquet"];
    let sinks = (0..).zip(names).map(|(at, name)| {
        format!("{{file: {{name: f{at}, path: '/new folder/{name}', connection: disk}}}},")
    });
    site.write_pipeline("", &sinks.collect::<String>(), "");
    site.put_keys(1, [Some(5), None]);
    site.run(1, &[]).expect_code(0);

    let open = |name| fs::File::open(site.sandbox.path("exports/new folder").join(name)).unwrap();
    let text = |reader: &mut dyn Read| std::io::read_to_string(reader).unwrap();
    assert_eq!(text(&mut open("a.csv")), "id,n\n5,1\n,1\n");
    assert_eq!(text(&mut flate2::read::GzDecoder::new(open("a.tsv.gz"))), "id\tn\n5\t1\n\t1\n");
    assert_eq!(
        text(&mut zstd::Decoder::new(open("a.jsonl.zst")).unwrap()),
        "{\"id\":5,\"n\":1}\n{\"id\":null,\"n\":1}\n"
    );
    let batches = ParquetRecordBatchReaderBuilder::try_new(open("a.parquet")).unwrap().build();
    let batch = batches.unwrap().next().unwrap().unwrap();
    assert_eq!((batch.num_rows(), batch["id"].null_count()), (2, 1));
}

#[test]
fn the_store_and_a_local_folder_get_the_same_bytes() {
    let mut site = Site::new(|sandbox| {
        format!("[connections.disk]\nurl = 'file://{}'", sandbox.path("exports").display())
    });
    let names = ["a.csv", "a.tsv.gz", "a.jsonl.zst", "a.parquet"];
    let mut sinks = String::new();
    for (at, name) in names.iter().enumerate() {
        sinks += &format!("{{file: {{name: s{at}, path: '/new folder/{name}'}}}},");
        sinks += &format!("{{file: {{name: d{at}, path: /{name}, connection: disk}}}},");
    }
    site.write_pipeline("", &sinks, "");
    site.size = 7000;
    site.publish(1);
    for name in names {
        let read = |folder| fs::read(site.sandbox.path(folder).join(name)).unwrap();
        assert!(read("home/files/new folder") == read("exports"), "{name} differs");
    }
}

#[test]
fn an_export_takes_the_roles_to_read_and_to_write() {
    let site = Site::new(|_| String::new());
    site.put_keys(1, [Some(5)]);
    let data = Dataset { path: site.path("in/1"), format: Format::Auto, columns: Vec::new() };
    let encoding = serde_json::from_str(r#"{"format": "csv", "compression": "none"}"#).unwrap();
    let target = site.path("out.csv");
    let export = |roles: &[Role]| {
        let gateway = site.gateway().limited_to(&roles.iter().copied().collect());
        RUNTIME.block_on(gateway.export(&data, &encoding, &target, |_| {}))
    };
    for role in [Role::Read, Role::Write] {
        assert_eq!(export(&[role]).unwrap_err().kind, Kind::PermissionDenied);
    }
    assert_eq!(site.get(&target), b"");
    assert_eq!(export(&[Role::Read, Role::Write]), Ok(1));
    assert_eq!(site.get(&target), b"id,n\n5,1\n");
}

#[test]
fn an_export_replaces_no_file_and_leaves_none_that_reads_wrongly() {
    let site = Site::new(|_| String::new());
    // A lone NULL makes an empty line, which readers skip.
    site.put(&site.path("in/rows.jsonl"), "{\"a\":null}\n{\"a\":\"x\"}\n");
    site.put(&site.path("good.csv"), "good");
    let data = Dataset { path: site.path("in"), format: Format::Auto, columns: Vec::new() };
    let encoding = serde_json::from_str(r#"{"format": "csv", "compression": "none"}"#).unwrap();
    let gateway = site.gateway();
    let export =
        |name| RUNTIME.block_on(gateway.export(&data, &encoding, &site.path(name), |_| {}));

    assert_eq!(export("good.csv").unwrap_err().kind, Kind::AlreadyExists);
    assert_eq!(site.get(&site.path("good.csv")), b"good");
    assert!(export("new.csv").unwrap_err().message.contains("readers would get 1"));
    assert_eq!(RUNTIME.block_on(gateway.find_file(&site.path("new.csv"))), Ok(None));
}

#[test]
fn a_file_larger_than_any_message_streams_to_the_store() {
    const ROWS: usize = 80;
    let Rig { site, .. } = Rig::new(File::Store);
    let line = "x".repeat(1 << 20) + "\n";
    site.sandbox.write(&format!("home/files{}", site.path("in/big/rows.txt")), line.repeat(ROWS));
    site.run("big", &[]).expect_code(0);
    let published = site.sandbox.path(&format!("home/files{}", planted(&site, Place::InTheWay)));
    let expected = ROWS * (line.len() + r#"{"line":""}"#.len());
    assert_eq!(published.metadata().unwrap().len(), expected as u64);
}
