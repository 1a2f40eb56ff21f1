//! Tells the Java classes that are built in from those that need a cluster.

use howdah_common::{Result, StreamingJob};

use super::properties::JobProperties;
use crate::needs_java::needs_java;

/// Properties that change a job's result in ways that only Hadoop implements, each with the value
/// at which it changes nothing.
const CLUSTER_ONLY: &[(&str, Option<&str>)] = &[
    ("mapred.combiner.class", None),
    ("mapred.mapper.class", None),
    ("mapred.output.committer.class", None),
    ("mapred.reducer.class", None),
    ("mapreduce.input.linerecordreader.line.maxlength", None),
    ("mapreduce.input.pathFilter.class", None),
    ("mapreduce.job.output.group.comparator.class", None),
    ("mapreduce.map.failures.maxpercent", Some("0")),
    ("mapreduce.map.skip.maxrecords", Some("0")),
    ("mapreduce.reduce.failures.maxpercent", Some("0")),
    ("mapreduce.reduce.skip.maxgroups", Some("0")),
    ("stream.io.identifier.resolver.class", None),
    ("stream.map.input", Some("text")),
    ("stream.map.input.ignoreKey", Some("true")),
    ("stream.map.output", Some("text")),
    ("stream.recordreader.class", None),
    ("stream.reduce.input", Some("text")),
    ("stream.reduce.output", Some("text")),
    ("textinputformat.record.delimiter", None),
];

/// Refuses the options that have no embedded form at all.
pub fn refuse_cluster_options(job: &StreamingJob, properties: &JobProperties) -> Result<()> {
    if let Some(jar) = job.libjars.first() {
        return Err(needs_java(format!("`-libjars {}`", jar.name)));
    }
    if let Some(class) = properties.text("stream.recordreader.class") {
        return Err(needs_java(format!("`-inputreader {class}`")));
    }
    for &(name, harmless) in CLUSTER_ONLY {
        match properties.text(name) {
            Some(value) if harmless.is_none_or(|same| !same.eq_ignore_ascii_case(value.trim())) => {
                let io = name.starts_with("stream.") && harmless == Some("text");
                let flag = if io { format!(" (`-io {value}`)") } else { String::new() };
                return Err(needs_java(format!("`-D {name}={}`{flag}", value.escape_debug())));
            }
            _ => {}
        }
    }
    if let Some(class) = &job.input_format
        && built_in(class) != Some("TextInputFormat")
    {
        return Err(needs_java(format!("`-inputformat {class}`")));
    }
    match &job.output_format {
        Some(class)
            if !matches!(built_in(class), Some("TextOutputFormat" | "LazyOutputFormat")) =>
        {
            Err(needs_java(format!("`-outputformat {class}`")))
        }
        _ => Ok(()),
    }
}

/// The simple name of one of Hadoop's own classes, given with or without its package.
pub fn built_in(class: &str) -> Option<&str> {
    let class = class.trim();
    match class.rsplit_once('.') {
        Some((package, name)) => package.starts_with("org.apache.hadoop.").then_some(name),
        None => Some(class),
    }
}

/// Whether a command reads as `com.example.Mapper` and not as `mapper.py`.
pub fn is_class_name(command: &str) -> bool {
    command.rsplit_once('.').is_some_and(|(package, name)| {
        package.contains('.')
            && name.starts_with(|c: char| c.is_ascii_uppercase())
            && name.len() > 1
            && command.chars().all(|c| c.is_ascii_alphanumeric() || "._$".contains(c))
    })
}
