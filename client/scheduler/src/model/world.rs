//! One history's scheduler, and what the model itself remembers of that history.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use howdah_client::Client;
use howdah_common::{Caller, Role};
use rand::{SeedableRng, rngs::StdRng};
use sqlx::AssertSqlSafe;
use tempfile::TempDir;

use super::{
    gateway::{HOUR, WAREHOUSE},
    pipelines::{NAMES, Spec},
};
use crate::{
    Config, Mode, PlannedStep, Scheduler, Settings, StepRecord, Time, db::Run, engine::Watch,
    tasks::TaskContext, time::FAKE_NOW,
};

/// 2024-03-01, the first slot that anyone asks for.
pub(super) const DAY_ONE: Time = Time(1_709_251_200_000);
pub(super) const REGIONS: [&str; 2] = ["north", "south"];

/// A database that one history after another uses.
pub(crate) struct Home {
    folder: TempDir,
    pub scheduler: Scheduler,
    region: usize,
}

impl Home {
    pub async fn new() -> Self {
        howdah_net::use_ring();
        // In memory where it can be, since every commit is synced.
        let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        Self { scheduler: open(&folder, 0).await, folder, region: 0 }
    }

    pub fn caller(&self) -> Caller {
        Caller { user: "ann".into(), roles: [Role::Admin].into() }
    }

    pub async fn restart_with_other_vars(&mut self) {
        self.scheduler.stop().await;
        self.region = 1 - self.region;
        self.scheduler = open(&self.folder, self.region).await;
    }

    async fn empty(&mut self) {
        if self.region != 0 {
            self.restart_with_other_vars().await;
        }
        let tables = "versions version_files pipelines links runs steps attempts journal actions run_order backlog";
        let script: String =
            tables.split(' ').map(|table| format!("DELETE FROM {table};")).collect();
        let script = script + "UPDATE clock SET seen_at = 0";
        sqlx::raw_sql(AssertSqlSafe(script))
            .execute(self.scheduler.database.writer())
            .await
            .unwrap();
    }
}

async fn open(folder: &TempDir, region: usize) -> Scheduler {
    let vars = Arc::new([("region".to_owned(), REGIONS[region].into())].into());
    let config = Config {
        home: folder.path().into(),
        settings: Settings { vars, ..Settings::default() },
        // Never called: jobs go to the fake gateway, and the caller has every role.
        gateway: Client::new("127.0.0.1:0", "").unwrap(),
        mode: Mode::Daemon,
    };
    Scheduler::open(config).await.unwrap()
}

/// What a person was last shown of a run.
pub(super) struct Shown {
    pub steps: Vec<PlannedStep>,
    pub at: Time,
}

pub(super) struct World<'a> {
    pub home: &'a mut Home,
    pub random: StdRng,
    pub caller: Caller,
    pub clock: Watch,
    pub transcript: Vec<String>,
    /// Each pipeline's versions, oldest first.
    pub specs: HashMap<&'static str, Vec<Spec>>,
    /// The attempts under way, by run, step and number.
    pub attempts: HashMap<(String, String, u32), TaskContext>,
    /// The rest goes by run.
    pub given_rates: HashMap<String, u32>,
    pub shown: HashMap<String, Shown>,
    /// The runs that a redo has put before it.
    pub must_follow: HashMap<String, Vec<String>>,
    /// Late data came for its slot, and nobody has told the scheduler.
    pub has_old_data: HashSet<String>,
    /// With the revision that they were read at.
    pub records: HashMap<String, (i64, Vec<StepRecord>)>,
}

impl<'a> World<'a> {
    pub async fn new(home: &'a mut Home, seed: u64) -> Self {
        home.empty().await;
        WAREHOUSE.take();
        FAKE_NOW.set(Some(DAY_ONE + 49 * HOUR));
        let mut random = StdRng::seed_from_u64(seed);
        Self {
            specs: NAMES
                .into_iter()
                .map(|name| (name, vec![Spec::new(name, &mut random)]))
                .collect(),
            caller: home.caller(),
            home,
            random,
            clock: Watch::default(),
            transcript: Vec::new(),
            attempts: HashMap::new(),
            given_rates: HashMap::new(),
            shown: HashMap::new(),
            must_follow: HashMap::new(),
            has_old_data: HashSet::new(),
            records: HashMap::new(),
        }
    }

    pub fn scheduler(&self) -> Scheduler {
        self.home.scheduler.clone()
    }

    pub fn pass(&self, millis: i64) {
        FAKE_NOW.set(Some(Time::now() + millis));
    }

    pub fn spec_of(&self, run: &Run) -> &Spec {
        &self.specs[&*run.pipeline][run.version.unwrap() as usize - 1]
    }

    /// In an order that does not go by their ids, which are random.
    pub async fn runs(&self, condition: &str) -> Vec<Run> {
        let sql =
            format!("SELECT * FROM runs WHERE {condition} ORDER BY slot, pipeline, created_at");
        sqlx::query_as(AssertSqlSafe(sql))
            .fetch_all(self.home.scheduler.database.pool())
            .await
            .unwrap()
    }
}
