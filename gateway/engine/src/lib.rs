//! The seam between the gateway and whatever runs its jobs.

mod account;
mod archive;
mod engine;
mod job;
mod log_tail;
pub mod outputs;
pub mod properties;
mod retry;
mod sandbox;
mod shell;
pub mod supervisor;
mod tables;

pub use account::Account;
pub use archive::{archive_suffix, unpack};
pub use engine::Engine;
pub use job::Job;
pub use log_tail::{last_lines, read_end};
pub use retry::{RetryPauses, jittered};
pub use sandbox::{OwnFolders, PathAccess, Sandbox};
pub use shell::{ClusterForScripts, ShellEngine};
pub use tables::{RowStream, Tables};
