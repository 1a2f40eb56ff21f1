//! The folder in which a case works, and shorthands for its paths.

use std::sync::Arc;

use bytes::Bytes;
use howdah_common::{Attributes, Caller, FileStatus, Kind, Result, StorePath};

use crate::{ByteStream, HadoopOps, IfExists, Store, WriteOptions, read_bytes, walk, write_bytes};

/// An empty folder in the store under test.
pub struct ScratchFolder {
    pub(super) store: Arc<dyn Store>,
    pub(super) caller: Caller,
    pub(super) root: StorePath,
    _kept_alive: Box<dyn Send + Sync>,
}

impl ScratchFolder {
    /// Makes a new folder in `/tmp`, as a `caller` who is no superuser. `keep_alive` is dropped
    /// with it.
    pub async fn new(
        store: Arc<dyn Store>,
        caller: Caller,
        keep_alive: impl Send + Sync + 'static,
    ) -> Result<Self> {
        let root = StorePath::parse(&format!("/tmp/conformance-{}", uuid::Uuid::new_v4()))?;
        store.make_folders(&caller, &root, None).await?;
        Ok(Self { store, caller, root, _kept_alive: Box::new(keep_alive) })
    }

    pub async fn remove(self) -> Result<()> {
        self.store.delete(&self.caller, &self.root, true).await?;
        Ok(())
    }

    pub(super) fn at(&self, name: &str) -> Result<StorePath> {
        self.root.join(name)
    }

    /// Each file holds its own name.
    pub(super) async fn make(&self, names: &[&str]) -> Result<()> {
        let writes = names.iter().map(async |name| {
            write_bytes(&*self.store, &self.caller, &self.at(name)?, name.to_string()).await
        });
        futures::future::try_join_all(writes).await?;
        Ok(())
    }

    pub(super) async fn write(
        &self,
        name: &str,
        content: ByteStream,
        overwrite: bool,
    ) -> Result<()> {
        let options = WriteOptions { overwrite, ..WriteOptions::default() };
        self.store.write(&self.caller, &self.at(name)?, content, options).await
    }

    pub(super) async fn read(&self, name: &str) -> Result<Bytes> {
        read_bytes(&*self.store, &self.caller, &self.at(name)?, 1 << 20).await
    }

    pub(super) async fn status(&self, name: &str) -> Result<FileStatus> {
        self.store.status(&self.caller, &self.at(name)?).await
    }

    pub(super) async fn make_folders(&self, name: &str) -> Result<()> {
        self.store.make_folders(&self.caller, &self.at(name)?, None).await
    }

    pub(super) async fn commit(
        &self,
        draft: &str,
        target: &str,
        if_exists: IfExists,
    ) -> Result<()> {
        self.store.commit(&self.caller, &self.at(draft)?, &self.at(target)?, if_exists).await
    }

    pub(super) fn hadoop(&self) -> Result<&dyn HadoopOps> {
        self.store.hadoop_ops_to("pass the suite for Hadoop's operations")
    }

    pub(super) async fn chmod(&self, name: &str, mode: u16) -> Result<()> {
        let change = Attributes { permission: Some(mode), ..Attributes::default() };
        self.hadoop()?.set_attributes(&self.caller, &self.at(name)?, change).await
    }

    pub(super) async fn rename(&self, from: &str, to: &str, overwrite: bool) -> Result<()> {
        self.hadoop()?.rename(&self.caller, &self.at(from)?, &self.at(to)?, overwrite).await
    }

    pub(super) fn names(&self, entries: &[FileStatus]) -> Vec<String> {
        entries.iter().filter_map(|entry| entry.path.below(&self.root)).map(Into::into).collect()
    }

    pub(super) async fn tree(&self) -> Result<Vec<String>> {
        Ok(self.names(&walk(&*self.store, &self.caller, &self.root, |_| true).await?[1..]))
    }
}

#[track_caller]
pub(super) fn refused<T>(outcome: Result<T>, kind: Kind) {
    let error = outcome.err();
    assert_eq!(error.as_ref().map(|error| error.kind), Some(kind), "{error:?}");
}
