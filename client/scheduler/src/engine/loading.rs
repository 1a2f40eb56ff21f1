//! Loads versions ahead of the main loop and of transactions, which all users share.

use std::time::Duration;

use howdah_common::Result;
use tokio::{sync::oneshot, time::Instant};

use crate::{Scheduler, db::DbResult};

/// How long one part of a tick waits for versions in all. The rest get their turn at a later tick.
const PATIENCE: Duration = Duration::from_millis(500);

pub(crate) struct Loader<'a> {
    scheduler: &'a Scheduler,
    until: Instant,
}

impl<'a> Loader<'a> {
    pub fn new(scheduler: &'a Scheduler) -> Self {
        Self { scheduler, until: Instant::now() + PATIENCE }
    }

    /// If it is not, it goes on loading, and wakes the main loop when it has.
    pub async fn is_loaded(&self, owner: &str, id: &str) -> bool {
        if self.scheduler.versions.cached(id).is_some() {
            return true;
        }
        let Some(chore) = self.scheduler.versions.loading.start(id) else { return false };
        let (scheduler, owner, id) = (self.scheduler.clone(), owner.to_owned(), id.to_owned());
        let (done, is_done) = oneshot::channel();
        self.scheduler.spawn(async move {
            let loaded = scheduler.load_version(&owner, &id).await;
            drop(chore);
            if done.send(()).is_err() && loaded.is_ok() {
                scheduler.wake.notify_one();
            }
        });
        // A failure comes again, and is reported, where the version is used.
        tokio::time::timeout_at(self.until, is_done).await.is_ok()
    }
}

impl Scheduler {
    pub(crate) async fn load_version(&self, owner: &str, id: &str) -> Result<()> {
        if self.versions.cached(id).is_none() {
            let _turn = self.run_turns.take(owner).await;
            self.version(id).await?;
        }
        Ok(())
    }

    /// A follower is started in the transaction that ends another's run.
    pub(crate) async fn load_followers(self) {
        let load = async {
            let sql = "SELECT owner, version_id FROM pipelines \
                       WHERE name IN (SELECT pipeline FROM links WHERE triggers = 1)";
            let followers: Vec<(String, String)> =
                sqlx::query_as(sql).fetch_all(self.database.pool()).await.db()?;
            for (owner, id) in followers {
                self.load_version(&owner, &id).await?;
            }
            Ok::<_, howdah_common::Error>(())
        };
        if let Err(error) = load.await {
            tracing::debug!(%error, "followers will be loaded when they are needed");
        }
    }
}
