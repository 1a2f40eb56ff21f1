//! Loads versions ahead of the main loop and of transactions, which all users share.

use std::time::Duration;

use howdah_common::Result;
use tokio::{sync::oneshot, time::Instant};

use crate::{Scheduler, db};

/// How long one part of a tick waits for versions in all. The rest get their turn at a later tick.
const PATIENCE: Duration = Duration::from_millis(500);

pub(crate) struct VersionLoader<'a> {
    scheduler: &'a Scheduler,
    until: Instant,
}

impl<'a> VersionLoader<'a> {
    pub fn new(scheduler: &'a Scheduler) -> Self {
        Self { scheduler, until: Instant::now() + PATIENCE }
    }

    /// If it is not, it goes on loading, and wakes the main loop when it has.
    pub async fn is_loaded(&self, owner: &str, id: &str) -> bool {
        if self.scheduler.versions.cached(id).is_some() {
            return true;
        }
        let Some(chore) = self.scheduler.versions.loading.start(id) else { return false };
        let scheduler = self.scheduler.clone();
        let owner = owner.to_owned();
        let id = id.to_owned();
        let (done, is_done) = oneshot::channel();
        self.scheduler.spawn(async move {
            let loaded = scheduler.preload_version(&owner, &id).await;
            drop(chore);
            if done.send(()).is_err() && loaded.is_ok() {
                scheduler.wake.notify_one();
            }
        });
        // A failure comes again, and is reported, where the version is used.
        tokio::time::timeout_at(self.until, is_done).await.is_ok()
    }
}

/// A follower is started in the transaction that ends another's run.
pub(crate) async fn preload_followers(scheduler: Scheduler) {
    if let Err(error) = try_preload_followers(&scheduler).await {
        tracing::debug!(%error, "followers will be loaded when they are needed");
    }
}

async fn try_preload_followers(scheduler: &Scheduler) -> Result<()> {
    for follower in db::pipelines::all_followers(&scheduler.database).await? {
        scheduler.preload_version(&follower.owner, &follower.version_id).await?;
    }
    Ok(())
}
