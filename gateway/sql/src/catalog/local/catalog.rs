//! The operations of the local catalog.
//!
//! Invariant: a definition that changes with files is written by the gate's journal, so that what
//! undoes the moves after a crash undoes it too.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
};

use async_trait::async_trait;
use howdah_common::{Result, StorePath};
use howdah_store::{HomeRecord, TableFolders};
use tokio::task::spawn_blocking;

use super::{
    files::{CatalogFiles, checked},
    folders::CatalogFolders,
};
use crate::catalog::{
    name::FullName,
    operations::{Catalog, DatabaseDefinition, FileChange, IfViewExists, NewPartitions, Trashed},
    partition::Partitions,
    table::{CatalogEntry, IfNameTaken, Table, TableChange, View},
};

pub struct LocalCatalog {
    files: Arc<CatalogFiles>,
}

enum Rewrite {
    Put(FullName, Box<Table>),
    Remove(FullName),
}

impl LocalCatalog {
    pub fn new(folder: PathBuf, warehouse: StorePath) -> Self {
        Self { files: Arc::new(CatalogFiles { folder, warehouse }) }
    }

    async fn with_files<T: Send + 'static>(
        &self,
        work: impl FnOnce(&CatalogFiles) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let files = self.files.clone();
        spawn_blocking(move || work(&files)).await?
    }

    async fn edit_table(
        &self,
        name: &FullName,
        edit: impl FnOnce(&mut Table) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let name = name.clone();
        self.with_files(move |files| files.edit_table(&name, edit)).await
    }

    async fn commit(&self, rewrites: Vec<Rewrite>, mut moves: FileChange<'_>) -> Result<Trashed> {
        for record in self.with_files(move |files| records(files, rewrites)).await? {
            moves.change.record(record);
        }
        moves.commit().await
    }
}

fn records(files: &CatalogFiles, rewrites: Vec<Rewrite>) -> Result<Vec<HomeRecord>> {
    let record = |rewrite| match rewrite {
        Rewrite::Put(name, table) => files.record(&name, Some(*table)),
        Rewrite::Remove(name) => files.record(&name, None),
    };
    rewrites.into_iter().map(record).collect()
}

#[async_trait]
impl Catalog for LocalCatalog {
    fn default_location(&self, database: &str) -> Result<StorePath> {
        self.files.warehouse.join(&format!("{}.db", checked(database)?))
    }

    fn table_folders(&self) -> Arc<dyn TableFolders> {
        Arc::new(CatalogFolders::new(self.files.clone()))
    }

    async fn find_database(&self, name: &str) -> Result<Option<DatabaseDefinition>> {
        let name = name.to_owned();
        self.with_files(move |files| files.find_database(&name)).await
    }

    async fn list_databases(&self) -> Result<Vec<String>> {
        self.with_files(CatalogFiles::databases).await
    }

    async fn create_database(
        &self,
        name: &str,
        database: DatabaseDefinition,
        if_exists: IfNameTaken,
    ) -> Result<()> {
        let name = name.to_owned();
        self.with_files(move |files| files.create_database(&name, &database, if_exists)).await
    }

    async fn drop_database(&self, name: &str) -> Result<()> {
        let name = name.to_owned();
        self.with_files(move |files| files.drop_database(&name)).await
    }

    async fn find_table(&self, name: &FullName) -> Result<Option<CatalogEntry>> {
        let name = name.clone();
        self.with_files(move |files| files.find(&name)).await
    }

    async fn list_tables(&self, database: &str) -> Result<Vec<String>> {
        let database = database.to_owned();
        self.with_files(move |files| files.entries(&database)).await
    }

    async fn create_table(
        &self,
        name: &FullName,
        table: Table,
        files: FileChange<'_>,
    ) -> Result<Trashed> {
        self.commit(vec![Rewrite::Put(name.clone(), table.into())], files).await
    }

    async fn create_view(
        &self,
        name: &FullName,
        view: View,
        if_exists: IfViewExists,
    ) -> Result<()> {
        let name = name.clone();
        self.with_files(move |files| files.create_view(&name, view, if_exists)).await
    }

    async fn drop_tables(&self, names: &[FullName], files: FileChange<'_>) -> Result<Trashed> {
        let rewrites = names.iter().cloned().map(Rewrite::Remove).collect();
        self.commit(rewrites, files).await
    }

    async fn rename_table(
        &self,
        from: &FullName,
        to: &FullName,
        table: Table,
        files: FileChange<'_>,
    ) -> Result<Trashed> {
        let rewrites = vec![Rewrite::Put(to.clone(), table.into()), Rewrite::Remove(from.clone())];
        self.commit(rewrites, files).await
    }

    async fn alter_table(&self, name: &FullName, change: TableChange) -> Result<()> {
        self.edit_table(name, move |table| table.alter(change)).await
    }

    async fn add_partitions(
        &self,
        name: &FullName,
        partitions: Vec<(String, StorePath)>,
        if_exists: IfNameTaken,
    ) -> Result<()> {
        self.edit_table(name, move |table| table.add_partitions(partitions, if_exists)).await
    }

    async fn commit_insert(
        &self,
        added: BTreeMap<FullName, NewPartitions>,
        files: FileChange<'_>,
    ) -> Result<Trashed> {
        let mut rewrites = Vec::new();
        for (name, new) in added {
            rewrites.push(Rewrite::Put(name, new.into_table().into()));
        }
        self.commit(rewrites, files).await
    }

    async fn drop_partitions(
        &self,
        name: &FullName,
        mut table: Table,
        partitions: &BTreeSet<String>,
        files: FileChange<'_>,
    ) -> Result<Trashed> {
        table.drop_partitions(partitions);
        self.commit(vec![Rewrite::Put(name.clone(), table.into())], files).await
    }

    async fn repair_partitions(
        &self,
        name: &FullName,
        found: Partitions,
        gone: BTreeSet<String>,
    ) -> Result<()> {
        self.edit_table(name, move |table| table.repair_partitions(found, &gone)).await
    }
}
