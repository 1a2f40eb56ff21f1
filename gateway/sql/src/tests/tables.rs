//! Tables, their files, and the statements that change them.

use std::{fs, os::unix::fs::PermissionsExt};

use howdah_common::{Caller, Dataset, Format, Kind, Role, StorePath, Work};

use super::site::Site;
use crate::{SqlSettings, SqlWarehouse};

const FAILS_ON_TWO: &str =
    "SELECT n, n FROM (SELECT explode(array(1, 2)) AS n) t WHERE assert_true(n < 2) IS NULL";

#[tokio::test]
async fn the_catalog_outlives_the_engine() {
    let mut site = Site::new();
    site.run(
        "CREATE DATABASE shop; USE shop; CREATE TABLE t (n INT) PARTITIONED BY (p STRING);
         INSERT INTO t PARTITION (p = 'a/b') VALUES (1); CREATE VIEW v AS SELECT * FROM t;
         CREATE TEMPORARY TABLE passing (n INT)",
    )
    .await;
    site.database =
        SqlWarehouse::new(&SqlSettings::default(), site.home.path().join("sql")).unwrap();
    assert_eq!(site.run("SELECT * FROM shop.v").await, ["1 a/b"]);
    assert_eq!(site.run("SHOW TABLES IN shop").await, ["t", "v"]);
    assert!(site.file("/user/howdah/warehouse/shop.db/t/p=a%2Fb").is_dir());
    assert_eq!(site.error("DROP DATABASE shop").await.kind, Kind::NotEmpty);
    assert_eq!(site.run("DROP DATABASE shop CASCADE; SHOW DATABASES").await, ["default"]);
    assert!(!site.file("/user/howdah/warehouse/shop.db/t").exists());
}

#[tokio::test]
async fn a_temporary_table_changes_without_the_table_that_it_hides() {
    let site = Site::new();
    let script = "CREATE TABLE t (n INT) PARTITIONED BY (p INT); INSERT INTO t VALUES (0, 0);
        CREATE TEMPORARY TABLE t (n INT) PARTITIONED BY (p INT);
        INSERT INTO t VALUES (1, 1), (2, 2); ALTER TABLE t DROP PARTITION (p < 2);
        ALTER TABLE t ADD PARTITION (p = 3); ALTER TABLE t ADD COLUMNS (m INT) CASCADE;
        INSERT INTO t VALUES (3, 3, 3); MSCK REPAIR TABLE t SYNC PARTITIONS;
        SELECT * FROM t ORDER BY p";
    assert_eq!(site.run(script).await, ["2 NULL 2", "3 3 3"]);
    assert_eq!(site.run("SELECT * FROM t").await, ["0 0"]);
}

#[tokio::test]
async fn a_catalog_from_a_later_version_is_refused() {
    let site = Site::new();
    site.run("CREATE TABLE t (n INT)").await;
    fs::write(site.home.path().join("sql/default/t.json"), r#"{"version":99,"content":1}"#)
        .unwrap();
    assert!(site.error("DROP TABLE t").await.message.contains("format 99"));
}

#[tokio::test]
async fn a_failed_write_leaves_the_old_data() {
    let site = Site::new();
    site.put("/out/old", "kept\n");
    site.run(
        "CREATE TABLE t AS SELECT 7 AS a, 7 AS b;
         CREATE TABLE parts (a INT) PARTITIONED BY (b INT);
         INSERT INTO parts PARTITION (b = 1) VALUES (7)",
    )
    .await;
    for start in [
        "INSERT OVERWRITE TABLE t",
        "INSERT INTO t",
        "INSERT OVERWRITE TABLE parts PARTITION (b)",
        "INSERT OVERWRITE DIRECTORY '/out'",
        "FROM t INSERT OVERWRITE TABLE t SELECT 0, 0
         INSERT INTO parts SELECT a, b WHERE assert_true(false) IS NULL --",
    ] {
        assert_eq!(
            site.error(&format!("{start} {FAILS_ON_TWO}")).await.kind,
            Kind::JobFailed,
            "{start}"
        );
    }
    site.error("CREATE TABLE half AS SELECT assert_true(a < 0) AS x FROM t").await;
    assert_eq!(
        site.run("SELECT * FROM t UNION ALL SELECT * FROM parts ORDER BY b").await,
        ["7 1", "7 7"]
    );
    assert_eq!(site.run("SHOW TABLES").await, ["parts", "t"]);
    assert_eq!(fs::read_to_string(site.file("/out/old")).unwrap(), "kept\n");
}

#[tokio::test]
async fn a_directory_is_replaced_and_stays_private() {
    let site = Site::new();
    site.put("/out/old", "gone\n");
    fs::set_permissions(site.file("/out"), fs::Permissions::from_mode(0o700)).unwrap();
    site.run(
        "INSERT OVERWRITE DIRECTORY '/out' ROW FORMAT DELIMITED FIELDS TERMINATED BY ','
         SELECT 1, NULL, 'x'",
    )
    .await;
    let files = fs::read_dir(site.file("/out")).unwrap();
    let texts: Vec<_> =
        files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    assert_eq!(texts, ["1,\\N,x\n"]);
    assert_eq!(site.file("/out").metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[tokio::test]
async fn headers_are_skipped_in_every_partition_and_hidden_files_ignored() {
    let site = Site::new();
    site.put("/logs/day=2024-01-01/a.csv", "name,n\r\nx,1\r\n");
    site.put("/logs/day=2024-01-01/_SUCCESS", "no\nno\n");
    site.put("/logs/day=__HIVE_DEFAULT_PARTITION__/b.csv", "name,n\ny,2\n");
    let script = "CREATE EXTERNAL TABLE logs (name STRING, n INT) PARTITIONED BY (day DATE)
        ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' LOCATION '/logs'
        TBLPROPERTIES ('skip.header.line.count' = '1');
        MSCK REPAIR TABLE logs; SELECT * FROM logs ORDER BY n";
    assert_eq!(site.run(script).await, ["x 1 2024-01-01", "y 2 NULL"]);
    assert_eq!(site.run("SELECT count(*) FROM logs WHERE day IS NULL").await, ["1"]);
    site.run("DROP TABLE logs").await;
    assert!(site.file("/logs/day=2024-01-01/a.csv").exists());
}

#[tokio::test]
async fn only_the_wanted_partitions_are_read() {
    let site = Site::new();
    site.run(
        "CREATE TABLE t (n INT) PARTITIONED BY (day STRING) STORED AS PARQUET;
         INSERT INTO t VALUES (1, '2024-01-01'), (2, '2024-01-02')",
    )
    .await;
    site.put("/user/howdah/warehouse/t/day=2024-01-01/broken", "not Parquet at all");
    for filter in
        ["day = '2024-01-02'", "day > date_sub('2024-01-02', 1) AND n > 0", "day LIKE '%2'"]
    {
        assert_eq!(site.run(&format!("SELECT n FROM t WHERE {filter}")).await, ["2"]);
    }
    assert!(site.error("SELECT n FROM t").await.message.contains("broken"));
}

#[tokio::test]
async fn loading_moves_files_and_overwrites_none_by_accident() {
    let site = Site::new();
    site.run("CREATE TABLE t (n INT); CREATE TABLE p (n INT) STORED AS PARQUET").await;
    for (number, mode, all) in [("1", "", "1"), ("2", "", "3"), ("4", "OVERWRITE", "4")] {
        site.put("/in/data", number);
        let script = format!("LOAD DATA INPATH '/in/d*' {mode} INTO TABLE t; SELECT sum(n) FROM t");
        assert_eq!(site.run(&script).await, [all]);
        assert!(!site.file("/in/data").exists());
    }
    assert_eq!(
        site.error("LOAD DATA INPATH '/in' OVERWRITE INTO TABLE t").await.kind,
        Kind::NotFound
    );
    site.put("/in/data", "5");
    assert!(site.error("LOAD DATA INPATH '/in' INTO TABLE p").await.message.contains("format"));
    assert_eq!(site.run("SELECT * FROM t").await, ["4"]);
    assert_eq!(site.run("TRUNCATE TABLE t; SELECT count(*) FROM t").await, ["0"]);
}

#[tokio::test]
async fn show_create_table_makes_the_same_table() {
    let site = Site::new();
    for format in [
        r"ROW FORMAT DELIMITED FIELDS TERMINATED BY ';' ESCAPED BY '\\' NULL DEFINED AS 'NA'",
        "ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.OpenCSVSerde'
         WITH SERDEPROPERTIES ('quoteChar' = \"'\")",
        "STORED AS JSONFILE",
        "STORED AS PARQUET",
    ] {
        let script = format!(
            "CREATE EXTERNAL TABLE t (`a b` STRING COMMENT 'it\\'s') PARTITIONED BY (p INT)
             {format};
             INSERT OVERWRITE TABLE t VALUES ('x;y', 1); SHOW CREATE TABLE t"
        );
        let statement = site.run(&script).await.join("\n");
        let again = format!("DROP TABLE t; {statement}; MSCK REPAIR TABLE t; SHOW CREATE TABLE t");
        assert_eq!(site.run(&again).await.join("\n"), statement);
        assert_eq!(site.run("SELECT * FROM t").await, ["x;y 1"]);
        site.run("DROP TABLE t").await;
    }
}

#[tokio::test]
async fn sql_reaches_nothing_outside_the_store() {
    let site = Site::new();
    let outside = site.home.path().join("outside");
    fs::create_dir(&outside).unwrap();
    fs::write(outside.join("data"), "1\n").unwrap();
    site.run("CREATE TABLE t (n INT)").await;
    let outside = outside.display();
    for script in [
        format!("CREATE EXTERNAL TABLE u (n INT) LOCATION 'file://{outside}'"),
        format!("LOAD DATA LOCAL INPATH '{outside}' INTO TABLE t"),
        format!("INSERT OVERWRITE LOCAL DIRECTORY '{outside}' SELECT 2"),
        format!("SELECT * FROM '{outside}/data'"),
        "ALTER TABLE t SET LOCATION '/../outside'".into(),
        "CREATE TABLE `../u` (n INT)".into(),
        "SELECT '${env:HOME}'".into(),
    ] {
        let kind = site.error(&script).await.kind;
        assert!(matches!(kind, Kind::InvalidArgument | Kind::Unsupported), "{script}: {kind}");
    }
    assert_eq!(fs::read_to_string(format!("{outside}/data")).unwrap(), "1\n");
}

#[tokio::test]
async fn changes_need_the_write_role_and_definitions_their_owner() {
    let site = Site::new();
    site.run("CREATE TABLE t AS SELECT 1 AS n").await;
    let as_bo = async |roles: &[Role], script: &str| {
        let mut job = site.job(script);
        job.caller = Caller::new("bo", [&[Role::Read, Role::Jobs], roles].concat());
        job.output = StorePath::parse(&format!("/user/bo/results/{}", job.id)).unwrap();
        job.scratch = StorePath::parse(&format!("/user/bo/scratch/{}", job.id)).unwrap();
        site.answer(&job).await.map(|answer| answer.rows.len()).map_err(|error| error.kind)
    };
    assert_eq!(as_bo(&[], "SELECT * FROM t").await, Ok(1));
    assert_eq!(as_bo(&[], "INSERT INTO t VALUES (2)").await, Err(Kind::PermissionDenied));
    for script in ["DROP TABLE t", "TRUNCATE TABLE t", "ALTER TABLE t SET LOCATION '/mine'"] {
        assert_eq!(as_bo(&[Role::Write], script).await, Err(Kind::PermissionDenied));
    }
}

#[tokio::test]
async fn a_jobs_own_table_is_read_only_and_may_not_clash() {
    let site = Site::new();
    site.put("/words/part-0", "a\nb\n");
    let with_input = async |script: &str| {
        let mut job = site.job(script);
        let Work::Sql(sql) = &mut job.work else { unreachable!() };
        let path = StorePath::parse("/words").unwrap();
        sql.tables.insert("words".into(), Dataset { path, format: Format::Text, columns: vec![] });
        site.answer(&job).await.map(|answer| answer.rows.len()).map_err(|error| error.kind)
    };
    assert_eq!(with_input("CREATE DATABASE d; USE d; SELECT line FROM WORDS").await, Ok(2));
    assert_eq!(with_input("INSERT INTO words VALUES ('c')").await, Err(Kind::InvalidArgument));
    site.run("CREATE TABLE words (n INT)").await;
    assert_eq!(with_input("SELECT * FROM words").await, Err(Kind::AlreadyExists));
}

#[tokio::test]
async fn writers_at_once_lose_no_partition() {
    let site = Site::new();
    site.run("CREATE TABLE t (n INT) PARTITIONED BY (p INT)").await;
    let scripts: Vec<_> =
        (0..16).map(|n| format!("INSERT INTO t VALUES ({n}, {})", n / 2)).collect();
    futures::future::join_all(scripts.iter().map(|script| site.run(script))).await;
    assert_eq!(site.run("SELECT sum(n), count(DISTINCT p) FROM t").await, ["120 8"]);
}

#[tokio::test]
async fn a_view_that_the_first_release_stored_opens_though_hive_would_not_parse_it() {
    let site = Site::new();
    site.run("CREATE TABLE t (`user` INT, `date` STRING); INSERT INTO t VALUES (1, '2024-03-02')")
        .await;
    site.run("CREATE VIEW v AS SELECT 7 AS n").await;
    let file = site.home.path().join("sql/default/v.json");
    let stored = fs::read_to_string(&file).unwrap();
    for (query, answer) in [
        ("SELECT user AS n FROM t rows WHERE rows.date > ''", "1"),
        ("SELECT _c0 + .5 AS n FROM (SELECT /*+ BROADCAST(t) */ 1) s", "1.5"),
        ("SELECT a AS n FROM ((SELECT 3)) s (a) LEFT ANTI JOIN t ON a = user", "3"),
        ("SELECT (WITH w AS (SELECT 4 AS a) SELECT max(a) FROM w) AS n", "4"),
        ("SELECT user IS NULL = false AS n FROM t", "true"),
        ("SELECT CAST(date AS DATE) + INTERVAL user DAY AS n FROM t", "2024-03-03 00:00:00"),
        ("SELECT sum(user) OVER (PARTITION BY date SORT BY user) AS n FROM t", "1"),
    ] {
        assert_eq!(
            site.error(&format!("CREATE VIEW w AS {query}")).await.kind,
            Kind::InvalidArgument
        );
        fs::write(&file, stored.replace("SELECT 7 AS n", query)).unwrap();
        assert_eq!(site.run("SELECT * FROM v").await, [answer], "{query}");
    }
}
