//! How rows are written as one file, and the messages of the gateway's `/exports` route.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Dataset, Error, Format};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileFormat {
    Csv,
    Tsv,
    Jsonl,
    Parquet,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileCompression {
    None,
    Gzip,
    Zstd,
    /// Only inside Parquet.
    Snappy,
}

impl FileFormat {
    pub fn with_suffix(suffix: &str) -> Option<Self> {
        let all = [Self::Csv, Self::Tsv, Self::Jsonl, Self::Parquet];
        all.into_iter().find(|format| format.as_read().facts().suffixes.contains(&suffix))
    }

    fn as_read(self) -> Format {
        match self {
            Self::Csv => Format::Csv,
            Self::Tsv => Format::Tsv,
            Self::Jsonl => Format::Jsonl,
            Self::Parquet => Format::Parquet,
        }
    }

    pub fn is_text(self) -> bool {
        match self {
            Self::Csv | Self::Tsv | Self::Jsonl => true,
            Self::Parquet => false,
        }
    }

    pub fn is_delimited(self) -> bool {
        match self {
            Self::Csv | Self::Tsv => true,
            Self::Jsonl | Self::Parquet => false,
        }
    }
}

/// What CSV and TSV do with text that a spreadsheet would run as a formula.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Formulas {
    #[default]
    Refuse,
    /// Puts `'` before it, quotes all text, and starts the file with a byte-order mark.
    Escape,
    Keep,
}

/// All that decides a file's bytes. The last three apply only to CSV and TSV.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FileEncoding {
    pub format: FileFormat,
    pub compression: FileCompression,
    #[serde(default = "has_header_by_default")]
    pub header: bool,
    #[serde(default)]
    pub null_as: String,
    #[serde(default)]
    pub formulas: Formulas,
}

fn has_header_by_default() -> bool {
    true
}

/// The body of `PUT /exports/PATH`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExportRequest {
    pub data: Dataset,
    pub encoding: FileEncoding,
}

/// One line of the answer. The last line is `Done` or `Failed`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExportEvent {
    Progress { rows: u64 },
    Done { rows: u64 },
    Failed(Error),
}
