//! What the gateway and its clients both need: errors, store paths, callers, column types and job
//! descriptions.
//!
//! Deliberately absent: HTTP and TLS, which are in `howdah-net`.

mod caller;
mod data;
pub mod durable;
mod error;
pub mod export;
mod file;
mod filled;
mod format;
pub mod hive_parquet;
mod job;
mod path;
pub mod signatures;
mod status;
mod store_uris;
pub mod table_logs;
mod throttle;
pub mod type_parser;
pub mod versions;

pub use caller::{Caller, Role, check_user_name, os_user};
pub use data::{Column, ColumnType, Dataset, quote_name};
pub use error::{Context, Error, Kind, Result, causes, root_cause};
pub use file::{Attributes, FileKind, FileStatus, Listing, Removal, STICKY, Summary, TrashUsage};
pub use filled::{Filled, PathKind};
pub use format::{Format, FormatFacts};
pub use job::{
    BlankRows, ClusterService, DeployMode, EngineChoice, FileSource, ImportJob, ImportOptions,
    JarJob, JobFile, JobKind, JobSpec, LineInputs, RunsOn, ShellJob, SideEffects, SparkJob,
    SparkProgram, SqlJob, StreamingJob, Work,
};
pub use path::StorePath;
pub use status::{Application, JobResult, JobState, JobStatus, LogChunk, Progress, TaskCount};
pub use store_uris::StoreUris;
pub use throttle::Throttle;
