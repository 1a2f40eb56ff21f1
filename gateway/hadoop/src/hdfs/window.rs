//! Bounds what one upload holds in memory, and can go back over what HDFS may not have yet.
//!
//! The library keeps each piece of content until the DataNodes have acknowledged it, and would take
//! 13 MiB before it made the writer wait. So each piece carries a permit, which returns with it.

use std::{
    collections::VecDeque,
    sync::{Arc, Weak},
    time::Duration,
};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use howdah_common::Result;
use howdah_store::ByteStream;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use super::pieces::PieceBuffers;

const WINDOW_BYTES: usize = 2 << 20;
/// More than the library ever has under way.
const LIBRARY_BYTES: usize = 14 << 20;

pub struct UploadWindow {
    source: ByteStream,
    /// Taken from the source, and not yet given out.
    ahead: VecDeque<Bytes>,
    buffers: PieceBuffers,
    /// The latest pieces that were given out, oldest first.
    behind: VecDeque<GivenPiece>,
    behind_bytes: usize,
    /// In an encryption zone the library sends a copy, and lets go of each piece at once.
    library_holds_pieces: bool,
    position: u64,
    room: Arc<Semaphore>,
    patience: Duration,
}

struct GivenPiece {
    content: Bytes,
    unacknowledged: Weak<OwnedSemaphorePermit>,
}

impl GivenPiece {
    fn is_held(&self) -> bool {
        self.unacknowledged.strong_count() > 0
    }
}

struct WindowPiece {
    content: Bytes,
    _room: Arc<OwnedSemaphorePermit>,
}

impl AsRef<[u8]> for WindowPiece {
    fn as_ref(&self) -> &[u8] {
        &self.content
    }
}

impl UploadWindow {
    pub fn new(source: ByteStream) -> Self {
        Self {
            source: source.fuse().boxed(),
            ahead: VecDeque::new(),
            buffers: PieceBuffers::default(),
            behind: VecDeque::new(),
            behind_bytes: 0,
            library_holds_pieces: false,
            position: 0,
            room: Arc::new(Semaphore::new(WINDOW_BYTES)),
            patience: Duration::from_secs(5),
        }
    }

    /// How much has been given out.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// The next piece, of at most `limit` bytes, once there is room for it.
    pub async fn next(&mut self, limit: usize) -> Result<Option<Bytes>> {
        self.forget_acknowledged();
        let Some(content) = self.take(limit).await? else { return Ok(None) };
        let room = Arc::new(self.room_for(&content).await);
        self.position += content.len() as u64;
        self.behind_bytes += content.len();
        let unacknowledged = Arc::downgrade(&room);
        self.behind.push_back(GivenPiece { content: content.clone(), unacknowledged });
        Ok(Some(Bytes::from_owner(WindowPiece { content, _room: room })))
    }

    pub fn can_go_back_to(&self, position: u64) -> bool {
        (self.position - self.behind_bytes as u64..=self.position).contains(&position)
    }

    /// Gives out the content again from a position that `can_go_back_to` allows.
    pub fn go_back_to(&mut self, position: u64) {
        while self.position > position
            && let Some(GivenPiece { mut content, .. }) = self.behind.pop_back()
        {
            let excess = content.len().min((self.position - position) as usize);
            self.ahead.push_front(content.split_off(content.len() - excess));
            self.position -= excess as u64;
        }
        self.behind.clear();
        self.behind_bytes = 0;
        // A broken writer's tasks may hold their pieces for a while.
        self.room = Arc::new(Semaphore::new(WINDOW_BYTES));
    }

    /// All that has not been given out.
    pub fn into_rest(self) -> ByteStream {
        stream::iter(self.ahead).map(Ok).chain(self.source).boxed()
    }

    async fn take(&mut self, limit: usize) -> Result<Option<Bytes>> {
        loop {
            match self.ahead.pop_front() {
                Some(chunk) if chunk.is_empty() => {}
                Some(mut chunk) => {
                    let piece = self.buffers.cut(&mut chunk, limit);
                    self.ahead.push_front(chunk);
                    return Ok(Some(piece));
                }
                None => match self.source.try_next().await? {
                    Some(chunk) => self.ahead.push_back(chunk),
                    None => return Ok(None),
                },
            }
        }
    }

    async fn room_for(&mut self, piece: &Bytes) -> OwnedSemaphorePermit {
        loop {
            let room = self.room.clone().acquire_many_owned(piece.len() as u32);
            match timeout(self.patience, room).await {
                Ok(Ok(room)) => return room,
                // Only the next write makes the library notice a failed DataNode, or sends a
                // packet that is larger than the window.
                _ => self.room.add_permits(WINDOW_BYTES),
            }
        }
    }

    /// Some always stays, since the library also lets go of pieces just before it reports a failure.
    fn forget_acknowledged(&mut self) {
        self.library_holds_pieces |= self.behind.back().is_some_and(GivenPiece::is_held);
        let kept = if self.library_holds_pieces { WINDOW_BYTES } else { LIBRARY_BYTES };
        while let Some(oldest) = self.behind.front()
            && !oldest.is_held()
            && self.behind_bytes - oldest.content.len() >= kept
        {
            self.behind_bytes -= oldest.content.len();
            self.behind.pop_front();
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use howdah_store::byte_stream;
    use proptest::prelude::*;

    use super::{super::pieces::PIECE_BYTES, *};

    fn fill(window: &mut UploadWindow) -> Vec<Bytes> {
        let mut pieces = Vec::new();
        while window.room.available_permits() >= PIECE_BYTES {
            pieces.extend(window.next(usize::MAX).now_or_never().unwrap().unwrap());
        }
        pieces
    }

    #[tokio::test]
    async fn room_returns_when_the_last_slice_of_a_piece_is_dropped() {
        let mut window = UploadWindow::new(byte_stream(vec![7; 5 << 20]));
        let mut held = fill(&mut window);
        assert_eq!(held.concat(), vec![7; WINDOW_BYTES]);

        let unacknowledged = held.remove(0).slice(..10);
        assert!(fill(&mut window).is_empty());
        drop(unacknowledged);
        assert_eq!(fill(&mut window).len(), 1);
    }

    #[tokio::test]
    async fn a_window_that_never_drains_widens_and_forgets_nothing() {
        let window = UploadWindow::new(byte_stream(vec![7; 3 * WINDOW_BYTES]));
        let mut window = UploadWindow { patience: Duration::from_millis(1), ..window };
        let mut held = Vec::new();
        while let Some(piece) = window.next(usize::MAX).await.unwrap() {
            held.push(piece);
        }
        assert_eq!(held.concat(), vec![7; 3 * WINDOW_BYTES]);
        assert!(window.can_go_back_to(0));
    }

    #[tokio::test]
    async fn what_was_acknowledged_long_ago_is_let_go() {
        let mut window = UploadWindow::new(byte_stream(vec![7; 3 * WINDOW_BYTES]));
        let mut unacknowledged = window.next(usize::MAX).await.unwrap();
        while unacknowledged.is_some() {
            unacknowledged = window.next(usize::MAX).await.unwrap();
        }
        assert!(window.can_go_back_to(2 * WINDOW_BYTES as u64));
        assert!(!window.can_go_back_to(2 * WINDOW_BYTES as u64 - 1));
        assert!(!window.can_go_back_to(3 * WINDOW_BYTES as u64 + 1));
    }

    #[tokio::test]
    async fn more_is_kept_where_the_library_sends_copies() {
        let mut window = UploadWindow::new(byte_stream(vec![7; LIBRARY_BYTES + PIECE_BYTES]));
        while window.next(usize::MAX).await.unwrap().is_some() {}
        assert!(window.can_go_back_to(PIECE_BYTES as u64) && !window.can_go_back_to(0));
    }

    proptest! {
        #[test]
        fn going_back_gives_the_same_bytes_again(
            chunks in prop::collection::vec(prop::collection::vec(any::<u8>(), 0..9), 0..9),
            limits in prop::collection::vec(1..9_usize, 0..20),
            back in any::<prop::sample::Index>(),
        ) {
            let whole = chunks.concat();
            let source = stream::iter(chunks).map(|chunk| Ok(chunk.into())).boxed();
            let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
            let written = runtime.block_on(async {
                let mut window = UploadWindow::new(source);
                let mut written = Vec::new();
                for limit in limits {
                    written.extend(window.next(limit).await.unwrap().unwrap_or_default());
                }
                written.truncate(back.index(written.len() + 1));
                assert!(window.can_go_back_to(written.len() as u64));
                window.go_back_to(written.len() as u64);
                written.extend(window.into_rest().try_collect::<Vec<_>>().await.unwrap().concat());
                written
            });
            prop_assert_eq!(written, whole);
        }
    }
}
