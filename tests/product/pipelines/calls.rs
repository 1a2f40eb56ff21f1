//! Pipelines that call other files.

use super::Database;
use crate::harness::Sandbox;

on_both_databases!(called_steps_are_redone_one_by_one_from_the_stored_files);

const EMBEDDED_KV: &str = "[sinks]\nkv = 'embedded'";

/// `lib/outer.yaml` calls `inner.yaml` beside it, whose last step fails for 2 until it is mended.
fn write_library(sandbox: &Sandbox) {
    let mended = sandbox.path("mended").display().to_string();
    sandbox.write("lib/base.csv", "base\n100\n");
    sandbox.write(
        "lib/outer.yaml",
        "name: outer
params: {n: 0}
steps:
  - {name: deep, call: {file: inner.yaml, params: {n: '{{ params.n }}'}}}
  - {name: twice, sql: SELECT n * 2 AS n FROM deep}",
    );
    sandbox.write(
        "lib/inner.yaml",
        format!(
            "name: inner
params: {{n: 0}}
steps:
  - {{name: base, upload: base.csv}}
  - {{name: try, shell: 'test $HOWDAH_PARAM_N != 2 -o -e {mended}'}}
  - {{name: sum, sql: 'SELECT base + {{{{ params.n }}}} AS n FROM base'}}"
        ),
    );
}

fn called_steps_are_redone_one_by_one_from_the_stored_files(database: Database) {
    let sandbox = database.sandbox(EMBEDDED_KV);
    write_library(&sandbox);
    let steps = "steps:
  - {name: ns, shell: {run: seq 3, columns: {n: int}}}
  - {name: c, for_each: steps.ns.values.n, call: {file: lib/outer.yaml, params: {n: '{{ item }}'}}}
  - {name: total, sql: 'SELECT 1 AS k, sum(n) AS n FROM c'}
  - {name: serve, publish: {data: total, to: {kv: {name: total, key: k}}}}";
    sandbox.store("p", steps);
    std::fs::remove_dir_all(sandbox.path("lib")).unwrap();
    sandbox.run(&["pipeline", "trigger", "p"]).expect_code(1).expect_stderr("c[2].deep.try");
    sandbox.write("mended", "");
    sandbox.ok(&["redo", "p"]);
    assert_eq!(sandbox.json(&["result", "get", "total", "1"])["n"], 612);
    let steps = sandbox.steps("p");
    for part in
        ["c[1].deep.try:succeeded1", "c[2].deep.base:succeeded1", "c[2].deep.try:succeeded2"]
    {
        assert!(steps.contains(part), "{part} in {steps}");
    }

    sandbox.ok(&["redo", "p", "--from-step", "c[3].deep.sum"]);
    let steps = sandbox.steps("p");
    for part in [
        "c[3].deep.try:succeeded1",
        "c[3].deep.sum:succeeded2",
        "c[3].twice:succeeded2",
        "c[1].twice:succeeded1",
        "total:succeeded2",
    ] {
        assert!(steps.contains(part), "{part} in {steps}");
    }
}

#[test]
fn a_list_that_shrinks_in_a_redo_leaves_no_rows_of_its_old_items() {
    let sandbox = Sandbox::with_settings(EMBEDDED_KV);
    write_library(&sandbox);
    sandbox.write("mended", "");
    let steps = "steps:
  - {name: ns, shell: {run: cat @/ns, columns: {n: int}}}
  - {name: c, for_each: steps.ns.values.n, call: {file: lib/outer.yaml, params: {n: '{{ item }}'}}}
  - {name: total, sql: 'SELECT 1 AS k, sum(n) AS n FROM c'}
  - {name: serve, publish: {data: total, to: {kv: {name: total, key: k}}}}";
    sandbox.store("p", steps);
    sandbox.write("ns", "1\n2\n3\n");
    sandbox.ok(&["pipeline", "trigger", "p"]);
    sandbox.write("ns", "5\n");
    sandbox.ok(&["redo", "p", "--from-step", "ns"]);
    assert_eq!(sandbox.json(&["result", "get", "total", "1"])["n"], 210);
    assert!(!sandbox.steps("p").contains("c[2]"), "{}", sandbox.steps("p"));
}

#[test]
fn an_edit_of_a_called_file_reruns_only_what_it_touches() {
    let sandbox = Sandbox::new();
    write_library(&sandbox);
    let steps = "steps:\n  - {name: c, call: lib/outer.yaml}\n  - {name: last, shell: 'false'}";
    sandbox.pipeline("p", steps);
    sandbox.run(&["run", "p.yaml"]).expect_code(1);
    sandbox.write("lib/inner.yaml", sandbox.read("lib/inner.yaml").replace("base + ", "base - "));
    sandbox.run(&["redo", "p", "--current-version"]).expect_code(1);
    let steps = sandbox.steps("p");
    for part in ["c.deep.try:succeeded1", "c.deep.sum:succeeded2", "c.twice:succeeded2"] {
        assert!(steps.contains(part), "{part} in {steps}");
    }
}

#[test]
fn one_called_file_checks_and_publishes_for_many_under_their_own_names() {
    let sandbox = Sandbox::with_settings(EMBEDDED_KV);
    sandbox.write(
        "serve.yaml",
        "name: serve
params: {name: x, n: 0}
steps:
  - {name: rows, sql: 'SELECT 1 AS k, {{ params.n }} AS n'}
  - {name: gate, verify: {data: rows, range: {n: {min: 1}}}}
  - {name: out, publish: {data: rows, to: {kv: {name: '{{ params.name }}', key: k}}}}",
    );
    let steps = "steps:
  - {name: a, call: {file: serve.yaml, params: {name: good, n: 7}}}
  - {name: b, call: {file: serve.yaml, params: {name: bad, n: -1}}}";
    sandbox.pipeline("p", steps);
    sandbox.run(&["run", "p.yaml"]).expect_code(1).expect_stderr("b.gate");
    assert_eq!(sandbox.json(&["result", "get", "good", "1"])["n"], 7);
    assert_ne!(sandbox.run(&["result", "get", "bad", "1"]).code, Some(0));
}

#[test]
fn a_calls_own_keys_hold_for_all_its_steps() {
    let sandbox = Sandbox::new();
    write_library(&sandbox);
    let steps = "steps:
  - {name: off, when: 'false', call: lib/inner.yaml}
  - {name: none, for_each: [], call: lib/inner.yaml}
  - {name: soft, optional: true, call: {file: lib/inner.yaml, params: {n: 2}}}
  - {name: kept, output: /kept, call: lib/inner.yaml}
  - {name: last, shell: 'echo $N > @/n', env: {N: '{{ steps.kept.first.n }}'}}";
    sandbox.pipeline("p", steps);
    sandbox.ok(&["run", "p.yaml"]);
    let steps = sandbox.steps("p");
    for part in ["off.try:skipped0", "soft.try:failed1", "soft:failed", "last:succeeded1"] {
        assert!(steps.contains(part), "{part} in {steps}");
    }
    assert!(!steps.contains("none[1].try:succeeded"), "{steps}");
    assert_eq!(sandbox.read("n"), "100\n");
    assert!(sandbox.ok(&["fs", "ls", "/kept"]).contains("/kept/"));

    sandbox.ok(&["run", "p.yaml", "--until", "kept.try"]);
    let steps = sandbox.steps("p");
    assert!(steps.contains("kept.try:succeeded1") && !steps.contains("kept.sum:succ"), "{steps}");
}

#[test]
fn a_called_check_guards_its_data_also_when_its_parameters_come_late_or_never() {
    let sandbox = Sandbox::with_settings(EMBEDDED_KV);
    let check = "[{name: ok, verify: {data: '{{ params.src }}', range: {n: {max: 5}}}}]";
    sandbox.write("check.yaml", format!("name: check\nparams: {{src: , other: }}\nsteps: {check}"));
    let (made, late) = ("'{{ steps.made.path }}'", "'{{ steps.pre.outputs.src }}'");
    for (when, src, needs) in [(false, made, "c"), (true, made, "made"), (true, late, "made")] {
        let steps = format!(
            r#"steps:
  - {{name: made, sql: 'SELECT 1 AS k, 99 AS n'}}
  - {{name: pre, when: '{when}', env: {{P: {made}}}, shell: 'sleep 1; echo src=$P > $HOWDAH_OUTPUTS'}}
  - {{name: c, call: {{file: check.yaml, params: {{src: {src}, other: {late}}}}}}}
  - {{name: serve, needs: {needs}, publish: {{data: made, to: {{kv: {{name: bad, key: k}}}}}}}}"#
        );
        sandbox.pipeline("p", &steps);
        sandbox.run(&["run", "p.yaml"]).expect_code(1).expect_stderr("is not verified");
        assert_ne!(sandbox.run(&["result", "get", "bad", "1"]).code, Some(0));
    }
}

#[test]
fn a_check_that_a_failure_kept_from_its_data_or_that_runs_beside_lets_nothing_through() {
    let sandbox = Sandbox::with_settings(EMBEDDED_KV);
    sandbox.write(
        "serve.yaml",
        "name: serve
params: {src: }
steps:
  - {name: slow, shell: sleep 1}
  - {name: ok, verify: {data: '{{ params.src }}', range: {n: {max: 5}}}}
  - {name: out, publish: {data: '{{ params.src }}', to: {kv: {name: other, key: k}}}}",
    );
    for (checks, needs) in [
        (
            "{name: p, optional: true, shell: 'false'}
  - {name: c, verify: {data: '{{ steps.p.outputs.path }}', rows: {min: 1}}}",
            "c",
        ),
        ("{name: c, call: {file: serve.yaml, params: {src: '{{ steps.made.path }}'}}}", "made"),
    ] {
        let steps = format!(
            "steps:
  - {{name: made, sql: 'SELECT 1 AS k, 99 AS n'}}
  - {checks}
  - {{name: serve, needs: {needs}, publish: {{data: made, to: {{kv: {{name: bad, key: k}}}}}}}}"
        );
        sandbox.pipeline("p", &steps);
        sandbox.run(&["run", "p.yaml"]).expect_code(1).expect_stderr("is not verified");
        assert_ne!(sandbox.run(&["result", "get", "bad", "1"]).code, Some(0));
    }
}

#[test]
fn items_that_would_write_one_place_or_misread_their_value_are_refused() {
    let sandbox = Sandbox::new();
    let run = |keys: &str, step: &str| {
        sandbox
            .write("one.yaml", format!("name: one\nparams: {{v: }}\nsteps: [{{name: a, {step}}}]"));
        let steps = format!(
            "steps:
  - {{name: p, shell: {{run: seq 3, columns: {{n: string}}}}}}
  - {{name: c, {keys}, call: {{file: one.yaml, params: {{v: '{{{{ item }}}}'}}}}}}"
        );
        sandbox.pipeline("p", &steps);
        sandbox.run(&["run", "p.yaml"])
    };
    let late = "for_each: steps.p.values.n";
    run("when: steps.p.rows > 0, for_each: [a, b]", "sql: SELECT 1, output: /out")
        .expect_code(2)
        .expect_stderr("at once");
    run(late, "sql: SELECT 1, output: '/out/{{ params.v | int % 2 }}'")
        .expect_code(1)
        .expect_stderr("at once");
    run(late, "sql: 'SELECT {{ 1 if params.v > 100 else 0 }}'")
        .expect_code(1)
        .expect_stderr("depends on whether");
    run(late, "sql: 'SELECT {{ params.v }}', output: '/out/{{ params.v }}'").expect_code(0);
}
