//! Spark steps and `howdah job spark`.

mod needs_pyspark;
mod needs_secure_yarn;
mod needs_yarn;

use crate::harness::{Sandbox, required};

/// What a careless quoting would change or run.
const AWKWARD: &str = "it's \"a\" $HOME `id` \\n {{JAVA_HOME}} <LOG_DIR> ${spark.master} 北京";

/// Doubles `n`, and adds its argument, its variable and its user to each row.
const DOUBLE: &str = "import os, sys
from pyspark.sql import SparkSession, functions as F
import helper
spark = SparkSession.builder.getOrCreate()
rows = spark.read.parquet(sys.argv[1]).select(F.udf(helper.twice, 'long')('n').alias('n'))
words = {'arg': sys.argv[3], 'env': os.environ['WORD'], 'who': spark.sparkContext.sparkUser()}
rows.withColumns({name: F.lit(word) for name, word in words.items()}).write.parquet(sys.argv[2])
";

const RAISE: &str = "from pyspark.sql import SparkSession
SparkSession.builder.getOrCreate()
raise ValueError('no such shop')
";

fn spark_settings() -> String {
    let [home, conf] = ["HOWDAH_TEST_SPARK_HOME", "HOWDAH_TEST_SPARK_CONF"].map(required);
    format!("[spark]\nhome = {home:?}\nenv = {{ SPARK_CONF_DIR = {conf:?} }}\n")
}

/// The rows of a step of the latest run of `p`, as sorted lines of tab-separated values.
fn rows_of(sandbox: &Sandbox, step: &str) -> Vec<String> {
    let run = sandbox.json(&["status", "p", "--json"]);
    let step = run["steps"].as_array().unwrap().iter().find(|it| it["name"] == step).unwrap();
    let path =
        step["outcome"]["result"]["path"].as_str().unwrap_or_else(|| panic!("no result: {step}"));
    let text = sandbox.ok(&["fs", "cat", &format!("{path}/part-*")]);
    let mut lines: Vec<_> = text.lines().map(String::from).collect();
    lines.sort();
    lines
}

/// A step that turns a table into lines, for [`rows_of`].
fn lines_of(table: &str) -> String {
    format!(
        "\n  - {{name: {table}_lines, engine: embedded, \
         mapreduce: {{input: {table}, mapper: cat, reducers: 0}}}}"
    )
}

/// Runs a Python file and then SQL, each on an earlier result, and gives the user that Spark saw.
fn assert_results_pass_through_spark(sandbox: &Sandbox, keys: &str) -> String {
    sandbox.write("double.py", DOUBLE);
    sandbox.write("helper.py", "def twice(n):\n    return 2 * n\n");
    let steps = format!(
        r#"name: p
params: {{word: x}}
steps:
  - name: base
    engine: embedded
    sql: SELECT 21 AS n, TIMESTAMP '2024-03-31 02:30:00' AS at, DATE '1500-03-01' AS day
  - name: twice
    env: {{WORD: "{{{{ params.word }}}}"}}
    spark:
      app: double.py
      py_files: helper.py
      args: ["{{{{ steps.base.path }}}}", "{{{{ step.output }}}}", "{{{{ params.word }}}}"]
      {keys}
  - name: joined
    spark:
      sql: SELECT twice.n, at, day, arg = '{{{{ params.word }}}}', env = arg, who FROM base, twice
      {keys}
  - {{name: gate, verify: {{data: joined, rows: {{min: 1, max: 1}}}}}}{}"#,
        lines_of("joined")
    );
    sandbox.write("p.yaml", steps);
    sandbox.ok(&["run", "p.yaml", "-p", &format!("word={AWKWARD}")]);
    let [row] = &rows_of(sandbox, "joined_lines")[..] else { panic!("not one row") };
    let (values, user) = row.rsplit_once('\t').unwrap();
    assert_eq!(values, "42\t2024-03-31 02:30:00\t1500-03-01\ttrue\ttrue");
    user.into()
}

#[test]
fn with_no_spark_the_error_says_how_to_get_one_before_any_step_runs() {
    let sandbox = Sandbox::with_settings("[spark]\nhome = '/nowhere'");
    let refused = sandbox.run(&["job", "spark", "-e", "SELECT 1"]);
    refused.expect_stderr("has no Spark").expect_stderr("pip install pyspark");
    sandbox.write("p.yaml", "name: p\nsteps: [{name: a, spark: {sql: SELECT 1}}]");
    sandbox.run(&["run", "p.yaml"]).expect_stderr("pip install pyspark");
}

#[test]
fn settings_that_would_break_a_promise_are_refused() {
    let sandbox = Sandbox::new();
    for (setting, cause) in [
        ("spark.yarn.maxAppAttempts=2", "retries"),
        ("spark.kerberos.keytab=/etc/k", "keytab"),
        ("mapreduce.job.reduces=2", "spark.hadoop."),
    ] {
        let refused = sandbox.run(&["job", "spark", "--conf", setting, "-e", "SELECT 1"]);
        refused.expect_code(2).expect_stderr(cause);
    }
}

/// A vendor's wrapper is asked where the site's settings are, and no value shows on a command line.
#[test]
fn a_sites_settings_are_kept_and_the_jobs_own_go_in_a_file() {
    let sandbox = Sandbox::with_settings("[spark]\nhome = '../vendor'");
    sandbox.write("etc/spark-defaults.conf", "spark.sql.session.timeZone Asia/Tokyo");
    let wrapper = format!(
        r#"#!/bin/sh
test "$1" != --version || exec echo "Spark Command: java -cp /extra:{}:/jars/* -Xmx1g" >&2
echo "TZ is $TZ, with $*" | grep -v s3cret
for word; do case $word in --properties-file=*) cat "${{word#*=}}" ;; esac; done"#,
        sandbox.path("etc").display()
    );
    stand_in_for_spark(&sandbox, &wrapper);
    sandbox.write("a.py", "");
    let said = sandbox.run(&["job", "spark", "--conf", "spark.key=s3cret", "a.py"]).expect_code(0);
    let said = said.stdout + &said.stderr;
    for part in ["TZ is Asia/Tokyo", "timeZone Asia/Tokyo", "spark.key=s3cret"] {
        assert!(said.contains(part), "{part} in {said}");
    }
}

fn stand_in_for_spark(sandbox: &Sandbox, script: &str) {
    sandbox.write("script", script);
    // Not in this process, where another test's fork could keep the file open for writing.
    let mut install = std::process::Command::new("install");
    install.arg("-D").args(["script", "vendor/bin/spark-submit"].map(|it| sandbox.path(it)));
    crate::harness::Output::of(&mut install).expect_code(0);
}
