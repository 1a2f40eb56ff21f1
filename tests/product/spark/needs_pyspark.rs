//! Local mode, with no cluster.

use super::{RAISE, assert_results_pass_through_spark, lines_of, rows_of, spark_settings};
use crate::{
    harness::{Output, Sandbox, is_alive, repository, wait_for},
    network::{expect_words, findings},
};

fn sandbox() -> Sandbox {
    Sandbox::with_settings(&format!("{}[sinks]\nkv = 'embedded'", spark_settings()))
}

#[test]
#[ignore = "needs Spark"]
fn results_pass_through_python_and_sql() {
    assert_results_pass_through_spark(&sandbox(), "");
}

#[test]
#[ignore = "needs Spark"]
fn the_example_trains_checks_and_publishes() {
    let sandbox = sandbox();
    sandbox.ok(&["run", &repository("examples/spark-model/pipeline.yaml").to_string_lossy()]);
    let price = &sandbox.json(&["result", "get", "rents", "7"])["predicted"];
    assert!((500.0..3000.0).contains(&price.as_f64().unwrap()), "{price}");
}

#[test]
#[ignore = "needs Spark"]
fn a_failure_shows_the_drivers_own_exception_first() {
    let sandbox = sandbox();
    expect_words(&findings(&sandbox, "Spark"), &["ok ", "spark-submit is Spark "]);
    sandbox.write("raise.py", RAISE);
    let said = sandbox.run(&["job", "spark", "--master", "local[1]", "raise.py"]).expect_code(1);
    said.expect_stderr("failed: ValueError: no such shop");
}

#[test]
#[ignore = "needs Spark"]
fn slow_what_an_application_writes_is_read_whole_in_any_layout() {
    let sandbox = sandbox();
    sandbox.write(
        "write.py",
        "import sys
from pyspark.sql import SparkSession
rows = SparkSession.builder.getOrCreate().sql(\"VALUES (1, 'a,b', 'x'), (2, NULL, 'y/z') t(n, s, k)\")
ways = {'parts': rows.write.partitionBy('k').parquet, 'orc': rows.write.orc, 'json': rows.write.json}
ways['csv'] = lambda path: rows.write.csv(path, header=True, escape='\"')
ways[sys.argv[1]](sys.argv[2])
",
    );
    let layouts = ["parts", "orc", "json", "csv"];
    let mut steps = String::from("name: p\nsteps:");
    for layout in layouts {
        steps += &format!(
            "
  - {{name: {layout}_w, spark: {{app: write.py, header: true, args: [{layout}, '{{{{ step.output }}}}']}}}}
  - {{name: {layout}_q, sql: 'SELECT n, s, k FROM {layout}_w'}}{}",
            lines_of(&format!("{layout}_q"))
        );
    }
    steps += "
  - {name: each, for_each: [1, 2], spark: {app: write.py, args: [parts, '{{ step.output }}']}}
  - {name: all, spark: {sql: 'SELECT k, sum(n) FROM each GROUP BY k'}}";
    sandbox.write("p.yaml", steps + &lines_of("all"));
    sandbox.ok(&["run", "p.yaml"]);
    for layout in layouts {
        assert_eq!(rows_of(&sandbox, &format!("{layout}_q_lines")), ["1\ta,b\tx", "2\t\\N\ty/z"]);
    }
    assert_eq!(rows_of(&sandbox, "all_lines"), ["x\t2", "y/z\t4"]);
}

#[test]
#[ignore = "needs Spark"]
fn slow_sql_reads_the_embedded_catalog_and_saves_no_table_that_would_be_lost() {
    let sandbox = sandbox();
    sandbox.ok(&[
        "sql",
        "-e",
        "CREATE DATABASE d; CREATE TABLE d.t (n INT); INSERT INTO d.t VALUES (7)",
    ]);
    assert!(sandbox.ok(&["job", "spark", "-e", "SELECT n * 6 FROM d.t"]).contains("42"));
    for lost in ["CREATE TABLE u USING parquet AS SELECT 1", "INSERT INTO d.t SELECT n FROM d.t"] {
        sandbox.run(&["job", "spark", "-e", lost]).expect_code(1);
    }
}

#[test]
#[ignore = "needs Spark"]
fn slow_a_job_outlives_its_gateway_and_dies_on_cancel() {
    let sandbox = sandbox();
    sandbox.write(
        "wait.py",
        "import os, time\nprint('pid', os.getpid(), flush=True)\ntime.sleep(600)",
    );
    let daemon = sandbox.daemon(&["gateway"]);
    let id = sandbox.ok(&["job", "spark", "--detach", "wait.py"]).trim().to_owned();
    let pids = || -> Vec<String> {
        let log = sandbox.ok(&["job", "logs", &id]);
        log.lines().filter_map(|line| Some(line.strip_prefix("pid ")?.into())).collect()
    };
    let pid = wait_for("the driver", || pids().pop());
    drop(daemon);
    let _daemon = sandbox.daemon(&["gateway"]);
    assert!(is_alive(&pid));
    sandbox.ok(&["job", "kill", &id]);
    wait_for("the driver's end", || (!is_alive(&pid)).then_some(()));
    assert_eq!(pids(), [pid]);
}

#[test]
#[ignore = "needs Spark"]
fn slow_csv_with_no_header_never_loses_its_first_row() {
    let sandbox = sandbox();
    sandbox.write(
        "write.py",
        "import sys
from pyspark.sql import SparkSession
SparkSession.builder.getOrCreate().sql(\"VALUES ('ann', 'paris'), ('bob', 'rome')\").write.csv(sys.argv[1])",
    );
    let steps = "name: p
steps:
  - {name: w, spark: {app: write.py, args: ['{{ step.output }}']}}
  - {name: q, sql: SELECT * FROM w}";
    sandbox.write("p.yaml", steps);
    sandbox.run(&["run", "p.yaml"]).expect_code(1).expect_stderr("`header: true`");
}

#[test]
#[ignore = "needs Spark and openssl"]
fn slow_it_reaches_a_gateway_that_has_tls() {
    let tls = "[tls]\ncertificate = 'cert.pem'\nkey = 'key.pem'\nhost = 'localhost'";
    let mut sandbox = Sandbox::with_settings(&(spark_settings() + tls));
    sandbox.env.push(("SSL_CERT_FILE".into(), sandbox.path("home/cert.pem").into()));
    let make = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=localhost \
                -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE";
    let mut openssl = std::process::Command::new("openssl");
    Output::of(openssl.args(make.split_whitespace()).current_dir(sandbox.home())).expect_code(0);
    let _daemon = sandbox.daemon(&["gateway"]);
    assert_eq!(sandbox.ok(&["job", "spark", "-e", "SELECT 6 * 7"]), "42\n");
}
