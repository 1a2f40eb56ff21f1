//! How runs of different pipelines, and of different slots, depend on each other.
//!
//! One rule ties a period to the runs that cover it, in `awaited`. Waits, `after` and a redo's
//! `downstream` all go by it.

mod awaited;
mod calendar;
mod followers;
mod previous;
mod readers;
mod traces;
mod waits;

pub(crate) use awaited::{Awaited, Window};
pub(crate) use calendar::Calendar;
pub(crate) use readers::Readers;
pub(crate) use waits::{RedoneRead, RunWait, waits_for_runs};
