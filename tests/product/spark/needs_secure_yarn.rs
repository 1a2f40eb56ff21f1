//! Spark, and scripts that start cluster jobs, under Kerberos.

use howdah_common::{DeployMode, JobSpec, JobState, Kind, Role, ShellJob, Work};

use super::{needs_yarn::python, spark_settings};
use crate::{
    harness::{kerberos_table, required},
    needs_hadoop::site::{Bench, Site, finish, inline, submit},
};

const WRITE: &str = "import sys
from pyspark.sql import SparkSession
SparkSession.builder.getOrCreate().range(3).coalesce(1).write.parquet(sys.argv[1])
";

fn bench(site: &Site) -> Bench<'_> {
    Bench::new(site, &(spark_settings() + &kerberos_table(required("HOWDAH_TEST_KEYTAB").as_ref())))
}

#[tokio::test]
#[ignore = "needs a secured test cluster and Spark"]
async fn spark_writes_as_its_owner_in_both_modes() {
    let site = Site::shared();
    let bench = bench(&site);
    let daemon = bench.gateway();
    let plain = daemon.client_of("alice", &[Role::Read, Role::Write, Role::Jobs, Role::Exec]).await;
    // A driver on this machine would have the gateway's ticket at hand.
    let refusal = plain.submit("key", &python(WRITE, DeployMode::Client, &[]), None).await;
    assert_eq!(refusal.unwrap_err().kind, Kind::PermissionDenied);
    let admin = daemon.client_of("alice", &[Role::Admin]).await;
    for (mode, alice) in [(DeployMode::Cluster, plain), (DeployMode::Client, admin)] {
        let folder = bench.path(&mode.to_string());
        let id = submit(&alice, &python(WRITE, mode, &[folder.as_str()])).await;
        assert_eq!(finish(&alice, &id).await.state, JobState::Succeeded);
        let files = alice.list(&folder).await.unwrap();
        assert!(files.len() == 2 && files.iter().all(|file| file.owner == "alice"), "{files:?}");
    }
}

#[tokio::test]
#[ignore = "needs a secured test cluster and Spark"]
async fn a_script_has_its_owners_rights_and_not_the_gateways_ticket() {
    let site = Site::shared();
    let bench = bench(&site);
    let daemon = bench.gateway();
    let alice = daemon.client().acting_as("alice");
    let (root, examples) = (&bench.root, required("HOWDAH_TEST_EXAMPLES_JAR"));
    let script = format!(
        "if klist; then exit 1; fi
echo word | hadoop fs -put - {root}/in
hadoop jar {examples} wordcount -Dmapreduce.job.ubertask.enable=true {root}/in {root}/words
spark-submit --master yarn --deploy-mode cluster job.py {root}/spark
HADOOP_PROXY_USER=bob hadoop fs -mkdir {root}/not-of-bob"
    );
    let script = ShellJob { script, files: vec![inline("job.py", WRITE)], ..Default::default() };
    let id = submit(&alice, &JobSpec::new("script", Work::Shell(script))).await;
    let job = finish(&alice, &id).await;
    assert_eq!((job.state, job.progress.applications.len()), (JobState::Succeeded, 2));
    let made = alice.list(root).await.unwrap();
    assert!(made.len() == 4 && made.iter().all(|file| file.owner == "alice"), "{made:?}");
}
