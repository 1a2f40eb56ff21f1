//! Finds the runs that read a run: through `after`, or through any kind of wait.
//!
//! Each is judged by its own version, since that is what it waited for.

use std::{
    collections::{BTreeMap, HashMap, hash_map::Entry},
    sync::Arc,
};

use howdah_common::{Caller, Result, Role};
use howdah_pipeline::{Pipeline, Wait};

use super::{
    calendar::load_calendar,
    traces::{self, Dated, Sighting, StepWrite, WaitTarget},
};
use crate::{
    Redone, Scheduler, State, Time,
    db::{self, Connection},
    flow::RunDefinition,
    plans::SlotWindow,
    run::Cause,
    run::Run,
    versions::PipelineVersion,
};

const FOR_EVER: Time = Time(i64::MAX);

/// It remembers what it has loaded, so it serves one plan.
pub(crate) struct Readers<'a> {
    scheduler: &'a Scheduler,
    /// Only this user's runs are found. An admin finds everyone's.
    owner: Option<&'a str>,
    /// By run, version and step.
    traces: HashMap<(String, String, usize), Vec<Dated<StepWrite>>>,
    /// The versions that wait or follow, by pipeline.
    versions: BTreeMap<String, Vec<Arc<PipelineVersion>>>,
    /// By pipeline.
    runs: HashMap<String, LoadedRuns>,
    /// By run.
    waits: HashMap<String, Waits>,
}

/// The runs that stand for a pipeline's slots, from `earliest` on.
struct LoadedRuns {
    earliest: Time,
    by_slot: BTreeMap<Time, Run>,
}

/// All that one run waits for, with its templates filled in.
#[derive(Default)]
struct Waits {
    runs: Vec<(String, SlotWindow)>,
    follows: Vec<String>,
    previous: bool,
    sought: Vec<Dated<WaitTarget>>,
}

/// A run that is redone, as others see it.
struct RedoneRun<'a> {
    run: &'a Run,
    /// False of a run that a person started between two slots.
    is_slot: bool,
    next_slot: Option<Time>,
    /// The next slot that was not skipped and has a run.
    next_run: Option<Time>,
    traces: Vec<Dated<StepWrite>>,
}

impl<'a> Readers<'a> {
    /// It finds the runs that `caller` may redo.
    pub fn new(scheduler: &'a Scheduler, caller: &'a Caller) -> Self {
        let owner = (!caller.has(Role::Admin)).then_some(caller.user.as_str());
        Self {
            scheduler,
            owner,
            traces: HashMap::new(),
            versions: BTreeMap::new(),
            runs: HashMap::new(),
            waits: HashMap::new(),
        }
    }

    /// Looks at which runs there are now. What was costly to work out of each is kept.
    pub async fn refresh(&mut self, db: &mut Connection) -> Result<()> {
        let ids = db::versions::ids_that_may_read(&mut *db, self.owner).await?;
        self.versions.clear();
        self.runs.clear();
        for id in ids {
            let version = self.scheduler.versions.get(db, &id).await?;
            self.versions.entry(version.pipeline.name().into()).or_default().push(version);
        }
        Ok(())
    }

    /// The ids of those that read `run`, whose steps at `positions` of `plan` run again.
    pub async fn of(
        &mut self,
        db: &mut Connection,
        run: &Run,
        plan: &RunDefinition,
        positions: &[usize],
    ) -> Result<Vec<String>> {
        if !run.is_stored {
            return Ok(Vec::new());
        }
        let source = self.source(db, run, plan, positions).await?;
        let mut found = Vec::new();
        for (name, versions) in &self.versions {
            let spans = versions.iter().flat_map(|it| source.slots_that_may_read(&it.pipeline));
            let widest = spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
            let Some((earliest, latest)) = widest else { continue };
            if self.runs.get(name).is_none_or(|loaded| loaded.earliest > earliest) {
                let by_slot = Run::between(&mut *db, name, earliest, FOR_EVER).await?;
                self.runs.insert(name.clone(), LoadedRuns { earliest, by_slot });
            }
            for reader in self.runs[name].by_slot.range(earliest..=latest).map(|(_, reader)| reader)
            {
                let version = versions.iter().find(|version| version.id == reader.version_id);
                let Some(version) = version.filter(|_| may_have_read(reader)) else { continue };
                let waits = match self.waits.entry(reader.id.clone()) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => new.insert(Waits::of(self.scheduler, version, reader)?),
                };
                if reader.id != run.id && waits.include(reader, &source) {
                    found.push(reader.id.clone());
                }
            }
        }
        Ok(found)
    }

    /// Says of each pipeline, once, if another user's waits for it or follows it.
    pub async fn note_others(&self, db: &mut Connection, redone: &mut [Redone]) -> Result<()> {
        const NOTE: &str =
            "Other users' runs that read it are not redone. Their owners see them as outdated.";
        let Some(owner) = self.owner else { return Ok(()) };
        for name in db::links::upstreams_of_others(db, owner).await? {
            let first = redone.iter_mut().find(|it| it.pipeline == name && it.version.is_some());
            if let Some(first) = first {
                first.notes.push(NOTE.into());
            }
        }
        Ok(())
    }

    async fn source<'r>(
        &mut self,
        db: &mut Connection,
        run: &'r Run,
        plan: &RunDefinition,
        positions: &[usize],
    ) -> Result<RedoneRun<'r>> {
        let calendar = load_calendar(&self.scheduler.versions, db, &plan.version).await?;
        let next_run = db::runs::slot_after(&mut *db, run, calendar.has_slots()).await?;
        // The schedule may have been another then.
        let next_slot = match Run::first_slot_from(db, &run.pipeline, run.slot + 1).await? {
            Some(next) if next.start == run.slot => Some(next.slot),
            _ => calendar.next(run.slot),
        };
        let mut traces = Vec::new();
        for &at in positions {
            let known = self.traces.entry((run.id.clone(), plan.version.id.clone(), at));
            traces.extend_from_slice(
                known.or_insert_with(|| {
                    traces::dated(&plan.pipeline, at, &plan.scope, traces::traces)
                }),
            );
        }
        Ok(RedoneRun {
            run,
            is_slot: run.cause != Cause::Manual
                || !calendar.has_slots()
                || calendar.is_slot(run.slot),
            next_slot,
            next_run,
            traces,
        })
    }
}

fn may_have_read(run: &Run) -> bool {
    !run.state.is_finished() || run.state != State::Skipped && run.started_at.is_some()
}

fn waits_of(pipeline: &Pipeline) -> impl Iterator<Item = (usize, &Wait)> {
    pipeline.steps.iter().enumerate().filter_map(|(position, step)| Some((position, step.wait()?)))
}

impl RedoneRun<'_> {
    /// The first and last slots of `pipeline` that could read it, for each way in which any could.
    fn slots_that_may_read(&self, pipeline: &Pipeline) -> Vec<(Time, Time)> {
        let name = &self.run.pipeline;
        let slot = self.run.slot;
        let mut spans = Vec::new();
        for (_, wait) in waits_of(pipeline) {
            let names_it = wait.pipeline.contains(name);
            let may_seek = self.traces.iter().any(|trace| trace.what.may_be_sought_by(wait));
            if may_seek || names_it && wait.range.is_some() {
                spans.push((Time(i64::MIN), FOR_EVER));
            } else if names_it {
                spans.push((slot, FOR_EVER));
            } else if wait.previous && pipeline.name() == name {
                spans.push((slot, self.next_run.unwrap_or(FOR_EVER)));
            }
        }
        let after = &pipeline.schedule.after;
        if after.names().any(|upstream| upstream == name) {
            spans.push((slot, if after.joins() { FOR_EVER } else { slot }));
        }
        spans
    }
}

impl Waits {
    fn of(scheduler: &Scheduler, version: &PipelineVersion, run: &Run) -> Result<Self> {
        let pipeline = &version.pipeline;
        let scope = version.scope_of(run, &scheduler.settings.vars)?;
        let after = &pipeline.schedule.after;
        let mut waits = Self { follows: after.names().cloned().collect(), ..Self::default() };
        if after.joins() {
            waits.runs.extend(after.names().map(|name| (name.clone(), SlotWindow::period_of(run))));
        }
        for (position, written) in waits_of(pipeline) {
            if !written.path.is_empty() || written.query.is_some() {
                waits.sought.extend(traces::dated(pipeline, position, &scope, traces::sought));
            }
            if written.pipeline.is_empty() && !written.previous {
                continue;
            }
            for step in pipeline.dry_run_one(position, &scope).unwrap_or_default() {
                let Some(wait) = step.wait() else { continue };
                let window = SlotWindow::from(wait.slots_awaited(&scope)?);
                waits.runs.extend(wait.pipeline.iter().map(|name| (name.clone(), window)));
                waits.previous |= wait.previous;
            }
        }
        Ok(waits)
    }

    fn include(&self, reader: &Run, source: &RedoneRun<'_>) -> bool {
        let Run { pipeline, slot, .. } = source.run;
        let covers = |window: SlotWindow| source.is_slot && window.needs(*slot, source.next_slot);
        let is_next = reader.pipeline == *pipeline
            && source.is_slot
            && reader.slot > *slot
            && source.next_run.is_none_or(|next| reader.slot <= next);
        let sees = |trace: &Dated<StepWrite>, sought: &Dated<WaitTarget>| {
            match trace.what.is_seen_by(&sought.what) {
                Some(sighting) if trace.is_dated && sought.is_dated => match sighting {
                    Sighting::Same => true,
                    Sighting::Other => false,
                    Sighting::Possible => reader.slot >= *slot,
                },
                // A name with no date in it leaves the period to say which runs are meant.
                Some(_) => SlotWindow::period_of(reader).needs(*slot, source.next_slot),
                None => false,
            }
        };
        self.follows.contains(pipeline) && reader.slot == *slot
            || self.runs.iter().any(|(name, window)| name == pipeline && covers(*window))
            || self.previous && is_next
            || source.traces.iter().any(|trace| self.sought.iter().any(|it| sees(trace, it)))
    }
}
