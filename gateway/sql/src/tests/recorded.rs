//! Compares the engine's answers with those that Hive gave.

use std::{fs, path::PathBuf};

use howdah_common::Kind;
use serde::Deserialize;

use super::site::{Answer, Site, TextRows};
use crate::memory::Pace;

#[derive(Deserialize)]
struct Case {
    name: String,
    sql: String,
    #[serde(default)]
    ordered: bool,
    #[serde(default)]
    types: Vec<String>,
    /// `None` where Hive gave an error.
    rows: Option<TextRows>,
}

fn corpus() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/hive")
}

impl Case {
    fn agrees_with(&self, mut answer: Answer) -> Result<(), String> {
        let Some(mut rows) = self.rows.clone() else {
            return Err(format!("Hive fails: {answer:?}"));
        };
        if !self.ordered {
            rows.sort();
            answer.rows.sort();
        }
        // Hive's driver names nested types by their kind alone. A result has no VOID or VARCHAR.
        let same_type = |(hive, ours): (&String, &String)| match hive.as_str() {
            "array" | "map" | "struct" => ours.starts_with(hive),
            "void" | "null" => true,
            "varchar" => ours == "string",
            _ => ours == hive,
        };
        if rows == answer.rows && self.types.iter().zip(&answer.types).all(same_type) {
            return Ok(());
        }
        Err(format!("Hive {:?} {rows:?}\n  here {:?} {:?}", self.types, answer.types, answer.rows))
    }
}

async fn compare(kind: &str, at_least: usize, pace: Pace) {
    let [setup, refused, accepted] = ["setup.sql", "refused.txt", "accepted.txt"]
        .map(|name| fs::read_to_string(corpus().join(name)).unwrap());
    let site = Site { pace, ..Site::new() };
    site.run(&setup).await;
    let files = fs::read_dir(corpus().join("answers")).unwrap().map(|file| file.unwrap());
    let files = files.filter(|file| file.file_name().to_string_lossy().starts_with(kind));
    let lines: String = files.map(|file| fs::read_to_string(file.path()).unwrap()).collect();
    let mut same_rows = 0;
    let mut faults = Vec::new();
    for case in lines.lines().map(|line| serde_json::from_str::<Case>(line).unwrap()) {
        let is_refused = refused.lines().any(|name| name == case.name);
        let outcome = match site.answer(&site.job(&case.sql)).await {
            Ok(_) if is_refused => Err("it is listed as refused, and was answered".into()),
            Ok(_) if case.rows.is_none() && accepted.lines().any(|name| name == case.name) => {
                Ok(())
            }
            Ok(answer) => case.agrees_with(answer).inspect(|()| same_rows += 1),
            Err(error) if case.rows.is_none() && error.kind != Kind::Internal => Ok(()),
            Err(error) if is_refused && error.hint.iter().any(|hint| hint.contains("cluster")) => {
                Ok(())
            }
            Err(error) => Err(format!("{} {}", error.message, error.details.unwrap_or_default())),
        };
        faults.extend(outcome.err().map(|fault| format!("{}\n  {fault}", case.name)));
    }
    println!("{same_rows} of {} {kind} give Hive's rows", lines.lines().count());
    assert!(faults.is_empty(), "{} differ:\n{}", faults.len(), faults.join("\n"));
    assert!(same_rows >= at_least, "only {same_rows} were answered");
}

#[tokio::test]
async fn queries_get_hives_answers() {
    compare("queries", 150, Pace::Quick).await
}

#[tokio::test]
async fn queries_get_hives_answers_when_memory_is_spared() {
    compare("queries", 150, Pace::Sparing).await
}

#[tokio::test]
async fn expressions_get_hives_answers() {
    compare("expressions", 550, Pace::Quick).await
}

#[test]
fn every_function_is_compared_with_hive() {
    let files = fs::read_dir(corpus().join("answers")).unwrap();
    let lines: String =
        files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    let cases = lines.lines().map(|line| serde_json::from_str::<Case>(line).unwrap());
    let answered: String =
        cases.filter(|case| case.rows.is_some()).map(|case| case.sql + " ").collect();
    let answered = answered.to_lowercase();
    let words: Vec<_> = answered.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
    let mut names = crate::functions::names();
    names.retain(|name| name.starts_with(char::is_alphabetic) && !words.contains(name));
    assert_eq!(names, [""; 0]);
}

#[test]
fn hive_refused_every_reserved_word() {
    let lines = fs::read_to_string(corpus().join("answers/expressions-reserved.jsonl")).unwrap();
    let cases = lines.lines().map(|line| serde_json::from_str::<Case>(line).unwrap());
    let refused = cases.filter(|case| case.rows.is_none()).map(|case| case.sql);
    let words: Vec<_> = refused.map(|sql| sql.replace("SELECT 1 AS ", "")).collect();
    assert_eq!(words, howdah_hiveql::RESERVED);
    assert!(words.is_sorted());
}

mod needs_data {
    use super::*;

    fn site_with(files: &[&str]) -> (Site, PathBuf) {
        let data = std::env::var_os("HOWDAH_TEST_DATA").expect("HOWDAH_TEST_DATA names no folder");
        let site = Site::new();
        let data = PathBuf::from(data).join("hive");
        for name in files {
            site.put(&format!("/data/{name}/{name}"), fs::read(data.join(name)).unwrap());
        }
        (site, data)
    }

    #[tokio::test]
    #[ignore = "needs Hive's test data"]
    async fn hives_own_test_cases_pass() {
        let (site, data) = site_with(&["kv1.txt"]);
        site.run(
            "CREATE TABLE src (key STRING, value STRING);
             LOAD DATA INPATH '/data/kv1.txt' INTO TABLE src",
        )
        .await;
        let cases: Vec<Case> =
            serde_json::from_slice(&fs::read(data.join("cases.json")).unwrap()).unwrap();
        assert_eq!(cases.len(), 19);
        for case in cases {
            let mut answer = site.answer(&site.job(&case.sql)).await.expect(&case.name);
            for cell in answer.rows.iter_mut().flatten() {
                cell.get_or_insert("NULL".into());
            }
            assert_eq!(case.agrees_with(answer), Ok(()), "{}", case.name);
        }
    }

    #[tokio::test]
    #[ignore = "needs Hive's test data"]
    async fn hives_orc_and_parquet_files_are_read() {
        let (site, _) = site_with(&["alltypesorc", "part.orc", "part.parquet"]);
        let script = "CREATE EXTERNAL TABLE a (ctinyint TINYINT, csmallint SMALLINT, cint INT) \
                      STORED AS ORC LOCATION '/data/alltypesorc';
                      SELECT count(*), count(ctinyint), min(ctinyint), max(ctinyint) FROM a";
        assert_eq!(site.run(script).await, ["12288 9173 -64 62"]);
        let mut parts = Vec::new();
        for format in ["orc", "parquet"] {
            let script = format!(
                "CREATE EXTERNAL TABLE {format}s (p_partkey INT, p_name STRING) STORED AS {format} \
                 LOCATION '/data/part.{format}'; \
                 SELECT * FROM {format}s WHERE p_name > '' ORDER BY 1, 2"
            );
            parts.push(site.run(&script).await);
        }
        assert!(!parts[0].is_empty());
        assert_eq!(parts[0], parts[1]);
    }
}
