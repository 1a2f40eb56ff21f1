//! Tries a switch on all its sinks before it is decided, so that they all move or none does.

use std::time::Duration;

use howdah_common::{Context, Result};
use howdah_sinks::{Sink, Trial};

use super::records::Place;

/// Between two trials of a sink whose readers hold a lock.
pub(super) const PAUSE: Duration = Duration::from_millis(500);

/// The first place that its readers keep from switching, if any.
pub(super) async fn first_busy(switches: Vec<(&Place, &dyn Sink, i64)>) -> Result<Option<Place>> {
    for (place, sink, version) in switches {
        let tried = sink.try_switch(version as u64).await;
        match tried.context(|| format!("{place} cannot switch to version {version}"))? {
            Trial::Passed => {}
            Trial::Busy => return Ok(Some(place.clone())),
        }
    }
    Ok(None)
}
