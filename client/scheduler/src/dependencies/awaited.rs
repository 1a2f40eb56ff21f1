//! The runs of a pipeline that cover a stretch of time, and why any of them is not there.

use std::collections::BTreeSet;

use howdah_common::Result;
use sqlx::AnyConnection;

use super::Calendar;
use crate::{
    State, Time,
    db::{DbResult, Run, StoredPipeline},
};

/// A window can hold any number of slots that have no run, and one is enough to wait for.
const MOST_SLOTS_WITH_NO_RUN: usize = 1000;

/// The instants at which another pipeline's slots count. Both ends do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Window {
    pub first: Time,
    pub last: Time,
}

impl Window {
    pub fn period_of(run: &Run) -> Self {
        Self { first: run.period_start + 1, last: run.slot }
    }

    /// Whether it is covered by the run at `slot`, after which the next slot is `next`.
    pub fn needs(self, slot: Time, next: Option<Time>) -> bool {
        slot <= self.last && (self.first <= slot || next.is_some_and(|next| next > self.last))
    }
}

impl From<(jiff::Timestamp, jiff::Timestamp)> for Window {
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
    /// Its slots in `window`, or if none falls there, the latest before. Where its schedule was
    /// another then, the runs that it really had count, and not the slots that it would have now.
    pub async fn within(
        db: &mut AnyConnection,
        (stored, calendar): (StoredPipeline, Calendar),
        window: Window,
    ) -> Result<Self> {
        let name = &stored.name;
        let mut runs = Run::between(&mut *db, name, window.first, window.last).await?;
        let periods = periods_around(db, name, window).await?;
        // The end of the period that has taken the slot's place, if any.
        let superseded_until = |slot: Time| {
            let later = periods.get(periods.partition_point(|(_, end)| *end < slot));
            later.filter(|(start, end)| *start < slot && slot < *end).map(|(_, end)| *end)
        };
        let is_superseded = |slot: Time| superseded_until(slot).is_some();
        let mut slots: BTreeSet<Time> =
            runs.keys().copied().filter(|slot| calendar.first_from(*slot) == Some(*slot)).collect();
        let mut with_no_run = 0;
        let mut next = calendar.first_from(window.first);
        while let Some(slot) =
            next.filter(|slot| *slot <= window.last && with_no_run < MOST_SLOTS_WITH_NO_RUN)
        {
            let until = superseded_until(slot);
            if until.is_none() && slots.insert(slot) {
                with_no_run += 1;
            }
            next = calendar.first_from(until.unwrap_or(slot + 1));
        }
        let is_cut_short = next.is_some_and(|slot| slot <= window.last);
        let recorded = periods.iter().map(|(_, slot)| *slot).filter(|slot| *slot <= window.last);
        slots.extend(recorded.clone().filter(|slot| *slot >= window.first));
        if !calendar.has_slots() {
            slots.extend(runs.keys());
        } else if slots.is_empty() {
            let by_calendar = calendar.latest(window.last).filter(|slot| !is_superseded(*slot));
            if let Some(latest) = by_calendar.max(recorded.max()).or(calendar.latest(window.last)) {
                runs.extend(Run::between(&mut *db, name, latest, latest).await?);
                slots.insert(latest);
            }
        }
        let slots = slots.into_iter().map(|slot| (slot, runs.remove(&slot))).collect();
        Ok(Self { stored, calendar, slots, is_cut_short })
    }

    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.slots.iter().filter_map(|(_, run)| run.as_ref())
    }

    /// The first run that has yet to succeed, in words for `user`. Of another user's, they get its state.
    pub fn missing(&self, user: &str) -> Option<String> {
        if self.slots.is_empty() {
            return Some(format!("a run of `{}` in this run's period", self.stored.name));
        }
        let slots = self.slots.iter();
        let mut missing = slots.filter(|(_, run)| !run.as_ref().is_some_and(Run::is_whole_success));
        let (slot, run) = missing.next()?;
        let name = format!("{}@{}", self.stored.name, slot.in_zone(&self.calendar.own().zone));
        let (state, advice) = match run {
            Some(run) => self.state_of(run),
            None => ("no run yet".into(), self.why_no_run(*slot)),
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

    /// With what a person must do, if waiting is not enough.
    fn state_of(&self, run: &Run) -> (String, Option<String>) {
        let id = &run.id;
        let advice = match (run.state, &run.details.until) {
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
        };
        (run.state.to_string(), advice)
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
        let (name, slot) = (&self.stored.name, slot.in_zone(&self.calendar.own().zone));
        format!("`howdah pipeline backfill {name} --from {slot} --to {slot}` runs it")
    }

    fn how_to_resume(&self) -> String {
        format!("it is paused until `howdah pipeline resume {}`", self.stored.name)
    }
}

/// The start and end of each period that has its run: in `window`, and one on either side.
async fn periods_around(
    db: &mut AnyConnection,
    name: &str,
    window: Window,
) -> Result<Vec<(Time, Time)>> {
    let sql = "SELECT period_start, slot FROM runs WHERE pipeline = $1 \
        AND sole_slot >= COALESCE((SELECT MAX(sole_slot) FROM runs \
            WHERE pipeline = $1 AND sole_slot < $2), $2) \
        AND sole_slot <= COALESCE((SELECT MIN(sole_slot) FROM runs \
            WHERE pipeline = $1 AND sole_slot > $3), $3) ORDER BY sole_slot";
    sqlx::query_as(sql).bind(name).bind(window.first).bind(window.last).fetch_all(db).await.db()
}
