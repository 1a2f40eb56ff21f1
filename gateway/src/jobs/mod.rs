//! The life of jobs: submission, look-up, waiting and killing.
//!
//! Invariant: a job is recorded before it starts, and its end before anyone hears of it.
//! Invariant: one living gateway at most runs a job; another takes it over only from a dead one.

mod holder;
mod live;
mod log;
mod lookup;
mod open;
mod places;
mod prepare;
mod rights;
mod run;
mod slots;
mod state;
mod submit;
mod takeover;
mod upkeep;
mod user_folder;

pub use state::Jobs;
pub use user_folder::UserFolder;
