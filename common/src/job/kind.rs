//! What every kind of job must answer, so that no other code needs a list of the kinds.

use std::any::Any;

use crate::{Dataset, StorePath};

/// The facts from which the gateway decides a job's engine, folders and roles.
///
/// No method has a default, since a wrong one could let a job do without a role. Only Howdah's own
/// kinds implement this, and it may gain methods.
pub trait JobKind: Any + Send + Sync {
    fn runs_on(&self) -> RunsOn;

    /// Whether it works on the store's data, and so gets a scratch folder and a result there.
    fn uses_store(&self) -> bool;

    /// Where its result must go, if it says so.
    fn named_output(&self) -> Option<&StorePath>;

    fn side_effects(&self) -> SideEffects<'_>;

    /// The input that its programs read as lines, for the gateway to check and to convert.
    fn line_inputs(&mut self) -> Option<LineInputs<'_>>;
}

/// Where a kind of job has an engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunsOn {
    Gateway,
    Cluster(ClusterService),
    GatewayOrCluster(ClusterService),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClusterService {
    Yarn,
    Hive,
}

/// What a job may change, other than its output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SideEffects<'a> {
    None,
    /// What the statements of this script say.
    HiveQl(&'a str),
    /// Whatever its user's program can reach from where it runs.
    Program,
}

pub struct LineInputs<'a> {
    /// Store paths, with Hadoop's globs.
    pub patterns: &'a mut Vec<String>,
    /// To be written out as lines, and moved to `patterns`.
    pub tables: &'a mut Vec<Dataset>,
    /// The job reads files in a way of its own, so they need not hold lines.
    pub has_own_format: bool,
}
