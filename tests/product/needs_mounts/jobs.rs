//! Jobs and pipelines whose work, outputs and tables lie in different mounts and zones.

use super::scene::{SiteScene, VIEW};
use crate::{
    harness::{Sandbox, required, wait_for},
    sql::sorted_lines,
};

const PLACES: &str =
    "[scheduler]\nwork_dir = '/data/ID/work'\n[sql]\nwarehouse = '/vault/ID/tables'\n";

const PIPELINE: &str = "name: p
steps:
  - {name: lines, upload: in.txt}
  - name: sorted
    mapreduce: {input: lines, mapper: cat, reducers: 1, columns: {word: string}, files: ['store:/data/ID/side']}
    engine: ENGINE
    output: /vault/ID/sorted
  - name: counts
    sql: SELECT word, count(*) AS n FROM sorted GROUP BY word
    output: /projects/shared/ID/counts
  - {name: sane, verify: {data: counts, unique: [word]}}
  - name: serve
    publish:
      data: counts
      to:
        - file: {name: n, path: /vault/inner/ID/n.csv}
        - hive: {name: h, table: ID_counts, partition: {day: one}}
  - name: tidy
    fs:
      - copy: {from: /data/ID/side, to: /vault/ID/side}
";

/// Twice, so that everything is replaced too.
async fn run_pipeline(it: &SiteScene, engine: &str) {
    it.put("/data/ID/side", "side").await;
    it.ok(&[
        "sql",
        "-e",
        "CREATE EXTERNAL TABLE ID_counts (word string, n bigint) PARTITIONED BY (day string) \
         LOCATION 'hdfs://b/shared/ID/table'",
    ]);
    it.sandbox.write("p.yaml", it.filled(PIPELINE).replace("ENGINE", engine));
    for input in ["old\n", "b\na\nb\n"] {
        it.sandbox.write("in.txt", input);
        it.ok(&["run", "p.yaml"]);
    }
    let files = ["/vault/inner/ID/n.csv", "/vault/ID/sorted/part-*", "/vault/ID/side"];
    let texts = it.hadoop("alice", &[&["-cat"], &files[..]].concat());
    assert_eq!(sorted_lines(&texts), ["a\t", "a,1", "b\t", "b\t", "b,2", "side", "word,n"]);
    let rows = it.ok(&["sql", "-e", "SELECT word, n FROM ID_counts"]);
    assert_eq!(sorted_lines(&rows), ["a\t1", "b\t2"]);
    assert_eq!(
        it.ok(&["fs", "cat", "/vault/.Trash/alice/Current/vault/ID/sorted/part-*"]),
        "old\t\n"
    );
    expect_no_drafts(it, &["/data/ID", "/vault/ID", "/projects/shared/ID"]);
}

#[track_caller]
fn expect_no_drafts(it: &SiteScene, folders: &[&str]) {
    wait_for("the drafts to go", || {
        let listed = it.run(&[&["fs", "ls", "-R"], folders].concat());
        (listed.code == Some(0) && !listed.stdout.contains(".howdah-scratch")).then_some(())
    });
}

#[tokio::test]
#[ignore = "needs a cluster with two nameservices and a KMS"]
async fn a_pipeline_runs_embedded_across_mounts_and_zones() {
    run_pipeline(&SiteScene::with(Sandbox::new(), &[VIEW], PLACES).await, "embedded").await;
}

#[tokio::test]
#[ignore = "needs a cluster with two nameservices, a KMS, YARN and Hive"]
async fn slow_a_pipeline_runs_on_yarn_and_hive_across_mounts_and_zones() {
    let settings = format!("{PLACES}[hive]\nurl = {:?}", required("HOWDAH_TEST_HIVE_URL"));
    let it = SiteScene::with(Sandbox::new(), &[VIEW], &settings).await;
    run_pipeline(&it, "cluster").await;
    assert!(it.ok(&["logs", "p", "sorted"]).contains("application_"));

    let script = "INSERT OVERWRITE DIRECTORY '/vault/ID/sorted' SELECT word FROM ID_counts;
        CREATE TABLE ID_own (n int) LOCATION 'hdfs://b/shared/ID/own'
          TBLPROPERTIES ('EXTERNAL'='TRUE', 'external.table.purge'='true');
        DROP TABLE ID_own";
    it.ok(&["sql", "-e", script]);
    assert_eq!(sorted_lines(&it.ok(&["fs", "cat", "/vault/ID/sorted/0*"])), ["a", "b"]);
    it.ok(&["fs", "ls", "/projects/shared/.Trash/alice/Current/projects/shared/ID/own"]);
    expect_no_drafts(&it, &["/vault/ID"]);
}

#[tokio::test]
#[ignore = "needs a cluster with two nameservices and a KMS"]
async fn a_copy_does_not_give_its_group_what_was_an_acls_mask() {
    let it = SiteScene::with(Sandbox::new(), &[VIEW], PLACES).await;
    it.put("/data/ID/in/rows", "3\n").await;
    let acl = "user::rw-,user:bob:rw-,group::---,other::---";
    it.hadoop("alice", &["-setfacl", "--set", acl, "/data/ID/in/rows"]);
    it.ok(&["sql", "-e", "CREATE TABLE t (n int); LOAD DATA INPATH '/data/ID/in' INTO TABLE t"]);
    let loaded = it.client("alice").list(&it.path("/vault/ID/tables/t")).await.unwrap();
    assert_eq!(loaded.iter().map(|file| file.permission).collect::<Vec<_>>(), [0o600]);
}

#[tokio::test]
#[ignore = "needs a cluster with two nameservices and a KMS"]
async fn embedded_jobs_write_load_and_drop_in_a_zone() {
    let it = SiteScene::with(Sandbox::new(), &[VIEW], PLACES).await;
    it.put("/data/ID/in/rows", "3\n").await;
    let job =
        "job streaming --engine embedded -input /data/ID/in -output /vault/ID/new/out -mapper cat";
    it.ok(&job.split(' ').collect::<Vec<_>>());
    assert_eq!(it.ok(&["fs", "cat", "/vault/ID/new/out/part-*"]), "3\t\n");

    let script = "CREATE TABLE t AS SELECT 0 AS n; INSERT OVERWRITE TABLE t SELECT 1;
        INSERT INTO t VALUES (2); LOAD DATA INPATH '/data/ID/in' INTO TABLE t;
        CREATE TABLE p (n int) PARTITIONED BY (d string) LOCATION '/data/ID/p';
        INSERT INTO p PARTITION (d = 'x') VALUES (9); TRUNCATE TABLE p;
        INSERT OVERWRITE TABLE p PARTITION (d = 'x') SELECT n FROM t; DROP TABLE t;
        SELECT n FROM p";
    assert_eq!(sorted_lines(&it.ok(&["sql", "-e", script])), ["1", "2", "3"]);
    assert!(it.names_in("/data/ID/in").await.is_empty());
    let rename = "CREATE DATABASE far LOCATION '/data/ID/far'; CREATE TABLE r AS SELECT 1 AS n;
        ALTER TABLE r RENAME TO far.r";
    it.run(&["sql", "-e", rename]).expect_code(1).expect_stderr("no rename crosses");
    expect_no_drafts(&it, &["/data/ID", "/vault/ID"]);
}

#[tokio::test]
#[ignore = "needs a cluster with a KMS"]
async fn a_zone_that_is_overwritten_stays_a_zone() {
    let it = SiteScene::new(&[]).await;
    it.ok(&["fs", "mkdir", "-p", "/tmp/ID/zone"]);
    let mut crypto = std::process::Command::new(required("HOWDAH_TEST_HADOOP_COMMAND"));
    crypto.args(["org.apache.hadoop.hdfs.tools.CryptoAdmin", "-createZone", "-keyName", "secret"]);
    crate::harness::Output::of(crypto.args(["-path", &it.filled("/tmp/ID/zone")])).expect_code(0);
    let is_encrypted = async |file: &str| {
        let url = required("HOWDAH_TEST_WEBHDFS_URL");
        let url = it.filled(&format!("{url}/webhdfs/v1{file}?op=GETFILESTATUS&user.name=alice"));
        let answer = howdah_client::http_client(false).unwrap().get(url).send().await.unwrap();
        answer.json::<serde_json::Value>().await.unwrap()["FileStatus"]["encBit"] == true
    };

    it.ok(&["sql", "-e", "INSERT OVERWRITE DIRECTORY '/tmp/ID/zone' SELECT 'first'"]);
    assert_eq!(it.ok(&["fs", "cat", "/tmp/ID/zone/part-*"]), "first\n");
    it.put("/tmp/ID/draft/new", "second").await;
    let alice = it.client("alice");
    alice.safe_replace(&it.path("/tmp/ID/draft"), &it.path("/tmp/ID/zone")).await.unwrap();
    expect_no_drafts(&it, &["/tmp/ID"]);
    assert_eq!(it.names_in("/tmp/ID").await, ["zone"]);
    assert_eq!(it.names_in("/tmp/ID/zone").await, [".Trash", "new"]);
    assert!(is_encrypted("/tmp/ID/zone/new").await);
    let kept = "/tmp/ID/zone/.Trash/alice/Current/tmp/ID/zone/part-*";
    assert_eq!(it.ok(&["fs", "cat", kept]), "first\n");
}

#[tokio::test]
#[ignore = "needs a cluster with two nameservices and a KMS"]
async fn the_drafts_of_a_job_that_is_killed_are_removed_from_beside_its_output() {
    let it = SiteScene::new(&[VIEW]).await;
    it.put("/vault/ID/in", "line\n").await;
    let job = howdah_common::StreamingJob {
        inputs: vec![it.filled("/vault/ID/in")],
        output: Some(it.path("/vault/ID/out")),
        mapper: Some("sleep 600".into()),
        ..Default::default()
    };
    let mut job = howdah_common::JobSpec::new("long", howdah_common::Work::Streaming(job));
    job.engine = howdah_common::EngineChoice::Embedded;
    let alice = it.client("alice");
    let id = alice.submit(&it.filled("ID"), &job, None).await.unwrap().id;
    let has_drafts = || it.ok(&["fs", "ls", "/vault/ID"]).contains(".howdah-scratch");
    wait_for("the drafts", || has_drafts().then_some(()));
    it.ok(&["job", "kill", &id]);
    expect_no_drafts(&it, &["/vault/ID"]);
    assert_eq!(it.names_in("/vault/ID").await, ["in"]);
}

#[tokio::test]
#[ignore = "needs a cluster with two nameservices and a KMS"]
async fn the_copy_of_a_jobs_input_is_not_made_beside_its_output() {
    let it = SiteScene::new(&[VIEW]).await;
    let table = "INSERT OVERWRITE DIRECTORY '/vault/ID/in' STORED AS PARQUET SELECT 'secret' AS s";
    it.ok(&["sql", "-e", table]);
    let table = howdah_common::Dataset {
        path: it.path("/vault/ID/in"),
        format: howdah_common::Format::Parquet,
        columns: Vec::new(),
    };
    let job = howdah_common::StreamingJob {
        tables: vec![table],
        output: Some(it.path("/data/ID/out")),
        mapper: Some("sh -c 'cat >/dev/null; printenv mapreduce_map_input_file'".into()),
        ..Default::default()
    };
    let mut job = howdah_common::JobSpec::new("where", howdah_common::Work::Streaming(job));
    job.engine = howdah_common::EngineChoice::Embedded;
    it.client("alice").submit(&it.filled("ID"), &job, None).await.unwrap();
    let read_from = wait_for("the output", || {
        let output = it.run(&["fs", "cat", "/data/ID/out/part-00000"]);
        (output.code == Some(0)).then_some(output.stdout)
    });
    assert!(read_from.contains("/tmp/howdah-alice/"), "{read_from}");
}
