//! Which data may go live, and which version a run or a rollback leaves there.

use crate::harness::{Output, Sandbox};

const KV: &str = "{kv: {name: r, key: k}}";

fn write_pipeline(sandbox: &Sandbox, sinks: &str) {
    let steps = format!(
        "- {{name: a, sql: \"SELECT 1 AS k, '{{{{ params.v }}}}' AS v\"}}\n\
         - {{name: b, publish: {{data: a, to: [{sinks}], keep: 9}}}}"
    );
    sandbox.write("p.yaml", format!("name: p\nparams: {{v: x}}\nsteps:\n{steps}"));
}

#[track_caller]
fn publish(sandbox: &Sandbox, value: &str, more: &[&str]) -> Output {
    sandbox.run(&[&["run", "p.yaml", "-p", &format!("v={value}")], more].concat()).expect_code(0)
}

fn live(sandbox: &Sandbox) -> String {
    sandbox.json(&["result", "get", "r", "1"])["v"].as_str().unwrap().into()
}

fn run_steps(sandbox: &Sandbox, steps: &[&str]) -> Output {
    sandbox.write("p.yaml", format!("name: p\nsteps: [{}]", steps.join(", ")));
    sandbox.run(&["run", "p.yaml"])
}

#[test]
fn a_rollback_passes_over_what_was_rolled_back_from() {
    let sandbox = Sandbox::new();
    write_pipeline(&sandbox, KV);
    publish(&sandbox, "good", &[]);
    for bad in ["bad", "worse"] {
        publish(&sandbox, bad, &[]);
        sandbox.ok(&["result", "rollback", "r"]);
        assert_eq!(live(&sandbox), "good");
    }
    sandbox.run(&["result", "rollback", "r"]).expect_code(1);
    sandbox.ok(&["result", "rollback", "r", "--to", "2"]);
    assert_eq!(live(&sandbox), "bad");
}

#[test]
fn a_hold_covers_later_partitions_and_their_runs_say_so() {
    let sandbox = Sandbox::new();
    write_pipeline(&sandbox, "{file: {name: r, path: '/f/{{ run.date }}.csv'}}");
    for value in ["good", "bad"] {
        publish(&sandbox, value, &["--at", "2024-03-01"]);
    }
    sandbox.ok(&["result", "rollback", "r", "--hold"]);
    publish(&sandbox, "bad", &["--at", "2024-03-02"]).expect_stderr("succeeded (not published)");
    sandbox.run(&["fs", "test", "-e", "/f/2024-03-02.csv"]).expect_code(1);
    for shown in [sandbox.ok(&["status"]), sandbox.ok(&["status", "p"])] {
        assert!(shown.contains("not published") && shown.contains("is held"), "{shown}");
    }
    assert_eq!(sandbox.json(&["status", "p", "--json"])["passed_over"], true);

    sandbox.ok(&["result", "release", "r"]);
    sandbox.ok(&["redo", "p", "--from-step", "b"]);
    assert!(sandbox.ok(&["fs", "cat", "/f/2024-03-02.csv"]).contains("bad"));
    assert_eq!(sandbox.json(&["status", "p", "--json"])["passed_over"], false);
}

#[test]
fn a_slot_in_the_future_freezes_nothing_and_an_old_one_says_that_it_was_passed_over() {
    let sandbox = Sandbox::new();
    write_pipeline(&sandbox, KV);
    publish(&sandbox, "typo", &["--at", "2262-01-01"]);
    publish(&sandbox, "today", &[]);
    assert_eq!(live(&sandbox), "today");
    publish(&sandbox, "old", &["--at", "2024-01-01"]).expect_stderr("not published");
    assert_eq!(live(&sandbox), "today");
}

#[test]
fn a_switch_that_one_sink_would_refuse_moves_none() {
    let sandbox = Sandbox::new();
    write_pipeline(&sandbox, &format!("{KV}, {{file: {{name: f, path: /f.csv}}}}"));
    for value in ["one", "two"] {
        publish(&sandbox, value, &[]);
    }
    sandbox.write("home/files/f.csv", "somebody else's");
    sandbox.run(&["result", "rollback", "r", "--all-sinks"]).expect_code(1).expect_stderr("f.csv");
    sandbox.run(&["run", "p.yaml", "-p", "v=three"]).expect_code(1);
    assert_eq!(live(&sandbox), "two");
}

#[test]
fn a_failed_check_stops_its_files_under_any_spelling() {
    let sandbox = Sandbox::new();
    sandbox.write("home/files/data/rows.jsonl", r#"{"k":1,"v":null}"#);
    sandbox.write("rows.jsonl", r#"{"k":1,"v":null}"#);
    for (verified, published) in [
        ("/data", "/data/"),
        ("/data", "/data/rows.jsonl"),
        ("a", "{{ steps.a.path }}"),
        ("/copy", "a"),
    ] {
        let steps = [
            "{name: a, upload: rows.jsonl, output: /copy}",
            &format!("{{name: sane, verify: {{data: '{verified}', not_null: [v]}}}}"),
            &format!("{{name: b, publish: {{data: '{published}', to: [{KV}]}}}}"),
        ];
        run_steps(&sandbox, &steps).expect_code(1).expect_stderr("not_null");
        sandbox
            .run(&["mark", "p", "sane", "succeeded"])
            .expect_code(1)
            .expect_stderr("not verified");
    }
    sandbox.run(&["result", "get", "r", "1"]).expect_code(1);
}

#[test]
fn a_file_swapped_after_its_check_is_seen_though_its_length_and_time_are_kept() {
    let sandbox = Sandbox::new();
    let file = sandbox.write("home/files/data/rows.jsonl", r#"{"k":1,"v":"ok"}"#);
    let swap = || {
        let was = file.metadata().unwrap().modified().unwrap();
        std::fs::write(&file, r#"{"k":1,"v":"no"}"#).unwrap();
        std::fs::File::open(&file).unwrap().set_modified(was).unwrap();
    };
    let steps = [
        "{name: sane, verify: {data: /data, allowed: {v: [ok]}}}",
        &format!("{{name: swap, shell: '{}'}}", sandbox.pause()),
        &format!("{{name: b, publish: {{data: /data/, to: [{KV}]}}}}"),
    ];
    sandbox
        .at_pause(swap, || run_steps(&sandbox, &steps))
        .expect_code(1)
        .expect_stderr("checked other files");
}

#[test]
fn a_check_follows_its_files_through_copies_and_moves() {
    let sandbox = Sandbox::new();
    let stage = |value: &str| {
        sandbox.write("home/files/stage/day/rows.jsonl", format!(r#"{{"k":1,"v":"{value}"}}"#));
    };
    let attempt = |meanwhile: &str| {
        stage("ok");
        let steps = [
            "{name: sane, verify: {data: /stage/day, allowed: {v: [ok]}}}",
            &format!("{{name: meanwhile, shell: '{meanwhile}'}}"),
            "{name: go, fs: [{delete: /held}, {move: {from: /stage, to: /held}}, \
             {copy: {from: /held, to: /final}}]}",
            &format!("{{name: b, publish: {{data: /final/day, to: [{KV}]}}}}"),
        ];
        run_steps(&sandbox, &steps)
    };
    attempt("true").expect_code(0);
    sandbox
        .at_pause(|| stage("no"), || attempt(&sandbox.pause()))
        .expect_code(1)
        .expect_stderr("checked other files");

    let beside = |value: &str| {
        let steps = [
            &format!("{{name: a, sql: \"SELECT 1 AS k, '{value}' AS v\", output: /made}}"),
            "{name: copy, fs: {copy: {from: /made, to: /copy}}}",
            "{name: sane, needs: [a], verify: {data: a, allowed: {v: [fine]}}}",
            &format!("{{name: b, needs: [copy], publish: {{data: /copy, to: [{KV}]}}}}"),
        ];
        run_steps(&sandbox, &steps)
    };
    beside("bad").expect_code(1);
    assert_eq!(live(&sandbox), "ok");
    beside("fine").expect_code(0);
    assert_eq!(live(&sandbox), "fine");
}

#[test]
fn subfolders_are_published_in_their_files_format() {
    let sandbox = Sandbox::new();
    let steps = [
        "{name: a, for_each: [1, 2], sql: \"SELECT {{ item }} AS k, 'x' AS v\", \
         output: '/o/{{ item }}'}",
        &format!("{{name: b, publish: {{data: /o, to: [{KV}]}}}}"),
    ];
    run_steps(&sandbox, &steps).expect_code(0);
    assert_eq!(live(&sandbox), "x");
}

#[test]
fn a_run_whose_only_publish_is_skipped_says_so() {
    let publish = format!("{{name: b, when: 1 > 2, publish: {{data: a, to: [{KV}]}}}}");
    let run = run_steps(&Sandbox::new(), &["{name: a, sql: SELECT 1 AS k}", &publish]);
    run.expect_code(0).expect_stderr("not published: `b` was skipped");
}

#[test]
fn nan_is_in_no_range() {
    let sandbox = Sandbox::new();
    let values =
        "{name: a, sql: \"SELECT explode(array(CAST(3 AS DOUBLE), CAST('NaN' AS DOUBLE))) AS x\"}";
    for bound in ["min: 0", "max: 9"] {
        let check = format!("{{name: b, verify: {{data: a, range: {{x: {{{bound}}}}}}}}}");
        run_steps(&sandbox, &[values, &check]).expect_code(1).expect_stderr("NaN");
    }
}

#[test]
fn steps_that_could_race_for_a_name_are_refused() {
    let sandbox = Sandbox::new();
    let with_needs = |needs: &str| {
        let publish = |name, needs| {
            format!("{{name: {name}, needs: [{needs}], publish: {{data: a, to: [{KV}]}}}}")
        };
        let steps = format!(
            "{{name: a, sql: SELECT 1 AS k}}, {}, {}",
            publish("b", "a"),
            publish("c", needs)
        );
        sandbox.write("p.yaml", format!("name: p\nsteps: [{steps}]"));
        sandbox.run(&["check", "p.yaml"])
    };
    assert_ne!(with_needs("a").expect_stderr("`r`").code, Some(0));
    with_needs("b").expect_code(0);
}

#[test]
fn results_that_were_held_together_are_released_together() {
    let sandbox = Sandbox::new();
    write_pipeline(&sandbox, &format!("{KV}, {{kv: {{name: other, key: k}}}}"));
    for value in ["good", "bad"] {
        publish(&sandbox, value, &[]);
    }
    sandbox.ok(&["result", "rollback", "r", "--all-sinks", "--hold"]);
    sandbox.run(&["result", "release", "r"]).expect_code(0).expect_stderr("switch `other` again");
    publish(&sandbox, "mended", &[]);
    assert_eq!(sandbox.json(&["result", "get", "other", "1"])["v"], live(&sandbox));
}

#[test]
fn forcing_an_earlier_slot_says_first_that_it_will_not_go_live() {
    let sandbox = Sandbox::new();
    let steps = format!(
        "- {{name: a, sql: \"SELECT 1 AS k, '{{{{ params.v }}}}' AS v\"}}\n\
         - {{name: check, verify: {{data: a, allowed: {{v: [later]}}}}}}\n\
         - {{name: b, publish: {{data: a, to: [{KV}]}}}}"
    );
    sandbox.write("p.yaml", format!("name: p\nparams: {{v: x}}\nsteps:\n{steps}"));
    publish(&sandbox, "later", &["--at", "2024-03-02"]);
    sandbox.run(&["run", "p.yaml", "-p", "v=odd", "--at", "2024-03-01"]).expect_code(1);
    let force =
        |more: &[&str]| sandbox.run(&[&["result", "force", "p"], more].concat()).expect_code(0);
    force(&["--dry-run"])
        .expect_stderr("`r` will not go live: readers have the later slot 2024-03-02");
    assert_eq!(sandbox.json(&["status", "p", "--json"])["state"], "failed");
    assert!(!force(&["--reason", "x", "--replace-later"]).stderr.contains("will not go live"));
    assert_eq!(live(&sandbox), "odd");
}
