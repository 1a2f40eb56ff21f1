//! Conversions, and the jobs that other tests send.

use howdah_common::{JobFile, JobSpec};
use serde_json::json;

use crate::idl;

/// One job of each kind, with every field set, and no two fields alike.
pub fn every_job() -> Vec<JobSpec> {
    let data =
        json!({"path": "/t", "format": "orc", "columns": [{"name": "a", "type": "array<int>"}]});
    let file = |name: &str| json!({"name": name, "source": {"store": "/f"}});
    let works = [
        json!({"streaming": {
            "inputs": ["/in/*"], "tables": [data], "output": "/out", "columns": data["columns"],
            "mapper": "m", "reducer": "r", "combiner": "c", "partitioner": "p",
            "input_format": "i", "output_format": "o", "properties": {"p": "1"}, "env": {"E": "2"},
            "files": [{"name": "f", "source": {"inline": "AP8="}}],
            "archives": [file("a")], "libjars": [file("l")],
        }}),
        json!({"jar": {
            "jar": file("j"), "main_class": "M", "args": ["x"],
            "properties": {"p": "1"}, "env": {"E": "2"},
            "files": [file("f")], "archives": [file("a")], "libjars": [file("l")],
            "result": data,
        }}),
        json!({"sql": {
            "script": "s", "tables": {"t": data}, "variables": {"v": "1"}, "output": "/o",
        }}),
        json!({"shell": {"script": "s", "env": {"E": "2"}, "files": [file("f")]}}),
        json!({"import": {
            "source": "/s", "format": "csv", "columns": data["columns"], "output": "/o",
            "options": {"delimiter": ";", "header": false, "skip_lines": 2, "nulls": ["NA"],
                        "date_format": "%F", "decimal": ",", "encoding": "latin1",
                        "quote": "none", "blank_rows": "keep", "escape": "^",
                        "sheet": "Q1", "timezone": "Asia/Tokyo"},
        }}),
    ];
    let job = |work| json!({"name": "n", "engine": "cluster", "timeout_ms": 5, "work": work});
    works.map(|work| serde_json::from_value(job(work)).unwrap()).into()
}

#[test]
fn jobs_cross_the_wire_unchanged() {
    for job in every_job() {
        assert_eq!(JobSpec::try_from(idl::JobSpec::from(job.clone())).unwrap(), job);
    }
}

#[test]
fn a_job_file_cannot_leave_its_folder() {
    for name in ["", "..", "../x", "/etc/x", "a\0"] {
        assert!(
            JobFile::try_from(idl::JobFile::new(name.into(), vec![1], None)).is_err(),
            "{name}"
        );
    }
}

#[test]
fn the_method_table_matches_the_idl() {
    let idl = include_str!("../../howdah.thrift");
    let table: String = include_str!("../methods.rs").split_whitespace().collect();
    let mut methods = 0;
    for line in idl.lines().filter(|line| line.contains("(1: Credentials")) {
        let words: Vec<_> = line.split([' ', '(']).filter(|word| !word.is_empty()).collect();
        let entry = format!("Method<{},{}>=Method::new(\"{}\")", words[6], words[0], words[1]);
        assert!(table.contains(&entry), "{entry}");
        methods += 1;
    }
    assert_eq!(methods, table.matches("pubconst").count());
}
