//! What Hadoop's client cannot carry faithfully, and what would make it run code on this machine.

use std::collections::BTreeMap;

use howdah_common::{Error, JobFile, Result, StreamingJob, Work};

use super::job::{MapReduceJob, ShippedFiles};
use crate::site::first_variable;

/// Namespaces whose settings can make the client read local files, load classes or run tasks.
const HADOOPS_OWN: &str = "dfs. fs. ha. hadoop. io. ipc. mapred. mapreduce. net. rpc. ssl. \
    stream. tmp yarn.";
/// How the names start of those of Hadoop's settings that only shape the tasks.
const TASKS_ONLY: &str = "dfs.blocksize dfs.replication mapred.compress. mapred.job.name \
    mapred.job.priority mapred.job.queue.name mapred.map. mapred.output.compress \
    mapred.output.key.comparator.class mapred.reduce. mapred.task. mapred.text. \
    mapreduce.fieldsel. mapreduce.input.fileinputformat.input.dir.recursive \
    mapreduce.input.fileinputformat.split. mapreduce.input.keyvaluelinerecordreader. \
    mapreduce.input.lineinputformat. mapreduce.job.maps mapreduce.job.name mapreduce.job.output. \
    mapreduce.job.priority mapreduce.job.queuename mapreduce.job.reduce mapreduce.job.running. \
    mapreduce.job.tags mapreduce.job.ubertask. mapreduce.map. mapreduce.output. \
    mapreduce.partition. mapreduce.reduce. mapreduce.task. stream.map. stream.non.zero. \
    stream.num. stream.reduce. yarn.app.mapreduce.am.resource.";

pub fn runs_programs_here(work: &Work) -> bool {
    let job = match MapReduceJob::of(work) {
        Ok(MapReduceJob::Streaming(job)) => job,
        Ok(MapReduceJob::Jar(_)) | Err(_) => return true,
    };
    let reaches_here = |name: &String| {
        let is_among = |starts: &str| starts.split(' ').any(|start| name.trim().starts_with(start));
        is_among(HADOOPS_OWN) && !is_among(TASKS_ONLY)
    };
    !job.libjars.is_empty() || job.properties.keys().any(reaches_here)
}

pub fn check(work: &Work) -> Result<()> {
    let job = MapReduceJob::of(work)?;
    match job {
        MapReduceJob::Streaming(streaming) => check_streaming(streaming)?,
        MapReduceJob::Jar(_) => {}
    }
    check_properties(job.properties())?;
    let ShippedFiles { files, archives, libjars } = job.shipped();
    files.iter().chain(archives).chain(libjars).try_for_each(JobFile::check_name_for_yarn)
}

fn check_streaming(job: &StreamingJob) -> Result<()> {
    for (name, value) in &job.env {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_';
        if name.is_empty() || !name.chars().all(is_plain) || name.starts_with("tmp") {
            return Err(Error::invalid(format!("Hadoop cannot set the variable `{name}`"))
                .hint("use letters, digits and `_`, and do not start with `tmp`"));
        }
        check_text(&format!("the variable `{name}`"), value)?;
        check_literal(&format!("the variable `{name}`"), value)?;
    }
    for input in &job.inputs {
        // No name in HDFS holds a colon, and Hadoop could read one as naming another file system.
        if !input.starts_with('/') || input.contains(':') {
            return Err(Error::invalid(format!("the input `{input}` is not a path in HDFS"))
                .hint("start it with `/`, and use no `:`"));
        }
        check_literal(&format!("the input `{input}`"), input)?;
    }
    Ok(())
}

fn check_properties(properties: &BTreeMap<String, String>) -> Result<()> {
    for (name, value) in properties {
        if name.is_empty() || name.contains(|c: char| c == '=' || c.is_control()) {
            return Err(Error::invalid(format!("`{}` is not a property", name.escape_debug())));
        }
        check_text(&format!("the property `{name}`"), value)?;
    }
    match properties.get("mapreduce.framework.name") {
        Some(framework) if framework != "yarn" => {
            Err(Error::invalid(format!("`mapreduce.framework.name` is `{framework}`, not `yarn`"))
                .hint("leave it out; `engine: embedded` runs a streaming job on this machine"))
        }
        _ => Ok(()),
    }
}

/// A job's settings travel as XML 1.0, which has no way to write these.
fn check_text(what: &str, text: &str) -> Result<()> {
    match text.chars().find(|&c| c < ' ' && !"\t\n\r".contains(c)) {
        Some(c) => Err(Error::invalid(format!(
            "{what} holds the control character {}, which Hadoop cannot send to its tasks",
            c.escape_unicode()
        ))),
        None => Ok(()),
    }
}

fn check_literal(what: &str, text: &str) -> Result<()> {
    match first_variable(text) {
        Some(name) => Err(Error::invalid(format!(
            "{what} holds `${{{name}}}`, which Hadoop would replace with one of its own settings"
        ))),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use howdah_common::FileSource;

    use super::*;

    fn with_property(name: &str, value: &str) -> Work {
        let properties = [(name.into(), value.into())].into();
        Work::Streaming(StreamingJob { properties, ..Default::default() })
    }

    #[test]
    fn only_settings_that_stay_in_the_tasks_go_without_the_exec_role() {
        for name in ["mapreduce.job.reduces", "stream.num.map.output.key.fields", "my.own"] {
            assert!(!runs_programs_here(&with_property(name, "1")), "{name}");
        }
        for name in [
            "tmpfiles",
            " tmpjars",
            "fs.defaultFS",
            "mapreduce.job.jar",
            "mapred.input.dir",
            "mapreduce.input.fileinputformat.inputdir",
            "stream.shipped.hadoopstreaming",
        ] {
            assert!(runs_programs_here(&with_property(name, "file:///data")), "{name}");
        }
    }

    #[test]
    fn what_hadoop_would_garble_is_refused_with_the_cause() {
        let file = JobFile { name: "my map.sh".into(), source: FileSource::Inline(vec![]) };
        let env = [("NAME".into(), "${user.name}".into())].into();
        for (work, cause) in [
            (with_property("separator", "\u{1}"), "\\u{1}"),
            (with_property("a=b", "c"), "not a property"),
            (with_property("mapreduce.framework.name", "local"), "not `yarn`"),
            (Work::Streaming(StreamingJob { env, ..Default::default() }), "${user.name}"),
            (Work::Streaming(StreamingJob { files: vec![file], ..Default::default() }), "' '"),
        ] {
            let error = check(&work).unwrap_err();
            assert!(error.message.contains(cause), "{error}");
        }
        check(&with_property("separator", "\t")).unwrap();
    }
}
