//! The keys of a `file` sink.

use howdah_common::export::{FileCompression, FileEncoding, FileFormat, Formulas};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::kind::{DestinationKind, Placement, ReadAccess};
use crate::{Field, KeyProblem, Usage, is_template};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-first" = ["name", "path"]))]
pub struct FileDestination {
    pub name: String,
    pub path: String,
    /// The default comes from the path's suffix.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format: Option<FileFormat>,
    /// The default comes from the path's suffix; for Parquet it is `snappy`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compression: Option<FileCompression>,
    /// Whether CSV and TSV start with the columns' names. They do by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub header: Option<bool>,
    /// What CSV and TSV write for NULL. The default is an empty field without quotes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub null_as: Option<String>,
    /// What CSV and TSV do with text that a spreadsheet would run as a formula: `true` puts `'`
    /// before it, and `false` writes it as it is. With neither, such text fails the publish.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spreadsheet_safe: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub connection: Option<String>,
}

impl DestinationKind for FileDestination {
    fn name(&self) -> &str {
        &self.name
    }

    fn connection(&self) -> Option<&str> {
        self.connection.as_deref()
    }

    fn fields(&mut self) -> Vec<Field<'_>> {
        vec![
            Field::new("name", Usage::ResultName, &mut self.name),
            Field::new("path", Usage::Path, &mut self.path),
        ]
    }

    fn problems(&self) -> Vec<KeyProblem> {
        let mut problems = Vec::new();
        let path = &self.path;
        let is_full_path = path.starts_with('/') && !path.ends_with('/');
        if !is_full_path && !is_template(path) {
            let message = format!("`{path}` is not a file's full path");
            problems
                .push(KeyProblem::new("path", message).hint("write it as in `/exports/words.csv`"));
        }
        if let Some(format) = self.format() {
            problems.extend(self.keys_unfit_for(format));
        } else if !path.ends_with('}') {
            let message = format!("the suffix of `{path}` names no format");
            let hint = "end it in .csv, .tsv, .jsonl or .parquet, or add `format`";
            problems.push(KeyProblem::new("path", message).hint(hint));
        }
        problems
    }

    fn placement(&self) -> Placement<'_> {
        Placement::AtPath(&self.path)
    }

    fn namespace(&self) -> Option<&str> {
        None
    }

    fn read_access(&self) -> ReadAccess<'_> {
        let is_plain_text = self.format().is_none_or(FileFormat::is_text)
            && self.compression() == FileCompression::None;
        ReadAccess::AsFile { path: &self.path, is_plain_text }
    }
}

impl FileDestination {
    /// The format given, or else the one that the suffix names.
    pub fn format(&self) -> Option<FileFormat> {
        let path = self.path.to_ascii_lowercase();
        let bare = path.trim_end_matches(".gz").trim_end_matches(".zst");
        let suffix = bare.rsplit('.').next().unwrap_or_default();
        self.format.or_else(|| FileFormat::with_suffix(suffix))
    }

    /// The compression given, or else the one that the suffix or the format implies.
    pub fn compression(&self) -> FileCompression {
        self.compression.unwrap_or(match self.path.to_ascii_lowercase().rsplit('.').next() {
            Some("gz") => FileCompression::Gzip,
            Some("zst") => FileCompression::Zstd,
            _ if self.format() == Some(FileFormat::Parquet) => FileCompression::Snappy,
            _ => FileCompression::None,
        })
    }

    /// `None` if neither `format` nor the suffix names a format.
    pub fn encoding(&self) -> Option<FileEncoding> {
        Some(FileEncoding {
            format: self.format()?,
            compression: self.compression(),
            header: self.header.unwrap_or(true),
            null_as: self.null_as.clone().unwrap_or_default(),
            formulas: match self.spreadsheet_safe {
                None => Formulas::Refuse,
                Some(true) => Formulas::Escape,
                Some(false) => Formulas::Keep,
            },
        })
    }

    fn keys_unfit_for(&self, format: FileFormat) -> Vec<KeyProblem> {
        let mut problems = Vec::new();
        for (key, is_given) in [
            ("header", self.header.is_some()),
            ("null_as", self.null_as.is_some()),
            ("spreadsheet_safe", self.spreadsheet_safe == Some(true)),
        ] {
            if is_given && !format.is_delimited() {
                let message = format!("`{key}` is only for CSV and TSV");
                problems.push(KeyProblem::new(key, message).hint("remove it"));
            }
        }
        if format.is_text() && self.compression == Some(FileCompression::Snappy) {
            let message = "`snappy` is only for Parquet";
            problems.push(KeyProblem::new("compression", message).hint("use `gzip` or `zstd`"));
        }
        problems
    }
}
