//! The books, against a sequential run in this process.

use std::{
    collections::{BTreeMap, BTreeSet},
    thread::sleep,
    time::Duration,
};

use rand::{RngExt, SeedableRng, rngs::StdRng};
use rustix::process::Signal;

use super::{Files, SPLIT_WORDS, SUM, counter, files_in, streaming};
use crate::harness::{Sandbox, repository, wait_for};

fn books_in(sandbox: &Sandbox) -> Files {
    let books = files_in(&repository("../shared/data/books"));
    assert_eq!(books.len(), 7, "the books are not in ../shared/data/books");
    books.iter().for_each(|(name, text)| sandbox.put(&format!("/in/{name}"), text));
    books
}

fn words(text: &[u8]) -> impl Iterator<Item = &str> {
    let words = text.split(|byte| !byte.is_ascii_alphabetic()).filter(|word| !word.is_empty());
    words.map(|word| str::from_utf8(word).unwrap())
}

fn sequential_count(books: &Files) -> Vec<String> {
    let mut counts = BTreeMap::<_, u32>::new();
    books
        .values()
        .flat_map(|text| words(text))
        .for_each(|word| *counts.entry(word).or_default() += 1);
    assert_eq!((counts.len(), counts["the"]), (21_845, 28_483));
    counts.iter().map(|(word, count)| format!("{word}\t{count}")).collect()
}

/// Every part is sorted by itself, and all are merged here.
fn sorted_lines(sandbox: &Sandbox, output: &str) -> Vec<String> {
    let parts = sandbox.parts(output);
    assert!(parts.iter().all(|part| part.lines().is_sorted()));
    let mut lines: Vec<_> = parts.iter().flat_map(|part| part.lines().map(String::from)).collect();
    lines.sort();
    lines
}

#[test]
#[ignore = "needs ../shared/data"]
fn word_count_equals_a_sequential_run() {
    let sandbox = Sandbox::new();
    let expected = sequential_count(&books_in(&sandbox));
    let flags = [
        "-mapper",
        SPLIT_WORDS,
        "-combiner",
        SUM,
        "-reducer",
        SUM,
        "-numReduceTasks",
        "3",
        "--json",
    ];
    let job = sandbox.json(&streaming("/out", &flags));
    assert!(sorted_lines(&sandbox, "/out") == expected);
    assert_eq!(counter(&job, "JobCounter", "TOTAL_LAUNCHED_MAPS"), 7);
    assert_eq!(counter(&job, "TaskCounter", "MAP_OUTPUT_RECORDS"), 598_420);
}

#[test]
#[ignore = "needs ../shared/data"]
fn an_inverted_index_equals_a_sequential_run() {
    let sandbox = Sandbox::new();
    let books = books_in(&sandbox);
    let mut index = BTreeMap::<_, BTreeSet<_>>::new();
    for (name, text) in &books {
        for word in words(text) {
            index.entry(word).or_default().insert(name.as_str());
        }
    }
    let line =
        |(word, names): (&str, BTreeSet<_>)| format!("{word}\t{}", Vec::from_iter(names).join(","));

    let mapper = sandbox
        .script("map.sh", &format!(r#"{SPLIT_WORDS} | sed "s/1\$/${{map_input_file##*/}}/""#));
    let reducer = sandbox.script(
        "reduce.sh",
        r#"uniq | awk -F '\t' '($1 "") == k { printf ",%s", $2; next }
           { k = $1 ""; printf "%s%s\t%s", (NR > 1 ? "\n" : ""), $1, $2 }'"#,
    );
    let keys = [
        "-Dstream.num.map.output.key.fields=2",
        "-Dmapreduce.partition.keypartitioner.options=-k1,1",
    ];
    let flags =
        ["-mapper", &mapper, "-reducer", &reducer, "-partitioner", super::KEY_FIELD_PARTITIONER];
    sandbox.stream(&[&keys[..], &flags, &["-numReduceTasks", "4"]].concat()).expect_code(0);
    assert!(sorted_lines(&sandbox, "/out") == index.into_iter().map(line).collect::<Vec<_>>());
}

fn survive_random_faults(seed: u64) {
    let sandbox = Sandbox::with_settings("[mapreduce]\nworkers = 0\nlease = \"1s\"");
    let expected = sequential_count(&books_in(&sandbox));
    let mut gateway = sandbox.daemon(&["gateway"]);
    let mut workers = Vec::from_iter((0..3).map(|_| sandbox.spawn(&["worker"])));
    // Each task pauses once it has written its output, so that faults find tasks at work.
    let slow = |name, command| {
        sandbox.script(name, &format!(r#"echo >> "$T/starts"; {command}; sleep 0.2"#))
    };
    let mapper = slow("map.sh", SPLIT_WORDS);
    let reducer = slow("reduce.sh", SUM);
    let flags = [
        "-mapper",
        &mapper,
        "-reducer",
        &reducer,
        "-Dmapreduce.job.maps=12",
        "-numReduceTasks",
        "6",
    ];
    let job = sandbox.detach_stream("/out", &flags);

    let mut random = StdRng::seed_from_u64(seed);
    for fault in 0..9 {
        sandbox.wait_for_lines("starts", 2 * fault + 1);
        sleep(Duration::from_millis(random.random_range(0..200)));
        let victim = random.random_range(0..workers.len());
        match fault % 3 {
            0 => workers[victim] = sandbox.spawn(&["worker"]),
            1 => {
                workers[victim].signal(Signal::STOP);
                sleep(Duration::from_millis(random.random_range(500..1800)));
                workers[victim].signal(Signal::CONT);
            }
            _ => {
                drop(gateway);
                gateway = sandbox.daemon(&["gateway"]);
            }
        }
    }
    // Whenever the output can be seen, it is whole.
    wait_for("the output", || sandbox.path("home/files/out").exists().then_some(()));
    assert!(sorted_lines(&sandbox, "/out") == expected, "seed {seed}");
    let job = sandbox.json(&["job", "wait", &job, "--json"]);
    assert_eq!(counter(&job, "TaskCounter", "MAP_OUTPUT_RECORDS"), 598_420);
    let tasks = job["progress"]["maps"]["total"].as_u64().unwrap() + 6;
    assert!(sandbox.read("starts").len() as u64 > tasks, "no fault met a task at work");
    sandbox.wait_until_tidy();
}

#[test]
#[ignore = "needs ../shared/data"]
fn killed_and_frozen_workers_and_gateways_change_nothing() {
    survive_random_faults(0);
}

#[test]
#[ignore = "needs ../shared/data"]
fn slow_many_more_faults_change_nothing() {
    (1..10).for_each(survive_random_faults);
}
