//! Creates and drops databases, tables and views.

use std::collections::BTreeMap;

use howdah_common::{Error, Kind, Result, Role, StorePath};
use howdah_store::Access;

use super::{Session, tables::clash, update::Update};
use crate::{
    catalog::{Column, DEFAULT_DATABASE, Database, Entry, FullName, Table, View, exists},
    error::unsupported,
    limits::check_columns,
    plan::plan_view,
    storage::FileFormat,
    syntax::{
        ast::{CreateTable, CreateView, TableName},
        parse_query,
    },
};

impl Session<'_> {
    pub(super) fn create_database(
        &self,
        name: &str,
        if_absent: bool,
        location: Option<String>,
    ) -> Result<()> {
        let location = match location {
            Some(location) => self.location(&location)?,
            None => self.catalog.default_location(name)?,
        };
        let database = Database { owner: self.job.caller.user.clone(), location };
        self.runner.overseer.before_change()?;
        match self.catalog.create_database(name, &database)? || if_absent {
            true => Ok(()),
            false => Err(Error::new(
                Kind::AlreadyExists,
                format!("the database `{name}` already exists"),
            )),
        }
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
        if if_present && self.catalog.find_database(name)?.is_none() {
            return Ok(());
        }
        self.check_owner(&self.catalog.database(name)?.owner, &name)?;
        if cascade {
            let full = |entry| FullName { database: name.into(), name: entry };
            let names: Vec<_> = self.catalog.entries(name)?.into_iter().map(full).collect();
            let _locks = self.lock(names.iter().cloned()).await?;
            self.temporary.retain(|temporary, _| temporary.database != name);
            let mut update = Update::default();
            for name in names {
                self.plan_removal(&mut update, name).await?;
            }
            self.commit(update).await?;
        }
        self.runner.overseer.before_change()?;
        self.catalog.drop_database(name)
    }

    pub(super) async fn create_table(&mut self, mut create: CreateTable) -> Result<()> {
        let name = self.full_name(&create.name);
        if self.input(&create.name).is_some() {
            return Err(clash(&create.name));
        }
        // A temporary table hides a lasting one of its name.
        if self.temporary.contains_key(&name)
            || self.catalog.find(&name)?.is_some() && !create.temporary
        {
            return if create.if_absent { Ok(()) } else { Err(exists(&name)) };
        }
        let (query, temporary) = (create.query.take(), create.temporary);
        let has_location = create.location.is_some();
        let mut table = self.described(create, &name)?;
        let rows = query.map(|query| self.plan(&query)).transpose()?;
        if let Some(rows) = &rows {
            let columns = rows.described().into_iter();
            table.columns = columns.map(|(name, ty)| (name, ty.storable()).into()).collect();
        }
        table.check()?;
        let found = self.files.find(&table.location).await?;
        if found.as_ref().is_some_and(|found| !found.is_folder()) {
            return Err(Error::new(Kind::NotADirectory, format!("{} is a file", table.location))
                .hint("a table's LOCATION is the folder that holds its files"));
        }
        if found.is_some() && table.owns_files() {
            let (store, caller) = (&self.job.store, &self.job.caller);
            store.check_access(caller, &table.location, Access::CHANGE).await.map_err(|error| {
                error.hint(
                    "a plain table owns its folder: write CREATE EXTERNAL TABLE to read another's, \
                     or choose another name or LOCATION",
                )
            })?;
        }
        if found.is_none() && has_location {
            // The folder outlasts even a temporary table.
            self.job.caller.require(Role::Write)?;
        }
        let mut update = Update::default();
        match rows {
            Some(_) if !table.partition_columns.is_empty() => {
                return Err(unsupported("PARTITIONED BY with AS SELECT"));
            }
            Some(_)
                if found.is_some() && !self.files.visible(&table.location).await?.is_empty() =>
            {
                return Err(Error::new(
                    Kind::AlreadyExists,
                    format!("{} already holds files", table.location),
                )
                .hint("remove them, or give the table another LOCATION"));
            }
            Some(rows) => self.fill(&mut update, &table, rows).await?,
            None => self.files.make_folder(&table.location).await?,
        }
        if temporary {
            self.commit(update).await?;
            self.temporary.insert(name, table);
            return Ok(());
        }
        update.tables.insert(name, Some(table));
        self.commit(update).await
    }

    fn described(&self, mut create: CreateTable, name: &FullName) -> Result<Table> {
        let location = match &create.location {
            Some(location) => self.location(location)?,
            None if create.temporary => self.fresh_folder()?,
            None => self.home_of(name)?,
        };
        if let Some(like) = &create.like {
            match self.input(like) {
                Some(scan) => {
                    create.columns = scan.columns().into_iter().map(Column::from).collect()
                }
                None => {
                    let model = self.table(like)?;
                    // With what `NULL DEFINED AS` set, though it was through a property.
                    create.format = create.format.or(Some(model.effective_format()));
                    (create.columns, create.partition_columns) =
                        (model.columns, model.partition_columns);
                }
            }
        }
        Ok(Table {
            owner: self.job.caller.user.clone(),
            external: create.external,
            columns: create.columns,
            partition_columns: create.partition_columns,
            format: create.format.unwrap_or_else(FileFormat::text),
            location,
            properties: create.properties,
            partitions: BTreeMap::new(),
            widths: BTreeMap::new(),
        })
    }

    /// Where a table of this name is kept, unless it says.
    pub(super) fn home_of(&self, name: &FullName) -> Result<StorePath> {
        self.catalog.database(&name.database)?.location.join(&name.name)
    }

    pub(super) fn create_view(&self, create: CreateView) -> Result<()> {
        let (name, query) = (self.full_name(&create.name), parse_query(&create.text)?);
        let options = self.settings.options(&self.database);
        let lasting = |source: &TableName, database: &str| {
            if self.input(source).is_some() || self.temporary.contains_key(&self.full_name(source))
            {
                return Err(Error::invalid(format!(
                    "a view cannot read `{source}`, which ends with the script"
                )));
            }
            if self.full_name(source) == name {
                return Err(Error::invalid(format!("the view `{name}` would be made from itself")));
            }
            self.readable(source, database)
        };
        let mut columns = plan_view(&query, &options, &lasting)?.described();
        check_columns(columns.iter().map(|(name, ty)| (name.as_str(), ty)))?;
        let selected = columns.iter().map(|(name, _)| name.clone()).collect();
        if !create.columns.is_empty() && create.columns.len() != columns.len() {
            let (needed, given) = (columns.len(), create.columns.len());
            return Err(Error::invalid(format!(
                "the view has {needed} columns, but {given} names"
            )));
        }
        columns.iter_mut().zip(create.columns).for_each(|(column, name)| column.0 = name);
        let view = View {
            owner: self.job.caller.user.clone(),
            columns: columns.into_iter().map(Column::from).collect(),
            text: create.text,
            database: self.database.clone(),
            selected,
        };
        self.runner.overseer.before_change()?;
        self.catalog.change(&name, |entry| {
            match entry {
                Some(_) if create.if_absent => return Ok(()),
                Some(Entry::View(old)) if create.replace => self.check_owner(&old.owner, &name)?,
                Some(_) => return Err(exists(&name)),
                None => {}
            }
            *entry = Some(Entry::View(view));
            Ok(())
        })
    }

    pub(super) async fn drop(
        &mut self,
        name: &TableName,
        is_view: bool,
        if_present: bool,
        purge: bool,
    ) -> Result<()> {
        let name = self.full_name(name);
        // Hive lets a missing table be dropped, even without IF EXISTS.
        match self.find(&name)? {
            Some(entry) if matches!(entry, Entry::View(_)) == is_view => {
                let mut update = Update::default();
                if purge {
                    update.files.skip_trash();
                }
                self.plan_removal(&mut update, name).await?;
                self.commit(update).await
            }
            Some(_) if !if_present => {
                let kind = if is_view { "TABLE" } else { "VIEW" };
                Err(Error::invalid(format!("`{name}` is a {}", kind.to_lowercase()))
                    .hint(format!("use DROP {kind}")))
            }
            _ => Ok(()),
        }
    }

    async fn plan_removal(&self, update: &mut Update, name: FullName) -> Result<()> {
        let entry = self.entry(&name)?;
        self.check_owner(entry.owner(), &name)?;
        if let Entry::Table(table) = &entry
            && table.owns_files()
        {
            for folder in table.folders() {
                if self.may_destroy(table, folder).await? {
                    update.files.remove(folder.clone(), self.destroyer(&name, folder));
                }
            }
        }
        update.tables.insert(name, None);
        Ok(())
    }
}
