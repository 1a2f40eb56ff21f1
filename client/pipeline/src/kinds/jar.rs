//! The `jar` step.

use std::collections::BTreeMap;

use howdah_common::{Dataset, Error, Format, JarJob, Result, StorePath, Work};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Columns, Field, FileEntry, FileList, InnerStepKeys, JobInputs, JobStep, KeyProblem, KindFacts,
    List, Literal, OutputNames, StepKind, Task, Usage,
    file_entry::{empty_file, stored_files},
    hadoop_properties::{QUEUE, with_properties},
};

/// A Java program that submits its own jobs, as with `hadoop jar`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-first" = ["path", "main_class", "args", "columns"]))]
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

impl StepKind for Jar {
    fn about() -> KindFacts {
        KindFacts { summary: "Run a Java program on Hadoop", leaves_result: true, data_key: None }
    }

    fn task(&self) -> Task<'_> {
        Task::Job(self)
    }

    fn column_names(&self) -> Option<Vec<String>> {
        self.columns.names().filter(|_| matches!(self.format, None | Some(Format::Tsv)))
    }

    fn output_names(&self) -> OutputNames {
        OutputNames::Any
    }

    fn has_counters(&self) -> bool {
        true
    }

    fn take_step_keys(&mut self) -> InnerStepKeys {
        InnerStepKeys { output: self.output.take(), env: IndexMap::new() }
    }

    fn fields(&mut self) -> Vec<Field<'_>> {
        let mut fields = Field::map("properties", &mut self.properties);
        for (at, arg) in self.args.iter_mut().enumerate() {
            fields.push(Field::new(format!("args.{at}"), Usage::Text, &mut arg.0));
        }
        fields.extend(Field::optional("queue", Usage::Text, &mut self.queue));
        fields.extend(stored_files("files", &mut self.files));
        fields.extend(stored_files("archives", &mut self.archives));
        fields.extend(stored_files("libjars", &mut self.libjars));
        if FileEntry::parse(&self.path).in_store {
            fields.push(Field::new("path", Usage::Path, &mut self.path));
        }
        fields
    }

    fn problems(&self) -> Vec<KeyProblem> {
        self.columns.parse().err().into_iter().collect()
    }
}

impl JobStep for Jar {
    fn runs_programs(&self) -> bool {
        true
    }

    fn may_change_any_file(&self) -> bool {
        true
    }

    fn files(&self) -> Vec<FileList<'_>> {
        vec![
            FileList::new("path", std::slice::from_ref(&self.path)),
            FileList::new("files", &self.files),
            FileList::new("archives", &self.archives),
            FileList::new("libjars", &self.libjars),
        ]
    }

    fn outline(&self) -> Work {
        Work::Jar(JarJob {
            jar: empty_file(),
            main_class: None,
            args: Vec::new(),
            properties: BTreeMap::new(),
            env: BTreeMap::new(),
            files: Vec::new(),
            archives: Vec::new(),
            libjars: Vec::new(),
            result: None,
        })
    }

    fn work(&self, inputs: JobInputs) -> Result<Work> {
        let jar = inputs.files_under("path").pop();
        Ok(Work::Jar(JarJob {
            jar: jar.ok_or_else(|| Error::internal("the jar was not brought"))?,
            main_class: self.main_class.clone(),
            args: self.args.iter().map(|arg| arg.0.clone()).collect(),
            properties: with_properties(&[(QUEUE, self.queue.as_deref())], &self.properties),
            files: inputs.files_under("files"),
            archives: inputs.files_under("archives"),
            libjars: inputs.files_under("libjars"),
            env: inputs.env,
            result: None,
        }))
    }

    fn unreported_result(&self, output: &StorePath) -> Result<Option<Dataset>> {
        let columns = self.columns.parse()?;
        let default = if columns.is_empty() { Format::Text } else { Format::Tsv };
        Ok(Some(Dataset { path: output.clone(), format: self.format.unwrap_or(default), columns }))
    }
}
