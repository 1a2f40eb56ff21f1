//! `SHOW` and `DESCRIBE`, in the shapes that Hive gives them.

use howdah_common::{Error, Result};
use howdah_hiveql::{quote_name, quote_text};

use super::{rows::StatementRows, state::ScriptSession};
use crate::{
    catalog::{CatalogEntry, FullName, PartitionSpec, Table, TableColumn, no_partition},
    functions,
    syntax::ast::{Show, TableName},
};

type Line = [Option<String>; 3];

struct ShownColumns {
    stored: Vec<TableColumn>,
    partitioning: Vec<TableColumn>,
}

impl ScriptSession<'_> {
    pub(super) async fn show(&self, show: Show) -> Result<StatementRows> {
        match show {
            Show::Functions => StatementRows::lines("tab_name", functions::names()),
            Show::Databases { pattern } => {
                let names = self.catalog.list_databases().await?;
                StatementRows::lines("database_name", like(names, pattern)?)
            }
            Show::Tables { database, pattern, only_views } => {
                let database = database.as_ref().unwrap_or(&self.database);
                let names = if only_views {
                    self.view_names(database).await?
                } else {
                    self.table_names(database).await?
                };
                StatementRows::lines("tab_name", like(names, pattern)?)
            }
            Show::Partitions(name, spec) => {
                let table = self.table(&name).await?;
                if table.partition_columns.is_empty() {
                    return Err(Error::invalid(format!("`{name}` is not partitioned")));
                }
                StatementRows::lines("partition", table.partitions_like(&spec)?)
            }
            Show::Columns(name) => {
                let ShownColumns { stored, partitioning } = self.columns(&name).await?;
                let names = stored.into_iter().chain(partitioning).map(|column| column.name);
                StatementRows::lines("field", names)
            }
            Show::Properties(name) => {
                let properties = self.table(&name).await?.properties;
                let rows = properties.into_iter().map(|(key, value)| [Some(key), Some(value)]);
                StatementRows::of_text(["prpt_name", "prpt_value"], rows.collect())
            }
            Show::CreateTable(name) => {
                let name = self.full_name(&name);
                let entry = self.entry(&name).await?;
                StatementRows::lines("createtab_stmt", definition(&name, &entry).lines())
            }
            Show::Description { table, partition, formatted } => {
                let lines = self.describe(&table, &partition, formatted).await?;
                StatementRows::of_text(["col_name", "data_type", "comment"], lines)
            }
        }
    }

    async fn view_names(&self, database: &str) -> Result<Vec<String>> {
        let mut views = Vec::new();
        for name in self.catalog.list_tables(database).await? {
            let name = FullName { database: database.into(), name };
            if let Ok(Some(CatalogEntry::View(_))) = self.catalog.find_table(&name).await {
                views.push(name.name);
            }
        }
        Ok(views)
    }

    async fn table_names(&self, database: &str) -> Result<Vec<String>> {
        let mut names = self.catalog.list_tables(database).await?;
        let temporary = self.temporary.keys().filter(|name| name.database == database);
        names.extend(temporary.map(|name| &name.name).chain(self.inputs.keys()).cloned());
        names.sort();
        names.dedup();
        Ok(names)
    }

    async fn columns(&self, name: &TableName) -> Result<ShownColumns> {
        if let Some(scan) = self.input(name) {
            let stored = scan.columns().into_iter().map(TableColumn::from).collect();
            return Ok(ShownColumns { stored, partitioning: Vec::new() });
        }
        Ok(match self.entry(&self.full_name(name)).await? {
            CatalogEntry::Table(table) => ShownColumns {
                stored: table.visible_columns(),
                partitioning: table.partition_columns,
            },
            CatalogEntry::View(view) => {
                ShownColumns { stored: view.columns, partitioning: Vec::new() }
            }
        })
    }

    async fn describe(
        &self,
        name: &TableName,
        spec: &PartitionSpec,
        formatted: bool,
    ) -> Result<Vec<Line>> {
        let ShownColumns { mut stored, partitioning } = self.columns(name).await?;
        if !spec.is_empty() {
            let table = self.table(name).await?;
            stored.truncate(table.width_of(&table.partition_name(spec)?));
        }
        let line = |column: &TableColumn| {
            [column.name.clone(), column.ty.to_string(), column.comment.clone().unwrap_or_default()]
                .map(Some)
        };
        let heading = |text: &str| ["", text].map(|text| [Some(text.to_owned()), None, None]);
        let mut lines: Vec<_> = stored.iter().map(line).collect();
        if !partitioning.is_empty() {
            if !formatted {
                lines.extend(partitioning.iter().map(line));
            }
            lines.extend(heading("# Partition Information"));
            lines.push(["# col_name", "data_type", "comment"].map(|text| Some(text.into())));
            lines.extend(partitioning.iter().map(line));
        }
        if formatted {
            lines.extend(heading("# Detailed Table Information"));
            let name = self.full_name(name);
            let entry = self.entry(&name).await?;
            let details = self.details(&name, &entry, spec)?.into_iter();
            lines.extend(details.map(|(label, value)| [Some(label.into()), Some(value), None]));
            if let CatalogEntry::Table(table) = &entry {
                lines.extend(storage_lines(table));
            }
        }
        Ok(lines)
    }

    fn details(
        &self,
        name: &FullName,
        entry: &CatalogEntry,
        spec: &PartitionSpec,
    ) -> Result<Vec<(&'static str, String)>> {
        let mut details =
            vec![("Database:", name.database.clone()), ("Owner:", entry.owner().into())];
        match entry {
            CatalogEntry::View(view) => details.extend([
                ("Table Type:", "VIRTUAL_VIEW".into()),
                ("Original Query:", view.text.clone()),
            ]),
            CatalogEntry::Table(table) => {
                let mut location = &table.location;
                if !spec.is_empty() {
                    let partition = table.partition_name(spec)?;
                    location =
                        table.partitions.get(&partition).ok_or_else(|| no_partition(&partition))?;
                }
                let kind = if table.external { "EXTERNAL_TABLE" } else { "MANAGED_TABLE" };
                details.extend([
                    ("Location:", self.files.store.uri(location)),
                    ("Table Type:", kind.into()),
                ]);
            }
        }
        Ok(details)
    }
}

/// The table's properties and its format, under Hive's headings and with its escapes.
fn storage_lines(table: &Table) -> Vec<Line> {
    let pair = |(key, value): (&String, &String)| {
        let quoted = quote_text(value);
        [String::new(), key.clone(), quoted[1..quoted.len() - 1].into()].map(Some)
    };
    let heading = |text: &str| [Some(text.into()), None, None];
    let mut lines = vec![heading("Table Parameters:")];
    lines.extend(table.properties.iter().map(pair));
    lines.extend([heading(""), heading("# Storage Information")]);
    let format = table.format.clause().split('\n').map(str::trim).collect::<Vec<_>>().join(" ");
    lines.push([Some("Format:".into()), Some(format), None]);
    lines
}

/// Hive has had both `*` and `%` for any text, and `|` between choices.
fn like(mut names: Vec<String>, pattern: Option<String>) -> Result<Vec<String>> {
    let Some(pattern) = pattern else { return Ok(names) };
    let translated = pattern.to_lowercase().chars().fold(String::new(), |regex, c| match c {
        '*' | '%' => regex + ".*",
        '_' => regex + ".",
        '|' => regex + "|",
        _ => regex + &regex::escape(&c.to_string()),
    });
    let regex = regex::Regex::new(&format!("^(?:{translated})$")).map_err(Error::internal)?;
    names.retain(|name| regex.is_match(name));
    Ok(names)
}

/// A statement that makes the entry again, on either engine.
fn definition(name: &FullName, entry: &CatalogEntry) -> String {
    let name = format!("{}.{}", quote_name(&name.database), quote_name(&name.name));
    let table = match entry {
        CatalogEntry::Table(table) => table,
        CatalogEntry::View(view) => {
            let names: Vec<_> =
                view.columns.iter().map(|column| quote_name(&column.name)).collect();
            return format!("CREATE VIEW {name} ({}) AS {}", names.join(", "), view.text);
        }
    };
    let listed = |items: Vec<String>| format!("(\n  {})", items.join(",\n  "));
    let columns = |columns: &[TableColumn]| {
        let column = |column: &TableColumn| {
            let comment =
                column.comment.as_ref().map(|text| format!(" COMMENT {}", quote_text(text)));
            format!(
                "{} {}{}",
                quote_name(&column.name),
                column.ty.quoted(),
                comment.unwrap_or_default()
            )
        };
        listed(columns.iter().map(column).collect())
    };
    let external = if table.external { "EXTERNAL " } else { "" };
    let mut clauses = vec![format!("CREATE {external}TABLE {name} {}", columns(&table.columns))];
    if !table.partition_columns.is_empty() {
        clauses.push(format!("PARTITIONED BY {}", columns(&table.partition_columns)));
    }
    clauses.extend([
        table.format.clause(),
        format!("LOCATION {}", quote_text(table.location.as_str())),
    ]);
    if !table.properties.is_empty() {
        let pairs =
            table.properties.iter().map(|(k, v)| format!("{}={}", quote_text(k), quote_text(v)));
        clauses.push(format!("TBLPROPERTIES {}", listed(pairs.collect())));
    }
    clauses.join("\n")
}
