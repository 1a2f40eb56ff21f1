//! The commands that may destroy a file or a folder, each by way of the gate.

use futures::{TryStreamExt, stream};
use howdah_common::{
    Attributes, Caller, Error, FileStatus, Kind, Removal, Result, StorePath, versions,
};
use uuid::Uuid;

use super::{
    change::StoreChange,
    crossing::{Ferry, folder_of},
    handle::Gate,
    rights::{copy_rights, inherit_rights},
    rules::{Destroyer, check_unpublished, is_for_versions},
};
use crate::{
    ByteStream, Deletion, IfExists, STAGED_PREFIX, Trash, WriteOptions, find, is_a_folder,
    is_boundary,
    tree::{FileCopy, PARALLEL_COPIES, begin_copy},
};

/// Where a store cannot give a file a second name, one up to this size is copied to the trash, so
/// that it is replaced in one step. A larger one is moved, and is missing for an instant.
const MAX_COPIED_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy, Debug, Default)]
pub struct DeleteOptions {
    pub recursive: bool,
    pub skip_trash: bool,
}

impl Gate {
    pub async fn delete(
        &self,
        caller: &Caller,
        path: &StorePath,
        options: DeleteOptions,
    ) -> Result<Removal> {
        self.settle().await?;
        let Some(found) = find(&*self.store, caller, path).await? else {
            return Ok(Removal::Nothing);
        };
        self.check_taking(caller, path).await?;
        // A folder that goes without `recursive` is empty, and there is nothing to keep.
        let is_empty = found.is_folder() && !options.recursive;
        if options.skip_trash || is_empty || Trash::holds(&*self.store, caller, path).await? {
            return Ok(match self.store.delete(caller, path, options.recursive).await? {
                Deletion::Deleted => Removal::ForGood,
                Deletion::Nothing => Removal::Nothing,
            });
        }
        let trash = self.trash.prepare(caller, path).await?;
        let take = async {
            self.store.check_emptying(caller, path).await?;
            trash.take(path).await
        };
        match take.await {
            Err(error) if error.kind == Kind::NotFound => Ok(Removal::Nothing),
            place => place.map(Removal::Trashed),
        }
    }

    /// Gives `from` the name `to`. To move something away is to delete it there.
    pub async fn rename(
        &self,
        caller: &Caller,
        from: &StorePath,
        to: &StorePath,
        overwrite: bool,
    ) -> Result<()> {
        self.settle().await?;
        self.store.status(caller, from).await?;
        self.check_taking(caller, from).await?;
        let if_exists = if overwrite { IfExists::Replace } else { IfExists::Refuse };
        self.put_in_place(caller, from, to, if_exists).await
    }

    /// As [`HadoopOps::set_attributes`](crate::HadoopOps::set_attributes). A published file's kept
    /// versions follow it.
    pub async fn set_attributes(
        &self,
        caller: &Caller,
        path: &StorePath,
        changes: Attributes,
    ) -> Result<()> {
        let changes_rights = changes.permission.is_some() || changes.group.is_some();
        let hadoop = self.store.hadoop_ops_to("change a file's attributes")?;
        hadoop.set_attributes(caller, path, changes).await?;
        if changes_rights
            && !path.is_root()
            && let Ok(kept) = self.store.status(caller, &versions::beside(path)?).await
            && let Ok(file) = self.store.status(caller, path).await
            && !file.is_folder()
        {
            copy_rights(&*self.store, caller, &file, &kept).await?;
        }
        Ok(())
    }

    /// Opens `target` to the users that `model` is open to, and to no more.
    pub async fn pass_on_rights(
        &self,
        caller: &Caller,
        model: &StorePath,
        target: &StorePath,
    ) -> Result<()> {
        let model = self.store.status(caller, model).await?;
        let target = self.store.status(caller, target).await?;
        copy_rights(&*self.store, caller, &model, &target).await
    }

    /// What is in the trash may be deleted or moved out by name, and in no other way.
    async fn check_taking(&self, caller: &Caller, path: &StorePath) -> Result<()> {
        if Trash::holds(&*self.store, caller, path).await? {
            return Ok(());
        }
        let mounts = self.store.uris().mounts;
        if let Some(point) = mounts.keys().find(|it| !path.is_root() && it.below(path).is_some()) {
            let message = format!("`{point}` is a mount point, so `{path}` is left as it is");
            return Err(Error::new(Kind::PermissionDenied, message).hint("name a path below it"));
        }
        self.check(caller, path, &Destroyer::ByPath).await
    }

    /// Refuses to let a statement such as `LOAD DATA` take `path` away.
    pub async fn check_loading(&self, caller: &Caller, path: &StorePath) -> Result<()> {
        check_unpublished(&*self.store, caller, path).await?;
        self.check_taking(caller, path).await
    }

    /// As [`Store::write`](crate::Store::write).
    pub async fn write(
        &self,
        caller: &Caller,
        path: &StorePath,
        content: ByteStream,
        options: WriteOptions,
    ) -> Result<()> {
        let Some(folder) = path.parent().filter(|_| options.overwrite) else {
            self.check_addition(caller, path).await?;
            return self.store.write(caller, path, content, options).await;
        };
        // Asked first as well, or the refusal would come after all was sent.
        self.check_write(caller, path).await?;
        let draft = folder.join(&format!("{STAGED_PREFIX}{}", Uuid::new_v4().simple()))?;
        let about_path = |error: Error| {
            let message = error.message.replace(draft.as_str(), path.as_str());
            error.with_message(message)
        };
        self.store.write(caller, &draft, content, options).await.map_err(about_path)?;
        // A task of its own, so that the draft is not left behind by a caller who has gone.
        let gate = self.clone();
        let caller = caller.clone();
        let from = draft.clone();
        let to = path.clone();
        let placed = tokio::spawn(async move {
            let placed = gate.put_in_place(&caller, &from, &to, IfExists::Replace).await;
            if placed.is_err() {
                gate.store.delete(&caller, &from, false).await?;
            }
            placed
        });
        placed.await?.map_err(about_path)
    }

    /// Refuses a file at `path`, whether or not one is there already.
    pub async fn check_write(&self, caller: &Caller, path: &StorePath) -> Result<()> {
        match find(&*self.store, caller, path).await? {
            Some(old) if old.is_folder() => Err(is_a_folder(path)),
            Some(_) => self.check(caller, path, &Destroyer::ByPath).await,
            None => self.check_addition(caller, path).await,
        }
    }

    /// As [`copy`](crate::copy). A copy of a result's versions is not marked as that result's.
    pub async fn copy(
        &self,
        caller: &Caller,
        from: &StorePath,
        to: &StorePath,
        overwrite: bool,
    ) -> Result<()> {
        self.check_addition(caller, to).await?;
        let mut files = begin_copy(&*self.store, caller, from, to).await?;
        files.retain(|FileCopy { source, .. }| {
            versions::owner_in(source.name()).is_none()
                || !source.parent().is_some_and(|folder| is_for_versions(&folder))
        });
        let options = WriteOptions { overwrite, ..WriteOptions::default() };
        let copy_file = |FileCopy { source, target }| async move {
            let (_, content) = self.store.read(caller, &source, 0..u64::MAX).await?;
            self.write(caller, &target, content, options).await
        };
        let files = stream::iter(files.into_iter().map(Ok));
        files.try_for_each_concurrent(PARALLEL_COPIES, copy_file).await
    }

    /// Moves a step's draft, a file or a folder, over whatever is at `target`.
    pub async fn replace(
        &self,
        caller: &Caller,
        draft: &StorePath,
        target: &StorePath,
    ) -> Result<()> {
        check_unpublished(&*self.store, caller, target).await?;
        let is_folder = self.store.status(caller, draft).await?.is_folder();
        let old = find(&*self.store, caller, target).await?;
        if is_folder || old.is_none_or(|old| old.is_folder()) {
            return self.swap(caller, draft, target).await;
        }
        let mut ferry = Ferry::new(self, caller);
        let folder = folder_of(target);
        if !ferry.is_far(&folder_of(draft), &folder).await? {
            return self.put_in_place(caller, draft, target, IfExists::Replace).await;
        }
        // Another program may be writing it, which only a change looks out for.
        if !self.is_own_draft(caller, draft) {
            return self.swap(caller, draft, target).await;
        }
        let replaced = async {
            let copy = ferry.copy_near(draft, &folder).await?;
            self.put_in_place(caller, &copy, target, IfExists::Replace).await?;
            self.store.delete(caller, draft, false).await.map(drop)
        };
        let replaced = replaced.await;
        ferry.finish().await;
        replaced
    }

    /// As [`Store::commit`](crate::Store::commit), for a draft that needs no check of its own, such
    /// as an upload that is complete.
    pub async fn put_in_place(
        &self,
        caller: &Caller,
        draft: &StorePath,
        target: &StorePath,
        if_exists: IfExists,
    ) -> Result<()> {
        self.check_addition(caller, target).await?;
        let may_replace = if_exists == IfExists::Replace && draft != target;
        match self.store.commit(caller, draft, target, IfExists::Refuse).await {
            Err(error) if error.kind == Kind::AlreadyExists && may_replace => {}
            committed => return committed,
        }
        if let Some(old) = find(&*self.store, caller, target).await? {
            self.check(caller, target, &Destroyer::ByPath).await?;
            let is_new_file = !self.store.status(caller, draft).await?.is_folder();
            if old.is_folder() && is_boundary(&*self.store, caller, target).await? {
                let message = format!("`{target}` is a mount point or an encryption zone");
                return Err(Error::new(Kind::AlreadyExists, message).hint("name a path below it"));
            }
            let is_lost = is_new_file && !old.is_folder();
            if is_lost && self.keep_in_trash(caller, &old).await?.is_none() {
                return self.swap(caller, draft, target).await;
            }
            inherit_rights(&*self.store, caller, &old, draft).await?;
        }
        self.store.commit(caller, draft, target, IfExists::Replace).await
    }

    /// Replaces in two moves, under a journal.
    async fn swap(&self, caller: &Caller, draft: &StorePath, target: &StorePath) -> Result<()> {
        let mut change = StoreChange::default();
        change.replace(draft.clone(), target.clone(), Destroyer::ByPath);
        self.commit(caller, change).await?;
        Ok(())
    }

    /// Puts a file in the trash and leaves it in its place too. `None` if that is not cheap.
    async fn keep_in_trash(&self, caller: &Caller, old: &FileStatus) -> Result<Option<StorePath>> {
        let trash = self.trash.prepare(caller, &old.path).await?;
        let keep = |place: StorePath| async move {
            match self.store.link(caller, &old.path, &place).await {
                Err(error) if error.kind == Kind::Unsupported && old.length <= MAX_COPIED_BYTES => {
                    let (_, content) = self.store.read(caller, &old.path, 0..u64::MAX).await?;
                    let permission = Some(old.permission);
                    let options = WriteOptions { permission, ..WriteOptions::default() };
                    self.store.write(caller, &place, content, options).await
                }
                linked => linked,
            }
        };
        match trash.fill(keep).await {
            Err(error) if error.kind == Kind::Unsupported => Ok(None),
            place => place.map(Some),
        }
    }
}
