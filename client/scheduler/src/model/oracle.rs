//! What must hold. It goes by the model's own specs, and not by the scheduler's rules.

use std::collections::{BTreeSet, HashMap};

use super::{
    gateway::{HOUR, WAREHOUSE},
    home::REGIONS,
    pipelines::WAIT,
    scratch::Scratch,
    world::World,
};
use crate::{
    Outlook, PlannedStep, Redone, State, Time,
    db::load_steps,
    flow::{Flow, Unit},
    run::Run,
};

const DAY: i64 = 24 * HOUR;

impl World<'_> {
    /// Every green run holds what a run from scratch would give, or says that a run which it read
    /// has been redone since.
    pub async fn check(&mut self) {
        let scheduler = self.scheduler();
        for run in self.runs_that_are(State::Succeeded).await {
            if self.records.get(&run.id).is_none_or(|(revision, _)| *revision != run.revision) {
                let records = load_steps(scheduler.database.pool(), &run.id).await.unwrap();
                self.records.insert(run.id.clone(), (run.revision, records));
            }
            let Some(mut step) = self.difference(&run, false) else { continue };
            let records = &self.records[&run.id].1;
            let is_excused = self.has_old_data.contains(&run.id)
                || records.iter().any(|record| record.name == WAIT && record.by_hand.is_some())
                || !scheduler.view_run(&self.caller, &run).await.unwrap().outdated_by.is_empty();
            if is_excused {
                let Some(other) = self.difference(&run, true) else { continue };
                step = other;
            }
            panic!("green but wrong: {step} of {}, on version {:?}", run.label(), run.version);
        }
    }

    /// A restart may have changed the variables, so any one setting of them will do.
    fn difference(&self, run: &Run, trusts_first: bool) -> Option<String> {
        let spec = self.spec_of(run);
        let rate = self.given_rates.get(&run.id).copied().unwrap_or(spec.rate);
        let records = &self.records[&run.id].1;
        WAREHOUSE.with_borrow(|warehouse| {
            let [north, south] = REGIONS.map(|region| {
                Scratch { run, spec, rate, region, records, warehouse, trusts_first }
                    .first_difference()
            });
            north.and(south)
        })
    }

    pub async fn check_start(&mut self, run: &Run, flow: &Flow, unit: Unit) {
        let name = &flow.get(unit).name;
        let step = &flow.get(Unit::whole(unit.position)).name;
        for (own, siblings, prefix) in self.spec_of(run).path_to(name) {
            let mut before: Vec<_> = own.needs.iter().collect();
            while let Some(parent) = before.pop() {
                let spec = siblings.iter().find(|it| it.name == *parent);
                let find = |name: String| flow.find(&name).map(|unit| flow.get(unit));
                let record = find(format!("{prefix}{parent}")).unwrap();
                let opening = find(format!("{prefix}{parent} (call)"));
                let is_passable = spec.is_some_and(|it| match record.state() {
                    State::Skipped => it.condition.is_some() || it.uses_a_value(),
                    State::Failed => it.is_optional,
                    _ => false,
                });
                let is_marked = opening.into_iter().chain([record]).any(|it| it.by_hand.is_some());
                assert!(
                    record.state() == State::Succeeded || is_marked || is_passable,
                    "ran past a parent: `{name}` of {}, with `{}` {}",
                    run.label(),
                    record.name,
                    record.state()
                );
                before.extend(spec.into_iter().flat_map(|it| &it.needs));
            }
        }
        if let Some(shown) = self.shown.get(&run.id) {
            let is_listed =
                |name: &str| shown.steps.iter().any(|it| it.step == name && it.outlook.runs());
            let lists_items = shown.steps.iter().any(|it| it.step.starts_with(&format!("{step}[")));
            // Of a call whose items are not known yet, a preview lists only some.
            let is_open = |it: &PlannedStep| {
                it.outlook == Outlook::MayRun && name.starts_with(&format!("{}[", it.step))
            };
            let is_shown = is_listed(name)
                || is_listed(step) && !lists_items
                || shown.steps.iter().any(is_open);
            assert!(is_shown, "not as previewed: `{name}` of {} ran", run.label());
        }
        for first in self.must_follow.remove(&run.id).unwrap_or_default() {
            let pool = self.home.scheduler.database.pool();
            let mut first = Run::load(pool, &first).await.unwrap();
            if first.state.is_finished() && first.state != State::Succeeded {
                let stands_in = |other: &Run| {
                    other.pipeline == first.pipeline
                        && other.slot == first.slot
                        && other.finished_at > first.finished_at
                };
                let successes = self.runs_that_are(State::Succeeded).await;
                first = successes.into_iter().find(stands_in).unwrap_or(first);
            }
            assert!(
                first.state == State::Succeeded,
                "started before {}: {}",
                first.label(),
                run.label()
            );
        }
    }

    /// A run fails for its own steps alone, says what it has put up with, and leaves nothing alive.
    pub fn check_ending(&self, run: &Run, flow: &Flow) {
        let label = run.label();
        let alive = self.attempts.keys().find(|(id, ..)| *id == run.id);
        assert!(alive.is_none(), "an orphan: {alive:?} of {label}");
        let spec = self.spec_of(run);
        let mut is_fatal = false;
        let mut is_tolerated = false;
        for unit in flow.shown_units().filter(|unit| flow.get(*unit).state() == State::Failed) {
            let name = &flow.get(unit).name;
            let is_optional = spec.path_to(name).last().is_some_and(|(it, ..)| it.is_optional);
            is_fatal |= !is_optional && !name.contains(['.', '[']);
            is_tolerated |= is_optional && !name.ends_with(']');
        }
        if run.state != State::Cancelled {
            assert!((run.state == State::Failed) == is_fatal, "wrong ending: {label}");
            assert!(run.details.tolerated.is_some() == is_tolerated, "wrong `tolerated`: {label}");
        }
        if run.state == State::Succeeded && !is_tolerated {
            self.check_preview(run, flow);
        }
    }

    /// A plain redo takes up each step that failed, even in a green run.
    pub fn check_failures_are_redone(&self, run: &Run, redone: Option<&Redone>) {
        let is_ignored = redone.is_none_or(|it| it.planned_steps.is_empty());
        let has_tolerated = run.details.tolerated.is_some();
        assert!(!(has_tolerated && is_ignored), "left failed: a step of {}", run.label());
    }

    /// What was shown to run has run.
    fn check_preview(&self, run: &Run, flow: &Flow) {
        let Some(shown) = self.shown.get(&run.id) else { return };
        for planned in shown.steps.iter().filter(|it| it.outlook != Outlook::MayRun) {
            let record = flow.get(flow.find(&planned.step).unwrap());
            let is_so = match planned.outlook {
                Outlook::Runs => {
                    record.state() == State::Succeeded && record.finished_at >= Some(shown.at)
                }
                Outlook::MayRun => true,
                Outlook::Skipped => record.state() == State::Skipped,
                Outlook::Held | Outlook::Fails => false,
            };
            assert!(
                is_so,
                "not as previewed: {planned:?} of {} is {}",
                run.label(),
                record.state()
            );
        }
    }

    /// For a wait that has just passed.
    pub async fn check_wait(&self, run: &Run) {
        let runs = self.runs(|run| matches!(&*run.pipeline, "raw" | "day")).await;
        let has = |name: &str, slot: Time, state: State| {
            runs.iter().any(|it| it.pipeline == name && it.slot == slot && it.state == state)
        };
        let spec = self.spec_of(run);
        for (name, hours) in spec.upstreams().into_iter().filter(|(name, _)| *name == "raw") {
            assert!(
                has(name, run.slot + hours * HOUR, State::Succeeded),
                "did not wait: {}",
                run.label()
            );
        }
        let is_earlier =
            |it: &Run| it.pipeline == "day" && it.slot < run.slot && it.state != State::Skipped;
        if spec.looks_back && runs.iter().any(is_earlier) {
            let mut slot = run.slot + -DAY;
            while has("day", slot, State::Skipped) && !has("day", slot, State::Succeeded) {
                slot = slot + -DAY;
            }
            assert!(has("day", slot, State::Succeeded), "passed over a hole: {}", run.label());
        }
    }

    /// Each run that has read `run`, or has read one that did, with the run that it read.
    pub async fn readers_of(&self, run: &Run) -> Vec<(String, String)> {
        let mut standing = HashMap::new();
        for name in ["day", "join"] {
            let runs =
                Run::between(self.home.scheduler.database.pool(), name, Time(0), Time(i64::MAX));
            standing.insert(name, runs.await.unwrap());
        }
        let has_begun = |it: &&Run| !it.state.is_finished() || it.started_at.is_some();
        let mut found: Vec<(String, String)> = Vec::new();
        let mut pending = vec![run];
        while let Some(source) = pending.pop() {
            let next_day = standing["day"].range(source.slot + 1..).map(|(_, it)| it);
            let next_day =
                next_day.filter(|it| it.state != State::Skipped).map(|it| it.slot).next();
            for reader in
                ["day", "join"].iter().flat_map(|name| standing[name].values()).filter(has_begun)
            {
                let reads = |(name, hours): &(&str, i64)| match (*name, &*reader.pipeline) {
                    ("day", "day") => source.pipeline == "day" && Some(reader.slot) == next_day,
                    _ => source.pipeline == *name && source.slot == reader.slot + hours * HOUR,
                };
                if self.spec_of(reader).upstreams().iter().any(reads) {
                    if found.iter().all(|(id, _)| *id != reader.id) {
                        pending.push(reader);
                    }
                    found.push((reader.id.clone(), source.id.clone()));
                }
            }
        }
        found
    }

    pub fn check_readers(&self, run: &Run, redone: &[Redone], readers: &[(String, String)]) {
        let redone: BTreeSet<_> = redone.iter().map(|it| &it.id).collect();
        let expected: BTreeSet<_> = readers.iter().map(|(id, _)| id).chain([&run.id]).collect();
        assert!(
            redone == expected,
            "other runs were redone than read it: {redone:?}, not {expected:?}"
        );
    }
}
