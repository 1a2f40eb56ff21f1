//! The `hive` sink and `verify` on each release of Hive, under its strictest settings.

use super::hive_user::{HiveUser, is_profile};
use crate::harness::Output;

fn strict_user() -> HiveUser {
    let mut settings = "?hive.mapred.mode=strict;hive.stats.autogather=true".to_owned();
    // What vendors' releases of Hive 3 turn on.
    if !is_profile("hadoop-2") {
        settings += ";hive.create.as.insert.only=true;metastore.create.as.acid=true";
    }
    HiveUser::with_hive_keys(&settings, "")
}

fn publish(user: &HiveUser, csv: &str) -> Output {
    user.sandbox.write("in.csv", csv);
    user.run_steps(&format!(
        "
  - {{ name: t, upload: in.csv }}
  - name: serve
    publish: {{ data: t, to: [{{ hive: {{ name: r, table: {}, partition: {{ n: 7 }} }} }}] }}",
        user.name
    ))
}

fn live(user: &HiveUser, selected: &str) -> Vec<String> {
    user.sql(&format!("SELECT {selected} FROM {} WHERE n = 7", user.name))
}

const TWO_COLUMNS: &str = "(id BIGINT, word STRING) PARTITIONED BY (n BIGINT)";

#[test]
#[ignore = "needs a cluster of the matrix"]
fn a_table_on_another_file_system_is_refused() {
    let user = strict_user();
    user.create_table(TWO_COLUMNS, "");
    user.sql(&format!("ALTER TABLE {} SET LOCATION 'file:///tmp/{0}'", user.name));
    publish(&user, "id,word\n1,a\n").expect_code(1).expect_stderr("outside the store");
}

#[test]
#[ignore = "needs a cluster of the matrix"]
fn slow_files_are_written_by_the_tables_properties() {
    let user = strict_user();
    let properties =
        "TBLPROPERTIES ('serialization.encoding'='GBK', 'serialization.null.format'='无')";
    user.create_table(TWO_COLUMNS, properties);
    let published = publish(&user, "id,word\n1,北京\n2,\n");
    if !is_profile("hadoop-2") {
        // From Hive 3 on, the vectorised reader takes every text file for UTF-8.
        published.expect_code(1).expect_stderr("other values of `word`");
    } else {
        published.expect_code(0);
        assert_eq!(live(&user, "id, word"), ["1\t北京", "2\tNULL"]);
    }

    user.sql(&format!(
        "ALTER TABLE {} SET TBLPROPERTIES ('skip.header.line.count'='1')",
        user.name
    ));
    publish(&user, "id,word\n1,a\n2,b\n").expect_code(1).expect_stderr("skip.");
}

#[test]
#[ignore = "needs a cluster of the matrix"]
fn slow_a_republished_partition_gains_the_tables_columns_and_a_true_count() {
    let user = strict_user();
    let table = &user.name;
    user.create_table(TWO_COLUMNS, "");
    publish(&user, "id,word\n1,a\n2,b\n").expect_code(0);
    user.sql(&format!("ALTER TABLE {table} ADD COLUMNS (extra STRING COMMENT '备注')"));
    publish(&user, "id,word,extra\n3,c,新\n").expect_code(0);
    assert_eq!(live(&user, "id, extra"), ["3\t新"]);
    assert_eq!(live(&user, "count(*)"), ["1"]);

    user.sql(&format!("ALTER TABLE {table} SET FILEFORMAT PARQUET"));
    publish(&user, "id,word,extra\n4,d,e\n").expect_code(1).expect_stderr("is not the table's");
    assert_eq!(live(&user, "id, extra"), ["3\t新"]);
}

#[test]
#[ignore = "needs a cluster of the matrix"]
fn slow_a_switch_leaves_no_statistics_of_the_version_before() {
    let user = HiveUser::with_hive_keys("?hive.compute.query.using.stats=true", "");
    let partition = format!("{} PARTITION (n = 7)", user.name);
    let is_trusted = || {
        let described = user.sql(&format!("DESCRIBE FORMATTED {partition}"));
        described.iter().any(|line| line.contains("BASIC_STATS"))
    };
    user.create_table(TWO_COLUMNS, "");
    publish(&user, "id,word\n1,a\n2,b\n").expect_code(0);
    // Hive stages in the table's folder, and may do so as itself.
    user.ok(&["fs", "chmod", "777", &format!("{}/table", user.home())]);
    user.sql(&format!("ANALYZE TABLE {partition} COMPUTE STATISTICS"));
    assert!(is_trusted());
    publish(&user, "id,word\n3,c\n").expect_code(0);
    assert_eq!(live(&user, "count(*)"), ["1"]);
    assert!(!is_trusted());
}

#[test]
#[ignore = "needs a cluster of the matrix"]
fn slow_verify_finds_the_same_faults_as_embedded() {
    let user = strict_user();
    user.sandbox.write("in.csv", "id,price,city\n1,2.5,北京\n1,-3,上海\n3000,1,北京市\n");
    let findings = ["cluster", "embedded"].map(|engine| {
        let steps = format!(
            "
  - {{ name: t, upload: in.csv }}
  - name: sane
    engine: {engine}
    verify:
      data: t
      unique: [id]
      range: {{ id: {{ min: 0.5, max: 1e3 }} }}
      allowed: {{ id: [1, 3e3], city: [北京, 上海, 北京市] }}
      pattern: {{ city: '北京|上.' }}
      change: {{ sum: {{ id: 5%, price: 5% }} }}"
        );
        user.run_steps(&steps).expect_code(1);
        let run: serde_json::Value =
            serde_json::from_str(&user.ok(&["status", "p", "--json"])).unwrap();
        run["steps"][1]["error"].to_string()
    });
    assert!(findings[0].contains("3 of 7 checks failed"), "{}", findings[0]);
    let details = findings.map(|error| serde_json::from_str::<serde_json::Value>(&error).unwrap());
    assert_eq!(details[0]["details"], details[1]["details"]);
}
