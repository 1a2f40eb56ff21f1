//! The local store's operations, each of which is done on a thread that may block.

use std::{collections::BTreeMap, ops::Range, path::Path, sync::Arc};

use async_trait::async_trait;
use howdah_common::{Attributes, Caller, Context, FileStatus, Listing, Result, StorePath, Summary};

use super::{call::LocalCall, content, errors::fault, node, root::LocalRoot};
use crate::{
    ByteStream, Deletion, FileAccess, HadoopOps, IfExists, SpecialFolders, Store, Truncation,
    WriteOptions,
};

#[derive(Clone)]
pub struct LocalStore {
    root: Arc<LocalRoot>,
}

impl LocalStore {
    /// HDFS's default, so that both stores split a file alike.
    pub const BLOCK_SIZE: u64 = node::BLOCK_SIZE;

    /// Makes the folder if it is missing.
    pub fn open(folder: impl AsRef<Path>, places: &SpecialFolders) -> Result<Self> {
        let folder = folder.as_ref();
        let root = LocalRoot::open(folder, places)
            .context(|| format!("cannot open the file store at {}", folder.display()))?;
        Ok(Self { root: Arc::new(root) })
    }

    /// Leaves all that the store holds open to every user, but for each one's own runs and jobs.
    /// `record` is a file outside the store, which says that this has been done.
    pub fn adopt_once(&self, record: &Path) -> Result<()> {
        self.root.adopt_once(record)
    }

    async fn blocking<T: Send + 'static>(
        &self,
        caller: &Caller,
        path: &StorePath,
        work: impl FnOnce(&LocalCall, &StorePath) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let call = LocalCall { root: self.root.clone(), caller: caller.clone() };
        let path = path.clone();
        tokio::task::spawn_blocking(move || work(&call, &path)).await?
    }
}

#[async_trait]
impl Store for LocalStore {
    fn uri(&self, path: &StorePath) -> String {
        format!("file://{}{path}", self.root.location.display())
    }

    fn local_folder(&self) -> Option<&Path> {
        Some(&self.root.location)
    }

    async fn status(&self, caller: &Caller, path: &StorePath) -> Result<FileStatus> {
        self.blocking(caller, path, LocalCall::status).await
    }

    async fn check_access(
        &self,
        caller: &Caller,
        path: &StorePath,
        access: FileAccess,
    ) -> Result<()> {
        let check = move |call: &LocalCall, path: &StorePath| {
            call.require(path)?.require(&call.caller, access)
        };
        self.blocking(caller, path, check).await
    }

    async fn check_emptying(&self, caller: &Caller, path: &StorePath) -> Result<()> {
        self.blocking(caller, path, LocalCall::check_emptying).await
    }

    async fn list(
        &self,
        caller: &Caller,
        path: &StorePath,
        start_after: &str,
        limit: usize,
    ) -> Result<Listing> {
        let start_after = start_after.to_owned();
        self.blocking(caller, path, move |call, path| call.list(path, &start_after, limit)).await
    }

    async fn change_marks(
        &self,
        caller: &Caller,
        path: &StorePath,
    ) -> Result<BTreeMap<StorePath, String>> {
        self.blocking(caller, path, LocalCall::change_marks).await
    }

    async fn make_folders(
        &self,
        caller: &Caller,
        path: &StorePath,
        permission: Option<u16>,
    ) -> Result<()> {
        let make = move |call: &LocalCall, path: &StorePath| call.make_folders(path, permission);
        self.blocking(caller, path, make).await?;
        Ok(())
    }

    async fn read(
        &self,
        caller: &Caller,
        path: &StorePath,
        range: Range<u64>,
    ) -> Result<(FileStatus, ByteStream)> {
        let (status, file) = self.blocking(caller, path, LocalCall::open_to_read).await?;
        let content =
            content::stream(file, path.clone(), range.start..range.end.min(status.length));
        Ok((status, content))
    }

    async fn write(
        &self,
        caller: &Caller,
        path: &StorePath,
        content: ByteStream,
        options: WriteOptions,
    ) -> Result<()> {
        let (draft, file) =
            self.blocking(caller, path, move |call, path| call.begin_write(path, options)).await?;
        let file = content::write_all(content, file, path).await?.into_std().await;
        self.blocking(caller, path, move |call, path| {
            call.finish_write(draft, &file, path, options)
        })
        .await
    }

    async fn commit(
        &self,
        caller: &Caller,
        draft: &StorePath,
        target: &StorePath,
        if_exists: IfExists,
    ) -> Result<()> {
        self.rename(caller, draft, target, if_exists == IfExists::Replace).await
    }

    async fn link(&self, caller: &Caller, from: &StorePath, to: &StorePath) -> Result<()> {
        let to = to.clone();
        self.blocking(caller, from, move |call, from| call.link(from, &to)).await
    }

    fn free_bytes(&self) -> Option<u64> {
        let disk = rustix::fs::statvfs(&self.root.location).ok()?;
        Some(disk.f_bavail.saturating_mul(disk.f_frsize))
    }

    async fn delete(&self, caller: &Caller, path: &StorePath, recursive: bool) -> Result<Deletion> {
        self.blocking(caller, path, move |call, path| call.delete(path, recursive)).await
    }

    async fn summary(&self, caller: &Caller, path: &StorePath) -> Result<Summary> {
        self.blocking(caller, path, LocalCall::summary).await
    }

    fn hadoop_ops(&self) -> Option<&dyn HadoopOps> {
        Some(self)
    }
}

#[async_trait]
impl HadoopOps for LocalStore {
    async fn append(&self, caller: &Caller, path: &StorePath, content: ByteStream) -> Result<()> {
        let file = self.blocking(caller, path, LocalCall::open_to_change).await?;
        let file = content::write_all(content, file, path).await?;
        file.sync_all().await.map_err(|error| fault(path, error))
    }

    async fn rename(
        &self,
        caller: &Caller,
        from: &StorePath,
        to: &StorePath,
        overwrite: bool,
    ) -> Result<()> {
        let to = to.clone();
        self.blocking(caller, from, move |call, from| call.rename(from, &to, overwrite)).await
    }

    async fn set_attributes(
        &self,
        caller: &Caller,
        path: &StorePath,
        attributes: Attributes,
    ) -> Result<()> {
        self.blocking(caller, path, move |call, path| call.set_attributes(path, attributes)).await
    }

    async fn truncate(&self, caller: &Caller, path: &StorePath, length: u64) -> Result<Truncation> {
        self.blocking(caller, path, move |call, path| call.truncate(path, length)).await?;
        Ok(Truncation::Done)
    }

    async fn concat(&self, caller: &Caller, path: &StorePath, sources: &[StorePath]) -> Result<()> {
        let sources = sources.to_vec();
        self.blocking(caller, path, move |call, path| call.concat(path, &sources)).await
    }
}
