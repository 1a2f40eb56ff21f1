//! Spark on the test cluster.

use howdah_common::{DeployMode, JobSpec, JobState, SparkJob, SparkProgram, Work};

use super::{RAISE, assert_results_pass_through_spark, lines_of, rows_of, spark_settings};
use crate::{
    harness::required,
    needs_hadoop::site::{Bench, Site, finish, inline, pairs, queue_of, submit, watch},
};

/// Waits for the file in its argument.
const GATED: &str = "import sys, time
from pyspark.sql import SparkSession
spark = SparkSession.builder.getOrCreate()
gate = spark._jvm.org.apache.hadoop.fs.Path(sys.argv[1])
while not gate.getFileSystem(spark._jsc.hadoopConfiguration()).exists(gate):
    time.sleep(0.3)
";

pub fn python(source: &str, deploy_mode: DeployMode, args: &[&str]) -> JobSpec {
    let args = args.iter().map(|&arg| arg.into()).collect();
    let app = SparkProgram::App { file: inline("job.py", source), main_class: None, args };
    let conf = pairs(&[("spark.yarn.queue", "etl")]);
    JobSpec::new("job", Work::Spark(SparkJob { deploy_mode, conf, ..SparkJob::new(app) }))
}

#[test]
#[ignore = "needs the test cluster and Spark"]
fn results_pass_through_python_and_sql_in_cluster_mode() {
    let site = Site::shared();
    let sandbox = Bench::new(&site, &spark_settings()).sandbox;
    assert_results_pass_through_spark(&sandbox, "");
    assert!(sandbox.ok(&["logs", "p", "twice"]).contains("application_"));
}

#[test]
#[ignore = "needs the test cluster and Spark"]
fn slow_results_pass_through_python_and_sql_in_client_mode() {
    let site = Site::shared();
    let sandbox = Bench::new(&site, &spark_settings()).sandbox;
    assert_results_pass_through_spark(&sandbox, "deploy_mode: client");
}

async fn assert_fails_once_with_its_exception(mode: DeployMode) {
    let site = Site::shared();
    let bench = Bench::new(&site, &spark_settings());
    let daemon = bench.gateway();
    let alice = daemon.client().acting_as("alice");
    let id = submit(&alice, &python(RAISE, mode, &[])).await;
    let job = finish(&alice, &id).await;
    let error = job.error.unwrap();
    assert!(error.message.contains("ValueError: no such shop"), "{error:?}");
    assert!(format!("{error:?}").contains("http://"), "{error:?}");
    let [application] = &site.applications(&id).await[..] else { panic!("not one application") };
    assert_eq!((application["user"].as_str(), queue_of(application)), (Some("alice"), "etl"));
    assert!(application["amContainerLogs"].as_str().unwrap().contains("_01_000001"));
}

#[tokio::test]
#[ignore = "needs the test cluster and Spark"]
async fn a_failed_driver_runs_once_as_its_owner_and_shows_its_exception() {
    assert_fails_once_with_its_exception(DeployMode::Cluster).await;
}

#[tokio::test]
#[ignore = "needs the test cluster and Spark"]
async fn slow_in_client_mode_the_exit_status_decides() {
    assert_fails_once_with_its_exception(DeployMode::Client).await;
}

#[tokio::test]
#[ignore = "needs the test cluster and Spark"]
async fn slow_a_job_is_found_again_after_kill_9_and_is_submitted_once() {
    let site = Site::shared();
    for mode in [DeployMode::Cluster, DeployMode::Client] {
        let bench = Bench::new(&site, &spark_settings());
        let daemon = bench.gateway();
        let gateway = daemon.client();
        let id = submit(&gateway, &python(GATED, mode, &[bench.path("gate").as_str()])).await;
        watch(&gateway, &id, "the launch", |job| job.progress.note.is_some()).await;
        tokio::time::sleep(std::time::Duration::from_secs(2)).await;
        drop(daemon);
        let daemon = bench.gateway();
        site.wait_for_state(&id, "RUNNING").await;
        drop(daemon);
        bench.open_gate().await;
        site.wait_for_state(&id, "FINISHED").await;
        let daemon = bench.gateway();
        assert_eq!(finish(&daemon.client(), &id).await.state, JobState::Succeeded);
        assert_eq!(site.endings(&id).await, ["SUCCEEDED"]);
    }
}

#[tokio::test]
#[ignore = "needs the test cluster and Spark"]
async fn slow_a_cancel_leaves_nothing_running() {
    let site = Site::shared();
    let bench = Bench::new(&site, &spark_settings());
    let daemon = bench.gateway();
    let gateway = daemon.client();
    for mode in [DeployMode::Cluster, DeployMode::Client] {
        let id = submit(&gateway, &python(GATED, mode, &["/never"])).await;
        site.wait_for_state(&id, "RUNNING").await;
        gateway.kill(&id).await.unwrap();
        assert_eq!(finish(&gateway, &id).await.state, JobState::Cancelled);
        let endings = site.endings(&id).await;
        assert!(endings.len() == 1 && endings[0] != "UNDEFINED", "{endings:?}");
    }
}

#[test]
#[ignore = "needs the test cluster and Spark"]
fn slow_a_jar_runs_from_the_command_line_and_its_exception_is_shown() {
    let site = Site::shared();
    let Bench { sandbox, root, .. } = Bench::new(&site, &spark_settings());
    let classpath = format!("{}/jars/*", required("HOWDAH_TEST_SPARK_HOME"));
    sandbox.build_jar("tests/product/spark/Count.java", &classpath);
    let run = |count| {
        let flags = "job spark --master yarn --num-executors 1 --class Count Count.jar";
        sandbox.run(&flags.split(' ').chain([count, root.as_str()]).collect::<Vec<_>>())
    };
    run("many").expect_code(1).expect_stderr("NumberFormatException: For input string: \"many\"");
    run("3").expect_code(0);
    assert!(sandbox.ok(&["fs", "ls", root.as_str()]).contains("_SUCCESS"));
}

#[test]
#[ignore = "needs the test cluster, Spark and its metastore"]
fn slow_hive_tables_are_written_and_read() {
    let site = Site::shared();
    let [url, metastore] = ["HOWDAH_TEST_HIVE_URL", "HOWDAH_TEST_SPARK_METASTORE"].map(required);
    let hive = format!("[hive]\nurl = {url:?}\nmetastore = {metastore:?}\n");
    let Bench { sandbox, root, .. } = Bench::new(&site, &(spark_settings() + &hive));
    let table = format!("t_{}", uuid::Uuid::new_v4().simple());
    let steps = format!(
        "name: p
steps:
  - {{name: base, engine: embedded, sql: SELECT 6 AS n}}
  - name: save
    spark:
      sql: CREATE TABLE {table} STORED AS ORC LOCATION '{root}' AS SELECT n * 7 AS n FROM base
  - {{name: read, engine: embedded, spark: {{sql: SELECT n FROM {table}}}}}"
    );
    sandbox.write("p.yaml", steps + &lines_of("read"));
    sandbox.ok(&["run", "p.yaml"]);
    assert_eq!(rows_of(&sandbox, "read_lines"), ["42\t"]);
}

#[tokio::test]
#[ignore = "needs the test cluster and Spark"]
async fn slow_what_a_script_submits_to_spark_is_listed_and_dies_with_it() {
    let site = Site::shared();
    let bench = Bench::new(&site, &spark_settings());
    let daemon = bench.gateway();
    let alice = daemon.client().acting_as("alice");
    let script = howdah_common::ShellJob {
        script: "spark-submit --master yarn --deploy-mode cluster job.py /never".into(),
        files: vec![inline("job.py", GATED)],
        ..Default::default()
    };
    let id = submit(&alice, &JobSpec::new("script", Work::Shell(script))).await;
    watch(&alice, &id, "its application", |job| !job.progress.applications.is_empty()).await;
    alice.kill(&id).await.unwrap();
    assert_eq!(finish(&alice, &id).await.state, JobState::Cancelled);
    assert_eq!(site.endings(&id).await, ["KILLED"]);
    assert_eq!(site.applications(&id).await[0]["user"], "alice");
}
