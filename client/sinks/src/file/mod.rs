//! The file sink. Versions rest in `.howdah/FILE` beside the file, and a copy of one is renamed
//! over it.
//!
//! That copy is the switcher's ticket. It exists before the switcher leaves its mark, and a later
//! switcher deletes earlier tickets before it uses its own, so a late rename has nothing to move.
//! Its stamp is noted beside its version, which tells it from a file that someone else puts there.

mod delimited;
mod formats;
mod read_back;

use std::sync::Arc;

use async_trait::async_trait;
use futures::TryStreamExt;
use howdah_client::Client;
use howdah_common::{Error, Result, StorePath, versions};
use howdah_pipeline::{FileDestination, FileFormat};

use crate::{
    InStore, Pointer, Rows, Sink, State, Switch, Trial,
    connections::Connection,
    files::{Entries, Files, Ledger, LocalFiles, Stamp, nonce, unless_missing},
    sink::not_ours,
};

/// The ticket is made in the trial, where running out of space does no harm.
const SPARE: &str = "spare";

pub(crate) fn in_store(file: &FileDestination, gateway: &Client) -> Result<Box<dyn Sink>> {
    let sink = open(file, Arc::new(gateway.clone()), file.path.clone())?;
    Ok(Box::new(FileSink { file_is_in_store: true, ..sink }))
}

pub(crate) fn in_folder(file: &FileDestination, connection: &Connection) -> Result<Box<dyn Sink>> {
    let root = connection.url.to_file_path().map_err(|()| {
        Error::invalid(format!("the connection `{}` names no local folder", connection.name))
            .hint("write its `url` with three slashes, as in file:///srv/exports")
    })?;
    let files = LocalFiles::new(root);
    let location = format!("local file {}", files.locate(&file.path.parse()?).display());
    Ok(Box::new(open(file, Arc::new(files), location)?))
}

fn open(file: &FileDestination, files: Arc<dyn Files>, location: String) -> Result<FileSink> {
    let path: StorePath = file.path.parse()?;
    let ledger = Ledger::new(files.clone(), versions::beside(&path)?, &file.name);
    Ok(FileSink { file: file.clone(), files, path, ledger, location, file_is_in_store: false })
}

struct FileSink {
    file: FileDestination,
    files: Arc<dyn Files>,
    path: StorePath,
    ledger: Ledger,
    location: String,
    file_is_in_store: bool,
}

impl FileSink {
    /// Returns whether the file was replaced.
    async fn replace(&self, to: Pointer, ticket: &StorePath) -> Result<bool> {
        let spare = self.ledger.work(to.version, SPARE)?;
        if unless_missing(self.files.rename(&spare, ticket).await)?.is_none() {
            self.files.copy(&self.ledger.version(to.version)?, ticket).await?;
        }
        unless_missing(self.files.pass_on_rights(&self.path, ticket).await)?;
        if let Some(stamp) = self.files.stamp(ticket).await? {
            self.files.touch(&self.ledger.work(to.version, &shown(&stamp))?).await?;
        }
        let Some(claim) = self.ledger.claim(to).await? else { return Ok(false) };
        let earlier = |name: &&str| ticket_fence(name).is_some_and(|fence| fence < to.fence);
        for name in claim.seen.names().filter(earlier).collect::<Vec<_>>() {
            self.files.remove(&self.ledger.path(name)?).await?;
        }
        crate::stall("switching").await;
        self.files.rename(ticket, &self.path).await?;
        self.ledger.sweep(&claim).await.map(|()| true)
    }

    /// Whether the file is a copy that a switch made, or else has a version's very content.
    async fn is_ours(&self, stamp: &Stamp, entries: &Entries) -> Result<bool> {
        let State { live: Some(_), versions } = entries.state() else { return Ok(false) };
        if entries
            .names()
            .any(|name| name.split_once('.').is_some_and(|(_, it)| it == shown(stamp)))
        {
            return Ok(true);
        }
        for version in versions.into_iter().rev().filter(|_| !stamp.is_folder) {
            let kept = self.ledger.version(version)?;
            if self.files.stamp(&kept).await?.is_some_and(|kept| kept.length == stamp.length)
                && self.checksum(&kept).await? == self.checksum(&self.path).await?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn checksum(&self, path: &StorePath) -> Result<u32> {
        let content = self.files.read(path).await?;
        content.try_fold(0, async |sum, bytes| Ok(crc32c::crc32c_append(sum, &bytes))).await
    }
}

fn shown(stamp: &Stamp) -> String {
    format!("shown-{}-{}-{}", stamp.id, stamp.length, stamp.modified_ms)
}

fn ticket_fence(name: &str) -> Option<u64> {
    name.strip_prefix("ticket-")?.split('-').next()?.parse().ok()
}

#[async_trait]
impl Sink for FileSink {
    fn location(&self) -> String {
        self.location.clone()
    }

    async fn state(&self) -> Result<State> {
        loop {
            // In this order, a file that we put there always has its mark.
            let stamp = self.files.stamp(&self.path).await?;
            let entries = self.ledger.read().await?;
            let Some(stamp) = stamp else { return Ok(entries.state()) };
            let verdict = self.is_ours(&stamp, &entries).await;
            if verdict == Ok(true) {
                return Ok(entries.state());
            }
            // Otherwise another switch has come between.
            if self.files.stamp(&self.path).await? == Some(stamp) {
                return verdict.and(Err(not_ours(&self.location)));
            }
        }
    }

    async fn in_store(&self) -> Result<Option<InStore>> {
        let paths = || InStore {
            versions: self.ledger.folder().clone(),
            file: Some(self.path.clone()),
            top: StorePath::root(),
        };
        Ok(self.file_is_in_store.then(paths))
    }

    async fn stage(&self, version: u64, rows: &Rows) -> Result<u64> {
        let partial = self.ledger.begin(version).await?;
        unless_missing(self.files.pass_on_rights(&self.path, self.ledger.folder()).await)?;
        let (content, writer) = formats::write(&self.file, rows).await?;
        self.files.write(&partial, content).await?;
        let meant = writer.await?;
        let count = meant.rows;
        if self.file.format() != Some(FileFormat::Parquet) {
            let started = std::time::Instant::now();
            read_back::check(&self.file, self.files.read(&partial).await?, meant).await?;
            tracing::debug!("read back in {:.3} s", started.elapsed().as_secs_f64());
        }
        self.ledger.finish(version).await.map(|()| count)
    }

    async fn try_switch(&self, version: u64) -> Result<Trial> {
        self.state().await?.require(version)?;
        let spare = self.ledger.work(version, SPARE)?;
        if self.files.stamp(&spare).await?.is_none() {
            let copy = self.ledger.work(version, &format!("copy-{}", nonce()))?;
            self.files.copy(&self.ledger.version(version)?, &copy).await?;
            self.files.rename(&copy, &spare).await?;
        }
        // The folder must take a new name.
        let folder = self.path.parent().unwrap_or_else(StorePath::root);
        let probe = folder.join(".howdah-trial")?;
        self.files.touch(&probe).await?;
        self.files.remove(&probe).await.map(|()| Trial::Passed)
    }

    async fn switch(&self, to: Pointer) -> Result<Switch> {
        if !self.state().await?.admits(to)? {
            return Ok(Switch::Overtaken);
        }
        let ticket = self.ledger.path(&format!("ticket-{}-{}", to.fence, nonce()))?;
        let replaced = self.replace(to, &ticket).await;
        if replaced == Ok(true) {
            return Ok(Switch::Done);
        }
        self.files.remove(&ticket).await?;
        let overtaken = self.state().await?.fence() > to.fence;
        if overtaken { Ok(Switch::Overtaken) } else { replaced.map(|_| Switch::Overtaken) }
    }

    async fn discard(&self, version: u64) -> Result<()> {
        self.ledger.discard(version).await
    }
}
