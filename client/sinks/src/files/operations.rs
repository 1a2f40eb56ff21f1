//! The file operations that sinks need, in the gateway's store or in a local folder.

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use howdah_common::{Kind, Result, StorePath, export::FileEncoding};

use crate::rows::ResultRows;

/// What a file keeps when it is renamed, and another in its place would not have.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct FileStamp {
    pub id: u64,
    pub length: u64,
    pub modified_ms: i64,
    pub is_folder: bool,
}

#[async_trait]
pub(crate) trait SinkFiles: Send + Sync {
    /// The names in a folder; none if it is missing.
    async fn names(&self, folder: &StorePath) -> Result<Vec<String>>;

    /// `None` if nothing is there.
    async fn stamp(&self, path: &StorePath) -> Result<Option<FileStamp>>;

    async fn read(&self, path: &StorePath) -> Result<BoxStream<'static, Result<Bytes>>>;

    /// Creates an empty file, and the folders above it.
    async fn touch(&self, path: &StorePath) -> Result<()>;

    /// Writes the rows as a file, and returns their number. It fails unless readers would get them.
    async fn export(
        &self,
        rows: &ResultRows,
        encoding: &FileEncoding,
        path: &StorePath,
    ) -> Result<u64>;

    async fn copy(&self, source: &StorePath, target: &StorePath) -> Result<()>;

    /// Replaces `target`, if it is a file, in one step.
    async fn rename(&self, source: &StorePath, target: &StorePath) -> Result<()>;

    /// Opens `target`, a file or a folder of versions, to those who may use the file `model`, as
    /// far as the caller has the right.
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
