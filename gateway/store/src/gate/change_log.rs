//! Lets a reader learn that what it listed was changed meanwhile, without holding any writer up.
//!
//! A change writes its journal, adds its paths to a log, and only then commits. So one that was
//! under way at any time during a watch has a journal when it starts, or a line after its place.

use std::{
    collections::BTreeSet,
    fs::File,
    io::{Read, Seek, SeekFrom, Write},
    os::unix::fs::MetadataExt,
    path::PathBuf,
};

use howdah_common::{Context, Result, StorePath, durable};

const MAX_LOG_BYTES: u64 = 4 << 20;

pub struct ChangeWatch {
    log: File,
    start: u64,
    unsettled: Vec<StorePath>,
}

#[derive(Clone)]
pub(super) struct ChangeLog {
    path: PathBuf,
}

impl ChangeLog {
    pub fn new(path: PathBuf) -> Self {
        Self { path }
    }

    /// `unsettled` reads the journals, which must come after the log's end is noted.
    pub fn watch(&self, unsettled: impl FnOnce() -> Result<Vec<StorePath>>) -> Result<ChangeWatch> {
        let log = self.open()?;
        let start = log.metadata()?.len();
        Ok(ChangeWatch { log, start, unsettled: unsettled()? })
    }

    /// The caller holds the lock.
    pub fn announce(&self, paths: &[StorePath]) -> Result<()> {
        if self.open()?.metadata()?.len() > MAX_LOG_BYTES {
            durable::remove(&self.path)?;
        }
        // The first line end closes a line that a full disk cut short.
        let line = format!("\n{}\n", serde_json::to_string(paths)?);
        Ok(self.open()?.write_all(line.as_bytes())?)
    }

    fn open(&self) -> Result<File> {
        let log = File::options().read(true).append(true).create(true).open(&self.path);
        log.context(|| format!("cannot open {}", self.path.display()))
    }
}

impl ChangeWatch {
    /// Whether any of `folders` may have been changed since the watch began.
    pub fn has_seen_change(&self, folders: &BTreeSet<StorePath>) -> Result<bool> {
        let mut log = &self.log;
        let mut lines = Vec::new();
        log.seek(SeekFrom::Start(self.start))?;
        log.read_to_end(&mut lines)?;
        if log.metadata()?.nlink() == 0 {
            return Ok(!folders.is_empty());
        }
        // A line that is not whole belongs to a change that has moved nothing.
        let lines = lines.split(|byte| *byte == b'\n');
        let logged = lines.filter_map(|line| serde_json::from_slice::<Vec<StorePath>>(line).ok());
        let changed: BTreeSet<_> = logged.flatten().chain(self.unsettled.iter().cloned()).collect();
        let any_within = |inner: &BTreeSet<StorePath>, outer: &BTreeSet<StorePath>| {
            inner.iter().any(|path| path.ancestors().any(|above| outer.contains(&above)))
        };
        Ok(!changed.is_empty() && (any_within(&changed, folders) || any_within(folders, &changed)))
    }
}
