//! The scheduler: it runs pipelines through the gateway, and serves `/api/v1`.
//!
//! `flow`, `plans` and `slots` decide, and do no I/O. `engine` saves each decision and then acts on it.
//! `tasks` do single steps, `actions` are what people ask for, and `views` are what they see.

mod actions;
mod alerts;
pub mod api;
mod authority;
mod bundle;
mod checks;
pub mod db;
mod dependencies;
mod digest;
mod engine;
mod fairness;
mod flow;
mod import_dirs;
pub mod local;
mod logs;
#[cfg(test)]
mod model;
mod plans;
mod remote;
mod results;
mod retention;
mod safeguard;
mod scheduler;
mod settings;
mod slots;
mod stand_in;
mod tasks;
mod time;
mod versions;
mod views;

pub use actions::*;
pub use bundle::{Bundle, Content, MAX_BUNDLE_BYTES};
pub use checks::{CheckQuery, Copied, Finding, Identity, Level, Measurement};
pub use db::{ConsoleSessions, FOLDER as STATE_FOLDER, StoredPipeline, new_id, probe_database};
pub use digest::digest;
pub use flow::{Activity, Attempt, Outcome, Outlook, PlannedStep, State, StepRecord, part_name};
pub use logs::{LogPage, LogQuery};
pub use plans::SlotPlan;
pub use remote::Remote;
pub use results::{Forced, ResultSummary, ResultVersion, Rollback, RolledBack};
pub use scheduler::{Config, Mode, Scheduler};
pub use settings::{DatabaseSettings, SchedulerSettings, Settings};
pub use time::Time;
pub use views::*;
