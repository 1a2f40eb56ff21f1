//! Jobs whose programs fail, and whose workers or gateway die.

use rustix::process::Signal;

use super::{counter, streaming, wait_until_dead};
use crate::harness::{Sandbox, is_alive};

const ONE_MAP: &str = "-Dmapreduce.job.maps=1";

/// Until the file `go` exists, the mapper writes some output and hangs, with four processes: itself,
/// a child, a child with no environment, and a child in a session of its own.
fn sandbox_with_hanging_mapper(settings: &str) -> (Sandbox, String) {
    let sandbox = Sandbox::with_settings(&format!("[mapreduce]\n{settings}"));
    sandbox.put("/in/a", "b\t2\na\t1\n");
    let mapper = sandbox.script(
        "map.sh",
        r#"[ -e "$T/go" ] && exec cat
           yes stale | head -200000
           sleep 600 & echo $! >> "$T/pids"
           env -i sleep 600 & echo $! >> "$T/pids"
           $(command -v setsid) sleep 600 & echo $! >> "$T/pids"
           echo $$ >> "$T/pids"; wait"#,
    );
    (sandbox, mapper)
}

#[test]
fn the_fourth_failure_fails_the_job_with_its_input_and_stderr() {
    let sandbox = Sandbox::new();
    sandbox.put("/in/a", "text\n");
    let mapper =
        sandbox.script("map.sh", r#"echo x >> "$T/tries"; echo "no such column" >&2; exit 3"#);
    let output = sandbox.stream(&["-mapper", &mapper, ONE_MAP, "--json"]).expect_code(1);
    let error = &serde_json::from_str::<serde_json::Value>(&output.stdout).unwrap()["error"];
    let expected = format!(
        "map 0 (/in/a, bytes 0 to 5) failed 4 times: the mapper `{mapper}` exited with status 3"
    );
    assert_eq!(error["message"], expected);
    assert_eq!(error["details"], "no such column");
    assert_eq!(sandbox.read("tries").lines().count(), 4);
    assert!(!sandbox.path("home/files/out").exists());
}

#[test]
fn a_kill_leaves_no_process_even_under_a_frozen_worker() {
    let (sandbox, mapper) = sandbox_with_hanging_mapper("workers = 0");
    let _gateway = sandbox.daemon(&["gateway"]);
    let worker = sandbox.spawn(&["worker"]);
    let job = sandbox.detach_stream("/out", &["-mapper", &mapper, ONE_MAP]);
    let pids = sandbox.wait_for_lines("pids", 4);
    worker.signal(Signal::STOP);
    sandbox.ok(&["job", "kill", &job]);
    wait_until_dead(&pids);
    assert_eq!(sandbox.job_status(&job)["state"], "cancelled");
    assert!(!sandbox.path("home/files/out").exists());
    sandbox.wait_until_tidy();
}

#[test]
fn no_process_outlives_a_command_that_is_interrupted_or_killed() {
    for signal in [Signal::INT, Signal::KILL] {
        let (sandbox, mapper) = sandbox_with_hanging_mapper("");
        let mut command = sandbox.spawn(&streaming("/out", &["-mapper", &mapper, ONE_MAP]));
        let pids = sandbox.wait_for_lines("pids", 4);
        assert!(pids.iter().all(|pid| is_alive(pid)));
        command.signal(signal);
        assert_ne!(command.wait(), Some(0));
        wait_until_dead(&pids);
        assert!(!sandbox.path("home/files/out").exists());
    }
}

#[test]
fn a_lost_workers_task_runs_again_and_its_output_is_never_read() {
    for signal in [Signal::KILL, Signal::STOP, Signal::TERM] {
        let (sandbox, mapper) = sandbox_with_hanging_mapper("workers = 0\nlease = \"1s\"");
        let _gateway = sandbox.daemon(&["gateway"]);
        let mut first = sandbox.spawn(&["worker"]);
        let job = sandbox.detach_stream("/out", &["-mapper", &mapper, ONE_MAP, "-reducer", "NONE"]);
        let pids = sandbox.wait_for_lines("pids", 4);
        first.signal(signal);
        wait_until_dead(&pids);
        sandbox.write("go", "");
        let _second = if signal == Signal::STOP {
            // The worker that wakes reports late, is ignored, and goes on working.
            first.signal(Signal::CONT);
            None
        } else {
            first.wait();
            Some(sandbox.spawn(&["worker"]))
        };
        let job = sandbox.json(&["job", "wait", &job, "--json"]);
        assert_eq!(sandbox.parts("/out"), ["b\t2\na\t1\n"]);
        assert!(counter(&job, "JobCounter", "NUM_KILLED_MAPS") >= 1);
        assert_eq!(counter(&job, "JobCounter", "NUM_FAILED_MAPS"), 0);
        sandbox.wait_until_tidy();
    }
}

#[test]
fn a_restarted_gateway_goes_on_from_the_tasks_that_are_intact() {
    let (sandbox, reducer) = sandbox_with_hanging_mapper("workers = 1");
    sandbox.put("/in/b", "d\t4\nc\t3\n");
    let mapper = sandbox.script("count.sh", r#"echo $mapreduce_task_partition >> "$T/maps"; cat"#);
    let gateway = sandbox.daemon(&["gateway"]);
    let job = sandbox.detach_stream("/out", &["-mapper", &mapper, "-reducer", &reducer]);
    let pids = sandbox.wait_for_lines("pids", 4);
    drop(gateway);
    wait_until_dead(&pids);

    sandbox.write(&format!("home/gateway/jobs/{job}/done/map-1.sorted"), "spoilt by a power cut");
    sandbox.write("go", "");
    let _gateway = sandbox.daemon(&["gateway"]);
    let job = sandbox.json(&["job", "wait", &job, "--json"]);
    assert_eq!(sandbox.parts("/out"), ["a\t1\nb\t2\nc\t3\nd\t4\n"]);
    assert_eq!(sandbox.read("maps"), "0\n1\n1\n");
    assert_eq!(counter(&job, "TaskCounter", "MAP_INPUT_RECORDS"), 4);
    sandbox.wait_until_tidy();
}

#[test]
fn an_input_that_is_cut_short_fails_the_job() {
    let sandbox = Sandbox::with_settings("[mapreduce]\nworkers = 1");
    sandbox.put("/in/a", "one\ntwo\n");
    let mapper = sandbox.script(
        "map.sh",
        &format!("cat; [ $mapreduce_task_partition != 0 ] || {{ {}; }}", sandbox.pause()),
    );
    sandbox
        .at_pause(|| sandbox.put("/in/a", ""), || sandbox.stream(&["-mapper", &mapper]))
        .expect_code(1)
        .expect_stderr("replaced or cut short");
}

#[test]
fn an_output_that_appears_meanwhile_is_left_alone() {
    let sandbox = Sandbox::new();
    sandbox.put("/in/a", "one\n");
    let reducer = sandbox.script("reduce.sh", &format!("cat; {}", sandbox.pause()));
    let appear = || std::fs::create_dir(sandbox.path("home/files/out")).unwrap();
    sandbox
        .at_pause(appear, || sandbox.stream(&["-mapper", "cat", "-reducer", &reducer]))
        .expect_code(1)
        .expect_stderr("already exists");
    assert!(super::files_in(&sandbox.path("home/files/out")).is_empty());
}
