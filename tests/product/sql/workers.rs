//! A query's trouble is its own, since it runs in a process of its own.

use std::{collections::BTreeSet, fs, path::Path, process::Command};

use howdah_client::Client;
use howdah_common::{JobSpec, JobState, JobStatus, Kind, SqlJob, Work};
use rustix::process::{Pid, Signal, kill_process};

use crate::{
    harness::{Daemon, Output, Sandbox, is_alive, wait_for},
    needs_hadoop::site::{finish, submit, wait_for_note},
};

/// Lets a query hold 272 MiB, with the overhead.
const LITTLE_MEMORY: &str = "[sql]\nmemory = '16 MiB'";
/// The planner works out constants, and would take days over this one.
const ENDLESS: &str = "SELECT levenshtein(repeat('a', 9000000), repeat('b', 9000000))";

fn script(script: &str) -> JobSpec {
    JobSpec::new("test", Work::Sql(SqlJob { script: script.into(), ..SqlJob::default() }))
}

/// A query that gives `function` so many values of a megabyte at once, in place of `$`.
fn holding(megabytes: usize, function: &str) -> String {
    let rows = format!("SELECT posexplode(split(space({}), ' ')) AS (p, v)", megabytes - 1);
    format!("SELECT max({}) FROM ({rows}) t", function.replace('$', "repeat('x', 1000000 + p)"))
}

async fn run(gateway: &Client, text: &str) -> JobStatus {
    finish(gateway, &submit(gateway, &script(text)).await).await
}

async fn answer(gateway: &Client, job: JobStatus) -> String {
    assert_eq!(job.state, JobState::Succeeded, "{job:#?}");
    let rows = gateway.fetch_rows(&job.result.data.unwrap(), 0, 10).await.unwrap().rows;
    rows.concat().into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// Their process ids.
fn workers_of(daemon: &Daemon) -> Vec<String> {
    let parent = daemon.process.pid().to_string();
    let children = Output::of(Command::new("ps").args(["-o", "pid=", "--ppid", &parent]));
    children.stdout.split_whitespace().map(String::from).collect()
}

/// The process id of a worker that holds over so many megabytes.
fn worker_holding(daemon: &Daemon, megabytes: u64) -> String {
    wait_for("a busy worker", || {
        workers_of(daemon).into_iter().find(|pid| {
            let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
            let held = status.lines().find_map(|line| line.strip_prefix("RssAnon:"));
            let held = held.and_then(|held| held.split_whitespace().next()?.parse::<u64>().ok());
            held.is_some_and(|kilobytes| kilobytes > megabytes * 1000)
        })
    })
}

#[tokio::test]
async fn a_query_that_outgrows_the_memory_fails_alone() {
    let sandbox = Sandbox::with_settings(LITTLE_MEMORY);
    let daemon = sandbox.daemon(&["gateway"]);
    let gateway = daemon.client();
    let hog = format!("CREATE TABLE t (n INT);\nINSERT INTO t {}", holding(2000, "length($)"));
    let error = run(&gateway, &hog).await.error.unwrap();
    assert_eq!(error.kind, Kind::LimitExceeded);
    assert!(error.message.starts_with("line 2") && error.message.contains("`[sql] memory`"));
    let next = run(&gateway, "INSERT INTO t VALUES (1); SELECT * FROM t").await;
    assert_eq!(answer(&gateway, next).await, "1");
}

#[tokio::test]
async fn a_script_gives_way_to_an_elder_query_and_goes_on_where_it_was() {
    let sandbox = Sandbox::with_settings(LITTLE_MEMORY);
    let daemon = sandbox.daemon(&["gateway"]);
    let gateway = daemon.client();
    let elder = submit(&gateway, &script(&holding(250, "levenshtein($, space(9999))"))).await;
    worker_holding(&daemon, 240);
    let younger = format!(
        "CREATE DATABASE d; USE d; SET hivevar:n=7; CREATE TABLE t AS SELECT 1 AS n;
         CREATE TEMPORARY TABLE own AS SELECT 2 AS n; INSERT INTO t {};
         SELECT n FROM t UNION ALL SELECT n * ${{n}} FROM own ORDER BY n",
        holding(200, "length($)")
    );
    let younger = submit(&gateway, &script(&younger)).await;
    wait_for_note(&gateway, &younger, "free memory").await;
    assert_eq!(answer(&gateway, run(&gateway, "SELECT 5").await).await, "5");

    gateway.kill(&elder).await.unwrap();
    assert_eq!(finish(&gateway, &elder).await.state, JobState::Cancelled);
    assert_eq!(answer(&gateway, finish(&gateway, &younger).await).await, "1 14 1000199");
}

#[tokio::test]
async fn a_timeout_ends_planning_and_frees_the_table() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["gateway"]);
    let gateway = daemon.client();
    run(&gateway, "CREATE TABLE t AS SELECT 1 AS n").await;
    let endless = script(&format!("INSERT OVERWRITE TABLE t {ENDLESS}"));
    let id = submit(&gateway, &JobSpec { timeout_ms: Some(500), ..endless }).await;
    assert_eq!(finish(&gateway, &id).await.error.unwrap().kind, Kind::TimedOut);
    let next = run(&gateway, "INSERT INTO t VALUES (2); SELECT * FROM t").await;
    assert_eq!(answer(&gateway, next).await, "1 2");
}

#[tokio::test]
async fn a_kill_at_any_moment_says_truly_whether_the_rows_went_in() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["gateway"]);
    let gateway = daemon.client();
    run(&gateway, "CREATE TABLE t (n INT)").await;
    let mut inserted = 0;
    for n in 0..30 {
        let id = submit(&gateway, &script(&format!("INSERT INTO t VALUES ({})", 1 << n))).await;
        tokio::time::sleep(std::time::Duration::from_millis(3 * n)).await;
        gateway.kill(&id).await.unwrap();
        match finish(&gateway, &id).await.state {
            JobState::Succeeded => inserted += 1 << n,
            state => assert_eq!(state, JobState::Cancelled),
        }
    }
    let sum = run(&gateway, "SELECT coalesce(sum(n), 0) FROM t").await;
    assert_eq!(answer(&gateway, sum).await, inserted.to_string());
}

/// The text of a partition's one file, read behind the gateway's back so that nothing is mended.
fn partition_text(table: &Path, number: usize) -> Option<String> {
    let file = fs::read_dir(table.join(format!("d={number}"))).ok()?.next()?.ok()?;
    fs::read_to_string(file.path()).ok()
}

#[tokio::test]
async fn a_worker_that_dies_amid_a_commit_leaves_the_table_whole() {
    const PARTITIONS: usize = 200;
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["gateway"]);
    let gateway = daemon.client();
    let table = sandbox.home().join("files/t");
    let numbers = format!("SELECT posexplode(split(space({}), ' ')) AS (d, x)", PARTITIONS - 1);
    let overwrite =
        |n| format!("INSERT OVERWRITE TABLE t PARTITION (d) SELECT {n}, d FROM ({numbers}) p");
    run(&gateway, "CREATE TABLE t (n INT) PARTITIONED BY (d INT) LOCATION '/t'").await;
    run(&gateway, &overwrite(0)).await;

    // A kill that comes too late proves nothing, so the next round tries again.
    for round in 1..=10 {
        let old = partition_text(&table, 0).unwrap();
        let id = submit(&gateway, &script(&overwrite(round))).await;
        wait_for("the first swap", || partition_text(&table, 0).filter(|text| *text != old));
        for worker in workers_of(&daemon) {
            let _ = kill_process(Pid::from_raw(worker.parse().unwrap()).unwrap(), Signal::KILL);
        }
        let job = finish(&gateway, &id).await;
        let texts: BTreeSet<_> = (0..PARTITIONS).map(|at| partition_text(&table, at)).collect();
        assert_eq!(texts.len(), 1, "{texts:?}");
        if texts.contains(&Some(old)) {
            assert_eq!(job.error.unwrap().kind, Kind::OutcomeUnknown);
            return;
        }
    }
    panic!("no kill came during a commit");
}

#[tokio::test]
async fn a_worker_dies_with_its_gateway_but_not_the_other_way_round() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["gateway"]);
    let id = submit(&daemon.client(), &script(ENDLESS)).await;
    let worker = worker_holding(&daemon, 18);
    drop(daemon);
    wait_for("the worker to die", || (!is_alive(&worker)).then_some(()));

    let daemon = sandbox.daemon(&["gateway"]);
    let worker = worker_holding(&daemon, 18).parse().unwrap();
    kill_process(Pid::from_raw(worker).unwrap(), Signal::ABORT).unwrap();
    let gateway = daemon.client();
    let error = finish(&gateway, &id).await.error.unwrap();
    assert!(error.kind == Kind::JobFailed && error.message.contains("crashed"), "{error:?}");
    assert_eq!(answer(&gateway, run(&gateway, "SELECT 5").await).await, "5");
}
