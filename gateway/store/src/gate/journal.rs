//! Makes several renames one change. A journal in the home says what is being done, so that whoever
//! comes next can undo what a failure or a crash cut off.
//!
//! What is replaced waits in a hidden bin beside its place, and goes to the trash only at the end.
//!
//! Invariant: one change at a time is made or undone in a home, under its lock.
//! Invariant: a journal that is found under that lock has been abandoned.

use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use howdah_common::{Caller, Context, Kind, Result, Role, StorePath, durable};
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;

use super::Gate;
use crate::find;

const VERSION: u64 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Journal {
    version: u64,
    user: String,
    #[serde(default)]
    is_admin: bool,
    /// Every move has been made, and only the bins are left to clear.
    is_done: bool,
    pub moves: Vec<Move>,
    /// The folders that the change makes.
    new_folders: Vec<StorePath>,
    /// The home's files that it rewrites, as they were.
    old_records: Vec<Record>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Move {
    pub target: StorePath,
    /// What takes the target's place.
    pub incoming: Option<StorePath>,
    /// Where what was there waits.
    pub bin: Option<StorePath>,
    pub skips_trash: bool,
}

/// A small file in the home that changes with the store, such as a table's definition.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub path: PathBuf,
    /// `None` for no file.
    pub content: Option<String>,
}

impl Record {
    fn read(home: &Path, path: &Path) -> Result<Self> {
        let content = match fs::read_to_string(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            content => Some(content.context(|| format!("cannot read {}", path.display()))?),
        };
        Ok(Self { path: path.strip_prefix(home).unwrap_or(path).into(), content })
    }

    fn write(&self, home: &Path) -> Result<()> {
        let path = home.join(&self.path);
        match &self.content {
            Some(content) => {
                path.parent().map(fs::create_dir_all).transpose()?;
                durable::write(&path, content.as_bytes())
            }
            None => durable::remove(&path),
        }
    }
}

impl Journal {
    pub fn read(file: &Path) -> Result<Option<Self>> {
        let Some(json) = durable::read_json::<serde_json::Value>(file)? else { return Ok(None) };
        durable::check_version(file.display(), json["version"].as_u64().unwrap_or(0), VERSION)?;
        serde_json::from_value(json).context(|| format!("cannot read {}", file.display()))
    }

    /// The paths that it may have left half changed.
    pub fn unsettled(&self) -> Vec<StorePath> {
        let moves = self.moves.iter().filter(|_| !self.is_done);
        moves.map(|one| one.target.clone()).collect()
    }

    async fn save(&self, file: &Path) -> Result<()> {
        let (journal, file) = (self.clone(), file.to_owned());
        spawn_blocking(move || durable::write_json(&file, &journal)).await?
    }

    fn caller(&self) -> Caller {
        Caller::new(
            &self.user,
            [Role::Read, Role::Write].into_iter().chain(self.is_admin.then_some(Role::Admin)),
        )
    }
}

impl Gate {
    /// Returns where in the trash the old files went. The caller holds the lock.
    pub(super) async fn carry_out(
        &self,
        caller: &Caller,
        moves: Vec<Move>,
        new_folders: Vec<StorePath>,
        records: Vec<Record>,
    ) -> Result<Vec<StorePath>> {
        let old_records = records.iter().map(|record| Record::read(&self.home, &record.path));
        let mut journal = Journal {
            version: VERSION,
            user: caller.user.clone(),
            is_admin: caller.has(Role::Admin),
            is_done: false,
            moves,
            new_folders,
            old_records: old_records.collect::<Result<_>>()?,
        };
        let file = self.journals().join(format!("{}.json", uuid::Uuid::now_v7().simple()));
        journal.save(&file).await?;
        if let Err(error) = self.apply(&file, &journal, records).await {
            if let Err(error) = self.undo(&file, journal).await {
                tracing::warn!(%error, "a change that failed is left to be undone later");
            }
            return Err(error);
        }
        journal.is_done = true;
        Ok(self.clear_bins(&file, &journal).await.unwrap_or_else(|error| {
            tracing::warn!(%error, "replaced files are left to go to the trash later");
            Vec::new()
        }))
    }

    async fn apply(&self, file: &Path, journal: &Journal, records: Vec<Record>) -> Result<()> {
        let caller = &journal.caller();
        self.announce(&journal.unsettled())?;
        for folder in &journal.new_folders {
            self.store.make_folders(caller, folder, None).await?;
        }
        for Move { target, incoming, bin, .. } in &journal.moves {
            if let Some(bin) = bin {
                self.store.rename(caller, target, bin, false).await?;
            }
            if let Some(incoming) = incoming {
                self.store.rename(caller, incoming, target, false).await?;
            }
        }
        self.write_records(records).await?;
        Journal { is_done: true, ..journal.clone() }.save(file).await
    }

    async fn write_records(&self, records: Vec<Record>) -> Result<()> {
        let home = self.home.clone();
        spawn_blocking(move || records.iter().try_for_each(|record| record.write(&home))).await?
    }

    /// Undoes an abandoned change, or clears the bins of one that was done.
    pub(super) async fn recover(&self, file: &Path, journal: Journal) -> Result<()> {
        if journal.is_done {
            return self.clear_bins(file, &journal).await.map(drop);
        }
        self.undo(file, journal).await
    }

    /// Safe to repeat, and whether or not what was coming in still has its place to go back to.
    async fn undo(&self, file: &Path, mut journal: Journal) -> Result<()> {
        let is_stale = |old: &Record| {
            let now = Record::read(&self.home, &self.home.join(&old.path));
            !now.is_ok_and(|now| now.content == old.content)
        };
        let had_records = !journal.old_records.is_empty();
        let stale = journal.old_records.drain(..).filter(is_stale).collect();
        self.write_records(stale).await?;
        let undone = self.undo_moves(&journal).await;
        if undone.is_err() && had_records {
            // By the next try, later statements may have rewritten them.
            journal.save(file).await?;
        }
        undone.and_then(|()| durable::remove(file))
    }

    async fn undo_moves(&self, journal: &Journal) -> Result<()> {
        let caller = &journal.caller();
        let exists =
            |path| async move { find(&*self.store, caller, path).await.map(|it| it.is_some()) };
        for Move { target, incoming, bin, .. } in journal.moves.iter().rev() {
            if let Some(bin) = bin
                && !exists(bin).await?
            {
                continue;
            }
            if let Some(incoming) = incoming
                && exists(target).await?
                && !exists(incoming).await?
            {
                let parent = incoming.parent().unwrap_or_else(StorePath::root);
                self.store.make_folders(caller, &parent, None).await?;
                self.store.rename(caller, target, incoming, false).await?;
            }
            let Some(bin) = bin else { continue };
            match self.store.rename(caller, bin, target, false).await {
                // Something other than this home's gateways has written there since.
                Err(error) if error.kind == Kind::AlreadyExists => {
                    self.trash.prepare(caller).await?;
                    self.trash.take(caller, bin, target).await?;
                }
                restored => restored?,
            }
        }
        for folder in journal.new_folders.iter().rev() {
            match self.store.delete(caller, folder, false).await {
                Err(error) if error.kind != Kind::NotEmpty => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    async fn clear_bins(&self, file: &Path, journal: &Journal) -> Result<Vec<StorePath>> {
        let caller = &journal.caller();
        let mut trashed = Vec::new();
        for Move { target, bin, skips_trash, .. } in &journal.moves {
            let Some(bin) = bin else { continue };
            if *skips_trash {
                self.store.delete(caller, bin, true).await?;
            } else if find(&*self.store, caller, bin).await?.is_some() {
                trashed.push(self.trash.take(caller, bin, target).await?);
            }
        }
        durable::remove(file).map(|()| trashed)
    }
}
