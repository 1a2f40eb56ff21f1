//! Slows the answers to failed sign-ins. One that succeeds never waits, so nobody is locked out.

use std::{
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use crate::{Kind, Result};

const FREE_FAILURES: u32 = 10;
const PACE: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Throttle {
    /// When the failures so far will all be forgiven.
    clear_at: Mutex<Option<Instant>>,
}

impl Throttle {
    pub async fn slow_if_refused<T>(&self, sign_in: Result<T>) -> Result<T> {
        if sign_in.as_ref().is_err_and(|error| error.kind == Kind::Unauthenticated) {
            tokio::time::sleep(self.wait_for_failure(Instant::now())).await;
        }
        sign_in
    }

    fn wait_for_failure(&self, now: Instant) -> Duration {
        let mut clear_at = self.clear_at.lock().unwrap_or_else(PoisonError::into_inner);
        let owed = clear_at.map_or(Duration::ZERO, |at| at.saturating_duration_since(now)) + PACE;
        let owed = owed.min(PACE * FREE_FAILURES + LONGEST_WAIT);
        *clear_at = Some(now + owed);
        owed.saturating_sub(PACE * FREE_FAILURES)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_failures_are_free_and_a_flood_is_slowed_until_it_stops() {
        let throttle = Throttle::default();
        let start = Instant::now();
        let waits: Vec<_> = (0..100).map(|_| throttle.wait_for_failure(start)).collect();
        assert_eq!(waits[9..12], [Duration::ZERO, PACE, 2 * PACE]);
        assert_eq!(waits[99], LONGEST_WAIT);
        assert_eq!(throttle.wait_for_failure(start + 2 * LONGEST_WAIT), Duration::ZERO);
    }
}
