//! What the local store knows about its files, and changes to that.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    fs::{self, FileTimes},
    io::ErrorKind,
    os::unix::fs::{PermissionsExt, fchown},
};

use cap_std::fs::{Dir, Metadata, MetadataExt, OpenOptions};
use howdah_common::{
    Attributes, Error, FileKind, FileStatus, Kind, Listing, Result, StorePath, Summary,
};
use jiff::Timestamp;
use uzers::{Groups, Users, UsersCache};

use super::{LocalStore, Root, draft, fault, refusal, relative};
use crate::STAGED_PREFIX;

/// HDFS has the sticky bit, but neither set-user-id nor set-group-id.
const MODE_BITS: u32 = 0o1777;

thread_local! {
    static ACCOUNTS: RefCell<UsersCache> = RefCell::new(UsersCache::new());
}

impl Root {
    /// Devices, sockets and pipes count as absent.
    pub(super) fn find(&self, path: &StorePath) -> Result<Option<Metadata>> {
        match self.dir.metadata(relative(path)) {
            Ok(found) => Ok(Some(found).filter(|found| found.is_file() || found.is_dir())),
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                Ok(None)
            }
            Err(error) => Err(fault(path, error)),
        }
    }

    pub(super) fn require(&self, path: &StorePath) -> Result<Metadata> {
        self.find(path)?.ok_or_else(|| refusal(path, Kind::NotFound))
    }

    pub(super) fn status(&self, path: &StorePath) -> Result<FileStatus> {
        Ok(describe(path.clone(), &self.require(path)?))
    }

    pub(super) fn list(
        &self,
        path: &StorePath,
        start_after: &str,
        limit: usize,
    ) -> Result<Listing> {
        let status = self.status(path)?;
        if !status.is_folder() {
            return Ok(Listing { entries: vec![status], remaining: 0 });
        }
        // One handle gives the names and their status, so both are of one folder even if it moves.
        let folder = self.folder(path)?;
        let mut names = names_in(&folder, path)?;
        // HDFS compares bytes as Java does, with a sign, so `é` comes before `a`.
        let order =
            |a: &str, b: &str| a.bytes().map(u8::cast_signed).cmp(b.bytes().map(u8::cast_signed));
        names.retain(|name| order(name, start_after).is_gt());
        names.sort_unstable_by(|a, b| order(a, b));
        let mut names = names.into_iter();
        let entries = (names.by_ref())
            .filter_map(|name| self.entry_status(&folder, path.join(&name).ok()?))
            .take(limit)
            .collect();
        Ok(Listing { entries, remaining: names.len() as u64 })
    }

    fn entry_status(&self, folder: &Dir, path: StorePath) -> Option<FileStatus> {
        match folder.symlink_metadata(path.name()).ok()? {
            link if link.is_symlink() => self.status(&path).ok(),
            found => (found.is_file() || found.is_dir()).then(|| describe(path, &found)),
        }
    }

    /// The inode, and the time of its last change, which unlike a file's own time cannot be set.
    pub(super) fn change_marks(&self, path: &StorePath) -> Result<BTreeMap<StorePath, String>> {
        let mut marks = BTreeMap::new();
        for entry in self.list(path, "", usize::MAX)?.entries {
            if let Some(found) = self.find(&entry.path)? {
                let mark = format!("{} {}.{}", found.ino(), found.ctime(), found.ctime_nsec());
                marks.insert(entry.path, mark);
            }
        }
        Ok(marks)
    }

    pub(super) fn summary(&self, path: &StorePath) -> Result<Summary> {
        self.require(path)?;
        let mut summary = Summary::default();
        let mut pending = vec![path.clone()];
        while let Some(path) = pending.pop() {
            match self.find(&path) {
                Ok(Some(found)) if found.is_dir() => {
                    summary.folders += 1;
                    pending.extend(
                        names_in(&self.folder(&path)?, &path)?
                            .iter()
                            .flat_map(|name| path.join(name)),
                    );
                }
                Ok(Some(found)) => {
                    summary.files += 1;
                    summary.length += found.len();
                }
                // What a listing leaves out is not counted either.
                Ok(None) | Err(_) => {}
            }
        }
        Ok(Summary { space_used: summary.length, ..summary })
    }

    pub(super) fn set_attributes(&self, path: &StorePath, wanted: &Attributes) -> Result<()> {
        self.require(path)?;
        if wanted.replication.is_some_and(|copies| copies != 1) {
            return Err(Error::unsupported("the local store keeps one copy of each file"));
        }
        let owner = account("user", &wanted.owner, uzers::get_user_by_name)?;
        let group = account("group", &wanted.group, uzers::get_group_by_name)?;
        let mut times = FileTimes::new();
        if let Some(modified) = wanted.modified {
            times = times.set_modified(modified.try_into().map_err(Error::internal)?);
        }
        if let Some(accessed) = wanted.accessed {
            times = times.set_accessed(accessed.try_into().map_err(Error::internal)?);
        }
        let change = || {
            if let Some(mode) = wanted.permission {
                let mode = cap_std::fs::Permissions::from_std(permissions(mode));
                self.dir.set_permissions(relative(path), mode)?;
            }
            let open = || self.dir.open_with(relative(path), OpenOptions::new().read(true));
            if owner.is_some() || group.is_some() {
                fchown(open()?, owner.map(|user| user.uid()), group.map(|group| group.gid()))?;
            }
            if wanted.modified.or(wanted.accessed).is_some() {
                open()?.into_std().set_times(times)?;
            }
            Ok(())
        };
        change().map_err(|error: std::io::Error| fault(path, error))
    }
}

/// Leaves out unfinished files, and names that are not UTF-8, which no store path can spell.
fn names_in(folder: &Dir, path: &StorePath) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in folder.entries().map_err(|error| fault(path, error))? {
        let name = entry.map_err(|error| fault(path, error))?.file_name().into_string();
        let is_unfinished = |name: &str| draft::is_draft(name) || name.starts_with(STAGED_PREFIX);
        names.extend(name.ok().filter(|name| !is_unfinished(name)));
    }
    Ok(names)
}

fn account<T>(
    what: &str,
    name: &Option<String>,
    look_up: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>> {
    let Some(name) = name else { return Ok(None) };
    let unknown = format!("the local store's {what}s are this machine's, and `{name}` is not one");
    look_up(name).map(Some).ok_or_else(|| Error::unsupported(unknown))
}

pub(super) fn permissions(mode: u16) -> fs::Permissions {
    fs::Permissions::from_mode(u32::from(mode) & MODE_BITS)
}

pub(super) fn describe(path: StorePath, found: &Metadata) -> FileStatus {
    let time = |seconds, nanos| Timestamp::new(seconds, nanos as i32).unwrap_or_default();
    let (owner, group) = ACCOUNTS.with_borrow(|accounts| {
        let user = accounts.get_user_by_uid(found.uid());
        let group = accounts.get_group_by_gid(found.gid());
        (
            user.map_or_else(|| found.uid().to_string(), |it| it.name().display().to_string()),
            group.map_or_else(|| found.gid().to_string(), |it| it.name().display().to_string()),
        )
    });
    let folder = FileStatus {
        path,
        kind: FileKind::Folder,
        length: 0,
        modified: time(found.mtime(), found.mtime_nsec()),
        accessed: Timestamp::UNIX_EPOCH,
        owner,
        group,
        permission: (found.mode() & MODE_BITS) as u16,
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
        block_size: LocalStore::BLOCK_SIZE,
        ..folder
    }
}
