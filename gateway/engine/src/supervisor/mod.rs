//! Runs programs under a process that outlives the gateway.
//!
//! A supervisor is this same binary. It runs one program at a time, records its start and its
//! exit in a locked file, and ends whatever the program left running. Idle supervisors are kept
//! for the next job, and exit when the gateway does.
//!
//! Invariant: a record's program is started at most once.
//! Invariant: when `run` returns, no process of that program is left.

mod capture;
mod launch;
mod pool;
mod process;
mod record;
pub mod tree;

pub use launch::{Exit, Launch, base_environment};
pub use pool::Supervisor;
pub use process::supervise;
