//! The folder in which each user's jobs keep their files.

use howdah_common::{JobState, Kind, StreamingJob, Work};

use super::{ALL_BUT_ADMIN, outcome, path, sql, submit};
use crate::{
    harness::{Sandbox, wait_for},
    needs_hadoop::site::{inline, pairs},
};

#[tokio::test]
async fn a_job_stays_in_the_spare_folder_when_the_usual_one_comes_free() {
    let sandbox = Sandbox::new();
    sandbox.write("home/files/in", "line\n");
    let first = sandbox.daemon(&["gateway"]);
    let token = first.token_of("ann", &ALL_BUT_ADMIN).await;
    sandbox.ok(&["fs", "mkdir", "-p", "/tmp/howdah-ann"]);
    sandbox.ok(&["fs", "chown", "bob", "/tmp/howdah-ann"]);
    let mapping = StreamingJob {
        inputs: vec!["/in".into()],
        mapper: Some("sh map.sh".into()),
        files: vec![inline("map.sh", format!("{}; cat", sandbox.pause()))],
        properties: pairs(&[("mapreduce.job.maps", "1")]),
        ..Default::default()
    };
    let ann = first.client().with_token(&token);
    let id = submit(&ann, Work::Streaming(mapping)).await.unwrap().id;
    let free_the_name_and_crash = || {
        sandbox.ok(&["fs", "chown", "ann", "/tmp/howdah-ann"]);
        drop(first);
    };
    sandbox.at_pause(free_the_name_and_crash, || ());

    let daemon = sandbox.daemon(&["gateway"]);
    let ann = daemon.client().with_token(&token);
    sandbox.at_pause(|| (), || sandbox.ok(&["job", "wait", &id]));
    let job = ann.wait_until_finished(&id).await.unwrap();
    assert_eq!((job.state, job.result.rows), (JobState::Succeeded, Some(1)));
    assert_eq!(job.result.data.unwrap().path, path(&format!("/user/ann/howdah/tmp/results/{id}")));
    let scratch = sandbox.path(&format!("home/files/user/ann/howdah/tmp/jobs/{id}"));
    wait_for("its scratch folder to go", || (!scratch.exists()).then_some(()));

    let next = outcome(&ann, sql("SELECT 1")).await.unwrap().result.data.unwrap().path;
    assert!(next.below(&path("/tmp/howdah-ann")).is_some(), "{next}");
}

mod needs_hadoop {
    use howdah_common::Attributes;

    use super::*;
    use crate::needs_hadoop::site::{Bench, Site};

    fn new_user() -> String {
        format!("u{}", uuid::Uuid::new_v4().simple())
    }

    #[tokio::test]
    #[ignore = "needs the test cluster"]
    async fn taking_anothers_name_in_tmp_neither_stops_their_jobs_nor_shows_them() {
        let site = Site::shared();
        let bench = Bench::new(&site, "");
        let daemon = bench.gateway();
        let name = new_user();
        let ann = daemon.client_of(&name, &ALL_BUT_ADMIN).await;
        let bob = daemon.client_of("bob", &ALL_BUT_ADMIN).await;
        let taken = path(&format!("/tmp/howdah-{name}"));
        let home = path(&format!("/user/{name}"));
        for folder in [&taken, &home] {
            bob.make_folders(folder).await.unwrap();
            let open = Attributes { permission: Some(0o777), ..Default::default() };
            bob.set_attributes(folder, open).await.unwrap();
        }
        let homeless = outcome(&ann, sql("SELECT 1")).await.unwrap_err();
        assert!(homeless.message.contains("belongs to `bob`"), "{homeless}");
        assert!(homeless.hint.unwrap().contains(&format!("/user/{name}")));

        let given = Attributes { owner: Some(name.clone()), ..Default::default() };
        daemon.client().set_attributes(&home, given).await.unwrap();
        let result = outcome(&ann, sql("SELECT 1")).await.unwrap().result.data.unwrap();
        assert_eq!(ann.fetch_rows(&result, 0, 9).await.unwrap().rows, [[Some("1".to_owned())]]);
        assert_eq!(bob.list(&result.path).await.unwrap_err().kind, Kind::PermissionDenied);
        assert_eq!(bob.list(&taken).await.unwrap(), []);
    }

    #[tokio::test]
    #[ignore = "needs the test cluster"]
    async fn a_large_file_of_a_users_first_job_does_not_open_their_folder() {
        let site = Site::shared();
        let bench = Bench::new(&site, "");
        let daemon = bench.gateway();
        let name = new_user();
        let token = daemon.token_of(&name, &ALL_BUT_ADMIN).await;
        bench.put(&daemon.client().with_token(&token), "in", "line\n").await;
        bench.sandbox.write("large", vec![b'x'; 1 << 20]);
        let command = format!(
            "job streaming --engine embedded -files large -input {} -output {} -mapper cat",
            bench.path("in"),
            bench.path("out")
        );
        let command: Vec<_> = command.split(' ').collect();
        bench.sandbox.run_as(&daemon, &token, &command).expect_code(0);

        let files = path(&format!("/tmp/howdah-{name}/files"));
        assert_eq!(daemon.client().list(&files).await.unwrap().len(), 1);
        let bob = daemon.client_of("bob", &ALL_BUT_ADMIN).await;
        assert_eq!(bob.list(&files).await.unwrap_err().kind, Kind::PermissionDenied);
    }
}
