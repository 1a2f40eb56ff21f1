//! A fault that will not pass ends the step and says so, and an outage does neither.

use std::sync::{Arc, Mutex};

use howdah_client::Client;
use howdah_common::Kind;
use howdah_net::Listener;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    net::TcpStream,
    task::JoinHandle,
};
use url::Url;

use super::{
    connections::{INDEX, KV, TABLE, site_with},
    rig::{RUNTIME, Site},
};
use crate::harness::{Sandbox, required, wait_for};

const LASTING: &str = "this will not pass by waiting";
const HTTP: &[u8] = b"HTTP/1.1 400 Bad Request\r\ncontent-length: 0\r\n\r\n";
const SSH: &[u8] = b"SSH-2.0-OpenSSH_9.6\r\n";

#[derive(Clone)]
enum Conduct {
    /// Gives these bytes to whatever it is sent.
    Answers(&'static [u8]),
    HangsUp,
    /// Relays to this address.
    Relays(String),
}

/// A server on loopback.
struct Peer {
    address: String,
    conduct: Arc<Mutex<Conduct>>,
    task: JoinHandle<()>,
}

impl Peer {
    fn that(conduct: Conduct) -> Self {
        let _inside = RUNTIME.enter();
        let listener = Listener::private().unwrap();
        let address = listener.address();
        let conduct = Arc::new(Mutex::new(conduct));
        let shared = conduct.clone();
        let task = RUNTIME.spawn(listener.serve(move |mut client| async move {
            let conduct = shared.lock().unwrap().clone();
            match conduct {
                Conduct::Answers(answer) => {
                    client.read_u8().await.ok();
                    client.write_all(answer).await.ok();
                    client.read_to_end(&mut Vec::new()).await.ok();
                }
                Conduct::HangsUp => {}
                Conduct::Relays(address) => {
                    let mut server = TcpStream::connect(address).await.unwrap();
                    copy_bidirectional(&mut client, &mut server).await.ok();
                }
            }
        }));
        Self { address, conduct, task }
    }

    fn url(&self, template: &str) -> String {
        template.replace("PEER", &self.address)
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.task.abort();
    }
}

fn site_at(url: &str, sink: &str) -> Site {
    site_with(&format!("[connections.service]\nurl = '{url}'"), sink)
}

#[track_caller]
fn expect_lasting(url: &str, sink: &str, cause: &str) {
    let site = site_at(url, sink);
    let run = site.run(1, &["--detach"]).expect_code(0).stdout;
    let ended = site.ending(run.trim()).to_string();
    for words in ["\"failed\"", cause, LASTING, "[connections.service]"] {
        assert!(ended.contains(words), "{url}: no `{words}` in {ended}");
    }
}

#[test]
fn a_sink_that_meets_another_protocol_fails() {
    let page = b"HTTP/1.1 404 Not Found\r\ncontent-length: 6\r\nconnection: close\r\n\r\n<html>";
    for (url, sink, answer, cause) in [
        ("postgres://pg@PEER/db", TABLE, HTTP, "does not speak as PostgreSQL"),
        ("postgres://pg@PEER/db?sslmode=disable", TABLE, b"xxxxxx", "does not speak as PostgreSQL"),
        ("postgres://pg@PEER/db?sslmode=require", TABLE, b"N", "TLS cannot be agreed"),
        ("postgres://pg@PEER/db?sslmode=verify-ca&sslrootcert=/no/such", TABLE, b"S", "for TLS"),
        ("redis://PEER", KV, HTTP, "does not speak as Redis"),
        ("rediss://PEER", KV, HTTP, "TLS cannot be agreed"),
        ("http://PEER", INDEX, SSH, "does not speak as OpenSearch"),
        ("http://PEER", INDEX, page, "does not speak as OpenSearch"),
        ("https://PEER", INDEX, HTTP, "TLS cannot be agreed"),
    ] {
        let peer = Peer::that(Conduct::Answers(answer));
        expect_lasting(&peer.url(url), sink, cause);
    }
}

#[test]
fn a_sink_that_is_starting_full_or_hanging_up_is_waited_for() {
    let starting = b"E\0\0\0\x24SFATAL\0C57P03\0Mit is starting\0\0\0";
    let full = b"-ERR max number of clients reached\r\n";
    let proxy = b"HTTP/1.1 502 Bad Gateway\r\ncontent-length: 0\r\nconnection: close\r\n\r\n";
    for (url, sink, conduct) in [
        ("postgres://pg@PEER/db?sslmode=disable", TABLE, Conduct::Answers(starting)),
        ("postgres://pg@PEER/db", TABLE, Conduct::HangsUp),
        ("redis://:word@PEER", KV, Conduct::Answers(full.repeat(3).leak())),
        ("rediss://PEER", KV, Conduct::HangsUp),
        ("http://PEER", INDEX, Conduct::Answers(proxy)),
        ("https://PEER", INDEX, Conduct::HangsUp),
    ] {
        let peer = Peer::that(conduct);
        let site = site_at(&peer.url(url), sink);
        let run = site.run(1, &["--detach"]).expect_code(0).stdout;
        wait_for("the outage to show", || {
            let run = site.api(&format!("runs/{}", run.trim()))?;
            assert!(!run.contains("\"failed\""), "{url}: {run}");
            run.contains("an outage").then_some(())
        });
    }
}

#[test]
fn an_address_that_is_no_gateway_fails_unless_a_job_may_be_running_there() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["gateway"]);
    let peer = Peer::that(Conduct::Answers(HTTP));
    RUNTIME.block_on(async {
        let secured = Client::new(&peer.url("tls://PEER"), &daemon.token).unwrap();
        assert!(secured.info().await.unwrap_err().message.contains("TLS cannot be agreed"));
        let client = Client::new(&peer.address, &daemon.token).unwrap();
        let error = client.job("any").await.unwrap_err();
        assert_eq!(error.kind, Kind::Internal);
        assert!(error.hint.unwrap().contains(LASTING));

        *peer.conduct.lock().unwrap() = Conduct::Relays(daemon.thrift().into());
        client.info().await.unwrap();
        *peer.conduct.lock().unwrap() = Conduct::Answers(HTTP);
        drop(daemon);
        // The relayed connection goes with the gateway.
        while client.info().await.unwrap_err().kind == Kind::Unavailable {}
        assert_eq!(client.job("any").await.unwrap_err().kind, Kind::Unavailable);
    });
}

fn changed(variable: &str, change: impl FnOnce(&mut Url)) -> String {
    let mut url = Url::parse(&required(variable)).unwrap();
    change(&mut url);
    url.into()
}

mod needs_postgres {
    use super::*;

    #[test]
    #[ignore = "needs PostgreSQL"]
    fn a_wrong_password_or_database_fails() {
        let url = changed("HOWDAH_TEST_POSTGRES_URL", |url| url.set_password(Some("x")).unwrap());
        expect_lasting(&url, TABLE, "password");
        let url = changed("HOWDAH_TEST_POSTGRES_URL", |url| url.set_path("/nowhere"));
        expect_lasting(&url, TABLE, "nowhere");
    }
}

mod needs_redis {
    use super::*;

    #[test]
    #[ignore = "needs Redis"]
    fn a_wrong_password_or_database_fails() {
        let url = changed("HOWDAH_TEST_REDIS_URL", |url| url.set_password(Some("x")).unwrap());
        expect_lasting(&url, KV, "password");
        let url = changed("HOWDAH_TEST_REDIS_URL", |url| url.set_path("/9999"));
        expect_lasting(&url, KV, "out of range");
    }
}
