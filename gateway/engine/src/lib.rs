//! The seam between the gateway and whatever runs its jobs.

mod account;
mod engine;
mod job;
mod log_tail;
mod retry;
mod sandbox;
mod shell;
pub mod supervisor;
mod tables;

pub use account::Account;
pub use engine::Engine;
pub use job::Job;
pub use log_tail::{last_lines, read_end};
pub use retry::{RetryPauses, jittered};
pub use sandbox::{OwnFolders, PathAccess, Sandbox};
pub use shell::ShellEngine;
pub use tables::{RowStream, Tables};
