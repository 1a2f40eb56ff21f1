//! The two things that move a run by itself: time passing, and an attempt ending.

use std::collections::{BTreeMap, BTreeSet};

use howdah_common::{Error, Kind, Result};
use howdah_pipeline::{Duration, Step, Timeout};
use serde_json::Value;

use super::{
    Activity, Attempt, Flow, Lookup, Outcome, RunningStep, State, StepPhase, StepRecord, Stop,
    Unit,
    clearance::Clearance,
    part_name,
    trail::{Halt, Trail},
};
use crate::Time;

const MAX_PARALLEL: u32 = 16;
const WAIT_TIMEOUT: Duration = Duration::seconds(24 * 3600);
const RETRY_DELAY: Duration = Duration::seconds(1);
const MAX_RETRY_DELAY: Duration = Duration::seconds(600);

/// The free places of each pool. A pool that is not listed has none.
pub(crate) type Places = BTreeMap<String, u32>;

/// How an attempt ended.
#[derive(Clone, Debug)]
pub(crate) struct Report {
    pub step: String,
    pub attempt: u32,
    pub result: Result<Outcome>,
    pub activity: Activity,
}

/// What keeps the run from going further.
#[derive(Debug, Default)]
pub(crate) struct Pause {
    /// When a retry or a timeout is next due.
    pub until: Option<Time>,
    /// The pools in which steps want a place.
    pub pools: BTreeSet<String>,
    /// Those steps, in the order in which they would get one.
    want_places: Vec<Unit>,
    /// What must be looked up, by the step that waits for it.
    pub lookups: BTreeMap<String, Vec<Lookup>>,
}

/// One pass over the steps.
struct Pass<'a> {
    now: Time,
    places: &'a mut Places,
    /// How many more steps may work at once.
    turns: u32,
    pause: Pause,
}

impl Pass<'_> {
    fn is_due(&mut self, time: Time) -> bool {
        if time > self.now {
            self.pause.until = Some(self.pause.until.map_or(time, |until| until.min(time)));
        }
        time <= self.now
    }
}

fn timeout(step: &Step) -> Option<Duration> {
    match step.timeout {
        Some(Timeout::After(limit)) => Some(limit),
        Some(Timeout::Never) => None,
        None => step.wait().is_some().then_some(WAIT_TIMEOUT),
    }
}

/// Waiting, and gathering a step's parts or a call's, hold no turn and no place in a pool.
fn does_work(step: &Step, unit: Unit) -> bool {
    step.wait().is_none() && step.call().is_none() && step.has_parts() == unit.part.is_some()
}

impl Flow {
    /// Why none of the run's steps is at work, if that is so.
    pub fn idle_reason(&self) -> Option<String> {
        let steps = &self.plan.pipeline.steps;
        let only_waits = |unit: &Unit| steps[unit.position].wait().is_some();
        if !self.running().all(|unit| only_waits(&unit)) {
            return None;
        }
        if let Some(wait) = self.running().next() {
            return Some(format!("waits in step `{}`", self.get(wait).name));
        }
        let next = self.units().find(|unit| {
            let whole = &self.steps[unit.position];
            let gathers = unit.part.is_none() && whole.parts > 0;
            self.get(*unit).state() == State::Waiting && whole.cleared && !gathers
        })?;
        Some(format!("step `{}` {}", self.get(next).name, self.waits_for(next)))
    }

    /// Starts, skips and times out all that it can.
    pub fn advance(&mut self, now: Time, places: &mut Places) -> Pause {
        let plan = self.plan.clone();
        let steps = &plan.pipeline.steps;
        let working = self.running().filter(|unit| does_work(&steps[unit.position], *unit)).count();
        let turns = plan.pipeline.file.max_parallel.unwrap_or(MAX_PARALLEL);
        let turns = turns.saturating_sub(working as u32);
        let mut pass = Pass { now, places, turns, pause: Pause::default() };
        let mut trail = Trail::default();
        while let Some(position) = trail.next(self) {
            let is_ready = trail.unsettled_before(self, position).is_none();
            if is_ready && self.steps[position].state() == State::Waiting {
                if !self.steps[position].cleared && !self.is_busy(position) {
                    let halt = trail.halt_before(self, position);
                    if let Some(lookups) = self.clear(position, halt, now) {
                        pass.pause.lookups.insert(self.steps[position].name.clone(), lookups);
                    }
                }
                if self.steps[position].cleared && self.steps[position].state() == State::Waiting {
                    self.proceed(position, &mut pass);
                }
            }
            self.time_out(position, &mut pass);
            trail.pass(self, position);
        }
        pass.pause
    }

    /// Fills in the steps that may be next to get a place, since places are taken under a lock.
    pub fn prepare(&mut self, pause: &Pause, limit_of: impl Fn(&str) -> u32) {
        let plan = self.plan.clone();
        let mut places = BTreeMap::new();
        for &unit in &pause.want_places {
            let pool = plan.pipeline.steps[unit.position].pool.as_deref().unwrap_or_default();
            let left = places.entry(pool).or_insert_with(|| limit_of(pool));
            if *left > 0 && !self.prepared.contains_key(&unit) {
                self.prepared.insert(unit, self.fingerprint(unit));
            }
            *left = left.saturating_sub(1);
        }
    }

    pub(super) fn is_busy(&self, position: usize) -> bool {
        self.parts_of(position).any(|part| self.get(part).state() == State::Running)
    }

    fn time_out(&mut self, position: usize, pass: &mut Pass<'_>) {
        let Some(limit) = timeout(&self.plan.pipeline.steps[position]) else { return };
        for unit in self.units_of(position) {
            let record = self.get(unit);
            let is_going = record.state() == State::Running && record.stop().is_none();
            let deadline = record.attempt_started_at.map(|start| start + limit.millis());
            if is_going && deadline.is_some_and(|deadline| pass.is_due(deadline)) {
                self.edit(unit).set_stop(Some(Stop::Timeout));
            }
        }
    }

    /// Decides whether a step whose needs have ended runs at all, and with which parts. If that
    /// takes lookups, it stays as it is and they are given.
    pub(super) fn clear(
        &mut self,
        position: usize,
        halt: Option<Halt>,
        now: Time,
    ) -> Option<Vec<Lookup>> {
        let clearance = self.clearance(position, halt);
        self.follow_clearance(position, clearance, halt, now)
    }

    pub(super) fn follow_clearance(
        &mut self,
        position: usize,
        clearance: Result<Clearance>,
        halt: Option<Halt>,
        now: Time,
    ) -> Option<Vec<Lookup>> {
        let unit = Unit::whole(position);
        let record = match clearance {
            Ok(Clearance::LookUp { lookups, .. }) => return Some(lookups),
            Ok(Clearance::Run { items }) => {
                if self.plan.pipeline.steps[position].opens_a_call() {
                    self.open_call(position, items, now);
                } else {
                    self.lay_out_parts(position, items, now);
                }
                return None;
            }
            Ok(Clearance::Skip { reason }) => {
                let record = self.end(unit, State::Skipped, now);
                record.reason = Some(reason);
                if halt.is_some() {
                    record.phase = StepPhase::Blocked;
                }
                record
            }
            Ok(Clearance::Hold { reason }) => {
                let record = self.end(unit, State::Cancelled, now);
                record.reason = Some(reason);
                record
            }
            Err(error) => {
                let record = self.end(unit, State::Failed, now);
                record.error = Some(error);
                record
            }
        };
        record.parts = 0;
        None
    }

    fn lay_out_parts(&mut self, position: usize, items: Vec<Value>, now: Time) {
        let step = &self.plan.pipeline.steps[position];
        let most_rounds = step.repeat.as_ref().map_or(0, |repeat| repeat.max as usize);
        let rounds = self.parts_of(position).take(most_rounds);
        let rounds = rounds.take_while(|round| self.stands(*round, None)).count();
        let started_at = step.has_parts().then_some(now);
        let record = self.edit(Unit::whole(position));
        record.cleared = true;
        record.started_at = started_at;
        record.parts = rounds;
        items.into_iter().for_each(|item| self.add_part(position, Some(item)));
    }

    /// Whether what a part did before a redo still counts.
    fn stands(&self, part: Unit, item: Option<&Value>) -> bool {
        let record = self.get(part);
        (record.state() == State::Succeeded || record.by_hand.is_some())
            && record.item.as_ref() == item
            && self.change_of(part).is_none()
    }

    fn add_part(&mut self, position: usize, item: Option<Value>) {
        let part = self.steps[position].parts;
        self.edit(Unit::whole(position)).parts += 1;
        if self.parts[position].len() == part {
            let name = part_name(&self.steps[position].name, part + 1);
            self.parts[position].push(StepRecord { name, ..Default::default() });
        }
        let unit = Unit { position, part: Some(part) };
        if item.is_none() || !self.stands(unit, item.as_ref()) {
            self.reset(unit);
            self.edit(unit).item = item;
        }
    }

    /// Moves on a waiting step that has been cleared.
    fn proceed(&mut self, position: usize, pass: &mut Pass<'_>) {
        let plan = self.plan.clone();
        let step = &plan.pipeline.steps[position];
        let whole = Unit::whole(position);
        if let Some(repeat) = &step.repeat {
            let last = self.parts_of(position).last().map(|part| self.get(part));
            let converged =
                last.is_some_and(|last| last.outcome.as_ref().is_some_and(|o| o.converged));
            let ended_well =
                last.is_none_or(|last| matches!(last.state(), State::Succeeded | State::Skipped));
            if ended_well && !converged {
                if self.steps[position].parts < repeat.max as usize {
                    self.add_part(position, None);
                } else if repeat.fail_at_max {
                    let message = format!("`until` did not hold after {} rounds", repeat.max);
                    let error = Error::new(Kind::JobFailed, message).hint("raise `max`");
                    self.end(whole, State::Failed, pass.now).error = Some(error);
                    return;
                }
            }
        }
        for part in self.parts_of(position) {
            self.start(part, pass);
        }
        let mut parts = self.parts_of(position).map(|part| self.get(part));
        if !parts.all(|part| part.state().is_finished()) {
            return;
        }
        let mut parts = self.parts_of(position).map(|part| self.get(part));
        match parts.find(|part| part.is_unfinished()) {
            Some(part) => {
                let error = part.error.clone().map(|error| error.context(&part.name));
                self.end(whole, part.state(), pass.now).error = error;
            }
            None => self.start(whole, pass),
        }
    }

    fn start(&mut self, unit: Unit, pass: &mut Pass<'_>) {
        let record = self.get(unit);
        if record.state() != State::Waiting
            || record.retry_at().is_some_and(|due| !pass.is_due(due))
        {
            return;
        }
        let step = &self.plan.pipeline.steps[unit.position];
        let mut pool = None;
        if does_work(step, unit) {
            if pass.turns == 0 {
                return;
            }
            if let Some(name) = &step.pool {
                let Some(free) = pass.places.get_mut(name).filter(|free| **free > 0) else {
                    if !pass.pause.pools.contains(name) {
                        pass.pause.pools.insert(name.clone());
                    }
                    pass.pause.want_places.push(unit);
                    return;
                };
                *free -= 1;
                pool = Some(name.clone());
            }
            pass.turns -= 1;
        }
        let fingerprint = self.prepared.remove(&unit).unwrap_or_else(|| self.fingerprint(unit));
        let record = self.edit(unit);
        record.fingerprint = Some(fingerprint);
        record.phase = StepPhase::Running(RunningStep { pool, ..RunningStep::default() });
        record.attempts += 1;
        record.started_at.get_or_insert(pass.now);
        record.attempt_started_at = Some(pass.now);
        record.error = None;
        let attempt = Attempt::running(record);
        self.attempts.push(attempt);
    }

    pub(super) fn end(&mut self, unit: Unit, state: State, now: Time) -> &mut StepRecord {
        let record = self.edit(unit);
        record.phase = state.into();
        record.finished_at = Some(now);
        record
    }

    /// Takes in how an attempt ended. A late or repeated report changes nothing.
    pub fn finish(&mut self, report: Report, now: Time) {
        let Report { step: name, attempt: number, mut result, activity } = report;
        let is_current = |unit: &Unit| {
            let record = self.get(*unit);
            record.state() == State::Running && record.attempts == number
        };
        let Some(unit) = self.find(&name).filter(is_current) else { return };
        let plan = self.plan.clone();
        let step = &plan.pipeline.steps[unit.position];
        let record = self.edit(unit);
        let RunningStep { stop, again, .. } = record.phase.running().cloned().unwrap_or_default();
        record.starts_afresh &= stop == Some(Stop::Restart);

        let unknown = result.as_ref().is_err_and(|error| error.kind == Kind::OutcomeUnknown);
        if let (Err(error), Some(Stop::Timeout), Some(limit)) = (&mut result, &stop, timeout(step))
            && !unknown
        {
            *error = timed_out(limit, &activity);
        }
        let state = match (&result, &stop) {
            (Ok(_), _) => State::Succeeded,
            (Err(_), None | Some(Stop::Timeout)) => State::Failed,
            (Err(_), Some(_)) if unknown => State::Failed,
            (Err(_), Some(_)) => State::Cancelled,
        };
        let outcome = result.as_ref().ok().cloned();
        let error = result.err();
        let attempt = Attempt {
            state,
            finished_at: Some(now),
            outcome: outcome.clone(),
            error: error.clone(),
            activity,
            ..Attempt::running(record)
        };
        self.attempts.push(attempt);

        let record = self.end(unit, state, now);
        record.outcome = outcome;
        record.error = error.filter(|_| state == State::Failed);
        match stop {
            Some(Stop::Restart) => self.reset(unit),
            _ if state == State::Succeeded => {}
            Some(Stop::Mark { state, by }) => self.set_by_hand(unit, state, &by, now),
            Some(Stop::Cancel) => {}
            _ if again => self.reset(unit),
            _ if unknown || record.failures >= step.retries.unwrap_or(0) => {}
            _ => schedule_retry(record, step, now),
        }
    }
}

/// The delay doubles with each failure.
fn schedule_retry(record: &mut StepRecord, step: &Step, now: Time) {
    let first = step.retry_delay.unwrap_or(RETRY_DELAY);
    let longest = step.max_retry_delay.unwrap_or(MAX_RETRY_DELAY.max(first));
    let delay = first.millis().saturating_mul(1 << record.failures.min(40));
    record.failures += 1;
    record.phase = StepPhase::Waiting { retry_at: Some(now + delay.min(longest.millis())) };
    record.finished_at = None;
}

fn timed_out(limit: Duration, activity: &Activity) -> Error {
    let waiting = activity.waiting_for.as_ref().map(|what| format!(", waiting for {what}"));
    Error::new(Kind::TimedOut, format!("timed out after {limit}{}", waiting.unwrap_or_default()))
        .hint("raise the step's `timeout` if it needs longer")
}
