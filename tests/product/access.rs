//! Tokens, roles and TLS at the gateway.

use std::{
    process::Command,
    time::{Duration, Instant},
};

use howdah_client::JobQuery;
use howdah_common::{Kind, Role};
use howdah_net::Connector;
use howdah_thrift::{Channel, Method, idl};
use reqwest::StatusCode;

use crate::{
    harness::{Output, Sandbox, repository, wait_for},
    jobs::shell,
};

const ROLES: [Role; 5] = [Role::Read, Role::Write, Role::Jobs, Role::Exec, Role::Admin];

#[tokio::test]
async fn every_thrift_method_takes_a_token_with_its_role() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["gateway"]);
    let channel = Channel::new(Connector::new(daemon.thrift()).unwrap());
    let idl_text = std::fs::read_to_string(repository("thrift/howdah.thrift")).unwrap().leak();
    let (_, service) = idl_text.split_once("service Gateway {").unwrap();
    let declared = service.matches("throws (").count();
    let methods = idl_text
        .lines()
        .filter_map(|line| line.split_once("(1: Credentials")?.0.rsplit(' ').next());
    let mut tokens = Vec::new();
    for role in ROLES {
        tokens.push((role, daemon.token_of("alice", &[role]).await));
    }

    let mut walked = 0;
    for name in methods {
        // An empty request that gets past the guard fails as malformed, and so changes nothing.
        let try_with = async |token: &str| {
            let credentials = idl::Credentials::new(token.into(), None, None, None);
            let method = Method::<idl::Empty, idl::Empty>::new(name);
            channel.call(method, &credentials, idl::Empty {}).await.err().map(|error| error.kind)
        };
        assert_eq!(try_with("").await, Some(Kind::Unauthenticated), "{name}");
        let starts = |verbs: &[&str]| verbs.iter().any(|verb| name.starts_with(verb));
        let needed = if name.contains("Token") {
            Role::Admin
        } else if starts(&["get", "list", "glob", "read", "fetch", "find", "wait", "identify"]) {
            Role::Read
        } else if starts(&["submit", "check", "kill"]) {
            Role::Jobs
        } else {
            Role::Write
        };
        for (role, token) in &tokens {
            let is_allowed = [needed, Role::Admin].contains(role) || name == "getInfo";
            assert_eq!(
                try_with(token).await != Some(Kind::PermissionDenied),
                is_allowed,
                "{name} as {role}"
            );
        }
        walked += 1;
    }
    // Every method declares its exceptions, however its parameters are written.
    assert_eq!(walked, declared);
    assert!(walked > 0);
}

#[tokio::test]
async fn every_http_route_takes_a_token_with_its_role() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["gateway"]);
    let http = howdah_client::http_client(false).unwrap();
    for (method, route, needed) in [
        ("GET", "/files/", Role::Read),
        ("HEAD", "/files/a", Role::Read),
        ("PUT", "/files/a", Role::Write),
        ("DELETE", "/files/a", Role::Write),
        ("GET", "/webhdfs/v1/?op=LISTSTATUS&user.name=alice", Role::Read),
        ("PUT", "/webhdfs/v1/b?op=MKDIRS", Role::Write),
        ("POST", "/webhdfs/v1/b?op=CONCAT", Role::Write),
        ("DELETE", "/webhdfs/v1/b?op=DELETE", Role::Write),
        ("POST", "/rows", Role::Read),
        ("GET", "/metrics", Role::Read),
    ] {
        let request = || http.request(method.parse().unwrap(), format!("{}{route}", daemon.http()));
        assert_eq!(
            request().send().await.unwrap().status(),
            StatusCode::UNAUTHORIZED,
            "{method} {route}"
        );
        for role in ROLES {
            let status = request()
                .bearer_auth(daemon.token_of("alice", &[role]).await)
                .send()
                .await
                .unwrap()
                .status();
            assert_eq!(
                status != StatusCode::FORBIDDEN,
                [needed, Role::Admin].contains(&role),
                "{method} {route} as {role}"
            );
        }
    }
    assert_eq!(
        http.get(format!("{}/healthz", daemon.http())).send().await.unwrap().status(),
        StatusCode::OK
    );
}

/// Ten are free, and then four a second are. A slow machine only adds to that.
#[tokio::test]
async fn every_listener_slows_failed_sign_ins() {
    let http = howdah_client::http_client(false).unwrap();
    for listener in ["thrift", "http", "web"] {
        let sandbox = Sandbox::new();
        let daemon = sandbox.daemon(&["serve"]);
        let url = match listener {
            "http" => format!("{}/files/", daemon.http()),
            _ => format!("{}/api/v1/me", daemon.endpoints.web.as_ref().unwrap()),
        };
        let start = Instant::now();
        for guess in (0..14).map(|number| format!("guess-{number}")) {
            if listener == "thrift" {
                let refusal = daemon.client().with_token(&guess).info().await.unwrap_err();
                assert_eq!(refusal.kind, Kind::Unauthenticated);
            } else {
                let answer = http.get(&url).bearer_auth(guess).send().await.unwrap();
                assert_eq!(answer.status(), StatusCode::UNAUTHORIZED);
            }
        }
        assert!(start.elapsed() >= Duration::from_secs(1), "{listener}");
        daemon.client().info().await.unwrap();
    }
}

#[tokio::test]
async fn simple_authentication_opens_files_and_nothing_else() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["gateway", "--auth", "simple"]);
    let http = howdah_client::http_client(false).unwrap();
    for (route, status) in
        [("/files/?", 200), ("/webhdfs/v1/?op=LISTSTATUS&", 200), ("/metrics?", 401)]
    {
        let response =
            http.get(format!("{}{route}user.name=alice", daemon.http())).send().await.unwrap();
        assert_eq!(response.status(), status, "{route}");
    }
}

#[tokio::test]
async fn jobs_are_their_owners_and_local_programs_take_a_grant() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["gateway"]);
    let alice = daemon.client_of("alice", &[Role::Read, Role::Jobs, Role::Exec]).await;
    let bob = daemon.client_of("bob", &[Role::Read, Role::Jobs]).await;
    let job = shell(&sandbox, "true");
    let id = alice.submit("key", &job, None).await.unwrap().id;

    assert_eq!(bob.job(&id).await.unwrap_err().kind, Kind::NotFound);
    assert_eq!(bob.kill(&id).await.unwrap_err().kind, Kind::NotFound);
    assert_eq!(bob.read_log(&id, 0, Duration::ZERO).await.unwrap_err().kind, Kind::NotFound);
    assert_eq!(bob.jobs(JobQuery::default()).await.unwrap(), []);
    assert_eq!(daemon.client().jobs(JobQuery::default()).await.unwrap()[0].id, id);
    for denied in [bob.clone(), bob.acting_as("alice"), daemon.client().acting_as("bob")] {
        assert_eq!(
            denied.submit("key", &job, None).await.unwrap_err().kind,
            Kind::PermissionDenied
        );
    }
    assert!(sandbox.read("home/audit.log").contains(r#""user":"alice","action":"submitJob""#));
}

#[test]
fn tokens_expire_and_are_revoked_and_are_stored_only_as_hashes() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["gateway"]);
    let list_jobs_with = |token: &serde_json::Value| {
        let mut command =
            sandbox.command(&["job", "list", "--home", "elsewhere", "--gateway", daemon.thrift()]);
        Output::of(command.env("HOWDAH_TOKEN", token["secret"].as_str().unwrap()))
    };
    let brief = sandbox.json(&["token", "create", "bob", "--expires", "1ms", "--json"]);
    wait_for("the token to expire", || {
        list_jobs_with(&brief).stderr.contains("has expired").then_some(())
    });

    let lasting = sandbox.json(&["token", "create", "alice", "--json"]);
    list_jobs_with(&lasting).expect_code(0);
    sandbox.ok(&["token", "revoke", lasting["id"].as_str().unwrap()]);
    list_jobs_with(&lasting).expect_code(1).expect_stderr("was revoked");

    let search =
        |text: &str| Output::of(Command::new("grep").args(["-rqF", text]).arg(sandbox.home())).code;
    assert_eq!(
        (search(lasting["secret"].as_str().unwrap()), search(&daemon.token)),
        (Some(1), Some(0))
    );
}

#[test]
fn listening_beyond_loopback_in_the_clear_takes_a_flag() {
    let arguments = ["gateway", "--thrift-listen", "0.0.0.0:0", "--http-listen", "127.0.0.1:0"];
    Sandbox::new().run(&arguments).expect_code(2).expect_stderr("--allow-plaintext");
}

mod needs_tools {
    use super::*;

    #[test]
    #[ignore = "needs openssl"]
    fn tls_covers_thrift_and_http_and_is_verified() {
        let sandbox = Sandbox::with_settings(
            "[tls]\ncertificate = 'cert.pem'\nkey = 'key.pem'\nhost = '127.0.0.1'",
        );
        let make = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test \
                    -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
        Output::of(
            Command::new("openssl").args(make.split_whitespace()).current_dir(sandbox.home()),
        )
        .expect_code(0);
        sandbox.write("home/files/a", "secret");
        let daemon = sandbox.daemon(&["gateway"]);
        assert!(daemon.http().starts_with("https://"));

        sandbox.run(&["fs", "cat", "/a"]).expect_code(1).expect_stderr("certificate");
        let trusting = Output::of(
            sandbox
                .command(&["fs", "cat", "/a"])
                .env("SSL_CERT_FILE", sandbox.path("home/cert.pem")),
        );
        assert_eq!(trusting.expect_code(0).stdout, "secret");
    }
}
