//! Runs one attempt at one task, on a thread of its own.
//!
//! Invariant: when [`run`] returns, none of the attempt's programs is left.

mod attempt;
mod channel;
mod context;
mod feed;
mod guard;
mod input;
mod launch;
mod map;
mod output;
mod pipe;
mod reduce;
mod stderr;

pub use attempt::run;
pub use channel::TaskChannel;
