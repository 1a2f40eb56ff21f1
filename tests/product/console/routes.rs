//! The pages' files, and the routes that pass the gateway's files and jobs through.

use reqwest::Method;
use serde_json::Value;

use super::request;
use crate::harness::Sandbox;

#[tokio::test]
async fn pages_are_confined_and_only_the_consoles_own_files_are_served() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["serve"]);
    for (path, status, media_type) in [
        ("/runs/1abc", 200, "text/html"),
        ("/nowhere", 404, "text/html"),
        ("/assets/js/main.js", 200, "text/javascript"),
        ("/assets/..%2FCargo.toml", 404, "application/json"),
        ("/api/v1/nowhere", 401, "application/json"),
    ] {
        let answer = request(&daemon, Method::GET, path).send().await.unwrap();
        let header = |name| answer.headers()[name].to_str().unwrap();
        assert_eq!(answer.status(), status, "{path}");
        assert!(header("content-type").starts_with(media_type), "{path}");
        assert!(header("content-security-policy").starts_with("default-src 'none'"), "{path}");
    }
}

#[tokio::test]
async fn files_and_jobs_are_reached_with_the_callers_own_token() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["serve"]);
    let token =
        |roles| sandbox.ok(&["token", "create", "alice", "--role", roles]).trim().to_owned();
    // Her admin's token must lend nothing to her other ones.
    let [_, writer, runner] = ["admin", "read,write", "read,jobs"].map(token);
    let call = |token: &str, method, path: &str| {
        request(&daemon, method, &format!("/api/v1{path}")).bearer_auth(token)
    };

    let file = "/files/content?path=/in/a%20%22b%22.html";
    let content = vec![b'<'; 70 << 20];
    let put = |token, content| call(token, Method::PUT, file).body::<Vec<u8>>(content).send();
    assert_eq!(put(&runner, Vec::new()).await.unwrap().status(), 403);
    assert_eq!(put(&writer, content.clone()).await.unwrap().status(), 200);
    assert_eq!(put(&writer, Vec::new()).await.unwrap().status(), 409);
    let download = call(&runner, Method::GET, file).send().await.unwrap();
    assert_eq!(download.headers()["content-type"], "application/octet-stream");
    let disposition = "attachment; filename*=UTF-8''a%20%22b%22.html";
    assert_eq!(download.headers()["content-disposition"], disposition);
    assert!(download.bytes().await.unwrap() == content);

    sandbox.write("p.yaml", "name: p\nsteps: [{name: a, shell: echo hello}]");
    sandbox.ok(&["run", "p.yaml"]);
    let jobs = async |token| -> Value {
        call(token, Method::GET, "/jobs").send().await.unwrap().json().await.unwrap()
    };
    assert_eq!(jobs(&runner).await["items"].as_array().unwrap().len(), 0);
    let id = jobs(&daemon.token).await["items"][0]["id"].clone();
    let log = format!("/jobs/{}/log/download", id.as_str().unwrap());
    let log_for = |token| call(token, Method::GET, &log).send();
    assert!(log_for(&daemon.token).await.unwrap().text().await.unwrap().contains("hello\n"));
    assert!(log_for(&runner).await.unwrap().status().is_client_error());
}
