//! Tables that several users work on.

use std::collections::BTreeSet;

use howdah_common::{Attributes, Caller, FileStatus, Kind, Result, Role, STICKY, StorePath};
use howdah_store::FileAccess;

use super::state::ScriptSession;
use crate::catalog::{CatalogEntry, FullName, Table};

const OTHERS_WRITE: u16 = 0o022;

/// Asks which of a table's folders its owner could delete, within one statement.
pub(super) struct OwnerRights<'a> {
    table: &'a Table,
    /// Asked once, however many partitions lie there.
    may_delete_location: Option<bool>,
}

impl<'a> OwnerRights<'a> {
    pub fn of(table: &'a Table) -> Self {
        Self { table, may_delete_location: None }
    }
}

impl ScriptSession<'_> {
    /// Someone who cannot write a table must not hold its lock for as long as their query runs.
    pub(super) async fn check_writable(&self, name: &FullName) -> Result<()> {
        let caller = &self.job.caller;
        let Some(CatalogEntry::Table(table)) = self.find(name).await? else { return Ok(()) };
        if caller.owns(&table.owner) {
            return Ok(());
        }
        match self.job.store.check_access(caller, &table.location, FileAccess::CHANGE).await {
            Err(error) if error.kind == Kind::PermissionDenied => Err(error),
            _ => Ok(()),
        }
    }

    /// A table's owner can point it at any folder, which an admin who clears the table must not
    /// take for the table's own.
    pub(super) async fn may_destroy(
        &self,
        rights: &mut OwnerRights<'_>,
        folder: &StorePath,
    ) -> Result<bool> {
        let table = rights.table;
        if self.job.caller.user == table.owner {
            return Ok(true);
        }
        let Some(found) = self.files.find(folder).await? else { return Ok(true) };
        let is_within = folder.below(&table.location).is_some();
        let is_its = is_within && self.is_location_owners(rights).await?
            || self.is_owners(table, &found).await?;
        if !is_its {
            self.job.log(format!("{folder} stays, since {} could not delete it", table.owner));
        }
        Ok(is_its)
    }

    async fn is_location_owners(&self, rights: &mut OwnerRights<'_>) -> Result<bool> {
        if let Some(known) = rights.may_delete_location {
            return Ok(known);
        }
        let is_owners = match self.files.find(&rights.table.location).await? {
            Some(found) => self.is_owners(rights.table, &found).await?,
            None => false,
        };
        rights.may_delete_location = Some(is_owners);
        Ok(is_owners)
    }

    async fn is_owners(&self, table: &Table, found: &FileStatus) -> Result<bool> {
        if found.owner == table.owner || found.permission & STICKY != 0 {
            return Ok(found.owner == table.owner);
        }
        let owner = Caller::new(&table.owner, [Role::Read, Role::Write]);
        match self.job.store.check_access(&owner, &found.path, FileAccess::CHANGE).await {
            Err(error) if error.kind == Kind::PermissionDenied => Ok(false),
            checked => checked.map(|()| true),
        }
    }

    /// Where others may write in a table's folder, they may in its new partitions' too. The rows
    /// are in place by now, so a failure does not fail the statement.
    pub(super) async fn share_like_table(&self, location: &StorePath, folders: &[StorePath]) {
        let is_inside = |it: &StorePath| it.below(location).is_some_and(|it| !it.is_empty());
        let levels: BTreeSet<_> =
            folders.iter().flat_map(|it| it.ancestors().filter(is_inside)).collect();
        if levels.is_empty() {
            return;
        }
        let Ok(Some(top)) = self.files.find(location).await else { return };
        if top.permission & OTHERS_WRITE == 0 {
            return;
        }
        let caller = &self.job.caller;
        for level in &levels {
            let share = async {
                let found = self.job.store.status(caller, level).await?;
                // One that is another's, or was given a mode on purpose, stays as it is.
                if found.owner != caller.user
                    || found.permission != top.permission & !(OTHERS_WRITE | STICKY)
                {
                    return Ok(());
                }
                let mode = Attributes { permission: Some(top.permission), ..Attributes::default() };
                let hadoop = self.job.store.hadoop_ops_to("change a folder's mode")?;
                hadoop.set_attributes(caller, level, mode).await
            };
            if let Err(error) = share.await {
                self.job.log(format!("{level} keeps its mode: {error}"));
            }
        }
    }
}
