//! HDFS lists a file that is open for writing at the length that its NameNode last heard, which may
//! end in the middle of a row. Whoever cuts or counts files by their lengths corrects them here.

use futures::{StreamExt, TryStreamExt, stream};
use howdah_common::{Caller, FileStatus, Kind, Result};

use crate::{HadoopOps, Store};

/// From this many files in a folder on, one question about all of them comes first.
const MANY_FILES: usize = 8;
const FILES_AT_ONCE: usize = 16;

/// Gives each file the length that reading it would.
pub async fn include_flushed(
    store: &dyn Store,
    caller: &Caller,
    files: &mut [FileStatus],
) -> Result<()> {
    if store.hadoop_ops().and_then(HadoopOps::name_node).is_none() {
        return Ok(());
    }
    let mut doubtful = Vec::new();
    for siblings in files.chunk_by_mut(|a, b| a.path.parent() == b.path.parent()) {
        if siblings.len() < MANY_FILES || !are_all_closed(store, caller, siblings).await {
            doubtful.extend(siblings.iter_mut().map(|file| measure(store, caller, file)));
        }
    }
    stream::iter(doubtful).buffer_unordered(FILES_AT_ONCE).try_collect().await
}

/// The NameNode counts an open block at its full size. Whatever else the folder holds only adds.
async fn are_all_closed(store: &dyn Store, caller: &Caller, siblings: &[FileStatus]) -> bool {
    let Some(folder) = siblings[0].path.parent() else { return false };
    let listed: u64 = siblings.iter().map(|file| file.length * u64::from(file.replication)).sum();
    store.summary(caller, &folder).await.is_ok_and(|summary| summary.space_used == listed)
}

async fn measure(store: &dyn Store, caller: &Caller, file: &mut FileStatus) -> Result<()> {
    match store.read(caller, &file.path, 0..0).await {
        Ok((now, _)) if now.incarnation() == file.incarnation() => file.length = now.length,
        Err(outage) if outage.kind == Kind::Unavailable => return Err(outage),
        // It has been replaced or cannot be read, which its reader will find.
        _ => {}
    }
    Ok(())
}
