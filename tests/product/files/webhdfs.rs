//! `/webhdfs/v1`, where no other program is needed.

use std::cell::Cell;

use serde_json::{Value, json};

use super::{Ask, Server, header, json, text};

on_both_stores! {
    a_name_is_decoded_once_and_keeps_its_plus
    a_rename_replaces_only_when_asked_and_in_one_step
    a_listed_file_has_no_name
    a_range_may_run_past_the_end
    an_upload_is_redirected_with_its_credentials
}

async fn entries(server: &Server, rest: &str) -> Vec<Value> {
    let listing = json(server.webhdfs("GET", &format!("{rest}?op=LISTSTATUS")).await).await;
    listing["FileStatuses"]["FileStatus"].as_array().unwrap().clone()
}

async fn a_name_is_decoded_once_and_keeps_its_plus(server: &Server) {
    assert_eq!(server.webhdfs_sending("PUT", "/x+y?op=CREATE", "12").await.status(), 201);
    assert_eq!(server.webhdfs_sending("POST", "/x+y?op=APPEND", "34").await.status(), 200);
    assert_eq!(server.webhdfs("PUT", "/50%25?op=CREATE").await.status(), 201);
    assert_eq!(text(server.webhdfs("GET", "/x+y?op=OPEN").await).await, "1234");
    let listed = entries(server, "").await;
    assert_eq!(listed.iter().map(|it| &it["pathSuffix"]).collect::<Vec<_>>(), ["50%", "x+y"]);
}

async fn a_rename_replaces_only_when_asked_and_in_one_step(server: &Server) {
    server.put("/a", "new").await;
    server.put("/b", "old").await;
    let rename = format!("/a?op=RENAME&destination={}/b", server.root);
    assert_eq!(json(server.webhdfs("PUT", &rename).await).await, json!({"boolean": false}));
    assert_eq!([server.get("/a").await, server.get("/b").await], ["new", "old"]);

    let is_replacing = Cell::new(true);
    let replacing = async {
        for _ in 0..10 {
            server.put("/a", "new").await;
            let moved = server.webhdfs("PUT", &format!("{rename}&renameoptions=OVERWRITE")).await;
            assert_eq!(moved.status(), 200);
        }
        is_replacing.set(false);
    };
    let looking = async {
        while is_replacing.get() {
            assert_eq!(server.webhdfs("GET", "/b?op=GETFILESTATUS").await.status(), 200);
        }
    };
    tokio::join!(replacing, looking);
    assert_eq!(server.get("/b").await, "new");
    assert_eq!(server.names("").await, ["b"]);
}

async fn a_listed_file_has_no_name(server: &Server) {
    server.put("/d/f", "abc").await;
    for (listed, name) in [("/d/f", ""), ("/d", "f")] {
        let found = entries(server, listed).await;
        let found: Vec<_> =
            found.iter().map(|it| json!([it["type"], it["length"], it["pathSuffix"]])).collect();
        assert_eq!(found, [json!(["FILE", 3, name])]);
    }
}

async fn a_range_may_run_past_the_end(server: &Server) {
    server.put("/f", "0123456789").await;
    assert_eq!(text(server.webhdfs("GET", "/f?op=OPEN&offset=7&length=100").await).await, "789");
}

async fn an_upload_is_redirected_with_its_credentials(server: &Server) {
    let url = format!("{}/webhdfs/v1{}/f?op=CREATE", server.daemon.http(), server.root);
    let stranger = server.http.put(&url).answer().await;
    assert_eq!(stranger.status(), 401);
    assert_eq!(json(stranger).await["RemoteException"]["exception"], "SecurityException");

    let url = format!("{url}&delegation={}", server.daemon.token);
    let first = server.http.put(&url).body("not stored").answer().await;
    assert_eq!((first.status().as_u16(), server.entries_held().await), (307, 0));
    let told = json(server.http.put(format!("{url}&noredirect=true")).answer().await).await;
    assert_eq!(told["Location"], header(&first, "location"));
    assert_eq!(server.http.put(header(&first, "location")).body("x").code().await, 201);
    assert_eq!(server.get("/f").await, "x");
}

#[tokio::test]
async fn the_local_store_says_what_it_cannot_do() {
    let server = Server::local().await;
    server.put("/f", "x").await;
    for (method, rest) in [
        ("GET", "/f?op=GETACLSTATUS"),
        ("PUT", "/f?op=SETXATTR&xattr.name=user.a&flag=CREATE"),
        ("PUT", "?op=CREATESNAPSHOT"),
        ("PUT", "/f?op=SETREPLICATION&replication=3"),
    ] {
        let url = format!("{}/webhdfs/v1{}{rest}", server.daemon.http(), server.root);
        let request = server.http.request(method.parse().unwrap(), url);
        let refusal = request.bearer_auth(&server.daemon.token).answer().await;
        assert_eq!(refusal.status(), 400, "{rest}");
        let exception = &json(refusal).await["RemoteException"];
        assert_eq!(exception["javaClassName"], "java.lang.UnsupportedOperationException");
    }
}

#[tokio::test]
async fn a_long_listing_crosses_its_pages() {
    let server = Server::local().await;
    for index in 0..2500 {
        server.sandbox.write(&format!("home/files{}/{index:04}", server.root), "");
    }
    assert_eq!(entries(&server, "").await.len(), 2500);
    let batch = json(server.webhdfs("GET", "?op=LISTSTATUS_BATCH&startafter=0999").await).await;
    let batch = &batch["DirectoryListing"];
    assert_eq!(batch["partialListing"]["FileStatuses"]["FileStatus"][0]["pathSuffix"], "1000");
    assert_eq!(batch["remainingEntries"], 500);
}
