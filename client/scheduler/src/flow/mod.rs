//! Decides what a run does next, from its recorded state and the time.
//!
//! No clock, database or socket is involved. The caller saves the [`Changes`] under the run's
//! lock, and only then acts on them.
//!
//! Invariant: a step has at most one running attempt, and leaves `running` only by that attempt's
//! own report.
//! Invariant: a step starts only when every step before it, directly or not, has ended.
//!
//! A step with `for_each` or `repeat` has *parts*. It stays `waiting` while they run, and then has
//! an attempt of its own, which makes one result of theirs. A call's steps are no parts, but
//! steps like any other, between one that opens the call and one that closes it.

mod advance;
mod calls;
mod clearance;
mod earlier;
mod fingerprint;
mod forecast;
mod lookups;
mod made_from;
mod manual;
mod outcome;
mod plan;
mod reason;
mod records;
mod replan;
mod scopes;
#[cfg(test)]
mod simulation;
mod state;
mod steps;
#[cfg(test)]
mod tests;
mod trail;

pub(crate) use advance::{Pause, Places, Report};
pub(crate) use earlier::Earlier;
pub(crate) use forecast::Forecast;
pub use forecast::{Outlook, PlannedStep};
pub(crate) use lookups::{Lookup, LookupTarget};
use made_from::Fingerprint;
pub use outcome::{Outcome, OutcomeDetails, PublishState, PublishedResult};
pub(crate) use plan::RunDefinition;
pub(crate) use reason::Reason;
pub use records::{Activity, Attempt, StepRecord};
pub(crate) use replan::{Reasons, RedoIntent};
pub(crate) use scopes::facts;
use state::{RunningStep, StepPhase};
pub use state::{State, Stop};
pub use steps::part_name;
pub(crate) use steps::{Changes, Flow, Unit};
