//! What one statement changes, in the store and in the catalog.
//!
//! Invariant: all of it is made, or none.
//! Invariant: a statement holds its tables' locks from before it reads them until it has ended.

use std::{
    collections::{BTreeMap, BTreeSet},
    pin::pin,
    time::Duration,
};

use howdah_common::{Error, Kind, Result, StorePath};
use howdah_store::{Change, Destroyer, Lock};
use tokio::time::timeout;

use super::Session;
use crate::{
    catalog::{Entry, FullName, Table},
    syntax::ast::{Alteration, Statement, Target},
};

const QUIET_WAIT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Update {
    pub files: Change,
    /// Each as it is to be. `None` drops it.
    pub tables: BTreeMap<FullName, Option<Table>>,
}

impl Session<'_> {
    pub(super) async fn lock_tables(&self, statement: &Statement) -> Result<Vec<Lock>> {
        let named = match statement {
            Statement::Insert(inserts) => {
                let tables = inserts.iter().filter_map(|insert| match &insert.target {
                    Target::Table { name, .. } => Some(name),
                    Target::Directory(..) => None,
                });
                tables.collect()
            }
            Statement::CreateTable(table) if !table.temporary => vec![&table.name],
            Statement::CreateView(view) => vec![&view.name],
            Statement::Alter(name, Alteration::Rename(new_name)) => vec![name, new_name],
            Statement::Load { table: name, .. }
            | Statement::Drop { name, .. }
            | Statement::Truncate(name, _)
            | Statement::Alter(name, _)
            | Statement::Repair { table: name, .. } => vec![name],
            _ => Vec::new(),
        };
        let named: Vec<_> = named.into_iter().map(|name| self.full_name(name)).collect();
        if matches!(statement, Statement::Insert(_)) {
            for name in &named {
                self.check_writable(name).await?;
            }
        }
        self.lock(named.into_iter()).await
    }

    pub(super) async fn lock(&self, names: impl Iterator<Item = FullName>) -> Result<Vec<Lock>> {
        self.reads.finish();
        let lasting = names.filter(|name| !self.temporary.contains_key(name));
        let mut locking =
            pin!(self.job.gate.lock_tables(lasting.map(|name| name.to_string()).collect()));
        let locks = match timeout(QUIET_WAIT, &mut locking).await {
            Ok(locks) => locks?,
            Err(_) => {
                self.job.log("Waiting for another statement that changes the same table");
                locking.await?
            }
        };
        // The last holder may have died half-way through its change.
        self.job.gate.settle().await.map(|()| locks)
    }

    pub(super) async fn commit(&mut self, Update { mut files, tables }: Update) -> Result<()> {
        let (temporary, lasting): (Vec<_>, Vec<_>) =
            tables.into_iter().partition(|(name, _)| self.temporary.contains_key(name));
        let mut new_partitions = Vec::new();
        for (name, table) in lasting {
            if let Some(new) = &table
                && !new.partitions.is_empty()
                && let Some(Entry::Table(old)) = self.catalog.find(&name)?
            {
                let added = new.partitions.iter().filter(|it| !old.partitions.contains_key(it.0));
                let folders: Vec<_> = added.map(|(_, folder)| folder.clone()).collect();
                new_partitions.push((old, folders));
            }
            files.record(self.catalog.record(&name, table.map(Entry::Table))?);
        }
        self.reads.finish();
        self.runner.overseer.before_change()?;
        let trashed = self.job.gate.commit(&self.job.caller, files).await?;
        if let [first, others @ ..] = &trashed[..] {
            let more = if others.is_empty() { "" } else { ", and beside it" };
            self.job.log(format!("The old files are in the trash: {first}{more}"));
        }
        for (table, folders) in &new_partitions {
            self.share_like_table(table, folders.iter()).await;
        }
        for (name, table) in temporary {
            match table {
                Some(table) => self.temporary.insert(name, table),
                None => self.temporary.remove(&name),
            };
        }
        Ok(())
    }

    /// On whose behalf a statement on `name` destroys `folder`.
    pub(super) fn destroyer(&self, name: &FullName, folder: &StorePath) -> Destroyer {
        if folder.below(&self.job.scratch).is_some() {
            Destroyer::Unchecked
        } else if self.temporary.contains_key(name) {
            // It only hides a lasting table of its name, and has no claim to that one's files.
            Destroyer::Table(format!("temporary {name}"))
        } else {
            Destroyer::Table(name.to_string())
        }
    }

    /// Has `target` hold the files of `staged`, and no others.
    pub(super) async fn plan_replace(
        &self,
        update: &mut Update,
        staged: &StorePath,
        target: StorePath,
        by: Destroyer,
    ) -> Result<()> {
        self.files.make_folder(staged).await?;
        if self.files.find(&target).await?.is_some_and(|old| !old.is_folder()) {
            return Err(Error::new(Kind::NotADirectory, format!("{target} is a file")));
        }
        update.files.replace(staged.clone(), target, by);
        Ok(())
    }

    /// Adds the files of `staged` to those of `target`.
    pub(super) async fn plan_append(
        &self,
        update: &mut Update,
        staged: &StorePath,
        target: &StorePath,
    ) -> Result<()> {
        self.files.restore_if_missing(target).await?;
        if self.files.find(staged).await?.is_none() {
            return self.files.make_folder(target).await;
        }
        for file in self.files.visible(staged).await? {
            let place = target.join(file.path.name())?;
            update.files.add(file.path, place);
        }
        Ok(())
    }
}

/// Refuses to destroy the folders of `doomed` partitions if another partition's files are in one.
pub fn check_others_stay<'a>(
    table: &Table,
    doomed: impl Iterator<Item = &'a String>,
) -> Result<()> {
    let doomed: BTreeSet<_> = doomed.collect();
    let folders =
        doomed.iter().map(|name| table.folder_of(name)).collect::<Result<BTreeSet<_>>>()?;
    for (name, folder) in table.partitions.iter().filter(|(name, _)| !doomed.contains(name)) {
        if let Some(shared) = folder.ancestors().find(|above| folders.contains(above)) {
            let message =
                format!("`{shared}` also holds the partition {name}, so it is left as it is");
            return Err(Error::new(Kind::PermissionDenied, message)
                .hint("give each partition a folder of its own, with SET LOCATION"));
        }
    }
    Ok(())
}
