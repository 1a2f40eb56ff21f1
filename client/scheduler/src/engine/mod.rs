//! The scheduler's own work: firing slots, admitting runs, and driving the runs that it holds.

mod admit;
mod clock;
mod driver;
mod fire;
mod lease;
mod lifecycle;
mod looking;
mod main_loop;
mod pauses;
mod runner;
#[cfg(test)]
mod tests;

#[cfg(test)]
pub(crate) use clock::ClockWatch;
#[cfg(test)]
pub(crate) use driver::turn_by_hand;
pub(crate) use fire::record_slots;
pub(crate) use lease::Lease;
pub(crate) use lifecycle::{cancel_run, save_edit};
pub(crate) use main_loop::main_loop;
#[cfg(test)]
pub(crate) use main_loop::start_what_is_due;
