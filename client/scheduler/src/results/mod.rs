//! Published results: which version of each is live, and how the sinks are made to agree.
//!
//! A publish stages every sink, tries every switch, and then records its decision in one
//! transaction, the commit point. Before it the old versions stay. After it anyone who finds the
//! switch pending finishes it: the publisher, its successor, a reader or the upkeep.
//!
//! Invariant: a version is recorded before it is staged, and nothing unrecorded is ever discarded.
//! Invariant: a version's number is never used twice in its partition.

mod decision;
mod handle;
mod handover;
mod homes;
mod late_writes;
mod ownership;
mod publication;
mod reading;
mod rollback;
#[cfg(test)]
mod tests;
mod transfer;
mod trial;
mod upkeep;
mod watch;

pub(crate) use handle::Results;
pub(crate) use publication::{Publication, Publisher, Resumption, SinkOutcome};
pub use reading::{ResultSummary, ResultVersion};
pub use rollback::{Rollback, RolledBack};
pub(crate) use trial::pauses_between_trials;

pub use crate::db::result_versions::Forced;
