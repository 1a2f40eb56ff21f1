//! One task for each kind of step.

mod context;
mod data;
mod fs;
mod fs_plan;
mod fs_progress;
mod gather;
mod jobs;
mod programs;
mod publish;
mod publish_guards;
mod sql;
mod upload;
mod verify;
mod wait;

use async_trait::async_trait;
pub(crate) use context::TaskContext;
use howdah_common::{JobStatus, Result, StorePath};
use howdah_pipeline::Action;
pub(crate) use upload::find_source;
#[cfg(test)]
pub(crate) use wait::missing_run;

use crate::{Identity, Outcome};

/// Does one step, and knows nothing of the steps around it.
///
/// A task is called again for the same attempt after a takeover, and after it returns
/// [`howdah_common::Kind::Unavailable`]. So it acts through its context, or in ways that are safe
/// to repeat.
#[async_trait]
pub(crate) trait Task: Sync {
    async fn run(&self, context: &TaskContext) -> Result<Outcome>;
}

fn task(action: &Action) -> &dyn Task {
    match action {
        Action::Upload(task) => &**task,
        Action::MapReduce(task) => &**task,
        Action::Jar(task) => &**task,
        Action::Sql(task) => &**task,
        Action::Shell(task) => &**task,
        Action::Fs(task) => &**task,
        Action::Wait(task) => &**task,
        Action::Verify(task) => &**task,
        Action::Publish(task) => &**task,
    }
}

/// The step's own task, and then what any step may add to it: `until` and `output`.
pub(crate) async fn run(context: &TaskContext) -> Result<Outcome> {
    if let Some(flaw) = &context.flaw {
        return Err(flaw.clone());
    }
    let (step, is_part) = (&context.step, context.unit.part.is_some());
    let mut outcome = match context.parts.is_empty() {
        true => task(&step.action).run(context).await?,
        false => gather::run(context).await?,
    };
    if let Some(until) = step.repeat.as_ref().and_then(|repeat| repeat.until.as_deref())
        && is_part
    {
        outcome.converged = sql::has_converged(context, until, &outcome).await?;
    }
    if let Some(output) = &step.output
        && is_part == context.written().has_output_per_part()
    {
        let output = StorePath::parse(output)?;
        fs::put_result(context, &outcome, &output).await?;
        outcome.output = Some(Identity::take(&context.gateway, &output).await?);
        outcome.next_commands.push(format!("howdah fs ls {}", shell_word(output.as_str())));
    }
    Ok(outcome)
}

fn outcome_of(job: JobStatus) -> Outcome {
    let summary = job.result.rows.map(|rows| count(rows, "row"));
    Outcome { result: job.result.data, rows: job.result.rows, summary, ..Default::default() }
}

/// Such as `1 row` or `12,345 rows`.
pub(crate) fn count(number: u64, noun: &str) -> String {
    let mut digits = number.to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    format!("{digits} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Quotes `text` for a command that people will paste.
pub(crate) fn shell_word(text: &str) -> String {
    shlex::try_quote(text).map_or_else(|_| "?".into(), Into::into)
}
