//! The pauses between tries while something is down.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

const FIRST: Duration = Duration::from_millis(100);
const LONGEST: Duration = Duration::from_secs(2);

/// They double, and never run out.
pub(super) struct Pauses(ExponentialBackoff);

impl Pauses {
    pub fn new() -> Self {
        // Jitter adds up to as much again.
        let pauses =
            ExponentialBuilder::new().with_min_delay(FIRST / 2).with_max_delay(LONGEST / 2);
        Self(pauses.with_jitter().without_max_times().build())
    }

    pub async fn wait(&mut self) {
        tokio::time::sleep(self.0.next().unwrap_or(LONGEST)).await;
    }
}
