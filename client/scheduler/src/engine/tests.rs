//! Firing, admitting and taking over, as transcripts.

use super::{fire, turn_by_hand};
use crate::{Mode, RunOptions, State, Time, db, model::Scenario, time::FAKE_NOW};

async fn hourly(keys: &str) -> Scenario {
    let scenario = Scenario::new().await;
    let schedule = format!("{{cron: '0 * * * *', {keys}}}");
    scenario
        .apply(&format!("{{name: p, schedule: {schedule}, steps: [{{name: a, shell: x}}]}}"))
        .await;
    scenario
}

#[tokio::test]
async fn a_slot_fires_once_and_not_before_its_time() {
    let mut s = hourly("delay: 10m").await;
    s.at("1:09").await.is("").await;
    s.at("1:10").await.at("1:11").await.is("p@1:running").await;
    s.succeed("p@1", "a").await.at("1:59").await.is("p@1:succeeded").await;
}

#[tokio::test]
async fn missed_slots_start_oldest_first_under_max_active() {
    let mut s = hourly("missed: all, max_active: 2").await;
    s.at("3:00").await.is("p@1:running p@2:running p@3:waiting").await;
    s.fail("p@2", "a").await.is("p@1:running p@2:failed p@3:running").await;
}

#[tokio::test]
async fn a_slot_that_meets_a_run_is_skipped_or_replaces_it() {
    let mut s = hourly("overlap: skip").await;
    s.at("1:00").await.at("2:00").await.is("p@1:running p@2:skipped").await;

    let mut s = hourly("overlap: replace").await;
    s.at("1:00").await.at("2:00").await.is("p@1:running p@2:waiting").await;
    s.fail("p@1", "a").await.is("p@1:cancelled p@2:running").await;
}

#[tokio::test]
async fn a_long_outage_is_recorded_in_batches() {
    let mut s = hourly("missed: latest").await;
    s.at("300:00").await;
    assert_eq!([s.rows_in("runs").await, s.rows_in("backlog").await], [201, 1]);
    assert!(fire::backlog(&s.scheduler, &mut None).await.unwrap().is_some());
    assert_eq!([s.rows_in("runs").await, s.rows_in("backlog").await], [300, 0]);
    assert_eq!(s.run("p@299").await.state, State::Skipped);
    assert_eq!(s.run("p@300").await.state, State::Running);
}

#[tokio::test]
async fn a_follower_starts_once_all_of_its_upstreams_have_succeeded() {
    let mut s = hourly("max_active: 1").await;
    s.apply("{name: q, schedule: '@hourly', steps: [{name: a, shell: x}]}").await;
    s.apply("{name: z, schedule: {after: [p, q]}, steps: [{name: a, shell: x}]}").await;
    s.at("1:00").await.succeed("p@1", "a").await.is("p@1:succeeded q@1:running").await;
    s.succeed("q@1", "a").await.is("p@1:succeeded q@1:succeeded z@1:running").await;
}

#[tokio::test]
async fn a_run_changes_hands_only_once_the_lease_is_out_and_its_old_driver_is_fenced() {
    let mut s = hourly("max_active: 1").await;
    s.at("1:00").await;
    let first = s.scheduler.clone();
    db::schedulers::renew(&first.database, &first.lease.id, Time::now() + 15_000).await.unwrap();
    let mut stale = s.run("p@1").await;

    s.scheduler = s.home.another(Mode::Daemon).await;
    assert_eq!(s.work().await.run("p@1").await.holder, stale.holder);
    let taken = s.at("1:01").await.run("p@1").await;
    assert_eq!((taken.holder, taken.epoch), (Some(s.scheduler.lease.id.clone()), stale.epoch + 1));

    let mut flow = first.load_flow(&mut first.connection().await.unwrap(), &stale).await.unwrap();
    stale.details.cancelling = true;
    turn_by_hand(&first, &mut stale, &mut flow, Vec::new()).await.unwrap_err();
    s.has_steps("p@1", "a:running1").await.succeed("p@1", "a").await.is("p@1:succeeded").await;
}

#[tokio::test]
async fn a_scheduler_that_has_exited_is_struck_off_before_its_lease_is_out() {
    let mut s = Scenario::new().await;
    let other = s.home.another(Mode::Daemon).await;
    assert_eq!(s.work().await.rows_in("schedulers").await, 2);
    drop(other);
    assert_eq!(s.work().await.rows_in("schedulers").await, 1);
}

#[tokio::test]
async fn a_command_fires_nothing_and_starts_only_what_it_was_asked_for() {
    let mut s = hourly("max_active: 5").await;
    FAKE_NOW.set(Some(Scenario::time("1:00")));
    let stored = s.pipeline("p").await;
    let at = |time| RunOptions { at: Some(Scenario::time(time).to_string()), ..Default::default() };
    s.scheduler.trigger(&s.caller, &stored, at("7:00")).await.unwrap();
    s.scheduler = s.home.another(Mode::Command { user: s.caller.user.clone() }).await;
    s.scheduler.trigger(&s.caller, &stored, at("8:00")).await.unwrap();
    s.work().await.is("p@7:waiting p@8:running").await;
}
