//! Knowing which schedulers are alive.
//!
//! A scheduler is alive while it has a row in `schedulers`. Anyone may delete the row once its
//! lease has run out, or at once if its lock file is free. A wrong verdict costs only a takeover:
//! safety rests on each run's epoch and revision, never on a clock.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use howdah_common::{Context, Result};
use howdah_pipeline::Duration;

use crate::{
    Time,
    db::{self, Database},
    ids::new_id,
};

pub(crate) struct Lease {
    pub id: String,
    length: Duration,
    locks: PathBuf,
    _lock: File,
}

impl Lease {
    pub async fn take(database: &Database, folder: &Path, length: Duration) -> Result<Self> {
        let id = new_id();
        let locks = folder.join("alive");
        let path = locks.join(&id);
        let lock = tokio::task::spawn_blocking(move || take_lock(&path)).await?;
        let lock = lock.context(|| format!("cannot take a lock in {}", locks.display()))?;
        let lease = Self { id, length: length.max(Duration::seconds(1)), locks, _lock: lock };
        lease.renew(database).await?;
        Ok(lease)
    }

    async fn renew(&self, database: &Database) -> Result<()> {
        db::schedulers::renew(database, &self.id, Time::now() + self.length.millis()).await
    }

    pub async fn renew_forever(&self, database: &Database) {
        loop {
            tokio::time::sleep(self.length.0 / 4).await;
            if let Err(error) = self.renew(database).await {
                tracing::debug!(%error, "cannot renew the lease");
            }
        }
    }

    /// Strikes off the schedulers that are dead.
    pub async fn reap(&self, database: &Database) -> Result<()> {
        for other in db::schedulers::others(database, &self.id).await? {
            let path = self.locks.join(&other.id);
            let has_exited = is_unlocked(&path).await;
            if has_exited || other.expires_at < Time::now() {
                db::schedulers::strike_off(database, &other).await?;
            }
            if has_exited {
                let _ = tokio::fs::remove_file(path).await;
            }
        }
        Ok(())
    }

    /// Whether a living scheduler keeps its lock in another home than this one.
    pub async fn has_other_homes(&self, database: &Database) -> Result<bool> {
        let living = || db::schedulers::living(database, Time::now());
        let mut strangers = Vec::new();
        for id in living().await? {
            if !tokio::fs::try_exists(self.locks.join(&id)).await.unwrap_or(false) {
                strangers.push(id);
            }
        }
        // One of this home's that has just left took its row with it, before its lock.
        Ok(!strangers.is_empty() && living().await?.iter().any(|id| strangers.contains(id)))
    }

    pub async fn give_up(&self, database: &Database) {
        if db::schedulers::leave(database, &self.id).await.is_ok() {
            let _ = tokio::fs::remove_file(self.locks.join(&self.id)).await;
        }
    }
}

fn take_lock(path: &Path) -> std::io::Result<File> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let file = File::create(path)?;
    file.lock()?;
    Ok(file)
}

/// False if there is no such file, since its scheduler may be in another home.
async fn is_unlocked(path: &Path) -> bool {
    let Ok(file) = tokio::fs::File::open(path).await else { return false };
    file.into_std().await.try_lock_shared().is_ok()
}
