//! A folder on the scheduler's own machine. Every change is synced before it is reported.
//!
//! Invariant: every path is opened through the folder's handle, so no link leads out of it.

use std::{
    fs::Permissions,
    io,
    os::unix::fs::{PermissionsExt, fchown},
    path::{Path, PathBuf},
};

use async_trait::async_trait;
use bytes::Bytes;
use cap_std::{
    ambient_authority,
    fs::{Dir, MetadataExt},
};
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use howdah_common::{Context, Result, StorePath, export::FileEncoding, versions};
use tokio::{io::AsyncWriteExt, task::spawn_blocking};
use tokio_util::io::ReaderStream;

use super::operations::{FileStamp, SinkFiles, unless_missing};
use crate::rows::{ChunkStream, ResultRows};

const READ_BYTES: usize = 256 << 10;

pub(crate) struct LocalFiles {
    root: PathBuf,
}

impl LocalFiles {
    pub fn new(root: PathBuf) -> Self {
        Self { root }
    }

    pub fn locate(&self, path: &StorePath) -> PathBuf {
        path.parts().fold(self.root.clone(), |located, name| located.join(name))
    }

    /// `work` gets the folder, and `path` below it.
    async fn at<T: Send + 'static>(
        &self,
        path: &StorePath,
        work: impl FnOnce(&Dir, &Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let root = self.root.clone();
        let below = relative(path);
        let work = move || work(&Dir::open_ambient_dir(root, ambient_authority())?, &below);
        spawn_blocking(work).await?.context(|| self.locate(path).display().to_string())
    }

    async fn write(
        &self,
        path: &StorePath,
        mut content: BoxStream<'static, Result<Bytes>>,
    ) -> Result<()> {
        let mut file = tokio::fs::File::from_std(
            self.at(path, |root, path| root.create(path)).await?.into_std(),
        );
        while let Some(bytes) = content.try_next().await? {
            file.write_all(&bytes).await?;
        }
        file.flush().await?;
        Ok(file.sync_all().await?)
    }

    async fn make_root(&self) -> Result<()> {
        let root = self.root.clone();
        let make = move || {
            let new_folders = root.ancestors().take_while(|folder| !folder.exists()).count();
            std::fs::create_dir_all(&root)?;
            root.ancestors()
                .skip(1)
                .take(new_folders)
                .try_for_each(|folder| std::fs::File::open(folder)?.sync_all())
        };
        spawn_blocking(make).await?.context(|| self.root.display().to_string())
    }
}

/// It starts with `.`, which so is the last of its ancestors but for the empty path.
fn relative(path: &StorePath) -> PathBuf {
    std::iter::once(".").chain(path.parts()).collect()
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn sync(root: &Dir, path: &Path) -> io::Result<()> {
    root.open(path)?.sync_all()
}

fn unless_denied(changed: io::Result<()>) -> io::Result<()> {
    match changed {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(()),
        other => other,
    }
}

#[async_trait]
impl SinkFiles for LocalFiles {
    async fn names(&self, folder: &StorePath) -> Result<Vec<String>> {
        let names = self.at(folder, |root, folder| {
            root.read_dir(folder)?
                .map(|entry| Ok(entry?.file_name().to_string_lossy().into()))
                .collect()
        });
        Ok(unless_missing(names.await)?.unwrap_or_default())
    }

    async fn stamp(&self, path: &StorePath) -> Result<Option<FileStamp>> {
        let found = unless_missing(self.at(path, |root, path| root.symlink_metadata(path)).await)?;
        Ok(found.map(|found| FileStamp {
            id: found.ino(),
            length: found.len(),
            modified_ms: found.mtime() * 1000 + found.mtime_nsec() / 1_000_000,
            is_folder: found.is_dir(),
        }))
    }

    async fn read(&self, path: &StorePath) -> Result<BoxStream<'static, Result<Bytes>>> {
        let file = tokio::fs::File::from_std(
            self.at(path, |root, path| root.open(path)).await?.into_std(),
        );
        Ok(ReaderStream::with_capacity(file, READ_BYTES).err_into().boxed())
    }

    async fn touch(&self, path: &StorePath) -> Result<()> {
        self.make_root().await?;
        self.at(path, |root, path| {
            let new_folders =
                path.ancestors().skip(1).take_while(|folder| !root.exists(folder)).count();
            root.create_dir_all(parent(path))?;
            root.create(path)?;
            path.ancestors().take(new_folders + 2).try_for_each(|path| sync(root, path))
        })
        .await
    }

    async fn export(
        &self,
        rows: &ResultRows,
        encoding: &FileEncoding,
        path: &StorePath,
    ) -> Result<u64> {
        let ChunkStream { schema, chunks } = rows.stream().await?;
        let batches = chunks.map_ok(|chunk| chunk.batch).boxed();
        let write = |content| self.write(path, content);
        howdah_export::write_and_check(encoding, schema, batches, write, self.read(path)).await
    }

    async fn copy(&self, source: &StorePath, target: &StorePath) -> Result<()> {
        let source = relative(source);
        self.at(target, |root, target| {
            root.copy(source, root, target).and_then(|_| sync(root, target))
        })
        .await
    }

    async fn rename(&self, source: &StorePath, target: &StorePath) -> Result<()> {
        let source = relative(source);
        self.at(target, |root, target| {
            root.rename(source, root, target).and_then(|()| sync(root, parent(target)))
        })
        .await
    }

    async fn pass_on_rights(&self, model: &StorePath, target: &StorePath) -> Result<()> {
        let model = relative(model);
        self.at(target, |root, target| {
            let model = root.metadata(model)?;
            let target = root.open(target)?.into_std();
            let mode = model.mode() as u16 & 0o777;
            let mode = if target.metadata()?.is_dir() { versions::folder_mode(mode) } else { mode };
            let group_set = fchown(&target, None, Some(model.gid()));
            let mode_set = target.set_permissions(Permissions::from_mode(mode.into()));
            unless_denied(group_set).and(unless_denied(mode_set))
        })
        .await
    }

    async fn remove(&self, path: &StorePath) -> Result<()> {
        let removed = self.at(path, |root, path| {
            if root.symlink_metadata(path)?.is_dir() {
                root.remove_dir_all(path)
            } else {
                root.remove_file(path)
            }
        });
        unless_missing(removed.await)?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn no_link_leads_out_of_the_folder() {
        let machine = tempfile::tempdir().unwrap();
        let inside = machine.path().join("new/exports");
        let outside = machine.path().join("private");
        let files = LocalFiles::new(inside.clone());
        let path = |text: &str| StorePath::parse(text).unwrap();
        files.touch(&path("/a/b")).await.unwrap();
        std::fs::create_dir(&outside).unwrap();
        std::fs::write(outside.join("key"), "secret").unwrap();
        std::os::unix::fs::symlink(&outside, inside.join("folder")).unwrap();
        std::os::unix::fs::symlink("../../private/key", inside.join("file")).unwrap();
        for linked in [path("/folder/key"), path("/file")] {
            assert!(files.read(&linked).await.is_err());
            assert!(files.touch(&linked).await.is_err());
            assert!(files.copy(&linked, &path("/a/c")).await.is_err());
            assert!(files.copy(&path("/a/b"), &linked).await.is_err());
        }
        assert!(files.rename(&path("/a/b"), &path("/folder/key")).await.is_err());
        assert!(files.remove(&path("/folder/key")).await.is_err());
        assert_eq!(std::fs::read_to_string(outside.join("key")).unwrap(), "secret");
    }
}
