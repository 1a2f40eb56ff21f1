//! What the store says about its files.

use std::fmt;

use bytesize::ByteSize;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{StorePath, versions};

/// The mode bit that keeps users from removing each other's entries of a folder.
pub const STICKY: u16 = 0o1000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileStatus {
    pub path: StorePath,
    pub kind: FileKind,
    /// In bytes; 0 for a folder.
    pub length: u64,
    pub modified: Timestamp,
    pub accessed: Timestamp,
    pub owner: String,
    pub group: String,
    /// The mode bits, as in `0o644`.
    pub permission: u16,
    pub replication: u16,
    pub block_size: u64,
    /// The inode number, which changes when the file is replaced. 0 when the store has none.
    pub id: u64,
}

impl FileStatus {
    pub fn is_folder(&self) -> bool {
        self.kind == FileKind::Folder
    }

    /// Tells the file from one that has taken its place: by its id, or with none by its time.
    pub fn incarnation(&self) -> u64 {
        if self.id == 0 { self.modified.as_millisecond().cast_unsigned() } else { self.id }
    }

    /// What opens `other` to the same users, in one change each, since each may be refused alone.
    /// `other` is to take this one's place, or is the folder of this file's versions.
    pub fn rights_for(&self, other: &Self) -> Vec<Attributes> {
        let holds_versions = other.is_folder() && !self.is_folder();
        let mode =
            if holds_versions { versions::folder_mode(self.permission) } else { self.permission };
        let permission = Some(mode).filter(|mode| *mode != other.permission);
        let group = Some(self.group.clone()).filter(|group| *group != other.group);
        let owner =
            Some(self.owner.clone()).filter(|owner| *owner != other.owner && !holds_versions);
        let none = Attributes::default;
        let changes = [
            Attributes { permission, ..none() },
            Attributes { group, ..none() },
            Attributes { owner, ..none() },
        ];
        changes.into_iter().filter(|change| *change != none()).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileKind {
    File,
    Folder,
}

/// One page of a folder's entries, in byte order of their names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listing {
    pub entries: Vec<FileStatus>,
    /// How many entries follow this page.
    pub remaining: u64,
}

/// Totals for a path and all below it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    pub files: u64,
    /// Counts the folder itself.
    pub folders: u64,
    pub length: u64,
    /// The length with every replica counted.
    pub space_used: u64,
}

/// Changes to a file's metadata. What is `None` stays as it is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attributes {
    pub permission: Option<u16>,
    pub owner: Option<String>,
    pub group: Option<String>,
    pub replication: Option<u16>,
    pub modified: Option<Timestamp>,
    pub accessed: Option<Timestamp>,
}

/// What a delete that passed the gate did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Removal {
    /// There was nothing at the path.
    Nothing,
    /// It now lies here.
    Trashed(StorePath),
    ForGood,
}

/// What a user's trash holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TrashUsage {
    /// The one in the user's home.
    pub folder: StorePath,
    /// Those in other mounts and in encryption zones.
    pub other_folders: Vec<StorePath>,
    /// In all of them.
    pub bytes: u64,
    /// What is left on the store's disk, where that is known.
    pub free_bytes: Option<u64>,
}

impl TrashUsage {
    pub const REMEDY: &str = "`howdah fs expunge -immediate` empties it, for good";

    /// Whether it holds more than the disk has left.
    pub fn is_crowding(&self) -> bool {
        self.free_bytes.is_some_and(|free| self.bytes > free)
    }
}

impl fmt::Display for TrashUsage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the trash {}", self.folder)?;
        if !self.other_folders.is_empty() {
            let others: Vec<_> = self.other_folders.iter().map(StorePath::as_str).collect();
            write!(f, ", with {},", others.join(" and "))?;
        }
        write!(f, " holds {}", ByteSize(self.bytes))?;
        self.free_bytes.map_or(Ok(()), |free| write!(f, ", and {} is free", ByteSize(free)))
    }
}
