//! One attempt: the step's own task, and then what any step may add to it, `until` and `output`.

use howdah_common::{Error, Result, StorePath};
use howdah_pipeline::{
    self as pipeline, FsOperation, List, Notify, Publish, StepKind, Upload, Verify, Wait,
};

use super::{
    OwnTask, TaskContext, gather, job_step, queries::has_converged, shell_word, store::put_result,
};
use crate::{DataIdentity, Outcome};

pub(crate) async fn run(context: &TaskContext) -> Result<Outcome> {
    if let Some(problem) = &context.problem {
        return Err(problem.clone());
    }
    let step = &context.step;
    let is_part = context.unit.part.is_some();
    let mut outcome = if context.parts.is_empty() || step.closes_a_call() {
        run_task(context).await?
    } else {
        gather::run(context).await?
    };
    if let Some(until) = step.repeat.as_ref().and_then(|repeat| repeat.until.as_deref())
        && is_part
    {
        outcome.converged = has_converged(context, until, &outcome).await?;
    }
    if let Some(output) = &step.output
        && (step.closes_a_call() || is_part == context.written().has_output_per_part())
    {
        let output = StorePath::parse(output)?;
        put_result(context, &outcome, &output).await?;
        outcome.output = Some(DataIdentity::take(&context.gateway, &output).await?);
        outcome.next_commands.push(format!("howdah fs ls {}", shell_word(output.as_str())));
    }
    Ok(outcome)
}

async fn run_task(context: &TaskContext) -> Result<Outcome> {
    match context.step.kind.task() {
        pipeline::Task::Job(job) => job_step::run(job, context).await,
        pipeline::Task::Upload => run_own::<Upload>(context).await,
        pipeline::Task::Fs => run_own::<List<FsOperation>>(context).await,
        pipeline::Task::Wait => run_own::<Wait>(context).await,
        pipeline::Task::Verify => run_own::<Verify>(context).await,
        pipeline::Task::Publish => run_own::<Publish>(context).await,
        pipeline::Task::Notify => run_own::<Notify>(context).await,
        pipeline::Task::Call => gather::close_call(context).await,
    }
}

async fn run_own<K: StepKind + OwnTask>(context: &TaskContext) -> Result<Outcome> {
    let kind = &context.step.kind;
    let keys: &K = kind.keys().ok_or_else(|| {
        Error::internal(format!("a `{}` step asks for another kind's task", kind.name()))
    })?;
    keys.run(context).await
}
