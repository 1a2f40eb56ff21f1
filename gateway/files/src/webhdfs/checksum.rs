//! HDFS's default file checksum, so that DistCp can compare a local file with one on a cluster.
//!
//! It is an MD5 over each block's MD5, which in turn is over the CRC32C of each 512 bytes.

use futures::TryStreamExt;
use howdah_common::Result;
use howdah_store::ByteStream;
use md5::{Digest, Md5};
use serde_json::{Value, json};

pub const BYTES_PER_CRC: usize = 512;

#[derive(Default)]
struct Checksum {
    crcs_per_block: u64,
    /// Of the bytes since the last whole CRC.
    crc: u32,
    bytes_in_crc: usize,
    /// Of the CRCs since the last whole block.
    block: Md5,
    crcs_in_block: u64,
    block_digests: Vec<u8>,
}

pub async fn of(mut content: ByteStream, block_size: u64) -> Result<Value> {
    let mut checksum = Checksum::new(block_size);
    while let Some(chunk) = content.try_next().await? {
        checksum.update(&chunk);
    }
    Ok(checksum.finish())
}

impl Checksum {
    fn new(block_size: u64) -> Self {
        Self { crcs_per_block: block_size / BYTES_PER_CRC as u64, ..Self::default() }
    }

    fn update(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let (piece, rest) = bytes.split_at(bytes.len().min(BYTES_PER_CRC - self.bytes_in_crc));
            self.crc = crc32c::crc32c_append(self.crc, piece);
            self.bytes_in_crc += piece.len();
            if self.bytes_in_crc == BYTES_PER_CRC {
                self.end_crc();
            }
            bytes = rest;
        }
    }

    fn end_crc(&mut self) {
        self.block.update(self.crc.to_be_bytes());
        self.crc = 0;
        self.bytes_in_crc = 0;
        self.crcs_in_block += 1;
        if self.crcs_in_block == self.crcs_per_block {
            self.end_block();
        }
    }

    fn end_block(&mut self) {
        self.block_digests.extend(std::mem::take(&mut self.block).finalize());
        self.crcs_in_block = 0;
    }

    fn finish(mut self) -> Value {
        if self.bytes_in_crc > 0 {
            self.end_crc();
        }
        if self.crcs_in_block > 0 {
            self.end_block();
        }
        let blocks = self.block_digests.len() / 16;
        let crcs_per_block = if blocks > 1 { self.crcs_per_block } else { 0 };
        let bytes_per_crc = if blocks > 0 { BYTES_PER_CRC } else { 0 };
        let crc = if blocks > 0 { "CRC32C" } else { "CRC32" };
        // Hadoop digests the whole of a buffer that doubles from 32 bytes, unused end and all.
        self.block_digests.resize(self.block_digests.len().next_power_of_two().max(32), 0);
        let digest = hex::encode(Md5::digest(&self.block_digests));
        json!({
            "algorithm": format!("MD5-of-{crcs_per_block}MD5-of-{bytes_per_crc}{crc}"),
            // Here too Hadoop gives its buffer's unused end.
            "bytes": format!("{bytes_per_crc:08x}{crcs_per_block:016x}{digest}00000000"),
            "length": 28,
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn chunks_of_any_size_give_one_checksum(length in 0..6000_usize, chunk in 1..1500_usize) {
            let bytes: Vec<_> = (0..length).map(|index| (index % 251) as u8).collect();
            let mut whole = Checksum::new(1024);
            let mut pieces = Checksum::new(1024);
            whole.update(&bytes);
            bytes.chunks(chunk).for_each(|piece| pieces.update(piece));
            prop_assert_eq!(whole.finish(), pieces.finish());
        }
    }
}
