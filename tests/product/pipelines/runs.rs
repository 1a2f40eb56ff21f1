//! One run at a time: failing, mending, cancelling and crashing.

use rustix::process::{Pid, Signal, kill_process};

use super::{Database, text};
use crate::harness::{is_alive, wait_for};

on_both_databases!(
    a_failing_mapper_shows_its_stderr_and_redo_runs_only_from_it,
    ctrl_c_a_cancel_and_a_timeout_each_end_the_whole_process_tree,
    after_kill_9_status_tells_the_truth_and_redo_finishes_the_run,
    two_runs_at_once_on_a_new_home_both_succeed,
    retries_keep_followers_waiting_and_each_attempt_keeps_its_log,
    a_step_marked_by_hand_lets_the_run_go_on_and_is_on_record,
    a_pool_holds_across_processes,
);

fn a_failing_mapper_shows_its_stderr_and_redo_runs_only_from_it(database: Database) {
    let sandbox = database.sandbox("");
    sandbox.write("in.txt", "a\nb\n");
    sandbox.write("map.sh", "echo 'the disk is on fire' >&2; exit 3");
    let steps = "steps:
  - {name: text, upload: in.txt}
  - {name: upper, output: /out, mapreduce: {input: text, mapper: sh map.sh, files: [map.sh], reducers: 0}}
  - {name: after, shell: 'true'}";
    sandbox.pipeline("p", steps);
    sandbox
        .run(&["run", "p.yaml"])
        .expect_code(1)
        .expect_stderr("the disk is on fire")
        .expect_stderr("howdah redo");
    sandbox.write("map.sh", "tr a-z A-Z");
    sandbox.run(&["redo", "p"]).expect_code(1).expect_stderr("A newer one exists");
    sandbox.ok(&["redo", "p", "--current-version"]);
    assert_eq!(sandbox.steps("p"), "text:succeeded1 upper:succeeded3 after:succeeded1");
    assert_eq!(sandbox.stored_lines("/out"), ["A\t", "B\t"]);
    sandbox.run(&["redo", "p"]).expect_code(1).expect_stderr("nothing to redo");
}

fn ctrl_c_a_cancel_and_a_timeout_each_end_the_whole_process_tree(database: Database) {
    let sandbox = database.sandbox("");
    for (name, keys, state) in
        [("int", "", "cancelled"), ("other", "", "cancelled"), ("slow", "timeout: 3s,", "failed")]
    {
        let script = format!("setsid sleep 600 & echo $! > @/{name}.pid; wait");
        sandbox.pipeline(
            name,
            &format!("steps: [{{name: a, {keys} shell: '{script}'}}, {{name: b, shell: 'true'}}]"),
        );
        let mut run = sandbox.spawn(&["run", &format!("{name}.yaml")]);
        if name != "slow" {
            sandbox.wait_for_file(&format!("{name}.pid"));
        }
        match name {
            "slow" => {}
            "int" => run.signal(Signal::INT),
            _ => _ = sandbox.ok(&["cancel", name]),
        }
        assert_eq!(run.wait(), Some(1));
        assert!(!is_alive(&sandbox.read(&format!("{name}.pid"))), "{name}");
        assert_eq!(sandbox.status(name)["state"], state);
    }
    assert_eq!(sandbox.status("slow")["steps"][0]["error"]["kind"], "timed_out");
}

fn after_kill_9_status_tells_the_truth_and_redo_finishes_the_run(database: Database) {
    let sandbox = database.sandbox("");
    let hold = "echo $$ >> @/$HOWDAH_STEP; until test -e @/go; do sleep 0.05; done";
    let steps = format!(
        "steps:
  - {{name: first, shell: echo first >> @/trace}}
  - {{name: lives, needs: first, shell: '{hold}'}}
  - {{name: dies, needs: first, shell: '{hold}'}}
  - {{name: last, needs: [lives, dies], shell: echo last >> @/trace}}"
    );
    sandbox.pipeline("p", &steps);
    let run = sandbox.spawn(&["run", "p.yaml"]);
    let [_, doomed] = ["lives", "dies"].map(|step| sandbox.wait_for_file(step));
    assert_eq!(sandbox.status("p")["state"], "running");
    drop(run);
    let _ = kill_process(Pid::from_raw(doomed.trim().parse().unwrap()).unwrap(), Signal::KILL);
    wait_for("the step's process to end", || (!is_alive(&doomed)).then_some(()));
    sandbox.write("go", "");
    let status = sandbox.status("p");
    assert_eq!((text(&status["state"]), &status["interrupted"]), ("failed", &true.into()));
    let failed = sandbox.json(&["status", "--failed", "--since", "1h", "--json"]);
    assert_eq!(failed[0]["id"], status["id"]);
    sandbox.ok(&["redo", text(&status["id"])]);
    assert_eq!(
        sandbox.steps("p"),
        "first:succeeded1 lives:succeeded1 dies:succeeded2 last:succeeded1"
    );
    assert_eq!(sandbox.read("trace"), "first\nlast\n");
    assert_eq!(sandbox.read("lives").lines().count(), 1);
}

fn two_runs_at_once_on_a_new_home_both_succeed(database: Database) {
    let sandbox = database.sandbox("");
    // Each waits for the other, so they really overlap.
    let script = "touch @/$HOWDAH_PARAM_ME; until test -e @/one -a -e @/two; do sleep 0.05; done";
    sandbox.pipeline(
        "p",
        &format!(
            "params: {{me: x}}\nsteps: [{{name: a, shell: '{script}'}}, {{name: b, sql: SELECT 1}}]"
        ),
    );
    let mut runs = ["me=one", "me=two"].map(|me| sandbox.spawn(&["run", "p.yaml", "-p", me]));
    assert_eq!(runs.each_mut().map(|run| run.wait()), [Some(0); 2]);
}

fn retries_keep_followers_waiting_and_each_attempt_keeps_its_log(database: Database) {
    let sandbox = database.sandbox("");
    let steps = "steps:
  - {name: a, retries: 2, retry_delay: 50ms, shell: 'echo try $HOWDAH_ATTEMPT; test $HOWDAH_ATTEMPT = 2'}
  - {name: b, shell: 'true'}
  - {name: c, shell: 'true'}";
    sandbox.pipeline("p", steps);
    sandbox.ok(&["run", "p.yaml"]);
    assert_eq!(sandbox.steps("p"), "a:succeeded2 b:succeeded1 c:succeeded1");
    assert_eq!(sandbox.ok(&["logs", "p", "a", "--attempt", "1"]), "try 1\n");
    let all = sandbox.run(&["logs", "p", "-f"]).expect_code(0).expect_stderr("a, attempt 1");
    assert!(all.stdout.contains("try 1\n") && all.stdout.contains("try 2\n"));
    sandbox.ok(&["redo", "p", "--from-step", "b"]);
    assert_eq!(sandbox.steps("p"), "a:succeeded2 b:succeeded2 c:succeeded2");
}

fn a_step_marked_by_hand_lets_the_run_go_on_and_is_on_record(database: Database) {
    let sandbox = database.sandbox("");
    let steps = "steps:
  - {name: a, shell: 'false'}
  - {name: b, shell: 'true'}
  - {name: tidy, run_if: failure, shell: echo tidied >> @/trace}";
    sandbox.pipeline("p", steps);
    sandbox.run(&["run", "p.yaml"]).expect_code(1);
    assert_eq!(sandbox.ok(&["mark", "p", "a", "skipped", "--dry-run"]), "b\n");
    assert_eq!(sandbox.steps("p"), "a:failed1 b:skipped0 tidy:succeeded1");
    sandbox.ok(&["mark", "p", "a", "succeeded", "--note", "done by hand"]);
    assert_eq!(sandbox.steps("p"), "a:succeeded1 b:succeeded1 tidy:skipped1");
    let status = sandbox.status("p");
    assert_eq!(status["actions"][1]["detail"], "a done by hand");
    assert_eq!(status["actions"][1]["taken_by"], status["owner"]);
    assert_eq!(sandbox.read("trace"), "tidied\n");
}

fn a_pool_holds_across_processes(database: Database) {
    let sandbox = database.sandbox("[pools]\nnarrow = 1");
    let script = "mkdir @/inside && sleep 0.1 && rmdir @/inside";
    sandbox.pipeline(
        "p",
        &format!("steps: [{{name: a, pool: narrow, for_each: [1, 2, 3], shell: '{script}'}}]"),
    );
    let mut runs = [(); 2].map(|()| sandbox.spawn(&["run", "p.yaml"]));
    assert_eq!(runs.each_mut().map(|run| run.wait()), [Some(0); 2]);
}
