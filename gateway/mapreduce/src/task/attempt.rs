//! One attempt, from its job's description to its counters or its failure.

use std::fs;

use howdah_common::{Kind, Result};
use tokio::sync::watch;

use super::{
    channel::TaskChannel, context::AttemptContext, launch::ProgramLauncher, map, reduce,
    stderr::Stderr,
};
use crate::{
    config::StreamingConfig,
    protocol::{Assignment, TaskCounters, TaskSpec},
};

pub fn run(
    assignment: &Assignment,
    channel: &TaskChannel,
    memory: usize,
    status: watch::Sender<Option<String>>,
) -> Result<TaskCounters> {
    let spec: TaskSpec = serde_json::from_slice(&fs::read(assignment.folder.task_spec())?)?;
    let config = StreamingConfig::new(&spec.job)?;
    let label = assignment.attempt.task.to_string();
    let context = AttemptContext {
        assignment,
        config: &config,
        channel,
        memory,
        launcher: ProgramLauncher::new(assignment, &spec, &config)?,
        stderr: Stderr::new(label, spec.log.clone(), config.rules.clone(), status).into(),
    };
    let outcome = match &assignment.input {
        Some(input) => map::run(&context, &input.split),
        None => reduce::run(&context, spec.maps),
    };
    let summary = context.stderr.into_inner().summary;
    match outcome {
        Ok(()) => Ok(summary.counters),
        Err(mut error) => {
            // Records that the task cannot use come as plain I/O errors.
            if matches!(error.kind, Kind::Internal | Kind::InvalidArgument) {
                error.kind = Kind::JobFailed;
            }
            Err(error.details(summary.tail()))
        }
    }
}
