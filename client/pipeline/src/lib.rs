//! The pipeline file: reading and checking it, filling in its templates, and its schedule.
//!
//! Nothing here touches a disk or a socket, or asks what time it is.

mod after;
mod budget;
mod compile;
mod condition;
mod cron;
mod destination;
mod exact_params;
mod file;
#[cfg(test)]
mod fuzz;
mod graph;
mod interval;
mod kinds;
mod limits;
mod lint;
mod names;
mod params;
mod problem;
mod publish;
mod render;
mod schedule;
mod shorthand;
mod spelling;
mod template;
mod ties;
pub mod time;
mod values;
mod values_used;
mod verify;
mod warnings;
mod yaml;

pub use after::After;
pub use compile::{Pipeline, Step};
pub use destination::*;
pub use file::*;
pub use kinds::*;
pub use limits::{MAX_ITEMS, MAX_SOURCE_BYTES, check_fan_out};
pub use params::{Params, param_text, param_variable};
pub use problem::{Flaw, Problem, Problems, RESTART_HINT, did_you_mean};
pub use publish::*;
pub use render::Rehearsed;
pub use schedule::{Missed, Overlap, Schedule, ScheduleKeys};
pub use shorthand::{List, Literal};
pub use template::{Scope, StepFacts, is_template};
pub use time::{Duration, Timeout};
pub use verify::*;
pub use yaml::to_yaml;

/// The JSON Schema of pipeline files, for editors.
pub fn json_schema() -> serde_json::Value {
    schemars::schema_for!(PipelineFile).to_value()
}

#[cfg(test)]
mod tests;
