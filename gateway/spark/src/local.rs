//! Spark's local mode, on the gateway's machine under a supervisor.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use async_trait::async_trait;
use howdah_common::{Caller, JobResult, Result, SparkJob, Work};
use howdah_engine::{
    Engine, Job, read_end,
    supervisor::{Exit, Launch, Supervisor, base_environment},
};

use crate::{
    failure::submit_failure,
    rules,
    submission::{DriverPlace, Spark},
    webhdfs::GatewayWebHdfs,
};

/// Every core, and the four tries that a task gets on a cluster.
const MASTER: &str = "local[*,4]";
const TAIL_BYTES: u64 = 256 << 10;

pub struct LocalSpark {
    pub spark: Arc<Spark>,
    pub supervisor: Supervisor,
    pub store: GatewayWebHdfs,
    pub site: SiteForLocalMode,
}

/// The variables by which Hadoop's libraries find a cluster that takes users at their word.
pub type SiteForLocalMode = BTreeMap<String, String>;

#[async_trait]
impl Engine for LocalSpark {
    fn name(&self) -> &'static str {
        "spark-local"
    }

    fn is_cluster(&self) -> bool {
        false
    }

    fn takes(&self, work: &Work) -> bool {
        work.is::<SparkJob>()
    }

    fn check(&self, work: &Work) -> Result<()> {
        rules::check(work.downcast()?)
    }

    async fn admit(&self, _: &Caller, _: &Work) -> Result<()> {
        self.spark.client.command().map(drop)
    }

    fn is_supervised(&self) -> bool {
        true
    }

    fn runs_programs_here(&self, _: &Work) -> bool {
        true
    }

    async fn run(&self, job: &Job) -> Result<JobResult> {
        let record = job.dir.join("process");
        let launch = if record.exists() {
            // It has been started, so its supervisor only waits.
            Launch::of(job, "false".into(), Vec::new(), BTreeMap::new())
        } else {
            job.unless_stopped(self.plan(job)).await??
        };
        match self.supervisor.run(&record, launch, &job.stop).await? {
            Exit::Code(0) => Spark::result(job).await,
            Exit::Stopped => Err(Job::cancelled()),
            exit => Err(submit_failure(&exit, &read_end(&job.log_path, TAIL_BYTES).await)),
        }
    }
}

impl LocalSpark {
    async fn plan(&self, job: &Job) -> Result<Launch> {
        let work: &SparkJob = job.work.downcast()?;
        let root = self.store.root_uri();
        let hadoop_conf = self.site.get("HADOOP_CONF_DIR").map(Path::new);
        let place = DriverPlace::HereWithExecutors;
        let mut submission = self.spark.prepare(job, place, &root, hadoop_conf).await?;
        let master =
            submission.conf.own.remove("spark.master").filter(|it| it.starts_with("local"));
        let master = format!("--master={}", master.as_deref().unwrap_or(MASTER));
        submission.flags.extend([master, "--deploy-mode=client".into()]);
        // Its ports would otherwise let anyone who can reach them act as the job.
        submission.conf.set("spark.driver.bindAddress", "127.0.0.1");
        submission.conf.set("spark.driver.host", "127.0.0.1");
        submission.conf.prefer("spark.authenticate", "true");
        submission.conf.prefer("spark.ui.enabled", "false");
        // The site's folder for it lies on a cluster.
        submission.conf.prefer("spark.eventLog.enabled", "false");

        let mut env = base_environment();
        env.extend(self.site.clone());
        env.extend(self.spark.client.variables());
        env.extend(submission.conf.zone_variable());
        env.insert("SPARK_LOCAL_IP".into(), "127.0.0.1".into());
        env.extend(work.env.clone());
        env.insert("HADOOP_USER_NAME".into(), job.caller.user.clone());
        env.insert("HOWDAH_JOB_ID".into(), job.id.clone());
        Spark::keep_temporary_files_in(job, &mut env);
        self.store.lead_to(job, &mut submission, &mut env).await?;
        submission.launch(job, env).await
    }
}
