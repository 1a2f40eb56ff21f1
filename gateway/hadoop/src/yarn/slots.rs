//! Limits how many launchers run at once, first come first served.

use tokio::sync::{Mutex, watch};

pub struct LauncherSlots {
    pub limit: usize,
    taken: watch::Sender<usize>,
    queue: Mutex<()>,
}

pub struct LauncherSlot<'a>(&'a LauncherSlots);

impl LauncherSlots {
    pub fn new(limit: usize) -> Self {
        Self { limit, taken: watch::Sender::new(0), queue: Mutex::new(()) }
    }

    pub fn are_full(&self) -> bool {
        *self.taken.borrow() >= self.limit
    }

    pub async fn wait(&self) -> LauncherSlot<'_> {
        let _turn = self.queue.lock().await;
        // Cannot fail, since `self` holds the sender.
        let _ = self.taken.subscribe().wait_for(|&taken| taken < self.limit).await;
        self.seize()
    }

    /// For a launcher that an earlier gateway started: it runs whatever the limit is now.
    pub fn seize(&self) -> LauncherSlot<'_> {
        self.taken.send_modify(|taken| *taken += 1);
        LauncherSlot(self)
    }
}

impl Drop for LauncherSlot<'_> {
    fn drop(&mut self) {
        self.0.taken.send_modify(|taken| *taken -= 1);
    }
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, poll};

    use super::*;

    #[tokio::test]
    async fn launchers_that_were_taken_over_count_and_the_queue_keeps_its_order() {
        let slots = LauncherSlots::new(1);
        let old = slots.seize();
        let older = slots.seize();
        let mut first = slots.wait().boxed();
        let mut second = slots.wait().boxed();
        drop(older);
        assert!(poll!(&mut first).is_pending() && poll!(&mut second).is_pending());
        drop(old);
        assert!(poll!(&mut second).is_pending());
        let running = first.await;
        assert!(poll!(&mut second).is_pending());
        drop(running);
        second.await;
    }
}
