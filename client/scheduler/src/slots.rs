//! Decides which due slots run, from the schedule and the time. Its cost does not grow with their
//! number.

use howdah_pipeline::{Missed, Overlap, Schedule};

use crate::Time;

/// Consecutive slots that share a decision. Both ends count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub(crate) struct Stretch {
    pub first: Time,
    pub last: Time,
    /// Of the first slot.
    pub period_start: Time,
    pub decision: SlotDecision,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub(crate) enum SlotDecision {
    OnTime,
    /// It runs, whatever `overlap` says.
    CaughtUp,
    Dropped(&'static str),
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Firing {
    pub stretches: Vec<Stretch>,
    /// How many of the oldest replaceable runs give way.
    pub replaced: usize,
    pub next: Option<Pending>,
}

/// The first slot that has no run yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Pending {
    pub slot: Time,
    /// Set if an edit of the schedule has moved it from the slot before.
    pub period_start: Option<Time>,
}

/// What a slot that is on time meets.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Meets {
    /// The schedule's runs that have not ended, and those of them that were not caught up.
    Runs { active: usize, replaceable: usize },
    /// A person has been told that it will run.
    Nothing,
}

impl Pending {
    /// The first slot that is not due at `now`.
    pub fn first_after(schedule: &Schedule, now: Time) -> Option<Self> {
        Self::after_slot(schedule, due_until(schedule, now))
    }

    pub fn after_slot(schedule: &Schedule, slot: Time) -> Option<Self> {
        let next = schedule.next_after(slot.timestamp())?;
        Some(Self { slot: next.into(), period_start: None })
    }

    pub fn period_start(self, schedule: &Schedule) -> Time {
        self.period_start.unwrap_or_else(|| schedule.period_start(self.slot.timestamp()).into())
    }
}

/// Slots up to this time are due.
pub(crate) fn due_until(schedule: &Schedule, now: Time) -> Time {
    now + -schedule.delay.millis()
}

/// A slot is missed once the next one is due too, or it is more than `grace` late.
pub(crate) fn fire(
    schedule: &Schedule,
    pending: Pending,
    now: Time,
    grace: i64,
    meets: Meets,
) -> Firing {
    let due = due_until(schedule, now);
    if pending.slot > due {
        return Firing { stretches: Vec::new(), replaced: 0, next: Some(pending) };
    }
    let latest = schedule.last_until(due.timestamp()).map_or(pending.slot, Time::from);
    let latest = latest.max(pending.slot);
    let mut period_start = pending.period_start(schedule);
    let mut stretches = Vec::new();
    if pending.slot < latest {
        let last = Time::from(schedule.period_start(latest.timestamp())).max(pending.slot);
        let decision = match schedule.missed {
            Missed::All => SlotDecision::CaughtUp,
            Missed::Latest => SlotDecision::Dropped(MISSED_LATEST),
            Missed::Skip => SlotDecision::Dropped(MISSED_SKIP),
        };
        stretches.push(Stretch { first: pending.slot, last, period_start, decision });
        period_start = last;
    }
    let decision = decide_latest(schedule, latest + grace < due, meets);
    let replaced = match (decision, meets, schedule.overlap) {
        (SlotDecision::OnTime, Meets::Runs { replaceable, .. }, Overlap::Replace) => {
            (replaceable + 1).saturating_sub(schedule.max_active as usize)
        }
        _ => 0,
    };
    stretches.push(Stretch { first: latest, last: latest, period_start, decision });
    Firing { stretches, replaced, next: Pending::after_slot(schedule, latest) }
}

const MISSED_LATEST: &str = "it was missed, and the schedule has `missed: latest`";
const MISSED_SKIP: &str = "it was missed, and the schedule has `missed: skip`";
const OVERLAPS: &str = "an earlier run was still active, and the schedule has `overlap: skip`";

fn decide_latest(schedule: &Schedule, is_late: bool, meets: Meets) -> SlotDecision {
    if is_late {
        return match schedule.missed {
            Missed::Skip => SlotDecision::Dropped(MISSED_SKIP),
            Missed::All | Missed::Latest => SlotDecision::CaughtUp,
        };
    }
    match (meets, schedule.overlap) {
        (Meets::Nothing, _) => SlotDecision::CaughtUp,
        (Meets::Runs { active, .. }, Overlap::Skip) if active >= schedule.max_active as usize => {
            SlotDecision::Dropped(OVERLAPS)
        }
        (Meets::Runs { .. }, _) => SlotDecision::OnTime,
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};
    use serde_json::json;

    use super::*;

    const MINUTE: i64 = 60_000;
    const HOUR: i64 = 60 * MINUTE;
    const IDLE: Meets = Meets::Runs { active: 0, replaceable: 0 };

    fn hourly(mut keys: serde_json::Value) -> Schedule {
        keys["cron"] = "0 * * * *".into();
        Schedule::new(&serde_json::from_value(keys).unwrap()).unwrap()
    }

    fn at_hour(hour: i64) -> Pending {
        Pending { slot: Time(hour * HOUR), period_start: None }
    }

    fn hours(firing: &Firing, is_wanted: fn(SlotDecision) -> bool) -> Vec<i64> {
        let wanted = firing.stretches.iter().filter(|stretch| is_wanted(stretch.decision));
        wanted.flat_map(|stretch| stretch.first.0 / HOUR..=stretch.last.0 / HOUR).collect()
    }

    fn hours_run(firing: &Firing) -> Vec<i64> {
        hours(firing, |decision| !matches!(decision, SlotDecision::Dropped(_)))
    }

    #[test]
    fn an_outage_is_caught_up_by_the_missed_policy_whatever_overlap_says() {
        for (missed, expected) in
            [("all", vec![10, 11, 12]), ("latest", vec![12]), ("skip", vec![])]
        {
            let schedule = hourly(json!({"missed": missed, "overlap": "skip"}));
            let busy = Meets::Runs { active: 1, replaceable: 1 };
            let firing = fire(&schedule, at_hour(10), Time(12 * HOUR + 20 * MINUTE), MINUTE, busy);
            assert_eq!(hours_run(&firing), expected);
            assert_eq!(
                (hours(&firing, |_| true), firing.next),
                (vec![10, 11, 12], Some(at_hour(13)))
            );
        }
    }

    #[test]
    fn a_slot_that_meets_an_active_run_follows_the_overlap_policy() {
        for (overlap, replaceable, expected) in [
            ("queue", 1, (vec![1], 0)),
            ("skip", 1, (vec![], 0)),
            ("replace", 1, (vec![1], 1)),
            ("replace", 0, (vec![1], 0)),
        ] {
            let schedule = hourly(json!({"missed": "skip", "overlap": overlap}));
            let meets = Meets::Runs { active: 1, replaceable };
            let firing = fire(&schedule, at_hour(1), Time(HOUR + 5), MINUTE, meets);
            assert_eq!((hours_run(&firing), firing.replaced), expected);
        }
    }

    #[test]
    fn a_delayed_slot_is_neither_due_nor_late_before_its_delay() {
        let schedule = hourly(json!({"missed": "skip", "delay": "2h"}));
        let run_at = |now| hours_run(&fire(&schedule, at_hour(1), Time(now), MINUTE, IDLE));
        assert_eq!([run_at(3 * HOUR - 1), run_at(3 * HOUR)], [vec![], vec![1]]);
        assert_eq!(Pending::first_after(&schedule, Time(2 * HOUR + 1)), Some(at_hour(1)));
    }

    #[test]
    fn through_crashes_and_clock_jumps_each_slot_is_recorded_once_and_never_early() {
        for seed in 0..1000 {
            let mut random = StdRng::seed_from_u64(seed);
            let missed = ["all", "latest", "skip"][seed as usize % 3];
            let schedule = hourly(json!({"missed": missed}));
            let mut now = Time(0);
            let mut pending = at_hour(1);
            let mut recorded = Vec::new();
            let mut latest_saved = now;
            for _ in 0..15 {
                now = now + random.random_range(-2 * HOUR..3 * HOUR);
                let firing = fire(&schedule, pending, now, MINUTE, IDLE);
                for stretch in &firing.stretches {
                    assert!(stretch.last <= now && stretch.period_start + HOUR == stretch.first);
                }
                assert!(missed == "all" || hours_run(&firing).len() <= 1);
                let crashed = random.random_bool(0.3);
                if !crashed {
                    recorded.extend(hours(&firing, |_| true));
                    pending = firing.next.unwrap();
                    latest_saved = latest_saved.max(now);
                }
            }
            assert_eq!(recorded, (1..=latest_saved.0 / HOUR).collect::<Vec<_>>(), "seed {seed}");
        }
    }
}
