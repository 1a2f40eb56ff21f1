//! The `upload` step.

use howdah_common::{BlankRows, Format, ImportOptions};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Columns, Field, InnerStepKeys, KeyProblem, KindFacts, List, Literal, StepKind, Task, Usage,
    shorthand::{or_string, string_or_map},
};

/// Puts local files in the store.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(remote = "Self", deny_unknown_fields)]
#[schemars(transform = or_string)]
#[schemars(extend("x-first" = ["from", "format"], "x-main" = "from"))]
pub struct Upload {
    /// A file, a folder, or a pattern such as `logs/*.csv`.
    pub from: String,
    /// The default goes by the files' first bytes and suffix.
    pub format: Option<Format>,
    /// Types for the columns, and their names too if the files have no header.
    #[serde(default)]
    pub columns: Columns,
    pub delimiter: Option<String>,
    /// Whether the first row names the columns.
    pub header: Option<bool>,
    /// Lines above the header.
    pub skip_lines: Option<u32>,
    /// The spellings of a missing value.
    pub nulls: Option<List<String>>,
    /// A `strftime` pattern, for dates such as 03/04/2024.
    pub date_format: Option<String>,
    /// The decimal mark: `.` or `,`.
    pub decimal: Option<String>,
    /// Such as `windows-1252`. The default is UTF-8.
    pub encoding: Option<String>,
    /// The quote character, or `none`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quote: Option<String>,
    /// What comes before a quote within quotes, such as a backslash. By default a quote is doubled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub escape: Option<String>,
    /// What becomes of a row whose fields are all empty.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blank_rows: Option<BlankRows>,
    /// The name of a workbook's sheet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sheet: Option<Literal>,
    /// Where times that stand for an instant are read off the clock. The default is UTC.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timezone: Option<String>,
    /// The same as the step's `output`.
    pub output: Option<String>,
}

string_or_map!(Upload, "a local path, or a map with `from`", |from| Upload {
    from,
    ..Default::default()
});

impl Upload {
    /// The parameter that `from` starts with, which is then itself a local path.
    pub fn leading_param(&self) -> Option<String> {
        let (first, _) = self.from.strip_prefix("{{")?.split_once("}}")?;
        first.trim().strip_prefix("params.").map(Into::into)
    }

    pub fn import_options(&self) -> ImportOptions {
        ImportOptions {
            delimiter: self.delimiter.clone(),
            header: self.header,
            skip_lines: self.skip_lines,
            nulls: self.nulls.as_ref().map(|nulls| nulls.to_vec()),
            date_format: self.date_format.clone(),
            decimal: self.decimal.clone(),
            encoding: self.encoding.clone(),
            quote: self.quote.clone(),
            escape: self.escape.clone(),
            blank_rows: self.blank_rows,
            sheet: self.sheet.as_ref().map(|sheet| sheet.0.clone()),
            timezone: self.timezone.clone(),
        }
    }
}

impl StepKind for Upload {
    fn about() -> KindFacts {
        KindFacts { summary: "Put local files in the store", leaves_result: true, data_key: None }
    }

    fn task(&self) -> Task<'_> {
        Task::Upload
    }

    fn take_step_keys(&mut self) -> InnerStepKeys {
        InnerStepKeys { output: self.output.take(), env: IndexMap::new() }
    }

    fn fields(&mut self) -> Vec<Field<'_>> {
        vec![Field::new("from", Usage::LocalPattern, &mut self.from)]
    }

    fn problems(&self) -> Vec<KeyProblem> {
        let mut problems = Vec::new();
        if self.from.trim().is_empty() {
            problems.push(KeyProblem::new("from", "`from` is empty").hint("name a local file"));
        }
        problems.extend(self.columns.parse().err());
        problems
    }
}
