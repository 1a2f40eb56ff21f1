//! The file operations that sinks need, in the gateway's store or in a local folder.

mod ledger;
mod local;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use howdah_client::Client;
use howdah_common::{Kind, Result, StorePath};
pub(crate) use ledger::{Entries, Ledger, nonce};
pub(crate) use local::LocalFiles;

/// What a file keeps when it is renamed, and another in its place would not have.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub id: u64,
    pub length: u64,
    pub modified_ms: i64,
    pub is_folder: bool,
}

#[async_trait]
pub(crate) trait Files: Send + Sync {
    /// The names in a folder; none if it is missing.
    async fn names(&self, folder: &StorePath) -> Result<Vec<String>>;

    /// `None` if nothing is there.
    async fn stamp(&self, path: &StorePath) -> Result<Option<Stamp>>;

    async fn read(&self, path: &StorePath) -> Result<BoxStream<'static, Result<Bytes>>>;

    /// Creates an empty file, and the folders above it.
    async fn touch(&self, path: &StorePath) -> Result<()>;

    async fn write(
        &self,
        path: &StorePath,
        content: BoxStream<'static, Result<Bytes>>,
    ) -> Result<()>;

    async fn copy(&self, source: &StorePath, target: &StorePath) -> Result<()>;

    /// Replaces `target`, if it is a file, in one step.
    async fn rename(&self, source: &StorePath, target: &StorePath) -> Result<()>;

    /// Opens `target`, a file or a folder of versions, to those who may use the file `model`, as far
    /// as the caller has the right.
    async fn pass_on_rights(&self, model: &StorePath, target: &StorePath) -> Result<()>;

    /// Removes a file or a folder, if it is there.
    async fn remove(&self, path: &StorePath) -> Result<()>;
}

/// `None` where the failure is that something is missing.
pub(crate) fn unless_missing<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind == Kind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

#[async_trait]
impl Files for Client {
    async fn names(&self, folder: &StorePath) -> Result<Vec<String>> {
        let entries = unless_missing(self.list(folder).await)?.unwrap_or_default();
        Ok(entries.iter().map(|entry| entry.path.name().into()).collect())
    }

    async fn stamp(&self, path: &StorePath) -> Result<Option<Stamp>> {
        Ok(unless_missing(self.file_status(path).await)?.map(|found| Stamp {
            id: found.id,
            length: found.length,
            modified_ms: found.modified.as_millisecond(),
            is_folder: found.is_folder(),
        }))
    }

    async fn read(&self, path: &StorePath) -> Result<BoxStream<'static, Result<Bytes>>> {
        self.download(path).await
    }

    async fn touch(&self, path: &StorePath) -> Result<()> {
        self.write_file(path, Vec::new(), true).await
    }

    async fn write(
        &self,
        path: &StorePath,
        content: BoxStream<'static, Result<Bytes>>,
    ) -> Result<()> {
        self.upload(path, content, true).await
    }

    async fn copy(&self, source: &StorePath, target: &StorePath) -> Result<()> {
        Self::copy(self, source, target, true).await
    }

    async fn rename(&self, source: &StorePath, target: &StorePath) -> Result<()> {
        Self::rename(self, source, target, true).await
    }

    async fn pass_on_rights(&self, model: &StorePath, target: &StorePath) -> Result<()> {
        let (model, target) = (self.file_status(model).await?, self.file_status(target).await?);
        model.pass_on_rights(&target, |change| self.set_attributes(&target.path, change)).await
    }

    async fn remove(&self, path: &StorePath) -> Result<()> {
        self.delete(path, true).await.map(drop)
    }
}
