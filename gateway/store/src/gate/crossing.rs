//! Turns the steps of a change that no rename could make into steps that renames can.
//!
//! What comes from another mount or zone is first copied to a scratch folder beside its target. A
//! mount point or a zone stays, and has its entries replaced.

use std::collections::{BTreeMap, BTreeSet};

use howdah_common::{Caller, Error, FileStatus, Kind, Result, StorePath};
use uuid::Uuid;

use super::{
    handle::Gate,
    original::CopiedOriginal,
    rules::Destroyer,
    scratch::{is_searched, is_set_aside},
    step::{ChangeStep, Crossing},
};
use crate::{Lock, RenameReach, list_all, walk};

/// Starts the key of a change's scratch folders. The change holds a lock of the same name.
const KEY_PREFIX: &str = "change-";

/// The copies that one change makes.
pub(super) struct Ferry<'a> {
    gate: &'a Gate,
    caller: &'a Caller,
    key: String,
    /// Taken for the first copy.
    lock: Option<Lock>,
    reaches: BTreeMap<StorePath, RenameReach>,
    originals: Vec<CopiedOriginal>,
}

impl<'a> Ferry<'a> {
    pub fn new(gate: &'a Gate, caller: &'a Caller) -> Self {
        let key = format!("{KEY_PREFIX}{}", Uuid::new_v4().simple());
        Self { gate, caller, key, lock: None, reaches: BTreeMap::new(), originals: Vec::new() }
    }

    pub async fn within_reach(&mut self, steps: Vec<ChangeStep>) -> Result<Vec<ChangeStep>> {
        let mut ready = Vec::new();
        for mut step in steps {
            let keeps_target = self.keeps_target(&step).await?;
            if let Some(incoming) = &mut step.incoming
                && step.crossing == Crossing::Copies
            {
                // The folders between which something is renamed.
                let (from, to) = if keeps_target {
                    (incoming.clone(), step.target.clone())
                } else {
                    (folder_of(incoming), folder_of(&step.target))
                };
                if self.is_far(&from, &to).await? {
                    let copy = self.copy_near(incoming, &to).await?;
                    ready.push(self.removal_of(std::mem::replace(incoming, copy)));
                }
            }
            match (&step.incoming, &step.destroyer) {
                (Some(incoming), Some(by)) if keeps_target => {
                    ready.extend(self.entry_by_entry(incoming, &step.target, by).await?);
                }
                _ => ready.push(step),
            }
        }
        Ok(ready)
    }

    /// What must be found unchanged, under the lock, before the steps are made.
    pub fn take_originals(&mut self) -> Vec<CopiedOriginal> {
        std::mem::take(&mut self.originals)
    }

    /// A user's goes to the trash, since a file that is open grows with no change to its status.
    fn removal_of(&self, original: StorePath) -> ChangeStep {
        let is_ours = self.gate.is_own_draft(self.caller, &original);
        ChangeStep::removal(
            original,
            if is_ours { Destroyer::Unchecked } else { Destroyer::ByPath },
        )
    }

    /// Whether the step's target must stay, and have its entries replaced. A plain folder in a
    /// zone's place would hold its files unencrypted.
    async fn keeps_target(&mut self, step: &ChangeStep) -> Result<bool> {
        let Self { gate, caller, .. } = *self;
        let store = &*gate.store;
        let target = &step.target;
        let (Some(incoming), Some(_)) = (&step.incoming, &step.destroyer) else {
            return Ok(false);
        };
        if store.may_hold_zones(caller, target).await? {
            match walk(store, caller, target, is_searched).await {
                Err(error) if matches!(error.kind, Kind::NotFound | Kind::NotADirectory) => {}
                entries => {
                    let mut inner = entries?;
                    inner.retain(|entry| entry.path != *target);
                    self.refuse_zones(target, &inner).await?;
                }
            }
        }
        if !step.is_drafted_within() && !self.is_boundary(target).await? {
            return Ok(false);
        }
        if !store.status(caller, incoming).await?.is_folder() {
            let message = format!("`{target}` is a mount point or an encryption zone, not a file");
            return Err(Error::new(Kind::IsADirectory, message).hint("name a path below it"));
        }
        Ok(true)
    }

    /// Neither a replacement of `top` nor a copy of it would have a zone in the same place.
    async fn refuse_zones(&mut self, top: &StorePath, entries: &[FileStatus]) -> Result<()> {
        for entry in entries {
            let inner = &entry.path;
            if entry.is_folder() && self.is_boundary(inner).await? {
                let message = format!(
                    "`{top}` is or holds the encryption zone or mount point `{inner}`, which \
                     would become a plain folder"
                );
                return Err(Error::new(Kind::PermissionDenied, message)
                    .hint("name a folder that holds none, or delete the zone first"));
            }
        }
        Ok(())
    }

    async fn entry_by_entry(
        &self,
        incoming: &StorePath,
        target: &StorePath,
        by: &Destroyer,
    ) -> Result<Vec<ChangeStep>> {
        let store = &*self.gate.store;
        let mut steps = Vec::new();
        let mut taken = BTreeSet::new();
        for entry in list_all(store, self.caller, incoming).await? {
            let place = target.join(entry.path.name())?;
            taken.insert(place.clone());
            steps.push(ChangeStep::replacement(entry.path, place, by.clone()));
        }
        for old in list_all(store, self.caller, target).await? {
            if !is_set_aside(&old.path) && !taken.contains(&old.path) {
                steps.push(ChangeStep::removal(old.path, by.clone()));
            }
        }
        // Last, once its entries have left it.
        steps.push(ChangeStep::removal(incoming.clone(), Destroyer::Unchecked));
        Ok(steps)
    }

    /// Whether no rename takes an entry of the folder `from` to the folder `to`.
    pub async fn is_far(&mut self, from: &StorePath, to: &StorePath) -> Result<bool> {
        let reach = self.reach_in(to.clone()).await?;
        Ok(!self.reach_in(from.clone()).await?.joins(&reach))
    }

    /// A copy of `incoming` that can be renamed into `folder`.
    pub async fn copy_near(
        &mut self,
        incoming: &StorePath,
        folder: &StorePath,
    ) -> Result<StorePath> {
        let Self { gate, caller, .. } = *self;
        let store = &*gate.store;
        let original = CopiedOriginal::survey(store, caller, incoming).await?;
        self.refuse_zones(incoming, &original.entries).await?;
        if self.lock.is_none() {
            self.lock = Some(Lock::acquire(gate.locks.join(&self.key)).await?);
        }
        let reach = self.reach_in(folder.clone()).await?;
        let scratch = gate.scratch.make(caller, &self.key, folder, &reach).await?;
        let copy = scratch.join(&Uuid::new_v4().simple().to_string())?;
        original.copy_to(store, caller, &copy).await?;
        self.originals.push(original);
        Ok(copy)
    }

    async fn is_boundary(&mut self, folder: &StorePath) -> Result<bool> {
        Ok(self.reach_in(folder.clone()).await?.begins_at(folder))
    }

    async fn reach_in(&mut self, folder: StorePath) -> Result<RenameReach> {
        if let Some(known) = self.reaches.get(&folder) {
            return Ok(known.clone());
        }
        let reach = self.gate.store.reach_in(self.caller, &folder).await?;
        self.reaches.insert(folder, reach.clone());
        Ok(reach)
    }

    /// Deletes the copies that have not been moved into place.
    pub async fn finish(self) {
        if self.lock.is_some()
            && let Err(error) = self.gate.remove_copies(&self.key).await
        {
            tracing::warn!(%error, "a change's copies are left for the next sweep");
        }
    }
}

pub(super) fn folder_of(entry: &StorePath) -> StorePath {
    entry.parent().unwrap_or_else(StorePath::root)
}

impl Gate {
    /// Deletes the copies of changes that were cut off.
    pub async fn sweep(&self) -> Result<()> {
        for key in self.scratch.keys().iter().filter(|key| key.starts_with(KEY_PREFIX)) {
            if let Some(_abandoned) = Lock::acquire_if_free(self.locks.join(key))? {
                self.remove_copies(key).await?;
            }
        }
        Ok(())
    }

    /// Undoing a change moves its copies back, so they stay until it is undone.
    async fn remove_copies(&self, key: &str) -> Result<()> {
        let still = self.hold_still().await?;
        if !self.transactions.unsettled()?.is_empty() {
            return Ok(());
        }
        drop(still);
        self.scratch.remove(key).await
    }
}
