//! Scripts that are writing when the gateway stops, or loses its connection.

use std::{os::unix::fs::PermissionsExt, time::Duration};

use howdah_common::{JobState, Kind};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{
    Hive,
    stops::{Gate, release, rows_of},
};
use crate::{
    harness::{required, wait_for},
    needs_hadoop::site::{eventually, finish, wait_for_note},
    sinks::relay::Relay,
};

const NOTES: &str = "CREATE TABLE notes (note STRING);";

fn notes(expected: &[&str]) -> Vec<Vec<Option<String>>> {
    expected.iter().map(|note| vec![Some(note.to_string())]).collect()
}

/// The rest of the script still has the session's variables and temporary tables.
pub async fn check_an_insert_outlives_a_crash(hive: &Hive) {
    let gate = Gate::new();
    let daemon = hive.daemon(&["gateway"]);
    let script = format!(
        "{NOTES} SET hivevar:mark=!; CREATE TEMPORARY TABLE own (note STRING);
         INSERT INTO notes GATED;
         SELECT concat(note, '${{mark}}') AS note FROM notes UNION ALL SELECT note FROM own"
    );
    let (id, task) = gate.start_script(&daemon.client(), &script).await;
    drop(daemon);
    let record = hive.path(&format!("home/gateway/jobs/{id}/hive.json")).metadata().unwrap();
    assert_eq!(record.permissions().mode() & 0o077, 0);

    let daemon = hive.daemon(&["gateway"]);
    let gateway = daemon.client();
    eventually("the statement to be followed again", async || {
        let log = gateway.read_log(&id, 0, Duration::ZERO).await.unwrap().bytes;
        String::from_utf8_lossy(&log).contains("Following statement 4 of 5").then_some(())
    })
    .await;
    release(task, "once");
    assert_eq!(rows_of(&gateway, &id).await, notes(&["once!"]));
    gate.expect_no_task();
}

pub async fn check_a_cancel_after_a_crash_reaches_the_statement(hive: &Hive) {
    let gate = Gate::new();
    let daemon = hive.daemon(&["gateway"]);
    let (id, task) = gate.start(&daemon.client()).await;
    drop(daemon);

    let daemon = hive.daemon(&["gateway"]);
    let gateway = daemon.client();
    gateway.kill(&id).await.unwrap();
    assert_eq!(finish(&gateway, &id).await.state, JobState::Cancelled);
    release(task, "killed");
    let script = "INSERT INTO notes GATED; SELECT * FROM notes";
    let (id, task) = gate.start_script(&gateway, script).await;
    release(task, "left alone");
    assert_eq!(rows_of(&gateway, &id).await, notes(&["left alone"]));
}

#[tokio::test]
#[ignore = "needs Hive"]
async fn an_insert_outlives_a_crash() {
    check_an_insert_outlives_a_crash(&Hive::new()).await;
}

#[tokio::test]
#[ignore = "needs Hive"]
async fn slow_a_cancel_after_a_crash_reaches_the_statement() {
    check_a_cancel_after_a_crash_reaches_the_statement(&Hive::new()).await;
}

#[tokio::test]
#[ignore = "needs Hive"]
async fn an_insert_outlives_its_connection() {
    let relay = Relay::to(&required("HOWDAH_TEST_HIVE_URL"), None);
    let hive = Hive::at(&relay.url, "");
    let gate = Gate::new();
    let daemon = hive.daemon(&["gateway"]);
    let gateway = daemon.client();
    let script = format!("{NOTES} INSERT OVERWRITE TABLE notes GATED; SELECT * FROM notes");
    let (id, task) = gate.start_script(&gateway, &script).await;
    relay.set_broken(true);
    wait_for_note(&gateway, &id, "waiting").await;
    release(task, "once");
    relay.set_broken(false);
    assert_eq!(rows_of(&gateway, &id).await, notes(&["once"]));
    gate.expect_no_task();
}

#[tokio::test]
#[ignore = "needs Hive"]
async fn slow_a_folder_that_hive_wrote_while_no_gateway_ran_is_put_in_place() {
    let hive = Hive::new();
    let gate = Gate::new();
    let mut daemon = hive.daemon(&["gateway"]);
    let script = format!("INSERT OVERWRITE DIRECTORY '{}/out' GATED", hive.folder);
    let (id, task) = gate.start_script(&daemon.client(), &script).await;
    daemon.process.signal(Signal::TERM);
    wait_for("the gateway to stop", || (!daemon.process.is_running()).then_some(()));
    release(task, "written");

    let daemon = hive.daemon(&["gateway"]);
    assert_eq!(finish(&daemon.client(), &id).await.state, JobState::Succeeded);
    assert_eq!(hive.ok(&["fs", "cat", &format!("{}/out/*", hive.folder)]), "written\n");
    gate.expect_no_task();
}

#[tokio::test]
#[ignore = "needs Hive"]
async fn slow_a_failure_while_no_gateway_ran_is_a_failure() {
    let hive = Hive::new();
    let gate = Gate::new();
    let daemon = hive.daemon(&["gateway"]);
    let script = format!(
        "{NOTES} INSERT INTO notes SELECT note FROM (SELECT max(note) AS note FROM (GATED) g) t
         WHERE assert_true(note = '') IS NULL"
    );
    let (id, task) = gate.start_script(&daemon.client(), &script).await;
    drop((daemon, gate));
    release(task, "wrong");

    let daemon = hive.daemon(&["gateway"]);
    let error = finish(&daemon.client(), &id).await.error.unwrap();
    assert_eq!(error.kind, Kind::JobFailed);
    assert!(error.message.starts_with("statement 2 of 2"), "{error}");
}

#[tokio::test]
#[ignore = "needs Hive"]
async fn slow_a_query_after_a_change_runs_again_and_the_change_does_not() {
    let hive = Hive::new();
    let gate = Gate::new();
    let daemon = hive.daemon(&["gateway"]);
    let script = format!(
        "{NOTES} INSERT INTO notes VALUES ('once');
         SELECT concat(notes.note, ' ', t.note) AS note FROM notes JOIN (GATED) t"
    );
    let (id, first_task) = gate.start_script(&daemon.client(), &script).await;
    drop(daemon);

    let daemon = hive.daemon(&["gateway"]);
    let gateway = daemon.client();
    eventually("the query to start again", async || {
        let log = gateway.read_log(&id, 0, Duration::ZERO).await.unwrap().bytes;
        (String::from_utf8_lossy(&log).matches("Running statement 3").count() == 2).then_some(())
    })
    .await;
    // A session has one task at a time here, and this one heeds no cancel while it reads.
    release(first_task, "stale");
    release(gate.next_task(&gateway, &id).await, "again");
    assert_eq!(rows_of(&gateway, &id).await, notes(&["once again"]));
}

#[tokio::test]
#[ignore = "needs Hive"]
async fn slow_an_earlier_result_is_still_there_after_a_crash_and_a_use() {
    let hive = Hive::new();
    let gate = Gate::new();
    hive.write("in.csv", "word\nkept\n");
    let script = format!(
        "{NOTES} INSERT INTO notes {}; USE default; \
         INSERT INTO {}.notes SELECT word FROM words",
        gate.query(),
        hive.database
    );
    let steps = format!("[{{name: words, upload: in.csv}}, {{name: load, sql: {script:?}}}]");
    hive.write("p.yaml", format!("name: p\nsteps: {steps}"));
    let daemon = hive.daemon(&["serve"]);
    let mut run = hive.spawn(&["run", "p.yaml"]);
    let task = eventually("the task to start", async || {
        assert!(run.is_running(), "{}", run.output());
        gate.accept()
    })
    .await;
    drop((run, daemon));

    let _daemon = hive.daemon(&["serve"]);
    release(task, "once");
    eventually("the run to succeed", async || {
        (hive.json(&["status", "p", "--json"])["state"] == "succeeded").then_some(())
    })
    .await;
    assert_eq!(hive.sql("SELECT * FROM notes ORDER BY note"), "kept\nonce\n");
}

/// While no gateway runs, to put a job where a crash seldom finds it.
fn edit_record(hive: &Hive, id: &str, edit: impl FnOnce(&mut Value)) {
    let path = format!("home/gateway/jobs/{id}/hive.json");
    let mut record: Value = serde_json::from_str(&hive.read(&path)).unwrap();
    edit(&mut record);
    hive.write(&path, record.to_string());
}

#[tokio::test]
#[ignore = "needs Hive"]
async fn slow_a_cancelled_statements_files_come_back_from_the_trash() {
    let hive = Hive::new();
    let gate = Gate::new();
    let daemon = hive.daemon(&["gateway"]);
    // A checkpoint has been made since the move.
    let [from, checkpoint, to] = [".Trash/Current/t", ".Trash/240102030405/t", "kept"]
        .map(|name| format!("{}/{name}", hive.folder));
    let rows = b"rows\n".to_vec();
    daemon.client().write_file(&checkpoint.parse().unwrap(), rows, true).await.unwrap();
    let (id, task) = gate.start(&daemon.client()).await;
    drop(daemon);
    edit_record(&hive, &id, |record| {
        record["statement"]["follow_up"]["trashed"] = json!([{ "from": from, "to": to }]);
    });

    let daemon = hive.daemon(&["gateway"]);
    let gateway = daemon.client();
    gateway.kill(&id).await.unwrap();
    assert_eq!(finish(&gateway, &id).await.state, JobState::Cancelled);
    release(task, "killed");
    assert_eq!(hive.ok(&["fs", "cat", &to]), "rows\n");
}

#[tokio::test]
#[ignore = "needs Hive"]
async fn slow_an_unknown_outcome_names_the_trash_and_has_its_session_closed() {
    let hive = Hive::new();
    let gate = Gate::new();
    let daemon = hive.daemon(&["gateway"]);
    let (id, task) = gate.start(&daemon.client()).await;
    drop(daemon);
    let [from, to] = ["trashed", "kept"].map(|name| format!("{}/{name}", hive.folder));
    edit_record(&hive, &id, |record| {
        record["statement"]["follow_up"]["trashed"] = json!([{ "from": from, "to": to }]);
        record["statement"]["stage"] = json!("sent");
    });
    release(task, "once");

    let daemon = hive.daemon(&["gateway"]);
    let error = finish(&daemon.client(), &id).await.error.unwrap();
    assert_eq!(error.kind, Kind::OutcomeUnknown);
    assert!(error.message.contains(&format!("{to} is at {from}")), "{error}");
    assert_eq!(error.details, None);
}

#[tokio::test]
#[ignore = "needs Hive"]
async fn slow_a_success_on_record_is_finished_without_its_session() {
    let relay = Relay::to(&required("HOWDAH_TEST_HIVE_URL"), None);
    let hive = Hive::at(&relay.url, "");
    let gate = Gate::new();
    let daemon = hive.daemon(&["gateway"]);
    let draft = format!("{}/draft", hive.folder);
    let file = format!("{draft}/rows").parse().unwrap();
    daemon.client().write_file(&file, b"written\n".to_vec(), true).await.unwrap();
    let script = format!("INSERT OVERWRITE DIRECTORY '{}/out' GATED", hive.folder);
    let (id, task) = gate.start_script(&daemon.client(), &script).await;
    drop(daemon);
    release(task, "elsewhere");
    edit_record(&hive, &id, |record| {
        record["statement"]["stage"] = json!({ "succeeded": { "has_rows": false } });
        record["statement"]["follow_up"]["drafts"][0]["from"] = json!(draft);
    });
    relay.set_broken(true);

    let daemon = hive.daemon(&["gateway"]);
    assert_eq!(finish(&daemon.client(), &id).await.state, JobState::Succeeded);
    relay.set_broken(false);
    assert_eq!(hive.ok(&["fs", "cat", &format!("{}/out/*", hive.folder)]), "written\n");
}

#[tokio::test]
#[ignore = "needs Hive"]
async fn slow_a_script_that_the_first_release_began_is_not_run_again() {
    let hive = Hive::new();
    let gate = Gate::new();
    let daemon = hive.daemon(&["gateway"]);
    let (id, task) = gate.start(&daemon.client()).await;
    drop(daemon);
    release(task, "once");
    edit_record(&hive, &id, |record| {
        *record = json!({ "version": 1, "reached": "statement 2 of 2 (line 2)", "outcome": null });
    });

    let daemon = hive.daemon(&["gateway"]);
    let error = finish(&daemon.client(), &id).await.error.unwrap();
    assert_eq!(error.kind, Kind::OutcomeUnknown);
    assert!(error.message.contains("may or may not"), "{error}");
    gate.expect_no_task();
}

#[tokio::test]
#[ignore = "needs Hive"]
async fn slow_a_query_after_a_change_is_given_up_at_its_third_cut() {
    let relay = Relay::to(&required("HOWDAH_TEST_HIVE_URL"), None);
    let hive = Hive::at(&relay.url, "");
    let gate = Gate::new();
    let daemon = hive.daemon(&["gateway"]);
    let gateway = daemon.client();
    let (id, mut task) = gate.start_script(&gateway, &format!("{NOTES} GATED")).await;
    for cut in 1..=3 {
        relay.set_broken(true);
        wait_for_note(&gateway, &id, "waiting").await;
        release(task, "lost");
        relay.set_broken(false);
        if cut == 3 {
            break;
        }
        task = gate.next_task(&gateway, &id).await;
    }
    let error = finish(&gateway, &id).await.error.unwrap();
    assert!(error.message.contains("cut off 3 times"), "{error}");
    gate.expect_no_task();
}
