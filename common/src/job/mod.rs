//! What a job asks for. These types are stored as JSON, so fields are only ever added, with
//! defaults.
//!
//! Each kind of job has a file here that implements [`JobKind`], and a line in `work.rs`.

mod file;
mod import;
mod jar;
mod kind;
mod shell;
mod spark;
mod spec;
mod sql;
mod streaming;
mod work;

pub use file::{FileSource, JobFile};
pub use import::{BlankRows, ImportJob, ImportOptions};
pub use jar::JarJob;
pub use kind::{ClusterService, JobKind, LineInputs, RunsOn, SideEffects};
pub use shell::ShellJob;
pub use spark::{DeployMode, SparkJob, SparkProgram};
pub use spec::{EngineChoice, JobSpec};
pub use sql::SqlJob;
pub use streaming::StreamingJob;
pub use work::Work;
