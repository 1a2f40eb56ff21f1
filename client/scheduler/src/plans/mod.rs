//! What each action would do, worked out from recorded state alone.
//!
//! An action loads that state, makes its plan here, and then either shows the plan or saves it. So
//! a preview cannot differ from the deed. No clock, database or socket is involved.

mod backfill;
mod run;
mod schedule;

pub use backfill::SlotPlan;
pub(crate) use backfill::{BackfillState, PlannedSlot, plan_backfill};
use howdah_common::{Error, Kind, Result};
pub(crate) use run::{Lane, Redo, RunPlan, RunState, find_unit};
pub(crate) use schedule::{SlotCounts, plan_reschedule};

use crate::safeguard::Safeguard;

/// The id of a plan that makes these changes. It is refused if someone was shown another.
pub(crate) fn plan_id(changes: &impl serde::Serialize, shown: Option<&str>) -> Result<String> {
    let id = crate::digest(changes);
    if shown.is_some_and(|shown| shown != id) && Safeguard::StalePlansAreRefused.holds() {
        let message = "nothing was done: things have changed since that plan was made, or it has \
                       been carried out";
        return Err(Error::new(Kind::Conflict, message).hint("look at a new preview"));
    }
    Ok(id)
}
