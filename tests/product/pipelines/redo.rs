//! What a redo runs, on which version, and why; and previews that are then carried out.

use serde_json::Value;

use super::{Database, schedules::PAST, text};
use crate::harness::Sandbox;

on_both_databases!(
    a_redo_reruns_what_a_new_value_or_file_has_changed_and_nothing_else,
    late_data_is_redone_on_the_current_version_unless_asked,
    a_plan_is_carried_out_once_and_not_when_stale,
    a_skip_that_starves_a_publish_says_so_and_starts_no_follower,
    downstream_follows_every_kind_of_wait_to_the_runs_that_read,
    a_repeated_request_makes_one_run,
);

const EMBEDDED_KV: &str = "[sinks]\nkv = 'embedded'";

/// Each planned step as `step outlook: reason`.
fn planned(plan: &Value) -> Vec<String> {
    let line = |it: &Value| {
        format!("{} {}: {}", text(&it["step"]), text(&it["outlook"]), text(&it["reason"]))
    };
    plan["planned_steps"].as_array().unwrap().iter().map(line).collect()
}

impl Sandbox {
    fn preview(&self, args: &[&str]) -> Value {
        self.json(&[args, &["--dry-run", "--json"]].concat())
    }

    pub(super) fn backfill(&self, name: &str, from: &str, to: &str) {
        self.ok(&["pipeline", "backfill", name, "--from", from, "--to", to, "--wait"]);
    }
}

fn a_redo_reruns_what_a_new_value_or_file_has_changed_and_nothing_else(database: Database) {
    let sandbox = database.sandbox(EMBEDDED_KV);
    let store = |rate: u32, last: &str| {
        let steps = format!(
            "params: {{rate: {rate}}}
steps:
  - {{name: base, sql: SELECT 100 AS n}}
  - {{name: tax, needs: [], sql: 'SELECT {{{{ params.rate }}}} AS n'}}
  - {{name: fee, needs: [], sql: {{file: fee.sql}}}}
  - {{name: total, sql: 'SELECT 1 AS k, base.n + tax.n + fee.{last} AS n FROM base, tax, fee'}}
  - {{name: serve, publish: {{data: total, to: {{kv: {{name: total, key: k}}}}}}}}"
        );
        sandbox.store("p", &steps);
    };
    sandbox.write("fee.sql", "SELECT 5 AS n");
    store(7, "missing");
    sandbox.run(&["pipeline", "trigger", "p"]).expect_code(1);
    sandbox.write("fee.sql", "SELECT 0 AS n");
    store(19, "n");
    assert_eq!(
        planned(&sandbox.preview(&["redo", "p", "--current-version"])[0]),
        [
            "tax runs: `params.rate` has changed",
            "fee runs: it has been edited",
            "total runs: it follows `tax`",
            "serve runs: it follows `total`"
        ]
    );
    sandbox.ok(&["redo", "p", "--current-version"]);
    assert_eq!(sandbox.json(&["result", "get", "total", "1"])["n"], 119);
    assert!(sandbox.steps("p").starts_with("base:succeeded1 tax:succeeded2"));
}

#[test]
fn a_run_of_a_file_sees_its_edited_data_scripts_and_variables() {
    let sandbox = Sandbox::with_settings("[vars]\nunit = 'kg'");
    let steps = "steps:
  - {name: data, upload: data.csv}
  - {name: tool, needs: [], shell: {run: sh lib/job.sh, files: [lib]}}
  - {name: unit, needs: [], sql: \"SELECT '{{ vars.unit }}' AS u\"}
  - {name: last, needs: [data, tool, unit], shell: 'false'}";
    sandbox.pipeline("p", steps);
    sandbox.write("data.csv", "n\n1\n");
    sandbox.write("lib/job.sh", "true");
    sandbox.run(&["run", "p.yaml"]).expect_code(1);
    let preview = || planned(&sandbox.preview(&["redo", "p", "--current-version"])[0]);
    assert_eq!(preview(), ["last runs: it failed"]);
    sandbox.write("data.csv", "n\n22\n");
    sandbox.write("lib/job.sh", ":");
    sandbox.write("home/howdah.toml", "[vars]\nunit = 'g'");
    assert_eq!(
        preview()[..3],
        [
            "data runs: the file `data.csv` has changed",
            "tool runs: the file `lib` has changed",
            "unit runs: `vars.unit` has changed"
        ]
    );
}

#[test]
fn one_item_can_be_redone_alone() {
    let sandbox = Sandbox::new();
    sandbox.store(
        "p",
        "steps: [{name: a, for_each: [x, y, z], shell: 'test $HOWDAH_ITEM != y -o -e @/ok'}]",
    );
    sandbox.run(&["pipeline", "trigger", "p"]).expect_code(1);
    sandbox.write("ok", "");
    sandbox.ok(&["redo", "p", "--from-step", "a[2]"]);
    sandbox.ok(&["redo", "p", "--from-step", "a[3]"]);
    assert_eq!(sandbox.steps("p"), "a:succeeded2 a[1]:succeeded1 a[2]:succeeded2 a[3]:succeeded2");
}

fn late_data_is_redone_on_the_current_version_unless_asked(database: Database) {
    let sandbox = database.sandbox("");
    let store = |word: &str| {
        let step = format!("{{name: a, shell: echo {word} $HOWDAH_PARAM_WHO > @/said}}");
        sandbox.store(
            "p",
            &format!(
                "schedule: {{cron: 0 2 * * *, {PAST}}}\nparams: {{who: all}}\nsteps: [{step}]"
            ),
        );
    };
    store("bad");
    sandbox.ok(&["pipeline", "trigger", "p", "--at", "2024-03-01", "-p", "who=acme"]);
    store("good");
    sandbox
        .run(&["redo", "p", "--all-steps", "--own-version"])
        .expect_code(0)
        .expect_stderr("keeps its own");
    assert_eq!(sandbox.read("said"), "bad acme\n");
    sandbox.run(&["redo", "p", "--all-steps"]).expect_code(0).expect_stderr("moves from version 1");
    assert_eq!(sandbox.read("said"), "good acme\n");
    sandbox.backfill("p", "2024-03-01", "2024-03-01");
    assert_eq!((sandbox.read("said"), sandbox.runs("p").len()), ("good all\n".into(), 1));
}

fn a_plan_is_carried_out_once_and_not_when_stale(database: Database) {
    let sandbox = database.sandbox(EMBEDDED_KV);
    let store = |n: u32| {
        let steps = format!(
            "steps: [{{name: a, sql: SELECT {n} AS k}}, {{name: b, publish: {{data: a, to: {{kv: {{name: r, key: k}}}}}}}}]"
        );
        sandbox.store("p", &format!("schedule: {{cron: 0 2 * * *, {PAST}}}\n{steps}"));
    };
    store(1);
    sandbox.backfill("p", "2024-03-01", "2024-03-01");
    let backfill = ["pipeline", "backfill", "p", "--from", "2024-03-02", "--to", "2024-03-03"];
    let redo = ["redo", "p@2024-03-03", "--all-steps"];
    let rollback = ["result", "rollback", "r"];
    let with_plan = |args: &[&str], id: &str| sandbox.run(&[args, &["--plan", id]].concat());
    let id_of = |args: &[&str]| {
        let preview = sandbox.preview(args);
        text(&preview.get(0).unwrap_or(&preview)["plan_id"]).to_owned()
    };
    let before_the_edit = id_of(&backfill);
    store(2);
    with_plan(&backfill, &before_the_edit).expect_code(1).expect_stderr("nothing was done");
    assert_eq!(sandbox.runs("p").len(), 1);
    sandbox.write("p.yaml", sandbox.read("p.yaml") + "\ndescription: x");
    for args in [&backfill[..], &redo, &rollback, &["pipeline", "apply", "p.yaml"]] {
        let id = id_of(args);
        with_plan(args, &id).expect_code(0);
        with_plan(args, &id).expect_code(1).expect_stderr("since that plan");
    }
    assert_eq!(sandbox.steps("p@2024-03-03"), "a:succeeded2 b:succeeded2");
}

fn a_skip_that_starves_a_publish_says_so_and_starts_no_follower(database: Database) {
    let sandbox = database.sandbox("");
    let steps = "steps:
  - {name: rows, sql: SELECT nothing AS k}
  - {name: serve, publish: {data: rows, to: {kv: {name: r, key: k}}}}
  - {name: tell, shell: 'true'}";
    sandbox.store("p", steps);
    sandbox.store("next", "schedule: {after: p}\nsteps: [{name: a, shell: 'true'}]");
    sandbox.run(&["pipeline", "trigger", "p"]).expect_code(1);
    assert_eq!(
        planned(&sandbox.preview(&["mark", "p", "rows", "succeeded"])),
        ["serve fails: step `rows` left no result", "tell skipped: `serve` failed"]
    );
    let marked = sandbox.run(&["mark", "p", "rows", "skipped"]).expect_code(0);
    marked.expect_stderr("`serve` cannot publish").expect_stderr("succeeded (not published)");
    assert!(sandbox.runs("next").is_empty());
    sandbox.ok(&["mark", "p", "serve", "succeeded"]);
    assert_eq!(sandbox.runs("next").len(), 1);
}

fn downstream_follows_every_kind_of_wait_to_the_runs_that_read(database: Database) {
    let sandbox = database.sandbox("");
    let _daemon = sandbox.daemon(&["serve"]);
    sandbox.ok(&["sql", "-e", "CREATE TABLE sales (n int) PARTITIONED BY (day string)"]);
    let daily = |name: &str, step: &str| {
        let trace = "{name: trace, shell: echo $HOWDAH_PIPELINE >> @/trace}";
        sandbox.store(
            name,
            &format!("schedule: {{cron: 0 0 * * *, {PAST}}}\nsteps: [{step}, {trace}]"),
        );
    };
    daily(
        "up",
        "{name: a, output: '/out/{{ run.date }}', sql: \"INSERT OVERWRITE TABLE sales PARTITION (day='{{ run.date }}') SELECT 1; SELECT 1 AS n\"}",
    );
    sandbox.backfill("up", "2024-03-01", "2024-03-04");
    let yesterday = "{{ run.date | shift(\"-1d\") }}";
    for (name, wait) in [
        ("same", "pipeline: up".to_owned()),
        ("shifted", format!("pipeline: up, range: {{last: 1d, to: '{yesterday}'}}")),
        ("path", format!("path: '/out/{yesterday}'")),
        ("query", format!("query: 'SELECT 1 FROM sales WHERE day = ''{yesterday}'''")),
        ("chain", "pipeline: up, previous: true".into()),
    ] {
        daily(name, &format!("{{name: w, wait: {{{wait}}}}}"));
        sandbox.backfill(name, "2024-03-02", "2024-03-04");
    }
    let redo = ["redo", "up@2024-03-03", "--all-steps", "--downstream"];
    let name = |run: &Value| format!("{}@{}", text(&run["pipeline"]), &text(&run["slot"])[8..10]);
    let mut redone: Vec<_> = sandbox.preview(&redo).as_array().unwrap().iter().map(name).collect();
    redone.sort();
    assert_eq!(
        redone,
        ["chain@03", "chain@04", "path@04", "query@04", "same@03", "shifted@04", "up@03"]
    );
    sandbox.write("trace", "");
    sandbox.ok(&redo);
    assert!(
        sandbox.read("trace").starts_with("up\n") && sandbox.read("trace").lines().count() == 7
    );

    sandbox.ok(&redo[..3]);
    assert_eq!(sandbox.status("same@2024-03-03")["outdated_by"][0], "up@2024-03-03T00:00:00Z");
    assert_eq!(sandbox.status("same@2024-03-02")["outdated_by"], serde_json::json!([]));
}

#[test]
fn a_reader_stays_behind_an_upstream_whose_redo_fails() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon(&["serve"]);
    sandbox.store("up", "steps: [{name: a, shell: 'test ! -e @/broken'}]");
    sandbox.store("down", "schedule: {after: up}\nsteps: [{name: a, shell: 'true'}]");
    sandbox.ok(&["pipeline", "trigger", "up", "--wait"]);
    sandbox.wait_for_state("down", "succeeded");
    sandbox.write("broken", "");
    sandbox
        .run(&["redo", "up", "--all-steps", "--downstream"])
        .expect_code(1)
        .expect_stderr("It goes on once");
    sandbox.run(&["redo", "down"]).expect_code(1).expect_stderr("It starts only once up@");
    assert_eq!(sandbox.steps("down"), "a:waiting1");
    std::fs::remove_file(sandbox.path("broken")).unwrap();
    sandbox.ok(&["redo", "up"]);
    sandbox.wait_for_state("down", "succeeded");
}

fn a_repeated_request_makes_one_run(database: Database) {
    let sandbox = database.sandbox("");
    let _daemon = sandbox.daemon(&["serve"]);
    let keys =
        format!("schedule: {{cron: 0 2 * * *, timezone: Asia/Shanghai, {PAST}}}\nparams: {{n: 1}}");
    sandbox.store("p", &format!("{keys}\nsteps: [{{name: a, wait: {{path: /never}}}}]"));
    let trigger = |more: &[&str]| sandbox.run(&[&["pipeline", "trigger", "p"], more].concat());
    trigger(&["-p", "n=abc"]).expect_code(2).expect_stderr("`n`");
    let [first, second] = [(); 2].map(|()| trigger(&["--request-key", "k"]).expect_code(0).stdout);
    assert_eq!(first, second);
    trigger(&["--request-key", "k", "-p", "n=2"]).expect_code(1).expect_stderr("other values");
    assert_eq!(sandbox.runs("p").len(), 1);

    let [first, second] = [(); 2].map(|()| trigger(&["--at", "2024-03-02"]).expect_code(0).stdout);
    assert_eq!(first, second);
    let listed = sandbox.ok(&["status", "--pipeline", "p"]);
    assert!(listed.contains("2024-03-02T02:00:00+08:00"), "{listed}");
    sandbox.status("p@2024-03-02T02:00:00+08:00");
}

#[test]
fn a_range_keeps_the_order_that_its_waits_give() {
    let sandbox = Sandbox::new();
    let script = "n=$(cat @/sum); sleep 0.3; echo $((n + 1)) > @/sum";
    let steps =
        format!("steps: [{{name: w, wait: {{previous: true}}}}, {{name: x, shell: '{script}'}}]");
    sandbox.store("p", &format!("schedule: {{cron: 0 2 * * *, max_active: 3, {PAST}}}\n{steps}"));
    sandbox.write("sum", "0");
    sandbox.backfill("p", "2024-03-01", "2024-03-03");
    sandbox.ok(&["redo", "p", "--from", "2024-03-01", "--to", "2024-03-03", "--from-step", "x"]);
    assert_eq!(
        (sandbox.read("sum"), sandbox.steps("p@2024-03-02")),
        ("6\n".into(), "w:succeeded2 x:succeeded2".into())
    );
}

#[test]
fn a_publish_of_an_output_takes_only_its_own_runs_copy_and_a_hold_starts_no_follower() {
    let sandbox = Sandbox::new();
    let steps = "params: {n: '1'}
steps:
  - {name: a, sql: 'SELECT {{ params.n }} AS k', output: /shared}
  - {name: serve, publish: {data: /shared, to: {kv: {name: r, key: k}}}}";
    sandbox.store("p", steps);
    let trigger =
        |day: &str, n: &str| sandbox.run(&["pipeline", "trigger", "p", "--at", day, "-p", n]);
    trigger("2024-03-01", "n=1").expect_code(0);
    trigger("2024-03-02", "n=2").expect_code(0);
    let redo = sandbox.run(&["redo", "p@2024-03-01", "--from-step", "serve", "--force"]);
    redo.expect_code(1).expect_stderr("/shared has been changed since the step `a`");
    trigger("2024-03-03", "n=nothing").expect_code(1);
    sandbox
        .run(&["mark", "p", "a", "skipped"])
        .expect_code(1)
        .expect_stderr("holds nothing of this run");

    sandbox.store("next", "schedule: {after: p}\nsteps: [{name: a, shell: 'true'}]");
    sandbox.ok(&["result", "rollback", "r", "--hold"]);
    trigger("2024-03-04", "n=4").expect_code(0);
    assert!(sandbox.runs("next").is_empty());
    sandbox.ok(&["result", "release", "r"]);
    sandbox.ok(&["redo", "p", "--from-step", "serve"]);
    assert_eq!(sandbox.runs("next").len(), 1);
}

#[test]
fn an_fs_step_that_is_named_copies_again() {
    let sandbox = Sandbox::new();
    let put = |text: &str, path: &str| {
        sandbox.write("in", text);
        sandbox.ok(&["fs", "put", "-f", "in", path]);
    };
    put("old", "/now");
    sandbox.store(
        "p",
        "steps: [{name: a, fs: [{copy: {from: /now, to: /copy}}, {move: {from: /x, to: /y}}]}]",
    );
    sandbox.run(&["pipeline", "trigger", "p"]).expect_code(1);
    put("new", "/now");
    put("", "/x");
    sandbox.ok(&["redo", "p", "--from-step", "a"]);
    assert_eq!(sandbox.stored("/copy"), "new");
}

#[test]
fn a_plan_for_a_file_is_stale_once_the_file_changes() {
    let sandbox = Sandbox::new();
    let write = |n: &str| sandbox.pipeline("p", &format!("steps: [{{name: a, sql: SELECT {n}}}]"));
    write("nothing");
    sandbox.run(&["run", "p.yaml"]).expect_code(1);
    write("1");
    let preview = sandbox.preview(&["redo", "p", "--current-version"]);
    write("2");
    let redo = ["redo", "p", "--current-version", "--plan", text(&preview[0]["plan_id"])];
    sandbox.run(&redo).expect_code(1).expect_stderr("since that plan");
}

#[test]
fn what_a_new_version_takes_away_is_said() {
    let sandbox = Sandbox::new();
    let write = |items: &str| {
        sandbox.pipeline(
            "p",
            &format!(
                "params: {{env: dev}}\nsteps: [{{name: a, for_each: {items}, sql: SELECT 1}}]"
            ),
        );
    };
    write("[x, y]");
    sandbox.ok(&["pipeline", "apply", "p.yaml", "-p", "env=prod"]);
    sandbox.ok(&["pipeline", "trigger", "p"]);
    write("[x]");
    sandbox
        .run(&["pipeline", "apply", "p.yaml"])
        .expect_code(0)
        .expect_stderr("no longer get `-p env=prod`");
    sandbox
        .run(&["redo", "p", "--from-step", "a[2]"])
        .expect_code(2)
        .expect_stderr("has no `a[2]`");
    let notes = &sandbox.preview(&["redo", "p", "--all-steps"])[0]["notes"];
    assert_eq!(notes[0], r#"`env` was "prod", and is now "dev"."#);
}

#[test]
fn a_when_that_compares_text_with_a_number_is_refused() {
    let sandbox = Sandbox::new();
    for (when, code) in
        [("params.least < 1", 2), ("params.least | int < 1", 0), ("params.least == '0'", 0)]
    {
        sandbox.pipeline(
            "p",
            &format!(
                "params: {{least: null}}\nsteps: [{{name: a, when: \"{when}\", sql: SELECT 1}}]"
            ),
        );
        sandbox.run(&["run", "p.yaml", "-p", "least=0"]).expect_code(code);
    }
    assert_eq!(sandbox.steps("p"), "a:succeeded1");
}
