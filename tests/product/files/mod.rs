//! The file server, on the local store and on HDFS.

/// Runs each named case, which takes a [`Server`], on both stores.
macro_rules! on_both_stores {
    ($($case:ident)*) => {
        mod local {
            $(#[tokio::test]
            async fn $case() {
                super::$case(&crate::files::Server::local().await).await;
            })*
        }
        mod needs_hadoop {
            $(#[tokio::test]
            #[ignore = "needs HDFS"]
            async fn $case() {
                let server = crate::files::Server::hdfs().await;
                super::$case(&server).await;
                server.remove().await;
            })*
        }
    };
}

mod faults;
mod needs_hadoop;
mod plain;
mod resumable;
mod webhdfs;

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use howdah_common::{Error, Listing, Role};
use reqwest::{Body, RequestBuilder, Response, redirect::Policy};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::{io::AsyncWriteExt, net::TcpStream};

use crate::harness::{Daemon, Sandbox, required};

/// A gateway that believes `user.name`, with an empty folder in its store.
struct Server {
    daemon: Daemon,
    sandbox: Sandbox,
    root: String,
    is_hdfs: bool,
    http: reqwest::Client,
}

impl Server {
    async fn local() -> Self {
        Self::start(Sandbox::new(), false).await
    }

    async fn hdfs() -> Self {
        let settings = format!("[hadoop]\nconf_dir = {:?}", required("HOWDAH_TEST_HADOOP_CONF"));
        Self::start(Sandbox::with_settings(&settings), true).await
    }

    async fn start(sandbox: Sandbox, is_hdfs: bool) -> Self {
        let daemon = sandbox.daemon(&["gateway", "--auth", "simple"]);
        let root = format!("/tmp/files-{}", uuid::Uuid::new_v4());
        let http = reqwest::Client::builder().no_proxy().redirect(Policy::none());
        let http = http.tls_certs_only([]).build().unwrap();
        let server = Self { daemon, sandbox, root, is_hdfs, http };
        assert_eq!(server.webhdfs("PUT", "?op=MKDIRS&permission=777").await.status(), 200);
        server
    }

    async fn remove(self) {
        assert_eq!(self.files("DELETE", "?recursive=true").code().await, 204);
    }

    /// `rest` follows the test's own folder, and is already escaped.
    fn files(&self, method: &str, rest: &str) -> RequestBuilder {
        self.files_with(&self.daemon.token, method, rest)
    }

    fn files_with(&self, token: &str, method: &str, rest: &str) -> RequestBuilder {
        let url = format!("{}/files{}{rest}", self.daemon.http(), self.root);
        self.http.request(method.parse().unwrap(), url).bearer_auth(token)
    }

    async fn token(&self, user: &str, roles: &[Role]) -> String {
        self.daemon.client().create_token(user, roles, None).await.unwrap().secret.unwrap()
    }

    async fn webhdfs(&self, method: &str, rest: &str) -> Response {
        self.webhdfs_sending(method, rest, "").await
    }

    async fn webhdfs_sending(&self, method: &str, rest: &str, body: &'static str) -> Response {
        let base = self.daemon.http();
        let user = howdah_common::os_user();
        let url = format!("{base}/webhdfs/v1{}{rest}&user.name={user}", self.root);
        in_two_steps(&self.http, method, &url, body).await
    }

    async fn put(&self, rest: &str, content: impl Into<Body>) {
        let response = self.files("PUT", rest).body(content).answer().await;
        assert!(response.status().is_success(), "{}", response.text().await.unwrap());
    }

    async fn get(&self, rest: &str) -> String {
        text(self.files("GET", rest).answer().await.error_for_status().unwrap()).await
    }

    async fn names(&self, rest: &str) -> Vec<String> {
        let listing: Listing = serde_json::from_str(&self.get(rest).await).unwrap();
        listing.entries.iter().map(|entry| entry.path.name().into()).collect()
    }

    /// How many files and folders the test's folder holds, with those that listings leave out.
    async fn entries_held(&self) -> u64 {
        if !self.is_hdfs {
            let folder = self.sandbox.path(&format!("home/files{}", self.root));
            return walkdir::WalkDir::new(folder).min_depth(1).into_iter().count() as u64;
        }
        let usage = json(self.webhdfs("GET", "?op=GETQUOTAUSAGE").await).await;
        usage["QuotaUsage"]["fileAndDirectoryCount"].as_u64().unwrap() - 1
    }

    /// An upload that promises `length` bytes, sends `start`, and stays open.
    async fn begin_upload(&self, rest: &str, length: usize, start: &[u8]) -> TcpStream {
        let address = self.daemon.http().trim_start_matches("http://");
        let mut socket = TcpStream::connect(address).await.unwrap();
        let head = format!(
            "PUT /files{}{rest} HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {}\r\n\
             Content-Length: {length}\r\n\r\n",
            self.root, self.daemon.token
        );
        socket.write_all(&[head.as_bytes(), start].concat()).await.unwrap();
        socket
    }
}

trait Ask: Sized {
    async fn answer(self) -> Response;

    async fn code(self) -> u16 {
        self.answer().await.status().as_u16()
    }

    async fn refusal(self, code: u16) -> Error {
        let response = self.answer().await;
        assert_eq!(response.status(), code);
        response.json().await.unwrap()
    }
}

impl Ask for RequestBuilder {
    async fn answer(self) -> Response {
        self.send().await.unwrap()
    }
}

/// A WebHDFS request. The body goes only to where the first answer points.
async fn in_two_steps(
    http: &reqwest::Client,
    method: &str,
    url: &str,
    body: impl Into<Body>,
) -> Response {
    let request = |url: &str| http.request(method.parse().unwrap(), url);
    let first = request(url).answer().await;
    match first.status().as_u16() {
        307 => request(header(&first, "location")).body(body).answer().await,
        _ => first,
    }
}

#[track_caller]
fn header<'a>(response: &'a Response, name: &str) -> &'a str {
    response.headers()[name].to_str().unwrap()
}

async fn text(response: Response) -> String {
    response.text().await.unwrap()
}

async fn json(response: Response) -> Value {
    response.json().await.unwrap()
}

fn digest_of(content: impl AsRef<[u8]>) -> String {
    format!("sha-256=:{}:", BASE64_STANDARD.encode(Sha256::digest(content)))
}

/// Bytes whose pattern lines up with no buffer's size.
fn pattern(length: usize) -> Vec<u8> {
    (0..=250).cycle().take(length).collect()
}

async fn until(what: &str, mut is_so: impl AsyncFnMut() -> bool) {
    let polling = async {
        while !is_so().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    let ended = tokio::time::timeout(Duration::from_secs(120), polling).await;
    assert!(ended.is_ok(), "gave up waiting until {what}");
}
