//! Reading and changing the bytes of local files.

use std::{
    fs::{File, TryLockError},
    io,
    ops::Range,
    sync::Arc,
};

use bytes::Bytes;
use cap_std::fs::{MetadataExt, OpenOptions};
use futures::{StreamExt, TryStreamExt, stream};
use howdah_common::{Error, FileStatus, Kind, Result, StorePath};
use rustix::buffer::spare_capacity;
use tokio::{
    io::{AsyncWriteExt, BufWriter},
    task::{consume_budget, spawn_blocking},
};

use super::{
    call::{LocalCall, PathLookup},
    draft::LocalDraft,
    errors::{fault, refusal},
    node::{OpenNode, describe},
};
use crate::{ByteStream, FileAccess, WriteOptions, check_concat};

const CHUNK_BYTES: usize = 256 << 10;
const FILE_MODE: u16 = 0o644;

impl LocalCall {
    /// Missing parents are made at the finish, so a failed write leaves none.
    pub(super) fn begin_write(
        &self,
        path: &StorePath,
        options: WriteOptions,
    ) -> Result<(LocalDraft, File)> {
        let folder = match self.reach(path)? {
            PathLookup::Found { node, .. } if node.found.is_dir() => {
                return Err(refusal(path, Kind::IsADirectory));
            }
            PathLookup::Found { .. } if !options.overwrite => {
                return Err(refusal(path, Kind::AlreadyExists));
            }
            PathLookup::BelowFile => return Err(refusal(path, Kind::NotADirectory)),
            PathLookup::Missing { folder, rest } if rest.len() > 1 => {
                self.check_new_folder(&folder, &folder.path.join(&rest[0])?)?;
                folder
            }
            PathLookup::Found { .. } | PathLookup::Missing { .. } => {
                let folder = self.parent_of(path)?;
                self.check_placing(&folder, path.name())?;
                folder
            }
        };
        LocalDraft::file(&folder).map_err(|error| fault(path, error))
    }

    pub(super) fn finish_write(
        &self,
        draft: LocalDraft,
        file: &File,
        path: &StorePath,
        options: WriteOptions,
    ) -> Result<()> {
        let folder = self.make_folders(&path.parent().unwrap_or_else(StorePath::root), None)?;
        self.check_placing(&folder, path.name())?;
        let label = self.new_label(&folder, options.permission.unwrap_or(FILE_MODE));
        label.put_on(file, &folder.label).map_err(|error| fault(path, error))?;
        file.sync_all().map_err(|error| fault(path, error))?;
        draft.rename(&folder, path.name(), options.overwrite).map_err(|error| fault(path, error))
    }

    /// With the folder that holds it.
    fn open_file(&self, path: &StorePath, access: FileAccess) -> Result<(OpenNode, OpenNode)> {
        match self.reach(path)? {
            PathLookup::Found { parent: Some(parent), node } if node.found.is_file() => {
                node.require(&self.caller, access)?;
                Ok((parent, *node))
            }
            PathLookup::Found { .. } => Err(refusal(path, Kind::IsADirectory)),
            PathLookup::Missing { .. } | PathLookup::BelowFile => {
                Err(refusal(path, Kind::NotFound))
            }
        }
    }

    pub(super) fn open_to_read(&self, path: &StorePath) -> Result<(FileStatus, File)> {
        let (_, node) = self.open_file(path, FileAccess::READ)?;
        Ok((describe(path.clone(), &node.found, node.label), node.file))
    }

    /// The lock stands for HDFS's lease: a file has one writer at a time.
    pub(super) fn open_to_change(&self, path: &StorePath) -> Result<File> {
        let (parent, node) = self.open_file(path, FileAccess::WRITE)?;
        let file = parent.dir()?.open_with(node.path.name(), OpenOptions::new().append(true));
        let file = file.map_err(|error| fault(path, error))?;
        if file.metadata()?.ino() != node.found.ino() {
            return Err(Error::new(Kind::Conflict, format!("`{path}` has just been replaced")));
        }
        let file = file.into_std();
        match file.try_lock() {
            Ok(()) => Ok(file),
            Err(TryLockError::WouldBlock) => {
                let message = format!("`{path}` is being written by another call");
                Err(Error::new(Kind::Conflict, message).hint("try again when that has finished"))
            }
            Err(TryLockError::Error(error)) => Err(fault(path, error)),
        }
    }

    pub(super) fn truncate(&self, path: &StorePath, length: u64) -> Result<()> {
        let file = self.open_to_change(path)?;
        let current = file.metadata().map_err(|error| fault(path, error))?.len();
        if length > current {
            let message = format!("cannot truncate `{path}` to {length} bytes: it has {current}");
            return Err(Error::invalid(message));
        }
        file.set_len(length).and_then(|()| file.sync_all()).map_err(|error| fault(path, error))
    }

    pub(super) fn concat(&self, path: &StorePath, sources: &[StorePath]) -> Result<()> {
        check_concat(path, sources)?;
        let mut target = self.open_to_change(path)?;
        for source in sources {
            self.check_deleting(source)?;
            if self.open_to_read(source)?.0.length == 0 {
                return Err(Error::invalid(format!(
                    "cannot concatenate the empty file `{source}`"
                )));
            }
        }
        let original = target.metadata()?.len();
        let joined = sources.iter().try_for_each(|source| {
            let (status, file) = self.open_to_read(source)?;
            let mut content = io::Read::take(file, status.length);
            io::copy(&mut content, &mut target).map_err(|error| fault(path, error))?;
            Ok(())
        });
        if joined.is_err() {
            target.set_len(original)?;
            return joined;
        }
        target.sync_all().map_err(|error| fault(path, error))?;
        for source in sources {
            self.delete(source, false)?;
        }
        Ok(())
    }
}

pub(super) fn stream(file: File, path: StorePath, range: Range<u64>) -> ByteStream {
    let file = Arc::new(file);
    let chunks = stream::try_unfold(range, move |range| {
        let file = file.clone();
        async move {
            if range.is_empty() {
                return Ok(None);
            }
            let size = (range.end - range.start).min(CHUNK_BYTES as u64) as usize;
            let chunk = match read_cached(&file, range.start, size) {
                Some(chunk) => {
                    consume_budget().await;
                    chunk
                }
                None => spawn_blocking(move || read_chunk(&file, range.start, size)).await??,
            };
            let rest = range.start + chunk.len() as u64..range.end;
            Ok(Some((chunk, rest)))
        }
    });
    chunks.map_err(move |error: Error| fault(&path, error)).boxed()
}

/// What the kernel has in memory, which is not worth the trip to another thread.
#[cfg(target_os = "linux")]
fn read_cached(file: &File, offset: u64, size: usize) -> Option<Bytes> {
    use rustix::io::{ReadWriteFlags, preadv2};
    let mut chunk = vec![0; size];
    let length =
        preadv2(file, &mut [io::IoSliceMut::new(&mut chunk)], offset, ReadWriteFlags::NOWAIT);
    chunk.truncate(length.ok().filter(|&length| length > 0)?);
    Some(chunk.into())
}

#[cfg(not(target_os = "linux"))]
fn read_cached(_: &File, _: u64, _: usize) -> Option<Bytes> {
    None
}

fn read_chunk(file: &File, offset: u64, size: usize) -> Result<Bytes> {
    let mut chunk = Vec::with_capacity(size);
    if rustix::io::pread(file, spare_capacity(&mut chunk), offset).map_err(io::Error::from)? == 0 {
        return Err(Error::new(Kind::Conflict, "the file shrank while it was being read"));
    }
    chunk.truncate(size);
    Ok(chunk.into())
}

/// Writes all that arrives, up to the first error.
pub(super) async fn write_all(
    mut content: ByteStream,
    file: File,
    path: &StorePath,
) -> Result<tokio::fs::File> {
    let mut writer = BufWriter::with_capacity(CHUNK_BYTES, tokio::fs::File::from_std(file));
    let failed = |error: io::Error| fault(path, error);
    let received = loop {
        match content.try_next().await {
            Ok(Some(chunk)) => writer.write_all(&chunk).await.map_err(failed)?,
            ended => break ended,
        }
    };
    writer.flush().await.map_err(failed)?;
    received?;
    Ok(writer.into_inner())
}
