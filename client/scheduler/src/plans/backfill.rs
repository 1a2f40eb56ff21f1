//! Which slots of a range a backfill runs.

use std::collections::BTreeMap;

use howdah_common::{Error, Kind, Result};
use howdah_pipeline::{Params, Schedule, time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MAX_RUNS;
use crate::{
    Time,
    run::{Cause, Run},
    slots::{Pending, due_until},
    versions::PipelineVersion,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SlotPlan {
    /// It gets its first run.
    Run,
    /// Its run starts over, on the current version and with that version's values.
    Rerun,
    /// Left alone, since it has succeeded, or runs of an earlier schedule have covered its period.
    Succeeded,
    /// Left alone, since its run is waiting or running.
    Active,
    /// Left for the schedule.
    Future,
}

impl SlotPlan {
    pub fn runs(self) -> bool {
        matches!(self, Self::Run | Self::Rerun)
    }
}

/// Both ends count.
#[derive(Clone, Copy)]
pub(crate) struct SlotRange {
    pub from: Time,
    pub to: Time,
}

impl SlotRange {
    /// Each end is a time or a whole day, in the schedule's zone.
    pub fn parse(from: &str, to: &str, schedule: &Schedule) -> Result<Self> {
        let (first, _) = time::parse_range(from, &schedule.zone)?;
        let (_, last) = time::parse_range(to, &schedule.zone)?;
        if last < first {
            let message = format!("the range ends at {to}, before it starts at {from}");
            return Err(Error::invalid(message).hint("swap them"));
        }
        Ok(Self { from: first.into(), to: last.into() })
    }
}

pub(crate) struct BackfillState<'a> {
    pub version: &'a PipelineVersion,
    pub pending: Option<Pending>,
    /// The run that stands for each slot, from the start of the range's first period to the first
    /// slot after the range.
    pub runs: &'a BTreeMap<Time, Run>,
}

pub(crate) struct PlannedSlot<'a> {
    pub slot: Time,
    pub period_start: Time,
    pub plan: SlotPlan,
    pub run: Option<&'a Run>,
}

pub(crate) fn plan_backfill<'a>(
    state: &BackfillState<'a>,
    SlotRange { from, to }: SlotRange,
    rerun: bool,
    now: Time,
) -> Result<Vec<PlannedSlot<'a>>> {
    let schedule = &state.version.pipeline.schedule;
    let count = schedule.count_up_to(MAX_RUNS as u64, from.timestamp(), to.timestamp());
    if count > MAX_RUNS as u64 {
        let message =
            format!("the range has over {MAX_RUNS} slots, which is the most that a backfill takes");
        return Err(Error::new(Kind::LimitExceeded, message).hint("backfill it in parts"));
    }
    let own_values = state.version.params_with(&Params::new())?;
    let is_done = |run: &Run| {
        let values = || state.version.params_with(&run.details.params);
        !rerun && run.is_whole_success() && values().is_ok_and(|values| values == own_values)
    };
    let plan_slot = |slot: Time| {
        let pending = state.pending.filter(|pending| pending.slot == slot);
        let pending = pending.unwrap_or(Pending { slot, period_start: None });
        let mut period_start = pending.period_start(schedule);
        let slot = end_before_covered(state.runs, period_start, slot, is_done);
        let run = state.runs.get(&slot);
        let plan = match run {
            Some(run) if !run.state.is_finished() => SlotPlan::Active,
            Some(run) if is_done(run) => SlotPlan::Succeeded,
            Some(_) => SlotPlan::Rerun,
            None if slot > due_until(schedule, now) => SlotPlan::Future,
            None => {
                period_start = covered_until(state.runs, period_start, slot, is_done);
                if period_start < slot { SlotPlan::Run } else { SlotPlan::Succeeded }
            }
        };
        PlannedSlot { slot, period_start, plan, run }
    };
    Ok(schedule
        .slots_between(from.timestamp(), to.timestamp())
        .map(Time::from)
        .map(plan_slot)
        .collect())
}

/// A period that runs into one of an earlier schedule ends where that starts.
fn end_before_covered(
    runs: &BTreeMap<Time, Run>,
    start: Time,
    end: Time,
    is_done: impl Fn(&Run) -> bool,
) -> Time {
    let next = runs
        .range(end..)
        .map(|(_, run)| run)
        .find(|run| run.slot == end || run.cause != Cause::Manual);
    let covering = next.filter(|run| run.slot > end && is_done(run)).map(|run| run.period_start);
    covering.filter(|covered| (start + 1..end).contains(covered)).unwrap_or(end)
}

/// How far from `start` the runs of an earlier schedule reach towards `end` with no gap.
fn covered_until(
    runs: &BTreeMap<Time, Run>,
    start: Time,
    end: Time,
    is_done: impl Fn(&Run) -> bool,
) -> Time {
    let mut reached = start;
    for run in runs.range(start + 1..).map(|(_, run)| run).filter(|run| run.cause != Cause::Manual)
    {
        if reached >= end || run.period_start > reached || !is_done(run) {
            break;
        }
        reached = run.slot;
    }
    reached
}
