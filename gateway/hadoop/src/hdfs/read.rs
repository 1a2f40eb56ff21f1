//! Reads files a piece at a time, since the library would buffer 6 MiB for each slow reader.
//!
//! Each piece is a task, so that receiving and checking it can use another core than sending does.

use std::{collections::VecDeque, hint::black_box, ops::Range, sync::Arc};

use bytes::Bytes;
use futures::{Stream, TryStreamExt, stream};
use hdfs_native::{HdfsError, file::FileReader};
use tokio_util::task::AbortOnDropHandle;

/// What all reads together may fetch ahead of their readers.
const READ_AHEAD_BYTES: usize = 12 << 20;
const MIN_PIECE_BYTES: usize = 512 << 10;
const MAX_PIECE_BYTES: usize = 4 << 20;

/// Each read holds a copy, so its count is the number of reads.
#[derive(Clone)]
pub struct ReadAhead(Arc<()>);

struct HdfsRead {
    budget: ReadAhead,
    file: FileReader,
    unasked: Range<usize>,
    fetches: VecDeque<AbortOnDropHandle<Result<Vec<Bytes>, HdfsError>>>,
}

impl ReadAhead {
    pub fn new() -> Self {
        // glibc keeps freed memory up to twice the largest block that it has freed; see mallopt(3).
        // With less than the budget, the kernel clears new pages for every piece.
        drop(black_box(Vec::<u8>::with_capacity(READ_AHEAD_BYTES)));
        Self(Arc::default())
    }

    pub fn stream(
        &self,
        file: FileReader,
        range: Range<usize>,
    ) -> impl Stream<Item = Result<Bytes, HdfsError>> + use<> {
        let read =
            HdfsRead { budget: self.clone(), file, unasked: range, fetches: VecDeque::new() };
        let pieces = stream::try_unfold(read, async |mut read| {
            read.fetch_ahead();
            let Some(next) = read.fetches.pop_front() else { return Ok(None) };
            let chunks = next.await.map_err(std::io::Error::other)??;
            Ok::<_, HdfsError>(Some((stream::iter(chunks.into_iter().map(Ok)), read)))
        });
        pieces.try_flatten()
    }

    fn share(&self) -> usize {
        READ_AHEAD_BYTES / Arc::strong_count(&self.0).saturating_sub(1).max(1)
    }
}

impl HdfsRead {
    fn fetch_ahead(&mut self) {
        let share = self.budget.share().max(MIN_PIECE_BYTES);
        let size = share.min(MAX_PIECE_BYTES);
        while !self.unasked.is_empty() && self.fetches.len() < share / size {
            let length = size.min(self.unasked.len());
            let piece = self.file.read_range_stream(self.unasked.start, length);
            // Collecting stops at the first error, which the library would repeat for ever.
            self.fetches.push_back(AbortOnDropHandle::new(tokio::spawn(piece.try_collect())));
            self.unasked.start += length;
        }
    }
}
