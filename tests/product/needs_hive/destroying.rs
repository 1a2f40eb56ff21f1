//! Hive's statements pass the gate.

use super::Hive;
use crate::destroying::Ground;

#[test]
#[ignore = "needs Hive"]
fn statements_fill_the_trash() {
    let hive = Hive::new();
    Ground { sandbox: &hive, folder: &hive.folder }.check_that_statements_fill_the_trash();
}

#[test]
#[ignore = "needs Hive"]
fn statements_spare_what_is_not_theirs() {
    let hive = Hive::new();
    Ground { sandbox: &hive, folder: &hive.folder }
        .check_that_statements_spare_what_is_not_theirs();
    for statement in
        ["dfs -rm -r /user/hive/warehouse".into(), format!("dfs -rm -r {}/ser*", hive.folder)]
    {
        hive.run(&["sql", "-e", &statement]).expect_code(1).expect_stderr("left as it is");
    }
}

#[test]
#[ignore = "needs Hive"]
fn statements_that_write_one_table_take_turns() {
    let hive = Hive::new();
    hive.sql("CREATE TABLE t AS SELECT 0 AS n");
    let add_one = ["sql", "-e", "INSERT OVERWRITE TABLE t SELECT n + 1 FROM t"];
    for mut writer in [hive.spawn(&add_one), hive.spawn(&add_one), hive.spawn(&add_one)] {
        assert_eq!(writer.wait(), Some(0));
    }
    assert_eq!(hive.sql("FROM t SELECT n"), "3\n");
}
