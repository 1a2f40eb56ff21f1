//! Carries map output to the reducers.
//!
//! A mapper's records gather in a bounded buffer, which is sorted and spilled as one run for each
//! partition whenever it fills. Each reducer merges its partition's runs, so the data may be far
//! larger than memory. Nothing here allocates for each record.
//!
//! Invariant: records come out in byte order of their sort keys. Those with equal sort keys keep
//! the order of their map tasks and, within one, the order in which they were written.
//!
//! Deliberately absent: network transfer. Every task runs on this machine.

mod buffer;
mod file;
mod merge;
mod record;
mod run;
#[cfg(test)]
mod tests;

pub use buffer::SortBuffer;
pub use file::{RunFileWriter, is_intact, runs_of};
pub use merge::{Merge, RECORDS_BETWEEN_CHECKS};
pub use record::{SortRecord, SortedRecords};
