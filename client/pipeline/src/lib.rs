//! The pipeline file: reading and checking it, filling in its templates, and its schedule.
//!
//! Nothing here touches a disk or a socket, or asks what time it is.

mod after;
mod budget;
mod calls;
mod clashes;
mod columns;
mod compile;
mod condition;
mod cron;
mod destination;
mod dry_run;
mod exact_params;
mod field;
mod file;
mod file_entry;
#[cfg(test)]
mod fuzz;
mod graph;
mod hadoop_properties;
mod identifiers;
mod interval;
mod kinds;
mod limits;
mod lint;
mod local_paths;
mod names;
mod params;
mod pipeline;
mod problem;
mod render;
mod schedule;
mod shorthand;
mod spelling;
mod step;
mod step_keys;
mod step_kind;
mod step_values;
mod template;
mod ties;
pub mod time;
mod values;
mod values_used;
mod warnings;
mod yaml;

pub use after::After;
pub use calls::{CallRole, Frame};
pub use columns::Columns;
pub use compile::NamedFile;
pub use destination::{
    Destination, DestinationKind, FileDestination, HiveDestination, IndexDestination,
    KvDestination, KvLayout, Placement, ReadAccess, TableDestination,
};
pub use dry_run::DryRunStep;
pub use field::{Field, Usage, is_template};
pub use file::{Alert, AlertEvent, PipelineFile};
pub use file_entry::{FileEntry, FileList};
pub use kinds::{
    Assertion, Bounds, Call, Change, Chmod, FromTo, FsOperation, Notify, Publish, Range, StepKeys,
    Upload, Verify, Wait, percentage,
};
pub use limits::{MAX_ITEMS, MAX_SOURCE_BYTES, check_fan_out};
pub use params::{Params, param_text, param_variable};
pub use pipeline::Pipeline;
pub use problem::{KeyProblem, Problem, Problems, RESTART_HINT, did_you_mean};
pub use schedule::{Missed, Overlap, Schedule, ScheduleKeys};
pub use shorthand::{List, Literal};
pub use step::Step;
pub use step_keys::{PREVIOUS, Repeat, RunIf};
pub use step_kind::{
    AnyStepKind, BroughtFile, InnerStepKeys, InputData, JobInputs, JobStep, KindFacts, OutputNames,
    ProgramCommand, Script, StepKind, Task,
};
pub use step_values::{Stage, UsedValue, ValueSource};
pub use template::{Answers, Counters, FileQuestion, FileTest, Found, Scope, StepFacts};
pub use time::{Duration, Timeout};
pub use yaml::to_yaml;

/// The JSON Schema of pipeline files, for editors.
pub fn json_schema() -> serde_json::Value {
    schemars::schema_for!(PipelineFile).to_value()
}

#[cfg(test)]
mod tests;
