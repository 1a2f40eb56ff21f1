//! The `mapreduce` step.

use std::collections::BTreeMap;

use howdah_common::{Result, StreamingJob, Work};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Columns, Field, FileList, InnerStepKeys, InputData, JobInputs, JobStep, KeyProblem, KindFacts,
    List, Literal, ProgramCommand, StepKind, Task, Usage,
    file_entry::{empty_file, stored_files},
    hadoop_properties::{QUEUE, with_properties},
    is_template,
};

/// A Hadoop Streaming job.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-first" = ["input", "mapper", "reducer", "reducers", "files", "columns"]))]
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
    fn hadoop_properties(&self) -> BTreeMap<String, String> {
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

    fn partitioner_class(&self) -> Option<String> {
        let by_fields = "org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner";
        self.partitioner.clone().or(self.partition_by.as_ref().map(|_| by_fields.into()))
    }
}

impl StepKind for MapReduce {
    fn about() -> KindFacts {
        KindFacts {
            summary: "Run a Hadoop Streaming job",
            leaves_result: true,
            data_key: Some("input"),
        }
    }

    fn task(&self) -> Task<'_> {
        Task::Job(self)
    }

    fn column_names(&self) -> Option<Vec<String>> {
        self.columns.names()
    }

    fn has_counters(&self) -> bool {
        true
    }

    fn take_step_keys(&mut self) -> InnerStepKeys {
        InnerStepKeys { output: self.output.take(), env: std::mem::take(&mut self.env) }
    }

    fn fields(&mut self) -> Vec<Field<'_>> {
        let mut fields = Field::list("input", Usage::Input, &mut self.input);
        fields.extend(Field::map("properties", &mut self.properties));
        fields.extend(Field::optional("queue", Usage::Text, &mut self.queue));
        fields.extend(Field::literal("reducers", &mut self.reducers));
        fields.extend(stored_files("files", &mut self.files));
        fields.extend(stored_files("archives", &mut self.archives));
        fields.extend(stored_files("libjars", &mut self.libjars));
        fields
    }

    fn problems(&self) -> Vec<KeyProblem> {
        let mut problems: Vec<_> = self.columns.parse().err().into_iter().collect();
        if self.input.is_empty() {
            problems.push(
                KeyProblem::new("input", "`input` is empty").hint("name a step or a store path"),
            );
        }
        if let Some(count) = self.reducers.as_deref()
            && !is_template(count)
            && count.parse::<u32>().is_err()
        {
            let problem =
                KeyProblem::new("reducers", format!("`{count}` is not a number of reducers"));
            problems.push(problem.hint("give a whole number; 0 makes the job map-only"));
        }
        problems
    }
}

impl JobStep for MapReduce {
    fn runs_programs(&self) -> bool {
        true
    }

    fn may_change_any_file(&self) -> bool {
        false
    }

    fn files(&self) -> Vec<FileList<'_>> {
        vec![
            FileList::new("files", &self.files),
            FileList::new("archives", &self.archives),
            FileList::new("libjars", &self.libjars),
        ]
    }

    fn data(&self) -> &[String] {
        &self.input
    }

    fn commands(&self) -> Vec<ProgramCommand<'_>> {
        let mut commands = Vec::new();
        for (key, text) in
            [("mapper", &self.mapper), ("reducer", &self.reducer), ("combiner", &self.combiner)]
        {
            commands.extend(text.as_deref().map(|text| ProgramCommand {
                key,
                text,
                is_for_a_shell: false,
            }));
        }
        commands
    }

    fn outline(&self) -> Work {
        let libjars = if self.libjars.is_empty() { Vec::new() } else { vec![empty_file()] };
        Work::Streaming(StreamingJob {
            inputs: vec!["/".into()],
            properties: self.hadoop_properties(),
            libjars,
            ..Default::default()
        })
    }

    fn work(&self, inputs: JobInputs) -> Result<Work> {
        let mut job = StreamingJob {
            files: inputs.files_under("files"),
            archives: inputs.files_under("archives"),
            libjars: inputs.files_under("libjars"),
            output: Some(inputs.output),
            env: inputs.env,
            columns: self.columns.parse()?,
            mapper: self.mapper.clone(),
            reducer: self.reducer.clone(),
            combiner: self.combiner.clone(),
            partitioner: self.partitioner_class(),
            input_format: self.input_format.clone(),
            output_format: self.output_format.clone(),
            properties: self.hadoop_properties(),
            ..Default::default()
        };
        for data in inputs.data {
            match data {
                InputData::Pattern(pattern) => job.inputs.push(pattern),
                InputData::Result(table) => job.tables.push(table),
            }
        }
        Ok(Work::Streaming(job))
    }
}
