//! Stored pipelines: slots, backfills, and pipelines that depend on each other.

use jiff::Timestamp;
use serde_json::Value;

use super::{Database, text, text_or_empty};
use crate::harness::{Sandbox, wait_for};

on_both_databases!(
    missed_slots_follow_their_policy_and_keep_their_own_times,
    a_slot_that_meets_an_active_run_follows_the_overlap_policy,
    a_backfill_fills_gaps_within_its_limit,
    versions_are_kept_and_redo_uses_the_runs_own,
    pipelines_wait_for_and_trigger_each_other_and_are_redone_together,
    a_run_waits_for_the_slot_before_even_through_its_redo,
    retention_spares_live_runs_and_the_latest_success,
);

/// Every second, which only a test would want.
pub(super) const OFTEN: &str = "cron: '* * * * * ?'";
/// Slots to backfill, with none to fire while a test runs.
pub(super) const PAST: &str = "end: 2024-12-31";

pub(super) fn second_of(run: &Value) -> i64 {
    text(&run["slot"]).parse::<Timestamp>().unwrap().as_second()
}

pub(super) fn states(runs: &[Value]) -> Vec<&str> {
    runs.iter().map(|run| text(&run["state"])).collect()
}

pub(super) fn wait_for_runs(
    sandbox: &Sandbox,
    pipeline: &str,
    holds: impl Fn(&[&str]) -> bool,
) -> Vec<Value> {
    wait_for(&format!("the runs of {pipeline}"), || {
        std::thread::sleep(std::time::Duration::from_millis(100));
        Some(sandbox.runs(pipeline)).filter(|runs| holds(&states(runs)))
    })
}

fn missed_slots_follow_their_policy_and_keep_their_own_times(database: Database) {
    let sandbox = database.sandbox("");
    for missed in ["all", "latest"] {
        let step = format!("echo $HOWDAH_RUN_TIME >> @/{missed}");
        sandbox.store(
            missed,
            &format!(
                "schedule: {{{OFTEN}, missed: {missed}}}\nsteps: [{{name: a, shell: {step}}}]"
            ),
        );
    }
    sandbox.ok(&["pipeline", "pause", "all"]);
    wait_for("slots to be missed", || {
        let resumed = sandbox.json(&["pipeline", "resume", "latest", "--dry-run", "--json"]);
        (resumed["skipped"].as_u64() >= Some(3)).then_some(())
    });
    assert!(sandbox.runs("latest").is_empty(), "a command fired a schedule");
    let _daemon = sandbox.daemon(&["serve"]);
    let latest = wait_for_runs(&sandbox, "latest", |states| states.contains(&"succeeded"));
    assert_eq!(states(&latest)[..3], ["skipped"; 3]);
    assert!(sandbox.runs("all").is_empty(), "a paused pipeline ran");
    assert!(sandbox.ok(&["pipeline", "resume", "all"]).contains("will catch up"));
    let all = wait_for_runs(&sandbox, "all", |states| states.starts_with(&["succeeded"; 4]));
    assert!(all.windows(2).all(|pair| second_of(&pair[0]) + 1 == second_of(&pair[1])));
    let seen: Vec<_> = sandbox
        .read("all")
        .lines()
        .take(4)
        .map(|line| line.parse::<Timestamp>().unwrap().as_second())
        .collect();
    assert_eq!(seen, all[..4].iter().map(second_of).collect::<Vec<_>>());
}

fn a_slot_that_meets_an_active_run_follows_the_overlap_policy(database: Database) {
    let sandbox = database.sandbox("");
    let _daemon = sandbox.daemon(&["serve"]);
    for (overlap, expected) in [("queue", "waiting"), ("skip", "skipped"), ("replace", "cancelled")]
    {
        let schedule = format!("schedule: {{{OFTEN}, overlap: {overlap}}}");
        sandbox
            .store(overlap, &format!("{schedule}\nsteps: [{{name: a, wait: {{path: /never}}}}]"));
        let runs = wait_for_runs(&sandbox, overlap, |states| {
            states.contains(&expected) && states.contains(&"running")
        });
        assert_eq!(states(&runs).iter().filter(|state| **state == "running").count(), 1);
        sandbox.ok(&["pipeline", "delete", overlap]);
    }
    wait_for_runs(&sandbox, "queue", |states| states.iter().all(|state| *state == "cancelled"));
}

fn a_backfill_fills_gaps_within_its_limit(database: Database) {
    let sandbox = database.sandbox("");
    let script = "mkdir @/inside; s=$?; echo $HOWDAH_RUN_DATE >> @/days; rmdir @/inside; test $s = 0 -a ! -e @/$HOWDAH_RUN_DATE";
    let schedule = format!(
        "schedule: {{cron: 30 23 * * *, timezone: Asia/Shanghai, overlap: skip, max_active: 3, {PAST}}}"
    );
    sandbox.store("p", &format!("{schedule}\nsteps: [{{name: a, shell: '{script}'}}]"));
    let backfill = |more: &[&str]| {
        let range = [
            "pipeline",
            "backfill",
            "p",
            "--from",
            "2024-01-01",
            "--to",
            "2024-01-03",
            "--concurrency",
            "1",
        ];
        sandbox.run(&[&range, more].concat())
    };
    let preview = backfill(&["--dry-run"]).expect_code(0).stdout;
    assert_eq!(
        preview.lines().map(|line| &line[..25]).collect::<Vec<_>>(),
        [1, 2, 3].map(|day| format!("2024-01-0{day}T23:30:00+08:00"))
    );
    assert!(sandbox.runs("p").is_empty());

    sandbox.write("2024-01-02", "");
    backfill(&[])
        .expect_code(1)
        .expect_stderr("2 of 3 runs succeeded.\n✗ 2024-01-02T23:30:00+08:00 failed");
    assert_eq!(states(&sandbox.runs("p")), ["succeeded", "failed", "succeeded"]);
    sandbox.run(&["redo", "p", "--from", "2024-01-01", "--to", "2024-01-03"]).expect_code(1);
    std::fs::remove_file(sandbox.path("2024-01-02")).unwrap();
    let _daemon = sandbox.daemon(&["serve"]);
    backfill(&["--wait"]).expect_code(0).expect_stderr("--rerun");
    backfill(&["--wait", "--rerun"]).expect_code(0);
    assert_eq!(sandbox.read("days").replace("2024-01-0", "").replace('\n', ""), "12322123");
    assert_eq!(
        (sandbox.runs("p").len(), sandbox.steps("p@2024-01-02")),
        (3, "a:succeeded4".into())
    );
}

fn versions_are_kept_and_redo_uses_the_runs_own(database: Database) {
    let sandbox = database.sandbox("");
    let apply = |more: &[&str]| sandbox.ok(&[&["pipeline", "apply", "p.yaml"], more].concat());
    sandbox.pipeline(
        "p",
        "params: {word: x}\nsteps: [{name: a, shell: {run: sh job.sh, files: [job.sh]}}]",
    );
    sandbox.write("job.sh", "echo old; false");
    assert!(apply(&["--dry-run"]).contains("would be created"));
    assert_eq!(sandbox.json(&["pipeline", "list", "--json"]), serde_json::json!([]));
    apply(&[]);
    assert!(apply(&[]).contains("unchanged (version 1)"));
    sandbox.run(&["pipeline", "trigger", "p"]).expect_code(1);
    sandbox.write("job.sh", "echo $HOWDAH_PARAM_WORD");
    assert!(apply(&["-p", "word=new", "--paused"]).contains("updated (version 2); it is paused"));
    sandbox.run(&["redo", "p"]).expect_code(1).expect_stderr("version 2");
    sandbox.ok(&["redo", "p", "--current-version"]);
    assert_eq!(
        ["2", "3"].map(|n| sandbox.ok(&["logs", "p", "a", "--attempt", n])),
        ["old\n", "new\n"]
    );
}

fn pipelines_wait_for_and_trigger_each_other_and_are_redone_together(database: Database) {
    let sandbox = database.sandbox("");
    let _daemon = sandbox.daemon(&["serve"]);
    let trace = "{name: work, shell: echo $HOWDAH_PIPELINE >> @/trace}";
    sandbox.store("part", &format!("schedule: {{cron: 0 */8 * * *, {PAST}}}\nsteps: [{trace}]"));
    sandbox.store("day", &format!("schedule: {{cron: 0 0 * * *, {PAST}}}\nsteps: [{{name: w, wait: {{pipeline: part}}}}, {trace}]"));
    sandbox.store("report", &format!("schedule: {{after: day}}\nsteps: [{trace}]"));
    sandbox.ok(&["pipeline", "trigger", "day", "--at", "2024-01-02"]);
    sandbox.ok(&[
        "pipeline",
        "backfill",
        "part",
        "--from",
        "2024-01-01T08:00",
        "--to",
        "2024-01-01",
        "--wait",
    ]);
    sandbox.wait_until("day", "day to lack one run", |run| {
        text_or_empty(&run["steps"][0]["reason"])
            .starts_with("waits for part@2024-01-02T00:00:00Z (no run yet);")
    });
    sandbox.ok(&["pipeline", "trigger", "part", "--at", "2024-01-02"]);
    sandbox.wait_for_state("report@2024-01-02", "succeeded");

    let redo = ["redo", "part@2024-01-01T16:00", "--from-step", "work", "--downstream"];
    let preview = sandbox.ok(&[&redo[..], &["--dry-run"]].concat());
    assert_eq!(
        preview.lines().map(|line| line.split(' ').nth(1).unwrap()).collect::<Vec<_>>(),
        ["part", "day", "report"]
    );
    sandbox.ok(&redo);
    assert_eq!(
        sandbox.read("trace").replace('\n', " "),
        "part part part day report part day report "
    );
}

fn a_run_waits_for_the_slot_before_even_through_its_redo(database: Database) {
    let sandbox = database.sandbox("");
    let _daemon = sandbox.daemon(&["serve"]);
    let steps = "steps: [{name: w, wait: {previous: true}}, {name: a, shell: test -e @/mended}]";
    sandbox.store("p", &format!("schedule: {{cron: 0 0 * * *, {PAST}}}\n{steps}"));
    sandbox.ok(&["pipeline", "backfill", "p", "--from", "2024-01-01", "--to", "2024-01-02"]);
    sandbox.wait_until("p@2024-01-02", "it to wait", |run| {
        text_or_empty(&run["steps"][0]["reason"]).contains("(failed)")
    });
    sandbox.write("mended", "");
    sandbox.ok(&["redo", "p@2024-01-01"]);
    sandbox.wait_for_state("p@2024-01-02", "succeeded");
}

fn retention_spares_live_runs_and_the_latest_success(database: Database) {
    let sandbox = database.sandbox("[scheduler]\nkeep_runs = '1s'\nkeep_files = '1s'");
    let steps = "params: {path: /user}\nsteps: [{name: q, sql: SELECT 1 AS n}, {name: w, wait: {path: '{{ params.path }}'}}]";
    sandbox.store("p", &format!("schedule: {{max_active: 2}}\n{steps}"));
    let trigger = |at, more: &[&str]| {
        sandbox.json(&[&["pipeline", "trigger", "p", "--json", "--at", at], more].concat())
    };
    let old = trigger("2024-01-02", &[]);
    let latest = trigger("2024-01-03", &[]);
    let folder = |run: &Value| sandbox.path(&format!("home/files{}", text(&run["folder"])));
    assert!(folder(&old).exists());
    let _daemon = sandbox.daemon(&["serve"]);
    let live = trigger("2024-01-01", &["-p", "path=/never"]);
    sandbox
        .wait_until(text(&live["id"]), "its query", |run| run["steps"][0]["state"] == "succeeded");
    wait_for_runs(&sandbox, "p", |states| states == ["running", "succeeded"]);
    assert_eq!([&old, &latest, &live].map(|run| folder(run).exists()), [false, true, true]);
}
