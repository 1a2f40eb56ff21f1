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
mod transfer;
mod trial;
mod upkeep;
mod watch;

use std::ops::Deref;

use howdah_common::Result;
use howdah_sinks::{Sink, Target};
pub use mend::{Rollback, RolledBack};
pub(crate) use publication::{Fate, Publication, Source};
pub use reading::{ResultSummary, ResultVersion};
pub use records::Forced;

use crate::Scheduler;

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
}
