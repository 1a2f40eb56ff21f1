//! `SHOW` and `DESCRIBE`, in the shapes that Hive gives them.

use futures::{StreamExt, stream};
use howdah_common::{Error, Result};
use howdah_hiveql::{quote_name, quote_text};

use super::{Rows, Session, alter::no_partition};
use crate::{
    catalog::{Column, Entry, FullName, Table},
    functions,
    storage::batch,
    syntax::ast::{PartitionSpec, Show, TableName},
    types::{Columns, Type, schema_of},
    value::Builder,
};

type Line = [Option<String>; 3];

pub fn lines(column: &str, lines: impl IntoIterator<Item = impl Into<String>>) -> Result<Rows> {
    table_of([column], lines.into_iter().map(|line| [Some(line.into())]).collect())
}

fn table_of<const N: usize>(names: [&str; N], rows: Vec<[Option<String>; N]>) -> Result<Rows> {
    let columns: Columns = names.iter().map(|name| (name.to_string(), Type::String)).collect();
    let array = |at: usize| {
        let mut builder = Builder::new(&Type::String, rows.len());
        rows.iter().for_each(|row| builder.push(&row[at].as_deref().into()));
        builder.finish(&Type::String)
    };
    let arrays = (0..N).map(array).collect::<Result<_>>()?;
    let rows = batch(&schema_of(&columns, Type::arrow), arrays, rows.len());
    Ok(Rows { columns, batches: stream::iter([rows]).boxed() })
}

impl Session<'_> {
    pub(super) fn show(&self, show: Show) -> Result<Rows> {
        match show {
            Show::Functions => lines("tab_name", functions::names()),
            Show::Databases { pattern } => {
                lines("database_name", like(self.catalog.databases()?, pattern)?)
            }
            Show::Tables { database, pattern, only_views } => {
                let database = database.unwrap_or_else(|| self.database.clone());
                lines("tab_name", like(self.table_names(database, only_views)?, pattern)?)
            }
            Show::Partitions(name, spec) => match self.table(&name)? {
                table if table.partition_columns.is_empty() => {
                    Err(Error::invalid(format!("`{name}` is not partitioned")))
                }
                table => lines("partition", table.partitions_like(&spec)?),
            },
            Show::Columns(name) => {
                lines("field", self.columns(&name)?.concat().into_iter().map(|c| c.name))
            }
            Show::Properties(name) => {
                let properties = self.table(&name)?.properties.into_iter();
                table_of(
                    ["prpt_name", "prpt_value"],
                    properties.map(|(k, v)| [Some(k), Some(v)]).collect(),
                )
            }
            Show::CreateTable(name) => {
                let name = self.full_name(&name);
                lines("createtab_stmt", definition(&name, &self.entry(&name)?).lines())
            }
            Show::Description { table, partition, formatted } => table_of(
                ["col_name", "data_type", "comment"],
                self.describe(&table, &partition, formatted)?,
            ),
        }
    }

    fn table_names(&self, database: String, only_views: bool) -> Result<Vec<String>> {
        let mut names = self.catalog.entries(&database)?;
        if only_views {
            let full = |name: &String| FullName { database: database.clone(), name: name.clone() };
            names.retain(|name| matches!(self.catalog.find(&full(name)), Ok(Some(Entry::View(_)))));
            return Ok(names);
        }
        let temporary = self.temporary.keys().filter(|name| name.database == database);
        names.extend(temporary.map(|name| &name.name).chain(self.inputs.keys()).cloned());
        names.sort();
        names.dedup();
        Ok(names)
    }

    /// The stored columns, and the partition columns.
    fn columns(&self, name: &TableName) -> Result<[Vec<Column>; 2]> {
        if let Some(scan) = self.input(name) {
            return Ok([scan.columns().into_iter().map(Column::from).collect(), Vec::new()]);
        }
        Ok(match self.entry(&self.full_name(name))? {
            Entry::Table(table) => [table.visible_columns(), table.partition_columns],
            Entry::View(view) => [view.columns, Vec::new()],
        })
    }

    fn describe(
        &self,
        name: &TableName,
        spec: &PartitionSpec,
        formatted: bool,
    ) -> Result<Vec<Line>> {
        let [mut stored, partitioning] = self.columns(name)?;
        if !spec.is_empty() {
            let table = self.table(name)?;
            stored.truncate(table.width_of(&table.partition_name(spec)?));
        }
        let line = |column: &Column| {
            [column.name.clone(), column.ty.to_string(), column.comment.clone().unwrap_or_default()]
                .map(Some)
        };
        let heading = |text: &str| {
            [text, ""].map(|text| [Some(text.to_owned()), None, None]).into_iter().rev()
        };
        let mut lines: Vec<_> = stored.iter().map(line).collect();
        if !partitioning.is_empty() {
            lines.extend(partitioning.iter().map(line).filter(|_| !formatted));
            lines.extend(heading("# Partition Information"));
            lines.push(["# col_name", "data_type", "comment"].map(|text| Some(text.into())));
            lines.extend(partitioning.iter().map(line));
        }
        if formatted {
            lines.extend(heading("# Detailed Table Information"));
            let details = self.details(&self.full_name(name), spec)?.into_iter();
            lines.extend(details.map(|(label, value)| [Some(label.into()), Some(value), None]));
            if let Some(Entry::Table(table)) = self.find(&self.full_name(name))? {
                lines.extend(storage_lines(&table));
            }
        }
        Ok(lines)
    }

    fn details(
        &self,
        name: &FullName,
        spec: &PartitionSpec,
    ) -> Result<Vec<(&'static str, String)>> {
        let entry = self.entry(name)?;
        let mut details =
            vec![("Database:", name.database.clone()), ("Owner:", entry.owner().into())];
        match entry {
            Entry::View(view) => details
                .extend([("Table Type:", "VIRTUAL_VIEW".into()), ("Original Query:", view.text)]),
            Entry::Table(table) => {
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
fn definition(name: &FullName, entry: &Entry) -> String {
    let name = format!("{}.{}", quote_name(&name.database), quote_name(&name.name));
    let table = match entry {
        Entry::Table(table) => table,
        Entry::View(view) => {
            let names: Vec<_> =
                view.columns.iter().map(|column| quote_name(&column.name)).collect();
            return format!("CREATE VIEW {name} ({}) AS {}", names.join(", "), view.text);
        }
    };
    let listed = |items: Vec<String>| format!("(\n  {})", items.join(",\n  "));
    let columns = |columns: &[Column]| {
        let column = |column: &Column| {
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
