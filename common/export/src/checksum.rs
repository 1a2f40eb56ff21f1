//! What a file's writer and its reader each count, to compare.

use std::hash::{DefaultHasher, Hash, Hasher};

/// A count of rows, and a digest of their fields in order. A header is in the digest only.
/// Digests compare only within one process.
#[derive(Default)]
pub(crate) struct RowChecksum {
    pub rows: u64,
    digest: DefaultHasher,
}

impl RowChecksum {
    pub fn add_field(&mut self, field: &[u8]) {
        field.hash(&mut self.digest);
    }

    pub fn end_row(&mut self) {
        self.rows += 1;
        self.digest.write_u64(self.rows);
    }

    pub fn digest(&self) -> u64 {
        self.digest.finish()
    }
}
