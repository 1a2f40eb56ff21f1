//! The same requests to Howdah and to the real NameNode.

use serde_json::{Value, json};

use crate::{
    files::{Server, in_two_steps, pattern},
    harness::required,
};

const ANY_STORE: &str = include_str!("../../../webhdfs/requests.txt");
const HDFS_ONLY: &str = include_str!("../../../webhdfs/requests-hdfs.txt");

/// What no two files share, and what GETFILESTATUS leaves out (see docs/files.md).
const NOT_COMPARED: &[&str] = &[
    "message",
    "fileId",
    "dirId",
    "snapshotID",
    "childrenNum",
    "storagePolicy",
    "snapshotEnabled",
];
/// What is another on one machine's disk than on a cluster.
const OF_THE_CLUSTER: &[&str] =
    &["group", "ecPolicy", "hosts", "names", "topologyPaths", "capacity", "used", "remaining"];

/// Sends `METHOD TARGET [BODY]`, and gives the answer with all that must differ taken out.
async fn ask(server: &Server, base: &str, root: &str, line: &str) -> Value {
    let line = line.replace("ROOT", root);
    let mut words = line.split(' ');
    let method = words.next().unwrap();
    let target = words.next().unwrap();
    let body = words.next().unwrap_or_default();
    let body = body.strip_prefix("bytes:").map_or(body.into(), |it| pattern(it.parse().unwrap()));
    let user = howdah_common::os_user();
    let user = if target.contains("user.name") { "".into() } else { format!("&user.name={user}") };
    let url = format!("{base}/webhdfs/v1{root}{target}{user}");
    let response = in_two_steps(&server.http, method, &url, body).await;
    if base == server.daemon.http() {
        assert!(!response.headers().contains_key("set-cookie"), "the NameNode's login got out");
    }
    let status = response.status().as_u16();
    let text = response.text().await.unwrap().replace(root, "ROOT");
    let mut answer = serde_json::from_str(&text).unwrap_or_else(|_| json!(text));
    simplify(&mut answer, server.is_hdfs);
    json!([status, answer])
}

fn simplify(value: &mut Value, is_hdfs: bool) {
    match value {
        Value::Array(members) => members.iter_mut().for_each(|it| simplify(it, is_hdfs)),
        Value::Object(members) => {
            members.retain(|name, _| !NOT_COMPARED.contains(&name.as_str()));
            for (name, member) in members {
                let is_recent = name.ends_with("Time") && member.as_u64() > Some(1_700_000_000_000);
                if is_recent || (!is_hdfs && OF_THE_CLUSTER.contains(&name.as_str())) {
                    *member = "some".into();
                }
                simplify(member, is_hdfs);
            }
        }
        _ => {}
    }
}

async fn answers_as_the_name_node(server: Server, scripts: &[&str]) {
    let name_node = required("HOWDAH_TEST_WEBHDFS_URL");
    let ours = format!("{}/ours", server.root);
    let theirs = format!("{}/real", server.root);
    let mut differences = Vec::new();
    let lines = scripts.iter().flat_map(|script| script.lines());
    for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
        // Marks a request that only the status code is compared for.
        let (is_loose, line) = line.strip_prefix("~ ").map_or((false, line), |rest| (true, rest));
        let (found, expected) = tokio::join!(
            ask(&server, server.daemon.http(), &ours, line),
            ask(&server, &name_node, &theirs, line)
        );
        if found[0] != expected[0] || (found != expected && !is_loose) {
            differences.push(format!("{line}\n    Howdah:   {found}\n    NameNode: {expected}"));
        }
    }
    ask(&server, &name_node, &server.root, "DELETE ?op=DELETE&recursive=true").await;
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[tokio::test]
#[ignore = "needs HDFS"]
async fn the_local_store_answers_as_the_name_node() {
    answers_as_the_name_node(Server::local().await, &[ANY_STORE]).await;
}

#[tokio::test]
#[ignore = "needs HDFS"]
async fn hdfs_answers_as_the_name_node() {
    answers_as_the_name_node(Server::hdfs().await, &[ANY_STORE, HDFS_ONLY]).await;
}
