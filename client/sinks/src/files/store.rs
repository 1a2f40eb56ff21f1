//! The gateway's store. Rows and bytes stay in the gateway, which does the work.

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use howdah_client::Client;
use howdah_common::{Result, StorePath, export::FileEncoding};

use super::operations::{FileStamp, SinkFiles, unless_missing};
use crate::rows::ResultRows;

#[async_trait]
impl SinkFiles for Client {
    async fn names(&self, folder: &StorePath) -> Result<Vec<String>> {
        let entries = unless_missing(self.list(folder).await)?.unwrap_or_default();
        Ok(entries.iter().map(|entry| entry.path.name().into()).collect())
    }

    async fn stamp(&self, path: &StorePath) -> Result<Option<FileStamp>> {
        Ok(self.find_file(path).await?.map(|found| FileStamp {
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

    async fn export(
        &self,
        rows: &ResultRows,
        encoding: &FileEncoding,
        path: &StorePath,
    ) -> Result<u64> {
        self.remove(path).await?;
        rows.export(encoding, path).await
    }

    async fn copy(&self, source: &StorePath, target: &StorePath) -> Result<()> {
        Self::copy(self, source, target, true).await
    }

    async fn rename(&self, source: &StorePath, target: &StorePath) -> Result<()> {
        Self::rename(self, source, target, true).await
    }

    async fn pass_on_rights(&self, model: &StorePath, target: &StorePath) -> Result<()> {
        Self::pass_on_rights(self, model, target).await
    }

    async fn remove(&self, path: &StorePath) -> Result<()> {
        self.delete(path, true).await?;
        Ok(())
    }
}
