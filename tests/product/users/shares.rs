//! The gateway's limits hold across restarts, and one user cannot use them up for all.

use howdah_common::{JobState, Kind, StreamingJob, Work};
use sqlx::{Connection, SqliteConnection};

use super::{ALL_BUT_ADMIN, outcome, sql, submit};
use crate::{
    harness::{Sandbox, wait_for},
    jobs::shell,
};

#[tokio::test]
async fn a_resumed_job_keeps_its_slot_and_a_full_queue_lets_others_by() {
    let sandbox =
        Sandbox::with_settings("[gateway]\nmax_running_jobs = 1\nmax_unfinished_jobs = 2");
    let first = sandbox.daemon(&["gateway"]);
    let token = first.token_of("ann", &ALL_BUT_ADMIN).await;
    let long = shell(&sandbox, "echo >began; while [ -e began ]; do sleep 0.05; done");
    first.client().with_token(&token).submit("long", &long, None).await.unwrap();
    wait_for("the job", || sandbox.path("began").exists().then_some(()));
    drop(first);

    let daemon = sandbox.daemon(&["gateway"]);
    let ann = daemon.client().with_token(&token);
    let short = shell(&sandbox, "true");
    let queued = ann.submit("queued", &short, None).await.unwrap();
    assert_eq!(queued.state, JobState::Waiting);
    assert_eq!(ann.submit("more", &short, None).await.unwrap_err().kind, Kind::Unavailable);
    outcome(&daemon.client_of("bob", &ALL_BUT_ADMIN).await, short.work).await.unwrap();
    assert_eq!(ann.job(&queued.id).await.unwrap().state, JobState::Waiting);
    std::fs::remove_file(sandbox.path("began")).unwrap();
    assert_eq!(ann.wait_until_finished(&queued.id).await.unwrap().state, JobState::Succeeded);
}

#[tokio::test]
async fn a_stuck_mapper_does_not_keep_others_from_the_workers() {
    let sandbox = Sandbox::with_settings("[mapreduce]\nworkers = 1");
    sandbox.write("home/files/in", "line\n");
    let daemon = sandbox.daemon(&["gateway"]);
    let mapping = |mapper: String| {
        let inputs = vec!["/in".into()];
        Work::Streaming(StreamingJob { inputs, mapper: Some(mapper), ..Default::default() })
    };
    let stuck = format!("sh -c 'touch {}; exec sleep 600'", sandbox.path("stuck").display());
    let stuck = submit(&daemon.client(), mapping(stuck)).await.unwrap();
    wait_for("the mapper", || sandbox.path("stuck").exists().then_some(()));
    let bob = daemon.client_of("bob", &ALL_BUT_ADMIN).await;
    assert_eq!(outcome(&bob, mapping("cat".into())).await.unwrap().result.rows, Some(1));
    assert_eq!(daemon.client().job(&stuck.id).await.unwrap().state, JobState::Running);
}

#[test]
fn a_job_under_which_gateways_keep_dying_is_given_up() {
    let sandbox = Sandbox::new();
    sandbox.write("home/files/in", "line\n");
    let starts = sandbox.path("starts");
    sandbox.write("map.sh", format!("echo >>{}; exec sleep 600", starts.display()));
    let mut daemon = sandbox.daemon(&["gateway"]);
    let flags = "job streaming --detach -D mapreduce.job.maps=1 -input /in -output /out \
                 -files map.sh -mapper map.sh";
    let job = sandbox.ok(&flags.split_whitespace().collect::<Vec<_>>());
    for start in 1..=4 {
        wait_for("the mapper", || (sandbox.read_if_there("starts")?.len() == start).then_some(()));
        drop(daemon);
        daemon = sandbox.daemon(&["gateway"]);
    }
    sandbox.run(&["job", "wait", job.trim()]).expect_code(1).expect_stderr("died 4 times");
    assert_eq!(sandbox.read("starts").len(), 4);
}

#[tokio::test]
async fn an_old_jobs_record_goes_and_its_key_cannot_run_it_again() {
    let sandbox = Sandbox::new();
    let first = sandbox.daemon(&["gateway"]);
    let old = outcome(&first.client(), sql("SELECT 1")).await.unwrap();
    let file = sandbox.home().join("gateway/registry.db");
    let mut registry = SqliteConnection::connect(file.to_str().unwrap()).await.unwrap();
    sqlx::query("UPDATE jobs SET finished_ms = 0").execute(&mut registry).await.unwrap();
    let recent = outcome(&first.client(), sql("SELECT 2")).await.unwrap();
    drop(first);

    let daemon = sandbox.daemon(&["gateway"]);
    let left = wait_for("the sweep", || {
        Some(sandbox.json(&["job", "list", "--json"])).filter(|jobs| jobs[1].is_null())
    });
    assert_eq!(left[0]["id"], recent.id);
    assert!(!sandbox.path(&format!("home/files{}", old.result.data.unwrap().path)).exists());
    let again = daemon.client().submit(&old.request_key, &shell(&sandbox, "true"), None).await;
    assert_eq!(again.unwrap_err().kind, Kind::OutcomeUnknown);
}
