//! Each route's rules, that requests are held to them, and the document that is made of them.

use std::time::Duration;

use axum::{Extension, Json, http::Method};
use howdah_client::{Client, http_client};
use howdah_common::{Caller, Result, Role};
use howdah_net::Listener;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{
    auth::ApiCall,
    endpoint::{Endpoint, RouteAccess, Workload},
    extract::JsonBody,
    openapi,
    router::{self, with_fallbacks},
    routes::Routes,
};
use crate::{Mode, Scheduler, SchedulerConfig, SchedulerSetup};

/// The method, the path, the roles, the workload, and the largest body in MiB.
const RULES: &str = "
    GET    /me                                    Read           Light      16
    GET    /events                                Read           Light      16
    GET    /files                                 Read           Light      16
    GET    /files/preview                         Read           Light      16
    GET    /files/content                         Read           Light      16
    PUT    /files/content                         ReadAndWrite   Light      16
    GET    /jobs                                  Read           Light      16
    GET    /jobs/{id}                             Read           Light      16
    POST   /jobs/{id}/kill                        Jobs           Light      16
    GET    /jobs/{id}/log                         Read           Light      16
    GET    /jobs/{id}/log/download                Read           Light      16
    GET    /counts                                Read           NoTurn     16
    GET    /pipelines/{name}/grid                 Read           NoTurn     16
    POST   /check                                 Jobs           TakesTurn  101
    GET    /pipelines                             Read           NoTurn     16
    POST   /pipelines                             Jobs           TakesTurn  101
    GET    /pipelines/{name}                      Read           NoTurn     16
    DELETE /pipelines/{name}                      Jobs           TakesTurn  16
    GET    /pipelines/{name}/versions             Read           NoTurn     16
    GET    /pipelines/{name}/versions/{number}    Read           NoTurn     16
    GET    /pipelines/{name}/next                 Read           NoTurn     16
    POST   /pipelines/{name}/trigger              Jobs           TakesTurn  16
    POST   /pipelines/{name}/pause                Jobs           NoTurn     16
    POST   /pipelines/{name}/resume               Jobs           TakesTurn  16
    POST   /pipelines/{name}/backfill             Jobs           TakesTurn  16
    POST   /pipelines/{name}/redo                 Jobs           TakesTurn  101
    GET    /results                               Read           Light      16
    GET    /results/{name}/versions               Read           Light      16
    GET    /results/{name}/row                    Read           Light      16
    GET    /results/{name}/search                 Read           Light      16
    POST   /results/{name}/rollback               JobsAndWrite   Light      16
    POST   /results/{name}/release                JobsAndWrite   Light      16
    POST   /results/{name}/transfer               JobsAndWrite   Light      16
    POST   /runs/{run}/force                      Jobs           TakesTurn  16
    GET    /checks                                Read           NoTurn     16
    GET    /runs                                  Read           NoTurn     16
    POST   /runs                                  Jobs           TakesTurn  101
    GET    /runs/{run}                            Read           NoTurn     16
    GET    /runs/{run}/version                    Read           NoTurn     16
    POST   /runs/{run}/cancel                     Jobs           NoTurn     16
    POST   /runs/{run}/redo                       Jobs           TakesTurn  101
    GET    /runs/{run}/steps/{step}/attempts      Read           NoTurn     16
    GET    /runs/{run}/steps/{step}/log           Read           NoTurn     16
    GET    /runs/{run}/steps/{step}/log/download  Read           NoTurn     16
    GET    /runs/{run}/steps/{step}/rows          Read           NoTurn     16
    POST   /runs/{run}/steps/{step}/mark          Jobs           TakesTurn  16
    GET    /actions                               Read           NoTurn     16
";

#[test]
fn every_route_keeps_its_roles_its_turn_and_its_limit() {
    let mut served = Vec::new();
    for route in router::routes().documented {
        let rules = route.rules;
        let mebibytes = rules.max_body_bytes >> 20;
        served.push(format!(
            "{} {} {:?} {:?} {mebibytes}",
            rules.method, rules.path, rules.access, rules.workload
        ));
    }
    let words = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_eq!(served, RULES.trim().lines().map(words).collect::<Vec<_>>());
}

/// Serves routes as if each request had a token of Ann's.
struct Site {
    scheduler: Scheduler,
    gateway: Client,
    _gateway_port: Listener,
    _home: TempDir,
}

impl Site {
    async fn new() -> Self {
        howdah_net::use_ring();
        let home = tempfile::tempdir().unwrap();
        // Nothing here calls the gateway, so its port need not answer.
        let port = Listener::private().unwrap();
        let gateway = Client::new(port.url().trim_start_matches("http://"), "").unwrap();
        let config = SchedulerConfig {
            home: home.path().into(),
            settings: SchedulerSetup::default(),
            gateway: gateway.clone(),
            mode: Mode::Daemon,
        };
        let scheduler = Scheduler::open(config).await.unwrap();
        Self { scheduler, gateway, _gateway_port: port, _home: home }
    }

    /// Gives the URL.
    fn serve(&self, routes: Routes, roles: &[Role]) -> String {
        let call = ApiCall {
            scheduler: self.scheduler.clone(),
            caller: Caller::new("ann", roles.iter().copied()),
            gateway: self.gateway.clone(),
        };
        let router = with_fallbacks(routes.router).layer(Extension(call));
        let listener = Listener::private().unwrap();
        let url = listener.url();
        self.scheduler.spawn(listener.serve_http(router.with_state(self.scheduler.clone())));
        url
    }
}

async fn send(method: Method, url: String, body: impl Into<reqwest::Body>) -> reqwest::Response {
    http_client(false).unwrap().request(method, url).body(body).send().await.unwrap()
}

/// A route that gives back the number that it is sent.
fn echo(access: RouteAccess, workload: Workload) -> Routes {
    async fn handle(_: ApiCall, JsonBody(number): JsonBody<u8>) -> Result<Json<u8>> {
        Ok(Json(number))
    }
    let endpoint: Endpoint<(JsonBody<u8>,), Json<u8>> =
        Endpoint::new(Method::POST, "/echo", access, workload, "");
    let mut routes = Routes::default();
    routes.add(endpoint, handle);
    routes
}

#[tokio::test]
async fn roles_are_checked_before_the_body() {
    use Role::{Jobs, Read, Write};
    let site = Site::new().await;
    for (access, roles, well_formed, malformed) in [
        (RouteAccess::Read, &[Read][..], 200, 400),
        (RouteAccess::Read, &[Write, Jobs], 403, 403),
        (RouteAccess::ReadAndWrite, &[Read, Write], 200, 400),
        (RouteAccess::ReadAndWrite, &[Read, Jobs], 403, 403),
        (RouteAccess::ReadAndWrite, &[Write, Jobs], 403, 403),
        (RouteAccess::Jobs, &[Jobs], 200, 400),
        (RouteAccess::Jobs, &[Read, Write], 403, 403),
        (RouteAccess::JobsAndWrite, &[Jobs, Write], 200, 400),
        (RouteAccess::JobsAndWrite, &[Read, Jobs], 403, 403),
        (RouteAccess::JobsAndWrite, &[Read, Write], 403, 403),
    ] {
        let url = site.serve(echo(access, Workload::Light), roles) + "/echo";
        for (body, status) in [("7", well_formed), ("seven", malformed)] {
            let answer = send(Method::POST, url.clone(), body).await;
            assert_eq!(answer.status(), status, "{access:?} {roles:?} {body}");
        }
    }
}

#[tokio::test]
async fn only_a_permitted_request_that_takes_a_turn_waits_for_one() {
    let site = Site::new().await;
    let turns = &site.scheduler.request_turns;
    let taken = [turns.take("ann").await, turns.take("ann").await];
    let post = |workload, role| {
        send(Method::POST, site.serve(echo(RouteAccess::Jobs, workload), &[role]) + "/echo", "7")
    };
    assert_eq!(post(Workload::Light, Role::Jobs).await.status(), 200);
    assert_eq!(post(Workload::NoTurn, Role::Jobs).await.status(), 200);
    assert_eq!(post(Workload::TakesTurn, Role::Read).await.status(), 403);

    let mut waiting = std::pin::pin!(post(Workload::TakesTurn, Role::Jobs));
    assert!(tokio::time::timeout(Duration::from_millis(300), &mut waiting).await.is_err());
    drop(taken);
    assert_eq!(waiting.await.status(), 200);
}

#[tokio::test]
async fn a_body_may_be_as_large_as_its_endpoint_declares() {
    let site = Site::new().await;
    for (limit, status) in [(3, 200), (2, 413)] {
        let mut endpoint: Endpoint<(JsonBody<u8>,), Json<()>> =
            Endpoint::new(Method::POST, "/take", RouteAccess::Jobs, Workload::Light, "");
        endpoint.rules.max_body_bytes = limit;
        let mut routes = Routes::default();
        routes.add(endpoint, |_: ApiCall, _: JsonBody<u8>| async { Ok(Json(())) });
        let url = site.serve(routes, &[Role::Jobs]) + "/take";
        assert_eq!(send(Method::POST, url, "255").await.status(), status);
    }
}

#[tokio::test]
async fn a_request_for_no_route_needs_the_usual_role_to_learn_so() {
    let site = Site::new().await;
    for (role, method, path, status) in [
        (Role::Read, Method::GET, "/nowhere", 404),
        (Role::Read, Method::POST, "/nowhere", 403),
        (Role::Jobs, Method::GET, "/nowhere", 403),
        (Role::Jobs, Method::POST, "/nowhere", 404),
        (Role::Read, Method::PUT, "/me", 403),
        (Role::Jobs, Method::PUT, "/me", 405),
    ] {
        let answer = send(method.clone(), site.serve(router::routes(), &[role]) + path, "").await;
        assert_eq!(answer.status(), status, "{role} {method} {path}");
        if status == 405 {
            assert_eq!(answer.headers()["allow"], "GET,HEAD");
        }
    }
}

#[tokio::test]
async fn an_empty_home_counts_nothing_for_an_admin_or_a_user() {
    let site = Site::new().await;
    for role in [Role::Admin, Role::Read] {
        let counts = send(Method::GET, site.serve(router::routes(), &[role]) + "/counts", "").await;
        assert_eq!(
            counts.json::<Value>().await.unwrap(),
            json!({ "pipelines": 0, "failing": 0, "running": 0, "waiting": 0, "late": 0 })
        );
    }
}

#[test]
fn the_document_has_each_routes_own_types() {
    let document = openapi::document(&router::routes().documented).unwrap();
    for reference in document.to_string().split("\"$ref\":\"#").skip(1) {
        let pointer = reference.split('"').next().unwrap();
        assert!(document.pointer(pointer).is_some(), "{pointer}");
    }
    let job = &document["paths"]["/api/v1/jobs/{id}"]["get"];
    let reply = &job["responses"]["200"]["content"]["application/json"];
    assert_eq!(reply["schema"]["$ref"], "#/components/schemas/JobStatus");

    let rows = &document["paths"]["/api/v1/runs/{run}/steps/{step}/rows"]["get"];
    let describe = |it: &Value| format!("{} {} {}", it["name"], it["in"], it["required"]);
    assert_eq!(
        rows["parameters"].as_array().unwrap().iter().map(describe).collect::<Vec<_>>(),
        [
            r#""run" "path" true"#,
            r#""step" "path" true"#,
            r#""offset" "query" false"#,
            r#""limit" "query" false"#,
        ]
    );
}
