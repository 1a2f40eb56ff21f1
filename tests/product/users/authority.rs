//! A run has the roles of the token behind it, and no more than its owner still has.

use std::time::Duration;

use howdah_common::{JobState, Kind, Role, SqlJob, Work};

use super::{ALL_BUT_ADMIN, outcome, path, sql};
use crate::{
    harness::{Sandbox, is_alive, wait_for},
    jobs::shell,
};

const NARROW: [Role; 2] = [Role::Read, Role::Jobs];

#[tokio::test]
async fn sql_that_writes_takes_the_role_however_it_is_spelt() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["gateway"]);
    let wide = daemon.client_of("ann", &ALL_BUT_ADMIN).await;
    let narrow = daemon.client_of("ann", &NARROW).await;
    outcome(&wide, sql("CREATE TABLE t AS SELECT 1 AS n")).await.unwrap();
    let named = Work::Sql(SqlJob {
        script: "SELECT 1".into(),
        output: Some(path("/out")),
        ..Default::default()
    });
    for work in [
        sql("SELECT 1; DROP TABLE t"),
        sql("CREATE VIEW v AS SELECT 1"),
        sql("SET hivevar:verb=DROP; ${verb} TABLE t"),
        named,
    ] {
        let error = outcome(&narrow, work.clone()).await.unwrap_err();
        assert!(error.message.contains("lacks the `write` role"), "{work:?}: {error}");
    }
    let reading = "SET hivevar:n=t; CREATE TEMPORARY TABLE u AS SELECT * FROM ${n}; \
                   INSERT INTO u VALUES (2); SELECT * FROM u";
    assert_eq!(outcome(&narrow, sql(reading)).await.unwrap().result.rows, Some(2));
}

#[tokio::test]
async fn a_run_has_no_role_that_its_storer_or_its_starter_lacked() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["serve"]);
    let wide = daemon.token_of("ann", &ALL_BUT_ADMIN).await;
    let narrow = daemon.token_of("ann", &NARROW).await;
    let run = |token: &str, args: &[&str]| sandbox.run_as(&daemon, token, args);
    let lacks = "lacks the `write` role";
    sandbox.write("plain.yaml", "name: plain\nsteps: [{ name: a, sql: DROP TABLE t }]");
    run(&narrow, &["pipeline", "apply", "plain.yaml"]).expect_code(1).expect_stderr(lacks);

    // Nothing shows beforehand that this one writes.
    let hidden = "steps: [{ name: a, sql: 'SET hivevar:verb=DROP; ${verb} TABLE t' }]";
    sandbox.write("p.yaml", format!("name: p\n{hidden}"));
    sandbox
        .write("follower.yaml", format!("name: follower\nschedule: {{ after: first }}\n{hidden}"));
    sandbox.write(
        "first.yaml",
        "name: first\nsteps: [{ name: a, for_each: [1, 2], sql: SELECT 1 AS n }]",
    );
    run(&wide, &["sql", "-e", "CREATE TABLE t (n INT)"]).expect_code(0);
    run(&narrow, &["run", "p.yaml"]).expect_code(1).expect_stderr(lacks);
    run(&narrow, &["pipeline", "apply", "p.yaml", "first.yaml", "follower.yaml"]).expect_code(0);
    run(&wide, &["pipeline", "trigger", "p", "--wait"]).expect_code(1).expect_stderr(lacks);
    run(&narrow, &["pipeline", "trigger", "first", "--wait"]).expect_code(0);
    wait_for("the follower to fail", || {
        sandbox.run(&["status", "follower", "--json"]).stdout.contains(lacks).then_some(())
    });

    run(&wide, &["pipeline", "apply", "p.yaml"]).expect_code(0);
    run(&narrow, &["pipeline", "trigger", "p", "--wait"]).expect_code(1).expect_stderr(lacks);
    run(&narrow, &["redo", "p"]).expect_code(1).expect_stderr(lacks);
    assert_eq!(sandbox.ok(&["sql", "-e", "SHOW TABLES"]), "t\n");
    run(&wide, &["redo", "p"]).expect_code(0);
    assert_eq!(sandbox.ok(&["sql", "-e", "SHOW TABLES"]), "");
}

#[tokio::test]
async fn a_limit_on_roles_holds_over_http_too() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["gateway"]);
    for roles in [&[Role::Read][..], &[]] {
        let limited = daemon.client().limited_to(&roles.iter().copied().collect());
        let content = futures::stream::iter([Ok("x".into())]);
        let refusal = limited.upload(&path("/f"), content, false).await.unwrap_err();
        assert_eq!(refusal.kind, Kind::PermissionDenied);
    }
}

#[tokio::test]
async fn revoking_a_user_ends_their_jobs_and_an_admin_still_sees_to_their_runs() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["serve"]);
    let ann = daemon.token_of("ann", &ALL_BUT_ADMIN).await;
    let bob = daemon.client_of("bob", &ALL_BUT_ADMIN).await;
    let script = format!("echo began; echo $$ > {}; exec sleep 600", sandbox.path("pid").display());
    sandbox
        .write("p.yaml", format!("name: p\nsteps: [{{ name: a, retries: 9, shell: '{script}' }}]"));
    sandbox.run_as(&daemon, &ann, &["pipeline", "apply", "p.yaml"]).expect_code(0);
    sandbox.run_as(&daemon, &ann, &["pipeline", "trigger", "p"]).expect_code(0);
    let his = bob.submit("key", &shell(&sandbox, "sleep 600"), None).await.unwrap().id;
    let pid = wait_for("the job", || sandbox.read_if_there("pid").filter(|it| it.ends_with('\n')));

    sandbox.revoke_all("ann");
    wait_for("the job to die", || (!is_alive(&pid)).then_some(()));
    wait_for("the step to say why", || {
        sandbox.run(&["status", "p", "--json"]).stdout.contains("token was revoked").then_some(())
    });
    assert!(sandbox.ok(&["logs", "p", "a"]).contains("began"));
    sandbox.run(&["cancel", "p"]);
    wait_for("the run to end", || {
        let state = sandbox.json(&["status", "p", "--json"])["state"].clone();
        (state == "cancelled" || state == "failed").then_some(())
    });
    assert_eq!(bob.wait(&his, None, Duration::ZERO).await.unwrap().state, JobState::Running);
    bob.kill(&his).await.unwrap();
    bob.wait_until_finished(&his).await.unwrap();
}
