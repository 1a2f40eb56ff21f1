//! The gateway's SQLite database of jobs and tokens. Every write is synced before it returns.

mod database;
mod jobs;
mod tokens;

pub use database::Registry;
pub use jobs::{HeldJob, JobInsert, JobRequest, JobRow};
pub use tokens::{Revocation, TokenRow};
