//! The engine in the gateway, and the workers of another process.

use std::{path::Path, sync::Arc};

use async_trait::async_trait;
use howdah_common::{JobResult, Result, StreamingJob, Work};
use howdah_engine::{Engine, Job};
use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::TaskTracker,
};

use crate::{
    config::StreamingConfig,
    coordinator::Coordinator,
    remote::{self, RemoteLink},
    settings::MapReduceSettings,
    worker,
};

pub struct MapReduceEngine {
    coordinator: Arc<Coordinator>,
    helpers: TaskTracker,
    stop: CancellationToken,
    _stop_on_drop: DropGuard,
}

impl MapReduceEngine {
    /// Starts the gateway's own workers on the current runtime.
    ///
    /// A daemon passes its home, where other processes' workers learn how to reach it. Any other
    /// gateway has no such help, and so runs at least one worker.
    pub fn start(settings: &MapReduceSettings, daemon_home: Option<&Path>) -> Result<Self> {
        let workers = settings.worker_count().max(daemon_home.is_none().into());
        let memory = settings.memory_for_each()?;
        let coordinator = Arc::new(Coordinator::new(settings, workers));
        let helpers = TaskTracker::new();
        let stop = CancellationToken::new();
        if let Some(home) = daemon_home {
            let serving = remote::serve(coordinator.clone(), home)?;
            helpers.spawn(stop.clone().run_until_cancelled_owned(serving));
        }
        for _ in 0..workers {
            helpers.spawn(worker::work(coordinator.clone(), memory, stop.clone()));
        }
        if workers > 0 {
            helpers.spawn(worker::lend_spares(
                coordinator.clone(),
                memory,
                helpers.clone(),
                stop.clone(),
            ));
        }
        Ok(Self { coordinator, helpers, _stop_on_drop: stop.clone().drop_guard(), stop })
    }
}

/// Works for the gateway on `home`, whenever there is one, until `stop` fires.
pub async fn run_workers(
    home: &Path,
    settings: &MapReduceSettings,
    stop: CancellationToken,
) -> Result<()> {
    let link = Arc::new(RemoteLink::new(home));
    let memory = settings.memory_for_each()?;
    let workers =
        (0..settings.worker_count()).map(|_| worker::work(link.clone(), memory, stop.clone()));
    futures::future::join_all(workers).await;
    Ok(())
}

#[async_trait]
impl Engine for MapReduceEngine {
    fn name(&self) -> &'static str {
        "mapreduce"
    }

    fn is_cluster(&self) -> bool {
        false
    }

    fn takes(&self, work: &Work) -> bool {
        work.is::<StreamingJob>()
    }

    fn check(&self, work: &Work) -> Result<()> {
        StreamingConfig::new(work.downcast()?)?;
        Ok(())
    }

    fn runs_programs_here(&self, _: &Work) -> bool {
        true
    }

    async fn run(&self, job: &Job) -> Result<JobResult> {
        self.coordinator.run(job, job.work.downcast()?).await
    }

    async fn shut_down(&self) {
        self.coordinator.close();
        self.stop.cancel();
        self.helpers.close();
        self.helpers.wait().await;
    }
}
