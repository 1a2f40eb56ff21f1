//! Making, moving and deleting names in the local store.

use std::io::{self, ErrorKind};

use howdah_common::{Error, Kind, Result, StorePath, versions};
use rustix::fs::{AtFlags, linkat};

use super::{
    call::{LocalCall, PathLookup},
    draft::{LocalDraft, move_name},
    errors::{fault, refusal},
    label::{LabelKept, MODE_BITS, OwnerLabel, no_attributes},
    layout::PASSABLE,
    node::{FolderEntry, OpenNode},
};
use crate::{Deletion, FileAccess};

const FOLDER_MODE: u16 = 0o755;

impl LocalCall {
    /// Returns the folder.
    pub(super) fn make_folders(
        &self,
        path: &StorePath,
        permission: Option<u16>,
    ) -> Result<OpenNode> {
        let (mut folder, rest) = match self.reach(path)? {
            PathLookup::Found { node, .. } if node.found.is_dir() => return Ok(*node),
            PathLookup::Found { .. } => return Err(refusal(path, Kind::AlreadyExists)),
            PathLookup::BelowFile => return Err(refusal(path, Kind::NotADirectory)),
            PathLookup::Missing { folder, rest } => (folder, rest),
        };
        for (number, name) in (1..).zip(&rest) {
            let mode = permission.filter(|_| number == rest.len()).unwrap_or(FOLDER_MODE);
            folder = self.make_folder(&folder, name, mode)?;
        }
        Ok(folder)
    }

    /// It gets its name only once it has its owner.
    fn make_folder(&self, parent: &OpenNode, name: &str, mode: u16) -> Result<OpenNode> {
        let path = parent.path.join(name)?;
        self.check_new_folder(parent, &path)?;
        let unlabelled = self.root.unlabelled(&path, &parent.label, mode);
        let label = match self.root.layout.reserved_folder(&path) {
            Some(_) => unlabelled.clone(),
            // Whoever may publish a file in a folder may keep its versions there.
            None if name == versions::BESIDE_FILE => parent.label.clone(),
            None => self.new_label(parent, mode),
        };
        let (draft, file) = LocalDraft::folder(parent).map_err(|error| fault(&path, error))?;
        label.put_on(&file, &unlabelled).map_err(|error| fault(&path, error))?;
        match draft.rename(parent, name, false) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => {
                return Err(fault(&path, error));
            }
            _ => {}
        }
        match self.root.entry(parent, name)? {
            FolderEntry::Node(node) if node.found.is_dir() => Ok(*node),
            _ => Err(refusal(&path, Kind::AlreadyExists)),
        }
    }

    /// As in HDFS, the group is the folder's.
    pub(super) fn new_label(&self, parent: &OpenNode, mode: u16) -> OwnerLabel {
        let reserved_folder = self.root.layout.reserved_folder(&parent.path);
        // Such a home is open to others for the warehouse's sake alone.
        let is_passed_through = reserved_folder.is_some_and(|it| it.mode == PASSABLE);
        OwnerLabel {
            owner: self.caller.user.clone(),
            group: parent.label.group.clone(),
            mode: mode & if is_passed_through { 0o700 } else { MODE_BITS },
            spares_shared: false,
        }
    }

    pub(super) fn rename(&self, from: &StorePath, to: &StorePath, overwrite: bool) -> Result<()> {
        let source = self.require(from)?;
        if from.is_root() || to.is_root() {
            return Err(Error::invalid("the root folder cannot be moved or replaced"));
        }
        match to.below(from) {
            Some("") => return Err(refusal(to, Kind::AlreadyExists)),
            Some(_) => return Err(Error::invalid(format!("`{from}` cannot move into itself"))),
            None => {}
        }
        let old_parent = self.parent_of(from)?;
        let new_parent = self.parent_of(to)?;
        let moved = self.root.entry(&old_parent, from.name())?;
        self.check_taking(&old_parent, &moved)?;
        let target = self.root.entry(&new_parent, to.name())?;
        if let FolderEntry::Node(target) = &target {
            if !overwrite {
                new_parent.require(&self.caller, FileAccess::CHANGE)?;
                return Err(refusal(to, Kind::AlreadyExists));
            }
            if target.found.is_dir() != source.found.is_dir() {
                let message = format!("`{from}` and `{to}` must both be files, or both be folders");
                return Err(Error::invalid(message));
            }
        }
        self.check_placing(&new_parent, to.name())?;
        keep_owner(&moved, &new_parent)?;
        // Only what was checked is replaced, and not what has come since.
        let replaces = overwrite && !matches!(target, FolderEntry::Absent);
        match move_name(&old_parent.file, from.name(), &new_parent.file, to.name(), replaces) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists && overwrite && !replaces => {
                self.rename(from, to, overwrite)
            }
            Err(error) if error.kind() == ErrorKind::NotFound => Err(fault(from, error)),
            outcome => outcome.map_err(|error| fault(to, error)),
        }
    }

    /// The second name outlasts the first, so it takes the right to move the file.
    pub(super) fn link(&self, from: &StorePath, to: &StorePath) -> Result<()> {
        let old_parent = self.parent_of(from)?;
        let new_parent = self.parent_of(to)?;
        let linked = self.root.entry(&old_parent, from.name())?;
        self.check_taking(&old_parent, &linked)?;
        self.check_placing(&new_parent, to.name())?;
        keep_owner(&linked, &new_parent)?;
        let made =
            linkat(&old_parent.file, from.name(), &new_parent.file, to.name(), AtFlags::empty());
        match made.map_err(io::Error::from) {
            Ok(()) => new_parent.file.sync_all().map_err(|error| fault(to, error)),
            // What a file system with no links answers, and Linux for another account's file.
            Err(error)
                if matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::PermissionDenied) =>
            {
                Err(Error::unsupported(format!("`{from}` cannot have a second name")))
            }
            Err(error) => Err(fault(to, error)),
        }
    }

    pub(super) fn delete(&self, path: &StorePath, recursive: bool) -> Result<Deletion> {
        if path.is_root() {
            // HDFS never deletes its root, and objects only to a plain delete of a full one.
            let full = !recursive && !self.list(path, "", 1)?.entries.is_empty();
            return if full { Err(refusal(path, Kind::NotEmpty)) } else { Ok(Deletion::Nothing) };
        }
        let remove = || {
            let (parent, entry) = self.check_deleting(path)?;
            let removed = match entry {
                FolderEntry::Node(folder) if folder.found.is_dir() && recursive => {
                    self.root.descend(*folder, |it, names| self.check_clearing(it, names))?;
                    parent.dir()?.remove_dir_all(path.name())
                }
                FolderEntry::Node(folder) if folder.found.is_dir() => {
                    parent.dir()?.remove_dir(path.name())
                }
                _ => parent.dir()?.remove_file(path.name()),
            };
            removed.map_err(|error| fault(path, error))
        };
        match remove() {
            Ok(()) => Ok(Deletion::Deleted),
            Err(error) if matches!(error.kind, Kind::NotFound | Kind::NotADirectory) => {
                Ok(Deletion::Nothing)
            }
            Err(error) => Err(error),
        }
    }
}

/// What has no label would otherwise become the new folder's owner's.
fn keep_owner(entry: &FolderEntry, new_parent: &OpenNode) -> Result<()> {
    let FolderEntry::Node(node) = entry else { return Ok(()) };
    if node.label.has_owners_of(&new_parent.label) || OwnerLabel::read(&node.file)?.is_some() {
        return Ok(());
    }
    match node.label.write(&node.file)? {
        LabelKept::Yes => Ok(()),
        LabelKept::NoAttributes => Err(fault(&node.path, no_attributes())),
    }
}
