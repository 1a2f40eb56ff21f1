//! Accounts other than root: the gateway's, and with `[exec]` its programs'.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{PermissionsExt, chown},
};

use howdah_common::{JobSpec, JobState, ShellJob, Work};

use crate::harness::{PLAIN_ACCOUNT, Sandbox, is_alive, wait_for};

const CAPABILITIES: &str = "+setuid,+setgid,+chown,+kill,+dac_override,+fowner,+sys_ptrace";

/// The gateway runs as the systemd unit has it: not root, but with capabilities.
fn confined(home_mode: u32) -> Sandbox {
    let mut sandbox = Sandbox::new();
    let settings = format!("[exec]\nuser = 'nobody'\ndir = {:?}", sandbox.path("jobs"));
    sandbox.write("home/howdah.toml", settings);
    sandbox.write("home/files/in", "line\n");
    fs::set_permissions(sandbox.path(""), Permissions::from_mode(0o755)).unwrap();
    fs::set_permissions(sandbox.home(), Permissions::from_mode(home_mode)).unwrap();
    chown(sandbox.home(), Some(PLAIN_ACCOUNT), Some(PLAIN_ACCOUNT)).unwrap();
    sandbox.leave_root(&["inh", "ambient"].map(|set| format!("--{set}-caps={CAPABILITIES}")));
    sandbox
}

#[tokio::test]
#[ignore = "needs root"]
async fn programs_have_no_way_into_the_home_and_are_still_ended() {
    let sandbox = confined(0o700);
    let daemon = sandbox.daemon(&["gateway"]);
    let gateway = daemon.client();
    let probe = format!(
        "touch mine; id -un; grep ^CapPrm /proc/self/status | cut -f2; test -r '{}' || echo shut",
        sandbox.path("home/token").display()
    );
    let expected = "nobody\n0000000000000000\nshut\n";

    let script = format!("{probe}\nsetsid sleep 600 & echo $!; wait");
    let spec = JobSpec::new("probe", Work::Shell(ShellJob { script, ..Default::default() }));
    let job = gateway.submit("shell", &spec, None).await.unwrap();
    let log = wait_for("the script's output", || {
        Some(sandbox.ok(&["job", "logs", &job.id])).filter(|log| log.lines().count() >= 4)
    });
    let sleeper = log.strip_prefix(expected).unwrap_or_else(|| panic!("{log}"));
    gateway.kill(&job.id).await.unwrap();
    assert_eq!(gateway.wait_until_finished(&job.id).await.unwrap().state, JobState::Cancelled);
    assert!(!is_alive(sleeper));

    sandbox.write("map.sh", format!("set -e; cat >/dev/null; touch $TMPDIR/mine; {probe}"));
    let flags = "job streaming -D mapreduce.job.maps=1 -input /in -output /out -reducer NONE \
                 -files map.sh -mapper map.sh";
    sandbox.ok(&flags.split_whitespace().collect::<Vec<_>>());
    assert_eq!(sandbox.read("home/files/out/part-00000").replace('\t', ""), expected);
    wait_for("the jobs' folders to go", || {
        (fs::read_dir(sandbox.path("jobs")).unwrap().count() == 0).then_some(())
    });
}

#[test]
#[ignore = "needs root"]
fn a_daemon_refuses_a_home_that_programs_could_enter() {
    let listen = ["gateway", "--thrift-listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0"];
    confined(0o755).run(&listen).expect_code(2).expect_stderr("chmod 700");
}

#[test]
#[ignore = "needs root"]
fn doctor_fails_where_the_account_could_not_start_the_binary_for_jobs() {
    let mut sandbox = Sandbox::new();
    chown(sandbox.path(""), Some(PLAIN_ACCOUNT), Some(PLAIN_ACCOUNT)).unwrap();
    sandbox.leave_root(&[]);
    sandbox.ok(&["doctor"]);
    assert_eq!(sandbox.ok(&["sql", "-e", "SELECT 1"]), "1\n");

    fs::set_permissions(sandbox.path("bin"), Permissions::from_mode(0o700)).unwrap();
    sandbox.run(&["sql", "-e", "SELECT 1"]).expect_code(1).expect_stderr("bin/howdah");
    let report = sandbox.run(&["doctor"]).expect_code(1).stdout;
    assert!(report.contains("bin/howdah for jobs"), "{report}");
}
