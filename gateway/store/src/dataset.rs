//! The files that readers of a path would read, and a digest that tells them from any others.

use howdah_common::{Caller, FileStatus, Kind, Result, Role, StorePath};
use sha2::{Digest, Sha256};

use crate::{Store, include_flushed, restore_swapped, walk};

/// A dataset's files, at any depth and in name order. A file is its own dataset. Names that start
/// with `_` or `.` are skipped only below `path`.
pub async fn data_files(
    store: &dyn Store,
    caller: &Caller,
    path: &StorePath,
) -> Result<Vec<FileStatus>> {
    let visible = |entry: &FileStatus| !entry.path.is_hidden();
    let mut files = match walk(store, caller, path, visible).await {
        Err(error) if error.kind == Kind::NotFound && caller.has(Role::Write) => {
            restore_swapped(store, caller, path).await?;
            walk(store, caller, path, visible).await?
        }
        walked => walked?,
    };
    files.retain(|entry| !entry.is_folder());
    include_flushed(store, caller, &mut files).await?;
    Ok(files)
}

/// A digest that changes whenever a file that readers of `path` would read is added, removed,
/// replaced or written to. It does not depend on how the path is spelt.
pub async fn identify(store: &dyn Store, caller: &Caller, path: &StorePath) -> Result<String> {
    let mut files = data_files(store, caller, path).await?;
    files.sort_by_cached_key(|file| file.path.parent());
    let mut digest = Sha256::new();
    for siblings in files.chunk_by(|a, b| a.path.parent() == b.path.parent()) {
        let first = &siblings[0].path;
        let listed = first.parent().filter(|_| first != path).unwrap_or_else(|| path.clone());
        let marks = store.change_marks(caller, &listed).await?;
        for file in siblings {
            let name = file.path.below(path).unwrap_or_default();
            let mark = marks.get(&file.path);
            digest.update(format!("{name}\0{} {} {mark:?}\0", file.length, file.modified));
        }
    }
    Ok(hex::encode(digest.finalize()))
}
