//! Finds what a name stands for: one of the job's own tables, a temporary one, or the catalog's.

use std::collections::BTreeMap;

use howdah_common::{Context, Dataset, Error, Kind, Result, StorePath};

use super::Session;
use crate::{
    catalog::{Entry, FullName, Part, Table},
    error::nearest,
    import::{Source, clock::parse_zone},
    plan::Readable,
    scan::Scan,
    syntax::ast::TableName,
};

impl Session<'_> {
    pub(super) async fn open_inputs(&mut self, tables: &BTreeMap<String, Dataset>) -> Result<()> {
        for (name, data) in tables {
            let source = Source::open(&self.files, data).await;
            let layout = source.context(|| format!("cannot read `{name}`"))?.layout;
            let scan = Scan::unpartitioned(&self.files, layout, data.path.clone())?;
            self.inputs.insert(name.to_lowercase(), scan);
        }
        Ok(())
    }

    pub(super) fn full_name(&self, name: &TableName) -> FullName {
        within(name, &self.database)
    }

    pub(super) fn input(&self, name: &TableName) -> Option<&Scan> {
        self.inputs.get(&name.name).filter(|_| name.database.is_none())
    }

    pub(super) fn find(&self, name: &FullName) -> Result<Option<Entry>> {
        match self.temporary.get(name) {
            Some(table) => Ok(Some(Entry::Table(table.clone()))),
            None => self.catalog.find(name),
        }
    }

    pub(super) fn entry(&self, name: &FullName) -> Result<Entry> {
        if let Some(entry) = self.find(name)? {
            return Ok(entry);
        }
        let stored = self.catalog.entries(&name.database)?;
        let known = self.inputs.keys().chain(&stored).map(String::as_str);
        Err(nearest(missing(name), &name.name, known))
    }

    pub(super) fn readable(&self, name: &TableName, database: &str) -> Result<Readable> {
        let full_name = within(name, database);
        if let Some(scan) = self.input(name) {
            return match self.find(&full_name) {
                // Or anyone could stop a pipeline, by making a table with the name of one of its steps.
                Ok(Some(table)) if table.owner() == self.job.caller.user => Err(clash(name)),
                _ => {
                    self.reads.note(&scan.folders);
                    Ok(Readable::Table(vec![Part { scan: scan.clone(), lacked: 0..0 }]))
                }
            };
        }
        Ok(match self.entry(&full_name)? {
            Entry::Table(table) => {
                self.reads.note(table.folders());
                let zone = parse_zone(&self.settings.options(database).environment.zone)?;
                let mut parts = table.scans(&self.files)?;
                parts.iter_mut().for_each(|part| part.scan.layout.zone = Some(zone));
                Readable::Table(parts)
            }
            Entry::View(view) => Readable::View(view),
        })
    }

    /// A table that statements may change.
    pub(super) fn table(&self, name: &TableName) -> Result<Table> {
        if self.input(name).is_some() {
            return Err(Error::invalid(format!(
                "`{name}` is an earlier result, which cannot be changed"
            )));
        }
        match self.entry(&self.full_name(name))? {
            Entry::Table(table) => Ok(table),
            Entry::View(_) => Err(Error::invalid(format!("`{name}` is a view, and not a table"))),
        }
    }

    pub(super) fn check_owner(&self, owner: &str, name: &dyn std::fmt::Display) -> Result<()> {
        if self.job.caller.owns(owner) {
            return Ok(());
        }
        Err(Error::new(Kind::PermissionDenied, format!("`{name}` belongs to {owner}"))
            .hint("only its owner or an administrator may change it"))
    }

    /// Changes the table as it is now, which may not be as it was last read.
    pub(super) fn edit<T>(
        &mut self,
        name: &TableName,
        edit: impl FnOnce(&mut Table) -> Result<T>,
    ) -> Result<T> {
        let name = self.full_name(name);
        if let Some(table) = self.temporary.get_mut(&name) {
            return edit(table);
        }
        self.runner.overseer.before_change()?;
        self.catalog.change(&name, |entry| match entry {
            Some(Entry::Table(table)) => edit(table),
            _ => Err(missing(&name)),
        })
    }

    /// A path, or a URI within the store.
    pub(super) fn location(&self, text: &str) -> Result<StorePath> {
        StorePath::in_store(text, &self.files.store.uri(&StorePath::root())).unwrap_or_else(|| {
            Err(Error::invalid(format!("'{text}' is not a place in the store"))
                .hint("give a path that starts with `/`; `howdah fs put` copies files there"))
        })
    }
}

pub fn within(name: &TableName, database: &str) -> FullName {
    FullName {
        database: name.database.as_deref().unwrap_or(database).into(),
        name: name.name.clone(),
    }
}

fn missing(name: &FullName) -> Error {
    Error::not_found(format!(
        "there is no table `{}` in the database `{}`",
        name.name, name.database
    ))
}

pub fn clash(name: &TableName) -> Error {
    Error::new(Kind::AlreadyExists, format!("`{name}` is both a table and an earlier result"))
        .hint("rename the step or the table")
}
