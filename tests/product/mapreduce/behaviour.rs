//! What jobs read, write and say, with no fault.

use std::process::Command;

use super::{KEY_FIELD_PARTITIONER, SPLIT_WORDS, SUM, counter, files_in, streaming};
use crate::harness::{Output, Sandbox};

fn sandbox_with(input: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.put("/in/a", input);
    sandbox
}

fn shell(sandbox: &Sandbox, script: &str) -> String {
    Output::of(Command::new("sh").args(["-ec", script]).current_dir(sandbox.path("")))
        .expect_code(0)
        .stdout
}

#[test]
fn one_key_from_two_mappers_is_one_line() {
    let sandbox = sandbox_with("k k k k k\n");
    sandbox.put("/in/b", "k k k k k k");
    let flags = ["-mapper", SPLIT_WORDS, "-reducer", SUM, "-numReduceTasks", "2", "--json"];
    let job = sandbox.json(&streaming("/out", &flags));
    assert_eq!(sandbox.parts("/out"), ["k\t11\n", ""]);
    assert_eq!(counter(&job, "JobCounter", "TOTAL_LAUNCHED_MAPS"), 2);
    assert_eq!(counter(&job, "TaskCounter", "MAP_OUTPUT_RECORDS"), 11);
    assert_eq!(job["result"]["rows"], 1);
}

#[test]
fn hidden_names_count_only_below_the_folder_given() {
    let sandbox = Sandbox::new();
    sandbox.put("/_stage/out/part-00000", "a\t1\nb\t2\n");
    for (name, content) in [("_SUCCESS", ""), (".part-00000.crc", "crc\n"), ("_logs/x", "log\n")] {
        sandbox.put(&format!("/_stage/out/{name}"), content);
    }
    let run = |input| {
        sandbox.run(&["job", "streaming", "-input", input, "-output", "/out", "-mapper", "cat"])
    };
    run("/_stage/out/_logs").expect_code(1).expect_stderr("is hidden");
    run("/_stage/none*").expect_code(1).expect_stderr("`/_stage/none*` does not exist");
    sandbox.put("/nested/inner/a", "a\n");
    run("/nested").expect_code(1).expect_stderr("input.dir.recursive");
    run("/_stage/out").expect_code(0);
    assert_eq!(sandbox.parts("/out"), ["a\t1\nb\t2\n"]);
}

#[test]
fn the_key_field_partitioner_gives_a_secondary_sort() {
    let sandbox = sandbox_with("u\t3\nv\t1\nu\t1\nu\t2\n");
    let options =
        ["-D", "stream.num.map.output.key.fields=2", "-Dmapred.text.key.partitioner.options=-k1,1"];
    let flags = ["-partitioner", KEY_FIELD_PARTITIONER, "-mapper", "cat", "-numReduceTasks", "3"];
    sandbox.stream(&[&options[..], &flags].concat()).expect_code(0);
    assert_eq!(sandbox.parts("/out"), ["u\t1\t\nu\t2\t\nu\t3\t\n", "v\t1\t\n", ""]);
}

#[test]
fn a_flood_on_stderr_blocks_nothing() {
    let sandbox = sandbox_with("a\t1\n");
    sandbox.put("/in/b", "b\t2\n");
    let mapper = sandbox.script("map.sh", r"head -c 1048576 /dev/zero | tr '\0' x >&2; cat");
    let output = sandbox.stream(&["-mapper", &mapper]).expect_code(0);
    assert_eq!(sandbox.parts("/out"), ["a\t1\nb\t2\n"]);
    assert!(output.stderr.matches('x').count() >= 2 << 20);
}

#[test]
fn values_keep_their_input_order_through_many_spills() {
    let lines: Vec<_> = (0..60_000).map(|n| format!("{}\t{n:060}\n", n % 7)).collect();
    let sandbox = sandbox_with(&lines.concat());
    let flags = ["-D", "mapreduce.task.io.sort.mb=1", "-mapper", "cat", "-reducer", "cat"];
    sandbox.stream(&flags).expect_code(0);
    let mut expected = lines;
    expected.sort_by_key(|line| line.as_bytes()[0]);
    assert!(sandbox.parts("/out") == [expected.concat()]);
}

#[test]
fn windows_files_give_the_same_records() {
    let sandbox = sandbox_with("\u{feff}b\t2\r\na\t1\r\n");
    sandbox.stream(&["-mapper", "cat", "-reducer", "cat"]).expect_code(0);
    assert_eq!(sandbox.parts("/out"), ["a\t1\nb\t2\n"]);
}

#[test]
fn each_codec_reads_back_what_it_wrote() {
    let sandbox = sandbox_with("b\t2\na\t1\n");
    let _gateway = sandbox.daemon(&["gateway"]);
    for (class, suffix) in
        [("Gzip", "gz"), ("BZip2", "bz2"), ("ZStandard", "zst"), ("Default", "deflate")]
    {
        let codec =
            format!("-Dmapred.output.compression.codec=org.apache.hadoop.io.compress.{class}Codec");
        let packed = format!("/{suffix}");
        let plain = format!("/plain-{suffix}");
        sandbox
            .ok(&streaming(&packed, &["-Dmapred.output.compress=true", &codec, "-mapper", "cat"]));
        let part = format!("{packed}/part-00000.{suffix}");
        sandbox.ok(&["job", "streaming", "-input", &part, "-output", &plain, "-mapper", "cat"]);
        assert_eq!(sandbox.parts(&plain), ["a\t1\nb\t2\n"]);
    }
    assert_eq!(shell(&sandbox, "gzip -dc home/files/gz/part-00000.gz"), "a\t1\nb\t2\n");

    let whole = files_in(&sandbox.path("home/files/gz")).remove("part-00000.gz").unwrap();
    sandbox.put("/in/cut.gz", &whole[..whole.len() - 9]);
    sandbox
        .stream(&["-mapper", "cat"])
        .expect_code(1)
        .expect_stderr("/in/cut.gz")
        .expect_stderr("cannot read");
}

#[test]
fn files_archives_and_variables_reach_the_task() {
    let sandbox = sandbox_with("x\n");
    sandbox.put("/shared/stop.txt", "stored\n");
    sandbox.write("lib/data.txt", "archived\n");
    let script = r#"cat words lib/data.txt
        echo "$GREETING $my_setting $mapreduce_task_partition $mapred_task_is_map ${map_input_file##*/}"
        echo "token:$HOWDAH_TOKEN""#;
    sandbox.write("src/map.sh", script);
    let property = |name| format!("<property><name>{name}</name><value>1</value></property>");
    let properties = ["mapreduce.job.maps", "my.setting"].map(property).concat();
    sandbox.write("job.xml", format!("<configuration>{properties}</configuration>"));
    shell(&sandbox, "tar czf lib.tgz -C lib .");
    let flags = [
        ["-D", "my.setting=on"],
        ["-conf", "job.xml"],
        ["-files", "hdfs:///shared/stop.txt#words"],
        ["-archives", "lib.tgz#lib"],
        ["-file", "src/map.sh"],
        ["-mapper", "src/map.sh"],
        ["-reducer", "NONE"],
        ["-cmdenv", "GREETING=good day"],
    ];
    let mut command = sandbox.command(&streaming("/out", flags.as_flattened()));
    Output::of(command.env("HOWDAH_TOKEN", "secret")).expect_code(0);
    assert_eq!(sandbox.parts("/out"), ["stored\t\narchived\t\ngood day on 0 true a\t\ntoken:\t\n"]);
}

#[test]
fn counters_add_up_over_the_attempts_that_succeeded() {
    let sandbox = sandbox_with("a\nb\nc\nd\n");
    let mapper = sandbox.script(
        "map.sh",
        r#"echo reporter:counter:Mine,seen,5 >&2; echo reporter:counter:Mine,broken >&2
           case $mapreduce_task_attempt_id in *_0) exit 1;; esac; cat"#,
    );
    let output = sandbox.stream(&["-mapper", &mapper, "--json"]).expect_code(0);
    let job = serde_json::from_str(&output.stdout).unwrap();
    assert_eq!(counter(&job, "Mine", "seen"), 10);
    assert_eq!(counter(&job, "JobCounter", "NUM_FAILED_MAPS"), 2);
    assert!(!output.stderr.contains("Mine,seen"));
    output.expect_stderr("[map 1] reporter:counter:Mine,broken");
}

#[test]
fn mistakes_are_explained() {
    let sandbox = sandbox_with(&"a line of input\n".repeat(50_000));
    let _gateway = sandbox.daemon(&["gateway"]);
    sandbox.write("crlf.sh", "#!/bin/sh\r\ncat\r\n");
    let many_counters = "awk '{ print \"reporter:counter:g,\" NR \",1\" > \"/dev/stderr\" }'";
    for (flags, code, explanation) in [
        (&["-mapper", "missing.py"][..], 1, "send it with `-files`"),
        (&["-mapper", "crlf.sh", "-file", "crlf.sh"], 1, "Windows line endings"),
        (&["-mapper", "cat | sort"], 1, "no shell reads the command"),
        (&["-mapper", "grep absent"], 1, "stream.non.zero.exit.is.failure"),
        (&["-mapper", "head -1"], 1, "without reading all of its input"),
        (&["-mapper", "sleep 600", "-Dmapred.task.timeout=50"], 1, "read and wrote nothing"),
        (&["-mapper", many_counters], 1, "over 120 counters"),
        (&["-mapper", "cat", "-reducer", "aggregate"], 1, "keys of the form Type:id"),
        (&["-mapper", "cat", "-archives", "crlf.sh"], 1, "cannot unpack the archive `crlf.sh`"),
        (&["-mapper", "cat", "-io", "typedbytes"], 1, "`-io typedbytes`) needs Java"),
        (&["-mapper", "cat", "-inputreader", "StreamXmlRecordReader"], 1, "use the cluster engine"),
        (&["-mapper", "cat", "-Dmapreduce.job.reduces=two"], 2, "`mapreduce.job.reduces` is `two`"),
        (&["-maper", "cat"], 2, "--mapper"),
    ] {
        sandbox.stream(flags).expect_code(code).expect_stderr(explanation);
        assert!(!sandbox.path("home/files/out").exists());
    }
    sandbox.put("/out/keep", "mine");
    sandbox.stream(&["-mapper", "cat"]).expect_code(1).expect_stderr("`/out` already exists");
    assert_eq!(sandbox.read("home/files/out/keep"), "mine");
    sandbox.wait_until_tidy();
}
