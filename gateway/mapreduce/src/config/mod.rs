//! What a streaming job's options and properties mean.

mod java;
mod options;
mod properties;

pub use options::{
    InputOptions, OutputOptions, Reducer, StreamingConfig, StreamingProgram, TaskRules,
};
pub use properties::JobProperties;
