//! The engine: launches a job at most once, and has it followed to its end.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use howdah_common::{Caller, Error, JobResult, Result, Work};
use howdah_engine::{Engine, Job, supervisor::Supervisor};
use howdah_spark::Spark;

use super::{
    cluster::YarnCluster,
    ending::{self, LaunchEnd},
    framework::{Framework, job_tag},
    ledger::LaunchLedger,
    logs::LAUNCH_LINE,
    mapreduce::MapReduceOnYarn,
    resource_manager::ResourceManager,
    slots::{LauncherSlot, LauncherSlots},
    spark::SparkOnYarn,
    watch::LaunchWatch,
};
use crate::Cluster;

const OUTAGE_PAUSE: Duration = Duration::from_secs(1);

pub struct Yarn {
    frameworks: Vec<Box<dyn Framework>>,
    cluster: Arc<YarnCluster>,
    manager: ResourceManager,
    supervisor: Supervisor,
    slots: LauncherSlots,
}

/// A launch that is on record, and may start or go on.
struct RecordedLaunch<'a> {
    ledger: LaunchLedger,
    slot: LauncherSlot<'a>,
}

fn frameworks(cluster: &Arc<YarnCluster>, spark: Option<Arc<Spark>>) -> Vec<Box<dyn Framework>> {
    let mut all: Vec<Box<dyn Framework>> = vec![Box::new(MapReduceOnYarn::new(cluster.clone()))];
    if let Some(spark) = spark {
        all.push(Box::new(SparkOnYarn::new(cluster.clone(), spark)));
    }
    all
}

#[async_trait]
impl Engine for Yarn {
    fn name(&self) -> &'static str {
        "yarn"
    }

    fn is_cluster(&self) -> bool {
        true
    }

    fn takes(&self, work: &Work) -> bool {
        self.frameworks.iter().any(|framework| framework.takes(work))
    }

    fn check(&self, work: &Work) -> Result<()> {
        self.framework_of(work)?.check(work)
    }

    fn runs_programs_here(&self, work: &Work) -> bool {
        self.framework_of(work).map_or(true, |framework| framework.runs_programs_here(work))
    }

    /// It has `max_launchers`, and the cluster has its queues.
    fn takes_a_slot(&self) -> bool {
        false
    }

    async fn admit(&self, caller: &Caller, work: &Work) -> Result<()> {
        self.framework_of(work)?.check_client()?;
        self.manager.info(&caller.user).await?;
        Ok(())
    }

    async fn run(&self, job: &Job) -> Result<JobResult> {
        let framework = self.framework_of(&job.work)?;
        let mut launch = match LaunchLedger::read(job)? {
            Some(ledger) => self.resume(job, ledger).await,
            None => job.unless_stopped(self.record_launch(framework, job, 1)).await??,
        };
        loop {
            let next_number = launch.ledger.number + 1;
            let mut watch =
                LaunchWatch::new(&self.cluster, &self.manager, framework, job, launch.ledger);
            let verdict = watch.follow(&self.supervisor, launch.slot).await;
            job.note(None);
            match ending::conclude(&mut watch, verdict).await? {
                LaunchEnd::Succeeded(result) => return Ok(result),
                LaunchEnd::SubmittedNothing => {
                    job.log("the client was cut short before it submitted anything")
                }
            }
            launch = job.unless_stopped(self.record_launch(framework, job, next_number)).await??;
        }
    }
}

impl Yarn {
    /// `None` when the site has no YARN.
    pub(crate) fn new(
        cluster: &Cluster,
        supervisor: Supervisor,
        spark: Option<Arc<Spark>>,
    ) -> Option<Self> {
        let Cluster { settings, site, web, .. } = cluster;
        let manager = ResourceManager::new(site, web)?;
        let cluster = Arc::new(YarnCluster::new(cluster));
        Some(Self {
            frameworks: frameworks(&cluster, spark),
            cluster,
            manager,
            supervisor,
            slots: LauncherSlots::new(settings.max_launchers.get()),
        })
    }

    fn framework_of(&self, work: &Work) -> Result<&dyn Framework> {
        match self.frameworks.iter().find(|framework| framework.takes(work)) {
            Some(framework) => Ok(&**framework),
            None => Err(Error::internal("not a job for YARN")),
        }
    }

    async fn queue(&self, job: &Job) -> LauncherSlot<'_> {
        if self.slots.are_full() {
            let limit = self.slots.limit;
            job.note(Some(format!("waiting for a free launcher (`max_launchers` is {limit})")));
        }
        self.slots.wait().await
    }

    /// Takes up a launch that was recorded before.
    async fn resume(&self, job: &Job, ledger: LaunchLedger) -> RecordedLaunch<'_> {
        let slot = if ledger.record(job).exists() {
            self.slots.seize()
        } else {
            // Even when stopped, its supervisor is asked: it may have had the order already.
            job.unless_stopped(self.queue(job)).await.unwrap_or_else(|_| self.slots.seize())
        };
        RecordedLaunch { ledger, slot }
    }

    /// Waits for a slot and for the cluster, and records the intent to launch.
    async fn record_launch(
        &self,
        framework: &dyn Framework,
        job: &Job,
        number: u32,
    ) -> Result<RecordedLaunch<'_>> {
        let slot = self.queue(job).await;
        let ledger =
            job.wait_out_outages(OUTAGE_PAUSE, || self.plan(framework, job, number)).await?;
        ledger.save(job).await?;
        job.log(format!("{LAUNCH_LINE}; the job's YARN tag is {}", job_tag(job)));
        Ok(RecordedLaunch { ledger, slot })
    }

    async fn plan(
        &self,
        framework: &dyn Framework,
        job: &Job,
        number: u32,
    ) -> Result<LaunchLedger> {
        let launch = framework.plan_launch(job).await?;
        Ok(LaunchLedger::new(number, launch, self.manager.now(&job.caller.user).await?))
    }
}
