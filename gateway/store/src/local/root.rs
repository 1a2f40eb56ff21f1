//! The folder that holds the store, and the opening of what lies in it, with no check of rights.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use cap_std::fs::{Metadata, MetadataExt};
use howdah_common::{Error, Kind, Result, StorePath, os_user};
use rustix::{
    fs::{Mode, OFlags, openat},
    io::Errno,
};

use super::{
    errors::fault,
    label::{MODE_BITS, OwnerLabel},
    layout::ReservedFolders,
    node::{EntryName, FolderEntry, OpenNode},
    sorted_names::SortedNames,
};
use crate::SpecialFolders;

/// Moves can nest folders deeper than any path can name.
const MAX_TREE_DEPTH: usize = 2000;

pub(super) struct LocalRoot {
    pub dir: File,
    pub location: PathBuf,
    pub layout: ReservedFolders,
    pub sorted: SortedNames,
    /// Names the gateway's own account and group.
    account: OwnerLabel,
}

impl LocalRoot {
    pub(super) fn open(folder: &Path, places: &SpecialFolders) -> Result<Self> {
        let group = uzers::get_effective_groupname().map(|name| name.display().to_string());
        let account = OwnerLabel {
            owner: os_user(),
            group: group.unwrap_or_else(|| uzers::get_effective_gid().to_string()),
            mode: 0,
            spares_shared: false,
        };
        fs::create_dir_all(folder)?;
        Ok(Self {
            dir: File::open(folder)?,
            location: folder.canonicalize()?,
            layout: ReservedFolders::new(places),
            sorted: SortedNames::new(),
            account,
        })
    }

    pub(super) fn top(&self) -> Result<OpenNode> {
        let path = StorePath::root();
        let file = open(&self.dir, ".").map_err(|errno| fault(&path, io::Error::from(errno)))?;
        self.node(file, path, &self.account)
    }

    pub(super) fn entry(&self, folder: &OpenNode, name: &str) -> Result<FolderEntry> {
        let path = folder.path_of(name);
        match open(&folder.file, name) {
            Ok(file) => {
                let node = self.node(file, path, &folder.label)?;
                let is_plain = node.found.is_file() || node.found.is_dir();
                Ok(if is_plain { FolderEntry::Node(node.into()) } else { FolderEntry::Absent })
            }
            Err(Errno::LOOP) => Ok(FolderEntry::Link),
            Err(Errno::NOENT | Errno::NXIO) => Ok(FolderEntry::Absent),
            Err(errno) => Err(fault(&path, io::Error::from(errno))),
        }
    }

    fn node(&self, file: File, path: StorePath, parent: &OwnerLabel) -> Result<OpenNode> {
        let found = Metadata::from_file(&file).map_err(|error| fault(&path, error))?;
        let label = OwnerLabel::read(&file).map_err(|error| fault(&path, error))?;
        let label = label.unwrap_or_else(|| self.unlabelled(&path, parent, found.mode() as u16));
        Ok(OpenNode { file, found, label, path })
    }

    /// What was put in the store's folder from outside belongs with the folder that it lies in.
    pub(super) fn unlabelled(
        &self,
        path: &StorePath,
        parent: &OwnerLabel,
        mode: u16,
    ) -> OwnerLabel {
        let inherited =
            OwnerLabel { mode: mode & MODE_BITS, spares_shared: false, ..parent.clone() };
        let Some(fixed) = self.layout.reserved_folder(path) else { return inherited };
        let owner = fixed.user.unwrap_or_else(|| self.account.owner.clone());
        OwnerLabel { owner, mode: fixed.mode, ..inherited }
    }

    /// Shows `top` and each folder below it to `look`, which gives back the names to go on into.
    pub(super) fn descend(
        &self,
        top: OpenNode,
        mut look: impl FnMut(&OpenNode, Vec<EntryName>) -> Result<Vec<EntryName>>,
    ) -> Result<()> {
        let mut open_folders = vec![(look(&top, top.names()?)?, top)];
        while let Some((names, folder)) = open_folders.last_mut() {
            let Some(name) = names.pop() else {
                open_folders.pop();
                continue;
            };
            if name.is_folder
                && let FolderEntry::Node(node) = self.entry(folder, &name.text)?
                && node.found.is_dir()
            {
                if open_folders.len() == MAX_TREE_DEPTH {
                    let message = format!("it holds folders over {MAX_TREE_DEPTH} levels deep");
                    return Err(Error::new(Kind::LimitExceeded, message)
                        .hint("move the lower ones further up"));
                }
                open_folders.push((look(&node, node.names()?)?, *node));
            }
        }
        Ok(())
    }
}

fn open(folder: impl std::os::fd::AsFd, name: &str) -> rustix::io::Result<File> {
    let flags =
        OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    openat(folder, name, flags, Mode::empty()).map(File::from)
}
