//! What the catalog knows of a table or a view.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use howdah_common::{Error, Result, StorePath};
use serde::{Deserialize, Serialize};

use super::{
    column::{TableColumn, typed},
    partition::{self, PartitionSpec, Partitions},
    refusals::{no_partition, partition_exists},
};
use crate::{
    error::unsupported,
    limits::check_columns,
    storage::{StoredLayout, TableFormat},
    types::Type,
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
pub enum CatalogEntry {
    Table(Table),
    View(View),
}

impl CatalogEntry {
    pub fn owner(&self) -> &str {
        match self {
            Self::Table(Table { owner, .. }) | Self::View(View { owner, .. }) => owner,
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct View {
    pub owner: String,
    pub columns: Vec<TableColumn>,
    pub text: String,
    /// The database that was current, and what the query called its columns, when it was made.
    pub database: String,
    pub selected: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Table {
    pub owner: String,
    pub external: bool,
    pub columns: Vec<TableColumn>,
    pub partition_columns: Vec<TableColumn>,
    pub format: TableFormat,
    pub location: StorePath,
    pub properties: BTreeMap<String, String>,
    /// By their names, such as `year=2024/month=1`.
    pub partitions: Partitions,
    /// How many of the columns a partition has, if it is from before some were added without
    /// `CASCADE`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub widths: BTreeMap<String, usize>,
}

/// A change of a table's definition, which moves no files.
pub enum TableChange {
    /// Only with `cascade` do the partitions that exist gain them.
    AddColumns {
        columns: Vec<TableColumn>,
        cascade: bool,
    },
    /// Gives an old partition columns that the table has gained since.
    AddColumnsToPartition {
        partition: String,
        columns: Vec<TableColumn>,
    },
    SetOwner(String),
    /// Those that are not named stay. `EXTERNAL` sets the table's kind, as in Hive.
    SetProperties(BTreeMap<String, String>),
    SetLocation(StorePath),
    SetPartitionLocation {
        partition: String,
        location: StorePath,
    },
}

/// What to do if something of a new name is there already.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum IfNameTaken {
    Refuse,
    Keep,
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
        self.layout()?;
        Ok(())
    }

    /// The stored columns as queries see them.
    pub fn visible_columns(&self) -> Vec<TableColumn> {
        let mut columns = self.columns.clone();
        if self.format.has_only_strings() {
            columns.iter_mut().for_each(|column| column.ty = Type::String);
        }
        columns
    }

    /// With what its properties set.
    pub fn effective_format(&self) -> TableFormat {
        match self.properties.get(NULL_FORMAT) {
            Some(null) => self.format.with_null_text(null),
            None => self.format.clone(),
        }
    }

    pub fn layout(&self) -> Result<StoredLayout> {
        let mut layout = StoredLayout::new(self.effective_format(), typed(&self.visible_columns()));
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

    pub fn alter(&mut self, change: TableChange) -> Result<()> {
        match change {
            TableChange::AddColumns { columns, cascade } => self.add_columns(columns, cascade)?,
            TableChange::AddColumnsToPartition { partition, columns } => {
                self.widen(partition, &columns)?;
            }
            TableChange::SetOwner(owner) => self.owner = owner,
            TableChange::SetProperties(properties) => self.set_properties(properties)?,
            TableChange::SetLocation(location) => self.location = location,
            TableChange::SetPartitionLocation { partition, location } => {
                let folder = self.partitions.get_mut(&partition);
                *folder.ok_or_else(|| no_partition(&partition))? = location;
            }
        }
        Ok(())
    }

    fn set_properties(&mut self, mut properties: BTreeMap<String, String>) -> Result<()> {
        if let Some(external) = properties.remove("EXTERNAL") {
            self.external = external.eq_ignore_ascii_case("true");
        }
        self.properties.extend(properties);
        self.check()
    }

    fn add_columns(&mut self, columns: Vec<TableColumn>, cascade: bool) -> Result<()> {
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

    fn widen(&mut self, partition: String, columns: &[TableColumn]) -> Result<()> {
        if !self.partitions.contains_key(&partition) {
            return Err(no_partition(&partition));
        }
        let width = self.width_of(&partition);
        if !typed(&self.columns[width..]).starts_with(&typed(columns)) {
            return Err(unsupported("adding to a partition other columns than its table's next"));
        }
        self.widths.insert(partition, width + columns.len());
        Ok(())
    }

    pub fn add_partitions(
        &mut self,
        partitions: impl IntoIterator<Item = (String, StorePath)>,
        if_exists: IfNameTaken,
    ) -> Result<()> {
        for (partition, folder) in partitions {
            if if_exists == IfNameTaken::Refuse && self.partitions.contains_key(&partition) {
                return Err(partition_exists(&partition));
            }
            self.partitions.entry(partition).or_insert(folder);
        }
        Ok(())
    }

    pub fn drop_partitions(&mut self, dropped: &BTreeSet<String>) {
        self.partitions.retain(|partition, _| !dropped.contains(partition));
        self.widths.retain(|partition, _| !dropped.contains(partition));
    }

    pub fn repair_partitions(&mut self, found: Partitions, gone: &BTreeSet<String>) -> Result<()> {
        self.drop_partitions(gone);
        self.add_partitions(found, IfNameTaken::Keep)
    }

    pub fn partition_column(&self, name: &str) -> Result<(usize, &TableColumn)> {
        let found =
            self.partition_columns.iter().enumerate().find(|(_, column)| column.name == name);
        found.ok_or_else(|| {
            self.partitioning_error(&format!("the table is not partitioned by `{name}`"))
        })
    }

    fn partitioning_error(&self, message: &str) -> Error {
        let names: Vec<_> =
            self.partition_columns.iter().map(|column| column.name.as_str()).collect();
        Error::invalid(message).hint(match names.join(", ") {
            names if names.is_empty() => "it has no partitions, so leave PARTITION out".into(),
            names => format!("it is partitioned by ({names})"),
        })
    }

    /// The level that `spec` gives each partition column, if it gives one.
    pub fn levels(&self, spec: &PartitionSpec) -> Result<Vec<Option<String>>> {
        let mut levels = vec![None; self.partition_columns.len()];
        for (name, text) in spec {
            let (at, column) = self.partition_column(name)?;
            let value = text.as_ref().map(|text| partition::parse(column, text)).transpose()?;
            levels[at] = value.map(|value| partition::level(column, &value));
        }
        Ok(levels)
    }

    /// The name of the one partition that `spec` gives in full. Empty for an unpartitioned table.
    pub fn partition_name(&self, spec: &PartitionSpec) -> Result<String> {
        let levels: Option<Vec<_>> = self.levels(spec)?.into_iter().collect();
        let levels = levels
            .ok_or_else(|| self.partitioning_error("PARTITION needs a value for every column"))?;
        Ok(levels.join("/"))
    }

    /// The names of the partitions that have the values in `spec`.
    pub fn partitions_like(&self, spec: &PartitionSpec) -> Result<Vec<String>> {
        let levels = self.levels(spec)?;
        let fits = |name: &&String| {
            name.split('/').zip(&levels).all(|(own, level)| level.as_ref().is_none_or(|l| l == own))
        };
        Ok(self.partitions.keys().filter(fits).cloned().collect())
    }

    /// Where the rows of a partition are, or would go. The empty name is the table's own.
    pub fn folder_of(&self, name: &str) -> Result<StorePath> {
        self.partitions
            .get(name)
            .map_or_else(|| self.location.join(name), |folder| Ok(folder.clone()))
    }
}
