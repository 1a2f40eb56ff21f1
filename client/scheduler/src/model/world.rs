//! One history's scheduler, and what the model itself remembers of that history.

use std::collections::{HashMap, HashSet};

use howdah_common::Caller;
use rand::{SeedableRng, rngs::StdRng};

use super::{
    gateway::{HOUR, WAREHOUSE},
    home::{DAY_ONE, Home},
    pipelines::{NAMES, Spec},
    webhook::Message,
};
use crate::{
    PlannedStep, Scheduler, State, StepRecord, Time,
    db::{self},
    engine::ClockWatch,
    run::Run,
    tasks::TaskContext,
    time::FAKE_NOW,
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Luck {
    /// Attempts fail, or take their time.
    Mixed,
    Good,
}

/// What a person was last shown of a run.
pub(super) struct Shown {
    pub steps: Vec<PlannedStep>,
    pub at: Time,
}

/// An attempt that failed. Until its step has another reason to run, the next goes on from it.
pub(super) struct Failure {
    pub version: Option<i64>,
    pub message: Option<Message>,
}

pub(super) struct World<'a> {
    pub home: &'a mut Home,
    pub random: StdRng,
    pub caller: Caller,
    pub clock: ClockWatch,
    pub transcript: Vec<String>,
    /// Each pipeline's versions, oldest first.
    pub specs: HashMap<&'static str, Vec<Spec>>,
    /// The attempts under way, by run, step and number.
    pub attempts: HashMap<(String, String, u32), TaskContext>,
    /// By run and step.
    pub failures: HashMap<(String, String), Failure>,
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
            clock: ClockWatch::default(),
            transcript: Vec::new(),
            attempts: HashMap::new(),
            failures: HashMap::new(),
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
    pub async fn runs(&self, is_wanted: impl Fn(&Run) -> bool) -> Vec<Run> {
        let mut runs = db::testing::runs(&self.home.scheduler.database, None).await;
        runs.retain(is_wanted);
        runs
    }

    pub async fn runs_that_are(&self, state: State) -> Vec<Run> {
        db::testing::runs(&self.home.scheduler.database, Some(state)).await
    }
}
