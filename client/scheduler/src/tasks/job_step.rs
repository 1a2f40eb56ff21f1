//! Runs any kind of step that is one job: it gathers what the kind asks for, and submits its work.

use std::collections::BTreeMap;

use howdah_common::{Error, JobResult, JobStatus, Kind, Result, StorePath};
use howdah_pipeline::{InputData, JobInputs, JobStep, param_text, param_variable, time};

use super::{TaskContext, count, job_files::bring_files};
use crate::Outcome;

/// Hadoop allows 120, unless its site says otherwise.
const MAX_COUNTERS: usize = 10_000;

pub(super) async fn run(step: &dyn JobStep, context: &TaskContext) -> Result<Outcome> {
    let work = step.work(inputs_of(step, context).await?)?;
    let mut outcome = outcome_of(context.run_job(step.label(), work).await?);
    // A program need not write to `step.output`, and then leaves no result.
    if let Some(result) = step.unreported_result(context.output()?)? {
        let written = context.gateway.find_file(&result.path).await?;
        // Hadoop's readers pass over that folder, and would find no rows or only some.
        if written.as_ref().is_some_and(|it| it.is_folder())
            && context.gateway.find_file(&result.path.join("_temporary")?).await?.is_some()
        {
            let message = "the program succeeded, but never finished writing to `step.output`";
            return Err(Error::new(Kind::JobFailed, message)
                .hint("have it wait for its jobs, and fail when one of them does"));
        }
        if written.is_some() && is_read_by_a_step(context) {
            step.check_readable(first_file(context, &result.path).await?.name())?;
        }
        outcome.result = written.map(|_| result);
    }
    Ok(outcome)
}

fn is_read_by_a_step(context: &TaskContext) -> bool {
    context.step.repeat.is_some() || context.plan.is_read(context.unit.position)
}

/// At any depth, or else the folder that has none.
async fn first_file(context: &TaskContext, path: &StorePath) -> Result<StorePath> {
    let mut found = context.gateway.file_status(path).await?;
    while found.is_folder() {
        let entries = context.gateway.list(&found.path).await?;
        let Some(entry) = entries.into_iter().find(|it| !it.path.is_hidden()) else { break };
        found = entry;
    }
    Ok(found.path)
}

pub(super) fn outcome_of(job: JobStatus) -> Outcome {
    let summary = job.result.rows.map(|rows| count(rows, "row"));
    let JobResult { data: result, rows, outputs } = job.result;
    let mut counters = job.progress.counters;
    if counters.values().map(BTreeMap::len).sum::<usize>() > MAX_COUNTERS {
        counters.clear();
    }
    Outcome { result, rows, outputs, counters, summary, ..Default::default() }
}

async fn inputs_of(step: &dyn JobStep, context: &TaskContext) -> Result<JobInputs> {
    let mut inputs = JobInputs {
        output: context.output()?.clone(),
        env: if step.runs_programs() {
            environment(context)
        } else {
            own_environment(context).collect()
        },
        files: bring_files(context, step.files()).await?,
        data: Vec::new(),
        tables: BTreeMap::new(),
    };
    for name in step.data() {
        inputs.data.push(match context.resolve(name) {
            pattern if pattern.starts_with('/') => InputData::Pattern(pattern.into()),
            earlier => InputData::Result(context.result_of(earlier)?.clone()),
        });
    }
    if let Some(script) = step.script() {
        inputs.tables = context.tables_for(script.text).await?;
    }
    Ok(inputs)
}

/// Programs get their values here, and never pasted into their commands.
fn environment(context: &TaskContext) -> BTreeMap<String, String> {
    let scope = &context.scope;
    let show = |instant| Some(time::format(instant, &scope.zone));
    let own = [
        ("PIPELINE", Some(scope.pipeline.clone())),
        ("RUN_ID", Some(scope.run_id.clone())),
        ("RUN_DATE", Some(scope.date())),
        ("RUN_TIME", show(scope.slot)),
        ("PERIOD_START", show(scope.period_start)),
        ("PERIOD_END", show(scope.slot)),
        ("STEP", Some(scope.step_name.clone())),
        ("ATTEMPT", Some(scope.attempt.to_string())),
        ("ITEM", scope.item.as_ref().map(param_text)),
        ("ROUND", scope.round.map(|round| round.to_string())),
    ];
    let own = own.into_iter().filter_map(|(name, value)| Some((format!("HOWDAH_{name}"), value?)));
    let params = scope.params.iter();
    let params = params.map(|(name, value)| (param_variable(name), param_text(value)));
    own.chain(params).chain(own_environment(context)).collect()
}

fn own_environment(context: &TaskContext) -> impl Iterator<Item = (String, String)> {
    context.step.env.iter().map(|(name, value)| (name.clone(), value.0.clone()))
}
