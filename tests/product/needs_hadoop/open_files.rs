//! Files that another program has flushed, and keeps open.

use hdfs_native::{ClientBuilder, WriteOptions, file::FileWriter};

use super::site::Site;
use crate::needs_mounts::scene::SiteScene;

/// The NameNode hears of the first flush alone.
async fn flush_twice(it: &SiteScene, path: &str, first: &[u8], second: &str) -> FileWriter {
    howdah_net::use_ring();
    let builder = ClientBuilder::new().with_config_dir(Site::shared().conf).with_user("alice");
    let client = builder.build().unwrap();
    let mut writer = client.create(&it.filled(path), WriteOptions::default()).await.unwrap();
    writer.write_bytes(first.to_vec().into()).await.unwrap();
    writer.hsync().await.unwrap();
    // The library tells the NameNode of each sync, so this waits for a full packet instead.
    writer.write_bytes(second.to_owned().into()).await.unwrap();
    let flushed = (first.len() + second.len()) as u64;
    let gateway = it.client("alice");
    while gateway.read_file(&it.path(path), flushed - 1, 1).await.unwrap().is_empty() {
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }
    assert_eq!(gateway.file_status(&it.path(path)).await.unwrap().length, first.len() as u64);
    writer
}

/// Rows that fill one of the library's packets.
fn packet_of_rows() -> (String, usize) {
    let count = 126 * 512 / 8;
    ((0..count).map(|number| format!("{number:07}\n")).collect(), count)
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the test cluster"]
async fn engines_and_sinks_get_every_flushed_row() {
    let it = SiteScene::new(&[]).await;
    let (rows, count) = packet_of_rows();
    let first = format!("n\n{}", "1\n".repeat(255));
    let _writer = flush_twice(&it, "/tmp/ID/live/a.csv", first.as_bytes(), &rows).await;
    // So many that the folder is first asked about as a whole.
    for closed in 0..8 {
        it.put(&format!("/tmp/ID/live/b{closed}.csv"), "n\n").await;
    }
    let pipeline = "name: p
steps:
  - {name: lines, engine: embedded, output: /tmp/ID/lines, mapreduce: {input: /tmp/ID/live, mapper: cat}}
  - {name: serve, publish: {data: /tmp/ID/live, to: [file: {name: f, path: /tmp/ID/all.csv}]}}";
    it.sandbox.write("p.yaml", it.filled(pipeline));
    it.ok(&["run", "p.yaml"]);
    assert_eq!(it.ok(&["fs", "cat", "/tmp/ID/lines/part-*"]).lines().count(), 256 + count + 8);
    assert_eq!(it.ok(&["fs", "cat", "/tmp/ID/all.csv"]).lines().count(), 256 + count);
    let query = "CREATE TEMPORARY EXTERNAL TABLE t (n INT) LOCATION '/tmp/ID/live';
                 SELECT count(n) FROM t";
    assert_eq!(it.ok(&["sql", "-e", query]), format!("{}\n", 255 + count));
    it.client("alice").delete(&it.path("/tmp/ID"), true).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the test cluster"]
async fn a_large_file_is_fetched_and_its_tail_shown() {
    let it = SiteScene::new(&[]).await;
    let (rows, _) = packet_of_rows();
    let first = vec![b'a'; 64 << 20];
    let _writer = flush_twice(&it, "/tmp/ID/log", &first, &rows).await;
    assert_eq!(it.ok(&["fs", "tail", "/tmp/ID/log"]), rows[rows.len() - 1024..]);
    it.ok(&["fs", "get", "/tmp/ID/log", "log"]);
    assert!(it.sandbox.read("log").as_bytes() == [&first, rows.as_bytes()].concat());
    it.client("alice").delete(&it.path("/tmp/ID"), true).await.unwrap();
}
