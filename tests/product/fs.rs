//! `howdah fs`.

use std::{
    fs,
    io::{self, Read},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    thread,
};

use rand::{Rng, SeedableRng, rngs::StdRng};

use crate::harness::{Output, Sandbox};

fn with_logs() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("logs/a.log", "one\n");
    sandbox.write("logs/b 日志%20?.log", "two\n");
    sandbox.write("logs/_SUCCESS", "marker");
    sandbox.write("logs/old/c.txt", "three\n");
    fs::create_dir(sandbox.path("logs/empty")).unwrap();
    sandbox.ok(&["fs", "put", "logs", "/data"]);
    sandbox
}

#[test]
fn a_folder_goes_up_and_comes_down_whole() {
    let sandbox = with_logs();
    assert_eq!(
        sandbox.ok(&["fs", "-ls", "-R", "-C", "/data"]),
        "/data/_SUCCESS\n/data/a.log\n/data/b 日志%20?.log\n/data/empty\n/data/old\n/data/old/c.txt\n"
    );
    sandbox.ok(&["fs", "get", "/data", "back"]);
    let diff = ["-r", "logs", "back"];
    Output::of(std::process::Command::new("diff").args(diff).current_dir(sandbox.path("")))
        .expect_code(0);

    assert_eq!(sandbox.ok(&["fs", "cat", "/data/*.log"]), "one\ntwo\n");
    sandbox.ok(&["fs", "-getmerge", "-nl", "/data", "all"]);
    assert_eq!(sandbox.read("all"), "one\n\ntwo\n\n");
    assert_eq!(sandbox.json(&["fs", "du", "-s", "--json", "/data"])[0]["length"], 20);
    assert_eq!(sandbox.json(&["fs", "ls", "--json", "-S", "/data"])[0]["path"], "/data/_SUCCESS");
    assert_eq!(sandbox.json(&["fs", "ls", "--json", "/data/empty"]), serde_json::json!([]));
}

#[test]
fn nothing_is_replaced_or_deleted_unasked() {
    let sandbox = with_logs();
    let refused = |args: &[&str], hint| sandbox.run(args).expect_code(1).expect_stderr(hint);
    sandbox.write("a.log", "new\n");
    refused(&["fs", "put", "a.log", "/data"], "-f replaces it");
    refused(&["fs", "get", "/data/a.log"], "-f replaces it");
    refused(&["fs", "cp", "/data/old/c.txt", "/data/a.log"], "-f replaces");
    refused(&["fs", "mv", "/data/*.log", "/data/old/c.txt"], "is not a folder");
    refused(&["fs", "rm", "/data"], "-r deletes it");
    refused(&["fs", "rm", "-r", ""], "a path is empty");
    refused(&["fs", "rmdir", "/data/old"], "/data/old");
    refused(&["fs", "touchz", "/data/a.log"], "not an empty file");
    refused(&["fs", "mkdir", "/x/y"], "-p makes");
    refused(&["fs", "getmerge", "/data/a.log", "/missing", "a.log"], "/missing");
    assert_eq!(refused(&["fs", "cat", "/missing", "/data/a.log"], "/missing").stdout, "one\n");
    assert_eq!(sandbox.read("a.log"), "new\n");

    sandbox.ok(&["fs", "put", "-f", "a.log", "/data"]);
    assert_eq!(sandbox.ok(&["fs", "tail", "/data/a.log"]), "new\n");
}

#[test]
fn files_are_moved_changed_and_deleted_as_in_hadoop() {
    let sandbox = with_logs();
    sandbox.ok(&["fs", "cp", "/data/old", "/copy"]);
    sandbox.ok(&["fs", "mv", "/data/*.log", "/copy"]);
    sandbox.ok(&["fs", "chmod", "-R", "go=", "/copy"]);
    sandbox.ok(&["fs", "chmod", "g+r", "hdfs:///copy/a.log"]);
    assert_eq!(
        sandbox.ok(&["fs", "stat", "%n %a %b %F", "/copy/{a.log,c.txt}"]),
        "a.log 640 4 regular file\nc.txt 600 6 regular file\n"
    );
    let line = sandbox.ok(&["fs", "ls", "/copy/a.log"]);
    let columns: Vec<_> = line.split_whitespace().collect();
    assert_eq!((columns[0], columns[4], columns[7]), ("-rw-r-----", "4", "/copy/a.log"));

    sandbox.ok(&["fs", "test", "-d", "/copy"]);
    sandbox.ok(&["fs", "-rm", "-r", "-f", "-skipTrash", "/copy", "/missing"]);
    sandbox.run(&["fs", "test", "-e", "/copy"]).expect_code(1);
}

#[test]
fn resume_sends_only_the_files_that_are_missing() {
    let sandbox = with_logs();
    let identity = || sandbox.json(&["fs", "stat", "--json", "/data/a.log"])[0]["id"].clone();
    let before = identity();
    sandbox.ok(&["fs", "rm", "-r", "/data/old"]);
    sandbox.ok(&["fs", "put", "--resume", "logs", "/data"]);
    assert_eq!(sandbox.read("home/files/data/old/c.txt"), "three\n");
    assert_eq!(identity(), before);
}

const LARGE: u64 = 70 << 20;

/// Relays to `server`, counts the bytes, and cuts each connection after 20 MiB either way.
fn flaky_relay(listener: TcpListener, server: String) -> Arc<AtomicU64> {
    let relayed = Arc::new(AtomicU64::new(0));
    let total = relayed.clone();
    thread::spawn(move || {
        for near in listener.incoming().flatten() {
            let far = TcpStream::connect(&server).unwrap();
            for (from, to) in [(&near, &far), (&far, &near)] {
                let from = from.try_clone().unwrap();
                let mut to = to.try_clone().unwrap();
                let total = total.clone();
                thread::spawn(move || {
                    let mut allowed = (&from).take(20 << 20);
                    let _ = io::copy(&mut allowed, &mut to);
                    total.fetch_add((20 << 20) - allowed.limit(), SeqCst);
                    let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
                });
            }
        }
    });
    relayed
}

#[test]
fn a_large_file_crosses_a_connection_that_keeps_breaking() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["gateway"]);
    // The client looks for the HTTP port on the host at which it found Thrift.
    let relay = |server: &str| {
        let listener = TcpListener::bind(server.replace("127.0.0.1", "127.0.0.2")).unwrap();
        (listener.local_addr().unwrap().to_string(), flaky_relay(listener, server.into()))
    };
    let (gateway, _) = relay(daemon.thrift());
    let (_, relayed) = relay(daemon.http().trim_start_matches("http://"));
    let mut content = vec![0; LARGE as usize];
    StdRng::seed_from_u64(1).fill_bytes(&mut content);
    sandbox.write("large", &content);

    sandbox.ok(&["--gateway", &gateway, "fs", "put", "large", "/in/large"]);
    sandbox.ok(&["--gateway", &gateway, "fs", "get", "/in/large", "out/"]);

    assert!(fs::read(sandbox.path("out/large")).unwrap() == content);
    assert!(relayed.load(SeqCst) > LARGE, "the transfers did not use the relay");
    assert_eq!(fs::read_dir(sandbox.path("out")).unwrap().count(), 1);
    assert_eq!(sandbox.ok(&["fs", "ls", "-C", "/in"]), "/in/large\n");
}
