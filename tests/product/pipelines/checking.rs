//! What is refused or warned of before a run exists.

use std::{fs, os::unix::fs::symlink};

use serde_json::{Value, json};

use super::{block_on, text};
use crate::harness::{Daemon, Output, Sandbox};

fn check_through_api(daemon: &Daemon, source: &str, params: Value) -> Value {
    let url = format!("{}/api/v1/check", daemon.endpoints.web.as_ref().unwrap());
    let body = json!({ "bundle": { "source": source }, "params": params });
    block_on(async {
        let request = howdah_client::http_client(false).unwrap().post(url);
        request.bearer_auth(&daemon.token).json(&body).send().await.unwrap().json().await.unwrap()
    })
}

#[test]
fn a_folder_that_cannot_be_shipped_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("lib/x.py", "");
    sandbox.write("looped/sub/x.py", "");
    symlink("..", sandbox.path("looped/sub/up")).unwrap();
    sandbox.write("broken/x.py", "");
    symlink("gone", sandbox.path("broken/link")).unwrap();
    fs::create_dir(sandbox.path("empty")).unwrap();
    for name in ["large/a", "large/b", "half/a"] {
        fs::File::create(sandbox.write(name, "")).unwrap().set_len(33 << 20).unwrap();
    }
    for (keys, message) in [
        ("files: looped", "loops"),
        ("files: broken", "broken/link"),
        ("files: empty", "holds no files"),
        ("files: large", "64 MiB"),
        ("files: [half, large/a#b]", "64 MiB"),
        ("files: '.#all'", "the pipeline file itself"),
        ("files: 'lib#a/b'", "cannot be a name"),
        ("files: lib, archives: 'lib#packed'", "only `files` takes a folder"),
    ] {
        sandbox.pipeline("p", &format!("steps: [{{name: a, mapreduce: {{input: /in, {keys}}}}}]"));
        let refused = sandbox.run(&["check", "p.yaml"]).expect_code(2);
        refused.expect_stderr("p.yaml:2:").expect_stderr(message);
    }
}

#[test]
fn a_template_in_shell_text_is_warned_of_and_stops_nothing() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["serve"]);
    sandbox.pipeline("p", "steps:\n  - name: a\n    shell: echo /data/{{ run.date }}");
    for command in [&["check"][..], &["run"], &["pipeline", "apply"]] {
        let warned = sandbox.run(&[command, &["p.yaml"]].concat()).expect_code(0);
        warned.expect_stderr("p.yaml:4:23: warning:").expect_stderr("$HOWDAH_RUN_DATE");
    }
    let report = &sandbox.json(&["check", "p.yaml", "--json"])[0];
    assert_eq!(report["valid"], true);
    assert_eq!(report["warnings"][0]["key"], "steps.0.shell.run");
    let checked = check_through_api(&daemon, &sandbox.read("p.yaml"), json!({}));
    assert_eq!(checked["problems"], json!([]));
    assert_eq!(checked["warnings"], report["warnings"]);
}

#[test]
fn check_and_render_use_the_named_schedulers_settings() {
    let sandbox = Sandbox::with_settings("[vars]\nroot = '/theirs'\n[pools]\nhive = 1");
    let daemon = sandbox.daemon(&["serve"]);
    let ci = Sandbox::new();
    ci.pipeline("p", "steps: [{name: a, pool: hive, fs: [{mkdir: '{{ vars.root }}/a'}]}]");
    let named = |command: &str| {
        let web = daemon.endpoints.web.as_ref().unwrap();
        let mut command = ci.command(&["--scheduler", web, command, "p.yaml"]);
        Output::of(command.env("HOWDAH_TOKEN", &daemon.token)).expect_code(0).stdout
    };
    named("check");
    assert!(named("render").contains("/theirs/a"));
    ci.run(&["check", "p.yaml"]).expect_code(2).expect_stderr("no pool `hive`");
    assert!(!ci.home().exists());

    for missing in [
        "steps: [{name: a, fs: [{mkdir: '{{ vars.new }}/a'}]}]",
        "steps: [{name: a, pool: new, shell: x}]",
        "steps: [{name: a, shell: x}]\nalerts: {webhook: new}",
    ] {
        sandbox.pipeline("p", missing);
        let refused = sandbox.run(&["pipeline", "apply", "p.yaml"]).expect_code(2);
        refused.expect_stderr("restart the scheduler");
    }
}

#[test]
fn a_parameter_that_would_change_is_refused_before_a_run_exists() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["serve"]);
    sandbox.pipeline("p", "params: {n: 1}\nsteps: [{name: a, shell: echo $HOWDAH_PARAM_N > @/n}]");
    for command in [&["check"][..], &["render"], &["run"], &["pipeline", "apply"]] {
        for (given, message) in [
            (&["-p", "n=abc"][..], "expected a number"),
            (&["-p", "n=1.10"], "would arrive as 1.1"),
            (&["-p", "n=1", "-p", "n=2"], "two values"),
        ] {
            let args = [command, &["p.yaml"], given].concat();
            sandbox.run(&args).expect_code(2).expect_stderr(message);
        }
    }
    assert!(sandbox.runs("p").is_empty());
    let checked = check_through_api(&daemon, &sandbox.read("p.yaml"), json!({ "n": [1] }));
    assert!(text(&checked["problems"][0]["message"]).contains("expected a number"), "{checked}");

    sandbox.ok(&["run", "p.yaml", "-p", "n=0.0000001"]);
    assert_eq!(sandbox.read("n"), "0.0000001\n");
    sandbox.pipeline("p", "params:\n  version: 1.10\nsteps: [{name: a, shell: x}]");
    sandbox.run(&["check", "p.yaml"]).expect_code(2).expect_stderr("p.yaml:3:3: error: `1.10`");
}
