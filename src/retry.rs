//! Waiting for a daemon that is away or busy.

use std::time::Duration;

use backon::{BackoffBuilder, ConstantBuilder, ExponentialBuilder, Retryable};
use howdah_common::{Error, Kind, Result};

pub fn is_outage(error: &Error) -> bool {
    error.kind == Kind::Unavailable
}

/// Repeats `call` for as long as an outage lasts, and tells of the outage once.
pub async fn through_outage<T, Answer: Future<Output = Result<T>>>(
    longest_pause: Duration,
    call: impl FnMut() -> Answer,
    tell: impl FnOnce(&Error),
) -> Result<T> {
    // Jitter adds up to as much again.
    let pauses = ConstantBuilder::new().with_delay(longest_pause / 2).with_jitter();
    let mut tell = Some(tell);
    let tell_once = |outage: &Error, _| {
        if let Some(tell) = tell.take() {
            tell(outage);
        }
    };
    call.retry(pauses.without_max_times()).when(is_outage).notify(tell_once).await
}

/// Pauses of 10 to 20 ms, which add up to `total`.
pub fn short_pauses(total: Duration) -> impl Iterator<Item = Duration> {
    ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(10))
        .with_factor(1.0)
        .with_jitter()
        .without_max_times()
        .with_total_delay(Some(total))
        .build()
}
