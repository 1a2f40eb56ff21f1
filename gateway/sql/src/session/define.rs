//! Creates and drops databases, tables and views.

use std::collections::BTreeMap;

use howdah_common::{Error, Kind, Result, Role, StorePath};
use howdah_store::{FileAccess, StoreChange};

use super::{sharing::OwnerRights, state::ScriptSession, tables::clash};
use crate::{
    catalog::{
        CatalogEntry, DEFAULT_DATABASE, DatabaseDefinition, FullName, IfNameTaken, IfViewExists,
        Table, TableColumn, View, check_owner, table_exists,
    },
    error::unsupported,
    limits::check_columns,
    plan::Relation,
    storage::TableFormat,
    syntax::{
        ast::{CreateTable, CreateView, DropTable},
        parse_query,
    },
};

impl ScriptSession<'_> {
    pub(super) async fn create_database(
        &self,
        name: &str,
        if_absent: bool,
        location: Option<String>,
    ) -> Result<()> {
        let location = match location {
            Some(location) => self.location(&location)?,
            None => self.catalog.default_location(name)?,
        };
        let database = DatabaseDefinition { owner: self.job.caller.user.clone(), location };
        let if_exists = if if_absent { IfNameTaken::Keep } else { IfNameTaken::Refuse };
        self.overseer.before_change()?;
        self.catalog.create_database(name, database, if_exists).await
    }

    pub(super) async fn drop_database(
        &mut self,
        name: &str,
        if_present: bool,
        cascade: bool,
    ) -> Result<()> {
        if name == DEFAULT_DATABASE {
            return Err(Error::invalid("the default database cannot be dropped"));
        }
        if if_present && self.catalog.find_database(name).await?.is_none() {
            return Ok(());
        }
        let database = self.catalog.get_database(name).await?;
        check_owner(&self.job.caller, &database.owner, name)?;
        if cascade {
            self.drop_all_in(name).await?;
        }
        self.overseer.before_change()?;
        self.catalog.drop_database(name).await
    }

    async fn drop_all_in(&mut self, database: &str) -> Result<()> {
        let names = self.catalog.list_tables(database).await?;
        let names: Vec<_> =
            names.into_iter().map(|name| FullName { database: database.into(), name }).collect();
        let _locks = self.lock(&names).await?;
        self.temporary.retain(|temporary, _| temporary.database != database);
        let mut change = StoreChange::default();
        for name in &names {
            let entry = self.entry(name).await?;
            self.plan_removal(&mut change, name, &entry).await?;
        }
        let files = self.begin_commit(change)?;
        self.log_trashed(self.catalog.drop_tables(&names, files).await?);
        Ok(())
    }

    pub(super) async fn create_table(&mut self, mut create: CreateTable) -> Result<()> {
        let name = self.full_name(&create.name);
        if self.input(&create.name).is_some() {
            return Err(clash(&create.name));
        }
        // A temporary table hides a lasting one of its name.
        if self.temporary.contains_key(&name)
            || self.catalog.find_table(&name).await?.is_some() && !create.temporary
        {
            return if create.if_absent { Ok(()) } else { Err(table_exists(&name)) };
        }
        let query = create.query.take();
        let temporary = create.temporary;
        let has_location = create.location.is_some();
        let mut table = self.described(create, &name).await?;
        let rows = match query {
            Some(query) => Some(self.plan(&query).await?.rows),
            None => None,
        };
        if let Some(rows) = &rows {
            let columns = rows.described().into_iter();
            table.columns = columns.map(|(name, ty)| (name, ty.storable()).into()).collect();
        }
        table.check()?;
        let change = self.prepare_folder(&table, has_location, rows).await?;
        if temporary {
            self.commit_files(change).await?;
            self.temporary.insert(name, table);
            return Ok(());
        }
        let files = self.begin_commit(change)?;
        self.log_trashed(self.catalog.create_table(&name, table, files).await?);
        Ok(())
    }

    /// Checks a new table's folder, and makes it or stages the `rows` that are to fill it.
    async fn prepare_folder(
        &self,
        table: &Table,
        has_location: bool,
        rows: Option<Relation>,
    ) -> Result<StoreChange> {
        let found = self.files.find(&table.location).await?;
        if found.as_ref().is_some_and(|found| !found.is_folder()) {
            return Err(Error::new(Kind::NotADirectory, format!("{} is a file", table.location))
                .hint("a table's LOCATION is the folder that holds its files"));
        }
        if found.is_some() && table.owns_files() {
            let hint = "a plain table owns its folder: write CREATE EXTERNAL TABLE to read \
                        another's, or choose another name or LOCATION";
            let caller = &self.job.caller;
            let access =
                self.job.store.check_access(caller, &table.location, FileAccess::CHANGE).await;
            access.map_err(|error| error.hint(hint))?;
        }
        if found.is_none() && has_location {
            // The folder outlasts even a temporary table.
            self.job.caller.require(Role::Write)?;
        }
        let Some(rows) = rows else {
            self.files.make_folder(&table.location).await?;
            return Ok(StoreChange::default());
        };
        if !table.partition_columns.is_empty() {
            return Err(unsupported("PARTITIONED BY with AS SELECT"));
        }
        if found.is_some() && !self.files.visible(&table.location).await?.is_empty() {
            let message = format!("{} already holds files", table.location);
            return Err(Error::new(Kind::AlreadyExists, message)
                .hint("remove them, or give the table another LOCATION"));
        }
        self.fill(table, rows).await
    }

    async fn described(&self, mut create: CreateTable, name: &FullName) -> Result<Table> {
        let location = match &create.location {
            Some(location) => self.location(location)?,
            None if create.temporary => self.fresh_folder()?,
            None => self.home_of(name).await?,
        };
        if let Some(like) = &create.like {
            match self.input(like) {
                Some(scan) => {
                    create.columns = scan.columns().into_iter().map(TableColumn::from).collect()
                }
                None => {
                    let model = self.table(like).await?;
                    // With what `NULL DEFINED AS` set, though it was through a property.
                    create.format = create.format.or(Some(model.effective_format()));
                    create.columns = model.columns;
                    create.partition_columns = model.partition_columns;
                }
            }
        }
        Ok(Table {
            owner: self.job.caller.user.clone(),
            external: create.external,
            columns: create.columns,
            partition_columns: create.partition_columns,
            format: create.format.unwrap_or_else(TableFormat::text),
            location,
            properties: create.properties,
            partitions: BTreeMap::new(),
            widths: BTreeMap::new(),
        })
    }

    /// Where a table of this name is kept, unless it says.
    pub(super) async fn home_of(&self, name: &FullName) -> Result<StorePath> {
        self.catalog.get_database(&name.database).await?.location.join(&name.name)
    }

    pub(super) async fn create_view(&self, create: CreateView) -> Result<()> {
        let name = self.full_name(&create.name);
        let query = parse_query(&create.text)?;
        let mut columns = self.plan_view(&name, &query).await?.described();
        check_columns(columns.iter().map(|(name, ty)| (name.as_str(), ty)))?;
        let selected = columns.iter().map(|(name, _)| name.clone()).collect();
        if !create.columns.is_empty() && create.columns.len() != columns.len() {
            let needed = columns.len();
            let given = create.columns.len();
            return Err(Error::invalid(format!(
                "the view has {needed} columns, but {given} names"
            )));
        }
        columns.iter_mut().zip(create.columns).for_each(|(column, name)| column.0 = name);
        let view = View {
            owner: self.job.caller.user.clone(),
            columns: columns.into_iter().map(TableColumn::from).collect(),
            text: create.text,
            database: self.database.clone(),
            selected,
        };
        let if_exists = if create.if_absent {
            IfViewExists::Keep
        } else if create.replace {
            IfViewExists::ReplaceAs(self.job.caller.clone())
        } else {
            IfViewExists::Refuse
        };
        self.overseer.before_change()?;
        self.catalog.create_view(&name, view, if_exists).await
    }

    pub(super) async fn drop_table(&mut self, drop: DropTable) -> Result<()> {
        let name = self.full_name(&drop.name);
        // Hive lets a missing table be dropped, even without IF EXISTS.
        let Some(entry) = self.find(&name).await? else { return Ok(()) };
        if matches!(entry, CatalogEntry::View(_)) != drop.is_view {
            if drop.if_present {
                return Ok(());
            }
            let kind = if drop.is_view { "TABLE" } else { "VIEW" };
            return Err(Error::invalid(format!("`{name}` is a {}", kind.to_lowercase()))
                .hint(format!("use DROP {kind}")));
        }
        let mut change = StoreChange::default();
        if drop.purge {
            change.skip_trash();
        }
        self.plan_removal(&mut change, &name, &entry).await?;
        if self.temporary.contains_key(&name) {
            self.commit_files(change).await?;
            self.temporary.remove(&name);
            return Ok(());
        }
        let files = self.begin_commit(change)?;
        self.log_trashed(self.catalog.drop_tables(&[name], files).await?);
        Ok(())
    }

    async fn plan_removal(
        &self,
        change: &mut StoreChange,
        name: &FullName,
        entry: &CatalogEntry,
    ) -> Result<()> {
        check_owner(&self.job.caller, entry.owner(), name)?;
        if let CatalogEntry::Table(table) = entry
            && table.owns_files()
        {
            let mut rights = OwnerRights::of(table);
            for folder in table.folders() {
                if self.may_destroy(&mut rights, folder).await? {
                    change.remove(folder.clone(), self.destroyer(name, folder));
                }
            }
        }
        Ok(())
    }
}
