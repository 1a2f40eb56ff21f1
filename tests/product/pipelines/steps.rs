//! The kinds of step, and the keys that shape them.

use super::text;
use crate::harness::Sandbox;

/// A step that writes `table` to `/out` as lines.
fn dump(table: &str) -> String {
    format!(
        "\n  - {{name: dump, output: /out, mapreduce: {{input: {table}, mapper: cat, reducers: 0}}}}"
    )
}

#[test]
fn a_csv_as_a_spreadsheet_saves_it_gives_the_clean_files_rows() {
    let sandbox = Sandbox::new();
    sandbox.write("clean.csv", "id,n\n007,1\n008,\n");
    sandbox.write("Saved.CSV", "\u{feff}id;n\r\n007;1\r\n\r\n008;NA\r\n");
    sandbox.pipeline(
        "p",
        &format!(
            "params: {{file: x}}\nsteps:\n  - {{name: t, upload: '{{{{ params.file }}}}'}}{}",
            dump("t")
        ),
    );
    for file in ["file=clean.csv", "file=Saved.CSV"] {
        sandbox.ok(&["run", "p.yaml", "-p", file]);
        assert_eq!(sandbox.stored_lines("/out"), ["007\t1", "008\t\\N"]);
    }
    sandbox
        .run(&["run", "p.yaml", "-p", "file=gone.csv"])
        .expect_code(2)
        .expect_stderr("p.yaml:4:");
}

#[test]
fn values_reach_sql_and_shells_as_values() {
    let sandbox = Sandbox::new();
    let steps = r#"params: {v: x}
steps:
  - name: s
    shell: printf '%s|%s|%s' "$HOWDAH_PARAM_V" "$V" "$HOWDAH_PERIOD_START" > @/seen
    env: {V: "{{ params.v }}"}
  - name: q
    sql: SELECT 1 AS n, '{{ params.v }}' AS v"#;
    sandbox.pipeline("p", &format!("{steps}{}", dump("q")));
    let value = "it's; $(x) \"${hivevar:y}\" --";
    sandbox.ok(&["run", "p.yaml", "--at", "2024-05-02", "-p", &format!("v={value}")]);
    assert_eq!(sandbox.read("seen"), format!("{value}|{value}|2024-05-01T00:00:00Z"));
    assert_eq!(sandbox.stored_lines("/out"), [format!("1\t{value}")]);
}

#[test]
fn items_are_gathered_and_rounds_read_the_one_before() {
    let sandbox = Sandbox::new();
    let steps = "params: {seeds: [1]}
steps:
  - name: seeds
    for_each: params.seeds
    sql: SELECT CAST({{ item }} AS BIGINT) AS n, 'x' AS tag
  - name: doubled
    repeat: {from: seeds, max: 10, until: SELECT min(n) >= 20 FROM doubled}
    sql: SELECT n * 2 AS n, tag FROM previous
  - {name: never, when: steps.doubled.rows > 2, shell: 'false'}";
    sandbox.pipeline("p", &format!("{steps}{}", dump("doubled")));
    sandbox.ok(&["run", "p.yaml", "-p", "seeds=3,5"]);
    assert_eq!(sandbox.stored_lines("/out"), ["24\tx", "40\tx"]);
    assert!(sandbox.steps("p").contains("doubled[3]:succeeded1 never:skipped0"));
    sandbox.ok(&["run", "p.yaml", "--until", "seeds"]);
    assert!(sandbox.steps("p").ends_with("doubled:skipped0 never:skipped0 dump:skipped0"));
}

#[test]
fn streaming_options_give_a_secondary_sort() {
    let sandbox = Sandbox::new();
    sandbox.write("in.txt", "u\t3\nv\t1\nu\t10\nu\t2\n");
    let steps = "steps:
  - {name: text, upload: in.txt}
  - name: sorted
    output: /out
    mapreduce: {input: text, mapper: cat, reducer: cat, reducers: 3, key_fields: 2,
                partition_by: '-k1,1', sort_by: '-k1,1 -k2,2nr'}";
    sandbox.pipeline("p", steps);
    sandbox.ok(&["run", "p.yaml"]);
    let parts = [0, 1, 2].map(|part| sandbox.stored(&format!("/out/part-0000{part}")));
    // As in Hadoop, a separator follows the key though the value is empty.
    assert!(parts.iter().any(|part| part.contains("u\t10\t\nu\t3\t\nu\t2\t\n")), "{parts:?}");
}

#[test]
fn fs_steps_change_the_store_in_order() {
    let sandbox = Sandbox::new();
    sandbox.write("home/files/in/a", "new");
    sandbox.write("home/files/live/stale", "old");
    let steps = "steps:
  - name: swap
    fs:
      - copy: {from: /in, to: /live}
      - move: {from: /in, to: /archive/in}
      - touch: /live/_SUCCESS
      - chmod: {path: /archive, mode: 750}
      - mkdir: /in
      - delete: /never-there
  - {name: wild, fs: {delete: /user}}";
    sandbox.pipeline("p", steps);
    sandbox.run(&["run", "p.yaml"]).expect_code(1).expect_stderr("holds every home folder");
    assert_eq!(
        (sandbox.stored_lines("/live"), sandbox.stored("/archive/in/a")),
        (vec!["new".into()], "new".into())
    );
    assert!(
        sandbox.path("home/files/live/_SUCCESS").exists() && sandbox.stored_lines("/in").is_empty()
    );
}

#[test]
fn what_needs_hadoop_says_so_without_one() {
    let sandbox = Sandbox::new();
    sandbox.write("app.jar", "");
    for step in ["jar: {path: app.jar}", "engine: cluster, mapreduce: {input: /x, mapper: cat}"] {
        sandbox.pipeline("p", &format!("steps: [{{name: a, {step}}}]"));
        sandbox.run(&["run", "p.yaml"]).expect_code(1).expect_stderr("adoop");
    }
}

#[test]
fn a_wait_says_what_it_waits_for_and_holds_no_turn() {
    let sandbox = Sandbox::new();
    sandbox.write("home/files/logs/22/_SUCCESS", "");
    let steps = r#"max_parallel: 1
steps:
  - name: hours
    wait: {path: "/logs/{{ time | strftime('%H') }}", flag: _SUCCESS, range: {last: 2h, every: 1h}, poll: 1s}
  - {name: other, needs: [], sql: SELECT 1 AS n}
  - {name: row, wait: {query: SELECT n FROM other}}
  - {name: no_row, timeout: 2s, wait: {query: SELECT n FROM other WHERE n > 1}}"#;
    sandbox.pipeline("p", steps);
    let mut run = sandbox.spawn(&["run", "p.yaml", "--at", "2024-01-02"]);
    let status = sandbox
        .wait_until("p", "the last step to time out", |run| run["steps"][3]["state"] == "failed");
    assert!(text(&status["steps"][0]["reason"]).contains("/logs/23/_SUCCESS"), "{status}");
    sandbox.write("home/files/logs/23/_SUCCESS", "");
    assert_eq!(run.wait(), Some(1));
    assert_eq!(
        sandbox.steps("p"),
        "hours:succeeded1 other:succeeded1 row:succeeded1 no_row:failed1"
    );
}

#[test]
fn a_stored_pipeline_uploads_only_its_own_copy_or_from_an_import_folder() {
    let sandbox = Sandbox::with_settings("[scheduler]\nimport_dirs = ['../inbox']");
    sandbox.write("project/seed.txt", "kept\n");
    sandbox.write("inbox/today.txt", "imported\n");
    let secret = sandbox.write("secret.txt", "secret\n");
    std::os::unix::fs::symlink(secret, sandbox.path("inbox/link.txt")).unwrap();
    let steps = "name: p\nparams: {file: seed.txt}\nsteps: [{name: t, output: /out, upload: '{{ params.file }}'}]";
    sandbox.write("project/p.yaml", steps);
    sandbox
        .run(&["pipeline", "apply", "project/p.yaml", "-p", "file=secret.txt"])
        .expect_code(2)
        .expect_stderr("import_dirs");
    sandbox
        .run(&["pipeline", "apply", "project/p.yaml"])
        .expect_code(0)
        .expect_stderr("keeps a copy");
    std::fs::remove_dir_all(sandbox.path("project")).unwrap();
    sandbox.ok(&["pipeline", "trigger", "p"]);
    assert_eq!(sandbox.stored_lines("/out"), ["kept"]);
    sandbox.ok(&["pipeline", "trigger", "p", "-p", "file=inbox/today.txt"]);
    for outside in
        ["file=secret.txt", "file=inbox/../secret.txt", "file=inbox/link.txt", "file=inbox"]
    {
        sandbox
            .run(&["pipeline", "trigger", "p", "-p", outside])
            .expect_code(1)
            .expect_stderr("import folders");
    }
    assert_eq!(sandbox.stored_lines("/out"), ["imported"]);
}

#[test]
fn a_folder_in_files_arrives_whole() {
    let sandbox = Sandbox::new();
    sandbox.write("lib/__init__.py", "top\n");
    sandbox.write("lib/.hidden", "hidden\n");
    sandbox.write("lib/sub/a b#%.py", "deep\n");
    sandbox.write("lib/sub/large", "x".repeat(2 << 20));
    sandbox.write("library", "no part of it\n");
    std::os::unix::fs::symlink("sub", sandbox.path("lib/link")).unwrap();
    sandbox.write("home/files/shared/_sub/_x", "stored\n");
    sandbox.write("shared/_sub/_x", "stored\n");
    sandbox.write("home/files/in", "line\n");
    let steps = r#"steps:
  - name: script
    for_each: [1, 2, 3]
    shell:
      run: diff -r lib @/lib && diff -r other @/lib && diff -r shared @/shared
      files: [lib/, "./lib#other", "store:/shared/"]
  - name: job
    output: /out
    mapreduce:
      input: /in
      mapper: sh -c 'cat - lib/__init__.py lib/link/a* s/_sub/_x; echo $PYTHONPATH'
      reducers: 0
      properties: {mapreduce.job.maps: 1}
      files: [lib, "store:/shared#s"]"#;
    sandbox.pipeline("p", steps);
    sandbox.ok(&["run", "p.yaml"]);
    assert_eq!(sandbox.stored_lines("/out").concat(), ".\tdeep\tline\tstored\ttop\t");

    // A stored version keeps its own copy.
    sandbox
        .store("kept", "steps: [{name: a, shell: {run: cp lib/__init__.py @/seen, files: lib}}]");
    std::fs::remove_dir_all(sandbox.path("lib")).unwrap();
    sandbox.ok(&["pipeline", "trigger", "kept"]);
    assert_eq!(sandbox.read("seen"), "top\n");
}
