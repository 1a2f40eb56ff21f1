//! The names by which sinks keep a result's versions in the store, and the gate knows them.
//!
//! Each partition of a result has a folder of its own, inside one of the two named here.

use crate::{Result, StorePath};

/// Beside a published file.
pub const BESIDE_FILE: &str = ".howdah";
/// Inside the folder of a table with published partitions.
pub const IN_TABLE: &str = "_howdah";
/// Starts the name of the empty file that says whose versions a folder holds: `format-1-NAME`.
pub const OWNER_MARK: &str = "format-";

/// The format and the result's name, if this is the name of such a mark.
pub fn owner_in(name: &str) -> Option<(&str, &str)> {
    name.strip_prefix(OWNER_MARK)?.split_once('-')
}

/// The number in a whole version's name, such as `v3`.
pub fn number_in(name: &str) -> Option<u64> {
    name.strip_prefix('v')?.parse().ok()
}

/// Whether this names work on a version, such as `v3.partial`, which no reader sees.
pub fn is_work(name: &str) -> bool {
    name.split_once('.').is_some_and(|(version, _)| number_in(version).is_some())
}

/// The mode of the folder of a published file's versions, which opens to whoever may read the file.
pub fn folder_mode(file_mode: u16) -> u16 {
    0o700 | file_mode & 0o666 | (file_mode & 0o444) >> 2
}

/// Where the versions of the file at `path` rest, if it is published.
pub fn beside(path: &StorePath) -> Result<StorePath> {
    path.parent().unwrap_or_else(StorePath::root).join(BESIDE_FILE)?.join(path.name())
}
