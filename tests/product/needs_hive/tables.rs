//! The `hive` sink, on tables as clusters have them.

use super::Hive;
use crate::sinks::read_back::{check_text_table, publish_to_table};

#[test]
#[ignore = "needs Hive"]
fn a_text_table_takes_only_values_that_it_gives_back() {
    check_text_table(&Hive::new());
}

#[test]
#[ignore = "needs Hive"]
fn a_table_outside_the_store_or_with_a_header_is_refused_and_keeps_its_rows() {
    let hive = Hive::new();
    // Hive's server writes there, as another user.
    let far = tempfile::tempdir().unwrap();
    std::fs::set_permissions(&far, std::os::unix::fs::PermissionsExt::from_mode(0o777)).unwrap();
    hive.sql(&format!(
        "CREATE EXTERNAL TABLE far (n INT) PARTITIONED BY (d STRING) LOCATION 'file://{}';
         INSERT INTO far PARTITION (d='x') VALUES (1);
         CREATE EXTERNAL TABLE headed (n INT) PARTITIONED BY (d STRING) \
         TBLPROPERTIES ('skip.header.line.count'='1')",
        far.path().display()
    ));
    let rows = "SELECT explode(array(7, 8, 9)) AS n";
    publish_to_table(&hive, "far", rows).expect_code(1).expect_stderr("outside the store");
    assert_eq!(hive.sql("FROM far SELECT n"), "1\n");
    publish_to_table(&hive, "headed", rows).expect_code(1).expect_stderr("no header");
    assert_eq!(hive.sql("SHOW PARTITIONS headed"), "");
}

#[test]
#[ignore = "needs Hive"]
fn an_old_partition_gains_new_columns_and_one_of_another_format_is_refused() {
    let hive = Hive::new();
    hive.sql(
        "CREATE EXTERNAL TABLE t (n INT) PARTITIONED BY (d STRING);
         ALTER TABLE t ADD PARTITION (d='x'); ALTER TABLE t ADD COLUMNS (extra STRING)",
    );
    publish_to_table(&hive, "t", "SELECT 1 AS n, 'new' AS extra").expect_code(0);
    assert_eq!(hive.sql("FROM t SELECT n, extra"), "1\tnew\n");
    let former =
        hive.ok(&["fs", "cat", &format!("{}/hive/t/_howdah/*/former-location", hive.folder)]);
    assert!(former.ends_with("/hive/t/d=x"), "{former}");

    hive.sql("ALTER TABLE t SET FILEFORMAT ORC");
    let refused = publish_to_table(&hive, "t", "SELECT 2 AS n, 'orc' AS extra").expect_code(1);
    refused.expect_stderr("would misread");
    assert_eq!(hive.sql("FROM t SELECT n, extra"), "1\tnew\n");
}

#[test]
#[ignore = "needs Hive"]
fn slow_every_type_reads_back_from_every_format() {
    let hive = Hive::new();
    let query = "SELECT CAST(0.1 AS FLOAT) AS f, CAST(1e21 AS DOUBLE) AS g, CAST(1.5 AS DECIMAL(9,3)) AS m, \
                 true AS b, CAST('2024-02-29 23:59:59.12' AS TIMESTAMP) AS t, CAST('1969-12-31' AS DATE) AS day, \
                 unhex('00ff') AS raw, 'é' AS v, map('a', array(1, 2)) AS nested, named_struct('x', 1) AS pair";
    for format in ["textfile", "sequencefile", "rcfile", "orc", "parquet"] {
        hive.sql(&format!(
            "CREATE EXTERNAL TABLE in_{format} (f FLOAT, g DOUBLE, m DECIMAL(20,5), b BOOLEAN, t TIMESTAMP, \
             day DATE, raw BINARY, v VARCHAR(5), nested MAP<STRING,ARRAY<INT>>, pair STRUCT<x:INT>) \
             PARTITIONED BY (d STRING) STORED AS {format}"
        ));
        publish_to_table(&hive, &format!("in_{format}"), query).expect_code(0);
    }
    let too_long = query.replace("'é'", "'longer than five'");
    publish_to_table(&hive, "in_orc", &too_long).expect_code(1).expect_stderr("`v`");
}
