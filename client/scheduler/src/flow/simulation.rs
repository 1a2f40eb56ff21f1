//! Seeded histories: random pipelines through failures, lost writes, repeated reports, clock
//! jumps and people's actions.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use howdah_common::{Error, Kind};
use howdah_pipeline::Found;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use super::{tests::plan_calling, *};
use crate::Time;

const PIPELINES: u64 = 80;
const HISTORIES_EACH: u64 = 8;
const POOL_LIMIT: u32 = 2;
const MAX_PARALLEL: usize = 3;

/// Each file may call those before it.
fn random_plan(random: &mut StdRng) -> Arc<RunDefinition> {
    let called = [random_steps(2, 0, random), random_steps(2, 1, random)];
    let steps = random_steps(6, called.len(), random);
    plan_calling(&format!("max_parallel: {MAX_PARALLEL}\n{steps}"), &called)
}

fn random_steps(most: usize, files: usize, random: &mut StdRng) -> String {
    let mut source = String::from("steps:\n");
    for at in 0..random.random_range(1..=most) {
        let needs: Vec<_> =
            (0..at).filter(|_| random.random_bool(0.4)).map(|n| format!("s{n}")).collect();
        source += &format!("  - {{name: s{at}, needs: [{}]", needs.join(", "));
        let mut keys = vec![
            &["", "", "", ", optional: true"][..],
            &["", "", "", "", ", run_if: always", ", run_if: failure", ", when: false"],
        ];
        if random.random_bool(0.15) {
            keys[1] = &[", when: \"exists('/flag')\""];
        }
        if files > 0 && random.random_bool(0.25) {
            source += &format!(", call: {}.yaml", random.random_range(0..files));
            keys.push(&["", ", for_each: [1, 2]"]);
        } else {
            source += ", shell: x";
            keys.extend([
                &["", "", ", retries: 2"][..],
                &["", "", ", timeout: 5s"],
                &["", ", pool: p"],
                &["", "", "", ", for_each: [1, 2, 3]", ", repeat: {max: 3}"],
            ]);
        }
        source.extend(keys.iter().map(|choices| *choices.choose(random).unwrap()));
        source += "}\n";
    }
    source
}

struct World {
    random: StdRng,
    /// As a scheduler loads it, with no more than the first item of each call.
    plan: Arc<RunDefinition>,
    flow: Flow,
    now: Time,
    /// What the database holds.
    saved: BTreeMap<String, StepRecord>,
    cancelling: bool,
    /// Every attempt that was ever started, and those that are alive.
    started: HashSet<(String, u32)>,
    alive: Vec<(String, u32)>,
    reports: Vec<Report>,
}

impl World {
    /// One turn of a driver, whose write is lost if it crashes.
    fn turn(&mut self, crashes: bool) {
        self.reports.iter().for_each(|report| self.flow.finish(report.clone(), self.now));
        if self.cancelling {
            self.flow.cancel(self.now);
        }
        let taken = self.flow.units().filter(|unit| self.flow.get(*unit).pool().is_some()).count();
        let mut places = Places::from([("p".into(), POOL_LIMIT - taken as u32)]);
        for (step, lookups) in self.flow.advance(self.now, &mut places).lookups {
            let answer = |it: Lookup| (it.name, Found::Value(self.random.random_bool(0.7).into()));
            self.flow.take_answers(&step, lookups.into_iter().map(answer).collect());
        }
        if crashes {
            self.flow = Flow::new(self.plan.clone(), self.saved.values().cloned().collect());
        } else {
            self.save();
            // Some stay, to come again late.
            self.reports.retain(|_| self.random.random_bool(0.3));
        }
    }

    fn save(&mut self) {
        let changes = self.flow.take_changes();
        self.saved.extend(changes.steps.into_iter().map(|step| (step.name.clone(), step)));
        for attempt in changes.attempts.iter().filter(|attempt| attempt.state == State::Running) {
            let key = (attempt.step.clone(), attempt.number);
            assert!(self.started.insert(key.clone()), "a request key was used twice");
            assert!(self.alive.iter().all(|alive| alive.0 != key.0), "two attempts of one step");
            assert!(!self.cancelling, "a step started after a cancel");
            let position = self.flow.find(&key.0).unwrap().position;
            for before in self.flow.plan.pipeline.with_ancestors(position) {
                let has_ended = |unit| self.flow.get(unit).state().is_finished();
                assert!(before == position || has_ended(Unit::whole(before)), "out of order");
            }
            self.alive.push(key);
        }
        let running = || self.flow.running().map(|unit| (unit, self.flow.get(unit)));
        for (step, number) in &self.alive {
            assert!(running().any(|(_, r)| (&r.name, r.attempts) == (step, *number)), "an orphan");
        }
        let gathers = |unit: &Unit| {
            unit.part.is_none() && self.flow.get(*unit).parts > 0
                || self.flow.plan.pipeline.steps[unit.position].closes_a_call()
        };
        assert!(running().filter(|(unit, _)| !gathers(unit)).count() <= MAX_PARALLEL);
        assert!(
            running().filter(|(_, record)| record.pool().is_some()).count() as u32 <= POOL_LIMIT
        );
    }

    fn end_an_attempt(&mut self, failures: &[Option<Kind>]) {
        if !self.alive.is_empty() {
            let (step, attempt) =
                self.alive.swap_remove(self.random.random_range(0..self.alive.len()));
            let failure = failures.choose(&mut self.random).unwrap();
            let result = failure.map_or(Ok(Outcome::default()), |kind| Err(Error::new(kind, "")));
            self.reports.push(Report { step, attempt, result, activity: Activity::default() });
        }
    }

    fn act_by_hand(&mut self) {
        let units: Vec<_> = self.flow.shown_units().collect();
        let unit = *units.choose(&mut self.random).unwrap();
        match self.random.random_range(0..4) {
            0 => self.cancelling = true,
            1 if self.cancelling => {}
            1 => _ = self.flow.mark_and_go_on(unit, State::Skipped, self.now),
            choice => {
                self.cancelling = false;
                self.flow.redo(&[unit.position][..choice - 2], self.now);
            }
        }
        self.save();
    }

    /// With no more faults, the run must come to an end.
    fn settle(&mut self) -> State {
        for _ in 0..1000 {
            self.now = self.now + 2000;
            self.turn(false);
            if let Some(verdict) = self.flow.verdict() {
                assert!(self.alive.is_empty(), "the run ended with an attempt alive");
                return verdict;
            }
            self.end_an_attempt(&[None]);
        }
        panic!("the run is stuck: {:#?}", self.saved);
    }
}

#[test]
fn no_history_doubles_an_attempt_orphans_one_or_gets_stuck() {
    let mut verdicts = HashSet::new();
    for pipeline in 0..PIPELINES {
        let plan = random_plan(&mut StdRng::seed_from_u64(pipeline));
        for seed in (0..HISTORIES_EACH).map(|history| pipeline * HISTORIES_EACH + history) {
            let mut world = World {
                random: StdRng::seed_from_u64(seed),
                plan: plan.clone(),
                flow: Flow::new(plan.clone(), Vec::new()),
                now: Time(0),
                cancelling: false,
                saved: BTreeMap::new(),
                started: HashSet::new(),
                alive: Vec::new(),
                reports: Vec::new(),
            };
            let history = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                for _ in 0..30 {
                    match world.random.random_range(0..12) {
                        0 => world.act_by_hand(),
                        1 => world.now = world.now + world.random.random_range(-20_000..60_000),
                        2 => world.turn(true),
                        3..7 => world.end_an_attempt(&[
                            None,
                            None,
                            Some(Kind::JobFailed),
                            Some(Kind::OutcomeUnknown),
                        ]),
                        _ => world.turn(false),
                    }
                }
                verdicts.insert(world.settle());
                world.cancelling = false;
                world.flow.redo(&[], world.now);
                assert_eq!(world.settle(), State::Succeeded, "a redo did not repair the run");
                assert_eq!(world.flow.tolerated_failures().count(), 0, "a redo left a failure");
            }));
            assert!(history.is_ok(), "seed {seed} of:\n{}", plan.pipeline.source);
        }
    }
    assert_eq!(verdicts.len(), 3, "the histories should end in every way");
}
