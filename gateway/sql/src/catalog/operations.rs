//! What every catalog does.
//!
//! Invariant: an operation takes effect wholly or not at all, its change of files included.
//! Invariant: whoever changes a table holds the gate's lock on it, from before reading it. So an
//! operation that is handed a [`Table`] need not read it again. Readers take no lock.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use async_trait::async_trait;
use howdah_common::{Caller, Result, StorePath};
use howdah_store::{Gate, StoreChange, TableFolders};
use serde::{Deserialize, Serialize};

use super::{
    name::FullName,
    partition::Partitions,
    refusals::no_database,
    table::{CatalogEntry, IfNameTaken, Table, TableChange, View},
};

#[async_trait]
pub trait Catalog: Send + Sync {
    /// Where a new database keeps its tables, unless it says.
    fn default_location(&self, database: &str) -> Result<StorePath>;

    /// Tells the gate which folders are tables', so that it can guard them.
    fn table_folders(&self) -> Arc<dyn TableFolders>;

    /// The default database is always there.
    async fn find_database(&self, name: &str) -> Result<Option<DatabaseDefinition>>;

    async fn get_database(&self, name: &str) -> Result<DatabaseDefinition> {
        self.find_database(name).await?.ok_or_else(|| no_database(name))
    }

    /// In order.
    async fn list_databases(&self) -> Result<Vec<String>>;

    async fn create_database(
        &self,
        name: &str,
        database: DatabaseDefinition,
        if_exists: IfNameTaken,
    ) -> Result<()>;

    /// Refuses one that still has a table or a view.
    async fn drop_database(&self, name: &str) -> Result<()>;

    /// A table or a view. `None` too if its database is missing.
    async fn find_table(&self, name: &FullName) -> Result<Option<CatalogEntry>>;

    /// The names of a database's tables and views, in order.
    async fn list_tables(&self, database: &str) -> Result<Vec<String>>;

    /// The caller has found the name free.
    async fn create_table(
        &self,
        name: &FullName,
        table: Table,
        files: FileChange<'_>,
    ) -> Result<Trashed>;

    async fn create_view(&self, name: &FullName, view: View, if_exists: IfViewExists)
    -> Result<()>;

    /// Tables and views alike.
    async fn drop_tables(&self, names: &[FullName], files: FileChange<'_>) -> Result<Trashed>;

    /// `table` has the locations that `files` moves it to. The caller has found `to` free.
    async fn rename_table(
        &self,
        from: &FullName,
        to: &FullName,
        table: Table,
        files: FileChange<'_>,
    ) -> Result<Trashed>;

    async fn alter_table(&self, name: &FullName, change: TableChange) -> Result<()>;

    /// Each is a partition's name and its folder.
    async fn add_partitions(
        &self,
        name: &FullName,
        partitions: Vec<(String, StorePath)>,
        if_exists: IfNameTaken,
    ) -> Result<()>;

    /// Ends a statement that writes rows: `files` puts them in place, in new partitions or not.
    async fn commit_insert(
        &self,
        added: BTreeMap<FullName, NewPartitions>,
        files: FileChange<'_>,
    ) -> Result<Trashed>;

    async fn drop_partitions(
        &self,
        name: &FullName,
        table: Table,
        partitions: &BTreeSet<String>,
        files: FileChange<'_>,
    ) -> Result<Trashed>;

    /// Forgets the partitions that are `gone`, and adds those of `found` that the table lacks.
    async fn repair_partitions(
        &self,
        name: &FullName,
        found: Partitions,
        gone: BTreeSet<String>,
    ) -> Result<()>;
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DatabaseDefinition {
    pub owner: String,
    pub location: StorePath,
}

/// What to do if a new view's name is taken.
pub enum IfViewExists {
    Refuse,
    Keep,
    /// Only a view is replaced, and only one that this caller may change.
    ReplaceAs(Caller),
}

pub struct NewPartitions {
    /// As it is without them.
    pub table: Table,
    pub partitions: Partitions,
}

impl NewPartitions {
    pub fn into_table(mut self) -> Table {
        self.table.partitions.extend(self.partitions);
        self.table
    }
}

/// The moves in the store that go with a change of definitions. The catalog has them made, since
/// only it knows how to make the two one.
pub struct FileChange<'a> {
    pub gate: &'a Gate,
    pub caller: &'a Caller,
    pub change: StoreChange,
}

/// Where in the trash the old files went.
pub type Trashed = Vec<StorePath>;

impl FileChange<'_> {
    pub async fn commit(self) -> Result<Trashed> {
        self.gate.commit(self.caller, self.change).await
    }
}
