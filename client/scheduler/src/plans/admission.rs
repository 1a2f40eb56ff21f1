//! Which of a lane's waiting runs start now.

use howdah_pipeline::Schedule;

use crate::{
    Time,
    run::{Cause, Run},
    slots::due_until,
};

pub(crate) struct LaneState<'a> {
    pub schedule: &'a Schedule,
    /// Its runs wait for the slot before, so one must not keep that slot's redo out.
    pub looks_back: bool,
    /// Oldest slot first.
    pub waiting: Vec<Run>,
    pub running_slots: Vec<Time>,
}

impl LaneState<'_> {
    /// Oldest slot first, as far as the lane's limit allows.
    pub fn admit(self, now: Time) -> Vec<Run> {
        let Self { schedule, looks_back, waiting, mut running_slots } = self;
        let own_limit = waiting.first().and_then(|first| first.details.lane_limit);
        let limit = own_limit.unwrap_or(schedule.max_active) as usize;
        let is_delayed = |run: &Run| {
            run.cause == Cause::Upstream
                && schedule.delay.millis() > 0
                && run.slot > due_until(schedule, now)
        };
        let mut admitted = Vec::new();
        for run in waiting.into_iter().filter(|run| !is_delayed(run)) {
            let ahead = running_slots.iter().filter(|slot| !looks_back || **slot <= run.slot);
            if ahead.count() >= limit {
                break;
            }
            running_slots.push(run.slot);
            admitted.push(run);
        }
        admitted
    }
}
