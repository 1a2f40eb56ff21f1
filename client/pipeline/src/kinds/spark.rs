//! The `spark` step.

use std::collections::BTreeMap;

use howdah_common::{
    Dataset, DeployMode, Error, Format, Result, SparkJob, SparkProgram, StorePath, Work,
};
use howdah_hiveql::possible_columns;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Columns, Field, FileEntry, FileList, InnerStepKeys, JobInputs, JobStep, KeyProblem, KindFacts,
    List, Literal, Script, StepKind, Task, Usage,
    file_entry::{empty_file, stored_files},
    hadoop_properties::with_properties,
    is_template,
};

/// A Spark application, or Spark SQL: on YARN, or in local mode with no cluster.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("x-first" = ["app", "main_class", "args", "sql", "conf"]))]
pub struct Spark {
    /// A `.jar` or a `.py` file, local or `store:` and a store path; or a local `.sql` file.
    pub app: Option<String>,
    /// Statements in place of `app`. Earlier steps' results are tables of their names, and the
    /// last statement's rows are the result.
    pub sql: Option<String>,
    /// The default is the one in the jar's manifest.
    pub main_class: Option<String>,
    /// The program should write its result to `{{ step.output }}`.
    pub args: Vec<Literal>,
    /// Settings, as with `--conf`.
    pub conf: IndexMap<String, Literal>,
    pub jars: List<String>,
    pub py_files: List<String>,
    /// Files and folders for the working folder.
    pub files: List<String>,
    /// Archives, unpacked in the working folder.
    pub archives: List<String>,
    /// The YARN queue.
    pub queue: Option<String>,
    /// On YARN. The default is `cluster`.
    pub deploy_mode: Option<DeployMode>,
    /// What the program writes. The default goes by the files' first bytes and suffix.
    pub format: Option<Format>,
    /// For files that do not name their own.
    pub columns: Columns,
    /// Says that the CSV files which it writes have a header. Others cannot be read as a table.
    pub header: Option<bool>,
    /// The same as the step's `env`.
    pub env: IndexMap<String, Literal>,
    /// The same as the step's `output`.
    pub output: Option<String>,
    /// Spark SQL takes its values from templates alone.
    #[serde(skip)]
    no_variables: IndexMap<String, Literal>,
}

impl StepKind for Spark {
    fn about() -> KindFacts {
        KindFacts { summary: "Run Spark", leaves_result: true, data_key: None }
    }

    fn task(&self) -> Task<'_> {
        Task::Job(self)
    }

    fn column_names(&self) -> Option<Vec<String>> {
        match &self.sql {
            Some(sql) => possible_columns(sql),
            None => self.columns.names().filter(|_| self.is_delimited()),
        }
    }

    fn take_step_keys(&mut self) -> InnerStepKeys {
        InnerStepKeys { output: self.output.take(), env: std::mem::take(&mut self.env) }
    }

    fn script_file(&self) -> Option<&str> {
        self.app.as_deref().filter(|app| app.ends_with(".sql") && !FileEntry::parse(app).in_store)
    }

    fn load_script(&mut self, read: &dyn Fn(&str) -> Result<String>) -> Result<(), KeyProblem> {
        if self.app.is_some() && self.sql.is_some() {
            return Err(
                KeyProblem::new("sql", "`app` and `sql` both say what to run").hint("keep one")
            );
        }
        if let Some(file) = self.script_file() {
            self.sql = Some(read(file).map_err(|error| KeyProblem::from_error("app", error))?);
        }
        Ok(())
    }

    fn fields(&mut self) -> Vec<Field<'_>> {
        let mut fields = Field::map("conf", &mut self.conf);
        for (at, arg) in self.args.iter_mut().enumerate() {
            fields.push(Field::new(format!("args.{at}"), Usage::Text, &mut arg.0));
        }
        fields.extend(Field::optional("sql", Usage::Sql, &mut self.sql));
        fields.extend(Field::optional("queue", Usage::Text, &mut self.queue));
        fields.extend(stored_files("jars", &mut self.jars));
        fields.extend(stored_files("py_files", &mut self.py_files));
        fields.extend(stored_files("files", &mut self.files));
        fields.extend(stored_files("archives", &mut self.archives));
        let app = self.app.as_mut().filter(|app| FileEntry::parse(app).in_store);
        fields.extend(app.map(|app| Field::new("app", Usage::Path, app)));
        fields
    }

    fn problems(&self) -> Vec<KeyProblem> {
        let mut problems: Vec<_> = self.columns.parse().err().into_iter().collect();
        for (name, value) in self.conf.iter().filter(|(_, value)| !is_template(value)) {
            let refusal = SparkJob::check_setting(name, value).err();
            problems
                .extend(refusal.map(|error| KeyProblem::from_error(format!("conf.{name}"), error)));
        }
        problems.extend(self.program_problem());
        problems
    }
}

impl Spark {
    fn is_delimited(&self) -> bool {
        matches!(self.format, Some(Format::Tsv))
    }

    fn program_problem(&self) -> Option<KeyProblem> {
        if let Some(sql) = &self.sql {
            let for_apps = [
                ("main_class", self.main_class.is_some()),
                ("args", !self.args.is_empty()),
                ("format", self.format.is_some()),
                ("columns", !self.columns.is_empty()),
                ("header", self.header.is_some()),
            ];
            if let Some((key, _)) = for_apps.into_iter().find(|(_, is_given)| *is_given) {
                let problem =
                    KeyProblem::new(key, format!("`{key}` is for a jar or a Python file"));
                return Some(problem.hint("remove it; SQL takes values through templates"));
            }
            let empty = KeyProblem::new("sql", "there is no SQL to run").hint("give a statement");
            return sql.trim().is_empty().then_some(empty);
        }
        let Some(app) = &self.app else {
            return Some(
                KeyProblem::new("", "there is nothing to run").hint("give `app` or `sql`"),
            );
        };
        let name = FileEntry::parse(app).name;
        if name.ends_with(".py") && self.main_class.is_some() {
            return Some(
                KeyProblem::new("main_class", "a Python file has no class").hint("remove it"),
            );
        }
        let is_known = is_template(app) || [".py", ".jar"].iter().any(|end| name.ends_with(end));
        (!is_known).then(|| {
            KeyProblem::new("app", format!("Spark could not tell what `{name}` is"))
                .hint("give a `.jar`, a `.py` or a local `.sql` file; `#name.jar` renames one")
        })
    }

    fn job(&self, program: SparkProgram) -> SparkJob {
        SparkJob {
            conf: with_properties(&[(SparkJob::QUEUE, self.queue.as_deref())], &self.conf),
            deploy_mode: self.deploy_mode.unwrap_or_default(),
            ..SparkJob::new(program)
        }
    }
}

impl JobStep for Spark {
    fn runs_programs(&self) -> bool {
        self.sql.is_none()
    }

    fn may_change_any_file(&self) -> bool {
        self.sql.is_none()
    }

    fn files(&self) -> Vec<FileList<'_>> {
        let app = if self.sql.is_some() { &[] } else { self.app.as_slice() };
        vec![
            FileList::new("app", app),
            FileList::new("jars", &self.jars),
            FileList::new("py_files", &self.py_files),
            FileList::new("files", &self.files),
            FileList::new("archives", &self.archives),
        ]
    }

    fn script(&self) -> Option<Script<'_>> {
        Some(Script { text: self.sql.as_deref()?, variables: &self.no_variables })
    }

    fn outline(&self) -> Work {
        let app = SparkProgram::App { file: empty_file(), main_class: None, args: Vec::new() };
        Work::Spark(self.job(app))
    }

    fn work(&self, inputs: JobInputs) -> Result<Work> {
        let program = match &self.sql {
            Some(script) => SparkProgram::Sql {
                script: script.clone(),
                tables: BTreeMap::clone(&inputs.tables),
                output: Some(inputs.output.clone()),
            },
            None => SparkProgram::App {
                file: (inputs.files_under("app").pop())
                    .ok_or_else(|| Error::internal("the application was not brought"))?,
                main_class: self.main_class.clone(),
                args: self.args.iter().map(|arg| arg.0.clone()).collect(),
            },
        };
        Ok(Work::Spark(SparkJob {
            jars: inputs.files_under("jars"),
            py_files: inputs.files_under("py_files"),
            files: inputs.files_under("files"),
            archives: inputs.files_under("archives"),
            env: inputs.env,
            ..self.job(program)
        }))
    }

    fn unreported_result(&self, output: &StorePath) -> Result<Option<Dataset>> {
        let format = self.format.unwrap_or(Format::Auto);
        let data = Dataset { path: output.clone(), format, columns: self.columns.parse()? };
        Ok(self.sql.is_none().then_some(data))
    }

    /// Spark writes no header by default, and quotes values even between tabs.
    fn check_readable(&self, file_name: &str) -> Result<()> {
        let is_csv =
            self.format == Some(Format::Csv) || file_name.split('.').skip(1).any(|it| it == "csv");
        let has_header = self.header == Some(true) && !self.is_delimited();
        if !is_csv || has_header || self.format == Some(Format::Text) {
            return Ok(());
        }
        Err(Error::invalid("the program wrote CSV, whose first line may be a header or a row").hint(
            "write Parquet; or write with `header=True, escape='\"'`, and give the step `header: true`; \
             `format: text` hands the files to another program as they are",
        ))
    }
}
