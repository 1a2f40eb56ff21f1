//! What is past a limit is refused before anything is stored, and what is at it works.

use bytesize::ByteSize;
use howdah_common::Kind;

use super::site::Site;
use crate::{SqlSettings, memory::Pace};

impl Site {
    async fn assert_past_limit(&self, script: &str, words: &str) {
        let error = self.error(script).await;
        assert!(error.kind == Kind::LimitExceeded && error.message.contains(words), "{error:?}");
    }
}

/// `inner` within so many of `outer`, in place of its `$`.
fn wrapped(outer: &str, times: usize, inner: &str) -> String {
    (0..times).fold(inner.into(), |text, _| outer.replace('$', &text))
}

#[tokio::test]
async fn what_multiplies_at_each_level_is_refused() {
    let site = Site::new();
    let with = |levels: usize, query: &str| {
        let level = |n| format!(", t{} AS ({})", n + 1, query.replace('$', &format!("t{n}")));
        let all: String = (0..levels).map(level).collect();
        format!("WITH t0 AS (SELECT 1 AS n){all} SELECT * FROM t{levels}")
    };
    let of_n = |expr: String| format!("SELECT {expr} FROM (SELECT 1 AS n) t");
    for (script, words) in [
        (with(40, "SELECT * FROM $ UNION ALL SELECT * FROM $"), "10000 subqueries"),
        (with(2000, "SELECT * FROM $"), "3000 deep"),
        (with(30, "SELECT struct(n, n) AS n FROM $"), "20000 columns"),
        (of_n(wrapped("CASE $ WHEN 1 THEN 2 WHEN 2 THEN 1 END", 40, "n")), "repeats"),
        (of_n(wrapped("nullif($, 2)", 40, "n")), "100000 operations"),
        (of_n(wrapped("array($)", 32, "n")), "31 deep"),
    ] {
        site.assert_past_limit(&script, words).await;
    }
}

#[tokio::test]
async fn the_deepest_type_that_can_be_stored_can_be_read() {
    let site = Site::new();
    for (at, (ty, value, most)) in [
        ("array<$>", "array($)", 31),
        ("struct<a:$>", "named_struct('a', $)", 31),
        ("map<int,$>", "map(1, $)", 15),
    ]
    .into_iter()
    .enumerate()
    {
        let create = |depth| {
            format!("CREATE TABLE t{at} (c {}) STORED AS PARQUET", wrapped(ty, depth, "int"))
        };
        site.assert_past_limit(&create(most + 1), "31 deep").await;
        let fill = format!("INSERT INTO t{at} SELECT {}", wrapped(value, most, "7"));
        let rows = site.run(&format!("{}; {fill}; SELECT * FROM t{at}", create(most))).await;
        assert!(rows[0].contains('7'), "{rows:?}");
    }
    let columns: Vec<_> = (0..=20_000).map(|n| format!("c{n} INT")).collect();
    let wide = format!("CREATE TABLE wide ({})", columns.join(", "));
    site.assert_past_limit(&wide, "20000 columns").await;
    assert_eq!(site.run("SHOW TABLES").await, ["t0", "t1", "t2"]);
}

#[tokio::test]
async fn the_deepest_view_that_can_be_made_can_be_read() {
    let site = Site::new();
    let on_last = |n: usize| format!("CREATE VIEW v{} AS SELECT * FROM v{n};", n + 1);
    let views: String = (1..50).map(on_last).collect();
    site.run(&format!("CREATE VIEW v1 AS SELECT 7 AS n; {views}")).await;
    site.assert_past_limit(&on_last(50), "50 deep").await;
    assert_eq!(site.run("SELECT * FROM v50").await, ["7"]);
}

/// With a table of 26 MB.
async fn with_little_memory() -> Site {
    let settings = SqlSettings { memory: ByteSize::mib(16), ..SqlSettings::default() };
    let site = Site { pace: Pace::Sparing, ..Site::with(&settings) };
    site.run(
        "CREATE TABLE t AS SELECT n, lpad(n, 400, '0') AS s
         FROM (SELECT posexplode(split(space(65535), ' ')) AS (n, v)) numbers",
    )
    .await;
    site
}

#[tokio::test]
async fn a_join_spills_when_memory_is_spared() {
    let mut site = with_little_memory().await;
    let join = "SELECT count(*) FROM t a JOIN t b ON a.n = b.n WHERE a.s = b.s";
    assert_eq!(site.run(join).await, ["65536"]);
    site.pace = Pace::Quick;
    site.assert_past_limit(join, "`[sql] memory`").await;
}

#[tokio::test]
async fn a_window_holds_one_partition_at_a_time() {
    let site = with_little_memory().await;
    let sizes = |window: &str| {
        format!(
            "SELECT size, count(*) FROM (SELECT count(s) OVER ({window}) AS size FROM t) w
             GROUP BY size ORDER BY size"
        )
    };
    assert_eq!(site.run(&sizes("PARTITION BY n DIV 8192")).await, ["8192 65536"]);
    assert_eq!(site.run(&sizes("PARTITION BY n DIV 10000")).await, ["5536 5536", "10000 60000"]);
    site.assert_past_limit(&sizes(""), "`[sql] memory`").await;
}
