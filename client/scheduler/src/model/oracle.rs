//! What must hold. It goes by the model's own specs, and not by the scheduler's rules.

use std::collections::{BTreeSet, HashMap};

use super::{
    gateway::{HOUR, WAREHOUSE, Warehouse, value_of},
    home::REGIONS,
    pipelines::{FIRST, Spec, StepSpec, WAIT},
    world::World,
};
use crate::{
    Outlook, Redone, State, StepRecord, Time,
    db::load_steps,
    flow::{Flow, Unit},
    part_name,
    run::Run,
};

const DAY: i64 = 24 * HOUR;

/// A run of one version from scratch, on the data that there is now.
struct Scratch<'a> {
    run: &'a Run,
    spec: &'a Spec,
    rate: u32,
    region: &'a str,
    records: &'a [StepRecord],
    warehouse: &'a Warehouse,
    /// What it brought in from other runs is taken as it is.
    trusts_first: bool,
}

impl Scratch<'_> {
    fn record(&self, name: &str) -> Option<&StepRecord> {
        self.records.iter().find(|record| record.name == name)
    }

    fn is_marked(&self, name: &str) -> bool {
        self.record(name).is_some_and(|record| record.by_hand.is_some())
    }

    fn state(&self, step: &StepSpec) -> State {
        match self.record(&step.name).filter(|record| record.by_hand.is_some()) {
            Some(marked) => marked.state(),
            None if step.has_condition && self.rate < 2 => State::Skipped,
            None => State::Succeeded,
        }
    }

    /// Of an item, or of a step that has none. What a person has marked is whatever lies there.
    fn value(&self, step: &StepSpec, item: usize) -> Option<String> {
        let name =
            if step.items.is_empty() { step.name.clone() } else { part_name(&step.name, item + 1) };
        if self.is_marked(&name) || self.is_marked(&step.name) || self.trusts_first && name == FIRST
        {
            return self.warehouse.written(&self.run.id, &step.name).cloned();
        }
        let mut words = vec![format!("edition={}", step.edition)];
        if step.name == FIRST {
            words.push(self.warehouse.source(self.spec.name, self.run.slot));
            let read = |(name, hours)| self.warehouse.published(name, self.run.slot + hours * HOUR);
            words.extend(self.spec.upstreams().into_iter().map(read));
        }
        for parent in step.needs.iter().filter_map(|name| self.spec.step(name)) {
            words.push(match self.state(parent) {
                State::Succeeded => format!("step={:?}", self.value(parent, 0)),
                _ => "step=skipped".into(),
            });
        }
        words.extend(step.names_region.then(|| format!("region={}", self.region)));
        words.extend((step.is_shell || step.names_rate).then(|| format!("rate={}", self.rate)));
        words.extend(step.is_shell.then(|| format!("file={}", step.file_edition)));
        words.extend(step.items.get(item).map(|item| format!("item={item}")));
        Some(value_of(words))
    }

    /// The first step or item that holds something else.
    fn first_difference(&self) -> Option<String> {
        for step in self.spec.steps.iter().filter(|step| !self.is_marked(&step.name)) {
            if self.record(&step.name).map(|record| record.state()) != Some(self.state(step)) {
                return Some(step.name.clone());
            }
            for item in
                (0..step.items.len().max(1)).filter(|_| self.state(step) == State::Succeeded)
            {
                let name = if step.items.is_empty() {
                    step.name.clone()
                } else {
                    part_name(&step.name, item + 1)
                };
                let held = self.warehouse.written(&self.run.id, &name).cloned();
                if !self.is_marked(&name) && held != self.value(step, item) {
                    return Some(name);
                }
            }
        }
        None
    }
}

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
            panic!("green but wrong: `{step}` of {}, on version {:?}", run.label(), run.version);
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
        let spec = self.spec_of(run);
        let name = &flow.get(unit).name;
        let step = name.split('[').next().unwrap();
        let mut before: Vec<_> = spec.step(step).map(|it| it.needs.clone()).unwrap_or_default();
        while let Some(parent) = before.pop() {
            let record = flow.get(flow.find(&parent).unwrap());
            let is_branch = record.state() == State::Skipped
                && spec.step(&parent).is_some_and(|it| it.has_condition);
            assert!(
                record.state() == State::Succeeded || record.by_hand.is_some() || is_branch,
                "ran past a parent: `{name}` of {}, with `{parent}` {}",
                run.label(),
                record.state()
            );
            before.extend(spec.step(&parent).into_iter().flat_map(|it| it.needs.clone()));
        }
        if let Some(shown) = self.shown.get(&run.id) {
            let is_listed =
                |name: &str| shown.steps.iter().any(|it| it.step == name && it.outlook.runs());
            let lists_items = shown.steps.iter().any(|it| it.step.starts_with(&format!("{step}[")));
            let is_shown = is_listed(name) || is_listed(step) && !lists_items;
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

    /// What was shown to run has run, unless something has gone wrong since.
    pub fn check_ending(&mut self, run: &Run, flow: &Flow) {
        let Some(shown) = self.shown.get(&run.id).filter(|_| run.state == State::Succeeded) else {
            return;
        };
        for planned in &shown.steps {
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
