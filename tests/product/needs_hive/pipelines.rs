//! Pipelines whose SQL, checks and tables are Hive's.

use super::Hive;
use crate::{
    harness::{Output, Sandbox},
    sql::{flights, sorted_lines},
};

impl Hive {
    fn run_steps(&self, steps: &str) -> Output {
        self.write("p.yaml", format!("name: p\nsteps:{steps}"));
        self.run(&["run", "p.yaml"])
    }

    fn engines_of_sql_jobs(&self) -> Vec<String> {
        let jobs = self.json(&["job", "list", "--json"]);
        let sql = jobs.as_array().unwrap().iter().filter(|job| job["kind"] == "sql");
        let mut engines: Vec<_> = sql.map(|job| job["engine"].as_str().unwrap().into()).collect();
        engines.dedup();
        engines
    }
}

#[test]
#[ignore = "needs Hive and YARN"]
fn top_words_gives_what_it_gives_embedded() {
    let hive = Hive::new();
    let local = Sandbox::new();
    let words = [&*hive, &local].map(|sandbox| {
        sandbox.ok(&["init"]);
        let export = format!("{}/words.csv", hive.folder);
        sandbox.write(
            "pipeline.yaml",
            sandbox.read("pipeline.yaml").replace("/exports/words.csv", &export),
        );
        sandbox.ok(&["run", "pipeline.yaml"]);
        sandbox.ok(&["fs", "cat", &export])
    });
    assert!(words[0].lines().count() > 10);
    assert_eq!(sorted_lines(&words[0]), sorted_lines(&words[1]));
    assert_eq!(hive.engines_of_sql_jobs(), ["hive"]);
}

#[test]
#[ignore = "needs Hive"]
fn flights_gives_what_it_gives_embedded() {
    let hive = Hive::new();
    let on_hive = flights::run_and_check(&hive, flights::SAMPLE);
    assert_eq!(on_hive, flights::run_and_check(&Sandbox::new(), flights::SAMPLE));
    assert_eq!(hive.engines_of_sql_jobs(), ["hive"]);
}

#[test]
#[ignore = "needs Hive and ../shared/data"]
fn slow_a_month_of_flights_gives_what_it_gives_embedded() {
    let on_hive = flights::run_and_check(&Hive::new(), flights::JANUARY);
    assert_eq!(on_hive, flights::run_and_check(&Sandbox::new(), flights::JANUARY));
}

#[test]
#[ignore = "needs Hive"]
fn earlier_results_of_each_kind_are_tables() {
    let hive = Hive::new();
    hive.write("people.csv", "Id;Full Name;Seen\n007;Zoë;2024-01-02 03:04:05\n010;;\n");
    hive.write("notes.txt", "a\tb\n\\N\n");
    hive.write("events.jsonl", "{\"id\": \"007\", \"tags\": [\"x\", \"y\"]}\n");
    let steps = r#"
  - {name: people, upload: people.csv}
  - {name: notes, upload: notes.txt}
  - {name: events, upload: events.jsonl}
  - name: lengths
    engine: embedded
    mapreduce: {input: notes, mapper: "awk '{print length($0)}'", reducers: 0, columns: {n: int}}
  - {name: spaced, engine: embedded, sql: "SELECT 1.50 AS `a b`"}
  - name: keep
    sql: |
      CREATE TABLE kept AS
      SELECT concat_ws(' ', id, full_name, cast(seen AS string)) AS s FROM people
      UNION ALL SELECT line FROM notes
      UNION ALL SELECT tags[1] FROM events
      UNION ALL SELECT cast(n + 1 AS string) FROM lengths
      UNION ALL SELECT cast(`a b` * 2 AS string) FROM spaced"#;
    hive.run_steps(steps).expect_code(0);
    let kept = hive.sql("FROM kept SELECT replace(s, '\\\\', '/')");
    assert_eq!(
        sorted_lines(&kept),
        ["007 Zoë 2024-01-02 03:04:05", "010", "3", "3.0", "4", "NULL", "a\tb", "y"]
    );

    let clash = "\n  - {name: kept, upload: people.csv}\n  - {name: q, sql: SELECT * FROM kept}";
    hive.run_steps(clash).expect_code(1).expect_stderr("rename the step");
}

#[test]
#[ignore = "needs Hive"]
fn verify_finds_the_same_faults_on_both_engines() {
    let hive = Hive::new();
    hive.write("in.csv", "id,zip,price,state\n1,00501,2.5,open\n1,0050,-3,it's\n3,,1,shut\n");
    let findings = ["cluster", "embedded"].map(|engine| {
        let steps = format!(
            r#"
  - {{name: t, upload: in.csv}}
  - name: sane
    engine: {engine}
    verify:
      data: t
      rows: {{min: 3}}
      unique: [id]
      range: {{price: {{min: 0}}}}
      allowed: {{state: [open, shut, "it's"]}}
      pattern: {{zip: '\d{{5}}'}}
      assert: [{{overall: avg(price) < 1}}]"#
        );
        hive.run_steps(&steps).expect_code(1);
        hive.json(&["status", "p", "--json"])["steps"][1]["error"]["details"].to_string()
    });
    assert_eq!(findings[0], findings[1]);
    let named =
        ["unique", "range", "pattern", "allowed", "avg"].map(|check| findings[0].contains(check));
    assert_eq!(named, [true, true, true, false, false], "{}", findings[0]);
}

#[test]
#[ignore = "needs Hive"]
fn the_hive_sink_switches_a_partition_and_rolls_it_back() {
    let hive = Hive::new();
    hive.sql(
        "CREATE EXTERNAL TABLE report (word STRING, total BIGINT) PARTITIONED BY (dt STRING) \
         STORED AS ORC",
    );
    let publish = |content: &str| {
        hive.write("in.csv", content);
        hive.run_steps(&format!(
            "
  - {{name: t, upload: in.csv}}
  - name: serve
    publish:
      data: t
      to: [{{hive: {{name: report, table: {}.report, partition: {{dt: '2024-01-02'}}}}}}]",
            hive.database
        ))
    };
    let live = || hive.sql("FROM report SELECT *");
    publish("total,word\n1,old\n").expect_code(0);
    publish("total,word\n2,new\n").expect_code(0);
    assert_eq!(live(), "new\t2\t2024-01-02\n");
    publish("total,word\nmany,unfit\n").expect_code(1).expect_stderr("total");
    assert_eq!(live(), "new\t2\t2024-01-02\n");
    hive.ok(&["result", "rollback", "report"]);
    assert_eq!(live(), "old\t1\t2024-01-02\n");
}
