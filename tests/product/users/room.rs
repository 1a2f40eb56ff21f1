//! A full disk, and files that cannot be cleared away.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
};

use super::ALL_BUT_ADMIN;
use crate::harness::{Sandbox, wait_for};

#[tokio::test]
async fn a_run_whose_folder_cannot_be_removed_is_kept_until_it_can() {
    let sandbox = Sandbox::with_settings("[scheduler]\nkeep_runs = '1s'\nkeep_files = '1s'");
    let daemon = sandbox.daemon(&["serve"]);
    let ann = daemon.token_of("ann", &ALL_BUT_ADMIN).await;
    let as_ann = |args: &[&str]| sandbox.run_as(&daemon, &ann, args).expect_code(0);
    sandbox.write("p.yaml", "name: p\nsteps: [{ name: a, sql: SELECT 1 AS n }]");
    as_ann(&["pipeline", "apply", "p.yaml"]);
    as_ann(&["pipeline", "trigger", "p", "--wait", "--at", "2024-01-01"]);
    let status = ["status", "p@2024-01-01", "--json"];
    let folder = format!("home/files{}", sandbox.json(&status)["folder"].as_str().unwrap());
    sandbox.write(&format!("{folder}/locked/file"), "");
    let locked = sandbox.path(&format!("{folder}/locked"));
    fs::set_permissions(&locked, Permissions::from_mode(0o500)).unwrap();

    as_ann(&["pipeline", "trigger", "p", "--wait", "--at", "2024-01-02"]);
    wait_for("a try", || daemon.process.output().contains("cannot remove a run's").then_some(()));
    assert_eq!(sandbox.json(&status)["state"], "succeeded");

    fs::set_permissions(&locked, Permissions::from_mode(0o700)).unwrap();
    wait_for("the run to go", || (sandbox.run(&status).code != Some(0)).then_some(()));
    assert!(!sandbox.path(&folder).exists());
}

mod needs_root {
    use std::{fs, path::PathBuf, process::Command};

    use crate::harness::{Output, Sandbox};

    struct SmallDisk(PathBuf);

    impl SmallDisk {
        fn at(folder: PathBuf) -> Self {
            fs::create_dir_all(&folder).unwrap();
            let options = ["-t", "tmpfs", "-o", "size=32m,mode=700", "howdah-test"];
            Output::of(Command::new("mount").args(options).arg(&folder)).expect_code(0);
            Self(folder)
        }
    }

    impl Drop for SmallDisk {
        fn drop(&mut self) {
            let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
        }
    }

    #[test]
    #[ignore = "needs root"]
    fn a_full_disk_is_named_and_work_goes_on_once_there_is_room() {
        let sandbox = Sandbox::new();
        let _disk = SmallDisk::at(sandbox.home());
        let _daemon = sandbox.daemon(&["serve"]);
        let steps = "[{ name: a, sql: SELECT 1 AS k }, \
                     { name: b, publish: { data: a, to: [{ kv: { name: r, key: k } }] } }]";
        sandbox.write("p.yaml", format!("name: p\nsteps: {steps}"));
        sandbox.write("q.yaml", "name: q\nsteps: [{ name: a, sql: SELECT 1 }]");
        sandbox.ok(&["pipeline", "apply", "p.yaml"]);
        sandbox.ok(&["pipeline", "trigger", "p", "--wait"]);

        let filler = sandbox.path("home/filler");
        fs::write(&filler, vec![0; 32 << 20]).unwrap_err();
        let commands: [&[&str]; 5] = [
            &["fs", "put", "p.yaml", "/p.yaml"],
            &["sql", "-e", "CREATE TABLE t AS SELECT 1 AS n"],
            &["token", "create", "ann"],
            &["pipeline", "apply", "q.yaml"],
            &["pipeline", "trigger", "p", "--wait"],
        ];
        for command in commands {
            let refused = sandbox.run(command);
            let is_named =
                [" is full", "No space left"].iter().any(|it| refused.stderr.contains(it));
            assert!(refused.code != Some(0) && is_named, "{command:?}: {refused:?}");
        }
        assert_eq!(sandbox.json(&["result", "get", "r", "1"])["k"], 1);

        fs::remove_file(filler).unwrap();
        for command in commands {
            sandbox.ok(command);
        }
    }
}
