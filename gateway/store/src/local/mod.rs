//! The store on a folder of ordinary files.
//!
//! Invariant: no path, symbolic link included, reaches outside the root.
//!
//! Deliberately absent: access control by user. Every file belongs to the gateway's own account,
//! and the edges check the caller's roles.

mod content;
mod draft;
mod names;
mod status;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeMap,
    fs,
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use cap_std::{ambient_authority, fs::Dir};
use howdah_common::{
    Attributes, Caller, Context, Error, FileStatus, Kind, Listing, Result, Role, StorePath, Summary,
};

use crate::{ByteStream, Store, WriteOptions};

#[derive(Clone)]
pub struct LocalStore {
    root: Arc<Root>,
}

/// The blocking half of the store.
struct Root {
    dir: Dir,
    location: PathBuf,
}

impl LocalStore {
    /// HDFS's default, so that both stores split a file alike.
    pub const BLOCK_SIZE: u64 = 128 << 20;

    /// Makes the folder if it is missing.
    pub fn open(root: impl AsRef<Path>) -> Result<Self> {
        let root = root.as_ref();
        let open = || {
            fs::create_dir_all(root)?;
            let dir = Dir::open_ambient_dir(root, ambient_authority())?;
            Ok::<_, Error>(Self { root: Arc::new(Root { dir, location: root.canonicalize()? }) })
        };
        open().context(|| format!("cannot open the file store at {}", root.display()))
    }

    async fn blocking<T: Send + 'static>(
        &self,
        path: &StorePath,
        work: impl FnOnce(&Root, &StorePath) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (root, path) = (self.root.clone(), path.clone());
        tokio::task::spawn_blocking(move || work(&root, &path)).await?
    }
}

#[async_trait]
impl Store for LocalStore {
    fn uri(&self, path: &StorePath) -> String {
        format!("file://{}{path}", self.root.location.display())
    }

    fn local_path(&self, path: &StorePath) -> Option<PathBuf> {
        self.root.find(path).ok()?;
        Some(self.root.location.join(path.as_str().trim_start_matches('/')))
    }

    async fn status(&self, _: &Caller, path: &StorePath) -> Result<FileStatus> {
        self.blocking(path, Root::status).await
    }

    async fn list(
        &self,
        _: &Caller,
        path: &StorePath,
        start_after: &str,
        limit: usize,
    ) -> Result<Listing> {
        let start_after = start_after.to_owned();
        self.blocking(path, move |root, path| root.list(path, &start_after, limit)).await
    }

    async fn change_marks(
        &self,
        _: &Caller,
        path: &StorePath,
    ) -> Result<BTreeMap<StorePath, String>> {
        self.blocking(path, Root::change_marks).await
    }

    async fn make_folders(
        &self,
        _: &Caller,
        path: &StorePath,
        permission: Option<u16>,
    ) -> Result<()> {
        self.blocking(path, move |root, path| root.make_folders(path, permission)).await
    }

    async fn read(
        &self,
        _: &Caller,
        path: &StorePath,
        range: Range<u64>,
    ) -> Result<(FileStatus, ByteStream)> {
        let (status, file) = self.blocking(path, Root::open_to_read).await?;
        let content =
            content::stream(file, path.clone(), range.start..range.end.min(status.length));
        Ok((status, content))
    }

    async fn write(
        &self,
        _: &Caller,
        path: &StorePath,
        content: ByteStream,
        options: WriteOptions,
    ) -> Result<()> {
        let (draft, file) =
            self.blocking(path, move |root, path| root.draft(path, options)).await?;
        content::pour(content, file, path).await?;
        self.blocking(path, move |root, path| root.commit(draft, path, options.overwrite)).await
    }

    async fn append(&self, _: &Caller, path: &StorePath, content: ByteStream) -> Result<()> {
        let file = self.blocking(path, Root::open_to_change).await?;
        content::pour(content, file, path).await
    }

    async fn rename(
        &self,
        _: &Caller,
        from: &StorePath,
        to: &StorePath,
        overwrite: bool,
    ) -> Result<()> {
        let to = to.clone();
        self.blocking(from, move |root, from| root.rename(from, &to, overwrite)).await
    }

    async fn link(&self, _: &Caller, from: &StorePath, to: &StorePath) -> Result<()> {
        let to = to.clone();
        self.blocking(from, move |root, from| root.link(from, &to)).await
    }

    fn free_bytes(&self) -> Option<u64> {
        let disk = rustix::fs::statvfs(&self.root.location).ok()?;
        Some(disk.f_bavail.saturating_mul(disk.f_frsize))
    }

    async fn delete(&self, _: &Caller, path: &StorePath, recursive: bool) -> Result<bool> {
        self.blocking(path, move |root, path| root.delete(path, recursive)).await
    }

    async fn summary(&self, _: &Caller, path: &StorePath) -> Result<Summary> {
        self.blocking(path, Root::summary).await
    }

    async fn set_attributes(
        &self,
        caller: &Caller,
        path: &StorePath,
        attributes: Attributes,
    ) -> Result<()> {
        if attributes.owner.is_some() || attributes.group.is_some() {
            caller.require(Role::Admin)?;
        }
        self.blocking(path, move |root, path| root.set_attributes(path, &attributes)).await
    }

    async fn truncate(&self, _: &Caller, path: &StorePath, length: u64) -> Result<bool> {
        self.blocking(path, move |root, path| root.truncate(path, length)).await?;
        Ok(true)
    }

    async fn concat(&self, _: &Caller, path: &StorePath, sources: &[StorePath]) -> Result<()> {
        let sources = sources.to_vec();
        self.blocking(path, move |root, path| root.concat(path, &sources)).await
    }
}

/// The path as the root folder's handle takes it.
fn relative(path: &StorePath) -> &str {
    if path.is_root() { "." } else { &path.as_str()[1..] }
}

/// Names the store's path in an error from the operating system.
fn fault(path: &StorePath, cause: impl Into<Error>) -> Error {
    let cause = cause.into();
    let text = match cause.kind {
        Kind::NotFound => "does not exist",
        Kind::AlreadyExists => "already exists",
        Kind::NotEmpty => "is a folder that is not empty",
        Kind::IsADirectory => "is a folder, not a file",
        Kind::NotADirectory => "lies below a file",
        _ => return cause.context(format!("`{path}`")),
    };
    Error::new(cause.kind, format!("`{path}` {text}"))
}

fn refusal(path: &StorePath, kind: Kind) -> Error {
    fault(path, Error::new(kind, "refused"))
}
