//! Published results: which version of each is live, and how the sinks are made to agree.
//!
//! A publish stages every sink, tries every switch, and then records its decision in one
//! transaction, the commit point. Before it the old versions stay. After it anyone who finds a partition `switching` finishes the
//! switch: the publisher, its successor, a reader or the upkeep.
//!
//! Invariant: a version is recorded before it is staged, and nothing unrecorded is ever discarded.
//! Invariant: a version's number is never used twice in its partition.

mod homes;
mod mend;
mod publication;
mod reading;
mod records;
mod stragglers;
mod trial;
mod upkeep;

use std::{ops::Deref, time::Duration};

use howdah_common::Result;
use howdah_sinks::{Sink, Target};
pub use mend::{Rollback, RolledBack};
pub(crate) use publication::{Fate, Publication, Source};
pub use reading::{ResultSummary, ResultVersion};
pub use records::Forced;

use crate::Scheduler;

const UPKEEP_PACE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(crate) struct Results(pub Scheduler);

impl Deref for Results {
    type Target = Scheduler;

    fn deref(&self) -> &Scheduler {
        &self.0
    }
}

impl Results {
    fn sink(&self, target: &Target, owner: &str) -> Result<Box<dyn Sink>> {
        self.settings.sinks.open(target, owner, &self.gateway_for(owner))
    }

    /// The daemon's safety net, for work that no publisher is left to finish.
    pub async fn tidy_forever(self) {
        let mut reported = Vec::new();
        loop {
            let failures = self.tidy(None).await.unwrap_or_else(|error| vec![error]);
            for error in failures.iter().filter(|error| !reported.contains(*error)) {
                tracing::warn!(%error, "a sink needs upkeep; trying again");
            }
            reported = failures;
            tokio::time::sleep(UPKEEP_PACE).await;
        }
    }
}
