//! Bounds what one upload holds in memory.
//!
//! The library keeps each piece of content until the DataNodes have acknowledged it, and would take
//! 13 MiB before it made the writer wait. So each piece carries a permit, which returns with it.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

const WINDOW_BYTES: usize = 2 << 20;
const PIECE_BYTES: usize = WINDOW_BYTES / 4;

pub struct UploadWindow {
    room: Arc<Semaphore>,
    patience: Duration,
}

struct WindowPiece {
    content: Bytes,
    _room: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for WindowPiece {
    fn as_ref(&self) -> &[u8] {
        &self.content
    }
}

impl UploadWindow {
    pub fn new() -> Self {
        Self { room: Arc::new(Semaphore::new(WINDOW_BYTES)), patience: Duration::from_secs(5) }
    }

    /// Takes a piece off the front of `chunk`, once there is room for it.
    pub async fn admit(&self, chunk: &mut Bytes) -> Bytes {
        let content = chunk.split_to(chunk.len().min(PIECE_BYTES));
        loop {
            let room = self.room.clone().acquire_many_owned(content.len() as u32);
            match timeout(self.patience, room).await {
                Ok(Ok(_room)) => return Bytes::from_owner(WindowPiece { content, _room }),
                // Only the next write makes the library notice a failed DataNode, or sends a
                // packet that is larger than the window.
                _ => self.room.add_permits(WINDOW_BYTES),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn fill(window: &UploadWindow, chunk: &Bytes) -> Vec<Bytes> {
        std::iter::from_fn(|| window.admit(&mut chunk.clone()).now_or_never()).collect()
    }

    #[tokio::test]
    async fn room_returns_when_the_last_slice_of_a_piece_is_dropped() {
        let window = UploadWindow::new();
        let chunk = Bytes::from(vec![7; 5 << 20]);
        let mut held = fill(&window, &chunk);
        assert_eq!(held.concat(), vec![7; WINDOW_BYTES]);

        let unacknowledged = held.remove(0).slice(..10);
        assert!(fill(&window, &chunk).is_empty());
        drop(unacknowledged);
        assert_eq!(fill(&window, &chunk).len(), 1);
    }

    #[tokio::test]
    async fn a_window_that_never_drains_widens() {
        let window = UploadWindow { patience: Duration::from_millis(1), ..UploadWindow::new() };
        let mut chunk = Bytes::from(vec![7; 3 * WINDOW_BYTES]);
        let mut held = Vec::new();
        while !chunk.is_empty() {
            held.push(window.admit(&mut chunk).await);
        }
        assert_eq!(held.concat(), vec![7; 3 * WINDOW_BYTES]);
    }
}
