//! Readers get the rows that were checked, or the publish fails.

use crate::harness::{Output, Sandbox};

fn publish(sandbox: &Sandbox, query: &str, sink: &str) -> Output {
    let steps = format!(
        "- {{name: a, engine: embedded, sql: {query:?}}}\n\
         - {{name: b, publish: {{data: a, to: [{sink}]}}}}"
    );
    sandbox.write("p.yaml", format!("name: p\nsteps:\n{steps}"));
    sandbox.run(&["run", "p.yaml"])
}

pub fn publish_to_table(sandbox: &Sandbox, table: &str, query: &str) -> Output {
    publish(
        sandbox,
        query,
        &format!("{{hive: {{name: {table}, table: {table}, partition: {{d: x}}}}}}"),
    )
}

/// For each engine.
pub fn check_text_table(sandbox: &Sandbox) {
    sandbox.sql(
        "CREATE EXTERNAL TABLE t (s STRING, n DECIMAL(9,2), a ARRAY<STRING>) \
         PARTITIONED BY (d STRING) \
         ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' COLLECTION ITEMS TERMINATED BY '|' \
         TBLPROPERTIES ('serialization.null.format'='NA ')",
    );
    let row = |s: &str, item: &str, d: &str| {
        let query = format!(
            "SELECT {s} AS s, CAST(1.5 AS DECIMAL(2,1)) AS n, array('{item}') AS a, '{d}' AS d"
        );
        publish_to_table(sandbox, "t", &query)
    };
    row("CAST(NULL AS STRING)", "i", "x").expect_code(0);
    row("'a,b'", "i", "x").expect_code(1).expect_stderr("other values of `s`");
    row("'NA '", "i", "x").expect_code(1).expect_stderr("other values of `s`");
    row("'a'", "i|j", "x").expect_code(1).expect_stderr("other values of `a`");
    row("'a'", "i", "y").expect_code(1).expect_stderr("other values of `d`");
    assert_eq!(sandbox.sql("SELECT s IS NULL, n, a[0] FROM t"), "true\t1.50\ti\n");
}

#[test]
fn a_text_table_takes_only_values_that_it_gives_back() {
    check_text_table(&Sandbox::new());
}

#[test]
fn a_table_that_skips_a_header_loses_no_row() {
    let sandbox = Sandbox::new();
    sandbox.sql("CREATE EXTERNAL TABLE t (n INT) PARTITIONED BY (d STRING)");
    publish_to_table(&sandbox, "t", "SELECT 8 AS n").expect_code(0);
    publish_to_table(&sandbox, "t", "SELECT explode(array(1, 2, 3)) AS n").expect_code(0);

    sandbox.sql("ALTER TABLE t SET TBLPROPERTIES ('skip.header.line.count'='1')");
    let published = publish_to_table(&sandbox, "t", "SELECT 9 AS n");
    published.expect_code(1).expect_stderr("skip.header.line.count");
    sandbox
        .run(&["result", "rollback", "t"])
        .expect_code(1)
        .expect_stderr("skip.header.line.count");

    sandbox.sql("ALTER TABLE t SET TBLPROPERTIES ('skip.header.line.count'='0')");
    assert_eq!(sandbox.sql("SELECT count(*), sum(n) FROM t"), "3\t6\n");
}

#[test]
fn an_old_partition_gains_the_columns_of_its_table() {
    let sandbox = Sandbox::new();
    sandbox.sql(
        "CREATE EXTERNAL TABLE t (n INT) PARTITIONED BY (d STRING);
         ALTER TABLE t ADD PARTITION (d='x'); ALTER TABLE t ADD COLUMNS (extra STRING)",
    );
    publish_to_table(&sandbox, "t", "SELECT 1 AS n, 'new' AS extra").expect_code(0);
    assert_eq!(sandbox.sql("SELECT n, extra FROM t"), "1\tnew\n");
}

#[test]
fn a_struct_fits_whatever_the_case_of_its_fields() {
    let sandbox = Sandbox::new();
    sandbox.sql(
        "CREATE EXTERNAL TABLE t (p STRUCT<firstName:STRING>) \
         PARTITIONED BY (d STRING) STORED AS PARQUET",
    );
    publish_to_table(&sandbox, "t", "SELECT named_struct('firstname', 'Ann') AS p").expect_code(0);
    assert_eq!(sandbox.sql("SELECT p FROM t"), "{\"firstName\":\"Ann\"}\n");

    let steps = "- {name: a, sql: SELECT p FROM t}\n\
                 - {name: b, sql: \"SELECT assert_true(p.firstName = 'Ann') FROM a\"}";
    sandbox.write("q.yaml", format!("name: q\nsteps:\n{steps}"));
    sandbox.ok(&["run", "q.yaml"]);
}

#[test]
fn a_formula_needs_a_choice_and_a_negative_number_does_not() {
    let sandbox = Sandbox::new();
    for format in ["csv", "tsv"] {
        let path = format!("/out/f.{format}");
        let with = |text: &str, choice: &str| {
            let sink = format!("{{file: {{name: {format}, path: {path}, {choice}}}}}");
            publish(&sandbox, &format!("SELECT '{text}' AS s"), &sink)
        };
        let last_line = || sandbox.ok(&["fs", "cat", &path]).lines().last().unwrap().to_owned();
        with("-1.5", "").expect_code(0);
        for formula in ["=1+1", "+A1", "-A1", "@SUM(A1)"] {
            let refused = with(formula, "").expect_code(1);
            refused
                .expect_stderr("spreadsheet_safe: true")
                .expect_stderr("spreadsheet_safe: false");
        }
        assert_eq!(last_line(), "-1.5");
        for (choice, written) in [("true", "'=1+1"), ("false", "=1+1")] {
            with("=1+1", &format!("spreadsheet_safe: {choice}")).expect_code(0);
            assert_eq!(last_line().trim_matches('"'), written);
        }
    }
}

#[test]
fn a_file_put_in_a_results_place_is_not_replaced() {
    let sandbox = Sandbox::new();
    let sink = "{file: {name: f, path: /out/f.csv}}";
    publish(&sandbox, "SELECT 1 AS k", sink).expect_code(0);
    sandbox.write("theirs", "k\n9\n");
    sandbox.ok(&["fs", "put", "-f", "theirs", "/out/f.csv"]);
    publish(&sandbox, "SELECT 2 AS k", sink).expect_code(1).expect_stderr("did not create it");
    assert_eq!(sandbox.ok(&["fs", "cat", "/out/f.csv"]), "k\n9\n");
}
