//! Tells a clock that has jumped ahead and come back from one that is simply behind.
//!
//! A clock that goes back with no such jump before it is itself the wrong one. To follow it would
//! run every slot since then twice, so schedules wait for it.

use crate::Time;

/// Fewer milliseconds than this are no jump.
pub(crate) const CLOCK_MARGIN: i64 = 60_000;

/// What daemons have seen of the time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ClockRecord {
    pub seen_at: Time,
    /// The last stretch that no daemon saw pass: an outage, or a jump.
    pub leap_from: Time,
    pub leap_to: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ClockReading {
    MovedOn,
    /// It has only undone the last leap.
    CameBack,
    Behind,
}

impl ClockRecord {
    pub fn starting_at(now: Time) -> Self {
        Self { seen_at: now, leap_from: Time(0), leap_to: Time(0) }
    }

    pub fn judge(self, now: Time) -> ClockReading {
        let back = self.seen_at.0 - now.0;
        let leap = self.leap_to.0 - self.leap_from.0;
        let is_in_leap = (self.leap_from..self.leap_to).contains(&now);
        if back <= CLOCK_MARGIN {
            ClockReading::MovedOn
        } else if is_in_leap || (back - leap).abs() <= CLOCK_MARGIN {
            ClockReading::CameBack
        } else {
            ClockReading::Behind
        }
    }

    pub fn move_on(&mut self, now: Time) {
        if now > self.seen_at + CLOCK_MARGIN && self.seen_at.0 > 0 {
            self.leap_from = self.seen_at;
            self.leap_to = now;
        }
        self.seen_at = self.seen_at.max(now);
    }
}
