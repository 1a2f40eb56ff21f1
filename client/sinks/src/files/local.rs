//! A folder on the scheduler's own machine. Every change is synced before it is reported.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use howdah_common::{Context, Result, StorePath};
use tokio::{io::AsyncWriteExt, task::spawn_blocking};
use tokio_util::io::ReaderStream;

use super::{Files, Stamp, unless_missing};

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

    async fn at<T: Send + 'static>(
        &self,
        path: &StorePath,
        work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let path = self.locate(path);
        spawn_blocking(move || work(&path).context(|| path.display().to_string())).await?
    }
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

#[async_trait]
impl Files for LocalFiles {
    async fn names(&self, folder: &StorePath) -> Result<Vec<String>> {
        let names = self.at(folder, |folder| {
            fs::read_dir(folder)?
                .map(|entry| Ok(entry?.file_name().to_string_lossy().into()))
                .collect()
        });
        Ok(unless_missing(names.await)?.unwrap_or_default())
    }

    async fn stamp(&self, path: &StorePath) -> Result<Option<Stamp>> {
        let found = unless_missing(self.at(path, |path| fs::symlink_metadata(path)).await)?;
        Ok(found.map(|found| Stamp {
            id: found.ino(),
            length: found.len(),
            modified_ms: found.mtime() * 1000 + found.mtime_nsec() / 1_000_000,
            is_folder: found.is_dir(),
        }))
    }

    async fn read(&self, path: &StorePath) -> Result<BoxStream<'static, Result<Bytes>>> {
        let file = tokio::fs::File::from_std(self.at(path, |path| File::open(path)).await?);
        Ok(ReaderStream::with_capacity(file, READ_BYTES).err_into().boxed())
    }

    async fn touch(&self, path: &StorePath) -> Result<()> {
        self.at(path, |path| {
            let new_folders =
                path.ancestors().skip(1).take_while(|folder| !folder.exists()).count();
            fs::create_dir_all(parent(path))?;
            File::create(path)?;
            path.ancestors().take(new_folders + 2).try_for_each(sync)
        })
        .await
    }

    async fn write(
        &self,
        path: &StorePath,
        mut content: BoxStream<'static, Result<Bytes>>,
    ) -> Result<()> {
        let mut file = tokio::fs::File::from_std(self.at(path, |path| File::create(path)).await?);
        while let Some(bytes) = content.try_next().await? {
            file.write_all(&bytes).await?;
        }
        file.flush().await?;
        Ok(file.sync_all().await?)
    }

    async fn copy(&self, source: &StorePath, target: &StorePath) -> Result<()> {
        let source = self.locate(source);
        self.at(target, |target| fs::copy(source, target).and_then(|_| sync(target))).await
    }

    async fn rename(&self, source: &StorePath, target: &StorePath) -> Result<()> {
        let source = self.locate(source);
        self.at(target, |target| fs::rename(source, target).and_then(|()| sync(parent(target))))
            .await
    }

    async fn remove(&self, path: &StorePath) -> Result<()> {
        let removed = self.at(path, |path| {
            if fs::symlink_metadata(path)?.is_dir() {
                fs::remove_dir_all(path)
            } else {
                fs::remove_file(path)
            }
        });
        unless_missing(removed.await).map(drop)
    }
}
