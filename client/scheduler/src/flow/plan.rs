//! What a run is to do.

use std::{collections::BTreeMap, sync::Arc};

use howdah_pipeline::{Params, Pipeline, Scope};

use crate::{run::Run, versions::PipelineVersion};

#[derive(Clone, Debug)]
pub(crate) struct RunDefinition {
    pub version: Arc<PipelineVersion>,
    /// The version's, with the steps of its calls' items.
    pub pipeline: Arc<Pipeline>,
    pub scope: Scope,
    /// Kept, since finding out reads the whole source and a driver asks at each turn.
    pub may_use_vars: bool,
    /// What the local files of each upload were like when a command sent them.
    pub(super) source_marks: BTreeMap<String, String>,
    pub(super) order: Vec<usize>,
    until: Option<String>,
    withholds_results: bool,
    /// For each step, why this run does without it.
    pub(super) left_out: Vec<Option<String>>,
}

impl RunDefinition {
    /// `vars` stand in for those of a run that has not fixed its own.
    pub fn new(
        version: Arc<PipelineVersion>,
        run: &Run,
        vars: &Arc<Params>,
    ) -> howdah_common::Result<Self> {
        let pipeline = version.pipeline.clone();
        let details = &run.details;
        Ok(Self {
            scope: version.scope_of(run, vars)?,
            may_use_vars: pipeline.may_use_vars(),
            source_marks: details.source_marks.clone(),
            until: details.until.clone(),
            withholds_results: details.withhold_results,
            left_out: left_out(&pipeline, details.until.as_deref(), details.withhold_results),
            order: pipeline.order(),
            pipeline,
            version,
        })
    }

    /// The same run, once more of its calls' items have been laid out.
    pub(super) fn on(&self, pipeline: Pipeline) -> Self {
        Self {
            left_out: left_out(&pipeline, self.until.as_deref(), self.withholds_results),
            order: pipeline.order(),
            pipeline: Arc::new(pipeline),
            ..self.clone()
        }
    }

    /// Whether another step reads the result of the one at `position`.
    pub fn is_read(&self, position: usize) -> bool {
        self.pipeline.is_read(position)
    }
}

fn left_out(
    pipeline: &Pipeline,
    until: Option<&str>,
    withholds_results: bool,
) -> Vec<Option<String>> {
    let wanted = until.and_then(|step| pipeline.position(step));
    let wanted = wanted.map(|position| pipeline.with_ancestors(position));
    let reason = |position| {
        if wanted.as_ref().is_some_and(|wanted| !wanted.contains(&position)) {
            return until.map(|until| format!("the run ends at `{until}`"));
        }
        let publishes = pipeline.steps[position].publish().is_some();
        (withholds_results && publishes)
            .then(|| "a stored pipeline has this name; pass --publish to switch its results".into())
    };
    (0..pipeline.steps.len()).map(reason).collect()
}
