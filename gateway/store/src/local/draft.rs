//! A file that is being written, and that readers cannot see yet.
//!
//! Where the file system allows, a draft has no name, so even a killed process leaves nothing.

use std::{
    fs::File,
    io::{self, ErrorKind},
    os::fd::AsFd,
};

use cap_std::fs::{Dir, OpenOptions};
use rustix::{
    fs::{AtFlags, RenameFlags, renameat, renameat_with, statat},
    io::Errno,
};
use uuid::Uuid;

use super::node::OpenNode;
use crate::STAGED_PREFIX;

const PREFIX: &str = ".howdah-draft-";

pub(super) struct LocalDraft {
    dir: Dir,
    name: String,
    /// The file, for as long as `name` is not yet linked to it.
    nameless: Option<File>,
}

/// Unfinished files are not.
pub(super) fn is_listed(name: &str) -> bool {
    !is_draft(name) && !name.starts_with(STAGED_PREFIX)
}

fn is_draft(name: &str) -> bool {
    name.strip_prefix(PREFIX).is_some_and(|id| Uuid::try_parse(id).is_ok())
}

impl LocalDraft {
    fn named_in(folder: &OpenNode) -> io::Result<Self> {
        let name = format!("{PREFIX}{}", Uuid::new_v4());
        Ok(Self { dir: folder.dir()?, name, nameless: None })
    }

    pub(super) fn file(folder: &OpenNode) -> io::Result<(Self, File)> {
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

    pub(super) fn folder(parent: &OpenNode) -> io::Result<(Self, File)> {
        let draft = Self::named_in(parent)?;
        draft.dir.create_dir(&draft.name)?;
        let file = draft.dir.open(&draft.name)?.into_std();
        Ok((draft, file))
    }

    pub(super) fn rename(
        mut self,
        folder: &OpenNode,
        name: &str,
        overwrite: bool,
    ) -> io::Result<()> {
        if let Some(file) = self.nameless.take() {
            nameless::link(&file, &self.dir, &self.name)?;
        }
        move_name(&self.dir, &self.name, &folder.file, name, overwrite)
    }
}

impl Drop for LocalDraft {
    fn drop(&mut self) {
        // Fails, harmlessly, for a draft that was committed or never had a name.
        let _ = self.dir.remove_file(&self.name).or_else(|_| self.dir.remove_dir(&self.name));
    }
}

pub(super) fn move_name(
    old_folder: &impl AsFd,
    old_name: &str,
    new_folder: &File,
    new_name: &str,
    overwrite: bool,
) -> io::Result<()> {
    let flags = if overwrite { RenameFlags::empty() } else { RenameFlags::NOREPLACE };
    match renameat_with(old_folder, old_name, new_folder, new_name, flags) {
        // NFS lacks the flag, so there the check and the move are two steps.
        Err(Errno::INVAL) if statat(new_folder, new_name, AtFlags::empty()).is_ok() => {
            Err(ErrorKind::AlreadyExists)?
        }
        Err(Errno::INVAL) => renameat(old_folder, old_name, new_folder, new_name)?,
        moved => moved?,
    }
    new_folder.sync_all()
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
