//! Records as sorting and merging see them.

use std::io;

/// A record that occurs `repeats` times in a row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SortRecord<'a> {
    pub sort_key: &'a [u8],
    pub payload: &'a [u8],
    pub repeats: u32,
}

/// Records in order, each borrowed until the next is asked for.
pub trait SortedRecords {
    fn next(&mut self) -> io::Result<Option<SortRecord<'_>>>;
}

/// The first eight bytes, padded with zeros, as a number that orders as they do.
#[inline]
pub fn leading_word(bytes: &[u8]) -> u64 {
    let length = bytes.len();
    if let Some(word) = bytes.first_chunk() {
        u64::from_be_bytes(*word)
    } else if let Some(head) = bytes.first_chunk()
        && let Some(tail) = bytes.last_chunk()
    {
        u64::from(u32::from_be_bytes(*head)) << 32
            | u64::from(u32::from_be_bytes(*tail)) << (64 - 8 * length)
    } else if length > 0 {
        let placed = |index: usize| u64::from(bytes[index]) << (56 - 8 * index);
        placed(0) | placed(length / 2) | placed(length - 1)
    } else {
        0
    }
}
