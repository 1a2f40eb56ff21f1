//! What every catalog must do, written against the trait. A catalog joins with a line at the end.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    sync::Arc,
};

use futures::future::join_all;
use howdah_common::{Caller, Kind, Result, Role, StorePath};
use howdah_store::{Destroyer, Gate, GateSettings, LocalStore, SpecialFolders, StoreChange};
use tempfile::TempDir;

use super::{
    column::TableColumn,
    kinds::CatalogKind,
    name::FullName,
    operations::{Catalog, DatabaseDefinition, FileChange, IfViewExists, NewPartitions},
    partition::Partitions,
    table::{CatalogEntry, IfNameTaken, Table, TableChange, View},
};
use crate::{storage::TableFormat, types::Type};

/// An empty catalog, beside a store and its gate.
struct Fixture {
    home: TempDir,
    catalog: Arc<dyn Catalog>,
    gate: Gate,
    caller: Caller,
}

impl Fixture {
    fn new(kind: fn(&TempDir) -> CatalogKind) -> Self {
        let home = TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap();
        let catalog = kind(&home).open(path("/warehouse"));
        let places = SpecialFolders::default();
        let store = Arc::new(LocalStore::open(home.path().join("files"), &places).unwrap());
        let tables = Some(catalog.table_folders());
        let settings = GateSettings { places, tables, ..GateSettings::default() };
        let gate = Gate::open(store, home.path(), settings).unwrap();
        Self { home, catalog, gate, caller: Caller::admin("ana") }
    }

    fn files(&self, change: StoreChange) -> FileChange<'_> {
        FileChange { gate: &self.gate, caller: &self.caller, change }
    }

    fn no_files(&self) -> FileChange<'_> {
        self.files(StoreChange::default())
    }

    fn moving(&self, from: &str, to: &str) -> FileChange<'_> {
        let mut change = StoreChange::default();
        change.add(path(from), path(to));
        self.files(change)
    }

    fn removing(&self, folder: &str, table: &FullName) -> FileChange<'_> {
        let mut change = StoreChange::default();
        change.remove(path(folder), Destroyer::Table(table.to_string()));
        self.files(change)
    }

    fn put(&self, file: &str) {
        let file = self.home.path().join(format!("files{file}"));
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, "1\n").unwrap();
    }

    fn has(&self, file: &str) -> bool {
        self.home.path().join(format!("files{file}")).exists()
    }

    /// A table at `/data/TABLE`, with these partitions of `p`.
    async fn create(&self, name: &str, partitions: &[u32]) -> FullName {
        let name = named(name);
        self.catalog.create_table(&name, definition(&name), self.no_files()).await.unwrap();
        let partitions = partitions_of(&name, partitions).into_iter().collect();
        self.catalog.add_partitions(&name, partitions, IfNameTaken::Refuse).await.unwrap();
        name
    }

    async fn table(&self, name: &FullName) -> Table {
        match self.catalog.find_table(name).await.unwrap() {
            Some(CatalogEntry::Table(table)) => table,
            other => panic!("{name} is {other:?}"),
        }
    }

    async fn partitions(&self, name: &FullName) -> Vec<String> {
        self.table(name).await.partitions.into_keys().collect()
    }

    async fn names(&self) -> Vec<String> {
        self.catalog.list_tables("default").await.unwrap()
    }
}

fn path(text: &str) -> StorePath {
    StorePath::parse(text).unwrap()
}

fn named(name: &str) -> FullName {
    let (database, name) = name.split_once('.').unwrap_or(("default", name));
    FullName { database: database.into(), name: name.into() }
}

fn column(name: &str) -> TableColumn {
    TableColumn { name: name.into(), ty: Type::Int, comment: None }
}

fn definition(name: &FullName) -> Table {
    Table {
        owner: "ana".into(),
        external: false,
        columns: vec![column("n")],
        partition_columns: vec![column("p")],
        format: TableFormat::text(),
        location: path(&format!("/data/{}", name.name)),
        properties: BTreeMap::new(),
        partitions: Partitions::new(),
        widths: BTreeMap::new(),
    }
}

fn partitions_of(table: &FullName, values: &[u32]) -> Partitions {
    let partition =
        |value| (format!("p={value}"), path(&format!("/data/{}/p={value}", table.name)));
    values.iter().map(partition).collect()
}

fn view(text: &str) -> View {
    View {
        owner: "ana".into(),
        columns: vec![column("n")],
        text: text.into(),
        database: "default".into(),
        selected: vec!["n".into()],
    }
}

fn failure<T>(result: Result<T>) -> Option<Kind> {
    result.err().map(|error| error.kind)
}

async fn databases_are_made_once_and_dropped_only_empty(it: Fixture) {
    let catalog = &it.catalog;
    let location = catalog.default_location("shop").unwrap();
    assert_eq!(location, path("/warehouse/shop.db"));
    let of = |owner: &str| DatabaseDefinition { owner: owner.into(), location: location.clone() };
    catalog.create_database("shop", of("ana"), IfNameTaken::Refuse).await.unwrap();
    catalog.create_database("shop", of("bo"), IfNameTaken::Keep).await.unwrap();
    for taken in ["shop", "default"] {
        let again = catalog.create_database(taken, of("bo"), IfNameTaken::Refuse).await;
        assert_eq!(failure(again), Some(Kind::AlreadyExists));
    }
    assert_eq!(catalog.get_database("shop").await.unwrap().owner, "ana");
    assert_eq!(catalog.list_databases().await.unwrap(), ["default", "shop"]);

    let table = it.create("shop.t", &[]).await;
    assert_eq!(failure(catalog.drop_database("shop").await), Some(Kind::NotEmpty));
    catalog.drop_tables(&[table], it.no_files()).await.unwrap();
    catalog.drop_database("shop").await.unwrap();
    assert!(catalog.find_database("shop").await.unwrap().is_none());
}

async fn what_is_missing_is_not_found(it: Fixture) {
    let catalog = &it.catalog;
    let lost = named("nowhere.t");
    assert!(catalog.find_table(&lost).await.unwrap().is_none());
    for failed in [
        failure(catalog.get_database("nowhere").await),
        failure(catalog.list_tables("nowhere").await),
        failure(catalog.drop_database("nowhere").await),
        failure(catalog.create_table(&lost, definition(&lost), it.no_files()).await),
        failure(catalog.create_view(&lost, view("SELECT 1"), IfViewExists::Refuse).await),
        failure(catalog.alter_table(&named("t"), TableChange::SetOwner("bo".into())).await),
    ] {
        assert_eq!(failed, Some(Kind::NotFound));
    }
}

async fn a_table_comes_moves_and_goes_with_its_files(it: Fixture) {
    let old = named("old");
    it.put("/staged/rows");
    it.catalog
        .create_table(&old, definition(&old), it.moving("/staged", "/data/old"))
        .await
        .unwrap();
    assert_eq!(it.table(&old).await.columns, [column("n")]);
    assert!(it.has("/data/old/rows"));

    let new = named("new");
    let files = it.moving("/data/old", "/data/new");
    it.catalog.rename_table(&old, &new, definition(&new), files).await.unwrap();
    assert_eq!(it.names().await, ["new"]);
    assert_eq!(it.table(&new).await.location, path("/data/new"));
    assert!(it.has("/data/new/rows"));

    let files = it.removing("/data/new", &new);
    let trashed = it.catalog.drop_tables(&[new], files).await.unwrap();
    assert!(it.names().await.is_empty() && !it.has("/data/new"));
    assert!(it.has(&format!("{}/rows", trashed[0])));
}

async fn no_definition_changes_if_its_files_cannot(it: Fixture) {
    let catalog = &it.catalog;
    let name = it.create("t", &[1]).await;
    let table = it.table(&name).await;
    let other = named("u");
    let new = NewPartitions { table: table.clone(), partitions: partitions_of(&name, &[2]) };
    let dropped = BTreeSet::from(["p=1".into()]);
    let failing = || it.moving("/missing", "/anywhere");
    for failed in [
        catalog.create_table(&other, definition(&other), failing()).await,
        catalog.rename_table(&name, &other, table.clone(), failing()).await,
        catalog.commit_insert(BTreeMap::from([(name.clone(), new)]), failing()).await,
        catalog.drop_partitions(&name, table, &dropped, failing()).await,
        catalog.drop_tables(std::slice::from_ref(&name), failing()).await,
    ] {
        assert_eq!(failure(failed), Some(Kind::NotFound));
    }
    assert_eq!(it.names().await, ["t"]);
    assert_eq!(it.partitions(&name).await, ["p=1"]);
}

async fn a_view_replaces_only_a_view_of_its_makers(it: Fixture) {
    let catalog = &it.catalog;
    let name = named("v");
    let text = async || match catalog.find_table(&name).await.unwrap() {
        Some(CatalogEntry::View(view)) => view.text,
        other => panic!("{other:?}"),
    };
    let as_user = |user: &str| IfViewExists::ReplaceAs(Caller::new(user, [Role::Write]));
    catalog.create_view(&name, view("SELECT 1"), IfViewExists::Refuse).await.unwrap();
    let table = it.create("t", &[]).await;
    for (name, if_exists, outcome) in [
        (&name, IfViewExists::Keep, None),
        (&name, IfViewExists::Refuse, Some(Kind::AlreadyExists)),
        (&name, as_user("bo"), Some(Kind::PermissionDenied)),
        (&table, as_user("ana"), Some(Kind::AlreadyExists)),
    ] {
        assert_eq!(failure(catalog.create_view(name, view("SELECT 2"), if_exists).await), outcome);
    }
    assert_eq!(text().await, "SELECT 1");
    catalog.create_view(&name, view("SELECT 3"), as_user("ana")).await.unwrap();
    assert_eq!(text().await, "SELECT 3");
    assert_eq!(it.names().await, ["t", "v"]);
}

async fn each_alteration_is_kept(it: Fixture) {
    let name = it.create("t", &[1, 2]).await;
    let pair = |key: &str, value: &str| (key.to_owned(), value.to_owned());
    for change in [
        TableChange::AddColumns { columns: vec![column("m")], cascade: false },
        TableChange::AddColumnsToPartition { partition: "p=2".into(), columns: vec![column("m")] },
        TableChange::SetOwner("bo".into()),
        TableChange::SetProperties([pair("a", "1")].into()),
        TableChange::SetProperties([pair("b", "2"), pair("EXTERNAL", "TRUE")].into()),
        TableChange::SetLocation(path("/moved")),
        TableChange::SetPartitionLocation { partition: "p=1".into(), location: path("/one") },
    ] {
        it.catalog.alter_table(&name, change).await.unwrap();
    }
    let table = it.table(&name).await;
    assert_eq!(table.columns, [column("n"), column("m")]);
    assert_eq!([table.width_of("p=1"), table.width_of("p=2")], [1, 2]);
    assert!(table.owner == "bo" && table.external);
    assert_eq!(table.properties, [pair("a", "1"), pair("b", "2")].into());
    assert!(table.folders().eq(&["/moved", "/one", "/data/t/p=2"].map(path)));
}

async fn a_refused_change_leaves_nothing_of_itself(it: Fixture) {
    let name = it.create("t", &[2]).await;
    let twice = TableChange::AddColumns { columns: vec![column("m"), column("n")], cascade: true };
    assert_eq!(failure(it.catalog.alter_table(&name, twice).await), Some(Kind::InvalidArgument));
    let partitions = partitions_of(&name, &[1, 2]).into_iter().collect();
    let added = it.catalog.add_partitions(&name, partitions, IfNameTaken::Refuse).await;
    assert_eq!(failure(added), Some(Kind::AlreadyExists));
    assert_eq!(it.table(&name).await.columns, [column("n")]);
    assert_eq!(it.partitions(&name).await, ["p=2"]);
}

async fn partitions_come_and_go(it: Fixture) {
    let catalog = &it.catalog;
    let name = it.create("t", &[1]).await;
    let other = it.create("u", &[]).await;
    let elsewhere = vec![("p=1".into(), path("/elsewhere"))];
    catalog.add_partitions(&name, elsewhere, IfNameTaken::Keep).await.unwrap();
    assert_eq!(it.table(&name).await.partitions, partitions_of(&name, &[1]));

    let mut added = BTreeMap::new();
    for name in [&name, &other] {
        let new =
            NewPartitions { table: it.table(name).await, partitions: partitions_of(name, &[2]) };
        added.insert(name.clone(), new);
    }
    it.put("/staged/rows");
    catalog.commit_insert(added, it.moving("/staged", "/data/t/p=2")).await.unwrap();
    assert_eq!(it.partitions(&name).await, ["p=1", "p=2"]);
    assert_eq!(it.partitions(&other).await, ["p=2"]);
    assert!(it.has("/data/t/p=2/rows"));

    let gone = BTreeSet::from(["p=1".into()]);
    catalog.repair_partitions(&name, partitions_of(&name, &[2, 3]), gone).await.unwrap();
    assert_eq!(it.partitions(&name).await, ["p=2", "p=3"]);

    let dropped = BTreeSet::from(["p=2".into()]);
    let files = it.removing("/data/t/p=2", &name);
    catalog.drop_partitions(&name, it.table(&name).await, &dropped, files).await.unwrap();
    assert_eq!(it.partitions(&name).await, ["p=3"]);
    assert!(!it.has("/data/t/p=2"));
}

async fn additions_at_once_lose_no_partition(it: Fixture) {
    let name = it.create("t", &[]).await;
    let add = |value| {
        let partitions = partitions_of(&name, &[value]).into_iter().collect();
        it.catalog.add_partitions(&name, partitions, IfNameTaken::Refuse)
    };
    assert!(join_all((0..16).map(add)).await.iter().all(Result::is_ok));
    assert_eq!(it.partitions(&name).await.len(), 16);
}

async fn the_gate_learns_of_each_tables_folders(it: Fixture) {
    let folders = it.catalog.table_folders();
    let locations = async || {
        let folders = folders.clone();
        let all = tokio::task::spawn_blocking(move || folders.all()).await.unwrap().unwrap();
        all.iter().map(|table| format!("{} {}", table.name, table.location)).collect::<Vec<_>>()
    };
    let name = it.create("t", &[]).await;
    it.catalog.create_view(&named("v"), view("SELECT 1"), IfViewExists::Refuse).await.unwrap();
    assert_eq!(locations().await, ["default.t /data/t"]);
    it.catalog.alter_table(&name, TableChange::SetLocation(path("/moved"))).await.unwrap();
    assert_eq!(locations().await, ["default.t /moved"]);
    it.catalog.drop_tables(&[name], it.no_files()).await.unwrap();
    assert!(locations().await.is_empty());
}

macro_rules! suite {
    ($catalog:ident, $kind:expr) => {
        mod $catalog {
            use super::*;

            suite!(@each $kind;
                databases_are_made_once_and_dropped_only_empty
                what_is_missing_is_not_found
                a_table_comes_moves_and_goes_with_its_files
                no_definition_changes_if_its_files_cannot
                a_view_replaces_only_a_view_of_its_makers
                each_alteration_is_kept
                a_refused_change_leaves_nothing_of_itself
                partitions_come_and_go
                additions_at_once_lose_no_partition
                the_gate_learns_of_each_tables_folders
            );
        }
    };
    (@each $kind:expr; $($check:ident)*) => {$(
        #[tokio::test]
        async fn $check() {
            super::$check(Fixture::new($kind)).await;
        }
    )*};
}

suite!(local, |home| CatalogKind::Local { folder: home.path().join("sql") });
