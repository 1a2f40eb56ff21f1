//! How runs of different pipelines, and of different slots, depend on each other.
//!
//! One rule ties a period to the runs that cover it, in `plans::SlotWindow`. Waits, `after` and a
//! redo's `downstream` all go by it.

mod awaited;
mod calendar;
mod followers;
mod previous;
mod readers;
mod traces;
mod waits;

pub(crate) use calendar::load_calendar;
pub(crate) use followers::trigger_followers;
pub(crate) use readers::Readers;
pub(crate) use waits::{RunWait, awaited_by, redone_reads, waits_for_runs};
