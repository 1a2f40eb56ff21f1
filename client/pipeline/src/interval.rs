//! Slots at a fixed interval from a start. Days and months follow the wall clock, and hours do not.

use howdah_common::{Error, Result};
use jiff::{Span, Timestamp, ZonedDateTime};

use crate::time;

const MOST_CORRECTIONS: usize = 16;

#[derive(Clone, Debug)]
pub(crate) struct Interval {
    start: ZonedDateTime,
    span: Span,
    /// The length of the first interval, which only helps to find a slot by its number.
    first_seconds: i64,
}

impl Interval {
    pub fn new(every: &str, start: ZonedDateTime) -> Result<Self> {
        let span = time::parse_span(every)?;
        let second = time::shift(start.timestamp(), span, start.time_zone())?;
        let first = second.duration_since(start.timestamp());
        if first.as_secs() < 1 || first.subsec_nanos() != 0 {
            return Err(Error::invalid(format!("`{every}` is no interval between slots"))
                .hint("write whole seconds or more, as in 90m, 14d or 3mo"));
        }
        Ok(Self { start, span, first_seconds: first.as_secs() })
    }

    /// Counted from the start each time, so that a short month does not shift those after it.
    fn slot(&self, number: i64) -> Option<Timestamp> {
        let offset = self.span.checked_mul(number).ok()?;
        Some(self.start.checked_add(offset).ok()?.timestamp())
    }

    /// The number of the last slot at or before `time`. The start is 0.
    pub fn number_at(&self, time: Timestamp) -> i64 {
        let mut number =
            (time.as_second() - self.start.timestamp().as_second()) / self.first_seconds;
        // The first interval may be a tenth off the others, and each pass leaves a tenth of the error.
        for _ in 0..MOST_CORRECTIONS {
            let correction = match self.slot(number) {
                Some(slot) => (time.as_second() - slot.as_second()) / self.first_seconds,
                None => -number / 8,
            };
            if correction == 0 {
                break;
            }
            number += correction;
        }
        while number > 0 && self.slot(number).is_none() {
            number -= 1;
        }
        while self.slot(number).is_some_and(|slot| slot > time) {
            number -= 1;
        }
        while self.slot(number + 1).is_some_and(|slot| slot <= time) {
            number += 1;
        }
        number
    }

    pub fn after(&self, time: Timestamp) -> Option<Timestamp> {
        self.slot(self.number_at(time) + 1)
    }

    pub fn latest(&self, time: Timestamp) -> Option<Timestamp> {
        self.slot(self.number_at(time))
    }
}
