//! Outgoing connections: the proxy, a company's CA, webhooks and mail. Every peer is on loopback.

mod mail;
mod notify;
pub mod peers;
mod proxy;
pub mod trust;
mod webhooks;

use serde_json::Value;

use crate::harness::{Daemon, Sandbox};

/// All that `howdah doctor` says of one check, a line for each finding.
pub fn findings(sandbox: &Sandbox, check: &str) -> String {
    let all: Vec<Value> = serde_json::from_str(&sandbox.run(&["doctor", "--json"]).stdout).unwrap();
    let line = |finding: &Value| {
        let [level, message, hint] = ["level", "message", "hint"].map(|key| finding[key].as_str());
        format!("{} {} ({})\n", level.unwrap(), message.unwrap(), hint.unwrap_or_default())
    };
    all.iter().filter(|finding| finding["check"] == check).map(line).collect()
}

#[track_caller]
pub fn expect_words(said: &str, parts: &[&str]) {
    for part in parts {
        assert!(said.contains(part), "`{part}` is not in: {said}");
    }
    assert!(!said.contains("s3cret"), "{said}");
}

/// Sends a test message, which must end with `code`, and returns what was said.
#[track_caller]
fn test_alert(sandbox: &Sandbox, to: &str, code: i32) -> String {
    sandbox.run(&["doctor", "--alert", to]).expect_code(code).stdout
}

/// Starts a daemon, and has a run fail there with `stderr`.
fn fail_a_run(sandbox: &Sandbox, alerts: &str, stderr: &str) -> Daemon {
    let step = serde_json::json!({ "name": "a", "shell": "echo \"$SAY\" >&2; exit 1", "env": { "SAY": stderr } });
    sandbox.write("p.yaml", format!("name: p\nalerts: {alerts}\nsteps: [{step}]"));
    let daemon = sandbox.daemon(&["serve"]);
    sandbox.ok(&["pipeline", "apply", "p.yaml"]);
    sandbox.run(&["pipeline", "trigger", "p", "--wait"]).expect_code(1);
    daemon
}
