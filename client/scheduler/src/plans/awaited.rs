//! Which of a pipeline's slots cover a stretch of time, and why any of them has not succeeded.

use std::collections::{BTreeMap, BTreeSet};

use super::Calendar;
use crate::{
    State, Time,
    run::{Period, Run},
    stored_pipeline::StoredPipeline,
};

/// A window can hold any number of slots that have no run, and one is enough to wait for.
const MOST_SLOTS_WITH_NO_RUN: usize = 1000;

/// The instants at which another pipeline's slots count. Both ends do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SlotWindow {
    pub first: Time,
    pub last: Time,
}

impl SlotWindow {
    pub fn period_of(run: &Run) -> Self {
        Self { first: run.period_start + 1, last: run.slot }
    }

    /// Whether it is covered by the run at `slot`, after which the next slot is `next`.
    pub fn needs(self, slot: Time, next: Option<Time>) -> bool {
        slot <= self.last && (self.first <= slot || next.is_some_and(|next| next > self.last))
    }

    /// The slots that fall in it. Where the schedule was another then, the runs that there really
    /// were count, and not the slots that it would have now. `periods` are those of such runs.
    pub fn slots(
        self,
        calendar: &Calendar,
        runs: &BTreeMap<Time, Run>,
        periods: &[Period],
    ) -> WindowSlots {
        let mut slots: BTreeSet<Time> =
            runs.keys().copied().filter(|slot| calendar.first_from(*slot) == Some(*slot)).collect();
        let mut with_no_run = 0;
        let mut next = calendar.first_from(self.first);
        while let Some(slot) =
            next.filter(|slot| *slot <= self.last && with_no_run < MOST_SLOTS_WITH_NO_RUN)
        {
            let until = superseded_until(periods, slot);
            if until.is_none() && slots.insert(slot) {
                with_no_run += 1;
            }
            next = calendar.first_from(until.unwrap_or(slot + 1));
        }
        let recorded = periods.iter().map(|period| period.slot);
        slots.extend(recorded.filter(|slot| (self.first..=self.last).contains(slot)));
        if !calendar.has_slots() {
            slots.extend(runs.keys());
        }
        WindowSlots { slots, is_cut_short: next.is_some_and(|slot| slot <= self.last) }
    }

    /// The slot that covers a window in which none falls.
    pub fn latest_slot(self, calendar: &Calendar, periods: &[Period]) -> Option<Time> {
        if !calendar.has_slots() {
            return None;
        }
        let by_calendar = calendar.latest(self.last);
        let standing = by_calendar.filter(|slot| superseded_until(periods, *slot).is_none());
        let recorded = periods.iter().map(|period| period.slot).filter(|slot| *slot <= self.last);
        standing.max(recorded.max()).or(by_calendar)
    }
}

pub(crate) struct WindowSlots {
    pub slots: BTreeSet<Time>,
    /// More slots lack a run than are listed.
    pub is_cut_short: bool,
}

/// The end of the period that has taken the slot's place, if any.
fn superseded_until(periods: &[Period], slot: Time) -> Option<Time> {
    let later = periods.get(periods.partition_point(|period| period.slot < slot))?;
    (later.start < slot && slot < later.slot).then_some(later.slot)
}

impl From<(jiff::Timestamp, jiff::Timestamp)> for SlotWindow {
    fn from((first, last): (jiff::Timestamp, jiff::Timestamp)) -> Self {
        Self { first: first.into(), last: last.into() }
    }
}

/// A pipeline's slots that must have succeeded, each with the run that stands for it.
pub(crate) struct Awaited {
    pub stored: StoredPipeline,
    pub calendar: Calendar,
    pub slots: Vec<(Time, Option<Run>)>,
    /// More slots lack a run than are listed.
    pub is_cut_short: bool,
}

impl Awaited {
    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.slots.iter().filter_map(|(_, run)| run.as_ref())
    }

    /// The first run that has yet to succeed, in words for `user`. Only its owner gets advice.
    pub fn missing(&self, user: &str) -> Option<String> {
        if self.slots.is_empty() {
            return Some(format!("a run of `{}` in this run's period", self.stored.name));
        }
        let slots = self.slots.iter();
        let mut missing = slots.filter(|(_, run)| !run.as_ref().is_some_and(Run::is_whole_success));
        let (slot, run) = missing.next()?;
        let name = format!("{}@{}", self.stored.name, slot.in_zone(&self.calendar.own().zone));
        let state = run.as_ref().map_or("no run yet".into(), |run| run.state.to_string());
        let advice = match run {
            Some(run) => self.advice_on(run),
            None => self.why_no_run(*slot),
        };
        let more = match missing.count() {
            0 => String::new(),
            more if self.is_cut_short => format!(" and over {more} more of its runs"),
            more => format!(" and {more} more of its runs"),
        };
        let advice = advice
            .filter(|_| self.stored.owner == user)
            .map(|advice| format!("; {advice}"))
            .unwrap_or_default();
        Some(format!("{name} ({state}){more}{advice}"))
    }

    /// What a person must do, if waiting is not enough.
    fn advice_on(&self, run: &Run) -> Option<String> {
        let id = &run.id;
        match (run.state, &run.details.until) {
            (State::Skipped, _) => Some(self.how_to_run(run.slot)),
            (State::Failed | State::Cancelled, _) => {
                Some(format!("`howdah redo {id}` runs it again"))
            }
            (State::Succeeded, Some(step)) => Some(format!(
                "it ran only up to `{step}`, and `howdah redo {id} --all-steps` runs it all"
            )),
            (State::Succeeded, None) => {
                Some(format!("it has not published, and `howdah status {id}` says why"))
            }
            (State::Waiting, _) if self.stored.paused && run.epoch == 0 => {
                Some(self.how_to_resume())
            }
            (State::Waiting | State::Running, _) => None,
        }
    }

    fn why_no_run(&self, slot: Time) -> Option<String> {
        let own = self.calendar.own();
        if !self.calendar.covers(slot) {
            return Some("that is outside its schedule's `start` and `end`".into());
        }
        if !own.has_slots() {
            let names: Vec<_> = own.after.names().map(|name| format!("`{name}`")).collect();
            return Some(format!("it starts after {}", names.join(", ")));
        }
        if self.stored.next_slot.is_none_or(|next| next > slot) {
            return Some(format!("its schedule has passed it, and {}", self.how_to_run(slot)));
        }
        self.stored.paused.then(|| self.how_to_resume())
    }

    fn how_to_run(&self, slot: Time) -> String {
        let name = &self.stored.name;
        let slot = slot.in_zone(&self.calendar.own().zone);
        format!("`howdah pipeline backfill {name} --from {slot} --to {slot}` runs it")
    }

    fn how_to_resume(&self) -> String {
        format!("it is paused until `howdah pipeline resume {}`", self.stored.name)
    }
}
