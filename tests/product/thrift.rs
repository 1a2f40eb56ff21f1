//! The Thrift listener, as other languages' clients and broken ones meet it.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use howdah_common::{Attributes, Dataset, Format, Kind, StorePath};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::harness::Sandbox;

fn path(text: &str) -> StorePath {
    text.parse().unwrap()
}

#[tokio::test]
async fn file_operations_work_through_the_client() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["gateway"]);
    let gateway = daemon.client();
    let file = path("/a/50% + é.txt");
    gateway.write_file(&file, b"012".into(), false).await.unwrap();
    gateway.append_file(&file, b"345".into()).await.unwrap();
    assert_eq!(
        gateway.write_file(&file, vec![], false).await.unwrap_err().kind,
        Kind::AlreadyExists
    );
    assert_eq!(gateway.read_file(&file, 4, 100).await.unwrap(), b"45");

    gateway.copy(&path("/a"), &path("/b"), false).await.unwrap();
    gateway.rename(&path("/b/50% + é.txt"), &path("/b/new"), false).await.unwrap();
    gateway.replace_folder(&path("/b"), &path("/a")).await.unwrap();
    let private = Attributes { permission: Some(0o600), ..Default::default() };
    gateway.set_attributes(&path("/a/new"), private).await.unwrap();
    let found = gateway.glob("/*/*").await.unwrap();
    assert_eq!(
        found.iter().map(|f| (f.path.as_str(), f.length, f.permission)).collect::<Vec<_>>(),
        [("/a/new", 6, 0o600)]
    );

    for index in 0..1100 {
        sandbox.write(&format!("home/files/a/{index}"), "x");
    }
    assert_eq!(gateway.list(&path("/a")).await.unwrap().len(), 1101);
    assert_eq!(gateway.summary(&path("/a")).await.unwrap().length, 1106);
    assert_eq!(gateway.delete(&path("/a"), false).await.unwrap_err().kind, Kind::NotEmpty);
    let too_large = gateway.write_file(&file, vec![0; 17 << 20], true).await.unwrap_err();
    assert_eq!(too_large.kind, Kind::LimitExceeded);
}

#[tokio::test]
async fn rows_come_in_pages_and_as_arrow_and_a_late_fault_is_named() {
    use futures::TryStreamExt;
    let sandbox = Sandbox::new();
    sandbox.write(
        "home/files/t/a.jsonl",
        (0..20_000).map(|n| format!("{{\"n\": {n}}}\n")).collect::<String>(),
    );
    let daemon = sandbox.daemon(&["gateway"]);
    let columns = vec![howdah_common::Column::new("n", "int".parse().unwrap())];
    let gateway = daemon.client();
    let data = Dataset { path: path("/t"), format: Format::Jsonl, columns };

    let page = gateway.fetch_rows(&data, 19_997, 2).await.unwrap();
    assert_eq!(
        (page.rows.concat(), page.has_more),
        (vec![Some("19997".into()), Some("19998".into())], true)
    );
    assert!(!gateway.fetch_rows(&data, 19_998, 2).await.unwrap().has_more);
    let count = async || {
        gateway
            .read_rows(&data)
            .await?
            .batches
            .try_fold(0, async |n, batch| Ok(n + batch.num_rows()))
            .await
    };
    assert_eq!(count().await, Ok(20_000));

    sandbox.write("home/files/t/b.jsonl", "{broken");
    let fault = count().await.unwrap_err();
    assert!(fault.kind != Kind::Unavailable && fault.message.contains("b.jsonl"), "{fault:?}");
}

#[tokio::test]
async fn a_call_is_answered_beside_a_thousand_idle_and_stalled_connections() {
    let limit = getrlimit(Resource::Nofile);
    setrlimit(
        Resource::Nofile,
        Rlimit { current: limit.maximum.map(|most| most.min(8192)), ..limit },
    )
    .unwrap();
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["gateway"]);
    let beginnings: [&[u8]; 4] =
        [b"", b"\x00\xff\xff\xff\x80\x01", b"\x80\x01\x00\x01\x00\xff\xff\xff", b"\x82\x21"];
    let connect = |index: usize| {
        let mut connection = TcpStream::connect(daemon.thrift()).unwrap();
        connection.write_all(beginnings[index % 4]).unwrap();
        connection
    };
    let open: Vec<_> = (0..1000).map(connect).collect();

    assert!(daemon.client().file_status(&StorePath::root()).await.unwrap().is_folder());
    for mut connection in open {
        connection.set_nonblocking(true).unwrap();
        assert_eq!(connection.read(&mut [0]).unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
    }

    let mut garbage = connect(0);
    garbage.write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
    assert_eq!(garbage.read(&mut [0]).unwrap(), 0);
}

mod needs_tools {
    use std::process::Command;

    use crate::harness::{Output, Sandbox, repository, required};

    /// Runs one of the ways that docs/thrift.md shows, and checks what the example prints.
    fn run_example(script: &str, variants: &[&str]) {
        let sandbox = Sandbox::new();
        let daemon = sandbox.daemon(&["gateway"]);
        for variant in variants {
            let mut shell = Command::new("sh");
            shell.args(["-ec", script]).current_dir(sandbox.path(""));
            shell.env("REPO", repository("")).env("HOWDAH_TOKEN", &daemon.token);
            let printed = Output::of(shell.env("ARGS", format!("{} {variant}", daemon.thrift())))
                .expect_code(0)
                .stdout;
            assert!(printed.starts_with("/tmp/example/words.txt 19\n6\n"), "{variant}: {printed}");
            assert!(printed.ends_with("be 2\nto 2\nnot_found\n"), "{variant}: {printed}");
        }
    }

    #[test]
    #[ignore = "needs the Thrift compiler and Python"]
    fn the_python_example_runs_on_every_transport() {
        let python = required("HOWDAH_TEST_PYTHON");
        let script = format!(
            r#"thrift --gen py -out . "$REPO/thrift/howdah.thrift"
               PYTHONPATH=. '{python}' "$REPO/examples/clients/python/example.py" $ARGS"#
        );
        run_example(&script, &["", "--framed", "--compact", "--compact --framed"]);
    }

    #[test]
    #[ignore = "needs the Thrift compiler, a JDK and Maven"]
    fn the_java_example_runs() {
        let script = r#"cp "$REPO"/examples/clients/java/* .
            thrift --gen java:generated_annotations=suppress -out . "$REPO/thrift/howdah.thrift"
            mvn -q dependency:copy-dependencies -DoutputDirectory=lib >&2
            javac -cp 'lib/*:.' Example.java
            java -cp 'lib/*:.' Example $ARGS"#;
        run_example(script, &[""]);
    }
}
