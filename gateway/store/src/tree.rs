//! Whole files and whole folders, on any store.

use std::collections::BTreeSet;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use howdah_common::{Caller, Error, FileStatus, Kind, Result, Role, StorePath};

use crate::{ByteStream, Store, WriteOptions, restore_swapped};

/// HDFS's own page size.
pub const PAGE_ENTRIES: usize = 1000;
/// Small files on HDFS spend their time waiting, so several are copied at once.
pub(crate) const PARALLEL_COPIES: usize = 16;

/// Content that is already in memory.
pub fn byte_stream(bytes: impl Into<Bytes>) -> ByteStream {
    stream::iter([Ok(bytes.into())]).boxed()
}

/// The status, or `None` for a path that does not exist.
pub async fn find(
    store: &dyn Store,
    caller: &Caller,
    path: &StorePath,
) -> Result<Option<FileStatus>> {
    match store.status(caller, path).await {
        Err(error) if error.kind == Kind::NotFound => Ok(None),
        status => status.map(Some),
    }
}

/// Refuses a file or a folder that Howdah would have made for `caller`, but someone else made first.
pub fn require_own(caller: &Caller, found: &FileStatus) -> Result<()> {
    // HDFS drops a realm from a name.
    if [caller.user.split('@').next(), Some(&caller.user)].contains(&Some(&found.owner)) {
        return Ok(());
    }
    let FileStatus { path, owner, .. } = found;
    let message = format!("`{path}` should be `{}`'s own, but belongs to `{owner}`", caller.user);
    Err(Error::new(Kind::PermissionDenied, message).hint("ask an admin to remove it"))
}

/// A small file's content. One longer than `limit` bytes is refused.
pub async fn read_bytes(
    store: &dyn Store,
    caller: &Caller,
    path: &StorePath,
    limit: u64,
) -> Result<Bytes> {
    let (status, content) = store.read(caller, path, 0..limit).await?;
    if status.length > limit {
        let message = format!("`{path}` has {} bytes, and the limit is {limit}", status.length);
        return Err(Error::new(Kind::LimitExceeded, message));
    }
    Ok(content.try_collect::<Vec<_>>().await?.concat().into())
}

/// Makes or replaces a small file.
pub async fn write_bytes(
    store: &dyn Store,
    caller: &Caller,
    path: &StorePath,
    bytes: impl Into<Bytes>,
) -> Result<()> {
    let options = WriteOptions { overwrite: true, ..WriteOptions::default() };
    store.write(caller, path, byte_stream(bytes), options).await
}

/// Every page of a listing.
pub async fn list_all(
    store: &dyn Store,
    caller: &Caller,
    path: &StorePath,
) -> Result<Vec<FileStatus>> {
    let mut entries: Vec<FileStatus> = Vec::new();
    loop {
        let after = entries.last().map_or("", |last| last.path.name());
        // Pages grow, since a folder that keeps changing is read again for each.
        let page = store.list(caller, path, after, PAGE_ENTRIES.max(entries.len())).await?;
        let done = page.remaining == 0 || page.entries.is_empty();
        entries.extend(page.entries);
        if done {
            return Ok(entries);
        }
    }
}

/// `path` and all below it, in name order with each folder before its entries. An entry that
/// `keep` refuses is left out with all that it holds.
pub async fn walk(
    store: &dyn Store,
    caller: &Caller,
    path: &StorePath,
    keep: impl Fn(&FileStatus) -> bool,
) -> Result<Vec<FileStatus>> {
    let mut found = Vec::new();
    let mut pending = vec![store.status(caller, path).await?];
    while let Some(status) = pending.pop() {
        if status.is_folder() {
            let entries = list_all(store, caller, &status.path).await?;
            pending.extend(entries.into_iter().rev().filter(&keep));
        }
        found.push(status);
    }
    Ok(found)
}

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
    Ok(files)
}

/// Copies a file, or a folder with all that it holds. `to` is the new name itself. Each file
/// appears whole, but a folder fills gradually: see [`Gate::replace`](crate::Gate::replace).
pub async fn copy(
    store: &dyn Store,
    caller: &Caller,
    from: &StorePath,
    to: &StorePath,
    overwrite: bool,
) -> Result<()> {
    let files = begin_copy(store, caller, from, to).await?.into_iter().map(Ok);
    let options = WriteOptions { overwrite, ..WriteOptions::default() };
    let copy_file = |(source, target): (StorePath, StorePath)| async move {
        let (_, content) = store.read(caller, &source, 0..u64::MAX).await?;
        store.write(caller, &target, content, options).await
    };
    stream::iter(files).try_for_each_concurrent(PARALLEL_COPIES, copy_file).await
}

/// Makes a copy's folders, and returns each file with its new name.
pub(crate) async fn begin_copy(
    store: &dyn Store,
    caller: &Caller,
    from: &StorePath,
    to: &StorePath,
) -> Result<Vec<(StorePath, StorePath)>> {
    if to.below(from).is_some() {
        return Err(Error::invalid(format!("`{from}` cannot be copied onto or into itself")));
    }
    let mut files = Vec::new();
    for entry in walk(store, caller, from, |_| true).await? {
        let target = to.join(entry.path.below(from).unwrap_or_default())?;
        if entry.is_folder() {
            store.make_folders(caller, &target, None).await?;
        } else {
            files.push((entry.path, target));
        }
    }
    Ok(files)
}

/// HDFS's rules for [`Store::concat`] that the paths alone decide.
pub fn check_concat(path: &StorePath, sources: &[StorePath]) -> Result<()> {
    if sources.is_empty() {
        return Err(Error::invalid("there are no files to concatenate"));
    }
    let mut seen = BTreeSet::from([path]);
    for source in sources {
        if source.parent() != path.parent() {
            return Err(Error::invalid(format!(
                "`{source}` is not in the same folder as `{path}`"
            )));
        }
        if !seen.insert(source) {
            return Err(Error::invalid(format!("`{source}` is named twice")));
        }
    }
    Ok(())
}
