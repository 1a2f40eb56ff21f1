//! What the catalog knows of a table or a view.

use std::{
    collections::{BTreeMap, HashSet},
    ops::Range,
};

use howdah_common::{Error, Result, StorePath};
use serde::{Deserialize, Serialize};

use super::partition;
use crate::{
    error::unsupported,
    limits::check_columns,
    scan::Scan,
    storage::{FileFormat, Files, Layout, batch},
    types::{Columns, Type, schema_of},
    value::{Builder, cast},
};

const HEADER_LINES: &str = "skip.header.line.count";
const NULL_FORMAT: &str = "serialization.null.format";
const PURGE: &str = "external.table.purge";
/// The starts of properties that change how Hive reads a table, in ways that this engine does not.
const FOREIGN_PROPERTIES: &[&str] = &[
    "skip.footer.",
    "serialization.",
    "field.delim",
    "timestamp.formats",
    "parquet.column.index.",
    "orc.force.positional.",
    "textinputformat.",
    "table_type",
    "storage_handler",
    "external",
    "separatorchar",
    "quotechar",
    "escapechar",
    "escape.delim",
    "collection.delim",
    "mapkey.delim",
];

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Table(Table),
    View(View),
}

impl Entry {
    pub fn owner(&self) -> &str {
        match self {
            Self::Table(Table { owner, .. }) | Self::View(View { owner, .. }) => owner,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: Type,
    pub comment: Option<String>,
}

impl From<(String, Type)> for Column {
    fn from((name, ty): (String, Type)) -> Self {
        Self { name, ty, comment: None }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct View {
    pub owner: String,
    pub columns: Vec<Column>,
    pub text: String,
    /// The database that was current, and what the query called its columns, when it was made.
    pub database: String,
    pub selected: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Table {
    pub owner: String,
    pub external: bool,
    pub columns: Vec<Column>,
    pub partition_columns: Vec<Column>,
    pub format: FileFormat,
    pub location: StorePath,
    pub properties: BTreeMap<String, String>,
    /// By their names, such as `year=2024/month=1`.
    pub partitions: BTreeMap<String, StorePath>,
    /// How many of the columns a partition has, if it is from before some were added without
    /// `CASCADE`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub widths: BTreeMap<String, usize>,
}

/// Some of a table's rows.
pub struct Part {
    pub scan: Scan,
    /// The columns that their partitions do not have, whatever the files hold.
    pub lacked: Range<usize>,
}

impl Table {
    /// Whether dropping it deletes its files.
    pub fn owns_files(&self) -> bool {
        !self.external || self.properties.get(PURGE).is_some_and(|v| v.eq_ignore_ascii_case("true"))
    }

    /// Its own, and each partition's.
    pub fn folders(&self) -> impl Iterator<Item = &StorePath> {
        std::iter::once(&self.location).chain(self.partitions.values())
    }

    pub fn check(&self) -> Result<()> {
        let columns = self.columns.iter().chain(&self.partition_columns);
        check_columns(columns.clone().map(|column| (column.name.as_str(), &column.ty)))?;
        let mut names = HashSet::new();
        if let Some(name) = columns.map(|column| &column.name).find(|name| !names.insert(*name)) {
            return Err(Error::invalid(format!("the table would have two columns named `{name}`")));
        }
        if let Some(column) = self.partition_columns.iter().find(|column| column.ty.is_nested()) {
            return Err(Error::invalid(format!("a table cannot be partitioned by {}", column.ty)));
        }
        for (key, value) in &self.properties {
            let lower = key.to_lowercase();
            let is_foreign = match lower.as_str() {
                "transactional" => value.eq_ignore_ascii_case("true"),
                NULL_FORMAT | PURGE => false,
                _ => FOREIGN_PROPERTIES.iter().any(|start| lower.starts_with(start)),
            };
            if is_foreign {
                return Err(unsupported(format!("the table property `{key}`")));
            }
        }
        self.layout().map(drop)
    }

    /// The stored columns as queries see them.
    pub fn visible_columns(&self) -> Vec<Column> {
        let is_quoted = self.format.has_only_strings();
        let seen = |column: &Column| match is_quoted {
            true => Column { ty: Type::String, ..column.clone() },
            false => column.clone(),
        };
        self.columns.iter().map(seen).collect()
    }

    /// With what its properties set.
    pub fn effective_format(&self) -> FileFormat {
        match self.properties.get(NULL_FORMAT) {
            Some(null) => self.format.with_null_text(null),
            None => self.format.clone(),
        }
    }

    pub fn layout(&self) -> Result<Layout> {
        let mut layout = Layout::new(self.effective_format(), typed(&self.visible_columns()));
        if let Some(count) = self.properties.get(HEADER_LINES) {
            let bad =
                |_| Error::invalid(format!("`{HEADER_LINES}` is `{count}`, and not a number"));
            layout.header_lines = count.trim().parse::<u16>().map_err(bad)?.into();
        }
        if layout.header_lines > 0 && !self.format.is_text() {
            return Err(unsupported(format!("`{HEADER_LINES}` on a table that is not text")));
        }
        Ok(layout)
    }

    pub fn add_columns(&mut self, columns: Vec<Column>, cascade: bool) -> Result<()> {
        if cascade {
            self.widths.clear();
        } else {
            for partition in self.partitions.keys() {
                self.widths.entry(partition.clone()).or_insert(self.columns.len());
            }
        }
        self.columns.extend(columns);
        self.check()
    }

    /// How many of the table's columns the partition has.
    pub fn width_of(&self, partition: &str) -> usize {
        self.widths.get(partition).copied().unwrap_or(self.columns.len())
    }

    /// Gives an old partition the columns that the table has gained since.
    pub fn widen(&mut self, partition: String, columns: &[Column]) -> Result<()> {
        let width = self.width_of(&partition);
        if !typed(&self.columns[width..]).starts_with(&typed(columns)) {
            return Err(unsupported("adding to a partition other columns than its table's next"));
        }
        self.widths.insert(partition, width + columns.len());
        Ok(())
    }

    pub fn remove_partitions(&mut self, is_removed: impl Fn(&String) -> bool) {
        self.partitions.retain(|partition, _| !is_removed(partition));
        self.widths.retain(|partition, _| !is_removed(partition));
    }

    /// A scan for each count of columns that its partitions have, and at least one.
    pub fn scans(&self, files: &Files) -> Result<Vec<Part>> {
        let all = self.columns.len();
        let mut by_width = BTreeMap::from([(all, Vec::new())]);
        for partition in &self.partitions {
            by_width.entry(self.width_of(partition.0)).or_default().push(partition);
        }
        let part = |(width, partitions): (usize, Vec<_>)| {
            Ok(Part { scan: self.scan(files, &partitions)?, lacked: width..all })
        };
        by_width.into_iter().map(part).collect()
    }

    fn scan(&self, files: &Files, partitions: &[(&String, &StorePath)]) -> Result<Scan> {
        let scan = Scan::unpartitioned(files, self.layout()?, self.location.clone())?;
        if self.partition_columns.is_empty() {
            return Ok(scan);
        }
        let (columns, count) = (typed(&self.partition_columns), partitions.len());
        let mut builders: Vec<_> = columns.iter().map(|(_, ty)| Builder::new(ty, count)).collect();
        for (name, _) in partitions {
            for ((builder, (_, ty)), text) in
                builders.iter_mut().zip(&columns).zip(partition::values(name))
            {
                // Hive shows the default partition's name in a string column.
                let is_null = text == partition::DEFAULT && ty.plain() != Type::String;
                builder.push(&cast((!is_null).then_some(text).into(), ty)?);
            }
        }
        let arrays =
            builders.into_iter().zip(&columns).map(|(builder, (_, ty))| builder.finish(ty));
        let arrays = arrays.collect::<Result<_>>()?;
        Ok(Scan {
            partition_values: batch(&schema_of(&columns, Type::arrow), arrays, count)?,
            partition_columns: columns,
            folders: partitions.iter().map(|(_, folder)| (*folder).clone()).collect(),
            ..scan
        })
    }
}

fn typed(columns: &[Column]) -> Columns {
    columns.iter().map(|column| (column.name.clone(), column.ty.in_lower_case())).collect()
}
