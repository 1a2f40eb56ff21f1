//! Samples and a dictionary for the two crates that read HiveQL.

use std::{fs, path::Path};

#[rustfmt::skip]
pub const DICTIONARY: &[&str] = &[
    "(…)", "[…]", "'…'", "\"…\"", "`…`", "/*…*/", "/*+…*/", "${…}", "${hivevar:…}", "f(…)",
    "(SELECT …)", "(SELECT * FROM … t)", "CASE WHEN … THEN 1 END", "CAST(… AS INT)", "array<…>",
    "map<int,…>", "struct<a:…>", "… + 1", "… OR a", "….a", "…[0]", "…, c№", "… IS NULL",
    "… IN (1)", "… BETWEEN 1 AND 2", "… OVER (ORDER BY a)", "… UNION ALL SELECT 1", "… JOIN t№",
    "… LATERAL VIEW explode(a) v№ AS c", "WITH w№ AS (…) SELECT 1", "INTERVAL … DAY",
    "(", ")", ",", ".", ";", "\\;", "\\", "\\u00", "'", "`", "--", "/*", "\n", " ", "$", "${",
    "${a}", "- ", "NOT ", "1.", "1e", "1BD", "*", "SELECT ", " FROM ", " AS ", "EXPLAIN ",
    "SET v№=", "ADD ", "dfs -rm ", "USE d№;", " INSERT INTO t№ ",
    " INSERT OVERWRITE DIRECTORY '/a' ", " LOCATION '/a' ",
    " PARTITION (p=№) ", "CREATE TEMPORARY TABLE t№ (a INT);", "decimal(38,38)", "varchar(№)",
];

const COMMANDS: &[&str] = &[
    "SET hivevar:a=1; SET b=${a}; SELECT '${hiveconf:b}' -- why\nFROM t",
    "ADD JAR /lib/it's.jar; dfs -rm -r /logs/*; USE d",
    "LOAD DATA INPATH '/in/a' OVERWRITE INTO TABLE d.t PARTITION (day='1')",
    "ALTER TABLE t DROP IF EXISTS PARTITION (day < '2024'), PARTITION (day='1', hour=2)",
    "CREATE TEMPORARY EXTERNAL TABLE t (a map<string,array<int>>) LOCATION '/a'; TRUNCATE TABLE t",
];

/// The scripts and expressions whose answers were recorded from Hive, and some commands.
pub fn samples() -> Vec<String> {
    let mut samples = Vec::new();
    for file in recorded("queries") {
        let scripts = file.split("-- case:").filter_map(|case| case.split_once('\n'));
        samples.extend(scripts.map(|(_, script)| script.trim().to_owned()));
    }
    // There are many more of these, and they are much alike.
    for file in recorded("expressions") {
        samples.extend(file.lines().step_by(10).map(|line| format!("SELECT {line}")));
    }
    samples.extend(COMMANDS.repeat(20).into_iter().map(String::from));
    samples
}

fn recorded(folder: &str) -> Vec<String> {
    let folder =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../gateway/sql/tests/hive").join(folder);
    let entries = fs::read_dir(folder).expect("the samples have moved").flatten();
    let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
    files.sort();
    files.iter().map(|file| fs::read_to_string(file).expect("a sample is unreadable")).collect()
}
