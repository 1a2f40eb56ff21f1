//! The pauses between tries, varied so that jobs that met one outage do not all return at once.

use std::time::Duration;

use backon::{BackoffBuilder, ConstantBackoff, ConstantBuilder};

/// Endless pauses within a third of `average`.
pub fn jittered(average: Duration) -> ConstantBuilder {
    // Jitter adds up to the delay again.
    ConstantBuilder::new().with_delay(average * 2 / 3).with_jitter().without_max_times()
}

/// The same, for a loop that keeps state between its tries.
pub struct RetryPauses(ConstantBackoff);

impl RetryPauses {
    pub fn around(average: Duration) -> Self {
        Self(jittered(average).build())
    }

    pub async fn wait(&mut self) {
        tokio::time::sleep(self.0.next().unwrap_or_default()).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_vary_around_their_average_and_never_run_out() {
        let pauses = jittered(Duration::from_secs(3)).build().take(1000);
        let millis: Vec<_> = pauses.map(|pause| pause.as_millis()).collect();
        assert_eq!(millis.len(), 1000);
        assert!(millis.iter().all(|pause| (2000..=4000).contains(pause)));
        assert!(millis.iter().any(|pause| *pause != millis[0]));
    }
}
