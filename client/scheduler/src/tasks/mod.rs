//! Runs one attempt of one step: as a job of the gateway, or as work of the scheduler's own.

mod attempt;
mod context;
mod data;
mod fs;
mod fs_plan;
mod fs_progress;
mod gather;
mod job_files;
mod job_step;
mod jobs;
mod notify;
mod publish;
mod publish_guards;
mod queries;
mod store;
mod task;
mod upload;
mod verify;
mod wait;
mod wording;

pub(crate) use attempt::run;
pub(crate) use context::TaskContext;
pub(crate) use jobs::job_spec;
use task::OwnTask;
pub(crate) use upload::find_source;
#[cfg(test)]
pub(crate) use wait::missing_run;
pub(crate) use wording::{count, shell_word};
