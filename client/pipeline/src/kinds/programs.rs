//! The keys of the steps that run users' programs: `mapreduce`, `jar` and `shell`.

use std::collections::BTreeMap;

use howdah_common::Format;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Columns, Field, Flaw, Kind, List, Literal, Usage, is_template,
    yaml::{or_string, string_or_map},
};

/// An entry of `files`: a file or a folder, by its local path, or by `store:` and its store path.
/// `#name` renames it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileEntry<'a> {
    pub path: &'a str,
    pub in_store: bool,
    /// Its name in the program's working folder.
    pub name: &'a str,
}

impl<'a> FileEntry<'a> {
    pub fn parse(entry: &'a str) -> Self {
        let last_part = entry.trim_end_matches('/').rsplit('/').next().unwrap_or(entry);
        let (path, name) = entry.rsplit_once('#').unwrap_or((entry, last_part));
        let in_store = path.strip_prefix("store:");
        Self { path: in_store.unwrap_or(path), in_store: in_store.is_some(), name }
    }
}

/// Local files are kept with the pipeline's version, so only store paths can vary by run.
fn stored_files<'a>(key: &str, files: &'a mut List<String>) -> impl Iterator<Item = Field<'a>> {
    let fields = Field::list(key, Usage::Path, files);
    fields.into_iter().filter(|field| FileEntry::parse(field.text).in_store)
}

/// A Hadoop Streaming job.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MapReduce {
    /// Steps' names, or store paths with Hadoop's globs.
    pub input: List<String>,
    /// A command, run with no shell. It is not a template.
    pub mapper: Option<String>,
    /// A command, `aggregate`, or `NONE` for a map-only job.
    pub reducer: Option<String>,
    pub combiner: Option<String>,
    /// How many reduce tasks to run; 0 makes the job map-only.
    pub reducers: Option<Literal>,
    /// The output's tab-separated columns, which make the result a table.
    #[serde(default)]
    pub columns: Columns,
    /// Files and folders for the programs' working folder.
    #[serde(default)]
    pub files: List<String>,
    /// Archives, unpacked in the working folder.
    #[serde(default)]
    pub archives: List<String>,
    #[serde(default)]
    pub libjars: List<String>,
    /// How many of a mapper's output fields are the key. The default is 1.
    pub key_fields: Option<u32>,
    /// What separates the fields of a mapper's output. The default is a tab.
    pub separator: Option<String>,
    /// The key fields that choose the reducer, as in `-k1,1`.
    pub partition_by: Option<String>,
    /// The order of keys, as in `-k1,1 -k2,2nr`.
    pub sort_by: Option<String>,
    pub compress: Option<Codec>,
    /// A Java class, as with `-partitioner`.
    pub partitioner: Option<String>,
    /// A Java class, as with `-inputformat`.
    pub input_format: Option<String>,
    /// A Java class, as with `-outputformat`.
    pub output_format: Option<String>,
    /// The YARN queue.
    pub queue: Option<String>,
    /// Any other setting, as with `-D`.
    #[serde(default)]
    pub properties: IndexMap<String, Literal>,
    /// The same as the step's `env`.
    #[serde(default)]
    pub env: IndexMap<String, Literal>,
    /// The same as the step's `output`.
    pub output: Option<String>,
}

/// How the output is compressed.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Codec {
    Gzip,
    Bzip2,
    Zstd,
}

impl MapReduce {
    /// The job's settings under Hadoop's names.
    pub fn hadoop_properties(&self) -> BTreeMap<String, String> {
        let comparator = "org.apache.hadoop.mapred.lib.KeyFieldBasedComparator";
        let codec = self.compress.map(|codec| match codec {
            Codec::Gzip => "org.apache.hadoop.io.compress.GzipCodec",
            Codec::Bzip2 => "org.apache.hadoop.io.compress.BZip2Codec",
            Codec::Zstd => "org.apache.hadoop.io.compress.ZStandardCodec",
        });
        let key_fields = self.key_fields.map(|count| count.to_string());
        let sort_by = self.sort_by.as_deref();
        let named = [
            ("mapreduce.job.reduces", self.reducers.as_deref()),
            ("stream.num.map.output.key.fields", key_fields.as_deref()),
            ("stream.map.output.field.separator", self.separator.as_deref()),
            ("mapreduce.map.output.key.field.separator", self.separator.as_deref()),
            ("mapreduce.partition.keypartitioner.options", self.partition_by.as_deref()),
            ("mapreduce.partition.keycomparator.options", sort_by),
            ("mapreduce.job.output.key.comparator.class", sort_by.map(|_| comparator)),
            ("mapreduce.output.fileoutputformat.compress", codec.map(|_| "true")),
            ("mapreduce.output.fileoutputformat.compress.codec", codec),
            (QUEUE, self.queue.as_deref()),
        ];
        with_properties(&named, &self.properties)
    }

    pub fn partitioner_class(&self) -> Option<String> {
        let by_fields = "org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner";
        self.partitioner.clone().or(self.partition_by.as_ref().map(|_| by_fields.into()))
    }
}

const QUEUE: &str = "mapreduce.job.queuename";

fn with_properties(
    named: &[(&str, Option<&str>)],
    properties: &IndexMap<String, Literal>,
) -> BTreeMap<String, String> {
    let named = named.iter().filter_map(|&(name, value)| Some((name.into(), value?.into())));
    named.chain(properties.iter().map(|(name, value)| (name.clone(), value.0.clone()))).collect()
}

impl Kind for MapReduce {
    fn fields(&mut self) -> Vec<Field<'_>> {
        let mut fields = Field::list("input", Usage::Input, &mut self.input);
        fields.extend(Field::map("properties", &mut self.properties));
        fields.extend(Field::optional("queue", Usage::Text, &mut self.queue));
        fields
            .extend(self.reducers.as_mut().map(|n| Field::new("reducers", Usage::Text, &mut n.0)));
        fields.extend(stored_files("files", &mut self.files));
        fields.extend(stored_files("archives", &mut self.archives));
        fields.extend(stored_files("libjars", &mut self.libjars));
        fields
    }

    fn flaws(&self) -> Vec<Flaw> {
        let mut flaws: Vec<_> = self.columns.parse().err().into_iter().collect();
        if self.input.is_empty() {
            flaws.push(Flaw::new("input", "`input` is empty").hint("name a step or a store path"));
        }
        if let Some(count) = self.reducers.as_deref()
            && !is_template(count)
            && count.parse::<u32>().is_err()
        {
            let flaw = Flaw::new("reducers", format!("`{count}` is not a number of reducers"));
            flaws.push(flaw.hint("give a whole number; 0 makes the job map-only"));
        }
        flaws
    }
}

/// A Java program that submits its own jobs, as with `hadoop jar`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Jar {
    /// The jar: a local path, or `store:` and a store path.
    pub path: String,
    /// The default is the one in the jar's manifest.
    pub main_class: Option<String>,
    /// The program should write its result to `{{ step.output }}`.
    #[serde(default)]
    pub args: Vec<Literal>,
    /// Settings, as with `-D`.
    #[serde(default)]
    pub properties: IndexMap<String, Literal>,
    /// The YARN queue.
    pub queue: Option<String>,
    #[serde(default)]
    pub files: List<String>,
    #[serde(default)]
    pub archives: List<String>,
    #[serde(default)]
    pub libjars: List<String>,
    /// The result's format. The default is `tsv` with `columns`, and `text` without.
    pub format: Option<Format>,
    #[serde(default)]
    pub columns: Columns,
    /// The same as the step's `output`.
    pub output: Option<String>,
}

impl Jar {
    pub fn hadoop_properties(&self) -> BTreeMap<String, String> {
        with_properties(&[(QUEUE, self.queue.as_deref())], &self.properties)
    }
}

impl Kind for Jar {
    fn fields(&mut self) -> Vec<Field<'_>> {
        let mut fields = Field::map("properties", &mut self.properties);
        let args = self.args.iter_mut().enumerate();
        fields.extend(
            args.map(|(at, arg)| Field::new(format!("args.{at}"), Usage::Text, &mut arg.0)),
        );
        fields.extend(Field::optional("queue", Usage::Text, &mut self.queue));
        fields.extend(stored_files("files", &mut self.files));
        fields.extend(stored_files("archives", &mut self.archives));
        fields.extend(stored_files("libjars", &mut self.libjars));
        if FileEntry::parse(&self.path).in_store {
            fields.push(Field::new("path", Usage::Path, &mut self.path));
        }
        fields
    }

    fn flaws(&self) -> Vec<Flaw> {
        self.columns.parse().err().into_iter().collect()
    }
}

/// Runs a script with `sh` on the gateway's machine, in a fresh folder.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(remote = "Self", deny_unknown_fields)]
#[schemars(transform = or_string)]
pub struct Shell {
    /// The script. It is not a template.
    pub run: String,
    /// Files and folders for its working folder.
    #[serde(default)]
    pub files: List<String>,
    /// The same as the step's `env`.
    #[serde(default)]
    pub env: IndexMap<String, Literal>,
}

string_or_map!(Shell, "a script, or a map with `run`", |run| Shell { run, ..Default::default() });

impl Kind for Shell {
    fn fields(&mut self) -> Vec<Field<'_>> {
        stored_files("files", &mut self.files).collect()
    }

    fn flaws(&self) -> Vec<Flaw> {
        if self.run.trim().is_empty() {
            return vec![Flaw::new("run", "the script is empty").hint("give a command to run")];
        }
        Vec::new()
    }
}
