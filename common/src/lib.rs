//! What the gateway and its clients both need: errors, store paths, column
//! types, job descriptions and listeners.

mod caller;
mod data;
pub mod durable;
mod error;
mod file;
mod filled;
pub mod hive_parquet;
mod http;
mod job;
pub mod listen;
mod path;
pub mod signatures;
mod status;
pub mod table_logs;
mod throttle;
pub mod versions;

pub use caller::{Caller, Role, check_user_name, os_user};
pub use data::{Column, ColumnType, Dataset, Format};
pub use error::{Context, Error, Kind, Result};
pub use file::{Attributes, FileKind, FileStatus, Listing, Removal, STICKY, Summary, TrashUsage};
pub use filled::{Filled, PathKind};
pub use job::{
    BlankRows, EngineChoice, FileSource, ImportJob, ImportOptions, JarJob, JobFile, JobSpec,
    ShellJob, SqlJob, StreamingJob, Work,
};
pub use path::StorePath;
pub use status::{Application, JobResult, JobState, JobStatus, LogChunk, Progress, TaskCount};
pub use throttle::Throttle;
