//! What is moved by way of a copy, as it was when the copy began.

use futures::{TryStreamExt, stream};
use howdah_common::{Caller, Error, FileStatus, Kind, Result, StorePath};

use super::rights::inherit_rights;
use crate::{Store, WriteOptions, tree::PARALLEL_COPIES, walk};

pub(super) struct CopiedOriginal {
    path: StorePath,
    /// Itself and all below it, each folder before its entries.
    pub entries: Vec<FileStatus>,
}

impl CopiedOriginal {
    pub async fn survey(store: &dyn Store, caller: &Caller, path: &StorePath) -> Result<Self> {
        Ok(Self { path: path.clone(), entries: walk(store, caller, path, |_| true).await? })
    }

    /// Each entry keeps its mode and its group. `copy` must lie in a private folder.
    pub async fn copy_to(
        &self,
        store: &dyn Store,
        caller: &Caller,
        copy: &StorePath,
    ) -> Result<()> {
        let mut folders = Vec::new();
        let mut files = Vec::new();
        for entry in &self.entries {
            let place = copy.join(entry.path.below(&self.path).unwrap_or_default())?;
            if entry.is_folder() {
                store.make_folders(caller, &place, None).await?;
                folders.push((entry, place));
            } else {
                files.push(Ok::<_, Error>((entry.path.clone(), place)));
            }
        }
        let copy_file = |(source, place): (StorePath, StorePath)| async move {
            let (file, content) = store.read(caller, &source, 0..u64::MAX).await?;
            let options = WriteOptions { permission: Some(file.permission), ..Default::default() };
            store.write(caller, &place, content, options).await?;
            inherit_rights(store, caller, &file, &place).await
        };
        stream::iter(files).try_for_each_concurrent(PARALLEL_COPIES, copy_file).await?;
        // Last, and from the bottom up, since a folder's mode may shut the caller out.
        while let Some((folder, place)) = folders.pop() {
            inherit_rights(store, caller, folder, &place).await?;
        }
        Ok(())
    }

    /// Removing it would else lose what was written since, or move it a second time.
    pub async fn check_unchanged(&self, store: &dyn Store, caller: &Caller) -> Result<()> {
        let what = match Self::survey(store, caller, &self.path).await {
            Ok(now) if self.matches(&now) => return Ok(()),
            Ok(_) => "changed",
            Err(error) if error.kind == Kind::NotFound => "was taken away",
            Err(error) => return Err(error),
        };
        let message =
            format!("`{}` {what} while it was copied to another mount or zone", self.path);
        Err(Error::new(Kind::Conflict, message)
            .hint("nothing was moved; try again once nothing else uses it"))
    }

    fn matches(&self, now: &Self) -> bool {
        let is_same = |(old, new): (&FileStatus, &FileStatus)| {
            (&old.path, old.kind, old.id) == (&new.path, new.kind, new.id)
                && (old.is_folder() || (old.length, old.modified) == (new.length, new.modified))
        };
        self.entries.len() == now.entries.len()
            && self.entries.iter().zip(&now.entries).all(is_same)
    }
}
