//! Turns a job into one run of `spark-submit --master yarn`.

use std::collections::BTreeMap;

use howdah_common::{DeployMode, Result, SparkJob};
use howdah_engine::{Job, supervisor::Launch};
use howdah_spark::{DriverPlace, Spark};

use super::quoting;
use crate::yarn::{cluster::YarnCluster, framework::tags_beside, setup::text};

pub const TAGS: &str = "spark.yarn.tags";

pub async fn plan(cluster: &YarnCluster, spark: &Spark, job: &Job) -> Result<Launch> {
    let work: &SparkJob = job.work.downcast()?;
    let place = match work.deploy_mode {
        DeployMode::Cluster => DriverPlace::Container,
        DeployMode::Client => DriverPlace::Here,
    };
    let site = Some(cluster.site.folder());
    let mut submission = spark.prepare(job, place, cluster.hdfs.root_uri(), site).await?;
    submission.conf.own.remove("spark.master");
    submission
        .flags
        .extend(["--master=yarn".into(), format!("--deploy-mode={}", work.deploy_mode)]);
    let tags = tags_beside(job, submission.conf.get(TAGS));
    submission.conf.set(TAGS, &tags);
    submission.conf.set("spark.yarn.maxAppAttempts", "1");

    let mut env = cluster.client.environment();
    env.extend(spark.client.variables());
    let mut given = BTreeMap::from_iter(submission.conf.zone_variable());
    given.extend(work.env.clone());
    given.insert("HOWDAH_JOB_ID".into(), job.id.clone());
    for (name, value) in &given {
        // Python's workers get an executor's variables as they are written here, escapes and all.
        if quoting::variable(value) == *value && value.trim() == value {
            submission.conf.prefer(&format!("spark.executorEnv.{name}"), value);
        }
    }
    match work.deploy_mode {
        DeployMode::Client => env.extend(given),
        DeployMode::Cluster => {
            // The client leaves once it has submitted, so a long job holds no JVM and no slot here.
            submission.conf.set("spark.yarn.submit.waitAppCompletion", "false");
            for (name, value) in &given {
                let name = format!("spark.yarn.appMasterEnv.{name}");
                submission.conf.set(&name, &quoting::variable(value));
            }
            submission.args.iter_mut().for_each(|arg| *arg = quoting::argument(arg));
        }
    }
    env.insert("HADOOP_CONF_DIR".into(), text(cluster.site.folder()));
    env.extend(cluster.job_variables(job).await?);
    // Spark fetches a user's tokens with the gateway's ticket only when it is told so itself.
    if let Some(owner) = env.remove("HADOOP_PROXY_USER") {
        submission.flags.push(format!("--proxy-user={owner}"));
    }
    Spark::keep_temporary_files_in(job, &mut env);
    submission.launch(job, env).await
}
