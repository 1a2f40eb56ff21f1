//! Keeps one user's work from holding up another's.
//!
//! Invariant: work whose size a user chooses never holds one of the runtime's threads, and each
//! user has only a few turns at it. Take a turn before a connection, and never in a transaction.

use std::{
    collections::{HashMap, HashSet},
    pin::pin,
    sync::{Arc, Mutex, PoisonError, Weak},
};

use tokio::{
    runtime::{Handle, RuntimeFlavor},
    sync::{OwnedSemaphorePermit, Semaphore},
};

/// Does `work` on this thread, while the runtime's other tasks move to another.
pub(crate) fn off_runtime<T>(work: impl FnOnce() -> T) -> T {
    match Handle::current().runtime_flavor() {
        RuntimeFlavor::MultiThread => tokio::task::block_in_place(work),
        _ => work(),
    }
}

/// Does all that `work` does between its awaits [`off_runtime`].
pub(crate) async fn each_poll_off_runtime<T>(work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    std::future::poll_fn(|context| off_runtime(|| work.as_mut().poll(context))).await
}

/// Lets each key, such as a user, do a few things at once. Its others wait in order.
pub(crate) struct Turns {
    each: usize,
    queues: Mutex<HashMap<String, Weak<Semaphore>>>,
}

/// Ends when it is dropped.
#[must_use]
pub(crate) struct Turn {
    _permit: Option<OwnedSemaphorePermit>,
}

impl Turns {
    pub fn new(each: usize) -> Self {
        Self { each, queues: Mutex::default() }
    }

    pub async fn take(&self, key: &str) -> Turn {
        // No queue is ever closed.
        Turn { _permit: self.queue(key).acquire_owned().await.ok() }
    }

    /// Waits for a turn, and does `work` in it, [`off_runtime`].
    pub async fn run<T>(&self, key: &str, work: impl FnOnce() -> T) -> T {
        let _turn = self.take(key).await;
        off_runtime(work)
    }

    fn queue(&self, key: &str) -> Arc<Semaphore> {
        let mut queues = self.queues.lock().unwrap_or_else(PoisonError::into_inner);
        queues.get(key).and_then(Weak::upgrade).unwrap_or_else(|| {
            queues.retain(|_, queue| queue.strong_count() > 0);
            let queue = Arc::new(Semaphore::new(self.each));
            queues.insert(key.into(), Arc::downgrade(&queue));
            queue
        })
    }
}

/// The keys for which a chore is under way, so that a loop starts no second one and need not wait.
#[derive(Clone, Default)]
pub(crate) struct Chores(Arc<Mutex<HashSet<String>>>);

/// Ends when it is dropped.
pub(crate) struct Chore {
    chores: Chores,
    key: String,
}

impl Chores {
    /// `None` if one is under way.
    pub fn start(&self, key: &str) -> Option<Chore> {
        let is_new = self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(key.into());
        is_new.then(|| Chore { chores: self.clone(), key: key.into() })
    }
}

impl Drop for Chore {
    fn drop(&mut self) {
        self.chores.0.lock().unwrap_or_else(PoisonError::into_inner).remove(&self.key);
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_user_waits_only_for_their_own_turns() {
        let turns = Turns::new(2);
        let take = |user| turns.take(user).now_or_never();
        let taken = [take("ann").unwrap(), take("ann").unwrap()];
        assert!(take("ann").is_none());
        assert!(take("bob").is_some());
        drop(taken);
        assert!(take("ann").is_some());
    }

    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn other_tasks_go_on_while_the_only_thread_is_busy() {
        let (sender, receiver) = std::sync::mpsc::channel();
        let busy = tokio::spawn(each_poll_off_runtime(async move {
            tokio::spawn(async move { sender.send(()) });
            receiver.recv_timeout(std::time::Duration::from_secs(30))
        }));
        assert_eq!(busy.await.unwrap(), Ok(()));
    }
}
