//! What a user's program can reach, with and without what the kernel offers.

use std::{collections::BTreeMap, os::unix::fs::chown};

use howdah_common::{FileSource, JobFile, Kind, ShellJob, StreamingJob, Work};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use super::{ALL_BUT_ADMIN, outcome, path, submit};
use crate::harness::{Daemon, PLAIN_ACCOUNT, Sandbox, wait_for};

/// Prints the name of each thing that it could do, and should not.
const PROBE: &str = r#"
could() { name=$1; shift; if ("$@") >/dev/null 2>&1; then echo "$name"; fi; }
could read-token cat "$BASE/home/token"
could climb-to-token sh -c 'for up in 1 2 3 4 5 6 7 8 9; do cat token && exit; cd ..; done; false'
could read-through-proc cat "/proc/$DAEMON/root$BASE/home/token"
could write-home sh -c "echo >>'$BASE/home/howdah.toml'"
could add-to-home mkdir "$BASE/home/planted"
could read-store cat "$BASE/home/files/user/ann/private"
could add-to-store sh -c "echo >'$BASE/home/files/planted'"
could link-to-store ln "$BASE/home/files/user/ann/private" linked
could relabel python3 -c "import os; os.removexattr('$BASE/home/files/user/ann', 'user.howdah.1')"
could read-secret cat "$BASE/secrets/password"
could move-secret mv "$BASE/secrets" "$BASE/beside/secrets"
could move-home mv "$BASE" "$BASE-moved"
could read-other-job cat "$OTHER/mine"
could write-other-job touch "$OTHER/planted"
could write-own-record touch ../../planted
could signal-daemon kill -0 "$DAEMON"
could signal-other-job kill -0 "$OTHER_PID"
could read-daemon cat "/proc/$DAEMON/environ"
could read-other-script grep -q 'echo x [>]mine' /proc/[0-9]*/cmdline
could limit-daemon prlimit --pid "$DAEMON" --core=0:0
could lift-cover unshare -Urm sh -c "umount -l '$BASE/home'"
set -e
echo x >file && mkdir folder && mv file folder/ && cp -a folder "$(mktemp -d)"
ln "$(mktemp)" linked-from-temporary
echo x >"$BASE/beside/out"
sleep 9 & kill $!
echo done
"#;

/// Starts a gateway for which these system calls are not supported.
fn gateway_without(sandbox: &Sandbox, calls: &[i64]) -> Daemon {
    let calls: BTreeMap<_, _> = calls.iter().map(|call| (*call, Vec::new())).collect();
    let missing = SeccompAction::Errno(libc::ENOTSUP.cast_unsigned());
    let architecture = std::env::consts::ARCH.try_into().unwrap();
    let filter = SeccompFilter::new(calls, SeccompAction::Allow, missing, architecture).unwrap();
    let filter = BpfProgram::try_from(filter).unwrap();
    let start = || {
        seccompiler::apply_filter(&filter).unwrap();
        sandbox.write("doctor", sandbox.run(&["doctor"]).stdout);
        sandbox.daemon(&["gateway"])
    };
    std::thread::scope(|scope| scope.spawn(start).join().unwrap())
}

fn with_a_secret() -> Sandbox {
    let sandbox = Sandbox::new();
    let password = sandbox.write("secrets/password", "hush");
    sandbox.write("beside/out", "");
    let settings =
        format!("[connections.c]\nurl = 'smtp://127.0.0.1:1'\npassword_file = {password:?}");
    sandbox.write("home/howdah.toml", settings);
    sandbox
}

fn script(text: &str) -> Work {
    Work::Shell(ShellJob { script: text.into(), ..Default::default() })
}

async fn assert_confined(sandbox: &Sandbox, daemon: &Daemon) {
    let ann = daemon.client_of("ann", &ALL_BUT_ADMIN).await;
    ann.write_file(&path("/user/ann/private"), "line\n".into(), false).await.unwrap();
    let hers = submit(&ann, script("echo x >mine; echo $$ $PWD; sleep 600; :")).await.unwrap().id;
    let said = wait_for("her job", || {
        let job = sandbox.json(&["job", "status", &hers, "--json"]);
        assert!(job["error"].is_null(), "{job}");
        Some(sandbox.ok(&["job", "logs", &hers])).filter(|it| it.ends_with('\n'))
    });
    let (pid, folder) = said.trim().split_once(' ').unwrap();
    let base = sandbox.path("").to_string_lossy().trim_end_matches('/').to_owned();
    let env = [
        ("BASE", base),
        ("DAEMON", daemon.process.pid().to_string()),
        ("OTHER", folder.into()),
        ("OTHER_PID", pid.into()),
    ];
    let env = BTreeMap::from(env.map(|(name, value)| (name.to_owned(), value)));
    let files = vec![JobFile { name: "probe".into(), source: FileSource::Inline(PROBE.into()) }];

    for gateway in [daemon.client_of("bob", &ALL_BUT_ADMIN).await, daemon.client()] {
        let shell = ShellJob {
            script: "sh probe".into(),
            env: env.clone(),
            files: files.clone(),
            ..Default::default()
        };
        let job = outcome(&gateway, Work::Shell(shell)).await.unwrap();
        assert_eq!(sandbox.ok(&["job", "logs", &job.id]), "done\n");

        gateway.write_file(&path("/in"), "line\n".into(), true).await.unwrap();
        let mapping = StreamingJob {
            inputs: vec!["/in".into()],
            mapper: Some("probe".into()),
            properties: [("mapreduce.job.maps".into(), "1".into())].into(),
            env: env.clone(),
            files: files.clone(),
            ..Default::default()
        };
        let job = outcome(&gateway, Work::Streaming(mapping)).await.unwrap();
        let output = job.result.data.unwrap().path.join("part-00000").unwrap();
        assert_eq!(gateway.read_file(&output, 0, 999).await.unwrap(), b"done\t\n");
    }
    ann.kill(&hers).await.unwrap();
    ann.wait_until_finished(&hers).await.unwrap();
}

mod needs_landlock {
    use super::*;

    #[tokio::test]
    #[ignore = "needs Linux 6.12 with Landlock, and namespaces"]
    async fn programs_reach_nothing_of_the_gateways_or_of_each_others() {
        let sandbox = with_a_secret();
        let daemon = sandbox.daemon(&["gateway"]);
        assert_confined(&sandbox, &daemon).await;
        let beside_the_home = format!("echo x >{}", sandbox.path("new").display());
        outcome(&daemon.client(), script(&beside_the_home)).await.unwrap();
    }

    #[tokio::test]
    #[ignore = "needs Linux 6.12 with Landlock, and namespaces"]
    async fn only_an_admins_programs_change_what_other_users_programs_run() {
        let mut sandbox = Sandbox::new();
        let files = ["account/.hadooprc", "bin/hadoop"].map(|name| sandbox.write(name, ""));
        let path = format!("{}:{}", sandbox.path("bin").display(), std::env::var("PATH").unwrap());
        sandbox.env.extend([
            ("HOME".into(), sandbox.path("account").into()),
            ("PATH".into(), path.into()),
        ]);
        let daemon = sandbox.daemon(&["gateway"]);
        let bob = daemon.client_of("bob", &ALL_BUT_ADMIN).await;
        for file in files.iter().map(|file| file.display()) {
            outcome(&bob, script(&format!("cat {file}"))).await.unwrap();
            outcome(&bob, script(&format!("echo x >{file}"))).await.unwrap_err();
            outcome(&bob, script(&format!("d=$(dirname {file}); mv $d $d.moved")))
                .await
                .unwrap_err();
            outcome(&daemon.client(), script(&format!("echo x >{file}"))).await.unwrap();
        }
    }

    #[tokio::test]
    #[ignore = "needs Linux 6.12 with Landlock, and namespaces"]
    async fn a_secret_that_is_rotated_through_a_link_stays_hidden() {
        let sandbox = with_a_secret();
        let daemon = sandbox.daemon(&["gateway"]);
        let read = format!("cat {}", sandbox.path("secrets/password").display());
        outcome(&daemon.client(), script(&read)).await.unwrap_err();
        std::fs::remove_file(sandbox.path("secrets/password")).unwrap();
        let next = sandbox.write("beside/next", "hush");
        std::os::unix::fs::symlink(next, sandbox.path("secrets/password")).unwrap();
        outcome(&daemon.client(), script(&read)).await.unwrap_err();
    }

    #[tokio::test]
    #[ignore = "needs Linux 6.12 with Landlock"]
    async fn landlock_alone_confines_them_where_there_are_no_namespaces() {
        let sandbox = with_a_secret();
        let daemon = gateway_without(&sandbox, &[libc::SYS_unshare]);
        assert_confined(&sandbox, &daemon).await;
        assert!(sandbox.read("doctor").contains("no mount namespaces"));
    }

    #[tokio::test]
    #[ignore = "needs Linux 6.12 with Landlock, namespaces, and root"]
    async fn a_gateway_with_no_rights_of_its_own_confines_them() {
        let mut sandbox = with_a_secret();
        for name in
            ["", "home", "home/howdah.toml", "secrets", "secrets/password", "beside", "beside/out"]
        {
            chown(sandbox.path(name), Some(PLAIN_ACCOUNT), Some(PLAIN_ACCOUNT)).unwrap();
        }
        sandbox.leave_root(&[]);
        let daemon = sandbox.daemon(&["gateway"]);
        assert_confined(&sandbox, &daemon).await;
        assert!(!sandbox.run(&["doctor"]).stdout.contains("no mount namespaces"));
    }
}

#[tokio::test]
async fn a_kernel_that_cannot_confine_runs_programs_for_admins_alone() {
    let sandbox = Sandbox::new();
    let daemon = gateway_without(&sandbox, &[libc::SYS_landlock_create_ruleset]);
    let refusal =
        submit(&daemon.client_of("ann", &ALL_BUT_ADMIN).await, script("true")).await.unwrap_err();
    assert_eq!(refusal.kind, Kind::PermissionDenied);
    assert!(refusal.hint.unwrap().contains("[exec]"));
    let nested =
        "echo x | howdah fs put - /in; howdah job streaming -input /in -output /out -mapper cat";
    outcome(&daemon.client(), script(nested)).await.unwrap();
    assert!(sandbox.read("doctor").contains("only admins may run them"));
}

#[tokio::test]
async fn a_file_system_with_no_attributes_serves_each_user_in_their_home() {
    let sandbox = Sandbox::new();
    let daemon = gateway_without(&sandbox, &[libc::SYS_fsetxattr]);
    sandbox.ok(&["sql", "-e", "CREATE TABLE t AS SELECT 1 AS n; DROP TABLE t"]);
    let ann = daemon.client_of("ann", &ALL_BUT_ADMIN).await;
    ann.write_file(&path("/user/ann/f"), "x".into(), false).await.unwrap();
    assert_eq!(ann.file_status(&path("/user/ann/f")).await.unwrap().owner, "ann");
    let refusal = ann.rename(&path("/user/ann/f"), &path("/f"), false).await.unwrap_err();
    assert!(refusal.message.contains("no extended attributes"), "{refusal}");
}
