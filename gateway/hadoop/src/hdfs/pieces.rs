//! Copies an upload into a few buffers that take turns.
//!
//! Holding its chunks instead would pin the larger buffers that they came in, and the allocator's
//! arenas would swell as the upload went on.

use std::{collections::VecDeque, mem};

use bytes::{Buf, Bytes, BytesMut};

pub const PIECE_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct PieceBuffers {
    /// What is left of the latest buffer.
    room: BytesMut,
    /// Oldest first. Each is free again once its pieces are dropped.
    filled: VecDeque<BytesMut>,
}

impl PieceBuffers {
    /// Takes up to `limit` bytes from the start of `chunk`.
    pub fn cut(&mut self, chunk: &mut Bytes, limit: usize) -> Bytes {
        if self.room.capacity() == 0 {
            self.room = self.free_buffer();
        }
        let length = chunk.len().min(limit).min(self.room.capacity());
        self.room.extend_from_slice(&chunk[..length]);
        chunk.advance(length);
        let piece = self.room.split().freeze();
        if self.room.capacity() == 0 {
            self.filled.push_back(mem::take(&mut self.room));
        }
        piece
    }

    fn free_buffer(&mut self) -> BytesMut {
        let free = self.filled.pop_front_if(|oldest| oldest.try_reclaim(PIECE_BYTES));
        free.unwrap_or_else(|| BytesMut::with_capacity(PIECE_BYTES))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_is_used_again_only_once_its_pieces_are_dropped() {
        let mut buffers = PieceBuffers::default();
        let mut cut = |byte| buffers.cut(&mut vec![byte; PIECE_BYTES + 1].into(), usize::MAX);
        let [first, second] = [cut(1), cut(2)];
        assert_eq!(first, vec![1; PIECE_BYTES]);
        let place = first.as_ptr();
        drop(first);
        // So that it is not the allocator that gives the same place again.
        let _others = vec![vec![0_u8; PIECE_BYTES]; 4];
        assert_eq!(cut(3).as_ptr(), place);
        assert_eq!(second, vec![2; PIECE_BYTES]);
    }
}
