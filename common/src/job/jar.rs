//! Java programs, run with `hadoop jar`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    file::JobFile,
    kind::{ClusterService, JobKind, LineInputs, RunsOn, SideEffects},
};
use crate::{Dataset, StorePath};

/// A Java program that submits its own jobs, as with `hadoop jar`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JarJob {
    pub jar: JobFile,
    pub main_class: Option<String>,
    pub args: Vec<String>,
    pub properties: BTreeMap<String, String>,
    pub env: BTreeMap<String, String>,
    pub files: Vec<JobFile>,
    pub archives: Vec<JobFile>,
    pub libjars: Vec<JobFile>,
    /// What the program leaves behind, if it is to be the job's result.
    pub result: Option<Dataset>,
}

impl JobKind for JarJob {
    fn runs_on(&self) -> RunsOn {
        RunsOn::Cluster(ClusterService::Yarn)
    }

    fn uses_store(&self) -> bool {
        true
    }

    fn named_output(&self) -> Option<&StorePath> {
        None
    }

    fn side_effects(&self) -> SideEffects<'_> {
        SideEffects::Program
    }

    fn line_inputs(&mut self) -> Option<LineInputs<'_>> {
        None
    }
}
