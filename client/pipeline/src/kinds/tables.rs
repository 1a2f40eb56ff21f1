//! The keys of `upload` and `sql` steps.

use howdah_common::{BlankRows, Column, ColumnType, Format, ImportOptions};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Field, Flaw, Kind, List, Literal, Usage,
    yaml::{or_string, string_or_map},
};

/// Column names with their Hive types, in order.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Columns(pub IndexMap<String, String>);

impl Columns {
    pub fn parse(&self) -> Result<Vec<Column>, Flaw> {
        let column = |(name, text): (&String, &String)| match text.parse::<ColumnType>() {
            Ok(column_type) => Ok(Column::new(name, column_type)),
            Err(error) => Err(Flaw::from_error(format!("columns.{name}"), error)),
        };
        self.0.iter().map(column).collect()
    }
}

/// Puts local files in the store.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(remote = "Self", deny_unknown_fields)]
#[schemars(transform = or_string)]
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

impl Kind for Upload {
    fn fields(&mut self) -> Vec<Field<'_>> {
        vec![Field::new("from", Usage::LocalPattern, &mut self.from)]
    }

    fn flaws(&self) -> Vec<Flaw> {
        let empty = self.from.trim().is_empty();
        let empty = empty.then(|| Flaw::new("from", "`from` is empty").hint("name a local file"));
        empty.into_iter().chain(self.columns.parse().err()).collect()
    }
}

/// Runs HiveQL. Earlier steps' results are tables of their names.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(remote = "Self", default, deny_unknown_fields)]
#[schemars(transform = or_string)]
pub struct Sql {
    /// One or more statements. The last one's rows are the result.
    pub query: Option<String>,
    /// A local file that holds the statements.
    pub file: Option<String>,
    /// Values for `${hivevar:NAME}`.
    pub vars: IndexMap<String, Literal>,
    /// The same as the step's `output`.
    pub output: Option<String>,
}

string_or_map!(Sql, "SQL, or a map with `query` or `file`", |query| Sql {
    query: Some(query),
    ..Default::default()
});

impl Kind for Sql {
    fn fields(&mut self) -> Vec<Field<'_>> {
        let mut fields = Field::map("vars", &mut self.vars);
        // They come first, since the query is judged with them pasted in.
        fields.iter_mut().for_each(|field| field.usage = Usage::SqlVariable);
        fields.extend(Field::optional("query", Usage::Sql, &mut self.query));
        fields
    }

    fn flaws(&self) -> Vec<Flaw> {
        let missing =
            self.file.is_none() && self.query.as_ref().is_none_or(|q| q.trim().is_empty());
        let flaw = || Flaw::new("", "there is no SQL to run").hint("give `query` or `file`");
        missing.then(flaw).into_iter().collect()
    }
}
