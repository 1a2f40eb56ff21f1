//! Whole pipelines on HDFS and YARN.

use super::site::{Bench, Site};
use crate::{harness::Sandbox, sql::sorted_lines};

/// Runs the example, unchanged, on the sandbox's cluster and on embedded defaults.
pub fn assert_example_is_the_same_as_embedded(on_cluster: &Sandbox) {
    let words = [on_cluster, &Sandbox::new()].map(|sandbox| {
        sandbox.ok(&["init"]);
        sandbox.ok(&["run", "pipeline.yaml"]);
        sandbox.ok(&["fs", "cat", "/exports/words.csv"])
    });
    assert!(words[0].lines().count() > 10);
    assert_eq!(sorted_lines(&words[0]), sorted_lines(&words[1]));
    let log = on_cluster.ok(&["logs", "top-words", "counts"]);
    assert!(log.contains("application_"), "{log}");
}

#[test]
#[ignore = "needs the test cluster"]
fn fs_steps_and_embedded_engines_work_on_hdfs() {
    let site = Site::shared();
    let Bench { sandbox, root, .. } = Bench::new(&site, "");
    sandbox.write("in.txt", "b\na\nb\n");
    let steps = format!(
        "name: p
steps:
  - {{name: lines, upload: in.txt}}
  - name: sorted
    engine: embedded
    mapreduce: {{input: lines, mapper: cat, reducers: 1, columns: {{word: string}}}}
    output: {root}/sorted
  - {{name: counts, sql: 'SELECT word, count(*) AS n FROM sorted GROUP BY word'}}
  - {{name: serve, publish: {{data: counts, to: [{{file: {{name: n, path: {root}/n.csv}}}}]}}}}
  - name: tidy
    fs:
      - copy: {{from: {root}/sorted, to: {root}/copy}}
      - move: {{from: {root}/copy, to: {root}/archive/copy}}
      - touch: {root}/archive/done
      - chmod: {{path: {root}/archive, mode: 750}}
      - delete: {root}/sorted"
    );
    sandbox.write("p.yaml", steps);
    sandbox.ok(&["run", "p.yaml"]);

    // Hadoop's own client is the witness.
    let hadoop = |args: &[&str]| {
        let mut command = std::process::Command::new(&site.hadoop);
        crate::harness::Output::of(command.arg("fs").args(args)).expect_code(0).stdout
    };
    let texts = hadoop(&["-cat", &format!("{root}/n.csv"), &format!("{root}/archive/copy/part-*")]);
    assert_eq!(sorted_lines(&texts), ["a\t", "a,1", "b\t", "b\t", "b,2", "word,n"]);
    let listed = hadoop(&["-ls", "-R", root.as_str()]);
    assert!(listed.contains("drwxr-x---") && listed.contains("/archive/done"), "{listed}");
    assert!(!listed.contains("/sorted"), "{listed}");
}

#[test]
#[ignore = "needs the test cluster"]
fn a_folder_in_files_reaches_the_tasks_on_yarn() {
    let site = Site::shared();
    let Bench { sandbox, root, .. } = Bench::new(&site, "");
    sandbox.write("in.txt", "line\n");
    sandbox.write("lib/__init__.py", "");
    sandbox.write("lib/sub/__init__.py", "WORD = 'imported'\n");
    let mapper = "import sys, lib.sub, other.sub
for line in sys.stdin:
    print(line.strip(), lib.sub.WORD, other.sub.WORD, open('shared/_x').read().strip())
";
    sandbox.write("map.py", mapper);
    sandbox.write("_x", "stored\n");
    sandbox.ok(&["fs", "mkdir", "-p", &format!("{root}/shared")]);
    sandbox.ok(&["fs", "put", "_x", &format!("{root}/shared/_x")]);
    let steps = format!(
        "name: p
steps:
  - {{name: lines, upload: in.txt}}
  - name: job
    output: {root}/out
    mapreduce:
      input: lines
      mapper: python3 map.py
      reducers: 0
      files: [map.py, lib/, 'lib#other', 'store:{root}/shared']"
    );
    sandbox.write("p.yaml", steps);
    sandbox.ok(&["run", "p.yaml"]);
    let written = sandbox.ok(&["fs", "cat", &format!("{root}/out/part-*")]);
    assert_eq!(written.trim(), "line imported imported stored");
    assert!(sandbox.ok(&["logs", "p", "job"]).contains("application_"));
}

#[test]
#[ignore = "needs the test cluster"]
fn a_file_that_is_published_over_one_with_an_acl_is_not_opened_to_its_group() {
    let site = Site::shared();
    let Bench { sandbox, root, .. } = Bench::new(&site, "");
    let file = format!("{root}/n.csv");
    let steps = format!(
        "name: p
steps:
  - {{name: rows, sql: SELECT 1 AS n}}
  - {{name: serve, publish: {{data: rows, to: [{{file: {{name: n, path: {file}}}}}]}}}}"
    );
    sandbox.write("p.yaml", steps);
    sandbox.ok(&["run", "p.yaml"]);
    let hadoop = |args: &[&str]| {
        let mut command = std::process::Command::new(&site.hadoop);
        crate::harness::Output::of(command.arg("fs").args(args)).expect_code(0).stdout
    };
    hadoop(&["-setfacl", "--set", "user::rw-,user:bob:r--,group::---,other::---", &file]);
    sandbox.ok(&["run", "p.yaml"]);
    let rights = hadoop(&["-getfacl", &file]);
    assert!(rights.contains("group::---") && rights.contains("other::---"), "{rights}");
}
