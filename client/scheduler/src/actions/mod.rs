//! What people ask for. Each action is one transaction, which also records who took it.
//!
//! One with a preview loads what its plan goes by, makes the plan, and saves it unless this is a dry
//! run. Its request may name the plan that was shown, in `plan_id`, and is refused if that is stale.

mod apply;
mod backfill;
mod check;
mod force;
mod mark;
mod pipelines;
mod planner;
mod redo;
mod redo_batch;
mod run_plans;
mod runs;

pub use apply::*;
pub use backfill::*;
pub use check::*;
pub use force::ForceRequest;
use howdah_common::Result;
pub use mark::*;
pub use pipelines::*;
pub use redo::*;
pub use runs::*;
use sqlx::{Any, AnyConnection, pool::PoolConnection};

use crate::{
    Scheduler,
    db::{DbResult, Run, StoredPipeline, Transaction},
};

/// The most runs that one action may make or change.
pub(crate) const MAX_RUNS: usize = 10_000;

/// How an action reaches the database. A dry run takes no lock, and has no way to write.
enum Access {
    /// It lacks its connection only within [`Access::apart`].
    Preview(Option<PoolConnection<Any>>),
    Change(Transaction),
}

impl Access {
    fn db(&mut self) -> &mut AnyConnection {
        match self {
            Self::Preview(connection) => connection.as_mut().expect("a preview has its connection"),
            Self::Change(transaction) => transaction,
        }
    }

    /// A preview lets others have its connection while it does `work`.
    async fn apart<T>(&mut self, scheduler: &Scheduler, work: impl FnOnce() -> T) -> Result<T> {
        let Self::Preview(connection) = self else { return Ok(work()) };
        *connection = None;
        let done = work();
        *connection = Some(scheduler.connection().await?);
        Ok(done)
    }

    async fn run(&mut self, id: &str) -> Result<Run> {
        match self {
            Self::Preview(_) => Run::load(self.db(), id).await,
            Self::Change(transaction) => Run::lock(transaction, id).await,
        }
    }

    async fn pipeline(&mut self, name: &str) -> Result<Option<StoredPipeline>> {
        match self {
            Self::Preview(_) => StoredPipeline::load(self.db(), name).await,
            Self::Change(transaction) => StoredPipeline::lock(transaction, name).await,
        }
    }

    /// As it is now, unless it has been deleted since it was `found`.
    async fn same_pipeline(&mut self, found: &StoredPipeline) -> Result<StoredPipeline> {
        let now =
            self.pipeline(&found.name).await?.filter(|now| now.created_at == found.created_at);
        now.ok_or_else(|| StoredPipeline::missing(&found.name))
    }
}

impl Scheduler {
    async fn access(&self, dry_run: bool) -> Result<Access> {
        if dry_run {
            Ok(Access::Preview(Some(self.connection().await?)))
        } else {
            self.database.begin().await.map(Access::Change)
        }
    }

    async fn finish(&self, transaction: Transaction) -> Result<()> {
        transaction.commit().await.db()?;
        self.announce();
        self.run_ended.send_replace(());
        self.alert_queued.notify_one();
        Ok(())
    }
}
