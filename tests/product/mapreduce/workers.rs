//! How tasks are handed to workers.

use howdah_client::Client;
use howdah_net::Connector;
use howdah_thrift::{
    Channel, Method,
    idl::{Credentials, Empty},
    workers::Offer,
};

use super::{counter, streaming};
use crate::harness::{Sandbox, wait_for};

fn sandbox_with(settings: &str, files: usize) -> Sandbox {
    let sandbox = Sandbox::with_settings(&format!("[mapreduce]\n{settings}"));
    (0..files).for_each(|n| sandbox.put(&format!("/in/{n}"), format!("{n}\tx\n")));
    sandbox
}

#[test]
fn maps_overlap_then_reduces_do_and_each_runs_once() {
    let sandbox = sandbox_with("workers = 2", 2);
    // Neither task of a phase can end until the other has started.
    let task = sandbox.script(
        "task.sh",
        r#"echo "start $1" >> "$T/events"
           until [ "$(grep -c "start $1" "$T/events")" = 2 ]; do sleep 0.02; done
           cat; echo "end $1" >> "$T/events""#,
    );
    let mapper = format!("{task} map");
    let reducer = format!("{task} reduce");
    sandbox
        .stream(&["-mapper", &mapper, "-reducer", &reducer, "-numReduceTasks", "2"])
        .expect_code(0);
    let expected = ["start map\n", "end map\n", "start reduce\n", "end reduce\n"];
    assert_eq!(sandbox.read("events"), expected.map(|event| event.repeat(2)).concat());
    assert_eq!(sandbox.parts("/out"), ["1\tx\n", "0\tx\n"]);
}

#[test]
fn no_output_is_visible_until_the_last_reduce_ends() {
    let sandbox = sandbox_with("workers = 1", 2);
    let script = format!("cat; [ $mapreduce_task_partition = 0 ] || {{ {}; }}", sandbox.pause());
    let reducer = sandbox.script("reduce.sh", &script);
    let look = || assert!(!sandbox.path("home/files/out").exists());
    let run = || sandbox.stream(&["-mapper", "cat", "-reducer", &reducer, "-numReduceTasks", "2"]);
    sandbox.at_pause(look, run).expect_code(0);
    assert_eq!(sandbox.parts("/out"), ["1\tx\n", "0\tx\n"]);
}

#[test]
fn one_worker_process_finishes_two_jobs_in_turns() {
    let sandbox = sandbox_with("", 4);
    let _gateway = sandbox.daemon(&["gateway", "--workers", "0"]);
    let mapper = sandbox.script("map.sh", r#"echo "$1" >> "$T/turns"; cat"#);
    let jobs = ["/a", "/b"]
        .map(|out| sandbox.detach_stream(out, &["-mapper", &format!("{mapper} {out}")]));
    for job in &jobs {
        let note = || sandbox.job_status(job)["progress"]["note"].as_str().map(String::from);
        assert!(wait_for("a note", note).contains("howdah worker"));
    }
    let _worker = sandbox.spawn(&["worker"]);
    for (job, output) in jobs.iter().zip(["/a", "/b"]) {
        sandbox.ok(&["job", "wait", job]);
        assert_eq!(sandbox.parts(output), ["0\tx\n1\tx\n2\tx\n3\tx\n"]);
    }
    // A job may get two turns running while the other's last task is being committed.
    let turns = sandbox.wait_for_lines("turns", 8);
    assert!(turns[..4].contains(&"/a".into()) && turns[..4].contains(&"/b".into()), "{turns:?}");
}

#[test]
fn a_slow_task_keeps_its_lease_and_shows_its_status() {
    let sandbox = sandbox_with("workers = 0\nlease = \"3s\"", 1);
    let _gateway = sandbox.daemon(&["gateway"]);
    let _worker = sandbox.spawn(&["worker"]);
    let mapper = sandbox.script(
        "map.sh",
        r#"echo reporter:status:thinking >&2; sleep 4; until [ -e "$T/go" ]; do sleep 0.02; done; cat"#,
    );
    let job = sandbox.detach_stream("/out", &["-mapper", &mapper, "-Dmapreduce.job.maps=1"]);
    wait_for("the status", || {
        (sandbox.job_status(&job)["progress"]["note"] == "map 0: thinking").then_some(())
    });
    sandbox.write("go", "");
    let job = sandbox.json(&["job", "wait", &job, "--json"]);
    assert_eq!(counter(&job, "JobCounter", "TOTAL_LAUNCHED_MAPS"), 1);
}

#[tokio::test]
async fn a_workers_token_is_good_for_nothing_else() {
    let sandbox = sandbox_with("workers = 0", 1);
    let gateway = sandbox.daemon(&["gateway"]);
    sandbox.ok(&streaming("/out", &["-mapper", "cat", "--detach"]));
    let invitation: serde_json::Value =
        serde_json::from_str(&sandbox.read("home/workers.json")).unwrap();
    let [address, token] = ["address", "token"].map(|key| invitation[key].as_str().unwrap());

    let refused = Client::new(gateway.thrift(), token).unwrap().info().await.err().unwrap();
    assert_eq!(refused.kind, howdah_common::Kind::Unauthenticated);

    let coordinator = Channel::new(Connector::new(address).unwrap());
    let take = async |token: &str| {
        let credentials = Credentials::new(token.into(), None, None, None);
        coordinator.call(Method::<Empty, Offer>::new("takeTask"), &credentials, Empty {}).await
    };
    assert_eq!(take(&gateway.token).await.unwrap_err().kind, howdah_common::Kind::Unauthenticated);
    assert!(take(token).await.unwrap().task.is_some());
}
