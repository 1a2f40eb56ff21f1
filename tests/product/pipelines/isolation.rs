//! One user's pipelines, names and sinks are no trouble to another.

use std::net::TcpListener;

use serde_json::{Value, json};

use super::{
    Database,
    api::{call, token},
    text, text_or_empty,
};
use crate::harness::{Daemon, Sandbox, wait_for};

on_both_databases!(
    another_users_names_neither_block_nor_start_a_run,
    a_transferred_result_is_its_new_owners,
);

const QUERY: &str = "steps: [{ name: a, sql: SELECT 1 AS k }]";

struct User<'a> {
    daemon: &'a Daemon,
    token: String,
}

impl<'a> User<'a> {
    fn new(sandbox: &Sandbox, daemon: &'a Daemon, name: &str) -> Self {
        Self { daemon, token: token(sandbox, name, "read,write,jobs") }
    }

    fn call(&self, path: &str, body: Value) -> (u16, Value) {
        call(self.daemon, &self.token, &format!("v1/{path}"), body)
    }

    #[track_caller]
    fn ok(&self, path: &str, body: Value) -> Value {
        let (status, answer) = self.call(path, body);
        assert_eq!(status, 200, "{path}: {answer}");
        answer
    }

    #[track_caller]
    fn apply(&self, name: &str, rest: &str) {
        self.ok("pipelines", file(name, rest));
    }

    #[track_caller]
    fn ended(&self, run: &str) -> Value {
        wait_for(run, || {
            let (_, run) = self.call(&format!("runs/{run}?wait_ms=1000"), Value::Null);
            run["finished_at"].is_string().then_some(run)
        })
    }

    #[track_caller]
    fn trigger(&self, name: &str) -> Value {
        self.ended(text(&self.ok(&format!("pipelines/{name}/trigger"), json!({}))["id"]))
    }
}

fn file(name: &str, rest: &str) -> Value {
    json!({ "bundle": { "source": format!("name: {name}\n{rest}") } })
}

fn publishing(sinks: &str) -> String {
    let publish = format!("{{ name: p, publish: {{ data: a, to: [{sinks}] }} }}");
    format!("steps: [{{ name: a, sql: SELECT 1 AS k }}, {publish}]")
}

fn another_users_names_neither_block_nor_start_a_run(database: Database) {
    let sandbox = database.sandbox("[sinks]\nkv = \"embedded\"");
    let daemon = sandbox.daemon(&["serve"]);
    let [ann, bob, eve] = ["ann", "bob", "eve"].map(|name| User::new(&sandbox, &daemon, name));

    bob.apply("daily", QUERY);
    let once = ann.ok("runs", file("daily", &publishing("{ kv: { name: r, key: k } }")));
    assert_eq!(ann.ended(text(&once["id"]))["passed_over"], false);
    assert_eq!(ann.ok("results/r/row?key=1", Value::Null), json!({ "k": 1 }));

    ann.apply("up", QUERY);
    bob.apply("down", &format!("schedule: {{ after: up }}\n{QUERY}"));
    bob.apply("waiter", "steps: [{ name: w, wait: { pipeline: up } }]");
    ann.trigger("up");
    bob.ended("down");
    let redone = ann.ok("runs/up/redo", json!({ "all_steps": true, "downstream": true }));
    assert_eq!(redone.as_array().unwrap().len(), 1);
    assert!(text(&redone[0]["notes"][0]).contains("Other users"), "{redone}");
    ann.ended("up");
    assert!(text(&bob.ended("down")["outdated_by"][0]).starts_with("up@"));

    sandbox.ok(&["pipeline", "delete", "up"]);
    eve.apply("up", QUERY);
    eve.ended(text(&eve.ok("pipelines/up/trigger", json!({ "at": "2024-01-01" }))["id"]));
    assert_eq!(sandbox.runs("down").len(), 1);
    assert!(text(&bob.trigger("waiter")["error"]["message"]).contains("has taken its name"));
    bob.apply("down", &format!("schedule: {{ after: up }}\n{QUERY}"));
    eve.ended(text(&eve.ok("pipelines/up/trigger", json!({ "at": "2024-01-02" }))["id"]));
    assert_eq!(sandbox.runs("down").len(), 2);
}

fn a_transferred_result_is_its_new_owners(database: Database) {
    let sandbox = database.sandbox("[sinks]\nkv = \"embedded\"\nindex = \"embedded\"");
    let daemon = sandbox.daemon(&["serve"]);
    let [ann, bob] = ["ann", "bob"].map(|name| User::new(&sandbox, &daemon, name));
    sandbox.ok(&["fs", "mkdir", "-p", "/shared"]);
    sandbox.ok(&["fs", "chmod", "777", "/shared"]);
    let steps = publishing(
        "{ kv: { name: kv, key: k } }, { file: { name: file, path: /shared/made/report.csv } }, \
         { hive: { name: hive, table: t, partition: { d: x } } }",
    );
    let create = "CREATE EXTERNAL TABLE t (k INT) PARTITIONED BY (d STRING) LOCATION '/shared/t'";
    let made = ann.ok("runs", file("setup", &format!("steps: [{{ name: a, sql: \"{create}\" }}]")));
    assert_eq!(ann.ended(text(&made["id"]))["state"], "succeeded");
    ann.apply("anns", &steps);
    bob.apply("bobs", &steps);
    assert_eq!(ann.trigger("anns")["state"], "succeeded");
    assert_eq!(bob.trigger("bobs")["state"], "failed");

    for name in ["kv", "file", "hive"] {
        let path = format!("results/{name}/transfer");
        assert_eq!(ann.call(&path, json!({ "pipeline": "bobs" })).0, 403);
        sandbox.ok(&["result", "transfer", name, "bobs"]);
        assert_eq!(ann.call(&format!("results/{name}/rollback"), json!({})).0, 404);
    }
    let published = bob.trigger("bobs");
    assert_eq!(published["state"], "succeeded", "{}", published["error"]);
    for name in ["kv", "file", "hive"] {
        let back = bob.ok(&format!("results/{name}/rollback"), json!({}));
        assert_eq!(back["live"][0]["version"], 1);
    }
    assert!(text(&ann.trigger("anns")["error"]["message"]).contains("another user"));
    assert_eq!(ann.ok("results", Value::Null), json!([]));
}

#[test]
fn a_receiver_that_hangs_delays_no_other_users_alerts() {
    let [hung, well] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let connection = |name: &str, listener: &TcpListener| {
        listener.set_nonblocking(true).unwrap();
        format!("[connections.{name}]\nurl = \"http://{}/hook\"\n", listener.local_addr().unwrap())
    };
    let sandbox = Sandbox::with_settings(&(connection("hung", &hung) + &connection("well", &well)));
    let daemon = sandbox.daemon(&["serve"]);
    let [ann, bob] = ["ann", "bob"].map(|name| User::new(&sandbox, &daemon, name));
    let failing = "steps: [{ name: a, sql: SELECT * FROM missing }]";
    bob.apply("bobs", &format!("alerts: [{}]\n{failing}", "{ webhook: hung },".repeat(100)));
    ann.apply("anns", &format!("alerts: [{{ webhook: well }}]\n{failing}"));

    bob.trigger("bobs");
    let _first = wait_for("bob's first alert", || hung.accept().ok());
    ann.trigger("anns");
    wait_for("ann's alert", || well.accept().ok());
    let tried = std::iter::from_fn(|| hung.accept().ok()).count();
    assert!(tried < 50, "hers waited for {tried} of his");
}

#[test]
fn excesses_are_refused_as_such_and_nothing_is_stored() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["serve"]);
    let ann = User::new(&sandbox, &daemon, "ann");
    let chain = format!("steps: [{{ name: a, sql: 'SELECT {{{{ {}1 }}}}' }}]", "1+".repeat(50_000));
    ann.apply("often", &format!("schedule: {{ cron: '* * * * *', end: 2020-01-01 }}\n{QUERY}"));
    for (path, body) in [
        ("pipelines", file("p", &chain)),
        ("runs", file("p", &chain)),
        ("pipelines/often/backfill", json!({ "from": "0001-01-01", "to": "9000-01-01" })),
        ("pipelines/often/trigger", json!({ "params": { "a": vec![0; 1_600_000] } })),
        ("yaml", json!({ "file": {}, "source": "#".repeat(2 << 20) })),
    ] {
        assert_eq!(ann.call(path, body).1["kind"], "limit_exceeded", "{path}");
    }
    assert_eq!(ann.ok("runs", Value::Null)["items"], json!([]));
    assert_eq!(ann.call("pipelines/p", Value::Null).0, 404);

    let long = "steps: [{ name: w, wait: { pipeline: often, range: { last: 1000y } } }]";
    let run = ann.ok("runs", file("p", long));
    sandbox.wait_until(text(&run["id"]), "the wait's first look", |run| {
        text_or_empty(&run["steps"][0]["reason"]).contains("over 999 more")
    });
}
