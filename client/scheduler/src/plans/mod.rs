//! What each action, and each chore of the engine, would do, from recorded state alone.
//!
//! An action loads that state, makes its plan here, and then either shows the plan or saves it. So
//! a preview cannot differ from the deed. No clock, database or socket is involved.

mod admission;
mod apply;
mod awaited;
mod backfill;
mod calendar;
mod clock;
mod force;
mod lifecycle;
mod limits;
mod order;
mod run;
mod schedule;

pub(crate) use admission::LaneState;
pub use apply::VersionChange;
pub(crate) use apply::{
    ApplyPlan, CurrentPipeline, check_base, dropped_values, plan_apply, saved_meanwhile,
};
pub(crate) use awaited::{Awaited, SlotWindow};
pub use backfill::SlotPlan;
pub(crate) use backfill::{BackfillState, PlannedSlot, SlotRange, plan_backfill};
pub(crate) use calendar::Calendar;
pub(crate) use clock::{CLOCK_MARGIN, ClockReading, ClockRecord};
pub(crate) use force::{ForcePlan, plan_force};
pub(crate) use lifecycle::passed_over;
pub(crate) use limits::{MAX_RUNS, plan_id};
pub(crate) use order::start_order;
pub(crate) use run::{Redo, RedoneRead, RunPlan, RunSnapshot, find_unit};
pub(crate) use schedule::SlotCounts;
