//! The gate and the trash, as commands, steps and statements meet them, on each store and engine.

use std::fs;

use crate::harness::{Output, Sandbox, required, wait_for};

/// A home, and a folder of the test's own in its store.
pub struct Ground<'a> {
    pub sandbox: &'a Sandbox,
    pub folder: &'a str,
}

impl Ground<'_> {
    /// In the arguments, `@` stands for the folder.
    fn run(&self, args: &[&str]) -> Output {
        let args: Vec<_> = args.iter().map(|arg| arg.replace('@', self.folder)).collect();
        self.sandbox.run(&args.iter().map(String::as_str).collect::<Vec<_>>())
    }

    #[track_caller]
    fn ok(&self, args: &[&str]) -> String {
        self.run(args).expect_code(0).stdout
    }

    #[track_caller]
    fn put(&self, path: &str, text: &str) {
        self.sandbox.write("local", text);
        self.ok(&["fs", "mkdir", "-p", path.rsplit_once('/').unwrap().0]);
        self.ok(&["fs", "put", "-f", "local", path]);
    }

    #[track_caller]
    fn sql(&self, script: &str) -> String {
        self.ok(&["sql", "-S", "-e", script])
    }

    fn run_steps(&self, steps: &str) -> Output {
        self.sandbox
            .write("p.yaml", format!("name: p\nsteps: [{}]", steps.replace('@', self.folder)));
        self.run(&["run", "p.yaml"])
    }

    /// The lines of the files that the caller's trash holds from a path with this beginning.
    fn trashed(&self, path: &str) -> Vec<String> {
        let pattern = format!(".Trash/*{path}*");
        let listing = self.run(&["fs", "ls", "-R", &pattern]).stdout;
        let files = listing.lines().filter(|line| line.starts_with('-'));
        let texts = files.map(|line| self.ok(&["fs", "cat", line.rsplit(' ').next().unwrap()]));
        let mut lines: Vec<_> = texts.collect::<String>().lines().map(String::from).collect();
        lines.sort();
        lines
    }

    fn check_files(&self) {
        for text in ["1\n", "2\n"] {
            self.put("@/a/file", text);
        }
        self.run(&["fs", "rm", "-r", "@/a"]).expect_code(0).expect_stderr(".Trash/Current");
        self.put("@/b/file", "3\n");
        self.ok(&["fs", "rm", "-r", "-skipTrash", "@/b"]);
        assert_eq!(self.trashed("@/"), ["1", "2"]);

        self.put("@/out/file", "4\n");
        self.put("@/gone/file", "5\n");
        self.run_steps(
            "{name: a, sql: SELECT 1, output: '@/out'}, {name: b, fs: {delete: '@/gone'}}",
        )
        .expect_code(0);
        assert_eq!([self.trashed("@/out"), self.trashed("@/gone")], [["4"], ["5"]]);

        let publish = "{name: a, sql: SELECT 7 AS k}, \
                       {name: b, publish: {data: a, to: [{file: {name: f, path: '@/pub/f.csv'}}]}}";
        self.run_steps(publish).expect_code(0);
        let home = format!("/user/{}", howdah_common::os_user());
        for (path, cause) in [
            ("/", "the root"),
            (&home, "a home folder"),
            ("@/pub", "kept versions of the result `f`"),
            ("@/pub/.howdah/f.csv", "kept versions of the result `f`"),
        ] {
            let directory = format!("INSERT OVERWRITE DIRECTORY '{path}' SELECT 1");
            for refused in [
                self.run(&["fs", "rm", "-r", "-f", "-skipTrash", path]),
                self.run(&["fs", "mv", path, "@/elsewhere"]),
                self.run(&["sql", "-e", &directory]),
                self.run_steps(&format!("{{name: a, fs: {{delete: '{path}'}}}}")),
                self.run_steps(&format!("{{name: a, sql: SELECT 1, output: '{path}'}}")),
            ] {
                assert_ne!(refused.code, Some(0), "{path}");
                assert!(!path.starts_with('@') || refused.stderr.contains(cause), "{refused:?}");
            }
            self.run(&["fs", "rm", "-r", path]).expect_stderr(cause);
        }
        for output in ["@/pub/f.csv", &format!("{home}/.Trash")] {
            self.run_steps(&format!("{{name: a, sql: SELECT 1, output: '{output}'}}"))
                .expect_code(1);
        }
        let load =
            "CREATE TABLE l (s STRING) LOCATION '@/l'; LOAD DATA INPATH '@/pub/f.csv' INTO TABLE l";
        self.run(&["sql", "-e", load]).expect_code(1).expect_stderr("the published file");
        assert_eq!(
            self.ok(&["fs", "cat", "@/pub/f.csv", "@/pub/.howdah/f.csv/v1"]),
            "k\n7\nk\n7\n"
        );
    }

    pub fn check_that_statements_fill_the_trash(&self) {
        self.put("@/t/d=a/rows", "1\n");
        self.put("@/t/d=b/rows", "2\n");
        self.put("@/t/d=c/rows", "3\n");
        self.put("@/t/d=d/rows", "4\n");
        self.put("@/purged/rows", "5\n");
        self.put("@/dir/rows", "6\n");
        self.sql(
            "CREATE TABLE t (n INT) PARTITIONED BY (d STRING) LOCATION '@/t'; MSCK REPAIR TABLE t;
             INSERT OVERWRITE TABLE t PARTITION (d='a') SELECT 9;
             TRUNCATE TABLE t PARTITION (d='b'); ALTER TABLE t DROP PARTITION (d='c')",
        );
        assert_eq!(self.trashed("@/t"), ["1", "2", "3"]);
        assert_eq!(self.sql("SELECT n FROM t WHERE d IN ('a', 'b', 'c')"), "9\n");
        self.sql(
            "DROP TABLE t; CREATE TABLE purged (n INT) LOCATION '@/purged'; DROP TABLE purged PURGE;
             SET hivevar:place=@/dir; INSERT OVERWRITE DIRECTORY '${hivevar:place}' SELECT 8",
        );
        assert_eq!(self.trashed("@/"), ["1", "2", "3", "4", "6", "9"]);
        assert_eq!(self.ok(&["fs", "cat", "@/dir/*"]), "8\n");
    }

    pub fn check_that_statements_spare_what_is_not_theirs(&self) {
        self.put("@/outer/inner/rows", "1\n");
        self.sql(
            "CREATE EXTERNAL TABLE kept (n INT) LOCATION '@/outer/inner';
             CREATE TABLE above (n INT) LOCATION '@/outer';
             CREATE TABLE twin (n INT) LOCATION '@/outer/inner';
             CREATE EXTERNAL TABLE served (k INT) PARTITIONED BY (d STRING) LOCATION '@/served'",
        );
        let publish = "{name: a, sql: SELECT 7 AS k}, {name: b, publish: {data: a, to: \
                       [{hive: {name: served, table: served, partition: {d: x}}}]}}";
        self.run_steps(publish).expect_code(0);
        for (statement, cause) in [
            ("DROP TABLE twin", "files of the table"),
            ("TRUNCATE TABLE twin", "files of the table"),
            ("DROP TABLE above", "files of the table"),
            ("INSERT OVERWRITE TABLE above SELECT 2", "files of the table"),
            ("INSERT OVERWRITE TABLE served PARTITION (d='x') SELECT 2", "kept versions"),
            ("INSERT INTO served PARTITION (d) SELECT 2, 'x'", "kept versions"),
            ("SET hivevar:v=OVERWRITE; INSERT ${v} DIRECTORY '@/served' SELECT 2", ""),
            ("LOAD DATA INPATH '@/served/_howdah/*/v1' INTO TABLE above", ""),
        ] {
            self.run(&["sql", "-e", statement]).expect_code(1).expect_stderr(cause);
        }
        assert_eq!(
            [self.sql("SELECT n FROM kept"), self.sql("SELECT k FROM served")],
            ["1\n", "7\n"]
        );
    }
}

fn on_local_store(check: impl Fn(&Ground)) {
    check(&Ground { sandbox: &Sandbox::new(), folder: "/data" });
}

#[test]
fn files_go_to_the_trash_unless_they_must_stay() {
    on_local_store(|ground| {
        ground.check_files();
        ground.ok(&["fs", "expunge"]);
        assert_eq!(ground.trashed("@/").len(), 4);
        ground.ok(&["fs", "expunge", "-immediate"]);
        assert_eq!(ground.trashed("@/"), [""; 0]);
    });
}

#[test]
fn statements_fill_the_trash() {
    on_local_store(|ground| ground.check_that_statements_fill_the_trash());
}

#[test]
fn statements_spare_what_is_not_theirs() {
    on_local_store(|ground| ground.check_that_statements_spare_what_is_not_theirs());
}

#[test]
fn a_redone_fs_step_repeats_no_change() {
    on_local_store(|ground| {
        ground.put("@/live/rows", "old\n");
        ground.put("@/new/rows", "new\n");
        let changes = "[{delete: '@/live'}, {move: {from: '@/new', to: '@/live'}}, \
                       {copy: {from: '@/late', to: '@/copy'}}]";
        ground.run_steps(&format!("{{name: swap, fs: {changes}}}")).expect_code(1);
        ground.run(&["redo", "p"]).expect_code(1);
        ground.put("@/late", "");
        ground.ok(&["redo", "p"]);
        assert_eq!(ground.ok(&["fs", "cat", "@/live/rows", "@/copy"]), "new\n");
        // Its source is gone, so a second round could only delete what the first had moved.
        ground.run(&["redo", "p", "--all-steps"]);
        assert_eq!(ground.ok(&["fs", "cat", "@/live/rows"]), "new\n");
    });
}

#[test]
fn an_fs_step_that_starts_afresh_repeats_only_what_has_a_new_source() {
    on_local_store(|ground| {
        for (path, text) in [("@/inbox/rows", "mail\n"), ("@/land/rows", "cargo\n")] {
            ground.put(path, text);
        }
        let steps = "{name: a, sql: 'SELECT 1', output: '@/stage'}, {name: b, fs: [\
            {copy: {from: '@/stage', to: '@/live'}}, \
            {delete: '@/archive'}, {move: {from: '@/inbox', to: '@/archive'}}, {mkdir: '@/inbox'}, \
            {delete: '@/backup'}, {copy: {from: '@/land', to: '@/backup'}}, {delete: '@/land'}]}";
        ground.run_steps(steps).expect_code(0);
        ground.put("@/stage/more", "");
        ground.ok(&["redo", "p", "--from-step", "b"]);
        ground.ok(&["fs", "test", "-e", "@/live/more"]);
        ground.ok(&["redo", "p", "--all-steps"]);
        assert_eq!(ground.ok(&["fs", "cat", "@/archive/*", "@/backup/*"]), "mail\ncargo\n");

        ground.put("@/inbox/rows", "later\n");
        ground.ok(&["redo", "p", "--all-steps"]);
        assert_eq!(ground.ok(&["fs", "cat", "@/archive/*", "@/backup/*"]), "later\ncargo\n");
    });
}

#[test]
fn outputs_that_would_replace_each_other_are_refused() {
    on_local_store(|ground| {
        for (steps, cause) in [
            (
                "{name: a, sql: SELECT 1, for_each: [ab, ac], output: '/o/{{ item[0] }}'}",
                "two items",
            ),
            (
                "{name: a, sql: SELECT 1, for_each: [a/b, a-b, a], output: '/o/{{ item }}'}",
                "two items",
            ),
            (
                "{name: a, sql: SELECT 1, output: /o}, {name: b, needs: [], sql: SELECT 1, output: /o/b}",
                "at once",
            ),
            (
                "{name: a, sql: SELECT 1 k, output: /o}, {name: b, publish: {data: a, to: [{file: {name: f, path: /o/f.csv}}]}}",
                "is published in /o",
            ),
        ] {
            assert_ne!(ground.run_steps(steps).expect_stderr(cause).code, Some(0));
        }
        ground.run(&["fs", "test", "-e", "/o"]).expect_code(1);
    });
}

#[test]
fn a_kill_during_overwrites_leaves_one_whole_version() {
    let sandbox = Sandbox::new();
    let fill = |n: u32| {
        format!(
            "INSERT OVERWRITE TABLE t PARTITION (d) SELECT {n}, d FROM (SELECT explode(split('a b c d e f', ' ')) AS d) x;"
        )
    };
    sandbox.sql(&format!(
        "CREATE TABLE t (n INT) PARTITIONED BY (d STRING) LOCATION '/t'; {}",
        fill(0)
    ));
    let journals = sandbox.home().join("gateway/gate/journals");
    for _ in 0..3 {
        let writer = sandbox.spawn(&["sql", "-e", &(1..500).map(fill).collect::<String>()]);
        let is_changing = || fs::read_dir(&journals).unwrap().next().is_some();
        wait_for("a change", || (0..2000).any(|_| is_changing()).then_some(()));
        drop(writer);
        assert_eq!(sandbox.sql("SELECT count(*), count(DISTINCT n) FROM t"), "6\t1\n");
        assert_eq!(sandbox.ok(&["fs", "cat", "/t/*/*"]).lines().count(), 6);
    }
}

#[test]
fn a_shell_steps_howdah_reaches_the_runs_store_as_its_owner() {
    let sandbox = Sandbox::new();
    let step = "echo hi > f && howdah fs put f /handed && echo $HOWDAH_TOKEN > t && howdah fs put t /token";
    sandbox.write("p.yaml", format!("name: p\nsteps: [{{name: a, shell: '{step}'}}]"));
    sandbox.ok(&["run", "p.yaml"]);
    assert_eq!(sandbox.ok(&["fs", "cat", "/handed"]), "hi\n");

    let daemon = sandbox.daemon(&["serve"]);
    sandbox.ok(&["fs", "rm", "/handed", "/token"]);
    sandbox.ok(&["run", "p.yaml"]);
    let token = sandbox.ok(&["fs", "cat", "/token"]);
    assert_ne!(token.trim(), daemon.token);
    let mut late = sandbox.command(&["fs", "ls", "/", "--gateway", daemon.thrift()]);
    late.env("HOWDAH_TOKEN", token.trim());
    wait_for("the token to lapse", || Output::of(&mut late).stderr.find("a job which has ended"));
}

mod needs_hadoop {
    use super::*;

    #[test]
    #[ignore = "needs HDFS"]
    fn hdfs_has_the_same_gate_and_trash() {
        let conf = required("HOWDAH_TEST_HADOOP_CONF");
        let sandbox = Sandbox::with_settings(&format!("[hadoop]\nconf_dir = {conf:?}"));
        let folder = |kind| format!("/tmp/{}-{kind}", uuid::Uuid::new_v4().simple());
        Ground { sandbox: &sandbox, folder: &folder("files") }.check_files();
        Ground { sandbox: &sandbox, folder: &folder("sql") }.check_that_statements_fill_the_trash();
    }
}
