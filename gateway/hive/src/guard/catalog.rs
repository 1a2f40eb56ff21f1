//! Asks Hive's catalog where tables and partitions keep their files.

use howdah_common::{Result, StorePath};
use howdah_hiveql::{Description, quote_name, quote_table, quote_text};
use percent_encoding::percent_decode_str;

use super::location::in_store;
use crate::run::ScriptRun;

/// Each takes a call of its own, so a search for neighbours ends after this many.
const MAX_TABLES_SEARCHED: usize = 2_000;

/// `DATABASE.TABLE`.
pub async fn full_name(run: &ScriptRun<'_>, table: &str) -> Result<String> {
    if table.contains('.') {
        return Ok(table.into());
    }
    Ok(format!("{}.{table}", run.ask("SELECT current_database()").await?.concat().concat()))
}

/// `None` if Hive knows no such thing, which the statement itself will then be told.
pub async fn describe(
    run: &ScriptRun<'_>,
    table: &str,
    partition: &str,
) -> Result<Option<Description>> {
    let rows =
        run.try_ask(&format!("DESCRIBE FORMATTED {} {partition}", quote_table(table))).await?;
    Ok(rows.ok().map(|rows| Description::read(&rows)))
}

/// `None` for a view, and for what lies on another file system.
pub fn folder(run: &ScriptRun<'_>, described: &Description) -> Result<Option<StorePath>> {
    if described.location.is_empty() { Ok(None) } else { in_store(run, &described.location) }
}

/// The folders of the partitions that have these values, which are given as SQL.
pub async fn partition_folders(
    run: &ScriptRun<'_>,
    table: &str,
    values: &[(String, String)],
) -> Result<Vec<StorePath>> {
    let show = format!("SHOW PARTITIONS {} {}", quote_table(table), clause(values.iter().cloned()));
    let mut folders = Vec::new();
    for name in run.try_ask(&show).await?.ok().unwrap_or_default().concat() {
        let decode = |text| percent_decode_str(text).decode_utf8_lossy();
        let values = name.split('/').filter_map(|pair| pair.split_once('='));
        let values =
            values.map(|(column, value)| (decode(column).into(), quote_text(&decode(value))));
        folders.extend(partition_folder(run, table, values).await?);
    }
    Ok(folders)
}

pub async fn partition_folder(
    run: &ScriptRun<'_>,
    table: &str,
    values: impl Iterator<Item = (String, String)>,
) -> Result<Option<StorePath>> {
    match describe(run, table, &clause(values)).await? {
        Some(partition) => folder(run, &partition),
        None => Ok(None),
    }
}

fn clause(values: impl Iterator<Item = (String, String)>) -> String {
    let values: Vec<_> =
        values.map(|(column, value)| format!("{}={value}", quote_name(&column))).collect();
    if values.is_empty() { String::new() } else { format!("PARTITION ({})", values.join(", ")) }
}

pub async fn tables_in(run: &ScriptRun<'_>, database: &str) -> Result<Vec<String>> {
    let names = run.try_ask(&format!("SHOW TABLES IN {}", quote_name(database))).await?;
    let names = names.ok().unwrap_or_default().concat();
    Ok(names.iter().map(|name| format!("{database}.{name}")).collect())
}

/// A table whose files lie in `place`, and that `is_spared`. Those of `database` are tried first.
pub async fn table_within(
    run: &ScriptRun<'_>,
    place: &StorePath,
    database: &str,
    is_spared: impl Fn(&str) -> bool,
) -> Result<Option<String>> {
    let mut databases = run.ask("SHOW DATABASES").await?.concat();
    databases.sort_by_key(|name| name != database);
    let mut searched = 0;
    for database in databases {
        for table in tables_in(run, &database).await?.into_iter().filter(|name| is_spared(name)) {
            searched += 1;
            if searched > MAX_TABLES_SEARCHED {
                return Ok(None);
            }
            if let Some(described) = describe(run, &table, "").await?
                && folder(run, &described)?.is_some_and(|folder| folder.below(place).is_some())
            {
                return Ok(Some(table));
            }
        }
    }
    Ok(None)
}
