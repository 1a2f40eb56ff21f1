//! Results in one process, on a real database and embedded `kv` sinks.
//!
//! Deliberately absent: loading, which needs a gateway. An empty file stands for a staged version.

use std::{fs, path::PathBuf, sync::Arc};

use howdah_client::Client;
use howdah_common::{Caller, Kind, Result, Role};
use howdah_sinks::{EMBEDDED, SinkTarget, Sinks};
use serde_json::json;
use tempfile::TempDir;

use super::{Publication, Publisher, Results, Resumption, Rollback, SinkOutcome};
use crate::{
    DataIdentity, Mode, Scheduler, SchedulerConfig, SchedulerSetup, Time,
    db::{
        result_partitions::{self, PartitionKey},
        result_stragglers,
        result_versions::{self, VersionState},
        results,
    },
    time::FAKE_NOW,
};

const NOW: Time = Time(1_000_000);

struct Site {
    home: TempDir,
    results: Results,
    gateway: Client,
}

fn user(name: &str) -> Caller {
    Caller::new(name, [Role::Read, Role::Write])
}

fn key(name: &str) -> PartitionKey {
    PartitionKey { name: name.into(), part: String::new() }
}

fn target(name: &str) -> SinkTarget {
    let destination = json!({ "kv": { "name": name, "key": "k" } });
    SinkTarget {
        destination: serde_json::from_value(destination).unwrap(),
        partition: String::new(),
        connection: EMBEDDED.into(),
        columns: Vec::new(),
    }
}

/// Ann's run of this slot.
fn run(slot: i64) -> Publisher {
    Publisher {
        pipeline: "p".into(),
        owner: "ann".into(),
        run_id: format!("run-{slot}"),
        epoch: 1,
        slot: Time(slot),
        step: "serve".into(),
        attempt: 1,
        data: DataIdentity { path: "/data".parse().unwrap(), digest: slot.to_string() },
        forced: None,
        may_replace_later_slot: false,
    }
}

fn live(version: i64) -> SinkOutcome {
    SinkOutcome::Live { version, rows: 0 }
}

impl Site {
    async fn new() -> Self {
        FAKE_NOW.set(Some(NOW));
        let home = tempfile::tempdir().unwrap();
        let sinks = Arc::new(Sinks { results: home.path().join("results"), ..Sinks::default() });
        // It is never called.
        let gateway = Client::new("127.0.0.1:0", "").unwrap();
        let config = SchedulerConfig {
            home: home.path().into(),
            settings: SchedulerSetup { sinks, ..SchedulerSetup::default() },
            gateway: gateway.clone(),
            mode: Mode::Daemon,
        };
        Self { results: Results(Scheduler::open(config).await.unwrap()), home, gateway }
    }

    fn file_of(&self, name: &str, version: i64) -> PathBuf {
        self.home.path().join(format!("results/{name}/v{version}"))
    }

    fn plant(&self, name: &str, version: i64) {
        let file = self.file_of(name, version);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file.with_file_name(format!("format-1-{name}")), "").unwrap();
        fs::write(file, "").unwrap();
    }

    fn open(&self, publisher: Publisher, names: &[&str]) -> Publication {
        let targets = names.iter().map(|name| target(name)).collect();
        self.results.publication(&self.gateway, publisher, targets).unwrap()
    }

    async fn stage(&self, publisher: Publisher, names: &[&str]) -> Result<Publication> {
        let run_id = publisher.run_id.clone();
        let mut publication = self.open(publisher, names);
        publication.reserve().await?;
        for version in result_versions::of_run(self.results.database.pool(), &run_id).await? {
            if version.state == VersionState::Staging {
                self.plant(&version.key.name, version.number);
            }
        }
        Ok(publication)
    }

    async fn commit(&self, publication: &mut Publication) -> Result<()> {
        publication.commit(self.results.database.begin().await?).await
    }

    /// Keeps three versions, and returns the first sink's outcome.
    async fn publish(&self, publisher: Publisher, names: &[&str]) -> Result<SinkOutcome> {
        let mut publication = self.stage(publisher, names).await?;
        assert_eq!(publication.try_switches().await?, None);
        self.commit(&mut publication).await?;
        publication.switch().await?;
        assert_eq!(publication.prune(3).await?, []);
        publication.outputs[0].outcome().cloned()
    }

    async fn roll_back(&self, name: &str, request: Rollback) -> Result<Vec<i64>> {
        let done = self.results.roll_back(&user("ann"), name, &request).await?;
        Ok(done.live.iter().map(|live| live.version).collect())
    }

    /// What the sink itself says is live.
    async fn shown(&self, name: &str) -> Option<u64> {
        let state = self.results.sink(&target(name), "ann").unwrap().state().await.unwrap();
        state.live.map(|live| live.version)
    }

    async fn recorded(&self, name: &str) -> Vec<i64> {
        let versions = result_versions::of_result(self.results.database.pool(), name).await;
        versions.unwrap().iter().map(|version| version.number).collect()
    }
}

#[tokio::test]
async fn pruning_takes_what_was_rolled_back_before_what_is_older() {
    let site = Site::new().await;
    for slot in 1..=4 {
        assert_eq!(site.publish(run(slot), &["a"]).await, Ok(live(slot)));
    }
    assert_eq!(site.recorded("a").await, [2, 3, 4]);
    assert!(!site.file_of("a", 1).exists());

    assert_eq!(site.roll_back("a", Rollback::default()).await, Ok(vec![3]));
    assert_eq!(site.shown("a").await, Some(3));
    site.publish(run(5), &["a"]).await.unwrap();
    assert_eq!(site.recorded("a").await, [2, 3, 5]);
}

#[tokio::test]
async fn an_older_slot_replaces_a_later_one_only_by_force_or_if_that_is_still_to_come() {
    let site = Site::new().await;
    site.publish(run(5), &["a"]).await.unwrap();
    let outdated = Ok(SinkOutcome::Outdated { by: Time(5) });
    assert_eq!(site.publish(run(4), &["a"]).await, outdated);

    site.publish(run(NOW.0 + 1), &["a"]).await.unwrap();
    assert_eq!(site.publish(run(4), &["a"]).await, outdated);
    assert_eq!(site.publish(run(6), &["a"]).await, Ok(live(3)));

    let forced = Publisher { may_replace_later_slot: true, ..run(4) };
    assert_eq!(site.publish(forced, &["a"]).await, Ok(live(4)));
}

#[tokio::test]
async fn after_the_commit_point_a_successor_rolls_forward() {
    let site = Site::new().await;
    let mut first = site.stage(run(1), &["a", "b"]).await.unwrap();
    site.commit(&mut first).await.unwrap();
    assert_eq!(site.shown("a").await, None);
    assert!(site.results.versions(&user("ann"), "a", None).await.unwrap()[0].switching);

    let mut successor = site.open(run(1), &["a", "b"]);
    assert_eq!(successor.resume().await, Ok(Resumption::Committed));
    assert_eq!(successor.outputs[1].outcome(), Ok(&live(1)));
    successor.switch().await.unwrap();
    assert_eq!([site.shown("a").await, site.shown("b").await], [Some(1); 2]);
    let untidy = results::needing_upkeep(site.results.database.pool(), NOW).await.unwrap();
    assert!(untidy.is_empty());
}

#[tokio::test]
async fn before_it_a_successor_starts_afresh_and_the_first_can_no_longer_commit() {
    let site = Site::new().await;
    let mut first = site.stage(run(1), &["a"]).await.unwrap();
    assert_eq!(site.open(run(1), &["a"]).resume().await, Ok(Resumption::NotCommitted));
    assert_eq!(site.commit(&mut first).await.unwrap_err().kind, Kind::Conflict);
    assert_eq!(site.publish(run(1), &["a"]).await, Ok(live(2)));
    assert_eq!(site.recorded("a").await, [2]);
}

#[tokio::test]
async fn an_abandoned_version_is_removed_again_ever_more_seldom() {
    let site = Site::new().await;
    site.stage(run(1), &["a"]).await.unwrap().abandon().await;
    assert!(!site.file_of("a", 1).exists());

    let mut now = NOW;
    let mut waits = Vec::new();
    let pool = site.results.database.pool();
    while let Some(due) = result_stragglers::due(pool, "a", Time(i64::MAX)).await.unwrap().pop() {
        site.plant("a", 1);
        site.results.tidy("a").await.unwrap();
        assert!(site.file_of("a", 1).exists(), "it was removed before its time");
        now = now + due.wait_millis;
        FAKE_NOW.set(Some(now));
        site.results.tidy("a").await.unwrap();
        assert!(!site.file_of("a", 1).exists());
        waits.push(due.wait_millis);
    }
    assert_eq!(waits[..3], [2_000, 4_000, 8_000]);
    assert_eq!(waits.len(), 19);
}

#[tokio::test]
async fn a_version_that_the_sink_has_lost_is_given_up_and_the_old_one_stays() {
    let site = Site::new().await;
    site.publish(run(1), &["a"]).await.unwrap();
    let mut second = site.stage(run(2), &["a"]).await.unwrap();
    site.commit(&mut second).await.unwrap();
    fs::remove_file(site.file_of("a", 2)).unwrap();
    assert_eq!(second.switch().await.unwrap_err().kind, Kind::NotFound);
    let listed = site.results.list(&user("ann")).await.unwrap();
    assert_eq!(listed[0].live.version, 1);
    assert!(!listed[0].live.switching);
}

#[tokio::test]
async fn results_that_were_held_together_are_released_together() {
    let site = Site::new().await;
    for slot in 1..=2 {
        site.publish(run(slot), &["a", "b"]).await.unwrap();
    }
    let request = Rollback { all_sinks: true, hold: true, ..Rollback::default() };
    let preview = Rollback { dry_run: true, ..request.clone() };
    assert_eq!(site.roll_back("a", preview).await, Ok(vec![1, 1]));
    assert_eq!(site.shown("b").await, Some(2));
    assert_eq!(site.roll_back("a", request).await, Ok(vec![1, 1]));

    let held = SinkOutcome::Held { version: 3, rows: 0, by: "ann".into() };
    assert_eq!(site.publish(run(3), &["b"]).await, Ok(held));
    assert_eq!(site.shown("b").await, Some(1));
    site.results.release(&user("ann"), "a", None).await.unwrap();
    assert_eq!(site.publish(run(4), &["b"]).await, Ok(live(4)));
}

#[tokio::test]
async fn a_name_is_one_pipelines_until_it_is_transferred() {
    let site = Site::new().await;
    site.publish(run(1), &["a"]).await.unwrap();
    let of_bob = Publisher { owner: "bob".into(), ..run(2) };
    let refused = site.publish(of_bob, &["a"]).await.unwrap_err();
    assert_eq!(refused.message, "the result `a` belongs to another user");
    let hidden = site.results.versions(&user("bob"), "a", None).await.unwrap_err();
    assert_eq!(hidden.kind, Kind::NotFound);

    let of_q = || Publisher { pipeline: "q".into(), ..run(2) };
    let refused = site.publish(of_q(), &["a"]).await.unwrap_err();
    assert_eq!(refused.message, "the result `a` belongs to the pipeline `p`");
    site.results.transfer(&user("ann"), &site.gateway, "a", "q").await.unwrap();
    assert_eq!(site.publish(of_q(), &["a"]).await, Ok(live(2)));
}

#[tokio::test]
async fn a_write_that_expects_a_past_state_changes_nothing() {
    let site = Site::new().await;
    site.publish(run(1), &["a"]).await.unwrap();
    let database = &site.results.database;
    let stale = result_partitions::load(database.pool(), &key("a")).await.unwrap().unwrap();
    site.publish(run(2), &["a"]).await.unwrap();
    let mut result = results::load(database.pool(), "a").await.unwrap().unwrap();
    result.owner = "bob".into();
    let kept = result_versions::live(database.pool(), &key("a")).await.unwrap().unwrap();

    let mut transaction = database.begin().await.unwrap();
    let refusals = [
        result_partitions::set_last_version(&mut transaction, &stale, 9).await,
        result_partitions::begin_switch(&mut transaction, &stale, 1, 9).await,
        result_partitions::end_switch(&mut transaction, &stale, None).await,
        results::hold(&mut transaction, &result, "bob", "hold").await,
        results::transfer(&mut transaction, &result, "q", "bob").await,
    ];
    assert_eq!(refusals.map(|refusal| refusal.unwrap_err().kind), [Kind::Conflict; 5]);
    result_versions::delete(&mut *transaction, &kept).await.unwrap();
    transaction.commit().await.unwrap();
    assert_eq!(site.recorded("a").await, [1, 2]);
}
