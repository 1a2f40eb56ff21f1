//! A job's `-D` properties, under their current names.

use std::{collections::BTreeMap, str::FromStr};

use howdah_common::{Error, Result};

/// Old names that Hadoop still accepts and still exports, each with its current name.
const ALIASES: &[(&str, &str)] = &[
    ("io.sort.mb", "mapreduce.task.io.sort.mb"),
    ("map.input.file", "mapreduce.map.input.file"),
    ("map.input.length", "mapreduce.map.input.length"),
    ("map.input.start", "mapreduce.map.input.start"),
    ("map.output.key.field.separator", "mapreduce.map.output.key.field.separator"),
    ("mapred.input.dir", "mapreduce.input.fileinputformat.inputdir"),
    ("mapred.input.dir.recursive", "mapreduce.input.fileinputformat.input.dir.recursive"),
    ("mapred.job.id", "mapreduce.job.id"),
    ("mapred.job.name", "mapreduce.job.name"),
    ("mapred.linerecordreader.maxlength", "mapreduce.input.linerecordreader.line.maxlength"),
    ("mapred.map.max.attempts", "mapreduce.map.maxattempts"),
    ("mapred.map.tasks", "mapreduce.job.maps"),
    ("mapred.max.map.failures.percent", "mapreduce.map.failures.maxpercent"),
    ("mapred.max.reduce.failures.percent", "mapreduce.reduce.failures.maxpercent"),
    ("mapred.min.split.size", "mapreduce.input.fileinputformat.split.minsize"),
    ("mapred.output.compress", "mapreduce.output.fileoutputformat.compress"),
    ("mapred.output.compression.codec", "mapreduce.output.fileoutputformat.compress.codec"),
    ("mapred.output.dir", "mapreduce.output.fileoutputformat.outputdir"),
    ("mapred.output.key.comparator.class", "mapreduce.job.output.key.comparator.class"),
    ("mapred.output.value.groupfn.class", "mapreduce.job.output.group.comparator.class"),
    ("mapred.reduce.max.attempts", "mapreduce.reduce.maxattempts"),
    ("mapred.reduce.tasks", "mapreduce.job.reduces"),
    ("mapred.task.id", "mapreduce.task.attempt.id"),
    ("mapred.task.is.map", "mapreduce.task.ismap"),
    ("mapred.task.partition", "mapreduce.task.partition"),
    ("mapred.task.timeout", "mapreduce.task.timeout"),
    ("mapred.text.key.comparator.options", "mapreduce.partition.keycomparator.options"),
    ("mapred.text.key.partitioner.options", "mapreduce.partition.keypartitioner.options"),
    ("mapred.textoutputformat.separator", "mapreduce.output.textoutputformat.separator"),
    ("mapred.tip.id", "mapreduce.task.id"),
    ("user.name", "mapreduce.job.user.name"),
];

#[derive(Clone, Debug)]
pub struct JobProperties(BTreeMap<String, String>);

impl JobProperties {
    /// Where both of a property's names are given, the current one wins.
    pub fn new(given: &BTreeMap<String, String>) -> Self {
        let mut properties = given.clone();
        for &(old, current) in ALIASES {
            if let Some(value) = properties.remove(old) {
                properties.entry(current.into()).or_insert(value);
            }
        }
        Self(properties)
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.0.insert(name.into(), value.to_string());
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        let parse = |text: &str| {
            text.trim().parse().map_err(|_| invalid(name, text, "a whole number, 0 or more"))
        };
        self.text(name).map(parse).transpose()
    }

    pub fn flag(&self, name: &str, default: bool) -> Result<bool> {
        self.text(name).map_or(Ok(default), |text| {
            text.trim().to_lowercase().parse().map_err(|_| invalid(name, text, "true or false"))
        })
    }

    /// A separator that is only written, and so may be empty.
    pub fn joiner(&self, name: &str) -> Vec<u8> {
        self.text(name).unwrap_or("\t").into()
    }

    pub fn separator(&self, name: &str) -> Result<Vec<u8>> {
        Some(self.joiner(name))
            .filter(|separator| !separator.is_empty())
            .ok_or_else(|| invalid(name, "", "at least one character"))
    }

    /// Every property under all its names, with `_` for whatever is not a letter or a digit.
    pub fn environment(&self) -> impl Iterator<Item = (String, String)> {
        let current = self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let old = ALIASES.iter().filter_map(|&(old, current)| Some((old, self.text(current)?)));
        current.chain(old).map(|(name, value)| {
            (name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"), value.to_owned())
        })
    }
}

impl From<JobProperties> for BTreeMap<String, String> {
    fn from(properties: JobProperties) -> Self {
        properties.0
    }
}

fn invalid(name: &str, value: &str, expected: &str) -> Error {
    Error::invalid(format!("`{name}` is `{value}`, and must be {expected}"))
}
