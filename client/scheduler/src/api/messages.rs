//! The queries, bodies and replies that only the API has. Others belong to `actions` and `views`.

use std::{borrow::Cow, collections::BTreeMap, num::NonZeroU32};

use howdah_client::RowPage;
use howdah_common::{Caller, Column, FileStatus, JobState, JobStatus, StorePath};
use howdah_pipeline::Params;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, value::RawValue};

use crate::{RunSummary, Time};

/// The caller, and what a command needs to know before it starts a run.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Me {
    #[serde(flatten)]
    pub caller: Caller,
    pub version: String,
    pub vars: Params,
    pub pools: BTreeMap<String, NonZeroU32>,
    /// Where to put local files for a run.
    pub upload_folder: StorePath,
}

#[derive(Deserialize, JsonSchema)]
pub struct EventQuery {
    pub pipeline: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct FolderQuery {
    pub path: StorePath,
    /// Lists the names that follow this one.
    pub cursor: Option<String>,
    pub limit: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
pub struct FileQuery {
    pub path: StorePath,
}

#[derive(Deserialize, JsonSchema)]
pub struct UploadQuery {
    pub path: StorePath,
    #[serde(default)]
    pub overwrite: bool,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Entry")]
pub struct ListedFile {
    path: StorePath,
    is_folder: bool,
    length: u64,
    modified: Time,
    owner: String,
    /// The mode bits.
    permission: u16,
}

impl From<FileStatus> for ListedFile {
    fn from(status: FileStatus) -> Self {
        let is_folder = status.is_folder();
        let FileStatus { path, length, modified, owner, permission, .. } = status;
        Self { path, is_folder, length, modified: modified.into(), owner, permission }
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case", tag = "kind")]
#[schemars(rename = "Preview")]
pub enum FilePreview {
    /// Of Parquet or ORC.
    Rows(PreviewRows),
    Text {
        text: String,
        has_more: bool,
    },
    Binary,
}

#[derive(Deserialize, JsonSchema)]
pub struct JobListQuery {
    pub state: Option<JobState>,
    pub cursor: Option<String>,
    pub limit: Option<u32>,
}

/// One page of a list.
// Clients that were generated from a released document know it by this name.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "PageOfAnyValue")]
pub struct JobPage {
    pub items: Vec<JobStatus>,
    /// Pass it as `cursor` for the next page. The last page has none.
    pub next: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Counts {
    pub pipelines: i64,
    /// Pipelines whose latest slot to have failed or wholly succeeded has failed.
    pub failing: i64,
    /// Runs with a step at work.
    pub running: i64,
    /// Runs that have not ended, and have no step at work.
    pub waiting: i64,
    /// Runs that are past their deadline, and have not ended.
    pub late: i64,
}

#[derive(Serialize, JsonSchema)]
pub struct GridColumn {
    #[serde(flatten)]
    pub run: RunSummary,
    /// Each step's state, by its name. A step that nothing has happened to may be missing.
    pub steps: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct InPartition {
    /// The default is all of them.
    pub partition: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct KeyQuery {
    pub key: String,
    /// The default is the one with the latest slot.
    pub partition: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SearchQuery {
    /// Words and "quoted phrases", all of which must be found.
    pub q: String,
    /// 10 unless given, and at most 1,000.
    pub limit: Option<u32>,
    /// The default is the one with the latest slot.
    pub partition: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Transfer {
    pub pipeline: String,
}

/// A JSON object, kept as text so that long numbers keep their digits.
#[derive(Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ResultRow(Box<RawValue>);

impl ResultRow {
    pub(super) fn new(json: String) -> serde_json::Result<Self> {
        RawValue::from_string(json).map(Self)
    }

    pub fn json(&self) -> &str {
        self.0.get()
    }
}

impl JsonSchema for ResultRow {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "ResultRow".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Map::<String, Value>::json_schema(generator)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "RunWait")]
pub struct RunWaitQuery {
    /// Waits up to this long, 30 s at most, for the run to end.
    pub wait_ms: Option<u32>,
    /// Also stops waiting once the run has any revision but this.
    pub revision: Option<i64>,
}

#[derive(Deserialize, JsonSchema)]
pub struct OfAttempt {
    /// The default is the latest.
    pub attempt: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
pub struct RowQuery {
    pub offset: Option<u64>,
    pub limit: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Rows")]
pub struct PreviewRows {
    columns: Vec<Column>,
    /// Values as Hive prints them.
    rows: Vec<Vec<Option<String>>>,
    has_more: bool,
}

impl From<RowPage> for PreviewRows {
    fn from(page: RowPage) -> Self {
        Self { columns: page.columns, rows: page.rows, has_more: page.has_more }
    }
}
