//! A file or a folder on disk, and what its metadata says.

use std::{fs::File, io};

use cap_std::fs::{Dir, Metadata, MetadataExt};
use howdah_common::{Caller, Error, FileKind, FileStatus, Kind, Result, StorePath};
use jiff::Timestamp;

use super::{errors::fault, label::OwnerLabel};
use crate::FileAccess;

pub(super) const BLOCK_SIZE: u64 = 128 << 20;

/// A file or a folder, held open.
pub(super) struct OpenNode {
    pub file: File,
    pub found: Metadata,
    pub label: OwnerLabel,
    /// With links resolved.
    pub path: StorePath,
}

pub(super) enum FolderEntry {
    Node(Box<OpenNode>),
    /// A symbolic link, which only someone with the gateway's account can have made.
    Link,
    /// Devices, sockets and pipes count as absent.
    Absent,
}

pub(super) struct EntryName {
    pub text: String,
    pub is_folder: bool,
}

impl OpenNode {
    pub fn dir(&self) -> io::Result<Dir> {
        self.file.try_clone().map(Dir::from_std_file)
    }

    /// Leaves out names that are not UTF-8, which no store path can spell.
    pub fn names(&self) -> Result<Vec<EntryName>> {
        let read = || {
            let dir = self.dir()?;
            let mut names = Vec::new();
            for entry in dir.entries()? {
                let entry = entry?;
                let Ok(text) = entry.file_name().into_string() else { continue };
                let is_folder = match entry.file_type()? {
                    kind if kind.is_dir() || kind.is_file() => kind.is_dir(),
                    // Some file systems do not say.
                    _ => dir.symlink_metadata(&text).is_ok_and(|found| found.is_dir()),
                };
                names.push(EntryName { text, is_folder });
            }
            Ok(names)
        };
        read().map_err(|error: io::Error| fault(&self.path, error))
    }

    /// Past the limits of a path, the folder's own stands in.
    pub fn path_of(&self, name: &str) -> StorePath {
        self.path.join(name).unwrap_or_else(|_| self.path.clone())
    }

    pub fn require(&self, caller: &Caller, access: FileAccess) -> Result<()> {
        if self.label.allows(caller, access) {
            return Ok(());
        }
        Err(self.denial(caller, &format!("lacks {access} access to")))
    }

    pub fn denial(&self, caller: &Caller, what: &str) -> Error {
        let OwnerLabel { owner, group, mode, .. } = &self.label;
        let user = &caller.user;
        let message = format!("`{user}` {what} `{}` ({owner}:{group}, mode {mode:o})", self.path);
        Error::new(Kind::PermissionDenied, message)
            .hint("its owner or an admin can change that, with `howdah fs chmod` or `chown`")
    }
}

pub(super) fn time(seconds: i64, nanoseconds: i64) -> Timestamp {
    Timestamp::new(seconds, nanoseconds as i32).unwrap_or_default()
}

pub(super) fn describe(path: StorePath, found: &Metadata, label: OwnerLabel) -> FileStatus {
    let folder = FileStatus {
        path,
        kind: FileKind::Folder,
        length: 0,
        modified: time(found.mtime(), found.mtime_nsec()),
        accessed: Timestamp::UNIX_EPOCH,
        owner: label.owner,
        group: label.group,
        permission: label.mode,
        replication: 0,
        block_size: 0,
        id: found.ino(),
    };
    if found.is_dir() {
        return folder;
    }
    FileStatus {
        kind: FileKind::File,
        length: found.len(),
        accessed: time(found.atime(), found.atime_nsec()),
        replication: 1,
        block_size: BLOCK_SIZE,
        ..folder
    }
}
