//! Tries a switch on all its sinks before it is decided, so that they all move or none does.

use std::time::Duration;

use backon::{BackoffBuilder, ConstantBuilder};
use howdah_common::{Context, Result};
use howdah_sinks::{Sink, TrialOutcome};

use crate::db::{result_partitions::PartitionKey, result_versions::ResultVersionRecord};

/// Jitter adds up to as much again.
const PAUSE: Duration = Duration::from_millis(330);

pub(super) struct SwitchTrial<'a> {
    pub sink: &'a dyn Sink,
    pub to: &'a ResultVersionRecord,
}

/// For a sink whose readers hold a lock. They never run out.
pub(crate) fn pauses_between_trials() -> impl Iterator<Item = Duration> {
    ConstantBuilder::new().with_delay(PAUSE).without_max_times().with_jitter().build()
}

/// The first partition that its readers keep from switching, if any.
pub(super) async fn first_busy(trials: &[SwitchTrial<'_>]) -> Result<Option<PartitionKey>> {
    for SwitchTrial { sink, to } in trials {
        let tried = sink.try_switch(to.number.cast_unsigned()).await;
        match tried.context(|| format!("{} cannot switch to version {}", to.key, to.number))? {
            TrialOutcome::Passed => {}
            TrialOutcome::Busy => return Ok(Some(to.key.clone())),
        }
    }
    Ok(None)
}
