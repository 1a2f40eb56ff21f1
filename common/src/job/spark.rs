//! Spark applications, run with `spark-submit`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use super::{
    file::JobFile,
    kind::{ClusterService, JobKind, LineInputs, RunsOn, SideEffects},
};
use crate::{Dataset, Error, Result, StorePath};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SparkJob {
    pub program: SparkProgram,
    pub conf: BTreeMap<String, String>,
    pub env: BTreeMap<String, String>,
    pub jars: Vec<JobFile>,
    pub py_files: Vec<JobFile>,
    pub files: Vec<JobFile>,
    pub archives: Vec<JobFile>,
    pub deploy_mode: DeployMode,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SparkProgram {
    /// A jar, or a Python file.
    App { file: JobFile, main_class: Option<String>, args: Vec<String> },
    /// The last statement's rows go to `output`, as Parquet. `None` means a fresh folder.
    Sql { script: String, tables: BTreeMap<String, Dataset>, output: Option<StorePath> },
}

/// Where the driver runs on YARN: in a container, or on the gateway's machine.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum DeployMode {
    #[default]
    Cluster,
    Client,
}

impl SparkJob {
    pub const QUEUE: &str = "spark.yarn.queue";

    pub fn new(program: SparkProgram) -> Self {
        Self {
            program,
            conf: BTreeMap::new(),
            env: BTreeMap::new(),
            jars: Vec::new(),
            py_files: Vec::new(),
            files: Vec::new(),
            archives: Vec::new(),
            deploy_mode: DeployMode::default(),
        }
    }

    /// Refuses a setting that Spark would drop, or that would break a promise about the job.
    pub fn check_setting(name: &str, value: &str) -> Result<()> {
        let (fault, hint) = match name {
            _ if !name.starts_with("spark.") || name.contains(['=', ' ', '\n']) => (
                "is no setting of Spark's, which would ignore it",
                format!("write one of Hadoop's or Hive's as `spark.hadoop.{name}`"),
            ),
            "spark.yarn.maxAppAttempts" if value.trim() != "1" => (
                "would have YARN run a failed driver again, over what it had written",
                "leave it out, and give the step `retries`".into(),
            ),
            "spark.submit.deployMode" => {
                ("is not set this way", "give `deploy_mode`, or `--deploy-mode`".into())
            }
            "spark.kerberos.keytab"
            | "spark.kerberos.principal"
            | "spark.yarn.keytab"
            | "spark.yarn.principal" => {
                ("would run the job as someone else", "leave it out: it runs as its owner".into())
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(format!("`{name}` {fault}")).hint(hint))
    }
}

impl JobKind for SparkJob {
    fn runs_on(&self) -> RunsOn {
        RunsOn::GatewayOrCluster(ClusterService::Yarn)
    }

    fn uses_store(&self) -> bool {
        true
    }

    fn named_output(&self) -> Option<&StorePath> {
        match &self.program {
            SparkProgram::App { .. } => None,
            SparkProgram::Sql { output, .. } => output.as_ref(),
        }
    }

    /// Its SQL too, which can call any Java method.
    fn side_effects(&self) -> SideEffects<'_> {
        SideEffects::Program
    }

    fn line_inputs(&mut self) -> Option<LineInputs<'_>> {
        None
    }
}
