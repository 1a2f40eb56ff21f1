//! The answers that the embedded engine is held to are still Hive's, also by way of Howdah's client.

use std::fs;

use serde::Deserialize;

use super::Hive;
use crate::{harness::repository, sql::sorted_lines};

#[derive(Deserialize)]
struct Case {
    name: String,
    sql: String,
    #[serde(default)]
    ordered: bool,
    /// `None` where Hive refused.
    rows: Option<Vec<Vec<Option<String>>>>,
}

/// Hive's vectorised answers differ from those that it gives row by row, which were recorded.
const ROW_BY_ROW: [&str; 3] =
    ["corners: narrowing_columns", "select: text_column_casts", "tables: late_values_in_parquet"];

/// Hive's vectorised windows, which Howdah's sessions turn off, gave this wrong answer.
const VECTORISED_WINDOW: &str = "windows: first_value_in_a_range";

/// Only the JDBC driver refused this, which cannot read the year 10000.
const REFUSED_BY_JDBC: &str = "corners: date_add('9999-12-31', 1)";

/// Howdah has Hive write each result to files, which puts structs' fields in lower case.
const FETCHED_DIRECTLY: &str = "tables: field_case_from_parquet";

/// Runs every `step`th case of the answer files whose names start with `kind`.
fn ask_again(kind: &str, step: usize) {
    let hive = Hive::new();
    let folder = repository("gateway/sql/tests/hive");
    let _gateway = hive.daemon(&["gateway"]);
    if kind == "queries" {
        hive.ok(&["sql", "-f", folder.join("setup.sql").to_str().unwrap()]);
    }
    let mut files: Vec<_> = fs::read_dir(folder.join("answers")).unwrap().flatten().collect();
    files.retain(|file| file.file_name().to_string_lossy().starts_with(kind));
    files.sort_by_key(fs::DirEntry::file_name);
    let lines: String = files.iter().map(|file| fs::read_to_string(file.path()).unwrap()).collect();
    assert!(lines.lines().count() >= 150);

    let differs = |case: Case| {
        let setting = if ROW_BY_ROW.contains(&case.name.as_str()) {
            "SET hive.vectorized.execution.enabled=false;"
        } else if case.name == VECTORISED_WINDOW {
            "SET hive.vectorized.execution.ptf.enabled=true;"
        } else {
            ""
        };
        let got = hive.run(&["sql", "-S", "-e", &format!("{setting}{}", case.sql)]);
        let Some(rows) = case.rows else {
            let code = if case.name == REFUSED_BY_JDBC { 0 } else { 1 };
            return (got.code != Some(code)).then(|| format!("{}: {got:?}", case.name));
        };
        let line = |row: Vec<Option<String>>| {
            let values: Vec<_> =
                row.iter().map(|value| value.as_deref().unwrap_or("NULL")).collect();
            values.join("\t") + "\n"
        };
        let expected: String = rows.into_iter().map(line).collect();
        let is_same = expected == got.stdout
            || case.name == FETCHED_DIRECTLY && expected.eq_ignore_ascii_case(&got.stdout)
            || !case.ordered && sorted_lines(&expected) == sorted_lines(&got.stdout);
        (!is_same || got.code != Some(0)).then(|| format!("{}: {expected:?}, {got:?}", case.name))
    };
    let cases = lines.lines().step_by(step).map(|line| serde_json::from_str(line).unwrap());
    let differences: Vec<_> = cases.filter_map(differs).collect();
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
#[ignore = "needs Hive"]
fn a_sample_of_the_queries() {
    ask_again("queries", 19);
}

#[test]
#[ignore = "needs Hive"]
fn slow_all_the_queries() {
    ask_again("queries", 1);
}

#[test]
#[ignore = "needs Hive"]
fn slow_a_sample_of_the_expressions() {
    ask_again("expressions", 5);
}
