//! A run: records in order, one after another in a stretch of a file.
//!
//! Each record is three variable-length numbers (the lengths of its sort key and payload, and its
//! repeats) and then those bytes.

use std::{fs::File, io, ops::Range, os::unix::fs::FileExt, path::Path, sync::Arc};

use super::record::SortRecord;

const MAX_HEADER_BYTES: usize = 15;
const READ_BYTES: usize = 64 << 10;

#[derive(Clone, Debug)]
pub struct SortedRun {
    pub file: Arc<Path>,
    pub bytes: Range<u64>,
    pub longest_record: usize,
}

impl SortedRun {
    /// The memory that reading it takes.
    pub fn buffer_bytes(&self) -> usize {
        let length = self.bytes.end - self.bytes.start;
        ((READ_BYTES + self.longest_record) as u64).min(length) as usize
    }
}

#[inline]
pub fn encode(out: &mut Vec<u8>, record: SortRecord) {
    for mut number in [record.sort_key.len() as u32, record.payload.len() as u32, record.repeats] {
        while number >= 0x80 {
            out.push(number as u8 | 0x80);
            number >>= 7;
        }
        out.push(number as u8);
    }
    out.extend_from_slice(record.sort_key);
    out.extend_from_slice(record.payload);
}

/// Holds no file open between reads, so a merge is not bound by the limit on open files.
pub struct RunReader {
    unread: SortedRun,
    buffer: Vec<u8>,
    filled: usize,
    key_start: usize,
    payload_start: usize,
    record_end: usize,
    repeats: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReaderPosition {
    AtRecord,
    AtEnd,
}

impl RunReader {
    pub fn new(run: SortedRun) -> Self {
        Self {
            buffer: vec![0; run.buffer_bytes()],
            unread: run,
            filled: 0,
            key_start: 0,
            payload_start: 0,
            record_end: 0,
            repeats: 0,
        }
    }

    /// Moves to the next record.
    #[inline]
    pub fn advance(&mut self) -> io::Result<ReaderPosition> {
        if self.parse() {
            return Ok(ReaderPosition::AtRecord);
        }
        self.refill()?;
        if self.filled == 0 {
            return Ok(ReaderPosition::AtEnd);
        }
        if self.parse() {
            return Ok(ReaderPosition::AtRecord);
        }
        Err(damaged(&self.unread.file))
    }

    #[inline]
    pub fn sort_key(&self) -> &[u8] {
        &self.buffer[self.key_start..self.payload_start]
    }

    #[inline]
    pub fn record(&self) -> SortRecord<'_> {
        SortRecord {
            sort_key: self.sort_key(),
            payload: &self.buffer[self.payload_start..self.record_end],
            repeats: self.repeats,
        }
    }

    /// Steps over the next record if all of it is in the buffer.
    #[inline]
    fn parse(&mut self) -> bool {
        let Some(([key, payload, repeats], header)) =
            header(&self.buffer[self.record_end..self.filled])
        else {
            return false;
        };
        let key_start = self.record_end + header;
        let record_end = key_start + key as usize + payload as usize;
        if record_end > self.filled {
            return false;
        }
        self.key_start = key_start;
        self.payload_start = key_start + key as usize;
        self.record_end = record_end;
        self.repeats = repeats;
        true
    }

    #[cold]
    fn refill(&mut self) -> io::Result<()> {
        self.buffer.copy_within(self.record_end..self.filled, 0);
        self.filled -= self.record_end;
        self.record_end = 0;
        let Range { start, end } = self.unread.bytes;
        let wanted = ((self.buffer.len() - self.filled) as u64).min(end - start) as usize;
        if wanted > 0 {
            let space = &mut self.buffer[self.filled..][..wanted];
            File::open(&self.unread.file)?.read_exact_at(space, start)?;
            self.filled += wanted;
            self.unread.bytes.start += wanted as u64;
        }
        Ok(())
    }
}

/// The three numbers at the start of `bytes`, and how many bytes they take.
#[inline]
fn header(bytes: &[u8]) -> Option<([u32; 3], usize)> {
    if let Some(short) = bytes.first_chunk::<3>()
        && (short[0] | short[1] | short[2]) < 0x80
    {
        return Some((short.map(u32::from), 3));
    }
    let mut numbers = [0; 3];
    let mut index = 0;
    let mut shift = 0;
    for (position, &byte) in bytes.iter().take(MAX_HEADER_BYTES).enumerate() {
        numbers[index] |= u32::from(byte & 0x7f).checked_shl(shift)?;
        if byte < 0x80 {
            index += 1;
            shift = 0;
        } else {
            shift += 7;
        }
        if index == numbers.len() {
            return Some((numbers, position + 1));
        }
    }
    None
}

pub fn damaged(file: &Path) -> io::Error {
    io::Error::other(format!("the sorted map output in `{}` is damaged", file.display()))
}
