//! Values go to each release of Hive, and come back, exactly.

use super::hive_user::{HiveUser, is_profile};

/// Runs `query` on both engines, over the rows of `given` as the table `t`.
#[track_caller]
fn on_both_engines(user: &HiveUser, given: &str, queries: &[&str]) -> Vec<Vec<String>> {
    let mut steps = format!("\n  - {{ name: t, engine: embedded, sql: {given:?} }}");
    for (at, query) in queries.iter().enumerate() {
        for engine in ["embedded", "cluster"] {
            steps += &format!("\n  - {{ name: {engine}{at}, engine: {engine}, sql: {query:?} }}");
        }
    }
    user.run_steps(&steps).expect_code(0);
    let compare = |(at, query)| {
        let rows = user.rows_of(&format!("cluster{at}"));
        assert_eq!(rows, user.rows_of(&format!("embedded{at}")), "{query}");
        rows
    };
    queries.iter().enumerate().map(compare).collect()
}

fn times(values: &[&str]) -> String {
    let listed = values.join("', '");
    format!("SELECT CAST(v AS TIMESTAMP) AS ts FROM (SELECT explode(array('{listed}', '')) AS v) e")
}

#[test]
#[ignore = "needs a cluster of the matrix"]
fn decimals_of_each_width_arrive() {
    let given = "SELECT CAST(-9 AS DECIMAL(1,0)) AS a, CAST(-1234567.89 AS DECIMAL(9,2)) AS b, \
                 CAST('0.999999999999999999' AS DECIMAL(18,18)) AS c, \
                 CAST('-1234567890123456789012345678.05' AS DECIMAL(30,2)) AS d, array(1.5, -2.5) AS e";
    let queries = ["SELECT * FROM t", "SELECT sum(a), min(b), max(c), max(d) FROM t WHERE b < 0"];
    let found = on_both_engines(&HiveUser::new(), given, &queries);
    assert!(found[0][0].starts_with("-9\t-1234567.89\t0.999999999999999999\t"), "{found:?}");
}

#[test]
#[ignore = "needs a cluster of the matrix"]
fn timestamps_and_dates_arrive_and_return_whatever_the_servers_zone() {
    // Shanghai's clocks skipped the third, and showed the fourth twice.
    let given = times(&[
        "0001-01-01 00:00:00",
        "1899-12-31 23:59:59",
        "1988-04-17 02:30:00",
        "1988-09-11 01:30:00",
        "1969-12-31 23:59:59.5",
        "9999-12-31 23:59:59.999999",
    ]);
    let given = format!("SELECT ts, CAST(ts AS DATE) AS d FROM ({given}) g");
    let queries = [
        "SELECT CAST(ts AS STRING) AS ts, d = DATE '0001-01-01' AS d FROM t",
        "SELECT ts, d FROM t",
        "SELECT d FROM t",
        "SELECT array(ts) AS a, named_struct('ts', ts) AS s FROM t WHERE year(ts) > 1970",
    ];
    let found = on_both_engines(&HiveUser::new(), &given, &queries);
    assert!(found[1].contains(&"1988-04-17 02:30:00\t1988-04-17".into()), "{found:?}");
}

#[test]
#[ignore = "needs a cluster of the matrix"]
fn nested_timestamps_arrive_and_a_query_runs_once() {
    let user = HiveUser::new();
    let given = format!(
        "SELECT array(ts) AS a, map('k', named_struct('ts', ts)) AS m FROM ({}) g",
        times(&["2024-01-02 03:04:05.000006"])
    );
    on_both_engines(&user, &given, &["SELECT * FROM t", "SELECT a[0] AS ts FROM t"]);
    for step in ["cluster0", "cluster1"] {
        let log = user.ok(&["logs", "p", step]);
        assert_eq!(log.matches("Compiling command").count(), 1, "{log}");
    }
}

#[test]
#[ignore = "needs a cluster of the matrix"]
fn a_filter_that_is_pushed_into_a_file_loses_no_rows() {
    let given = "SELECT CAST(v AS DOUBLE) AS x, CAST(v AS FLOAT) AS y, CAST(v AS INT) AS n, \
                 IF(v = '', NULL, v) AS s, v <> '' OR NULL AS b \
                 FROM (SELECT explode(array('7', '')) AS v) e";
    let user = HiveUser::with_hive_keys("?hive.optimize.index.filter=true", "");
    let query = "SELECT * FROM t WHERE x > 5 AND y > 5 AND n > 5 AND s = '7' AND b = true";
    assert_eq!(on_both_engines(&user, given, &[query])[0].len(), 1);
}

#[test]
#[ignore = "needs a cluster of the matrix"]
fn a_window_function_takes_a_function_of_a_timestamp() {
    let given = times(&["2024-03-01 10:00:00", "2024-03-01 11:00:00"]);
    let gaps = "SELECT unix_timestamp(ts) - lag(unix_timestamp(ts)) \
                OVER (PARTITION BY to_date(ts) ORDER BY ts) AS gap FROM t";
    assert_eq!(on_both_engines(&HiveUser::new(), &given, &[gaps])[0], ["3600", "NULL", "NULL"]);
}

#[test]
#[ignore = "needs a cluster of the matrix"]
fn a_column_of_any_name_is_read_or_refused() {
    let user = HiveUser::new();
    let given = "SELECT TIMESTAMP '2024-01-02 03:04:05' AS `时间`, 2 AS `a-b`";
    on_both_engines(&user, given, &["SELECT max(`时间`) AS `最晚`, sum(`a-b`) AS n FROM t"]);
    let given = "SELECT 1 AS `城市`, 2 AS `a-b`";
    on_both_engines(&user, given, &["SELECT max(`城市`) AS `最大`, sum(`a-b`) AS n FROM t"]);

    let run = user.run_steps(
        r#"
  - { name: t, engine: embedded, sql: "SELECT 7 AS `a b`" }
  - { name: q, sql: "SELECT sum(`a b`) AS n FROM t" }"#,
    );
    if is_profile("hadoop-3.5") {
        run.expect_code(0);
        assert_eq!(user.rows_of("q"), ["7"]);
    } else {
        run.expect_code(1).expect_stderr("cannot read a column named `a b`");
    }
}

#[test]
#[ignore = "needs a cluster of the matrix"]
fn nested_times_that_an_old_hive_would_change_are_refused_there() {
    let user = HiveUser::new();
    for (time, refusal) in [
        ("1969-12-31 23:59:59.5", (!is_profile("hadoop-3.5")).then_some("beside an array")),
        ("1969-12-31 23:59:58.5", None),
        ("1500-03-01 00:00:00", is_profile("hadoop-3.3").then_some("two calendars")),
    ] {
        let query = format!("SELECT array(TIMESTAMP '{time}') AS a");
        if let Some(refusal) = refusal {
            user.run(&["sql", "-e", &query]).expect_code(1).expect_stderr(refusal);
        } else {
            assert_eq!(user.sql(&query), [format!("[\"{time}\"]")]);
        }
    }
}

#[test]
#[ignore = "needs a cluster of the matrix"]
fn the_first_day_in_hives_own_tables_is_read_as_written_or_refused() {
    for format in ["PARQUET", "ORC"] {
        let user = HiveUser::new();
        let definition = format!("(d DATE, ts TIMESTAMP) STORED AS {format}");
        user.create_table(&definition, "");
        user.ok(&["fs", "chmod", "777", &format!("{}/table", user.home())]);
        let first = "DATE '0001-01-01', TIMESTAMP '0001-01-01 12:00:00'";
        user.sql(&format!("INSERT INTO {} SELECT {first}", user.name));
        for (column, written) in [("d", "0001-01-01"), ("ts", "0001-01-01 12:00:00")] {
            let script = format!(
                "CREATE TEMPORARY EXTERNAL TABLE t {definition} LOCATION '{}/table';
                 SELECT {column} FROM t",
                user.home()
            );
            let read = user.run(&["sql", "--engine", "embedded", "-e", &script]);
            if format == "ORC" && is_profile("hadoop-3.3") {
                read.expect_code(1).expect_stderr("two calendars");
            } else {
                assert_eq!(read.expect_code(0).stdout.trim(), written, "{format}");
            }
        }
    }
}

#[test]
#[ignore = "needs a cluster of the matrix"]
fn a_day_that_hive_2_lacks_is_refused_there() {
    let user = HiveUser::new();
    let run = user.run_steps(
        r#"
  - { name: t, engine: embedded, sql: "SELECT DATE '1582-10-10' AS d" }
  - { name: q, sql: "SELECT datediff(d, '1970-01-01') AS n FROM t" }"#,
    );
    if is_profile("hadoop-2") {
        run.expect_code(1).expect_stderr("Hive 2 has no 1582-10-10");
    } else {
        run.expect_code(0);
    }
}

#[test]
#[ignore = "needs a cluster of the matrix"]
fn a_script_cannot_have_hive_2_shift_its_inputs() {
    let user = HiveUser::new();
    let run = user.run_steps(
        r#"
  - { name: t, engine: embedded, sql: "SELECT TIMESTAMP '2024-01-02 03:04:05' AS ts" }
  - name: q
    sql: SET hive.parquet.timestamp.skip.conversion=false; SELECT CAST(ts AS STRING) AS s FROM t"#,
    );
    if is_profile("hadoop-2") {
        run.expect_code(1).expect_stderr("would shift");
    } else {
        run.expect_code(0);
        assert_eq!(user.rows_of("q"), ["2024-01-02 03:04:05"]);
    }
}
