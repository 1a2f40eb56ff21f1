//! Spark's answers to the YARN engine.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use howdah_common::{DeployMode, Error, JobResult, Kind, Result, SparkJob, Work};
use howdah_engine::{
    Job,
    supervisor::{Exit, Launch},
};
use howdah_spark::{DriverException, Spark, reaches_the_launcher, submit_failure};

use super::{failure, launch};
use crate::yarn::{
    cluster::YarnCluster,
    framework::{
        ApplicationHistory, FailureCause, Framework, LauncherKind, TaskReport, TaskReports,
    },
    logs::launcher_output,
    resource_manager::YarnApplication,
};

pub struct SparkOnYarn {
    cluster: Arc<YarnCluster>,
    spark: Arc<Spark>,
}

impl SparkOnYarn {
    pub fn new(cluster: Arc<YarnCluster>, spark: Arc<Spark>) -> Self {
        Self { cluster, spark }
    }
}

fn has_driver_here(work: &Work) -> bool {
    work.downcast::<SparkJob>().map_or(true, |job| job.deploy_mode == DeployMode::Client)
}

#[async_trait]
impl Framework for SparkOnYarn {
    fn takes(&self, work: &Work) -> bool {
        work.is::<SparkJob>()
    }

    fn check(&self, work: &Work) -> Result<()> {
        let job: &SparkJob = work.downcast()?;
        howdah_spark::check(job)?;
        match job.conf.get("spark.master").filter(|master| *master != "yarn") {
            Some(master) => {
                Err(Error::invalid(format!("`spark.master` is `{master}`, not `yarn`"))
                    .hint("leave it out; `engine: embedded` runs Spark in local mode"))
            }
            None => Ok(()),
        }
    }

    fn runs_programs_here(&self, work: &Work) -> bool {
        let has_setting = |job: &SparkJob| job.conf.keys().any(|name| reaches_the_launcher(name));
        has_driver_here(work) || work.downcast().is_ok_and(has_setting)
    }

    fn check_client(&self) -> Result<()> {
        self.spark.client.command().map(drop)
    }

    fn launcher_kind(&self, work: &Work) -> LauncherKind {
        if has_driver_here(work) { LauncherKind::Driver } else { LauncherKind::Submitter }
    }

    async fn plan_launch(&self, job: &Job) -> Result<Launch> {
        launch::plan(&self.cluster, &self.spark, job).await
    }

    async fn live_report(&self, _: &Job, _: &YarnApplication) -> Option<TaskReport> {
        None
    }

    async fn last_report(&self, _: &Job, _: &YarnApplication) -> Result<Option<TaskReport>> {
        Ok(None)
    }

    fn has_counters(&self, _: &YarnApplication) -> bool {
        false
    }

    /// As often as a `spark-submit` that waits would look.
    fn slowest_poll(&self) -> Duration {
        Duration::from_secs(1)
    }

    fn objection(&self, job: &Job, application: &YarnApplication) -> Option<Error> {
        let YarnApplication { id, user, .. } = application;
        if !user.eq_ignore_ascii_case(&job.caller.user) {
            let message = format!("Spark submitted {id} as `{user}`, and not as the job's owner");
            let hint = "have the site's spark-env.sh leave HADOOP_USER_NAME as it finds it";
            return Some(Error::new(Kind::JobFailed, message).hint(hint));
        }
        // YARN does not count a master against its attempts if it was preempted or its node was lost.
        (!has_driver_here(&job.work) && application.attempts() > 1).then(|| {
            let message = format!(
                "YARN lost the driver of {id} and started it again, over what it had written"
            );
            Error::new(Kind::JobFailed, message)
                .details(application.diagnostics.trim())
                .hint("it was preempted, or its node went down; `retries` runs a step afresh")
        })
    }

    fn history(&self) -> Option<&dyn ApplicationHistory> {
        None
    }

    async fn result(&self, job: &Job, _: &TaskReports) -> Result<JobResult> {
        Spark::result(job).await
    }

    async fn failure_cause(&self, job: &Job, app: &YarnApplication) -> Option<FailureCause> {
        if !has_driver_here(&job.work) {
            return Some(failure::of_container(&self.cluster, job, app).await);
        }
        let exception = DriverException::find(&launcher_output(job).await)?;
        Some(FailureCause::new(exception.summary, exception.details))
    }

    fn launcher_failure(&self, _: &Work, exit: &Exit, output: &str) -> Error {
        submit_failure(exit, output)
    }
}
