//! Imports of users' files.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use super::kind::{JobKind, LineInputs, RunsOn, SideEffects};
use crate::{Column, Format, StorePath};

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

impl JobKind for ImportJob {
    fn runs_on(&self) -> RunsOn {
        RunsOn::Gateway
    }

    fn uses_store(&self) -> bool {
        true
    }

    fn named_output(&self) -> Option<&StorePath> {
        self.output.as_ref()
    }

    fn side_effects(&self) -> SideEffects<'_> {
        SideEffects::None
    }

    fn line_inputs(&mut self) -> Option<LineInputs<'_>> {
        None
    }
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
