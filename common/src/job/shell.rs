//! Shell scripts.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    file::JobFile,
    kind::{JobKind, LineInputs, RunsOn, SideEffects},
};
use crate::StorePath;

/// A script for `sh`, run on the gateway's machine in a fresh folder that holds `files`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ShellJob {
    pub script: String,
    pub env: BTreeMap<String, String>,
    pub files: Vec<JobFile>,
}

impl JobKind for ShellJob {
    fn runs_on(&self) -> RunsOn {
        RunsOn::Gateway
    }

    fn uses_store(&self) -> bool {
        false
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
