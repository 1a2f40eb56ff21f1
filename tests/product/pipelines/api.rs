//! `/api/v1`, as other programs and other users meet it.

use reqwest::Method;
use serde_json::{Value, json};

use super::{Database, block_on, text};
use crate::harness::{Daemon, Sandbox};

on_both_databases!(
    users_see_and_steer_only_their_own,
    steering_a_pipeline_gains_nobody_its_owners_rights,
    lists_are_paged_edits_conflict_and_events_are_live,
);

fn request(daemon: &Daemon, token: &str, method: Method, path: &str) -> reqwest::RequestBuilder {
    let url = format!("{}{path}", daemon.endpoints.web.as_ref().unwrap());
    howdah_client::http_client(false).unwrap().request(method, url).bearer_auth(token)
}

/// A `GET` if the body is null, and otherwise a `POST`.
pub(super) fn call(daemon: &Daemon, token: &str, path: &str, body: Value) -> (u16, Value) {
    let method = if body.is_null() { Method::GET } else { Method::POST };
    block_on(async {
        let answer = request(daemon, token, method, &format!("/api/{path}"))
            .json(&body)
            .send()
            .await
            .unwrap();
        (answer.status().as_u16(), answer.json().await.unwrap_or_default())
    })
}

fn bundle(name: &str, step: &str) -> Value {
    json!({ "bundle": { "source": format!("name: {name}\nsteps: [{{name: a, {step}}}]") } })
}

pub(super) fn token(sandbox: &Sandbox, user: &str, roles: &str) -> String {
    sandbox.ok(&["token", "create", user, "--role", roles]).trim().into()
}

#[test]
fn every_documented_route_is_denied_by_default() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["serve"]);
    let [reader, writer] = ["read", "write"].map(|role| token(&sandbox, role, role));
    let (_, document) = call(&daemon, "", "openapi.json", Value::Null);
    let paths = document["paths"].as_object().unwrap();
    let operations: usize = paths.values().map(|methods| methods.as_object().unwrap().len()).sum();
    assert_eq!(operations, 49, "a route has come or gone");
    for reference in document.to_string().split("\"$ref\":\"#").skip(1) {
        assert!(
            document.pointer(reference.split('"').next().unwrap()).is_some(),
            "{reference:.60}"
        );
    }
    for (path, methods) in paths {
        for method in methods.as_object().unwrap().keys() {
            let status = |token: &str| {
                let method = method.to_uppercase().parse().unwrap();
                let request = request(&daemon, token, method, &path.replace(['{', '}'], ""));
                block_on(async { request.send().await }).unwrap().status().as_u16()
            };
            assert_eq!(
                (status(""), status("wrong"), status(&writer)),
                (401, 401, 403),
                "{method} {path}"
            );
            assert_eq!(status(&reader) == 403, method != "get", "{method} {path}");
        }
    }
    for path in ["/healthz", "/metrics"] {
        let answer = block_on(async { request(&daemon, &reader, Method::GET, path).send().await });
        assert_eq!(answer.unwrap().status(), 200);
    }
}

fn users_see_and_steer_only_their_own(database: Database) {
    let sandbox = database.sandbox("");
    let daemon = sandbox.daemon(&["serve"]);
    let [ann, bob] = ["ann", "bob"].map(|user| token(&sandbox, user, "read,write,jobs"));
    assert_eq!(call(&daemon, &ann, "v1/pipelines", bundle("p", "shell: id")).0, 403);
    assert_eq!(call(&daemon, &ann, "v1/pipelines", bundle("p", "sql: SELECT 1 AS n")).0, 200);
    sandbox.ok(&["pipeline", "trigger", "p", "--wait"]);
    assert_eq!(sandbox.json(&["job", "list", "--json"])[0]["owner"], "ann");
    assert_eq!(
        call(&daemon, &ann, "v1/runs/p/steps/a/rows", Value::Null).1["rows"],
        json!([["1"]])
    );

    let id = text(&sandbox.status("p")["id"]).to_owned();
    assert_eq!(call(&daemon, &bob, "v1/pipelines", bundle("p", "sql: SELECT 2")).0, 403);
    for path in ["pipelines/p".into(), format!("runs/{id}"), format!("runs/{id}/steps/a/log")] {
        assert_eq!(call(&daemon, &bob, &format!("v1/{path}"), Value::Null).0, 404, "{path}");
    }
    for path in
        ["pipelines/p/trigger".into(), "pipelines/p/pause".into(), format!("runs/{id}/redo")]
    {
        assert_eq!(call(&daemon, &bob, &format!("v1/{path}"), json!({})).0, 404, "{path}");
    }
    for list in ["v1/runs", "v1/pipelines", "v1/actions"] {
        assert_eq!(call(&daemon, &bob, list, Value::Null).1["items"], json!([]));
    }
}

fn steering_a_pipeline_gains_nobody_its_owners_rights(database: Database) {
    let sandbox = database.sandbox("");
    let daemon = sandbox.daemon(&["serve"]);
    let ann = token(&sandbox, "ann", "read,write,jobs,exec");
    let anns_lesser = token(&sandbox, "ann", "read,write,jobs");
    let bob = token(&sandbox, "bob", "read,write,jobs,exec");
    let mut request = bundle("p", "shell: 'false'");
    request["bundle"]["source"] = format!(
        "params: {{word: x}}\nschedule: {{cron: 0 0 * * *, end: 2024-12-31}}\n{}",
        text(&request["bundle"]["source"])
    )
    .into();
    assert_eq!(call(&daemon, &ann, "v1/pipelines", request.clone()).0, 200);
    // An admin's edit leaves it hers.
    request["params"] = json!({ "word": "edited" });
    assert_eq!(call(&daemon, &daemon.token, "v1/pipelines", request.clone()).1["owner"], "ann");
    sandbox.run(&["pipeline", "trigger", "p", "--at", "2024-01-01", "--wait"]).expect_code(1);
    assert_eq!(sandbox.json(&["job", "list", "--json"])[0]["owner"], "ann");

    let run = format!("runs/{}", text(&sandbox.status("p")["id"]));
    let day = json!({ "from": "2024-01-01", "to": "2024-01-01" });
    let swapped = json!({ "current_version": true, "bundle": bundle("p", "shell: id")["bundle"] });
    for (path, body, status_for_bob) in [
        ("pipelines".into(), request, 403),
        ("pipelines/p/trigger".into(), json!({ "params": { "word": "mine" } }), 404),
        ("pipelines/p/backfill".into(), day.clone(), 404),
        ("pipelines/p/redo".into(), day, 404),
        (format!("{run}/redo"), json!({}), 404),
        (format!("{run}/redo"), swapped, 404),
        (format!("{run}/steps/a/mark"), json!({ "state": "succeeded" }), 404),
    ] {
        let status = |token| call(&daemon, token, &format!("v1/{path}"), body.clone()).0;
        assert_eq!((status(&anns_lesser), status(&bob)), (403, status_for_bob), "{path}");
    }
    assert_eq!((sandbox.runs("p").len(), sandbox.steps("p")), (1, "a:failed1".into()));

    for token in sandbox.json(&["token", "list", "--json"]).as_array().unwrap() {
        if token["user"] == "ann" {
            sandbox.ok(&["token", "revoke", text(&token["id"])]);
        }
    }
    sandbox.run(&["redo", "p"]).expect_code(1).expect_stderr("`ann` lacks");
}

fn lists_are_paged_edits_conflict_and_events_are_live(database: Database) {
    let sandbox = database.sandbox("");
    let daemon = sandbox.daemon(&["serve"]);
    let api = |path: &str, body| call(&daemon, &daemon.token, &format!("v1/{path}"), body);
    for name in ["a", "b", "c_"] {
        api("pipelines", bundle(name, "shell: 'true'"));
        api(&format!("pipelines/{name}/trigger"), json!({}));
    }
    for list in ["pipelines", "runs"] {
        let first = api(&format!("{list}?limit=2"), Value::Null).1;
        let second = api(&format!("{list}?limit=2&cursor={}", text(&first["next"])), Value::Null).1;
        assert_eq!((second["items"].as_array().unwrap().len(), &second["next"]), (1, &Value::Null));
    }
    assert_eq!(
        api("pipelines?search=_", Value::Null).1["items"][0]["recent_runs"][0]["pipeline"],
        "c_"
    );

    let edit = |script: &str| {
        let mut request = bundle("a", script);
        request["base_version"] = 1.into();
        api("pipelines", request).0
    };
    assert_eq!((edit("shell: echo one"), edit("shell: echo two")), (200, 409));
    assert_eq!(api("check", bundle("a", "shel: x")).1["problems"][0]["line"], 2);

    block_on(async {
        let events = request(&daemon, &daemon.token, Method::GET, "/api/v1/events?pipeline=a");
        let mut events = events.timeout(std::time::Duration::from_secs(120)).send().await.unwrap();
        let id = sandbox.ok(&["pipeline", "trigger", "a"]);
        let mut seen = String::new();
        while !seen.lines().any(|line| line.contains(id.trim()) && line.contains("succeeded")) {
            seen += &String::from_utf8_lossy(&events.chunk().await.unwrap().unwrap());
        }
    });
}
