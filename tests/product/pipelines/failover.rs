//! Real processes, killed, frozen and restarted.

use std::{collections::HashSet, process::Command, time::Duration};

use rustix::process::Signal;

use super::{
    Database, new_database,
    schedules::{OFTEN, second_of},
    text, text_or_empty,
};
use crate::harness::{Daemon, Output, Sandbox, is_alive, repository, wait_for};

const SHORT_LEASE: &str = "[scheduler]\nlease = '2s'";

fn a_restarted_scheduler_finds_its_job_again_and_kills_only_its_own(database: Database) {
    let sandbox = database.sandbox("");
    let gateway = sandbox.daemon(&["gateway"]);
    let mut scheduler = sandbox.daemon(&["scheduler"]);
    let hold = "echo $$ >> @/$HOWDAH_PIPELINE; until test -e @/go; do sleep 0.05; done";
    sandbox.store("p", &format!("steps: [{{name: a, shell: '{hold}'}}]"));
    sandbox.ok(&["pipeline", "trigger", "p"]);
    sandbox.wait_for_file("p");
    // A step that prints another job's id must not get that job killed.
    let other = sandbox.json(&["job", "list", "--json"])[0]["id"].clone();
    sandbox.store(
        "noisy",
        &format!("steps: [{{name: a, shell: 'echo Running job: {}; {hold}'}}]", text(&other)),
    );
    sandbox.ok(&["pipeline", "trigger", "noisy"]);
    let noisy = sandbox.wait_for_file("noisy");
    for _ in 0..2 {
        drop(scheduler);
        assert_eq!(sandbox.status("p")["state"], "waiting");
        scheduler = sandbox.daemon(&["scheduler"]);
        sandbox.wait_for_state("p", "running");
    }
    sandbox.ok(&["cancel", "noisy"]);
    assert!(!is_alive(&noisy));
    sandbox.write("go", "");
    sandbox.wait_for_state("p", "succeeded");
    assert_eq!((sandbox.steps("p"), sandbox.read("p").lines().count()), ("a:succeeded1".into(), 1));
    drop((scheduler, gateway));
}

fn an_outage_of_the_gateway_leaves_a_step_running_with_the_reason(database: Database) {
    let sandbox = database.sandbox("");
    let gateway = sandbox.daemon(&["gateway"]);
    let _scheduler = sandbox.daemon(&["scheduler"]);
    sandbox
        .store("p", "steps: [{name: w, wait: {path: /flag, poll: 1s}}, {name: a, shell: 'true'}]");
    sandbox.ok(&["pipeline", "trigger", "p"]);
    let address = gateway.thrift().to_owned();
    drop(gateway);
    sandbox.wait_until("p", "the outage to show", |run| {
        text_or_empty(&run["steps"][0]["reason"]).contains("outage")
    });
    sandbox.write("home/files/flag", "");
    let _gateway = sandbox.daemon(&["gateway", "--thrift-listen", &address]);
    sandbox.wait_for_state("p", "succeeded");
    assert_eq!(sandbox.steps("p"), "w:succeeded1 a:succeeded1");
}

on_both_databases!(
    a_restarted_scheduler_finds_its_job_again_and_kills_only_its_own,
    an_outage_of_the_gateway_leaves_a_step_running_with_the_reason,
);

/// A PostgreSQL of the test's own, which it may restart.
struct Postgres(tempfile::TempDir);

impl Postgres {
    fn start() -> Self {
        use std::os::unix::fs::PermissionsExt;
        let readable = std::fs::Permissions::from_mode(0o755);
        let postgres = Self(tempfile::Builder::new().permissions(readable).tempdir().unwrap());
        postgres.call("start").expect_code(0);
        postgres
    }

    fn call(&self, action: &str) -> Output {
        let mut script = Command::new(repository("tests/services/services"));
        Output::of(script.args([action, "postgres"]).env("HOWDAH_TEST_SERVICES_DIR", self.0.path()))
    }

    fn url(&self) -> String {
        let exports = self.call("env").expect_code(0).stdout;
        let line =
            exports.lines().find_map(|line| line.split_once("HOWDAH_TEST_POSTGRES_URL=")).unwrap();
        line.1.trim_matches(['\'', '"']).replace('\\', "")
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.call("stop");
    }
}

fn three_schedulers_through(faults: usize, seed: u64) {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    let postgres = Postgres::start();
    let settings = format!("{SHORT_LEASE}\n{}", new_database(&postgres.url()));
    let main = Sandbox::with_settings(&settings);
    let mut gateway = main.daemon(&["gateway"]);
    let address = gateway.thrift().to_owned();
    // A home each, as on three machines, so that only leases tell who is alive.
    let homes = [(); 3].map(|()| Sandbox::with_settings(&settings));
    homes.iter().for_each(|home| _ = home.write("home/token", &gateway.token));
    let start = |at: usize| homes[at].daemon(&["scheduler", "--gateway", &address]);
    let mut schedulers: Vec<Daemon> = (0..3).map(start).collect();
    let step = "shell: 'echo $HOWDAH_RUN_TIME $HOWDAH_STEP $HOWDAH_ATTEMPT >> @/trace; sleep 0.4', retries: 5, retry_delay: 10ms";
    main.store("p", &format!("schedule: {{{OFTEN}, max_active: 4}}\nsteps: [{{name: a, {step}}}, {{name: b, {step}}}]"));

    let mut random = StdRng::seed_from_u64(seed);
    for fault in 0..faults {
        main.wait_for_file("trace");
        std::thread::sleep(Duration::from_millis(random.random_range(100..900)));
        let at = random.random_range(0..3);
        match fault % 6 {
            0 | 3 => {
                schedulers[at].process.signal(Signal::KILL);
                schedulers[at].process.wait();
                schedulers[at] = start(at);
            }
            1 | 4 => {
                let frozen = [&schedulers[at], &schedulers[(at + 1) % 3]];
                frozen.iter().for_each(|one| one.process.signal(Signal::STOP));
                std::thread::sleep(Duration::from_millis(3200));
                frozen.iter().for_each(|one| one.process.signal(Signal::CONT));
            }
            2 => _ = postgres.call("restart").expect_code(0),
            _ => {
                drop(gateway);
                gateway = main.daemon(&["gateway", "--thrift-listen", &address]);
            }
        }
    }
    let end = jiff::Timestamp::now().as_second();
    let runs = wait_for("every slot so far to end", || {
        std::thread::sleep(Duration::from_millis(500));
        let mut runs = main.runs("p");
        let has_later = runs.last().is_some_and(|last| second_of(last) > end);
        runs.retain(|run| second_of(run) <= end);
        (has_later && runs.iter().all(|run| run["finished_at"].is_string())).then_some(runs)
    });
    assert!(
        runs.windows(2).all(|pair| second_of(&pair[0]) + 1 == second_of(&pair[1])),
        "a slot was lost or doubled"
    );
    let trace = main.read("trace");
    assert_eq!(
        trace.lines().count(),
        trace.lines().collect::<HashSet<_>>().len(),
        "a job ran twice"
    );
    // Only the gateway's death may end an attempt early, and it has four runs under way at most.
    let gateway_deaths = faults / 6;
    let cut_short = runs.iter().filter(|run| run["state"] != "succeeded").inspect(|run| {
        assert_eq!(run["error"]["kind"], "outcome_unknown", "{run}");
    });
    let retried = trace.lines().filter(|line| !line.ends_with(" 1"));
    assert!(cut_short.count() + retried.count() <= 4 * gateway_deaths, "{trace}");
    for run in runs.iter().filter(|run| run["state"] == "succeeded") {
        let slot = text(&run["slot"]).replace(".000", "");
        assert!(
            trace.contains(&format!("{slot} a")) && trace.contains(&format!("{slot} b")),
            "{run}"
        );
    }
}

mod shared {
    mod needs_postgres {
        #[test]
        #[ignore = "needs PostgreSQL"]
        fn three_schedulers_lose_and_double_nothing() {
            super::super::three_schedulers_through(6, 1);
        }

        #[test]
        #[ignore = "needs PostgreSQL"]
        fn slow_three_schedulers_through_many_faults() {
            super::super::three_schedulers_through(36, 2);
        }
    }
}
