//! Making, moving and deleting names in the local store.

use std::io::{self, ErrorKind};

use cap_std::fs::Dir;
use howdah_common::{Attributes, Error, Kind, Result, StorePath};
use rustix::{
    fs::{RenameFlags, renameat_with},
    io::Errno,
};

use super::{Root, fault, refusal, relative};

impl Root {
    pub(super) fn make_folders(&self, path: &StorePath, permission: Option<u16>) -> Result<()> {
        match self.find(path)? {
            Some(found) if found.is_dir() => return Ok(()),
            Some(_) => return Err(refusal(path, Kind::AlreadyExists)),
            None => {}
        }
        let (existing, _) = self.nearest_folder(path)?;
        self.dir.create_dir_all(relative(path)).map_err(|error| fault(path, error))?;
        // A new folder's name is durable only once its parent is synced.
        for parent in std::iter::successors(path.parent(), StorePath::parent) {
            sync(&self.folder(&parent)?).map_err(|error| fault(&parent, error))?;
            if parent == existing {
                break;
            }
        }
        self.set_attributes(path, &Attributes { permission, ..Attributes::default() })
    }

    /// The closest folder above `path` that exists.
    pub(super) fn nearest_folder(&self, path: &StorePath) -> Result<(StorePath, Dir)> {
        for parent in std::iter::successors(path.parent(), StorePath::parent) {
            if self.find(&parent)?.is_some() {
                let dir = self.folder(&parent)?;
                return Ok((parent, dir));
            }
        }
        Err(refusal(&StorePath::root(), Kind::NotFound))
    }

    pub(super) fn folder(&self, path: &StorePath) -> Result<Dir> {
        self.dir.open_dir(relative(path)).map_err(|error| match error.kind() {
            ErrorKind::NotADirectory => {
                Error::new(Kind::NotADirectory, format!("`{path}` is not a folder"))
            }
            _ => fault(path, error),
        })
    }

    pub(super) fn rename(&self, from: &StorePath, to: &StorePath, overwrite: bool) -> Result<()> {
        let source = self.require(from)?;
        let (Some(old_parent), Some(new_parent)) = (from.parent(), to.parent()) else {
            return Err(Error::invalid("the root folder cannot be moved or replaced"));
        };
        match to.below(from) {
            Some("") => return Err(refusal(to, Kind::AlreadyExists)),
            Some(_) => return Err(Error::invalid(format!("`{from}` cannot move into itself"))),
            None => {}
        }
        if overwrite && self.find(to)?.is_some_and(|target| target.is_dir() != source.is_dir()) {
            let message = format!("`{from}` and `{to}` must both be files, or both be folders");
            return Err(Error::invalid(message));
        }
        let (old_dir, new_dir) = (self.folder(&old_parent)?, self.folder(&new_parent)?);
        move_name(&old_dir, from.name(), &new_dir, to.name(), overwrite).map_err(|error| {
            fault(if error.kind() == ErrorKind::NotFound { from } else { to }, error)
        })
    }

    pub(super) fn link(&self, from: &StorePath, to: &StorePath) -> Result<()> {
        let folder = self.folder(&to.parent().unwrap_or_else(StorePath::root))?;
        match self.dir.hard_link(relative(from), &folder, to.name()) {
            Ok(()) => sync(&folder).map_err(|error| fault(to, error)),
            // What a file system with no links answers, and Linux for another account's file.
            Err(error)
                if matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::PermissionDenied) =>
            {
                Err(Error::unsupported(format!("`{from}` cannot have a second name")))
            }
            Err(error) => Err(fault(to, error)),
        }
    }

    pub(super) fn delete(&self, path: &StorePath, recursive: bool) -> Result<bool> {
        if path.is_root() {
            // HDFS never deletes its root, and objects only to a plain delete of a full one.
            let full = !recursive && !self.list(path, "", 1)?.entries.is_empty();
            return if full { Err(refusal(path, Kind::NotEmpty)) } else { Ok(false) };
        }
        let name = relative(path);
        let removed = self.dir.symlink_metadata(name).and_then(|found| match found.is_dir() {
            true if recursive => self.dir.remove_dir_all(name),
            true => self.dir.remove_dir(name),
            false => self.dir.remove_file(name),
        });
        match removed {
            Ok(()) => Ok(true),
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                Ok(false)
            }
            Err(error) => Err(fault(path, error)),
        }
    }
}

pub(super) fn move_name(
    old_dir: &Dir,
    old_name: &str,
    new_dir: &Dir,
    new_name: &str,
    overwrite: bool,
) -> io::Result<()> {
    let flags = if overwrite { RenameFlags::empty() } else { RenameFlags::NOREPLACE };
    match renameat_with(old_dir, old_name, new_dir, new_name, flags) {
        // NFS lacks the flag, so there the check and the move are two steps.
        Err(Errno::INVAL) if new_dir.exists(new_name) => Err(ErrorKind::AlreadyExists)?,
        Err(Errno::INVAL) => old_dir.rename(old_name, new_dir, new_name)?,
        moved => moved?,
    }
    sync(new_dir)
}

fn sync(dir: &Dir) -> io::Result<()> {
    dir.open(".")?.sync_all()
}
