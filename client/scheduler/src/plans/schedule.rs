//! What becomes of a pipeline's slots when its schedule is edited.

use howdah_pipeline::{Pipeline, Schedule, ScheduleKeys};

use crate::{
    Time,
    slots::{self, Meets, Pending, SlotDecision, Stretch, due_until},
};

pub(crate) struct Reschedule {
    /// The old schedule's slots that were due and had no run.
    pub missed: Vec<Stretch>,
    pub next: Option<Pending>,
}

/// The old schedule's missed slots follow the new `missed` policy, and the next period starts
/// where the last one ended. `last_recorded` is the latest slot up to `now` that has its run.
pub(crate) fn plan_reschedule(
    old: &Pipeline,
    new: &Pipeline,
    pending: Option<Pending>,
    last_recorded: Option<Time>,
    now: Time,
    grace: i64,
) -> Reschedule {
    let keys = |pipeline: &Pipeline| pipeline.file.schedule.clone().unwrap_or_default();
    let then = keys(old);
    let keys = keys(new);
    let has_same_grid = grid(&then) == grid(&keys);
    if has_same_grid && (&then.start, &then.end) == (&keys.start, &keys.end) {
        return Reschedule { missed: Vec::new(), next: pending };
    }
    let mut ending = old.schedule.clone();
    ending.missed = new.schedule.missed;
    let firing = pending.map(|pending| slots::fire(&ending, pending, now, grace, Meets::Nothing));
    let unfired = firing.as_ref().and_then(|firing| firing.next);
    let missed = firing.map(|firing| firing.stretches).unwrap_or_default();
    let ended_at = missed.last().map(|stretch| stretch.last);
    let ended_at = ended_at.or_else(|| open_period_start(&ending, unfired, last_recorded));
    let due = due_until(&new.schedule, now);
    let passed = ended_at.map_or(due, |ended_at| ended_at.max(due));
    let next = if has_same_grid {
        // Only its dates have changed, and what they leave out is meant to be left out.
        let passed = unfired.map_or(passed, |unfired| passed.min(unfired.slot + -1));
        let next = Pending::after_slot(&new.schedule, passed);
        next.map(|next| unfired.filter(|unfired| unfired.slot == next.slot).unwrap_or(next))
    } else {
        let next = Pending::after_slot(&new.schedule, passed);
        next.map(|next| Pending { period_start: ended_at, ..next })
    };
    Reschedule { missed, next }
}

/// What decides where slots can fall.
fn grid(keys: &ScheduleKeys) -> [Option<&String>; 4] {
    let anchor = keys.every.as_ref().and(keys.start.as_ref());
    [keys.cron.as_ref(), keys.every.as_ref(), keys.timezone.as_ref(), anchor]
}

/// Where the last period ended, if the schedule was running up to now.
fn open_period_start(
    schedule: &Schedule,
    unfired: Option<Pending>,
    last_recorded: Option<Time>,
) -> Option<Time> {
    match unfired {
        Some(Pending { period_start: Some(start), .. }) => Some(start),
        Some(unfired) => last_recorded.filter(|slot| *slot >= unfired.period_start(schedule)),
        None => last_recorded.filter(|_| !schedule.has_slots() && !schedule.after.is_empty()),
    }
}

#[derive(Default)]
pub(crate) struct SlotCounts {
    pub caught_up: u64,
    pub skipped: u64,
}

impl SlotCounts {
    pub fn of(schedule: &Schedule, stretches: &[Stretch]) -> Self {
        let mut counts = Self::default();
        for Stretch { first, last, decision, .. } in stretches {
            let slots = schedule.count_between(first.timestamp(), last.timestamp()).max(1);
            match decision {
                SlotDecision::Dropped(_) => counts.skipped += slots,
                SlotDecision::OnTime | SlotDecision::CaughtUp => counts.caught_up += slots,
            }
        }
        counts
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

    use super::*;

    const HOUR: i64 = 3_600_000;

    fn pipeline(schedule: &str) -> Pipeline {
        let source = format!("name: p\nschedule: {{{schedule}}}\nsteps: [{{name: a, shell: x}}]");
        Pipeline::compile(&source, |_| Ok(String::new())).unwrap()
    }

    #[test]
    fn through_any_edits_each_period_starts_where_the_last_ended() {
        let pipelines = [
            "cron: 0 2 * * *",
            "cron: 0 2 * * *, end: 2030-01-01",
            "cron: 0 2 * * *, delay: 5h",
            "cron: 0 5 * * *, missed: skip",
            "cron: 0 2 * * *, timezone: Asia/Shanghai, missed: latest",
            "cron: 30 */6 * * *, delay: 7h",
            "every: 3d, start: 1970-01-02T07:00",
        ]
        .map(pipeline);
        for seed in 0..300 {
            let mut random = StdRng::seed_from_u64(seed);
            let mut current = pipelines.choose(&mut random).unwrap();
            let mut now = Time(240 * HOUR);
            let mut pending = Pending::first_after(&current.schedule, now);
            let mut ended_at = None;
            for _ in 0..20 {
                now = now + random.random_range(0..40 * HOUR);
                let stretches = if random.random_bool(0.5) {
                    let firing =
                        slots::fire(&current.schedule, pending.unwrap(), now, 0, Meets::Nothing);
                    pending = firing.next;
                    firing.stretches
                } else {
                    let edited = pipelines.choose(&mut random).unwrap();
                    let plan = plan_reschedule(current, edited, pending, ended_at, now, 0);
                    current = edited;
                    pending = plan.next;
                    plan.missed
                };
                for stretch in stretches {
                    assert_eq!(
                        ended_at.unwrap_or(stretch.period_start),
                        stretch.period_start,
                        "seed {seed}"
                    );
                    assert!(
                        stretch.period_start < stretch.first && stretch.last <= now,
                        "seed {seed}"
                    );
                    ended_at = Some(stretch.last);
                }
            }
        }
    }
}
