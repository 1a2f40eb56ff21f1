//! The checks of `verify` steps: planned as SQL, judged, and kept with their runs.

mod finding;
mod history;
mod identity;
mod judge;
mod plan;
mod scan;
mod ties;

pub use finding::{CheckFinding, CheckLevel, CheckQuery, Measurement};
pub(crate) use history::{baseline, measurements};
pub use identity::DataIdentity;
pub(crate) use judge::{Measure, judge, report};
pub(crate) use plan::{Check, CheckTest, plan};
pub(crate) use scan::{Measures, SharedScan};
pub use ties::{Copied, CopySource};
pub(crate) use ties::{RunData, VerifyGuard, VerifyGuards};

pub(crate) use crate::db::checks::insert as record;
