//! Lets one piece of code serve an action and its dry run.

use howdah_common::Result;

use crate::{
    Scheduler,
    db::{Connection, DbResult, PooledConnection, Transaction},
    run::Run,
    stored_pipeline::StoredPipeline,
};

/// How an action reaches the database. A dry run takes no lock, and has no way to write.
pub(super) enum DatabaseAccess {
    /// It lacks its connection only within [`DatabaseAccess::apart`].
    Preview(Option<PooledConnection>),
    Change(Transaction),
}

impl DatabaseAccess {
    pub async fn new(scheduler: &Scheduler, dry_run: bool) -> Result<Self> {
        if dry_run {
            Self::preview(scheduler).await
        } else {
            scheduler.database.begin().await.map(Self::Change)
        }
    }

    pub async fn preview(scheduler: &Scheduler) -> Result<Self> {
        Ok(Self::Preview(Some(scheduler.connection().await?)))
    }

    pub fn db(&mut self) -> &mut Connection {
        match self {
            Self::Preview(connection) => connection.as_mut().expect("a preview has its connection"),
            Self::Change(transaction) => transaction,
        }
    }

    /// A preview lets others have its connection while it does `work`.
    pub async fn apart<T>(&mut self, scheduler: &Scheduler, work: impl FnOnce() -> T) -> Result<T> {
        let Self::Preview(connection) = self else { return Ok(work()) };
        *connection = None;
        let done = work();
        *connection = Some(scheduler.connection().await?);
        Ok(done)
    }

    pub async fn run(&mut self, id: &str) -> Result<Run> {
        match self {
            Self::Preview(_) => Run::load(self.db(), id).await,
            Self::Change(transaction) => Run::lock(transaction, id).await,
        }
    }

    pub async fn pipeline(&mut self, name: &str) -> Result<Option<StoredPipeline>> {
        match self {
            Self::Preview(_) => StoredPipeline::load(self.db(), name).await,
            Self::Change(transaction) => StoredPipeline::lock(transaction, name).await,
        }
    }

    /// As it is now, unless it has been deleted since it was `found`.
    pub async fn same_pipeline(&mut self, found: &StoredPipeline) -> Result<StoredPipeline> {
        let now =
            self.pipeline(&found.name).await?.filter(|now| now.created_at == found.created_at);
        now.ok_or_else(|| StoredPipeline::missing(&found.name))
    }
}

/// Commits an action, and wakes all that may have been waiting for it.
pub(super) async fn commit(scheduler: &Scheduler, transaction: Transaction) -> Result<()> {
    transaction.commit().await.db()?;
    scheduler.announce();
    scheduler.run_ended.send_replace(());
    scheduler.alert_queued.notify_one();
    Ok(())
}
