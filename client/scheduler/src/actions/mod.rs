//! What people ask for. Each action is one transaction, which also records who took it.
//!
//! One with a preview loads what its plan goes by, makes the plan, and saves it unless this is a
//! dry run. Its request may name the plan that was shown, in `plan_id`, and is refused if that is
//! stale.

mod access;
mod apply;
mod backfill;
mod check;
mod force;
mod mark;
mod pipelines;
mod planner;
mod redo;
mod redo_batch;
mod redo_request;
mod run_plans;
mod runs;
#[cfg(test)]
mod tests;

pub use apply::{Applied, ApplyRequest};
pub use backfill::{BackfillRequest, BackfillSlot};
pub use check::{CheckRequest, Checked, slot_at};
pub use force::ForceRequest;
pub use mark::{MarkRequest, Marked};
pub use pipelines::{ResumeRequest, Resumed};
pub use redo_request::{RangeRedoRequest, RedoRequest, Redone};
pub use runs::{RunOptions, RunRequest};
