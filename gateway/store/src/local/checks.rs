//! Who may add a name to a folder, or take one from it.

use howdah_common::{Error, Kind, Result, Role, StorePath};

use super::{
    call::LocalCall,
    errors::refusal,
    layout::MadeBy,
    node::{EntryName, FolderEntry, OpenNode},
};
use crate::FileAccess;

impl LocalCall {
    pub(super) fn check_new_folder(&self, parent: &OpenNode, path: &StorePath) -> Result<()> {
        let Some(reserved_folder) = self.root.layout.reserved_folder(path) else {
            return parent.require(&self.caller, FileAccess::CHANGE);
        };
        match (reserved_folder.made_by, reserved_folder.user) {
            (MadeBy::AWriter, _) => parent.require(&self.caller, FileAccess::CHANGE),
            (MadeBy::ItsUser, Some(user)) if !self.caller.owns(&user) => Err(reserved(path)),
            (MadeBy::ItsUser | MadeBy::Anyone, _) => Ok(()),
        }
    }

    /// For a file, or for what is moved there, in place of anything that has the name.
    pub(super) fn check_placing(&self, parent: &OpenNode, name: &str) -> Result<()> {
        let path = parent.path_of(name);
        if self.root.layout.reserved_folder(&path).is_some() && !self.caller.has(Role::Admin) {
            return Err(reserved(&path));
        }
        self.check_taking(parent, &self.root.entry(parent, name)?)
    }

    pub(super) fn check_taking(&self, parent: &OpenNode, entry: &FolderEntry) -> Result<()> {
        parent.require(&self.caller, FileAccess::CHANGE)?;
        self.check_sticky(parent, entry)
    }

    fn check_sticky(&self, parent: &OpenNode, entry: &FolderEntry) -> Result<()> {
        let caller = &self.caller;
        match entry {
            FolderEntry::Node(node) if parent.label.keeps(&node.label, caller) => {
                Err(node.denial(caller, "may not take out of a sticky folder another's"))
            }
            FolderEntry::Link if parent.label.is_sticky_for(caller) => {
                Err(parent.denial(caller, "may not take a link out of the sticky"))
            }
            FolderEntry::Node(_) | FolderEntry::Link | FolderEntry::Absent => Ok(()),
        }
    }

    /// Returns the folder that holds `path`, and its entry there.
    pub(super) fn check_deleting(&self, path: &StorePath) -> Result<(OpenNode, FolderEntry)> {
        let parent = self.parent_of(path)?;
        let entry = self.root.entry(&parent, path.name())?;
        if matches!(entry, FolderEntry::Absent) {
            return Err(refusal(path, Kind::NotFound));
        }
        self.check_taking(&parent, &entry)?;
        Ok((parent, entry))
    }

    pub(super) fn check_emptying(&self, path: &StorePath) -> Result<()> {
        match self.check_deleting(path)? {
            (_, FolderEntry::Node(folder)) if folder.found.is_dir() => {
                self.root.descend(*folder, |it, names| self.check_clearing(it, names))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn check_clearing(
        &self,
        folder: &OpenNode,
        names: Vec<EntryName>,
    ) -> Result<Vec<EntryName>> {
        if !names.is_empty() {
            folder.require(&self.caller, FileAccess::ALL)?;
        }
        if folder.label.is_sticky_for(&self.caller) {
            for name in &names {
                self.check_sticky(folder, &self.root.entry(folder, &name.text)?)?;
            }
        }
        Ok(names)
    }
}

fn reserved(path: &StorePath) -> Error {
    Error::new(
        Kind::PermissionDenied,
        format!("`{path}` is reserved for a folder that Howdah makes"),
    )
    .hint("choose another name")
}
