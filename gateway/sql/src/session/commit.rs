//! Gathers a statement's moves of files, and has them made.
//!
//! Invariant: all that a statement changes, in the store and in the catalog, is made, or none.

use std::collections::BTreeSet;

use howdah_common::{Error, Kind, Result, StorePath};
use howdah_store::{Destroyer, StoreChange};

use super::state::ScriptSession;
use crate::catalog::{FileChange, FullName, Table, Trashed};

impl<'a> ScriptSession<'a> {
    /// The last step before a commit. From here on the statement is neither started again nor
    /// killed for a stop.
    pub(super) fn begin_commit(&self, change: StoreChange) -> Result<FileChange<'a>> {
        self.reads.finish();
        self.overseer.before_change()?;
        Ok(FileChange { gate: &self.job.gate, caller: &self.job.caller, change })
    }

    /// For a statement that changes nothing in the catalog.
    pub(super) async fn commit_files(&self, change: StoreChange) -> Result<()> {
        let files = self.begin_commit(change)?;
        self.log_trashed(files.commit().await?);
        Ok(())
    }

    pub(super) fn log_trashed(&self, trashed: Trashed) {
        if let [first, others @ ..] = &trashed[..] {
            let more = if others.is_empty() { "" } else { ", and beside it" };
            self.job.log(format!("The old files are in the trash: {first}{more}"));
        }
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
        change: &mut StoreChange,
        staged: &StorePath,
        target: StorePath,
        by: Destroyer,
    ) -> Result<()> {
        self.files.make_folder(staged).await?;
        if self.files.find(&target).await?.is_some_and(|old| !old.is_folder()) {
            return Err(Error::new(Kind::NotADirectory, format!("{target} is a file")));
        }
        change.replace(staged.clone(), target, by);
        Ok(())
    }

    /// Adds the files of `staged` to those of `target`.
    pub(super) async fn plan_append(
        &self,
        change: &mut StoreChange,
        staged: &StorePath,
        target: &StorePath,
    ) -> Result<()> {
        self.files.restore_if_missing(target).await?;
        if self.files.find(staged).await?.is_none() {
            return self.files.make_folder(target).await;
        }
        for file in self.files.visible(staged).await? {
            let place = target.join(file.path.name())?;
            change.add(file.path, place);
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
