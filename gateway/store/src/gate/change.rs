//! A change to several paths that is made whole or not at all.

use std::collections::BTreeSet;

use howdah_common::{Attributes, Caller, Error, FileStatus, Kind, Result, Role, StorePath};
use uuid::Uuid;

use super::{
    Destroyer, Gate, Record,
    journal::Move,
    rules::{Rules, check_addition},
};
use crate::find;

#[derive(Default)]
pub struct Change {
    steps: Vec<Step>,
    records: Vec<Record>,
    skips_trash: bool,
}

struct Step {
    target: StorePath,
    incoming: Option<StorePath>,
    /// `None` if nothing may be at the target.
    destroyer: Option<Destroyer>,
}

impl Change {
    /// Moves `incoming` to a place that is free. Missing parents are made.
    pub fn add(&mut self, incoming: StorePath, target: StorePath) {
        self.steps.push(Step { target, incoming: Some(incoming), destroyer: None });
    }

    pub fn replace(&mut self, incoming: StorePath, target: StorePath, by: Destroyer) {
        self.steps.push(Step { target, incoming: Some(incoming), destroyer: Some(by) });
    }

    /// A path that is missing is no error.
    pub fn remove(&mut self, target: StorePath, by: Destroyer) {
        self.steps.push(Step { target, incoming: None, destroyer: Some(by) });
    }

    pub fn record(&mut self, record: Record) {
        self.records.push(record);
    }

    /// Deletes for good what it replaces or removes.
    pub fn skip_trash(&mut self) {
        self.skips_trash = true;
    }

    /// Drops each removal that another covers, and refuses other steps that get in each other's way.
    fn untangle(&mut self) -> Result<()> {
        self.steps.sort_by(|a, b| a.target.cmp(&b.target));
        let mut taken = BTreeSet::new();
        for step in std::mem::take(&mut self.steps) {
            let target = &step.target;
            if let Some(incoming) = step.incoming.as_ref().filter(|it| it.overlaps(target)) {
                let message = format!("`{incoming}` cannot become `{target}`: one holds the other");
                return Err(Error::invalid(message));
            }
            match target.ancestors().find(|above| taken.contains(above)) {
                Some(_) if step.incoming.is_none() => continue,
                Some(above) => {
                    return Err(Error::invalid(format!(
                        "`{above}` would be written twice at once"
                    ))
                    .hint("give each its own place, or write them one after the other"));
                }
                None => taken.insert(target.clone()),
            };
            self.steps.push(step);
        }
        Ok(())
    }
}

impl Gate {
    /// Checks all that `change` would destroy, and makes it. Returns where in the trash that went.
    pub async fn commit(&self, caller: &Caller, mut change: Change) -> Result<Vec<StorePath>> {
        change.untangle()?;
        let rules = self.rules(caller).await?;
        for step in &change.steps {
            self.check_step(&rules, step).await?;
        }
        // A task of its own, so that no rename is still on its way when the lock is let go.
        let (gate, caller) = (self.clone(), caller.clone());
        tokio::spawn(async move { gate.commit_checked(&caller, change).await }).await?
    }

    async fn check_step(&self, rules: &Rules<'_>, step: &Step) -> Result<()> {
        match &step.destroyer {
            Some(by) => rules.check(&step.target, by).await,
            None => check_addition(&*self.store, rules.caller, &step.target).await,
        }
    }

    async fn commit_checked(&self, caller: &Caller, change: Change) -> Result<Vec<StorePath>> {
        let _lock = self.hold_still().await?;
        let unsettled = self.unsettled()?;
        let mut moves = Vec::new();
        let mut parents = BTreeSet::new();
        for Step { target, incoming, destroyer } in change.steps {
            if unsettled.iter().any(|path| path.overlaps(&target)) {
                let message = format!("a change to `{target}` was cut off, and is not undone yet");
                return Err(Error::new(Kind::Conflict, message).hint("the gateway's log says why"));
            }
            let parent = target.parent().unwrap_or_else(StorePath::root);
            if let Some(incoming) = &incoming {
                self.store.status(caller, incoming).await?;
                parents.insert(parent.clone());
            }
            let mut planned = Move { target, incoming, bin: None, skips_trash: change.skips_trash };
            if let Some(old) = find(&*self.store, caller, &planned.target).await? {
                let Some(by) = destroyer else {
                    let message = format!("`{}` already exists", old.path);
                    return Err(Error::new(Kind::AlreadyExists, message));
                };
                self.store.check_emptying(caller, &old.path).await?;
                if let Some(incoming) = &planned.incoming {
                    self.pass_on_rights(caller, &old, incoming).await?;
                }
                planned.bin =
                    Some(parent.join(&format!(".howdah-old-{}", Uuid::new_v4().simple()))?);
                planned.skips_trash |=
                    by == Destroyer::Unchecked || self.is_worthless(caller, &old).await?;
            }
            moves.push(planned);
        }
        if moves.iter().any(|planned| planned.bin.is_some() && !planned.skips_trash) {
            self.trash.prepare(caller).await?;
        }
        let new_folders = self.missing_folders(caller, parents).await?;
        self.carry_out(caller, moves, new_folders, change.records).await
    }

    /// Gives `incoming` the mode of what it replaces, so that what was private or shared stays so.
    pub(super) async fn pass_on_rights(
        &self,
        caller: &Caller,
        old: &FileStatus,
        incoming: &StorePath,
    ) -> Result<()> {
        let new = self.store.status(caller, incoming).await?;
        if new.kind != old.kind {
            return Ok(());
        }
        self.imitate(caller, old, &new).await
    }

    pub(super) async fn imitate(
        &self,
        caller: &Caller,
        model: &FileStatus,
        target: &FileStatus,
    ) -> Result<()> {
        let may_try = |change: &Attributes| change.owner.is_none() || caller.has(Role::Admin);
        for change in model.rights_for(target).into_iter().filter(may_try) {
            match self.store.set_attributes(caller, &target.path, change).await {
                // Each passes on only as far as the caller has the right.
                Err(error) if matches!(error.kind, Kind::PermissionDenied | Kind::Unsupported) => {}
                changed => changed?,
            }
        }
        Ok(())
    }

    async fn is_worthless(&self, caller: &Caller, old: &FileStatus) -> Result<bool> {
        Ok(old.is_folder() && self.store.list(caller, &old.path, "", 1).await?.entries.is_empty())
    }

    /// Those of `folders`, and of the folders above them, that do not exist. Upper ones come first.
    async fn missing_folders(
        &self,
        caller: &Caller,
        folders: BTreeSet<StorePath>,
    ) -> Result<Vec<StorePath>> {
        let mut missing = BTreeSet::new();
        for folder in folders {
            for above in folder.ancestors() {
                if missing.contains(&above) || find(&*self.store, caller, &above).await?.is_some() {
                    break;
                }
                missing.insert(above);
            }
        }
        Ok(missing.into_iter().collect())
    }
}
