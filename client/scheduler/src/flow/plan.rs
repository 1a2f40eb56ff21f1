//! What a run is to do.

use std::{collections::BTreeMap, sync::Arc};

use howdah_pipeline::{Pipeline, Scope};

use crate::versions::Version;

#[derive(Debug)]
pub(crate) struct Plan {
    pub version: Arc<Version>,
    pub pipeline: Arc<Pipeline>,
    pub scope: Scope,
    /// Kept, since finding out reads the whole source and a driver asks at each turn.
    pub may_use_vars: bool,
    /// What the local files of each upload were like when a command sent them.
    pub(super) source_marks: BTreeMap<String, String>,
    pub(super) order: Vec<usize>,
    /// For each step, why this run does without it.
    pub(super) left_out: Vec<Option<String>>,
}

impl Plan {
    /// Whether another step reads the result of the one at `position`.
    pub fn is_read(&self, position: usize) -> bool {
        self.pipeline.steps.iter().any(|step| step.reads.contains(&position))
    }
}
