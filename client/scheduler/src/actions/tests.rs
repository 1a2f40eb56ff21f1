//! What people ask for, as transcripts.

use std::sync::Arc;

use howdah_common::Kind;

use super::*;
use crate::{SlotPlan, State, VersionChange, model::Scenario};

const TWO_STEPS: &str = "{name: p, schedule: {cron: '0 * * * *', missed: all}, \
                         steps: [{name: a, shell: x}, {name: b, shell: x}]}";

async fn two_steps() -> Scenario {
    let scenario = Scenario::new().await;
    scenario.apply(TWO_STEPS).await;
    scenario
}

#[tokio::test]
async fn only_an_edit_makes_a_version_and_only_from_the_current_one() {
    let s = two_steps().await;
    assert_eq!(s.apply(TWO_STEPS).await.change, VersionChange::Unchanged);
    let edited = s.apply(&TWO_STEPS.replace("shell: x", "shell: other")).await;
    assert_eq!((edited.change, edited.pipeline.version), (VersionChange::Updated, 2));

    let mut stale = ApplyRequest { base_version: Some(1), ..Default::default() };
    stale.bundle.source = TWO_STEPS.into();
    assert_eq!(s.scheduler.apply(&s.caller, stale).await.unwrap_err().kind, Kind::Conflict);
    assert_eq!(s.rows_in("versions").await, 2);
}

#[tokio::test]
async fn a_run_is_driven_on_the_pipeline_that_was_compiled_to_check_it() {
    let mut s = Scenario::new().await;
    let mut request = RunRequest::default();
    request.bundle.source = TWO_STEPS.into();
    let run = s.scheduler.start_run(&s.caller, request).await.unwrap();
    let checked = s.scheduler.versions.cached(&run.version_id).unwrap();
    s.work().await.has_steps("p@0", "a:running1 b:waiting0").await;
    assert!(Arc::ptr_eq(&checked, &s.scheduler.version(&run.version_id).await.unwrap()));
}

#[tokio::test]
async fn a_redo_runs_what_failed_and_its_plan_serves_once() {
    let mut s = two_steps().await;
    s.at("1:00").await.succeed("p@1", "a").await.fail("p@1", "b").await;
    let run = s.run("p@1").await;
    let dry_run = RedoRequest { dry_run: true, ..Default::default() };
    let preview = s.scheduler.redo(&s.caller, &run, dry_run).await.unwrap().remove(0);
    assert_eq!(preview.steps, ["b"]);
    s.work().await.is("p@1:failed").await;

    let agreed = RedoRequest { plan_id: Some(preview.plan_id), ..Default::default() };
    s.scheduler.redo(&s.caller, &run, agreed.clone()).await.unwrap();
    s.work().await.has_steps("p@1", "a:succeeded1 b:running2").await.fail("p@1", "b").await;
    assert_eq!(s.scheduler.redo(&s.caller, &run, agreed).await.unwrap_err().kind, Kind::Conflict);
}

#[tokio::test]
async fn a_skip_lets_go_what_a_failure_held_up() {
    let mut s = two_steps().await;
    s.at("1:00").await.fail("p@1", "a").await.has_steps("p@1", "a:failed1 b:skipped0").await;
    let skip =
        MarkRequest { state: State::Skipped, note: String::new(), dry_run: false, plan_id: None };
    s.scheduler.mark(&s.caller, &s.run("p@1").await, "a", skip).await.unwrap();
    s.work().await.succeed("p@1", "b").await.is("p@1:succeeded").await;
}

#[tokio::test]
async fn a_cancel_waits_for_the_running_attempt() {
    let mut s = two_steps().await;
    s.at("1:00").await;
    s.scheduler.cancel(&s.caller, &s.run("p@1").await).await.unwrap();
    s.work().await.has_steps("p@1", "a:running1 b:cancelled0").await;
    s.fail("p@1", "a").await.is("p@1:cancelled").await;
}

#[tokio::test]
async fn a_pause_holds_slots_and_queued_runs_until_the_resume() {
    let mut s = two_steps().await;
    s.at("2:00").await;
    s.scheduler.pause(&s.caller, "p").await.unwrap();
    s.fail("p@1", "a").await.at("3:30").await.is("p@1:failed p@2:waiting").await;
    let resumed = s.scheduler.resume(&s.caller, "p", ResumeRequest::default()).await.unwrap();
    assert_eq!((resumed.queued_count, resumed.catch_up_count), (1, 1));
    s.work().await.is("p@1:failed p@2:running p@3:waiting").await;
}

#[tokio::test]
async fn a_backfill_has_a_lane_of_its_own() {
    let mut s = two_steps().await;
    s.at("1:00").await;
    let request = BackfillRequest {
        from: Scenario::time("-2:00").to_string(),
        to: Scenario::time("2:00").to_string(),
        concurrency: Some(2),
        rerun: false,
        force: false,
        dry_run: false,
        plan_id: None,
    };
    let slots = s.scheduler.backfill(&s.caller, &s.pipeline("p").await, request).await.unwrap();
    let plans: Vec<_> = slots.iter().map(|slot| slot.plan).collect();
    assert_eq!(plans[2..], [SlotPlan::Run, SlotPlan::Active, SlotPlan::Future]);
    s.work().await.is("p@-2:running p@-1:running p@0:waiting p@1:running").await;
}

#[tokio::test]
async fn a_deleted_pipeline_leaves_its_history_and_fires_no_more() {
    let mut s = two_steps().await;
    s.at("2:00").await;
    s.scheduler.delete_pipeline(&s.caller, "p").await.unwrap();
    s.fail("p@1", "a").await.at("5:00").await.is("p@1:cancelled p@2:cancelled").await;
    assert!(!s.run("p@1").await.is_stored);
}
