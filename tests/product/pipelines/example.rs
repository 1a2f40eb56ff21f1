//! The example pipeline, as a new user meets it.

use std::collections::BTreeMap;

use crate::harness::{Sandbox, repository};

fn exported(sandbox: &Sandbox) -> BTreeMap<String, u64> {
    let csv = sandbox.stored("/exports/words.csv");
    assert_eq!(csv.lines().next(), Some("word,total"));
    let rows = csv.lines().skip(1).map(|line| line.split_once(',').unwrap());
    rows.map(|(word, total)| (word.into(), total.parse().unwrap())).collect()
}

#[test]
fn it_counts_rightly_with_the_gateway_in_the_command_or_in_a_process_of_its_own() {
    let mut expected = BTreeMap::new();
    for book in std::fs::read_dir(repository("examples/top-words/books")).unwrap() {
        let text = std::fs::read_to_string(book.unwrap().path()).unwrap();
        for word in text.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty()) {
            *expected.entry(word.to_owned()).or_insert(0) += 1;
        }
    }
    expected.retain(|_, total| *total >= 2);
    for apart in [false, true] {
        let sandbox = Sandbox::new();
        let _gateway = apart.then(|| sandbox.daemon(&["gateway"]));
        sandbox
            .run(&["init", "demo"])
            .expect_code(0)
            .expect_stderr("howdah run demo/pipeline.yaml");
        sandbox
            .run(&["run", "demo/pipeline.yaml"])
            .expect_code(0)
            .expect_stderr("howdah result get words");
        assert_eq!(exported(&sandbox), expected);
        assert_eq!(sandbox.json(&["result", "get", "words", "the"])["total"], expected["the"]);
        assert!(sandbox.ok(&["result", "search", "word-search", "monster"]).contains("monster"));
    }
}

#[test]
fn a_failed_verify_publishes_nothing_and_leaves_the_earlier_result() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["init"]);
    sandbox.ok(&["run", "pipeline.yaml"]);
    let before = exported(&sandbox);
    let failed = sandbox.run(&["run", "pipeline.yaml", "-p", "min_count=20"]).expect_code(1);
    failed.expect_stderr("step `sane`").expect_stderr("10");
    assert!(sandbox.steps("top-words").ends_with("sane:failed1 serve:skipped0"));
    assert_eq!(exported(&sandbox), before);
    assert_eq!(sandbox.json(&["result", "get", "words", "monster"])["total"], 2);
}

#[test]
fn init_never_overwrites_an_edit() {
    let sandbox = Sandbox::new();
    sandbox.write("map.awk", "mine");
    sandbox.run(&["init"]).expect_code(1).expect_stderr("already exists");
    assert_eq!(sandbox.read("map.awk"), "mine");
    assert!(!sandbox.path("pipeline.yaml").exists());
}

#[test]
fn a_fault_in_the_file_gives_file_line_and_hint_before_anything_runs() {
    let sandbox = Sandbox::new();
    for (rest, line, hint) in [
        ("  - {name: b, shell: x, retrys: 1}", 5, "did you mean `retries`?"),
        ("  - {name: b, shell: x, needs: [frist]}", 5, "did you mean `first`?"),
        ("  - {name: b, sql: 'SELECT {{ params.dya }}'}", 5, "did you mean `day`?"),
        ("  - {name: b, shell: x, needs: [c]}\n  - {name: c, shell: x}", 5, "remove `c`"),
        ("schedule:\n  cron: 0 25 * * *", 6, "five fields"),
        ("  - {name: b, shell: {run: x, files: [gone.sh]}}", 5, "relative to"),
        ("  - {name: b, shell: x, pool: hive}", 5, "[pools]"),
    ] {
        sandbox.pipeline(
            "p",
            &format!("params: {{day: 1}}\nsteps:\n  - {{name: first, shell: touch @/ran}}\n{rest}"),
        );
        for command in ["check", "run"] {
            let refused = sandbox.run(&[command, "p.yaml"]).expect_code(2);
            refused.expect_stderr(&format!("p.yaml:{line}:")).expect_stderr(hint);
        }
    }
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn render_fills_in_templates_for_a_slot() {
    let sandbox = Sandbox::with_settings("[vars]\nroot = '/data'");
    let steps = r#"
schedule: {cron: "0 2 * * *", timezone: Asia/Shanghai}
params: {who: x}
steps:
  - name: a
    sql: SELECT '{{ params.who }}', '{{ run.period.start | utc }}'
    output: "{{ vars.root }}/{{ run.date | shift('-1d') | strftime('%Y%m%d') }}""#;
    sandbox.pipeline("p", steps);
    let rendered =
        sandbox.ok(&["render", "p.yaml", "--at", "2024-03-01T02:00", "-p", "who=O'Neil"]);
    assert!(rendered.contains(r"SELECT 'O\'Neil', '2024-02-28T18:00:00Z'"), "{rendered}");
    assert!(rendered.contains("/data/20240229"), "{rendered}");
    let next = sandbox.ok(&["pipeline", "next", "p.yaml", "--after", "2024-03-01", "-n", "2"]);
    assert_eq!(next, "2024-03-01T02:00:00+08:00\n2024-03-02T02:00:00+08:00\n");
}

mod needs_data {
    use super::*;

    #[test]
    #[ignore = "needs ../shared/data"]
    fn the_books_have_their_known_counts() {
        let sandbox = Sandbox::new();
        let file = repository("examples/top-words/pipeline.yaml");
        let books = "books=../shared/data/books";
        let mut run =
            sandbox.command(&["run", file.to_str().unwrap(), "-p", books, "-p", "min_count=1"]);
        crate::harness::Output::of(run.current_dir(repository(""))).expect_code(0);
        let words = exported(&sandbox);
        assert_eq!((words.len(), words.values().sum::<u64>()), (21_845, 598_420));
        assert_eq!((words["the"], words["and"], words["to"]), (28_483, 22_932, 15_252));
    }
}
