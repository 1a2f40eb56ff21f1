//! The `sql` step.

use howdah_common::{Result, SqlJob, Work};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Field, InnerStepKeys, JobInputs, JobStep, KeyProblem, KindFacts, Literal, Script, StepKind,
    Task, Usage,
    shorthand::{or_string, string_or_map},
};

/// Runs HiveQL. Earlier steps' results are tables of their names.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(remote = "Self", default, deny_unknown_fields)]
#[schemars(transform = or_string)]
#[schemars(extend("x-first" = ["query"], "x-main" = "query"))]
pub struct Sql {
    /// One or more statements. The last one's rows are the result.
    pub query: Option<String>,
    /// A local file that holds the statements.
    pub file: Option<String>,
    /// Values for `${hivevar:NAME}`.
    pub vars: IndexMap<String, Literal>,
    /// The same as the step's `output`.
    pub output: Option<String>,
}

string_or_map!(Sql, "SQL, or a map with `query` or `file`", |query| Sql {
    query: Some(query),
    ..Default::default()
});

impl StepKind for Sql {
    fn about() -> KindFacts {
        KindFacts { summary: "Run Hive SQL", leaves_result: true, data_key: None }
    }

    fn task(&self) -> Task<'_> {
        Task::Job(self)
    }

    fn column_names(&self) -> Option<Vec<String>> {
        howdah_hiveql::possible_columns(self.text())
    }

    fn take_step_keys(&mut self) -> InnerStepKeys {
        InnerStepKeys { output: self.output.take(), env: IndexMap::new() }
    }

    fn fields(&mut self) -> Vec<Field<'_>> {
        let mut fields = Field::sql_variables("vars", &mut self.vars);
        fields.extend(Field::optional("query", Usage::Sql, &mut self.query));
        fields
    }

    fn problems(&self) -> Vec<KeyProblem> {
        if self.file.is_none() && self.text().trim().is_empty() {
            return vec![
                KeyProblem::new("", "there is no SQL to run").hint("give `query` or `file`"),
            ];
        }
        Vec::new()
    }

    fn script_file(&self) -> Option<&str> {
        self.file.as_deref()
    }

    fn load_script(&mut self, read: &dyn Fn(&str) -> Result<String>) -> Result<(), KeyProblem> {
        let Some(file) = &self.file else { return Ok(()) };
        if self.query.is_some() {
            return Err(
                KeyProblem::new("file", "`query` and `file` both give the SQL").hint("keep one")
            );
        }
        self.query = Some(read(file).map_err(|error| KeyProblem::from_error("file", error))?);
        Ok(())
    }
}

impl Sql {
    fn text(&self) -> &str {
        self.query.as_deref().unwrap_or_default()
    }
}

impl JobStep for Sql {
    fn runs_programs(&self) -> bool {
        false
    }

    fn may_change_any_file(&self) -> bool {
        false
    }

    fn label(&self) -> &'static str {
        "query"
    }

    fn script(&self) -> Option<Script<'_>> {
        Some(Script { text: self.text(), variables: &self.vars })
    }

    fn outline(&self) -> Work {
        Work::Sql(SqlJob { script: self.text().into(), ..Default::default() })
    }

    fn work(&self, inputs: JobInputs) -> Result<Work> {
        let variables = self.vars.iter().map(|(name, value)| (name.clone(), value.0.clone()));
        Ok(Work::Sql(SqlJob {
            script: self.text().into(),
            tables: inputs.tables,
            variables: variables.collect(),
            output: Some(inputs.output),
        }))
    }
}
