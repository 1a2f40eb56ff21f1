//! Making, moving and deleting names in the local store.

use std::{
    fs::File,
    io::{self, ErrorKind},
    os::fd::AsFd,
};

use howdah_common::{Error, Kind, Result, Role, StorePath, versions};
use rustix::{
    fs::{AtFlags, RenameFlags, linkat, renameat, renameat_with, statat},
    io::Errno,
};

use super::{
    Visit,
    draft::Draft,
    fault,
    label::{Kept, Label, MODE_BITS, no_attributes},
    layout::{MadeBy, PASSABLE},
    node::{Entry, Name, Node, Reached},
    refusal,
};
use crate::Access;

const FOLDER_MODE: u16 = 0o755;

impl Visit {
    /// Returns the folder.
    pub(super) fn make_folders(&self, path: &StorePath, permission: Option<u16>) -> Result<Node> {
        let (mut folder, rest) = match self.reach(path)? {
            Reached::Found { node, .. } if node.found.is_dir() => return Ok(*node),
            Reached::Found { .. } => return Err(refusal(path, Kind::AlreadyExists)),
            Reached::BelowFile => return Err(refusal(path, Kind::NotADirectory)),
            Reached::Missing { folder, rest } => (folder, rest),
        };
        for (number, name) in (1..).zip(&rest) {
            let mode = permission.filter(|_| number == rest.len()).unwrap_or(FOLDER_MODE);
            folder = self.make_folder(&folder, name, mode)?;
        }
        Ok(folder)
    }

    /// It gets its name only once it has its owner.
    fn make_folder(&self, parent: &Node, name: &str, mode: u16) -> Result<Node> {
        let path = parent.path.join(name)?;
        self.check_new_folder(parent, &path)?;
        let unlabelled = self.root.unlabelled(&path, &parent.label, mode);
        let label = match self.root.layout.landmark(&path) {
            Some(_) => unlabelled.clone(),
            // Whoever may publish a file in a folder may keep its versions there.
            None if name == versions::BESIDE_FILE => parent.label.clone(),
            None => self.new_label(parent, mode),
        };
        let (draft, file) = Draft::folder(parent).map_err(|error| fault(&path, error))?;
        label.put_on(&file, &unlabelled).map_err(|error| fault(&path, error))?;
        match draft.rename(parent, name, false) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => {
                return Err(fault(&path, error));
            }
            _ => {}
        }
        match self.root.entry(parent, name)? {
            Entry::Node(node) if node.found.is_dir() => Ok(*node),
            _ => Err(refusal(&path, Kind::AlreadyExists)),
        }
    }

    /// As in HDFS, the group is the folder's.
    pub(super) fn new_label(&self, parent: &Node, mode: u16) -> Label {
        let landmark = self.root.layout.landmark(&parent.path);
        // Such a home is open to others for the warehouse's sake alone.
        let is_passed_through = landmark.is_some_and(|it| it.mode == PASSABLE);
        Label {
            owner: self.caller.user.clone(),
            group: parent.label.group.clone(),
            mode: mode & if is_passed_through { 0o700 } else { MODE_BITS },
            spares_shared: false,
        }
    }

    pub(super) fn check_new_folder(&self, parent: &Node, path: &StorePath) -> Result<()> {
        let Some(landmark) = self.root.layout.landmark(path) else {
            return parent.require(&self.caller, Access::CHANGE);
        };
        match (landmark.made_by, landmark.user) {
            (MadeBy::AWriter, _) => parent.require(&self.caller, Access::CHANGE),
            (MadeBy::ItsUser, Some(user)) if !self.caller.owns(&user) => Err(reserved(path)),
            (MadeBy::ItsUser | MadeBy::Anyone, _) => Ok(()),
        }
    }

    /// For a file, or for what is moved there, in place of anything that has the name.
    pub(super) fn check_placing(&self, parent: &Node, name: &str) -> Result<()> {
        let path = parent.path_of(name);
        if self.root.layout.landmark(&path).is_some() && !self.caller.has(Role::Admin) {
            return Err(reserved(&path));
        }
        self.check_taking(parent, &self.root.entry(parent, name)?)
    }

    fn check_taking(&self, parent: &Node, entry: &Entry) -> Result<()> {
        parent.require(&self.caller, Access::CHANGE)?;
        self.check_sticky(parent, entry)
    }

    fn check_sticky(&self, parent: &Node, entry: &Entry) -> Result<()> {
        let caller = &self.caller;
        match entry {
            Entry::Node(node) if parent.label.keeps(&node.label, caller) => {
                Err(node.denial(caller, "may not take out of a sticky folder another's"))
            }
            Entry::Link if parent.label.is_sticky_for(caller) => {
                Err(parent.denial(caller, "may not take a link out of the sticky"))
            }
            Entry::Node(_) | Entry::Link | Entry::Absent => Ok(()),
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
        let (old_parent, new_parent) = (self.parent_of(from)?, self.parent_of(to)?);
        let moved = self.root.entry(&old_parent, from.name())?;
        self.check_taking(&old_parent, &moved)?;
        let target = self.root.entry(&new_parent, to.name())?;
        if let Entry::Node(target) = &target {
            if !overwrite {
                new_parent.require(&self.caller, Access::CHANGE)?;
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
        let replaces = overwrite && !matches!(target, Entry::Absent);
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
        let (old_parent, new_parent) = (self.parent_of(from)?, self.parent_of(to)?);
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

    pub(super) fn check_deleting(&self, path: &StorePath) -> Result<(Node, Entry)> {
        let parent = self.parent_of(path)?;
        let entry = self.root.entry(&parent, path.name())?;
        if matches!(entry, Entry::Absent) {
            return Err(refusal(path, Kind::NotFound));
        }
        self.check_taking(&parent, &entry).map(|()| (parent, entry))
    }

    pub(super) fn delete(&self, path: &StorePath, recursive: bool) -> Result<bool> {
        if path.is_root() {
            // HDFS never deletes its root, and objects only to a plain delete of a full one.
            let full = !recursive && !self.list(path, "", 1)?.entries.is_empty();
            return if full { Err(refusal(path, Kind::NotEmpty)) } else { Ok(false) };
        }
        let remove = || {
            let (parent, entry) = self.check_deleting(path)?;
            let removed = match entry {
                Entry::Node(folder) if folder.found.is_dir() && recursive => {
                    self.root.descend(*folder, |it, names| self.check_clearing(it, names))?;
                    parent.dir()?.remove_dir_all(path.name())
                }
                Entry::Node(folder) if folder.found.is_dir() => {
                    parent.dir()?.remove_dir(path.name())
                }
                _ => parent.dir()?.remove_file(path.name()),
            };
            removed.map_err(|error| fault(path, error))
        };
        match remove() {
            Ok(()) => Ok(true),
            Err(error) if matches!(error.kind, Kind::NotFound | Kind::NotADirectory) => Ok(false),
            Err(error) => Err(error),
        }
    }

    pub(super) fn check_emptying(&self, path: &StorePath) -> Result<()> {
        match self.check_deleting(path)? {
            (_, Entry::Node(folder)) if folder.found.is_dir() => {
                self.root.descend(*folder, |it, names| self.check_clearing(it, names))
            }
            _ => Ok(()),
        }
    }

    fn check_clearing(&self, folder: &Node, names: Vec<Name>) -> Result<Vec<Name>> {
        if !names.is_empty() {
            folder.require(&self.caller, Access::ALL)?;
        }
        if folder.label.is_sticky_for(&self.caller) {
            for name in &names {
                self.check_sticky(folder, &self.root.entry(folder, &name.text)?)?;
            }
        }
        Ok(names)
    }
}

/// What has no label would otherwise become the new folder's owner's.
fn keep_owner(entry: &Entry, new_parent: &Node) -> Result<()> {
    match entry {
        Entry::Node(node)
            if !node.label.has_owners_of(&new_parent.label)
                && Label::read(&node.file)?.is_none()
                && node.label.write(&node.file)? == Kept::NoAttributes =>
        {
            Err(fault(&node.path, no_attributes()))
        }
        Entry::Node(_) | Entry::Link | Entry::Absent => Ok(()),
    }
}

fn reserved(path: &StorePath) -> Error {
    Error::new(
        Kind::PermissionDenied,
        format!("`{path}` is reserved for a folder that Howdah makes"),
    )
    .hint("choose another name")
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
