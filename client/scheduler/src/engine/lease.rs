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
    Scheduler, Time,
    db::{Database, DbResult, new_id},
};

pub(crate) struct Lease {
    pub id: String,
    length: Duration,
    locks: PathBuf,
    _lock: File,
}

impl Lease {
    pub async fn take(database: &Database, folder: &Path, length: Duration) -> Result<Self> {
        let (id, locks) = (new_id(), folder.join("alive"));
        let lock = || {
            fs::create_dir_all(&locks)?;
            let file = File::create(locks.join(&id))?;
            file.lock().map(|()| file)
        };
        let lock = lock().context(|| format!("cannot take a lock in {}", locks.display()))?;
        let lease = Self { id, length: length.max(Duration::seconds(1)), locks, _lock: lock };
        lease.renew(database).await?;
        Ok(lease)
    }

    async fn renew(&self, database: &Database) -> Result<()> {
        let sql = "INSERT INTO schedulers (id, expires_at) VALUES ($1, $2) \
                   ON CONFLICT (id) DO UPDATE SET expires_at = $2";
        let query = sqlx::query(sql).bind(&self.id).bind(Time::now() + self.length.millis());
        query.execute(database.writer()).await.db().map(drop)
    }

    /// Strikes off the schedulers that are dead.
    pub async fn reap(&self, database: &Database) -> Result<()> {
        let others = sqlx::query_as("SELECT id, expires_at FROM schedulers WHERE id <> $1");
        let others: Vec<(String, Time)> =
            others.bind(&self.id).fetch_all(database.pool()).await.db()?;
        for (id, expires_at) in others {
            let path = self.locks.join(&id);
            let has_exited = File::open(&path).is_ok_and(|lock| lock.try_lock_shared().is_ok());
            if has_exited || expires_at < Time::now() {
                let query = sqlx::query("DELETE FROM schedulers WHERE id = $1 AND expires_at = $2");
                query.bind(&id).bind(expires_at).execute(database.writer()).await.db()?;
            }
            if has_exited {
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }

    /// Whether a living scheduler keeps its lock in another home than this one.
    pub async fn has_other_homes(&self, database: &Database) -> Result<bool> {
        let living = || {
            let query =
                sqlx::query_scalar::<_, String>("SELECT id FROM schedulers WHERE expires_at > $1");
            query.bind(Time::now()).fetch_all(database.pool())
        };
        let mut strangers = living().await.db()?;
        strangers.retain(|id| !self.locks.join(id).exists());
        // One of this home's that has just left took its row with it, before its lock.
        Ok(!strangers.is_empty() && living().await.db()?.iter().any(|id| strangers.contains(id)))
    }

    pub async fn give_up(&self, database: &Database) {
        let query = sqlx::query("DELETE FROM schedulers WHERE id = $1").bind(&self.id);
        if query.execute(database.writer()).await.is_ok() {
            let _ = fs::remove_file(self.locks.join(&self.id));
        }
    }
}

pub(crate) async fn keep_lease(scheduler: Scheduler) {
    loop {
        tokio::time::sleep(scheduler.lease.length.0 / 4).await;
        if let Err(error) = scheduler.lease.renew(&scheduler.database).await {
            tracing::debug!(%error, "cannot renew the lease");
        }
    }
}
