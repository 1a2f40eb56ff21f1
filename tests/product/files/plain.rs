//! `/files`.

use std::{fs, process::Command};

use howdah_common::{Kind, Listing};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{Ask, Server, digest_of, header, pattern, text, until};
use crate::harness::Output;

on_both_stores! {
    a_file_goes_up_comes_down_and_is_deleted
    ranges_give_exactly_their_bytes
    conditions_follow_the_files_version
    a_served_file_never_runs_as_a_page
    a_listing_comes_whole_or_in_pages
    a_folder_comes_as_a_tar_or_merged
    a_wrong_digest_or_a_broken_connection_changes_nothing
    a_refusal_reaches_a_client_that_is_still_sending
    bad_requests_are_told_why
}

async fn a_file_goes_up_comes_down_and_is_deleted(server: &Server) {
    let content = pattern(3_000_001);
    assert_eq!(server.files("PUT", "/a/b/f").code().await, 201);
    assert_eq!(server.get("/a/b/f").await, "");
    assert_eq!(server.files("PUT", "/a/b/f").body(content.clone()).code().await, 204);
    assert!(server.files("GET", "/a/b/f").answer().await.bytes().await.unwrap() == content);
    assert_eq!(header(&server.files("HEAD", "/a/b/f").answer().await, "content-length"), "3000001");

    assert_eq!(server.files("DELETE", "/a").refusal(409).await.kind, Kind::NotEmpty);
    assert_eq!(server.files("DELETE", "/a?recursive=true").code().await, 204);
    for method in ["GET", "HEAD", "DELETE"] {
        assert_eq!(server.files(method, "/a/b/f").code().await, 404, "{method}");
    }
}

async fn ranges_give_exactly_their_bytes(server: &Server) {
    server.put("/f", "0123456789").await;
    let ranged = |range| server.files("GET", "/f").header("range", range);
    for (range, extent, content) in
        [("bytes=2-4", "2-4", "234"), ("bytes=7-100", "7-9", "789"), ("bytes=-2", "8-9", "89")]
    {
        let part = ranged(range).answer().await;
        assert_eq!(part.status(), 206);
        assert_eq!(header(&part, "content-range"), format!("bytes {extent}/10"));
        assert_eq!(text(part).await, content);
    }
    let beyond = ranged("bytes=10-").answer().await;
    assert_eq!((beyond.status().as_u16(), header(&beyond, "content-range")), (416, "bytes */10"));
    assert_eq!(text(ranged("bytes=0-1,3-4").answer().await).await, "0123456789");
}

async fn conditions_follow_the_files_version(server: &Server) {
    server.put("/f", "old").await;
    let old = server.files("HEAD", "/f").answer().await;
    let tag = header(&old, "etag");
    let date = header(&old, "last-modified");
    let with = |method, name, value: &str| server.files(method, "/f").header(name, value);
    for (name, value, code) in [
        ("if-none-match", &*format!("\"x\", W/{tag}"), 304),
        ("if-none-match", "\"x\"", 200),
        ("if-match", tag, 200),
        ("if-match", &format!("W/{tag}"), 412),
        ("if-modified-since", date, 304),
        ("if-modified-since", "Sun, 06 Nov 1994 08:49:37 GMT", 200),
        ("if-unmodified-since", "Sun, 06 Nov 1994 08:49:37 GMT", 412),
    ] {
        assert_eq!(with("GET", name, value).code().await, code, "{name}: {value}");
    }
    let the_rest = || with("GET", "if-range", tag).header("range", "bytes=1-");
    assert_eq!(text(the_rest().answer().await).await, "ld");

    let exists = with("PUT", "if-none-match", "*").body("new").refusal(412).await;
    assert_eq!(exists.kind, Kind::AlreadyExists);
    assert_eq!(with("PUT", "if-match", tag).body("new").code().await, 204);
    assert_eq!(text(the_rest().answer().await).await, "new");
    for method in ["PUT", "DELETE", "GET"] {
        assert_eq!(with(method, "if-match", tag).code().await, 412, "{method}");
    }
    assert_eq!(server.get("/f").await, "new");
}

async fn a_served_file_never_runs_as_a_page(server: &Server) {
    let name = "/%22%0D%0Ax%3Cb%3E.html";
    server.put(name, "<script>alert(1)</script>").await;
    for response in [
        server.files("GET", name).answer().await,
        server.files("GET", "?format=merged").answer().await,
        server.webhdfs("GET", &format!("{name}?op=OPEN")).await,
    ] {
        assert_eq!(header(&response, "content-type"), "application/octet-stream");
        assert_eq!(header(&response, "x-content-type-options"), "nosniff");
        assert!(header(&response, "content-security-policy").starts_with("sandbox"));
        assert!(header(&response, "content-disposition").starts_with("attachment; filename=\""));
        assert!(!header(&response, "content-disposition").contains('<'));
    }
}

async fn a_listing_comes_whole_or_in_pages(server: &Server) {
    for name in ["/50%25", "/a+b", "/b%20c", "/d/inner"] {
        server.put(name, "x").await;
    }
    assert_eq!(server.names("/").await, ["50%", "a+b", "b c", "d"]);
    let page: Listing = serde_json::from_str(&server.get("?limit=2&after=50%25").await).unwrap();
    assert_eq!((page.entries.len(), page.entries[1].path.name(), page.remaining), (2, "b c", 1));
}

async fn a_folder_comes_as_a_tar_or_merged(server: &Server) {
    let long = format!("day=1/{}", "é".repeat(100));
    let files = [("_SUCCESS", ""), (&long, "a\n"), ("part-0", "b\n"), ("part-1", "c\n")];
    for (name, content) in files.iter().chain(&[("_logs/x", "log"), (".part-0.crc", "crc")]) {
        server.put(&format!("/_out/{name}"), content.to_string()).await;
    }
    server.webhdfs("PUT", "/_out/empty?op=MKDIRS").await;
    assert_eq!(server.get("/_out?format=merged").await, "a\nb\nc\n");

    let tar = server.files("GET", "/_out?format=tar").answer().await.bytes().await.unwrap();
    let tar = server.sandbox.write("unpacked/out.tar", tar);
    let folder = tar.parent().unwrap();
    Output::of(Command::new("tar").args(["xf", "out.tar"]).current_dir(folder)).expect_code(0);
    for (name, content) in files {
        assert_eq!(fs::read_to_string(folder.join("_out").join(name)).unwrap(), content);
    }
    assert!(folder.join("_out/empty").is_dir());

    server.put("/_out/part-2.parquet", "PAR1").await;
    let refusal = server.files("GET", "/_out?format=merged").refusal(400).await;
    assert!(refusal.message.contains("part-2.parquet"), "{refusal}");
}

async fn a_wrong_digest_or_a_broken_connection_changes_nothing(server: &Server) {
    let stating = |path, digest| server.files("PUT", path).header("content-digest", digest);
    assert_eq!(stating("/f", digest_of("old")).body("old").code().await, 201);
    for path in ["/f", "/new/g"] {
        let wrong = stating(path, digest_of("other")).body("new").refusal(400).await;
        assert!(wrong.message.contains("digest"), "{wrong}");
        stating(path, "md5=:AAAA:".into()).body("new").refusal(400).await;
        // More than the sockets hold, so the gateway has begun to write.
        drop(server.begin_upload(path, 32 << 20, &vec![0; 16 << 20]).await);
    }
    until("no litter is left", async || server.entries_held().await == 1).await;
    assert_eq!(server.get("/f").await, "old");
}

async fn a_refusal_reaches_a_client_that_is_still_sending(server: &Server) {
    server.put("/d/f", "x").await;
    let mut socket = server.begin_upload("/d", 16 << 20, &vec![0; 16 << 20]).await;
    let mut start = [0; 12];
    socket.read_exact(&mut start).await.unwrap();
    assert_eq!(&start, b"HTTP/1.1 409");
}

async fn bad_requests_are_told_why(server: &Server) {
    server.put("/f", "x").await;
    for (method, rest, code, words) in [
        ("GET", "/%FF", 400, "UTF-8"),
        ("GET", "/a%00b", 400, "NUL"),
        ("GET", "/..%2F..%2F..%2Ftoken", 400, "climbs"),
        ("GET", "?format=zip", 400, "`zip`"),
        ("GET", "?limit=many", 400, "`limit`"),
        ("PUT", "/d/", 400, "folder"),
        ("PUT", "/f/below", 409, "/f"),
        ("DELETE", "/f?recursive=yes", 400, "`recursive`"),
        ("POST", "/f", 405, "POST"),
    ] {
        let refusal = server.files(method, rest).refusal(code).await;
        assert!(refusal.message.contains(words), "{method} {rest}: {refusal}");
    }
    server.files("PUT", "/f").header("content-range", "bytes 1-1/2").body("y").refusal(400).await;
    assert_eq!(server.get("/f").await, "x");
}

#[tokio::test]
async fn a_writer_who_gets_in_during_a_conditional_upload_wins() {
    let server = Server::local().await;
    server.put("/f", "old").await;
    let tag = header(&server.files("HEAD", "/f").answer().await, "etag").to_owned();
    let (mut sender, receiver) = tokio::io::duplex(1 << 20);
    let body = reqwest::Body::wrap_stream(tokio_util::io::ReaderStream::new(receiver));
    let slow = tokio::spawn(server.files("PUT", "/f").header("if-match", tag).body(body).send());
    sender.write_all(&vec![0; 32 << 20]).await.unwrap();
    server.put("/f", "quick").await;
    drop(sender);
    assert_eq!(slow.await.unwrap().unwrap().status(), 412);
    assert_eq!(server.get("/f").await, "quick");
}
