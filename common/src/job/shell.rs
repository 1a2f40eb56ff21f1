//! Shell scripts.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    file::JobFile,
    kind::{JobKind, LineInputs, RunsOn, SideEffects},
};
use crate::{Column, StorePath};

/// A script for `sh`, run on the gateway's machine in a fresh folder that holds `files`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ShellJob {
    pub script: String,
    pub env: BTreeMap<String, String>,
    pub files: Vec<JobFile>,
    /// With any, what the script prints is its result: tab-separated rows of these columns.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<Column>,
    /// Where those rows go. `None` means a fresh folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<StorePath>,
}

impl JobKind for ShellJob {
    fn runs_on(&self) -> RunsOn {
        RunsOn::Gateway
    }

    fn uses_store(&self) -> bool {
        !self.columns.is_empty()
    }

    fn named_output(&self) -> Option<&StorePath> {
        self.output.as_ref()
    }

    fn side_effects(&self) -> SideEffects<'_> {
        SideEffects::Program
    }

    fn line_inputs(&mut self) -> Option<LineInputs<'_>> {
        None
    }
}
