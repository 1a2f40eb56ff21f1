//! The keys of each kind of sink in a `publish` step.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Field, Flaw, List, Literal, Usage, is_template};

/// Leaves room for a partition and a version in PostgreSQL's 63-byte names.
pub(crate) const MAX_NAME: usize = 48;

/// One sink of a `publish` step.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Destination {
    /// Rows by key: embedded, or in Redis or Valkey.
    Kv(KvDestination),
    /// Full-text search: embedded, or in OpenSearch or Elasticsearch.
    Index(IndexDestination),
    /// One file, in the store or in a configured local folder.
    File(FileDestination),
    /// One partition of a catalog table.
    Hive(HiveDestination),
    /// A relation in PostgreSQL.
    Table(TableDestination),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KvDestination {
    pub name: String,
    /// The key's column. Several are joined with `:`.
    pub key: List<String>,
    #[serde(default, rename = "type")]
    pub layout: KvLayout,
    /// The one column to store. The default is the whole row, as JSON.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// The numeric column that orders a `zset`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub score: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub connection: Option<String>,
}

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum KvLayout {
    /// One hash: `HGET NAME KEY`.
    #[default]
    Hash,
    /// One sorted set: `ZSCORE NAME KEY`.
    Zset,
    /// `NAME:VERSION:KEY`, with the live version in `NAME:current`.
    Keys,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct IndexDestination {
    pub name: String,
    /// The column that identifies a document. The default is the row's number.
    #[serde(default, skip_serializing_if = "List::is_empty")]
    pub id: List<String>,
    /// The columns to search. The default is every string column.
    #[serde(default, skip_serializing_if = "List::is_empty")]
    pub text: List<String>,
    /// OpenSearch mappings, laid over those made from the columns.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub mappings: Map<String, Value>,
    /// OpenSearch index settings, such as analyzers and shards.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub settings: Map<String, Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub connection: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileFormat {
    Csv,
    Tsv,
    Jsonl,
    Parquet,
}

impl FileFormat {
    fn with_suffix(suffix: &str) -> Option<Self> {
        use howdah_common::Format;
        let written = [
            (Self::Csv, Format::Csv),
            (Self::Tsv, Format::Tsv),
            (Self::Jsonl, Format::Jsonl),
            (Self::Parquet, Format::Parquet),
        ];
        let found =
            written.into_iter().find(|(_, format)| format.facts().suffixes.contains(&suffix));
        found.map(|(written, _)| written)
    }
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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HiveDestination {
    pub name: String,
    /// `TABLE` or `DATABASE.TABLE`, which must exist and be external.
    pub table: String,
    /// A value for each of the table's partition columns.
    pub partition: IndexMap<String, Literal>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TableDestination {
    /// What readers select from, with `_` for each `-`.
    pub name: String,
    /// The default is the connection's current schema.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schema: Option<String>,
    /// The primary key.
    #[serde(default, skip_serializing_if = "List::is_empty")]
    pub key: List<String>,
    /// More indexes, each on a column or a list of columns.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub indexes: Vec<List<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub connection: Option<String>,
}

impl Destination {
    pub fn kind(&self) -> &'static str {
        self.into()
    }

    /// The name that `howdah result` knows it by.
    pub fn name(&self) -> &str {
        match self {
            Self::Kv(KvDestination { name, .. })
            | Self::Index(IndexDestination { name, .. })
            | Self::File(FileDestination { name, .. })
            | Self::Hive(HiveDestination { name, .. })
            | Self::Table(TableDestination { name, .. }) => name,
        }
    }

    pub fn connection(&self) -> Option<&str> {
        match self {
            Self::Kv(KvDestination { connection, .. })
            | Self::Index(IndexDestination { connection, .. })
            | Self::File(FileDestination { connection, .. })
            | Self::Table(TableDestination { connection, .. }) => connection.as_deref(),
            Self::Hive(_) => None,
        }
    }

    pub(crate) fn fields(&mut self) -> Vec<Field<'_>> {
        match self {
            Self::File(file) => vec![Field::new("path", Usage::Path, &mut file.path)],
            Self::Hive(HiveDestination { table, partition, .. }) => partition
                .iter_mut()
                .map(|(column, value)| {
                    Field::new(format!("partition.{column}"), Usage::Text, &mut value.0)
                })
                .chain([Field::new("table", Usage::Text, table)])
                .collect(),
            Self::Table(TableDestination { schema: Some(schema), .. }) => {
                vec![Field::new("schema", Usage::Text, schema)]
            }
            _ => Vec::new(),
        }
    }

    pub(crate) fn flaws(&self) -> Vec<Flaw> {
        let mut flaws = Vec::new();
        let mut require = |holds: bool, key: &str, message: &str, hint: &str| {
            if !holds {
                flaws.push(Flaw::new(key, message).hint(hint));
            }
        };
        let name = self.name();
        require(
            is_word(name) && name.starts_with(|first: char| first.is_ascii_lowercase()),
            "name",
            &format!("`{name}` cannot name a result"),
            &format!(
                "use up to {MAX_NAME} lower-case letters, digits, `-` and `_`, starting with a letter; for a result a day, add `partition` to the step"
            ),
        );
        match self {
            Self::Kv(kv) => {
                let zset = kv.layout == KvLayout::Zset;
                require(
                    !kv.key.is_empty(),
                    "key",
                    "`key` lists no column",
                    "name the key's column",
                );
                require(
                    !zset || kv.score.is_some(),
                    "type",
                    "a `zset` needs a score",
                    "add `score: COLUMN`",
                );
                require(
                    zset || kv.score.is_none(),
                    "score",
                    "only a `zset` has scores",
                    "add `type: zset`",
                );
                require(
                    !zset || kv.value.is_none(),
                    "value",
                    "a `zset` holds no values",
                    "remove `value`",
                );
            }
            Self::File(file) => {
                let FileDestination { path, .. } = file;
                let format = file.format();
                require(
                    is_template(path) || (path.starts_with('/') && !path.ends_with('/')),
                    "path",
                    &format!("`{path}` is not a file's full path"),
                    "write it as in `/exports/words.csv`",
                );
                require(
                    format.is_some() || path.ends_with('}'),
                    "path",
                    &format!("the suffix of `{path}` names no format"),
                    "end it in .csv, .tsv, .jsonl or .parquet, or add `format`",
                );
                if let Some(format) = format {
                    let delimited = matches!(format, FileFormat::Csv | FileFormat::Tsv);
                    for (key, given) in [
                        ("header", file.header.is_some()),
                        ("null_as", file.null_as.is_some()),
                        ("spreadsheet_safe", file.spreadsheet_safe == Some(true)),
                    ] {
                        require(
                            delimited || !given,
                            key,
                            &format!("`{key}` is only for CSV and TSV"),
                            "remove it",
                        );
                    }
                    let parquet = format == FileFormat::Parquet;
                    let snappy = file.compression == Some(FileCompression::Snappy);
                    require(
                        parquet || !snappy,
                        "compression",
                        "`snappy` is only for Parquet",
                        "use `gzip` or `zstd`",
                    );
                }
            }
            Self::Hive(HiveDestination { table, partition, .. }) => {
                require(
                    is_template(table)
                        || (table.split('.').count() <= 2 && table.split('.').all(is_identifier)),
                    "table",
                    &format!("`{table}` is not a table's name"),
                    "write `TABLE` or `DATABASE.TABLE`",
                );
                require(
                    !partition.is_empty()
                        && partition
                            .iter()
                            .all(|(column, value)| is_identifier(column) && !value.is_empty()),
                    "partition",
                    "`partition` needs a value for each partition column",
                    "write it as in `partition: { day: \"{{ run.date }}\" }`",
                );
            }
            Self::Table(table) => {
                let whole = !table.indexes.iter().any(List::is_empty);
                require(
                    whole,
                    "indexes",
                    "an index lists no column",
                    "write it as in `indexes: [day, [a, b]]`",
                );
            }
            Self::Index(_) => {}
        }
        flaws
    }
}

impl FileDestination {
    /// The format given, or else the one that the suffix names.
    pub fn format(&self) -> Option<FileFormat> {
        let path = self.path.to_ascii_lowercase();
        let bare = path.trim_end_matches(".gz").trim_end_matches(".zst");
        self.format.or_else(|| FileFormat::with_suffix(bare.rsplit('.').next()?))
    }

    pub fn has_header(&self) -> bool {
        self.header.unwrap_or(true)
    }

    pub fn is_plain_text(&self) -> bool {
        self.format() != Some(FileFormat::Parquet) && self.compression() == FileCompression::None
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
}

pub(crate) fn is_word(text: &str) -> bool {
    let fits = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_');
    (1..=MAX_NAME).contains(&text.len()) && text.bytes().all(fits)
}

fn is_identifier(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}
