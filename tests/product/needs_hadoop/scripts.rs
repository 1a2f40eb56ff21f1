//! Shell steps that start cluster jobs, and programs that were written for Oozie.

use howdah_common::{JobSpec, JobState, ShellJob, Work};

use super::site::{Bench, Site, finish, inline, submit, watch};
use crate::harness::{repository, required};

fn script(text: &str) -> JobSpec {
    let files = vec![inline("wait.sh", "sleep 600"), inline("fail.sh", "exit 1")];
    JobSpec::new(
        "script",
        Work::Shell(ShellJob { script: text.into(), files, ..Default::default() }),
    )
}

fn streaming(bench: &Bench, mapper: &str, more: &str) -> String {
    let root = &bench.root;
    format!(
        "mapred streaming -Dmapreduce.job.ubertask.enable=true -Dmapreduce.job.maps=1 \
         -files {mapper} -input {root}/in -output {root}/out -mapper 'sh {mapper}' \
         -numReduceTasks 0 {more}"
    )
}

fn bench(site: &Site) -> Bench<'_> {
    let bench = Bench::new(site, "");
    let settings = format!("[hadoop]\nconf_dir = {:?}\ncommand = {:?}", site.conf, site.hadoop);
    bench.sandbox.write("home/howdah.toml", settings);
    bench
}

#[tokio::test]
#[ignore = "needs the test cluster"]
async fn what_a_script_starts_is_its_owners_and_is_killed_with_it_after_a_crash() {
    let site = Site::shared();
    let bench = bench(&site);
    let daemon = bench.gateway();
    let alice = daemon.client().acting_as("alice");
    bench.put(&alice, "in", "line\n").await;
    let id = submit(&alice, &script(&streaming(&bench, "wait.sh", ""))).await;
    watch(&alice, &id, "its application", |job| !job.progress.applications.is_empty()).await;
    drop(daemon);
    let daemon = bench.gateway();
    daemon.client().kill(&id).await.unwrap();
    assert_eq!(finish(&daemon.client(), &id).await.state, JobState::Cancelled);
    assert_eq!(site.endings(&id).await, ["KILLED"]);
    assert_eq!(site.applications(&id).await[0]["user"], "alice");
}

#[tokio::test]
#[ignore = "needs the test cluster"]
async fn slow_a_script_that_leaves_a_failing_job_behind_fails() {
    let site = Site::shared();
    let bench = bench(&site);
    let daemon = bench.gateway();
    let gateway = daemon.client();
    bench.put(&gateway, "in", "line\n").await;
    let id = submit(&gateway, &script(&streaming(&bench, "fail.sh", "-background"))).await;
    let error = finish(&gateway, &id).await.error.unwrap();
    assert!(error.message.contains("the script left application_"), "{error}");
}

#[test]
#[ignore = "needs the test cluster"]
fn java_that_was_written_for_oozie_runs_and_hands_on_values() {
    let site = Site::shared();
    let Bench { sandbox, .. } = bench(&site);
    let classpath = format!("{}/lib/*", required("HADOOP_HOME"));
    sandbox.build_jar("tests/product/needs_hadoop/OldJob.java", &classpath);
    sandbox.write(
        "p.yaml",
        "name: p
steps:
  - {name: probe, jar: {path: OldJob.jar, main_class: OldJob}}
  - {name: lines, upload: in.txt}
  - name: words
    mapreduce:
      input: lines
      mapper: OldJob$Words
      reducer: OldJob$Sum
      libjars: OldJob.jar
      columns: {word: string, n: int}
      properties:
        mapreduce.job.output.key.class: org.apache.hadoop.io.Text
        mapreduce.job.output.value.class: org.apache.hadoop.io.IntWritable
        mapreduce.job.ubertask.enable: true
  - name: say
    shell: printf %s \"$V\"
    env: {V: '{{ steps.probe.outputs.place }} {{ steps.words.counters.old.words }} {{ steps.words.first.n }}'}",
    );
    sandbox.write("in.txt", "a b a\n");
    sandbox.ok(&["run", "p.yaml"]);
    assert!(sandbox.ok(&["logs", "p", "say"]).contains("a=b: 北京\\ 3 2"));
}

#[test]
#[ignore = "needs the test cluster and Pig"]
fn slow_distcp_pig_and_classes_with_no_driver_run_as_steps() {
    let site = Site::shared();
    let Bench { sandbox, root, .. } = bench(&site);
    let pig = format!("pig={}", required("HOWDAH_TEST_PIG"));
    let example = repository("examples/hadoop-tools/pipeline.yaml").display().to_string();
    sandbox.ok(&["run", &example, "-p", &format!("backup={root}"), "-p", &pig]);
    assert!(sandbox.ok(&["fs", "ls", root.as_str()]).contains("words.txt"));
    for step in ["copy", "by_pig", "by_java"] {
        assert!(sandbox.ok(&["logs", "hadoop-tools", step]).contains("application_"));
    }
}
