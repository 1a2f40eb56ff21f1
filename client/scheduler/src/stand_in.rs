//! What takes the place of a stored version that no longer compiles, as after a downgrade.
//!
//! It keeps the schedule and the alerts where they can still be read, and each of its attempts
//! fails with the cause. So its pipeline fails in plain sight, and nothing else is touched.

use std::sync::Arc;

use howdah_common::{Error, Result};
use howdah_pipeline::{Pipeline, Problems};
use serde_json::{Value, json};

use crate::{StepRecord, fairness::off_runtime, run::Run, versions::PipelineVersion};

/// The step that fails in place of those that never started.
pub(crate) const STEP: &str = "load_pipeline";

pub(crate) fn problem(name: &str, number: Option<i64>, problems: &Problems) -> Error {
    let version = number.map_or("the stored file".into(), |number| format!("version {number}"));
    let first = problems.0.first().map_or("", |problem| &problem.message);
    Error::invalid(format!("{version} of `{name}` no longer compiles: {first}"))
        .details(problems.to_string())
        .hint("mend the file, apply it, and redo its runs with `--current-version`")
}

pub(crate) fn pipeline<'a>(
    name: &str,
    source: &str,
    steps: impl IntoIterator<Item = &'a str>,
) -> Result<Pipeline> {
    let compile = |file: &Value| Pipeline::compile(&file.to_string(), |_| Ok(String::new()));
    // A called step's name is none that a file could give it.
    let names: Vec<_> = steps.into_iter().map(String::from).collect();
    let step = |at| json!({ "name": format!("s{at}"), "needs": [], "shell": "false" });
    let mut file = json!({ "name": name, "steps": (0..names.len()).map(step).collect::<Value>() });
    let written = Pipeline::read_keys(source).unwrap_or_default();
    for key in ["schedule", "alerts", "deadline"] {
        let mut with_key = file.clone();
        with_key[key] = written[key].clone();
        if compile(&with_key).is_ok() {
            file = with_key;
        }
    }
    let mut pipeline = compile(&file)?;
    pipeline.rename_steps(names);
    pipeline.source = source.into();
    Ok(pipeline)
}

/// The steps that a run has records of still show, and their jobs are still seen to their end.
pub(crate) fn for_run(
    version: Arc<PipelineVersion>,
    run: &Run,
    records: &[StepRecord],
) -> Result<Arc<PipelineVersion>> {
    if version.problem.is_none() || records.is_empty() {
        return Ok(version);
    }
    let names = records.iter().map(|record| record.name.as_str());
    let mut names: Vec<_> = names.filter(|name| !name.ends_with([']', ')'])).collect();
    if !run.state.is_finished() && !names.contains(&STEP) {
        names.push(STEP);
    }
    let pipeline = off_runtime(|| pipeline(&run.pipeline, &version.pipeline.source, names))?.into();
    Ok(Arc::new(PipelineVersion { pipeline, ..PipelineVersion::clone(&version) }))
}
