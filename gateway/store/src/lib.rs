//! Files with HDFS's semantics, whatever holds them.
//!
//! Invariant: every call carries its caller.
//! Invariant: a written file appears whole or not at all.

mod access;
pub mod conformance;
#[cfg(test)]
mod fuzz;
mod gate;
mod glob;
mod identity;
mod local;
mod lock;
mod old_swap;
mod trash;
mod tree;

use std::{collections::BTreeMap, ops::Range, path::Path, time::Duration};

use async_trait::async_trait;
use axum::{extract::Request, response::Response};
use bytes::Bytes;
use futures::stream::BoxStream;
use howdah_common::{Attributes, Caller, Error, FileStatus, Listing, Result, StorePath, Summary};

pub use crate::{
    access::Access,
    gate::{
        Change, DeleteOptions, Destroyer, Gate, GateSettings, Places, Record, TableFolder,
        TableFolders, Watch, foreign_table,
    },
    glob::{glob, is_glob},
    identity::identify,
    local::LocalStore,
    lock::Lock,
    old_swap::restore_swapped,
    trash::Trash,
    tree::{
        PAGE_ENTRIES, byte_stream, check_concat, copy, data_files, find, list_all, read_bytes,
        require_own, walk, write_bytes,
    },
};

/// Starts the name of an upload that is not in its place yet. Listings leave these out.
pub const STAGED_PREFIX: &str = ".howdah-upload-";

pub type ByteStream = BoxStream<'static, Result<Bytes>>;

#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// The path as Hadoop's own programs name it, such as `hdfs://main/data`.
    fn uri(&self, path: &StorePath) -> String;

    /// The folder of this machine that holds the store, if one does.
    fn local_folder(&self) -> Option<&Path> {
        None
    }

    async fn status(&self, caller: &Caller, path: &StorePath) -> Result<FileStatus>;

    /// Also whether it has an ACL, of which only the NameNode can tell.
    async fn extended_status(
        &self,
        caller: &Caller,
        path: &StorePath,
    ) -> Result<(FileStatus, bool)> {
        Ok((self.status(caller, path).await?, false))
    }

    /// Refuses unless the path's mode gives the caller `access`.
    async fn check_access(&self, caller: &Caller, path: &StorePath, access: Access) -> Result<()>;

    /// Refuses a folder that holds what the caller could not delete, before it is set aside to be
    /// deleted later. HDFS judges that when the time comes.
    async fn check_emptying(&self, _caller: &Caller, _path: &StorePath) -> Result<()> {
        Ok(())
    }

    /// Up to `limit` entries whose names sort after `start_after`. A file lists as itself.
    async fn list(
        &self,
        caller: &Caller,
        path: &StorePath,
        start_after: &str,
        limit: usize,
    ) -> Result<Listing>;

    /// For each entry that `path` lists, a mark that no other file has, and that no caller can set.
    async fn change_marks(
        &self,
        caller: &Caller,
        path: &StorePath,
    ) -> Result<BTreeMap<StorePath, String>>;

    /// Makes missing parents too. A folder that exists is no error.
    async fn make_folders(
        &self,
        caller: &Caller,
        path: &StorePath,
        permission: Option<u16>,
    ) -> Result<()>;

    /// The range is cut to the file, so `0..u64::MAX` is all of it and one past its end is empty.
    /// The status is that of the very file being read.
    async fn read(
        &self,
        caller: &Caller,
        path: &StorePath,
        range: Range<u64>,
    ) -> Result<(FileStatus, ByteStream)>;

    /// Makes missing parents. If `content` fails or the call is dropped, the old file stays and
    /// nothing else is left.
    async fn write(
        &self,
        caller: &Caller,
        path: &StorePath,
        content: ByteStream,
        options: WriteOptions,
    ) -> Result<()>;

    async fn append(&self, caller: &Caller, path: &StorePath, content: ByteStream) -> Result<()>;

    /// `to` is the new name itself, and its parent must exist. `overwrite` replaces a file with a
    /// file, or an empty folder with a folder, in one step.
    async fn rename(
        &self,
        caller: &Caller,
        from: &StorePath,
        to: &StorePath,
        overwrite: bool,
    ) -> Result<()>;

    /// Gives a file a second name, whose parent must exist, without copying it.
    async fn link(&self, _caller: &Caller, _from: &StorePath, _to: &StorePath) -> Result<()> {
        Err(Error::unsupported("this store cannot give a file a second name"))
    }

    /// Whether there was anything to delete.
    async fn delete(&self, caller: &Caller, path: &StorePath, recursive: bool) -> Result<bool>;

    async fn summary(&self, caller: &Caller, path: &StorePath) -> Result<Summary>;

    /// What is left on the disk, if the store is on one.
    fn free_bytes(&self) -> Option<u64> {
        None
    }

    /// How long the store's other clients are promised that their trash is kept.
    async fn trash_interval(&self, _caller: &Caller) -> Result<Duration> {
        Ok(Duration::ZERO)
    }

    async fn set_attributes(
        &self,
        caller: &Caller,
        path: &StorePath,
        attributes: Attributes,
    ) -> Result<()>;

    /// Whether the file is ready at once; HDFS may need time to recover the last block.
    async fn truncate(&self, caller: &Caller, path: &StorePath, length: u64) -> Result<bool>;

    /// Moves the content of `sources` to the end of `path`, and deletes them.
    async fn concat(&self, caller: &Caller, path: &StorePath, sources: &[StorePath]) -> Result<()>;

    /// Passes a WebHDFS request to the NameNode as `caller`, and gives back its answer. The
    /// request's query holds the operation and its parameters, and no credentials.
    async fn webhdfs(
        &self,
        _caller: &Caller,
        _path: &StorePath,
        _request: Request,
    ) -> Result<Response> {
        Err(Error::unsupported("the local store does not have this operation"))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WriteOptions {
    pub overwrite: bool,
    pub permission: Option<u16>,
    pub replication: Option<u16>,
    pub block_size: Option<u64>,
}
