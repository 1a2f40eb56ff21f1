//! The job registry and the supervisor, through shell jobs.

use std::time::Duration;

use howdah_client::Client;
use howdah_common::{JobSpec, JobState, JobStatus, Kind, ShellJob, Work};
use rustix::process::{Pid, Signal, kill_process};

use crate::harness::{Sandbox, is_alive, wait_for};

/// A job that runs in the sandbox's working folder.
pub fn shell(sandbox: &Sandbox, script: &str) -> JobSpec {
    let script = format!("cd '{}'\n{script}", sandbox.path("").display());
    JobSpec::new("test", Work::Shell(ShellJob { script, ..Default::default() }))
}

async fn finish(gateway: &Client, key: &str, job: &JobSpec) -> JobStatus {
    let id = gateway.submit(key, job, None).await.unwrap().id;
    gateway.wait_until_finished(&id).await.unwrap()
}

fn wait_for_line(sandbox: &Sandbox, file: &str) -> String {
    wait_for(file, || sandbox.read_if_there(file).filter(|text| text.ends_with('\n')))
}

const UNTIL_GO: &str = "echo ran >>ledger; while [ -e ledger ] && [ ! -e go ]; do sleep 0.05; done";

#[tokio::test]
async fn a_request_key_stands_for_one_job() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["gateway"]);
    let gateway = daemon.client();
    let job = shell(&sandbox, "echo ran >>ledger");

    let racing = futures::future::join_all((0..8).map(|_| finish(&gateway, "key", &job))).await;
    assert!(racing.iter().all(|job| job.id == racing[0].id && job.state == JobState::Succeeded));
    assert_eq!(sandbox.read("ledger"), "ran\n");

    let other = gateway.submit("key", &shell(&sandbox, "true"), None).await.unwrap_err();
    assert_eq!(other.kind, Kind::Conflict);
    assert_ne!(finish(&gateway.acting_as("alice"), "key", &job).await.id, racing[0].id);
}

#[tokio::test]
async fn a_key_killed_before_its_use_starts_nothing() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["gateway"]);
    daemon.client().kill_by_key("late", None).await.unwrap();
    let late = finish(&daemon.client(), "late", &shell(&sandbox, "echo ran >>ledger")).await;
    assert_eq!((late.state, sandbox.read_if_there("ledger")), (JobState::Cancelled, None));
}

#[tokio::test]
async fn a_gateway_with_a_new_registry_says_that_it_cannot_know() {
    let sandbox = Sandbox::new();
    let first_registry = sandbox.daemon(&["gateway"]).client().info().await.unwrap().registry_id;
    std::fs::remove_dir_all(sandbox.path("home/gateway")).unwrap();
    let daemon = sandbox.daemon(&["gateway"]);
    let gateway = daemon.client();
    let first = Some(first_registry.as_str());

    let submit = gateway.submit("key", &shell(&sandbox, "true"), first).await;
    for answer in
        [submit, gateway.find_job("key", first).await, gateway.kill_by_key("key", first).await]
    {
        assert_eq!(answer.unwrap_err().kind, Kind::OutcomeUnknown);
    }
}

#[tokio::test]
async fn a_failure_shows_the_end_of_the_log() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["gateway"]);
    let job = finish(
        &daemon.client(),
        "key",
        &shell(&sandbox, "seq 100000\r\necho no disk >&2\r\nsh -c 'exit 3'\r\ntrue"),
    )
    .await;

    let error = job.error.unwrap();
    assert_eq!(
        (error.kind, error.message.as_str()),
        (Kind::JobFailed, "the script exited with status 3")
    );
    assert!(error.details.unwrap().ends_with("100000\nno disk"));
    assert_eq!(sandbox.ok(&["job", "logs", &job.id]).lines().count(), 100_001);
    sandbox.run(&["job", "wait", &job.id]).expect_code(1).expect_stderr("no disk");
}

#[tokio::test]
async fn a_job_outlives_killed_gateways_and_runs_once() {
    let sandbox = Sandbox::new();
    let job = shell(&sandbox, &format!("{UNTIL_GO}; echo done; exit 7"));
    let daemon = sandbox.daemon(&["gateway"]);
    let id = daemon.client().submit("key", &job, None).await.unwrap().id;
    wait_for_line(&sandbox, "ledger");
    drop(daemon);

    let orphaned = sandbox.json(&["job", "status", &id, "--json"]);
    assert!(orphaned["progress"]["note"].as_str().unwrap().contains("its gateway has stopped"));
    assert_eq!(
        sandbox.daemon(&["gateway"]).client().submit("key", &job, None).await.unwrap().id,
        id
    );
    sandbox.write("go", "");

    sandbox.run(&["job", "wait", &id]).expect_code(1).expect_stderr("exited with status 7");
    assert_eq!(sandbox.ok(&["job", "logs", &id]), "done\n");
    assert_eq!(sandbox.read("ledger"), "ran\n");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn every_way_of_ending_takes_the_whole_process_tree() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["gateway"]);
    let gateway = daemon.client();
    for (ending, kind) in [
        ("exit", None),
        ("kill", Some(Kind::Cancelled)),
        ("timeout", Some(Kind::TimedOut)),
        ("supervisor", Some(Kind::OutcomeUnknown)),
    ] {
        let stay = if ending == "exit" {
            format!("until [ -s {ending} ]; do sleep 0.05; done")
        } else {
            "sleep 600".into()
        };
        let script = format!(
            "echo $PPID >{ending}.parent; (setsid sh -c 'trap \"\" TERM; echo $$ >{ending}; exec sleep 600' &); {stay}"
        );
        let timeout_ms = (ending == "timeout").then_some(5000);
        let id = gateway
            .submit(ending, &JobSpec { timeout_ms, ..shell(&sandbox, &script) }, None)
            .await
            .unwrap()
            .id;
        let escaped = wait_for_line(&sandbox, ending);
        match ending {
            "kill" => drop(sandbox.ok(&["job", "kill", &id])),
            "supervisor" => {
                let supervisor = sandbox.read("supervisor.parent").trim().parse().unwrap();
                kill_process(Pid::from_raw(supervisor).unwrap(), Signal::KILL).unwrap();
            }
            _ => {}
        }
        let job = gateway.wait_until_finished(&id).await.unwrap();
        assert_eq!(job.error.map(|error| error.kind), kind, "{ending}");
        assert!(!is_alive(&escaped), "{ending}");
    }
}

#[tokio::test]
async fn jobs_past_the_limits_wait_and_then_are_refused() {
    let sandbox =
        Sandbox::with_settings("[gateway]\nmax_running_jobs = 1\nmax_unfinished_jobs = 3");
    let daemon = sandbox.daemon(&["gateway"]);
    let gateway = daemon.client();
    let job = shell(&sandbox, UNTIL_GO);
    let mut ids = Vec::new();
    for key in ["running", "killed", "waiting"] {
        ids.push(gateway.submit(key, &job, None).await.unwrap().id);
    }
    let refusal = gateway.submit("refused", &job, None).await.unwrap_err();
    assert!(refusal.hint.unwrap().contains("max_unfinished_jobs"));
    assert_eq!(
        gateway.wait(&ids[2], None, Duration::from_millis(50)).await.unwrap().state,
        JobState::Waiting
    );
    sandbox.ok(&["job", "kill", &ids[1]]);

    drop(daemon);
    sandbox.write("go", "");
    let _daemon = sandbox.daemon(&["gateway"]);
    sandbox.ok(&["job", "wait", &ids[0]]);
    sandbox.ok(&["job", "wait", &ids[2]]);
    assert_eq!(sandbox.read("ledger"), "ran\nran\n");
    wait_for("the jobs' folders to go", || {
        (sandbox.path("home/gateway/jobs").read_dir().unwrap().count() == 0).then_some(())
    });
}

#[tokio::test]
async fn an_expired_job_loses_its_log_but_keeps_its_key() {
    let sandbox = Sandbox::with_settings("[gateway]\nkeep_jobs_days = 0");
    let job = shell(&sandbox, "echo ran | tee -a ledger");
    let daemon = sandbox.daemon(&["gateway"]);
    let id = finish(&daemon.client(), "key", &job).await.id;
    drop(daemon);

    let daemon = sandbox.daemon(&["gateway"]);
    wait_for("the log to go", || sandbox.ok(&["job", "logs", &id]).is_empty().then_some(()));
    assert_eq!(finish(&daemon.client(), "key", &job).await.id, id);
    assert_eq!(sandbox.read("ledger"), "ran\n");
}
