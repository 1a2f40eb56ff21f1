//! Uploads in pieces.

use std::{fs, time::SystemTime};

use howdah_common::{Kind, Role};
use reqwest::RequestBuilder;

use super::{Ask, Server, digest_of, header, json, pattern, until};

const ID: &str = "0123456789abcdef";

on_both_stores! {
    pieces_gather_unseen_and_appear_at_once
    bytes_outlast_a_broken_or_silent_connection
    a_wrong_or_abandoned_upload_leaves_nothing
}

fn piece(server: &Server, offset: usize, total: usize) -> RequestBuilder {
    server.files("PUT", &format!("/f?upload={ID}&offset={offset}&length={total}"))
}

async fn held_for(server: &Server, token: &str) -> usize {
    let response = server.files_with(token, "HEAD", &format!("/f?upload={ID}")).answer().await;
    header(&response, "upload-offset").parse().unwrap()
}

async fn held(server: &Server) -> usize {
    held_for(server, &server.daemon.token).await
}

async fn pieces_gather_unseen_and_appear_at_once(server: &Server) {
    server.put("/f", "old").await;
    assert_eq!(held(server).await, 0);
    let first = piece(server, 0, 10).body("01234").answer().await;
    assert_eq!((first.status().as_u16(), header(&first, "upload-offset")), (202, "5"));
    assert_eq!(piece(server, 3, 10).body("34").refusal(409).await.kind, Kind::Conflict);
    assert_eq!(held(server).await, 5);
    assert_eq!(held_for(server, &server.token("bob", &[Role::Read, Role::Write]).await).await, 0);

    assert_eq!(server.get("/f").await, "old");
    assert_eq!(server.names("").await, ["f"]);
    let listing = json(server.webhdfs("GET", "?op=LISTSTATUS").await).await;
    assert_eq!(listing["FileStatuses"]["FileStatus"].as_array().unwrap().len(), 1);

    let last = || piece(server, 5, 10).header("repr-digest", digest_of("0123456789")).body("56789");
    assert_eq!(last().header("if-none-match", "*").refusal(412).await.kind, Kind::AlreadyExists);
    assert_eq!(last().code().await, 201);
    assert_eq!(server.get("/f").await, "0123456789");
    assert_eq!(piece(server, 0, 0).code().await, 201);
    assert_eq!((server.get("/f").await, server.entries_held().await), (String::new(), 1));
}

async fn bytes_outlast_a_broken_or_silent_connection(server: &Server) {
    // More than the sockets hold, so that some of it has been stored.
    const SENT: usize = 12 << 20;
    let content = pattern(2 * SENT + 1001);
    let total = content.len();
    let mut offset = 0;
    let mut silent = Vec::new();
    for stays_open in [false, true] {
        let rest = format!("/f?upload={ID}&offset={offset}&length={total}");
        let socket = server.begin_upload(&rest, total - offset, &content[offset..][..SENT]).await;
        silent.extend(Some(socket).filter(|_| stays_open));
        let before = std::mem::replace(&mut offset, held(server).await);
        assert!(offset > before && offset <= before + SENT, "{before} to {offset}");
    }
    assert_eq!(piece(server, offset, total).body(content[offset..].to_vec()).code().await, 201);
    assert!(server.files("GET", "/f").answer().await.bytes().await.unwrap() == content);
}

async fn a_wrong_or_abandoned_upload_leaves_nothing(server: &Server) {
    server.put("/f", "old").await;
    for ending in [
        piece(server, 2, 4).header("repr-digest", digest_of("abcd")).body("cX"),
        piece(server, 2, 4).body("cde"),
        server.files("DELETE", &format!("/f?upload={ID}")),
    ] {
        assert_eq!(piece(server, 0, 4).body("ab").code().await, 202);
        assert_eq!(server.entries_held().await, 2);
        assert!([400, 204].contains(&ending.code().await));
        assert_eq!((held(server).await, server.entries_held().await), (0, 1));
    }
    for query in ["upload=", "upload=../x&offset=0&length=1", &format!("upload={ID}&offset=0")] {
        server.files("PUT", &format!("/f?{query}")).body("x").refusal(400).await;
    }
    assert_eq!(server.get("/f").await, "old");
    assert_eq!(fs::read_dir(server.sandbox.path("home/gateway/uploads")).unwrap().count(), 0);
}

#[tokio::test]
async fn a_restart_keeps_an_upload_and_sweeps_an_idle_one() {
    let mut server = Server::local().await;
    let idle = format!("/idle/g?upload={ID}&offset=0&length=4");
    assert_eq!(server.files("PUT", &idle).body("ab").code().await, 202);
    let only_file_in = |folder: &str| {
        fs::read_dir(server.sandbox.path(folder)).unwrap().next().unwrap().unwrap().path()
    };
    let note = only_file_in("home/gateway/uploads");
    let mut aged: serde_json::Value = serde_json::from_slice(&fs::read(&note).unwrap()).unwrap();
    aged["written"] = "2001-01-01T00:00:00Z".into();
    fs::write(&note, aged.to_string()).unwrap();
    let staged = only_file_in(&format!("home/files{}/idle", server.root));
    fs::File::open(&staged).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    assert_eq!(piece(&server, 0, 4).body("ab").code().await, 202);

    drop(server.daemon);
    fs::remove_file(server.sandbox.path("home/endpoints.json")).unwrap();
    server.daemon = server.sandbox.daemon(&["gateway"]);
    until("the idle upload is swept", async || !staged.exists() && !note.exists()).await;
    assert_eq!(piece(&server, 2, 4).body("cd").code().await, 201);
    assert_eq!(server.get("/f").await, "abcd");
}
