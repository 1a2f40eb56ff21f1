//! Runs any kind of step that is one job: it gathers what the kind asks for, and submits its work.

use std::collections::BTreeMap;

use howdah_common::{JobStatus, Result};
use howdah_pipeline::{InputData, JobInputs, JobStep, param_text, param_variable, time};

use super::{TaskContext, count, job_files::bring_files};
use crate::Outcome;

pub(super) async fn run(step: &dyn JobStep, context: &TaskContext) -> Result<Outcome> {
    let work = step.work(inputs_of(step, context).await?)?;
    let mut outcome = outcome_of(context.run_job(step.label(), work).await?);
    // A program need not write to `step.output`, and then leaves no result.
    if let Some(result) = step.unreported_result(context.output()?)? {
        let written = context.gateway.find_file(&result.path).await?;
        outcome.result = written.map(|_| result);
    }
    Ok(outcome)
}

pub(super) fn outcome_of(job: JobStatus) -> Outcome {
    let summary = job.result.rows.map(|rows| count(rows, "row"));
    Outcome { result: job.result.data, rows: job.result.rows, summary, ..Default::default() }
}

async fn inputs_of(step: &dyn JobStep, context: &TaskContext) -> Result<JobInputs> {
    let mut inputs = JobInputs {
        output: context.output()?.clone(),
        env: if step.runs_programs() { environment(context) } else { BTreeMap::new() },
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
    let given = context.step.env.iter().map(|(name, value)| (name.clone(), value.0.clone()));
    own.chain(params).chain(given).collect()
}
