//! The moments around a job's commit, which a test of the whole product cannot stop at.

use std::{fs, path::PathBuf, sync::Arc};

use howdah_common::{Caller, JobResult, Kind, Progress, Result, StreamingJob, Work};
use howdah_engine::{Engine, Job};
use howdah_store::LocalStore;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use crate::{engine::MapReduceEngine, settings::MapReduceSettings};

struct Bench {
    folder: TempDir,
    engine: MapReduceEngine,
    job: Job,
}

impl Bench {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name);
        let store = Arc::new(LocalStore::open(path("files"), &Default::default()).unwrap());
        fs::write(path("files/in"), "b\t2\na\t1\n").unwrap();
        fs::create_dir(path("job")).unwrap();
        let work = StreamingJob {
            inputs: vec!["/in".into()],
            mapper: Some("cat".into()),
            ..Default::default()
        };
        let job = Job {
            id: "job".into(),
            name: "job".into(),
            caller: Caller::admin("root"),
            work: Work::Streaming(work),
            output: "/out".parse().unwrap(),
            scratch: "/scratch".parse().unwrap(),
            dir: path("job"),
            account: None,
            sandbox: None,
            log_path: path("log"),
            resumed: false,
            stop: CancellationToken::new(),
            progress: tokio::sync::watch::Sender::new(Progress::default()),
            gate: howdah_store::Gate::open(store.clone(), folder.path(), Default::default())
                .unwrap(),
            sign_in: Default::default(),
            store,
        };
        Self {
            engine: MapReduceEngine::start(&MapReduceSettings::default(), None).unwrap(),
            folder,
            job,
        }
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    async fn run(&self) -> Result<JobResult> {
        self.engine.run(&self.job).await
    }
}

#[tokio::test]
async fn a_crash_on_either_side_of_the_last_rename_rolls_forward_even_past_a_kill() {
    let bench = Bench::new();
    let first = bench.run().await.unwrap();
    fs::remove_file(bench.path("files/in")).unwrap();
    bench.job.stop.cancel();
    assert_eq!(bench.run().await.unwrap(), first);

    fs::rename(bench.path("files/out"), bench.path("files/scratch/output")).unwrap();
    assert_eq!(bench.run().await.unwrap(), first);
    assert_eq!(fs::read_to_string(bench.path("files/out/part-00000")).unwrap(), "a\t1\nb\t2\n");
}

#[tokio::test]
async fn a_committed_part_that_has_gone_is_made_again() {
    let bench = Bench::new();
    bench.run().await.unwrap();
    fs::remove_file(bench.path("job/commit.json")).unwrap();
    fs::remove_dir_all(bench.path("files/out")).unwrap();
    assert_eq!(bench.run().await.unwrap().rows, Some(2));
    assert_eq!(fs::read_to_string(bench.path("files/out/part-00000")).unwrap(), "a\t1\nb\t2\n");
    assert!(fs::read_to_string(bench.path("log")).unwrap().contains("2 were done before"));
}

#[tokio::test]
async fn a_job_killed_before_it_starts_writes_nothing() {
    let bench = Bench::new();
    bench.job.stop.cancel();
    assert_eq!(bench.run().await.unwrap_err().kind, Kind::Cancelled);
    assert!(!bench.path("files/out").exists());
}

#[tokio::test]
async fn a_newer_plan_is_refused_untouched() {
    let bench = Bench::new();
    let plan = r#"{"version": 2}"#;
    fs::write(bench.path("job/plan.json"), plan).unwrap();
    assert_eq!(bench.run().await.unwrap_err().kind, Kind::Unsupported);
    assert_eq!(fs::read_to_string(bench.path("job/plan.json")).unwrap(), plan);
}
