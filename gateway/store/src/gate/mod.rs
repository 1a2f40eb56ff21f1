//! The gate that every delete and overwrite passes, but for those of Hadoop's own clients.
//!
//! Invariant: nothing is destroyed before `rules` has seen it, and what is goes to the trash.
//! Invariant: a change to several paths is made whole or not at all.
//!
//! Deliberately absent: locks between homes. Two that share a cluster do not wait for each other.

mod change;
mod files;
mod journal;
mod rules;
#[cfg(test)]
mod tests;
mod watch;

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use howdah_common::{Caller, Context, Result, StorePath};
use sha2::{Digest, Sha256};

pub use self::{
    change::Change,
    files::DeleteOptions,
    journal::Record,
    rules::{Destroyer, Places, TableFolder, TableFolders, foreign_table},
    watch::Watch,
};
use self::{journal::Journal, rules::Rules};
use crate::{Lock, Store, Trash};

#[derive(Default)]
pub struct GateSettings {
    pub places: Places,
    pub tables: Option<Arc<dyn TableFolders>>,
    pub keep_trash: Duration,
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Gate {
    store: Arc<dyn Store>,
    settings: Arc<GateSettings>,
    trash: Trash,
    home: PathBuf,
    /// Holds the journals, the log of changes and the locks.
    folder: PathBuf,
}

impl Gate {
    pub fn open(store: Arc<dyn Store>, home: &Path, settings: GateSettings) -> Result<Self> {
        let folder = home.join("gateway/gate");
        for name in ["journals", "locks", "trash"] {
            let made = fs::create_dir_all(folder.join(name));
            made.context(|| format!("cannot make {}", folder.display()))?;
        }
        let trash = Trash::new(store.clone(), folder.join("trash"), settings.keep_trash);
        Ok(Self { store, settings: settings.into(), trash, home: home.into(), folder })
    }

    pub fn trash(&self) -> &Trash {
        &self.trash
    }

    /// Refuses to let `path` be deleted, replaced or moved away, if that would hit what must stay.
    pub async fn check(&self, caller: &Caller, path: &StorePath, by: &Destroyer) -> Result<()> {
        self.rules(caller).await?.check(path, by).await
    }

    /// Refuses a new file at `path`, if that lies in a kept version.
    pub async fn check_addition(&self, caller: &Caller, path: &StorePath) -> Result<()> {
        rules::check_addition(&*self.store, caller, path).await
    }

    async fn rules<'a>(&'a self, caller: &'a Caller) -> Result<Rules<'a>> {
        let catalog = self.settings.tables.clone();
        let tables = tokio::task::spawn_blocking(|| catalog.map_or(Ok(Vec::new()), |it| it.all()));
        let places = &self.settings.places;
        Ok(Rules { store: &*self.store, caller, places, tables: tables.await?? })
    }

    /// Waits until no other statement of this home writes any of these tables.
    pub async fn lock_tables(&self, names: BTreeSet<String>) -> Result<Vec<Lock>> {
        let mut locks = Vec::new();
        for name in names {
            let file = hex::encode(&Sha256::digest(name)[..16]);
            locks.push(Lock::acquire(self.folder.join("locks").join(file)).await?);
        }
        Ok(locks)
    }

    /// Waits for a change that is under way, and undoes any that was abandoned.
    pub async fn settle(&self) -> Result<()> {
        if !self.journal_files()?.is_empty() {
            self.hold_still().await?;
        }
        Ok(())
    }

    /// As [`Self::settle`], and no change begins until the lock is dropped.
    pub async fn hold_still(&self) -> Result<Lock> {
        let lock = Lock::acquire(self.folder.join("locks/changes")).await?;
        let gate = self.clone();
        let recovery = async move {
            for file in gate.journal_files()?.iter().rev() {
                let Some(journal) = Journal::read(file)? else { continue };
                // One that cannot be undone stands in the way of its own paths alone.
                if let Err(error) = gate.recover(file, journal).await {
                    tracing::warn!(journal = %file.display(), %error, "cannot settle a change");
                }
            }
            Ok(lock)
        };
        tokio::spawn(recovery).await?
    }

    /// The paths of the changes that are under way, or were cut off.
    fn unsettled(&self) -> Result<Vec<StorePath>> {
        let mut paths = Vec::new();
        for file in self.journal_files()? {
            paths.extend(Journal::read(&file)?.iter().flat_map(Journal::unsettled));
        }
        Ok(paths)
    }

    fn journals(&self) -> PathBuf {
        self.folder.join("journals")
    }

    /// Oldest first.
    fn journal_files(&self) -> Result<Vec<PathBuf>> {
        let files = fs::read_dir(self.journals())?.map(|entry| Ok(entry?.path()));
        let mut files = files.collect::<Result<Vec<_>>>()?;
        files.retain(|file| file.extension().is_some_and(|suffix| suffix == "json"));
        files.sort();
        Ok(files)
    }
}
