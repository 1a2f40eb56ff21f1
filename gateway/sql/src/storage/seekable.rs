//! Bytes that can be read in any order, for formats that keep their index at the end. It blocks.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
    os::unix::fs::FileExt,
    sync::Arc,
};

use bytes::Bytes;
use howdah_common::{Error, FileStatus, Result};

use super::files::CallerStore;

/// Reads grow from the first to the second while they follow each other.
const BLOCK_BYTES: Range<u64> = 16 << 10..4 << 20;

#[derive(Clone)]
pub struct Seekable {
    medium: Medium,
    length: u64,
    position: u64,
    block_start: u64,
    block: Bytes,
}

#[derive(Clone)]
enum Medium {
    Store(Arc<StoredFile>),
    Disk(Arc<File>),
}

struct StoredFile {
    files: CallerStore,
    status: FileStatus,
}

impl Seekable {
    pub fn in_store(files: &CallerStore, file: &FileStatus) -> Self {
        let stored = StoredFile { files: files.clone(), status: file.clone() };
        Self::new(Medium::Store(Arc::new(stored)), file.length)
    }

    pub fn on_disk(file: Arc<File>, length: u64) -> Self {
        Self::new(Medium::Disk(file), length)
    }

    fn new(medium: Medium, length: u64) -> Self {
        Self { medium, length, position: 0, block_start: 0, block: Bytes::new() }
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn bytes_at(&self, start: u64, length: u64) -> Result<Bytes> {
        let end = start.checked_add(length).filter(|end| *end <= self.length).ok_or_else(|| {
            Error::invalid("it points past its own end").hint("it is damaged or cut short")
        })?;
        match &self.medium {
            _ if length == 0 => Ok(Bytes::new()),
            Medium::Store(stored) => stored.files.blocking_bytes(&stored.status, start..end),
            Medium::Disk(file) => {
                let mut bytes = vec![0; length as usize];
                file.read_exact_at(&mut bytes, start)?;
                Ok(bytes.into())
            }
        }
    }
}

impl Read for Seekable {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let held = self.block_start..self.block_start + self.block.len() as u64;
        if self.position >= self.length {
            return Ok(0);
        }
        if !held.contains(&self.position) {
            let wanted = if self.position == held.end { 2 * self.block.len() as u64 } else { 0 };
            let length = wanted.clamp(BLOCK_BYTES.start, BLOCK_BYTES.end);
            self.block = self.bytes_at(self.position, length.min(self.length - self.position))?;
            self.block_start = self.position;
        }
        let count = (&self.block[(self.position - self.block_start) as usize..]).read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Seekable {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.length.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
