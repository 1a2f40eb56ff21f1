//! The store on a folder of ordinary files.
//!
//! Invariant: no path, symbolic link included, reaches outside the root.
//! Invariant: a call is held to HDFS's rules for owners and modes, with admins as superusers.

mod adopt;
mod content;
mod draft;
mod label;
mod layout;
mod listing;
mod names;
mod node;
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
use howdah_common::{
    Attributes, Caller, Context, Error, FileStatus, Kind, Listing, Result, StorePath, Summary,
    os_user,
};

use self::{label::Label, layout::Layout, listing::SortedNames};
use crate::{Access, ByteStream, Places, Store, WriteOptions};

#[derive(Clone)]
pub struct LocalStore {
    root: Arc<Root>,
}

struct Root {
    dir: fs::File,
    location: PathBuf,
    layout: Layout,
    /// Names the gateway's own account and group.
    account: Label,
    sorted: SortedNames,
}

/// The blocking half of one call.
struct Visit {
    root: Arc<Root>,
    caller: Caller,
}

impl LocalStore {
    /// HDFS's default, so that both stores split a file alike.
    pub const BLOCK_SIZE: u64 = 128 << 20;

    /// Makes the folder if it is missing.
    pub fn open(root: impl AsRef<Path>, places: &Places) -> Result<Self> {
        let root = root.as_ref();
        let group = uzers::get_effective_groupname().map(|name| name.display().to_string());
        let account = Label {
            owner: os_user(),
            group: group.unwrap_or_else(|| uzers::get_effective_gid().to_string()),
            mode: 0,
            spares_shared: false,
        };
        let open = || {
            fs::create_dir_all(root)?;
            Ok::<_, Error>(Root {
                dir: fs::File::open(root)?,
                location: root.canonicalize()?,
                layout: Layout::new(places),
                account,
                sorted: SortedNames::default(),
            })
        };
        let opened = open().context(|| format!("cannot open the file store at {}", root.display()));
        Ok(Self { root: Arc::new(opened?) })
    }

    async fn blocking<T: Send + 'static>(
        &self,
        caller: &Caller,
        path: &StorePath,
        work: impl FnOnce(&Visit, &StorePath) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (visit, path) =
            (Visit { root: self.root.clone(), caller: caller.clone() }, path.clone());
        tokio::task::spawn_blocking(move || work(&visit, &path)).await?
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
        self.blocking(caller, path, Visit::status).await
    }

    async fn check_access(&self, caller: &Caller, path: &StorePath, access: Access) -> Result<()> {
        let check = move |visit: &Visit, path: &StorePath| {
            visit.require(path)?.require(&visit.caller, access)
        };
        self.blocking(caller, path, check).await
    }

    async fn check_emptying(&self, caller: &Caller, path: &StorePath) -> Result<()> {
        self.blocking(caller, path, Visit::check_emptying).await
    }

    async fn list(
        &self,
        caller: &Caller,
        path: &StorePath,
        start_after: &str,
        limit: usize,
    ) -> Result<Listing> {
        let start_after = start_after.to_owned();
        self.blocking(caller, path, move |visit, path| visit.list(path, &start_after, limit)).await
    }

    async fn change_marks(
        &self,
        caller: &Caller,
        path: &StorePath,
    ) -> Result<BTreeMap<StorePath, String>> {
        self.blocking(caller, path, Visit::change_marks).await
    }

    async fn make_folders(
        &self,
        caller: &Caller,
        path: &StorePath,
        permission: Option<u16>,
    ) -> Result<()> {
        let make = move |visit: &Visit, path: &StorePath| visit.make_folders(path, permission);
        self.blocking(caller, path, make).await.map(drop)
    }

    async fn read(
        &self,
        caller: &Caller,
        path: &StorePath,
        range: Range<u64>,
    ) -> Result<(FileStatus, ByteStream)> {
        let (status, file) = self.blocking(caller, path, Visit::open_to_read).await?;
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
            self.blocking(caller, path, move |visit, path| visit.draft(path, options)).await?;
        let file = content::pour(content, file, path).await?.into_std().await;
        self.blocking(caller, path, move |visit, path| visit.commit((draft, file), path, options))
            .await
    }

    async fn append(&self, caller: &Caller, path: &StorePath, content: ByteStream) -> Result<()> {
        let file = self.blocking(caller, path, Visit::open_to_change).await?;
        let file = content::pour(content, file, path).await?;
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
        self.blocking(caller, from, move |visit, from| visit.rename(from, &to, overwrite)).await
    }

    async fn link(&self, caller: &Caller, from: &StorePath, to: &StorePath) -> Result<()> {
        let to = to.clone();
        self.blocking(caller, from, move |visit, from| visit.link(from, &to)).await
    }

    fn free_bytes(&self) -> Option<u64> {
        let disk = rustix::fs::statvfs(&self.root.location).ok()?;
        Some(disk.f_bavail.saturating_mul(disk.f_frsize))
    }

    async fn delete(&self, caller: &Caller, path: &StorePath, recursive: bool) -> Result<bool> {
        self.blocking(caller, path, move |visit, path| visit.delete(path, recursive)).await
    }

    async fn summary(&self, caller: &Caller, path: &StorePath) -> Result<Summary> {
        self.blocking(caller, path, Visit::summary).await
    }

    async fn set_attributes(
        &self,
        caller: &Caller,
        path: &StorePath,
        attributes: Attributes,
    ) -> Result<()> {
        self.blocking(caller, path, move |visit, path| visit.set_attributes(path, attributes)).await
    }

    async fn truncate(&self, caller: &Caller, path: &StorePath, length: u64) -> Result<bool> {
        self.blocking(caller, path, move |visit, path| visit.truncate(path, length)).await?;
        Ok(true)
    }

    async fn concat(&self, caller: &Caller, path: &StorePath, sources: &[StorePath]) -> Result<()> {
        let sources = sources.to_vec();
        self.blocking(caller, path, move |visit, path| visit.concat(path, &sources)).await
    }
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
