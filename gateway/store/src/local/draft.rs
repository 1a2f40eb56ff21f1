//! A file that is being written, and that readers cannot see yet.
//!
//! Where the file system allows, a draft has no name, so even a killed process leaves nothing.

use std::{fs::File, io};

use cap_std::fs::{Dir, OpenOptions};
use howdah_common::{Kind, Result, StorePath};
use uuid::Uuid;

use super::{
    Visit, fault,
    names::move_name,
    node::{Node, Reached},
    refusal,
};
use crate::WriteOptions;

const PREFIX: &str = ".howdah-draft-";
const FILE_MODE: u16 = 0o644;

pub(super) struct Draft {
    dir: Dir,
    name: String,
    /// The file, for as long as `name` is not yet linked to it.
    nameless: Option<File>,
}

pub(super) fn is_draft(name: &str) -> bool {
    name.strip_prefix(PREFIX).is_some_and(|id| Uuid::try_parse(id).is_ok())
}

impl Visit {
    /// Missing parents are made at the commit, so a failed write leaves none.
    pub(super) fn draft(&self, path: &StorePath, options: WriteOptions) -> Result<(Draft, File)> {
        let folder = match self.reach(path)? {
            Reached::Found { node, .. } if node.found.is_dir() => {
                return Err(refusal(path, Kind::IsADirectory));
            }
            Reached::Found { .. } if !options.overwrite => {
                return Err(refusal(path, Kind::AlreadyExists));
            }
            Reached::BelowFile => return Err(refusal(path, Kind::NotADirectory)),
            Reached::Missing { folder, rest } if rest.len() > 1 => {
                self.check_new_folder(&folder, &folder.path.join(&rest[0])?)?;
                folder
            }
            Reached::Found { .. } | Reached::Missing { .. } => {
                let folder = self.parent_of(path)?;
                self.check_placing(&folder, path.name())?;
                folder
            }
        };
        Draft::file(&folder).map_err(|error| fault(path, error))
    }

    pub(super) fn commit(
        &self,
        (draft, file): (Draft, File),
        path: &StorePath,
        options: WriteOptions,
    ) -> Result<()> {
        let folder = self.make_folders(&path.parent().unwrap_or_else(StorePath::root), None)?;
        self.check_placing(&folder, path.name())?;
        let label = self.new_label(&folder, options.permission.unwrap_or(FILE_MODE));
        label.put_on(&file, &folder.label).map_err(|error| fault(path, error))?;
        file.sync_all().map_err(|error| fault(path, error))?;
        draft.rename(&folder, path.name(), options.overwrite).map_err(|error| fault(path, error))
    }
}

impl Draft {
    fn named_in(folder: &Node) -> io::Result<Self> {
        let name = format!("{PREFIX}{}", Uuid::new_v4());
        Ok(Self { dir: folder.dir()?, name, nameless: None })
    }

    fn file(folder: &Node) -> io::Result<(Self, File)> {
        let mut draft = Self::named_in(folder)?;
        draft.nameless = nameless::create(&draft.dir).ok();
        let file = match &draft.nameless {
            Some(file) => file.try_clone()?,
            None => {
                let mut options = OpenOptions::new();
                draft.dir.open_with(&draft.name, options.write(true).create_new(true))?.into_std()
            }
        };
        Ok((draft, file))
    }

    pub(super) fn folder(parent: &Node) -> io::Result<(Self, File)> {
        let draft = Self::named_in(parent)?;
        draft.dir.create_dir(&draft.name)?;
        let file = draft.dir.open(&draft.name)?.into_std();
        Ok((draft, file))
    }

    pub(super) fn rename(mut self, folder: &Node, name: &str, overwrite: bool) -> io::Result<()> {
        if let Some(file) = self.nameless.take() {
            nameless::link(&file, &self.dir, &self.name)?;
        }
        move_name(&self.dir, &self.name, &folder.file, name, overwrite)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        // Fails, harmlessly, for a draft that was committed or never had a name.
        let _ = self.dir.remove_file(&self.name).or_else(|_| self.dir.remove_dir(&self.name));
    }
}

#[cfg(target_os = "linux")]
mod nameless {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, openat};

    use super::{Dir, File, io};

    pub fn create(dir: &Dir) -> io::Result<File> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = File::from(openat(dir, ".", flags, Mode::from_raw_mode(0o666))?);
        std::fs::metadata(handle(&file))?;
        Ok(file)
    }

    pub fn link(file: &File, dir: &Dir, name: &str) -> io::Result<()> {
        Ok(linkat(CWD, handle(file), dir, name, AtFlags::SYMLINK_FOLLOW)?)
    }

    fn handle(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }
}

#[cfg(not(target_os = "linux"))]
mod nameless {
    use super::{Dir, File, io};

    pub fn create(_: &Dir) -> io::Result<File> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn link(_: &File, _: &Dir, _: &str) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
