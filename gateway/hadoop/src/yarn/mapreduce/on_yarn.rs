//! MapReduce's answers to the YARN engine.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use backon::BackoffBuilder;
use howdah_common::{Dataset, Error, Format, JarJob, JobResult, Result, StreamingJob, Work};
use howdah_engine::{
    Job, jittered, outputs,
    supervisor::{Exit, Launch},
};
use tokio::time::sleep;

use super::{
    failure,
    history::{self, JobHistory},
    job::MapReduceJob,
    launch, rules,
    tags::check_tags,
};
use crate::yarn::{
    cluster::YarnCluster,
    framework::{
        ApplicationHistory, FailureCause, Framework, LauncherKind, TaskReport, TaskReports,
    },
    resource_manager::YarnApplication,
};

/// The history server hears of a job a little after its end.
const HISTORY_TRIES: usize = 10;
const HISTORY_PAUSE: Duration = Duration::from_millis(500);
const TASK_COUNTERS: &str = "org.apache.hadoop.mapreduce.TaskCounter";

pub struct MapReduceOnYarn {
    cluster: Arc<YarnCluster>,
    history: Option<JobHistory>,
}

impl MapReduceOnYarn {
    pub fn new(cluster: Arc<YarnCluster>) -> Self {
        Self { history: JobHistory::new(&cluster.site, &cluster.web), cluster }
    }
}

#[async_trait]
impl Framework for MapReduceOnYarn {
    fn takes(&self, work: &Work) -> bool {
        work.is::<StreamingJob>() || work.is::<JarJob>()
    }

    fn check(&self, work: &Work) -> Result<()> {
        check_tags(&self.cluster.site)?;
        rules::check(work)
    }

    fn runs_programs_here(&self, work: &Work) -> bool {
        rules::runs_programs_here(work)
    }

    fn check_client(&self) -> Result<()> {
        self.cluster.client.command()?;
        Ok(())
    }

    fn launcher_kind(&self, work: &Work) -> LauncherKind {
        match MapReduceJob::of(work) {
            Ok(MapReduceJob::Streaming(_)) => LauncherKind::Submitter,
            Ok(MapReduceJob::Jar(_)) | Err(_) => LauncherKind::Driver,
        }
    }

    async fn plan_launch(&self, job: &Job) -> Result<Launch> {
        launch::plan(&self.cluster, job).await
    }

    async fn live_report(&self, job: &Job, application: &YarnApplication) -> Option<TaskReport> {
        if !history::is_mapreduce(application) {
            return None;
        }
        history::live_report(&self.cluster.web, &job.caller.user, application).await
    }

    async fn last_report(
        &self,
        job: &Job,
        application: &YarnApplication,
    ) -> Result<Option<TaskReport>> {
        let Some(history) = &self.history else { return Ok(None) };
        // Only a master that finished in order leaves a history.
        if !history::is_mapreduce(application) || application.state != "FINISHED" {
            return Ok(None);
        }
        for pause in jittered(HISTORY_PAUSE).with_max_times(HISTORY_TRIES).build() {
            if let Some(report) = history.report(&job.caller.user, application).await? {
                return Ok(Some(report));
            }
            sleep(pause).await;
        }
        Ok(None)
    }

    fn has_counters(&self, application: &YarnApplication) -> bool {
        history::is_mapreduce(application)
    }

    fn history(&self) -> Option<&dyn ApplicationHistory> {
        Some(self.history.as_ref()?)
    }

    async fn result(&self, job: &Job, reports: &TaskReports) -> Result<JobResult> {
        Ok(match MapReduceJob::of(&job.work)? {
            MapReduceJob::Jar(work) => JobResult {
                data: work.result.clone(),
                rows: None,
                outputs: outputs::read(job).await?,
            },
            MapReduceJob::Streaming(work) => {
                let format = if work.columns.is_empty() { Format::Text } else { Format::Tsv };
                let data =
                    Dataset { path: job.output.clone(), format, columns: work.columns.clone() };
                JobResult::of(Some(data), written_rows(reports))
            }
        })
    }

    async fn failure_cause(
        &self,
        job: &Job,
        application: &YarnApplication,
    ) -> Option<FailureCause> {
        failure::of_task(self.history.as_ref()?, &self.cluster, job, application).await
    }

    fn launcher_failure(&self, work: &Work, exit: &Exit, output: &str) -> Error {
        failure::of_launcher(self.launcher_kind(work), exit, output)
    }
}

fn written_rows(reports: &TaskReports) -> Option<u64> {
    let report = reports.values().find(|report| report.is_final)?;
    let name =
        if report.reduces.total == 0 { "MAP_OUTPUT_RECORDS" } else { "REDUCE_OUTPUT_RECORDS" };
    u64::try_from(*report.counters.get(TASK_COUNTERS)?.get(name)?).ok()
}
