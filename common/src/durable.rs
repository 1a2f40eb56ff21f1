//! Small local files that a crash leaves whole or absent.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Write},
    path::Path,
};

use serde::{Serialize, de::DeserializeOwned};

use crate::{Context, Error, Kind, Result};

/// Replaces `path` in one step, and syncs it and its folder. Only its owner can read it.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    let staged = || {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        File::open(folder)?.sync_all()
    };
    staged().context(|| format!("cannot write {}", path.display()))
}

/// Removes `path`, if it is there, and syncs its folder.
pub fn remove(path: &Path) -> Result<()> {
    let removed =
        fs::remove_file(path).and_then(|()| File::open(path.parent().unwrap_or(path))?.sync_all());
    ignore_missing(removed).context(|| format!("cannot remove {}", path.display()))
}

/// Counts the removal of what was not there as done.
pub fn ignore_missing(removal: io::Result<()>) -> Result<()> {
    match removal {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
        _ => Ok(()),
    }
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write(path, &serde_json::to_vec(value)?)
}

/// `None` when there is no such file.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let reading = || format!("cannot read {}", path.display());
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => serde_json::from_slice(&read.context(reading)?).context(reading),
    }
}

/// Refuses what a later Howdah stored, before anything touches it.
pub fn check_version(what: impl std::fmt::Display, found: u64, newest_known: u64) -> Result<()> {
    if found <= newest_known {
        return Ok(());
    }
    let message = format!("{what} has format {found}, and this Howdah reads up to {newest_known}");
    Err(Error::new(Kind::Unsupported, message).hint("use the newer Howdah that wrote it"))
}
