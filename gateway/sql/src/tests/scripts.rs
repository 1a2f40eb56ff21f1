//! Scripts: their variables, their errors, their limits, and being run again after a crash.

use bytesize::ByteSize;
use howdah_common::{ColumnType, Kind};
use howdah_hiveql::quote_text;
use rand::{SeedableRng, rngs::StdRng, seq::IndexedRandom};

use super::site::Site;
use crate::{
    SqlSettings,
    syntax::{ast::Statement, parse_statement, parse_type},
};

/// 400,000 different strings, of 25 MB in all.
const MANY: &str = "(SELECT concat(repeat('x', 56), a * 1000 + b) AS s FROM (SELECT 1) one
    LATERAL VIEW posexplode(split(space(399), ' ')) l AS a, i
    LATERAL VIEW posexplode(split(space(999), ' ')) r AS b, j) many";

#[tokio::test]
async fn variables_are_filled_in_and_other_text_is_not() {
    let script = "SET hivevar:n=9; SET day=0${n}; SET mapreduce.job.reduces=4;
                  SELECT '07:01:02', ${hivevar:n}, '${hiveconf:day}', '${unknown}'";
    assert_eq!(Site::new().run(script).await, ["07:01:02 9 09 ${unknown}"]);
}

#[tokio::test]
async fn a_setting_is_ignored_only_if_it_cannot_change_an_answer() {
    let site = Site::new();
    for setting in [
        "hive.merge.mapfiles=false",
        "hive.mapred.mode=nonstrict",
        "mapreduce.input.fileinputformat.split.maxsize=1000",
        "tez.queue.name=etl",
        "parquet.compression=GZIP",
        "orc.proleptic.gregorian.default=FALSE",
        "mapred.input.dir.recursive=true",
    ] {
        let script = format!("SET {setting}; SET report.day=7; SELECT ${{hiveconf:report.day}}");
        assert_eq!(site.run(&script).await, ["7"]);
    }
    for setting in [
        "hive.mapred.mode=strict",
        "hive.optimize.bi.enabled=true",
        "hive.cli.errors.ignore=true",
        "hive.input.format=com.example.Format",
        "hiveconf:orc.proleptic.gregorian.default=true",
        "hive.parquet.timestamp.skip.conversion=false",
        "parquet.column.index.access=true",
        "mapred.input.dir.recursive=false",
        "mapreduce.input.pathFilter.class=com.example.Filter",
        "serialization.null.format=NA",
        "textinputformat.record.delimiter=|",
        "ROLE admin",
    ] {
        let error = site.error(&format!("SET {setting}")).await;
        let key = setting.trim_start_matches("hiveconf:").split('=').next().unwrap();
        assert!(error.kind == Kind::Unsupported && error.message.contains(key), "{error:?}");
    }
}

#[tokio::test]
async fn a_table_is_made_again_from_the_statement_that_it_shows() {
    let site = Site::new();
    site.run("CREATE TABLE t (`user` ARRAY<STRUCT<`date`:DATE,firstName:STRING>>)").await;
    let statement = site.run("SHOW CREATE TABLE t").await.join("\n");
    let described = site.run(&format!("DROP TABLE t; {statement}; DESCRIBE t")).await;
    assert_eq!(described, ["user array<struct<date:date,firstName:string>> "]);
}

#[tokio::test]
async fn the_variance_of_a_long_frame_is_right() {
    // That of n whole numbers in a row is (n² - 1) / 12.
    let script = "SELECT count(*), max(abs(v - (n * n - 1) / 12)) < 1e-6 FROM (
        SELECT variance(i) OVER w AS v, count(*) OVER w AS n
        FROM (SELECT posexplode(split(space(2999), ' ')) AS (i, s)) numbers
        WINDOW w AS (ORDER BY i ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING)) frames";
    assert_eq!(Site::new().run(script).await, ["3000 true"]);
}

#[tokio::test]
async fn a_bare_null_column_is_a_column() {
    let script = "SELECT NULL, if(at = 0, NULL, at)
                  FROM (SELECT posexplode(split(space(19), ' ')) AS (at, s)) t";
    let rows = Site::new().run(script).await;
    assert_eq!((rows.len(), rows[0].as_str(), rows[19].as_str()), (20, "NULL NULL", "NULL 19"));
}

#[tokio::test]
async fn like_gives_the_same_whether_or_not_its_pattern_is_constant() {
    let site = Site::new();
    let mut random = StdRng::seed_from_u64(1);
    let mut text = |parts: &[&str], length: usize| {
        quote_text(&(0..length).map(|_| *parts.choose(&mut random).unwrap()).collect::<String>())
    };
    let letters = ["a", "A", "é", ".", "\n", "%", "_", "\\", "a part too long for a view"];
    let texts: Vec<_> = (0..200).map(|at| text(&letters, at % 4)).collect();
    let patterns: Vec<_> =
        (0..60).map(|at| text(&[&letters[..], &["%"; 6]].concat(), 1 + at % 3)).collect();
    let texts = format!("(SELECT explode(array({}, NULL)) AS s) t", texts.join(", "));
    let rows_like = async |pattern: fn(&String) -> String| {
        let tests: Vec<_> = patterns.iter().map(|it| format!("s LIKE {}", pattern(it))).collect();
        site.run(&format!("SELECT {} FROM {texts}", tests.join(", "))).await
    };
    let constant = rows_like(String::clone).await;
    assert_eq!(constant, rows_like(|it| format!("concat({it}, substr(s, 1, 0))")).await);
    assert!(["true", "false", "NULL"].iter().all(|value| constant.concat().contains(value)));
}

#[tokio::test]
async fn errors_name_the_line_the_cause_and_the_next_step() {
    let site = Site::new();
    site.run("CREATE TABLE staff (name STRING, team STRING)").await;
    for (script, message, hint) in [
        ("SELECT 1;\nSELECT nmae FROM staff", "line 2: there is no column `nmae`", "`name`"),
        ("SELECT * FROM stuff", "no table `stuff`", "`staff`"),
        ("SELECT 1;\nSELECT name,\nFROM staff", "line 3: expected an expression", "mend"),
        ("SELECT name FROM staff GROUP BY team", "`name` is not in GROUP BY", ""),
        ("INSERT INTO staff SELECT 1", "has 1 columns", "name, team"),
        ("SELECT xpath('a', 'b')", "the function `xpath`", "cluster"),
        ("ADD JAR /udfs.jar", "ADD JAR", "cluster"),
        ("SET hive.support.quoted.identifiers=none", "the setting", "cluster"),
        ("CREATE TABLE o STORED AS ORC AS SELECT 1 AS n", "writing ORC", "cluster"),
        ("SELECT TRANSFORM (name) USING 'cat' FROM staff", "TRANSFORM", "cluster"),
        ("DELETE FROM staff", "DELETE", "cluster"),
        ("SELECT user FROM staff", "found `user", "backticks round it: `user`"),
        ("SELECT name rows FROM staff", "found `rows", "backticks round it: `rows`"),
        ("SELECT interval FROM staff", "found `interval", "backticks round it: `interval`"),
        ("CREATE TABLE days (date STRING)", "found `date", "backticks round it: `date`"),
        ("SELECT _c0 FROM (SELECT 1) t", "backticks round a name", "mend"),
        ("SELECT 2 days", "INTERVAL", "put AS before it"),
        ("SELECT * FROM (SELECT 1) t (n)", "Hive's grammar has no list", "WITH t"),
    ] {
        let error = site.error(script).await;
        assert!(error.message.contains(message), "{error:?}");
        assert!(error.hint.clone().unwrap_or_default().contains(hint), "{error:?}");
    }
}

#[tokio::test]
async fn an_error_names_its_line_once() {
    let site = Site::new();
    let syntax = site.error("SELECT 1;\nSELECT\n)").await.message;
    assert_eq!(syntax, "line 3: expected an expression, but found `)`");
    let refusal = site.error("SELECT 1;\nDELETE FROM t").await.message;
    assert_eq!(refusal, "line 2: the embedded SQL engine does not support DELETE");
}

#[test]
fn a_statement_and_a_declared_column_each_keep_their_spellings_of_types() {
    const REFUSED: &str = "refused";
    for (text, in_statement, declared) in [
        ("Array< NUMERIC(5) >", "array<decimal(5,0)>", "array<decimal(5,0)>"),
        ("struct<`aB`:integer>", "struct<aB:int>", "struct<aB:int>"),
        ("varchar(3)", "varchar(3)", "string"),
        ("varchar(max)", REFUSED, "string"),
        ("char(3)", REFUSED, "string"),
        ("struct<date:date>", REFUSED, "struct<date:date>"),
        ("map<array<int>,int>", REFUSED, "map<array<int>,int>"),
        ("double precision", "double", REFUSED),
        ("dec", "decimal(10,0)", REFUSED),
        ("struct<a:int COMMENT 'b'>", "struct<a:int>", REFUSED),
        ("decimal(39)", REFUSED, REFUSED),
    ] {
        let parsed = parse_type(text).map_or(REFUSED.into(), |ty| ty.to_string());
        assert_eq!(parsed, in_statement, "{text}");
        let parsed = text.parse::<ColumnType>().map_or(REFUSED.into(), |ty| ty.to_string());
        assert_eq!(parsed, declared, "{text}");
    }
}

#[tokio::test]
async fn limits_are_refused_and_what_is_below_them_runs() {
    let site = Site::new();
    let nested = |depth: usize| format!("SELECT {}1{}", "(".repeat(depth), ")".repeat(depth));
    let chained = |length: usize| format!("SELECT {}1", "1 + ".repeat(length));
    assert_eq!(site.run(&nested(400)).await, ["1"]);
    assert_eq!(site.run(&chained(300)).await, ["301"]);
    let coalesced =
        format!("SELECT {}n{} FROM (SELECT 1 AS n) t", "coalesce(".repeat(40), ", 0)".repeat(40));
    assert_eq!(site.run(&coalesced).await, ["1"]);
    for script in [nested(100_000), chained(100_000), "SELECT repeat('ab', 2000000000)".into()] {
        assert_eq!(site.error(&script).await.kind, Kind::LimitExceeded);
    }
}

#[tokio::test]
async fn sorts_and_aggregations_spill_under_a_small_cap() {
    let site = Site::with(&SqlSettings { memory: ByteSize::mib(16), ..SqlSettings::default() });
    site.run(&format!("CREATE TABLE t AS SELECT s FROM {MANY}")).await;
    let groups = "SELECT count(*), max(n) FROM (SELECT s, count(*) AS n FROM t GROUP BY s) g";
    assert_eq!(site.run(groups).await, ["400000 1"]);
    let sorted = site.run("SELECT s FROM t ORDER BY s").await;
    assert!(sorted.len() == 400_000 && sorted.is_sorted());
    assert_eq!(site.error("SELECT size(collect_list(s)) FROM t").await.kind, Kind::LimitExceeded);
}

#[tokio::test]
async fn a_script_that_changed_something_is_never_run_twice() {
    let site = Site::new();
    site.run("CREATE TABLE t (n INT)").await;
    let mut finished = site.job("INSERT INTO t VALUES (1); SELECT * FROM t");
    // A failure leaves the job's folder as a crash at that point would.
    let mut cut_off = site.job("INSERT INTO t VALUES (2); SELECT assert_true(false)");
    site.answer(&finished).await.unwrap();
    site.answer(&cut_off).await.unwrap_err();
    finished.resumed = true;
    cut_off.resumed = true;
    assert_eq!(site.answer(&finished).await.unwrap().rows.len(), 1);
    assert_eq!(site.answer(&cut_off).await.unwrap_err().kind, Kind::OutcomeUnknown);
    assert_eq!(site.run("SELECT * FROM t").await, ["1", "2"]);
}

#[tokio::test]
async fn a_script_that_changed_only_its_session_is_run_again() {
    let site = Site::new();
    let mut job = site.job(
        "SET hivevar:t=copy; USE default;
         CREATE TEMPORARY EXTERNAL TABLE n (s STRING) LOCATION '/n';
         CREATE TEMPORARY TABLE ${t} AS SELECT * FROM n;
         INSERT INTO ${t} VALUES ('b'); DROP TABLE n;
         SELECT assert_true(count(*) = 2) FROM copy;
         SELECT * FROM copy",
    );
    site.answer(&job).await.unwrap_err();
    site.put("/n/a.txt", "a\n");
    job.resumed = true;
    assert_eq!(site.answer(&job).await.unwrap().rows.len(), 2);
    // As after a crash between writing the result and recording the job's end.
    assert_eq!(site.answer(&job).await.unwrap().rows.len(), 2);
}

#[tokio::test]
async fn a_write_through_a_temporary_table_is_never_run_twice() {
    let site = Site::new();
    let mut job = site.job(
        "CREATE TEMPORARY EXTERNAL TABLE n (s STRING) LOCATION '/n';
         INSERT INTO n VALUES ('a'); SELECT assert_true(false)",
    );
    site.answer(&job).await.unwrap_err();
    job.resumed = true;
    assert_eq!(site.answer(&job).await.unwrap_err().kind, Kind::OutcomeUnknown);
}

const PIECES: &[&str] = &[
    "select",
    "from",
    "t",
    "(",
    ")",
    ",",
    ".",
    "*",
    "1",
    "1e",
    ".5bd",
    "'a'",
    "'\\",
    "'\\u12",
    "`",
    "é",
    "case",
    "when",
    "as",
    "in",
    "not",
    "over",
    "group by",
    "insert into",
    "create table",
    "array<",
    ">",
    "[",
    "/*",
    "lateral view",
    "union",
    "partition",
    "interval",
    "is",
    "-",
    "values",
    "with",
];

fn random_runs(pieces: &[&'static str]) -> Vec<Vec<&'static str>> {
    let mut random = StdRng::seed_from_u64(1);
    (0..5000).map(|n| (0..n % 9).map(|_| *pieces.choose(&mut random).unwrap()).collect()).collect()
}

#[test]
fn any_text_is_parsed_or_refused() {
    for pieces in random_runs(PIECES) {
        for text in [
            pieces.join(" "),
            format!("select {}", pieces.concat()),
            format!("select {}", pieces.join(" ")),
        ] {
            if let Err(error) = parse_statement(&text, 1) {
                assert!(matches!(error.kind, Kind::InvalidArgument | Kind::Unsupported), "{text}");
            }
        }
    }
}

#[test]
fn quoted_text_is_read_back_as_it_was() {
    for pieces in random_runs(&["a", "'", "\"", "\\", "$", "%", "_", "u", "0", "\n", "😀"]) {
        let script = format!("LOAD DATA INPATH {} INTO TABLE t", quote_text(&pieces.concat()));
        let parsed = parse_statement(&script, 1).unwrap();
        assert!(
            matches!(parsed, Statement::Load { path, .. } if path == pieces.concat()),
            "{script}"
        );
    }
}

#[tokio::test]
async fn a_result_in_between_that_hive_may_or_may_not_cut_is_refused() {
    let site = Site::new();
    site.run(
        "CREATE TABLE t (n INT, f FLOAT); INSERT INTO t VALUES (100000, 79.553), (NULL, NULL)",
    )
    .await;
    for (refused, wider) in
        [("n * n % 7", "BIGINT"), ("-(n * n) + 1L", "BIGINT"), ("f * 6432 / f", "DOUBLE")]
    {
        let error = site.error(&format!("SELECT {refused} FROM t")).await;
        assert!(error.hint.as_ref().unwrap().contains(wider), "{refused}: {error:?}");
    }
    for (query, answer) in [
        (
            "n * n, n * n + 1, (n + n) % 7, f * 2 / f FROM t WHERE n > 0",
            "1410065408 1410065409 3 2.0",
        ),
        ("CAST(n AS BIGINT) * n % 7 FROM t WHERE n > 0", "4"),
        ("n * n / 2 FROM t WHERE n IS NULL", "NULL"),
        ("(n + 1) % 7, max(n * 2) / 2 FROM t WHERE n > 0 GROUP BY n + 1", "6 100000.0"),
        ("(n + 1) % 7 FROM t WHERE n > 0 GROUP BY (n + 1) % 7", "6"),
    ] {
        assert_eq!(site.run(&format!("SELECT {query}")).await, [answer], "{query}");
    }
}
