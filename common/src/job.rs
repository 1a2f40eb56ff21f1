//! What a job asks for. These types are stored as JSON, so fields are only ever added, with
//! defaults.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr};

use crate::{Column, Dataset, Format, StorePath};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobSpec {
    /// For people; shown in lists and on YARN.
    pub name: String,
    #[serde(default)]
    pub engine: EngineChoice,
    /// Counted from the job's start, across restarts of the gateway.
    #[serde(default)]
    pub timeout_ms: Option<u64>,
    pub work: Work,
}

impl JobSpec {
    pub fn new(name: impl Into<String>, work: Work) -> Self {
        Self { name: name.into(), engine: EngineChoice::Auto, timeout_ms: None, work }
    }
}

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
pub enum EngineChoice {
    /// The cluster where one is configured for this kind of work, else embedded.
    #[default]
    Auto,
    Embedded,
    Cluster,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Work {
    Streaming(StreamingJob),
    Jar(JarJob),
    Sql(SqlJob),
    Shell(ShellJob),
    Import(ImportJob),
}

impl Work {
    pub fn kind(&self) -> &'static str {
        self.into()
    }
}

/// A Hadoop Streaming job. Every option with no field here is a property, as in Hadoop: the
/// number of reducers is `mapreduce.job.reduces`, and the queue `mapreduce.job.queuename`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StreamingJob {
    /// Store paths, with Hadoop's globs.
    pub inputs: Vec<String>,
    /// More input. The gateway turns these into `inputs` of tab-separated lines, so an engine
    /// always finds this empty.
    pub tables: Vec<Dataset>,
    /// Must not exist. `None` means a fresh folder, [`crate::JobResult::data`] says which.
    pub output: Option<StorePath>,
    /// The output's columns, which make the result a table.
    pub columns: Vec<Column>,
    pub mapper: Option<String>,
    pub reducer: Option<String>,
    pub combiner: Option<String>,
    pub partitioner: Option<String>,
    pub input_format: Option<String>,
    pub output_format: Option<String>,
    pub properties: BTreeMap<String, String>,
    pub env: BTreeMap<String, String>,
    pub files: Vec<JobFile>,
    pub archives: Vec<JobFile>,
    pub libjars: Vec<JobFile>,
}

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

/// A script of HiveQL statements, run in one session.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SqlJob {
    pub script: String,
    /// Tables that only this script sees. A clash with a table in the catalog is an error.
    pub tables: BTreeMap<String, Dataset>,
    /// Values for `${hivevar:NAME}`.
    pub variables: BTreeMap<String, String>,
    /// Where the last statement's rows go, as Parquet. `None` means a fresh folder.
    pub output: Option<StorePath>,
}

/// A script for `sh`, run on the gateway's machine in a fresh folder that holds `files`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ShellJob {
    pub script: String,
    pub env: BTreeMap<String, String>,
    pub files: Vec<JobFile>,
}

/// Rewrites files as users save them into clean Parquet, so that every engine reads the same rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ImportJob {
    /// A file, or a folder of files.
    pub source: StorePath,
    pub format: Format,
    /// The columns' types where given, and their names too if the files have no header.
    pub columns: Vec<Column>,
    pub options: ImportOptions,
    /// `None` means a fresh folder.
    pub output: Option<StorePath>,
}

/// How users' files are written. What is left out is worked out, or refused as ambiguous.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ImportOptions {
    pub delimiter: Option<String>,
    pub header: Option<bool>,
    /// Lines above the header, or above the first row.
    pub skip_lines: Option<u32>,
    /// The spellings of a missing value.
    pub nulls: Option<Vec<String>>,
    /// A `strftime` pattern, for dates such as 03/04/2024 that could be read two ways.
    pub date_format: Option<String>,
    /// The decimal mark: `.` or `,`.
    pub decimal: Option<String>,
    /// Such as `windows-1252`. The default is UTF-8, or what a byte-order mark says.
    pub encoding: Option<String>,
    /// The quote character, or `none`.
    pub quote: Option<String>,
    /// What comes before a quote within quotes, such as a backslash. By default a quote is doubled.
    pub escape: Option<String>,
    pub blank_rows: Option<BlankRows>,
    /// The name of a workbook's sheet.
    pub sheet: Option<String>,
    /// Where times that stand for an instant are read off the clock. The default is UTC.
    pub timezone: Option<String>,
}

/// What becomes of a row whose fields are all empty.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display, EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum BlankRows {
    Skip,
    /// It is a row of missing values.
    Keep,
}

/// A file that is put in the job's working folder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobFile {
    /// Its name there: one part, with no `/`.
    pub name: String,
    pub source: FileSource,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileSource {
    /// For small files, such as scripts.
    Inline(#[serde(with = "as_base64")] Vec<u8>),
    Store(StorePath),
}

mod as_base64 {
    use base64::{Engine, prelude::BASE64_STANDARD};
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}
