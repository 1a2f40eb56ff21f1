//! A folder that holds a result's versions, and says by the names in it which is live.
//!
//! | Name | Is |
//! |---|---|
//! | `format-1-NAME` | Whose folder this is |
//! | `v3` | A whole version |
//! | `v3.…` | Work on that version, removed with it |
//! | `switch-FENCE-3-NONCE` | A mark: the decision to show version 3 |
//!
//! A switcher first leaves its mark and then looks for a higher one, so of two that race, at least
//! one sees the other. That fences them with no lock for a frozen process to hold.

use std::sync::Arc;

use howdah_common::{Result, StorePath, durable::check_version, versions};

use super::operations::{SinkFiles, unless_missing};
use crate::sink::{FORMAT, SinkState, VersionPointer, not_ours};

pub(crate) struct VersionLedger {
    files: Arc<dyn SinkFiles>,
    folder: StorePath,
    result: String,
}

/// The names in the folder at one moment.
pub(crate) struct LedgerEntries(Vec<String>);

/// A mark that was the highest when it was left.
pub(crate) struct SwitchClaim {
    pub mark: String,
    fence: u64,
    pub seen: LedgerEntries,
}

pub(crate) fn nonce() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

impl VersionLedger {
    pub fn new(files: Arc<dyn SinkFiles>, folder: StorePath, result: &str) -> Self {
        Self { files, folder, result: result.into() }
    }

    pub fn folder(&self) -> &StorePath {
        &self.folder
    }

    pub fn path(&self, name: &str) -> Result<StorePath> {
        self.folder.join(name)
    }

    pub fn version(&self, version: u64) -> Result<StorePath> {
        self.path(&format!("v{version}"))
    }

    pub fn work(&self, version: u64, what: &str) -> Result<StorePath> {
        self.path(&format!("v{version}.{what}"))
    }

    pub async fn read(&self) -> Result<LedgerEntries> {
        let entries = LedgerEntries(self.files.names(&self.folder).await?);
        let owners = entries.names().filter_map(versions::owner_in);
        let mut ours = entries.0.iter().all(|name| name.starts_with('.'));
        for (format, result) in owners {
            check_version(&self.folder, format.parse().unwrap_or(u64::MAX), FORMAT)?;
            ours |= result == self.result;
        }
        if ours { Ok(entries) } else { Err(not_ours(format!("the folder {}", self.folder))) }
    }

    /// Returns where to write the version, until [`Self::finish`].
    pub async fn begin(&self, version: u64) -> Result<StorePath> {
        let owner = format!("{}{FORMAT}-{}", versions::OWNER_MARK, self.result);
        if !self.read().await?.0.contains(&owner) {
            self.files.touch(&self.path(&owner)?).await?;
        }
        self.work(version, "partial")
    }

    pub async fn finish(&self, version: u64) -> Result<()> {
        self.files.rename(&self.work(version, "partial")?, &self.version(version)?).await
    }

    /// `None` if a later decision has left its mark.
    pub async fn claim(&self, to: VersionPointer) -> Result<Option<SwitchClaim>> {
        let mark = format!("switch-{}-{}-{}", to.fence, to.version, nonce());
        self.files.touch(&self.path(&mark)?).await?;
        let seen = self.read().await?;
        if seen.state().is_past(to) {
            self.files.remove(&self.path(&mark)?).await?;
            return Ok(None);
        }
        Ok(Some(SwitchClaim { mark, fence: to.fence, seen }))
    }

    /// Removes old marks. The one before the claim stays, since a listing that is under way could
    /// otherwise miss both.
    pub async fn sweep(&self, claim: &SwitchClaim) -> Result<()> {
        for mark in claim.earlier_marks().into_iter().rev().skip(1) {
            self.files.remove(&self.path(mark)?).await?;
        }
        Ok(())
    }

    pub async fn discard(&self, version: u64) -> Result<()> {
        let entries = self.read().await?;
        if entries.state().is_live(version) {
            return Ok(());
        }
        // Renamed first, so that a folder half deleted is never taken for a whole version.
        let doomed = self.work(version, &format!("doomed-{}", nonce()))?;
        if entries.state().versions.contains(&version) {
            unless_missing(self.files.rename(&self.version(version)?, &doomed).await)?;
            self.files.remove(&doomed).await?;
        }
        for what in entries.work(version) {
            self.files.remove(&self.work(version, what)?).await?;
        }
        Ok(())
    }
}

impl LedgerEntries {
    pub fn state(&self) -> SinkState {
        let versions = self.names().filter_map(versions::number_in);
        SinkState {
            live: self.marks().map(|(pointer, _)| pointer).max(),
            versions: versions.collect(),
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    /// What follows the dot in each `vN.…`.
    pub fn work(&self, version: u64) -> impl Iterator<Item = &str> {
        let prefix = format!("v{version}.");
        self.names().filter_map(move |name| name.strip_prefix(&prefix))
    }

    fn marks(&self) -> impl Iterator<Item = (VersionPointer, &str)> {
        self.names().filter_map(|name| {
            let mut numbers = name.strip_prefix("switch-")?.split('-').map(str::parse);
            Some((
                VersionPointer { fence: numbers.next()?.ok()?, version: numbers.next()?.ok()? },
                name,
            ))
        })
    }
}

impl SwitchClaim {
    /// Oldest first.
    pub fn earlier_marks(&self) -> Vec<&str> {
        let mut marks: Vec<_> =
            self.seen.marks().filter(|(mark, _)| mark.fence < self.fence).collect();
        marks.sort_unstable();
        marks.into_iter().map(|(_, name)| name).collect()
    }
}
