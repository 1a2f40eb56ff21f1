//! Streaming jobs on the embedded engine.

mod behaviour;
mod faults;
mod needs_data;
mod needs_hadoop;
mod workers;

use std::{collections::BTreeMap, fs, path::Path};

use serde_json::Value;

use crate::harness::{Output, Sandbox, is_alive, wait_for};

const SPLIT_WORDS: &str = r#"awk '{ n = split($0, w, /[^A-Za-z]+/); for (i = 1; i <= n; i++) if (w[i] != "") print w[i] "\t1" }'"#;
/// Relies on its input being grouped by key.
const SUM: &str = r#"awk -F '\t' 'NR > 1 && ($1 "") != k { print k "\t" s; s = 0 } { k = $1 ""; s += $2 } END { if (NR) print k "\t" s }'"#;
const KEY_FIELD_PARTITIONER: &str = "org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner";

/// A file's name, and its content.
type Files = BTreeMap<String, Vec<u8>>;

fn files_in(folder: &Path) -> Files {
    let entries = fs::read_dir(folder).into_iter().flatten().map(Result::unwrap);
    let named = |entry: fs::DirEntry| {
        (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap_or_default())
    };
    entries.map(named).collect()
}

/// A command that reads `/in` and writes `output`.
fn streaming<'a>(output: &'a str, flags: &[&'a str]) -> Vec<&'a str> {
    [&["job", "streaming", "-input", "/in", "-output", output], flags].concat()
}

impl Sandbox {
    fn put(&self, store_path: &str, content: impl AsRef<[u8]>) {
        self.write(&format!("home/files{store_path}"), content);
    }

    fn stream(&self, flags: &[&str]) -> Output {
        self.run(&streaming("/out", flags))
    }

    /// Returns the job's id.
    fn detach_stream(&self, output: &str, flags: &[&str]) -> String {
        self.ok(&streaming(output, &[flags, &["--detach"]].concat())).trim().to_owned()
    }

    fn job_status(&self, id: &str) -> Value {
        self.json(&["job", "status", id, "--json"])
    }

    /// The part files of a job that has succeeded, in order.
    #[track_caller]
    fn parts(&self, output: &str) -> Vec<String> {
        let mut files = files_in(&self.path(&format!("home/files{output}")));
        assert_eq!(files.remove("_SUCCESS"), Some(Vec::new()));
        assert!(files.keys().all(|name| name.starts_with("part-")), "{:?}", files.keys());
        files.into_values().map(|bytes| String::from_utf8(bytes).unwrap()).collect()
    }

    /// A command that runs `script`, in which `$T` is the sandbox's folder.
    fn script(&self, name: &str, script: &str) -> String {
        let text = format!("T='{}'\n{script}\n", self.path("").display());
        format!("sh {}", self.write(name, text).display())
    }

    /// The lines of a file that tasks append to, once it has `count`.
    fn wait_for_lines(&self, name: &str, count: usize) -> Vec<String> {
        wait_for(&format!("{count} lines in {name}"), || {
            let lines: Vec<_> = self.read_if_there(name)?.lines().map(String::from).collect();
            (lines.len() >= count).then_some(lines)
        })
    }

    /// Waits until no job has files left, locally or in the store.
    fn wait_until_tidy(&self) {
        let scratch = format!("home/files/tmp/howdah-{}/jobs", howdah_common::os_user());
        wait_for("temporary files to go", || {
            let folders =
                ["home/gateway/jobs", &scratch].map(|path| fs::read_dir(self.path(path)).unwrap());
            (folders.into_iter().flatten().count() == 0).then_some(())
        });
    }
}

fn wait_until_dead(pids: &[String]) {
    wait_for("the task's processes to end", || {
        (!pids.iter().any(|pid| is_alive(pid))).then_some(())
    });
}

fn counter(job: &Value, group: &str, name: &str) -> i64 {
    let group = if group.ends_with("Counter") {
        &format!("org.apache.hadoop.mapreduce.{group}")
    } else {
        group
    };
    job["progress"]["counters"][group][name].as_i64().unwrap_or(0)
}
