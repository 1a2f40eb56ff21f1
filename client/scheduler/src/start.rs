//! Starts a scheduler's background work.

use howdah_common::Result;

use crate::{Scheduler, SchedulerConfig, alerts, engine, results::Results, retention};

impl Scheduler {
    pub async fn start(config: SchedulerConfig) -> Result<Self> {
        let scheduler = Self::open(config).await?;
        let own = scheduler.clone();
        scheduler.spawn(async move { own.lease.renew_forever(&own.database).await });
        scheduler.spawn(engine::main_loop(scheduler.clone()));
        if scheduler.is_daemon() {
            scheduler.spawn(crate::version_loader::preload_followers(scheduler.clone()));
            scheduler.spawn(alerts::deliver_forever(scheduler.clone()));
            scheduler.spawn(Results(scheduler.clone()).tidy_forever());
            scheduler.spawn(retention::sweep_forever(scheduler.clone()));
        }
        Ok(scheduler)
    }
}
