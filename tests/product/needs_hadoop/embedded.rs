//! The embedded MapReduce engine on data in HDFS.

use howdah_common::{Attributes, EngineChoice, JobSpec, JobState, Kind, StreamingJob, Work};

use super::site::{Bench, OwnCluster, Site, eventually, finish, submit, wait_for_note};

fn embedded(job: StreamingJob) -> JobSpec {
    JobSpec { engine: EngineChoice::Embedded, ..JobSpec::new("embedded", Work::Streaming(job)) }
}

#[tokio::test]
#[ignore = "needs the test cluster"]
async fn the_embedded_engine_has_only_its_callers_rights() {
    let site = Site::shared();
    let bench = Bench::new(&site, "");
    let daemon = bench.gateway();
    let [alice, bob] = ["alice", "bob"].map(|user| daemon.client().acting_as(user));
    let mut job = bench
        .streaming(&alice, "cat; echo \"$mapreduce_job_user_name\t${map_input_file%%:*}\"")
        .await;
    job.properties.insert("mapreduce.job.reduces".into(), "2".into());
    let private = Attributes { permission: Some(0o600), ..Attributes::default() };
    alice.set_attributes(&bench.path("input"), private).await.unwrap();

    let refused = finish(&bob, &submit(&bob, &embedded(job.clone())).await).await;
    assert_eq!(refused.error.unwrap().kind, Kind::PermissionDenied);

    job.output = Some(bench.path("out"));
    let ended = finish(&alice, &submit(&alice, &embedded(job)).await).await;
    assert_eq!((ended.state, &*ended.engine), (JobState::Succeeded, "mapreduce"));
    assert_eq!(bench.lines(&alice, &bench.path("out")).await, ["alice\thdfs", "key\tvalue"]);
    let files = alice.list(&bench.path("out")).await.unwrap();
    let names: Vec<_> = files.iter().map(|file| (file.path.name(), &*file.owner)).collect();
    assert_eq!(names, ["_SUCCESS", "part-00000", "part-00001"].map(|name| (name, "alice")));
}

#[tokio::test]
#[ignore = "needs the test cluster"]
async fn slow_one_command_writes_the_same_files_on_either_engine() {
    let site = Site::shared();
    let bench = Bench::new(&site, "");
    let daemon = bench.gateway();
    let gateway = daemon.client();
    bench.put(&gateway, "in", "a\t9\nd\t1\r\na\t10\nd\t-2\n").await;
    bench.sandbox.write("map.sh", "sed \"s/$/\t$WORDS/\"");
    let flags = "-file map.sh -mapper map.sh -numReduceTasks 2 -lazyOutput \
        -partitioner org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner \
        -Dstream.num.map.output.key.fields=2 -Dmapred.text.key.partitioner.options=-k3";
    let mut outputs = Vec::new();
    for engine in ["embedded", "cluster"] {
        let input = bench.path("in");
        let output = bench.path(engine);
        let command =
            format!("job streaming -input {input} -output {output} --engine {engine} {flags}");
        bench
            .sandbox
            .ok(&Vec::from_iter(command.split_whitespace().chain(["-cmdenv", "WORDS=x y"])));
        let mut files = Vec::new();
        for file in gateway.list(&output).await.unwrap() {
            files.push((
                file.path.name().to_owned(),
                gateway.read_file(&file.path, 0, 4096).await.unwrap(),
            ));
        }
        outputs.push(files);
    }
    assert_eq!(outputs[0], outputs[1]);
    assert_eq!(outputs[0].len(), 2, "the empty part is not written");
}

#[tokio::test]
#[ignore = "needs the test cluster's jars"]
async fn slow_an_embedded_job_waits_for_the_name_node() {
    let cluster = OwnCluster::start(&[]).await;
    let bench = Bench::new(&cluster.site, "");
    let daemon = bench.gateway();
    let gateway = daemon.client();
    let [started, go] = ["started", "go"].map(|name| bench.sandbox.path(name));
    let script = format!("cat; touch {started:?}; until [ -e {go:?} ]; do sleep 0.1; done");
    let id = submit(&gateway, &embedded(bench.streaming(&gateway, &script).await)).await;
    eventually("the mapper", async || started.exists().then_some(())).await;

    cluster.run(&["kill", "namenode"]);
    bench.sandbox.write("go", "");
    wait_for_note(&gateway, &id, "NameNode").await;
    cluster.run(&["start", "namenode"]);
    let output = finish(&gateway, &id).await.result.data.unwrap().path;
    assert_eq!(bench.lines(&gateway, &output).await, ["key\tvalue"]);
}
