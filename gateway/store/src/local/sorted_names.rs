//! Keeps the names of the large folders that were last listed, so that each page need not read
//! them all.

use std::sync::Arc;

use cap_std::fs::MetadataExt;
use howdah_common::Result;
use jiff::{SignedDuration, Timestamp};
use moka::{policy::EvictionPolicy, sync::Cache};

use super::{
    draft::is_listed,
    node::{OpenNode, time},
};
use crate::{PAGE_ENTRIES, store::name_order};

const KEPT_FOLDERS: u64 = 8;

pub(super) struct SortedNames(Cache<FolderId, CachedNames>);

#[derive(PartialEq, Eq, Hash)]
struct FolderId {
    device: u64,
    inode: u64,
}

#[derive(Clone)]
struct CachedNames {
    /// When the folder had last changed.
    changed: Timestamp,
    names: Arc<[String]>,
}

impl SortedNames {
    pub fn new() -> Self {
        // The default policy would turn away a folder that is listed for the first time.
        let cache = Cache::builder().eviction_policy(EvictionPolicy::lru());
        Self(cache.max_capacity(KEPT_FOLDERS).build())
    }

    pub fn of(&self, folder: &OpenNode) -> Result<Arc<[String]>> {
        let id = FolderId { device: folder.found.dev(), inode: folder.found.ino() };
        let changed = time(folder.found.ctime(), folder.found.ctime_nsec());
        if let Some(cached) = self.0.get(&id).filter(|cached| cached.changed == changed) {
            return Ok(cached.names);
        }
        // Within one tick of the file system's clock, another change would leave the same time.
        let tick =
            SignedDuration::from_millis(if changed.subsec_nanosecond() == 0 { 2000 } else { 50 });
        let is_settled = Timestamp::now().duration_since(changed) > tick;
        let names = folder.names()?.into_iter().map(|name| name.text);
        let mut names: Vec<_> = names.filter(|name| is_listed(name)).collect();
        names.sort_unstable_by(|a, b| name_order(a, b));
        let names: Arc<[String]> = names.into();
        if is_settled && names.len() > PAGE_ENTRIES {
            self.0.insert(id, CachedNames { changed, names: names.clone() });
            // An entry may be huge, so the oldest goes now.
            self.0.run_pending_tasks();
        }
        Ok(names)
    }
}
