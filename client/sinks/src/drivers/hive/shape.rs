//! What decides how a version's files are written and read. A partition keeps the columns and the
//! format that its table had when it was added, so the three can differ.

use std::collections::BTreeMap;

use howdah_common::{Error, Kind, Result};
use howdah_hiveql::{Description, quote_name, quote_text};
use serde::{Deserialize, Serialize};

use super::columns::fits;

/// The starts of properties that are about the table itself. Any other may shape its files.
const BOOKKEEPING: [&str; 16] = [
    "EXTERNAL",
    "TRANSLATED_TO_EXTERNAL",
    "external.",
    "transactional",
    "transient_",
    "last_modified_",
    "COLUMN_STATS",
    "num",
    "rawDataSize",
    "totalSize",
    "comment",
    "discover.",
    "partition.",
    "spark.",
    "impala",
    "repl.",
];
/// Parts of the names of properties that change what is read from the same bytes.
const READ_SETTINGS: [&str; 6] =
    ["serialization.", "skip.header", "skip.footer", ".delim", "timestamp.formats", "Char"];

#[derive(Debug, Serialize, Deserialize)]
pub struct TableShape {
    columns: Vec<(String, String)>,
    storage: BTreeMap<String, String>,
    properties: BTreeMap<String, String>,
}

impl TableShape {
    pub fn of(table: &Description) -> Self {
        let mut properties = table.properties.clone();
        properties.retain(|name, _| READ_SETTINGS.iter().any(|part| name.contains(part)));
        Self { columns: table.columns.clone(), storage: table.storage.clone(), properties }
    }

    /// Refuses a version that the table, as it is now, would misread.
    pub fn check_table(&self, version: u64, table: &Description) -> Result<()> {
        let now = Self::of(table);
        let changed = difference(&self.storage, &now.storage)
            .or_else(|| difference(&self.properties, &now.properties))
            .or_else(|| self.misread_column(&now.columns));
        match changed {
            None => Ok(()),
            Some(what) => Err(Error::new(
                Kind::Conflict,
                format!("the table's {what} has changed since version {version} was written"),
            )
            .hint("publish its rows again, with `howdah redo`")),
        }
    }

    /// What `ADD COLUMNS` needs, if the partition is older than the version's last columns.
    pub fn columns_missing_from(
        &self,
        partition: &Description,
        named: &str,
    ) -> Result<Option<String>> {
        let changed = difference(&self.storage, &partition.storage);
        if let Some(what) = changed.or_else(|| self.misread_column(&partition.columns)) {
            let message =
                format!("the partition's {what} is not the table's, so it would misread the rows");
            return Err(Error::new(Kind::Conflict, message)
                .hint(format!("alter the partition to match: ALTER TABLE {named} …, or drop it")));
        }
        let missing = self.columns.iter().skip(partition.columns.len());
        let missing: Vec<_> =
            missing.map(|(name, spelt)| format!("{} {spelt}", quote_name(name))).collect();
        Ok((!missing.is_empty()).then(|| missing.join(", ")))
    }

    fn misread_column(&self, readers: &[(String, String)]) -> Option<String> {
        let holds = |written: &str, read: &str| {
            written == read
                || written.parse().is_ok_and(|it| read.parse().is_ok_and(|read| fits(&it, &read)))
                    && !read.contains("char")
        };
        let mut pairs = self.columns.iter().zip(readers);
        let misread =
            pairs.find(|(written, read)| written.0 != read.0 || !holds(&written.1, &read.1));
        misread.map(|((name, _), _)| format!("column `{name}`"))
    }
}

fn difference(
    ours: &BTreeMap<String, String>,
    theirs: &BTreeMap<String, String>,
) -> Option<String> {
    let name = ours.keys().chain(theirs.keys()).find(|name| ours.get(*name) != theirs.get(*name));
    name.map(|name| format!("`{}`", name.trim_end_matches(':')))
}

/// `shown` is from `SHOW TBLPROPERTIES`, which keeps a value's last spaces but cuts it at a tab.
pub fn properties_clause(table: &Description, shown: &[Vec<String>]) -> String {
    let pair = |(name, value): (&String, &String)| {
        let whole = shown.iter().find_map(|row| match &row[..] {
            [key, whole] if key == name && whole.trim_end() == value => Some(whole),
            _ => None,
        });
        format!("{}={}", quote_text(name), quote_text(whole.unwrap_or(value)))
    };
    let shaping = table.properties.iter();
    let shaping =
        shaping.filter(|(name, _)| !BOOKKEEPING.iter().any(|start| name.starts_with(start)));
    let pairs: Vec<_> = shaping.map(pair).collect();
    if pairs.is_empty() { String::new() } else { format!("TBLPROPERTIES ({})", pairs.join(", ")) }
}
