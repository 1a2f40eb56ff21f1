//! A folder's entries, in pages.

use std::{
    cmp::Ordering,
    collections::{BTreeMap, VecDeque},
    sync::{Arc, Mutex, PoisonError},
};

use cap_std::fs::{Metadata, MetadataExt};
use howdah_common::{Kind, Listing, Result, StorePath};
use jiff::{SignedDuration, Timestamp};

use super::{
    Visit, draft,
    label::Label,
    node::{Entry, Node},
    status::{describe, time},
};
use crate::{Access, PAGE_ENTRIES, STAGED_PREFIX};

const KEPT_FOLDERS: usize = 8;

/// The names of the large folders that were last listed, so that each page need not read them all.
#[derive(Default)]
pub(super) struct SortedNames(Mutex<VecDeque<(Stamp, Arc<[String]>)>>);

/// A folder's device and inode, and the time of its last change.
type Stamp = (u64, u64, Timestamp);

impl SortedNames {
    fn of(&self, folder: &Node) -> Result<Arc<[String]>> {
        let kept = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let changed = time(folder.found.ctime(), folder.found.ctime_nsec());
        let stamp = (folder.found.dev(), folder.found.ino(), changed);
        if let Some((_, names)) = kept().iter().find(|(known, _)| *known == stamp) {
            return Ok(names.clone());
        }
        // Within one tick of the file system's clock, another change would leave the same stamp.
        let tick =
            SignedDuration::from_millis(if changed.subsec_nanosecond() == 0 { 2000 } else { 50 });
        let is_settled = Timestamp::now().duration_since(changed) > tick;
        let names = folder.names()?.into_iter().map(|name| name.text);
        let mut names: Vec<_> = names.filter(|name| is_listed(name)).collect();
        names.sort_unstable_by(|a, b| order(a, b));
        let names: Arc<[String]> = names.into();
        if is_settled && names.len() > PAGE_ENTRIES {
            let mut kept = kept();
            kept.retain(|(known, _)| (known.0, known.1) != (stamp.0, stamp.1));
            kept.truncate(KEPT_FOLDERS - 1);
            kept.push_front((stamp, names.clone()));
        }
        Ok(names)
    }
}

/// HDFS compares bytes as Java does, with a sign, so `é` comes before `a`.
fn order(a: &str, b: &str) -> Ordering {
    a.bytes().map(u8::cast_signed).cmp(b.bytes().map(u8::cast_signed))
}

/// Unfinished files are not.
pub(super) fn is_listed(name: &str) -> bool {
    !draft::is_draft(name) && !name.starts_with(STAGED_PREFIX)
}

impl Visit {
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
        mut take: impl FnMut(StorePath, &Metadata, Label),
    ) -> Result<u64> {
        let folder = self.require(path)?;
        if !folder.found.is_dir() {
            take(path.clone(), &folder.found, folder.label);
            return Ok(0);
        }
        folder.require(&self.caller, Access::LIST)?;
        let names = self.root.sorted.of(&folder)?;
        let mut names = names[names.partition_point(|it| order(it, start_after).is_le())..].iter();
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
    pub(super) fn look_at(&self, folder: &Node, name: &str) -> Result<Option<(Metadata, Label)>> {
        let node = match self.root.entry(folder, name) {
            Ok(Entry::Node(node)) => Some(*node),
            Ok(Entry::Link) => self.require(&folder.path_of(name)).ok(),
            Ok(Entry::Absent) => None,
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
