//! A folder's entries, in pages.

use std::collections::BTreeMap;

use cap_std::fs::{Metadata, MetadataExt};
use howdah_common::{Kind, Listing, Result, StorePath};

use super::{
    call::LocalCall,
    label::OwnerLabel,
    node::{FolderEntry, OpenNode, describe},
};
use crate::{FileAccess, store::name_order};

impl LocalCall {
    pub(super) fn list(
        &self,
        path: &StorePath,
        start_after: &str,
        limit: usize,
    ) -> Result<Listing> {
        let mut entries = Vec::new();
        let remaining = self.each_entry(path, start_after, limit, |path, found, label| {
            entries.push(describe(path, found, label));
        })?;
        Ok(Listing { entries, remaining })
    }

    /// The inode, and the time of its last change, which unlike a file's own time cannot be set.
    pub(super) fn change_marks(&self, path: &StorePath) -> Result<BTreeMap<StorePath, String>> {
        let mut marks = BTreeMap::new();
        self.each_entry(path, "", usize::MAX, |path, found, _| {
            marks.insert(path, format!("{} {}.{}", found.ino(), found.ctime(), found.ctime_nsec()));
        })?;
        Ok(marks)
    }

    /// Returns how many names follow. One handle gives the names and their status, so both are of
    /// one folder even if it moves.
    fn each_entry(
        &self,
        path: &StorePath,
        start_after: &str,
        mut limit: usize,
        mut take: impl FnMut(StorePath, &Metadata, OwnerLabel),
    ) -> Result<u64> {
        let folder = self.require(path)?;
        if !folder.found.is_dir() {
            take(path.clone(), &folder.found, folder.label);
            return Ok(0);
        }
        folder.require(&self.caller, FileAccess::LIST)?;
        let names = self.root.sorted.of(&folder)?;
        let start = names.partition_point(|name| name_order(name, start_after).is_le());
        let mut names = names[start..].iter();
        while limit > 0
            && let Some(name) = names.next()
        {
            if let Ok(path) = path.join(name)
                && let Some((found, label)) = self.look_at(&folder, name)?
            {
                take(path, &found, label);
                limit -= 1;
            }
        }
        Ok(names.len() as u64)
    }

    /// `None` for what has gone, and for a link that leads nowhere.
    pub(super) fn look_at(
        &self,
        folder: &OpenNode,
        name: &str,
    ) -> Result<Option<(Metadata, OwnerLabel)>> {
        let node = match self.root.entry(folder, name) {
            Ok(FolderEntry::Node(node)) => Some(*node),
            Ok(FolderEntry::Link) => self.require(&folder.path_of(name)).ok(),
            Ok(FolderEntry::Absent) => None,
            // One that the gateway's account cannot open is shown, so that its readers fail.
            Err(error) if error.kind == Kind::PermissionDenied => {
                let found = folder.dir()?.symlink_metadata(name)?;
                let path = folder.path_of(name);
                let label = self.root.unlabelled(&path, &folder.label, found.mode() as u16);
                return Ok(Some((found, label)));
            }
            Err(error) => return Err(error),
        };
        Ok(node.map(|node| (node.found, node.label)))
    }
}
