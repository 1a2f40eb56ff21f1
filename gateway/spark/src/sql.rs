//! Runs SQL as an application: a small Python driver, and a plan that it carries out.
//!
//! `spark-sql` would not do: it has no cluster mode, and some vendors leave it out.

use std::{collections::BTreeMap, sync::Arc};

use howdah_common::{
    Context, Dataset, FileSource, Format, JobFile, Kind, Result, SqlJob, StorePath, Work,
    quote_name,
};
use howdah_engine::{Engine, Job, Tables};
use howdah_hiveql::{all_tables_read, split, tokens};
use serde::Serialize;

use crate::shipping::is_plain;

const DRIVER: &str = include_str!("sql_driver.py");

/// What turns earlier results, and the embedded catalog's tables, into files that Spark reads alike.
pub struct SqlInputs {
    pub tables: Arc<dyn Tables>,
    pub embedded_sql: Arc<dyn Engine>,
}

pub(crate) struct SqlScript<'a> {
    pub text: &'a str,
    pub tables: &'a BTreeMap<String, Dataset>,
    /// Whether the script's other tables are those of the embedded catalog.
    pub reads_embedded_catalog: bool,
    /// What comes before a store path in a URI that Spark can open.
    pub root_uri: &'a str,
}

pub(crate) struct SqlApplication {
    pub driver: JobFile,
    pub plan: JobFile,
}

#[derive(Serialize)]
struct DriverPlan {
    views: Vec<View>,
    statements: Vec<Statement>,
    output: String,
}

#[derive(Serialize)]
struct View {
    /// None for an earlier result, which belongs to no database.
    database: Option<String>,
    name: String,
    uri: String,
    /// Spark's word for how to read dates before 1582.
    old_dates: &'static str,
}

#[derive(Serialize)]
struct Statement {
    text: String,
    line: usize,
    is_result: bool,
}

impl SqlInputs {
    pub(crate) async fn application(
        &self,
        job: &Job,
        script: SqlScript<'_>,
    ) -> Result<SqlApplication> {
        job.require_fresh_output().await?;
        let plan = DriverPlan {
            views: self.views(job, &script).await?,
            statements: statements(script.text)?,
            output: format!("{}{}", script.root_uri, job.output),
        };
        let inline = |name: &str, content| JobFile {
            name: name.into(),
            source: FileSource::Inline(content),
        };
        Ok(SqlApplication {
            driver: inline("howdah_sql_driver.py", DRIVER.into()),
            plan: inline("howdah_sql_plan.json", serde_json::to_vec(&plan)?),
        })
    }

    async fn views(&self, job: &Job, script: &SqlScript<'_>) -> Result<Vec<View>> {
        let mut views = Vec::new();
        let view = |database, name: &str, folder: &StorePath, old_dates| View {
            database,
            name: name.into(),
            uri: format!("{}{folder}", script.root_uri),
            old_dates,
        };
        for (name, data) in script.tables {
            if self.is_read_in_place(job, data).await? {
                views.push(view(None, name, &data.path, "EXCEPTION"));
                continue;
            }
            let given = BTreeMap::from([(name.clone(), data.clone())]);
            let copy = self.copy(job, views.len(), &quote_name(name), given).await;
            let copy = copy.context(|| format!("cannot show `{name}` to Spark"))?;
            views.push(view(None, name, &copy, "CORRECTED"));
        }
        if !script.reads_embedded_catalog {
            return Ok(views);
        }
        for (database, name) in all_tables_read(script.text) {
            if database.is_none() && script.tables.contains_key(&name) {
                continue;
            }
            let database = database.unwrap_or_else(|| "default".into());
            if views.iter().any(|it| it.name == name && it.database.as_ref() == Some(&database)) {
                continue;
            }
            let table = format!("{}.{}", quote_name(&database), quote_name(&name));
            match self.copy(job, views.len(), &table, BTreeMap::new()).await {
                Ok(copy) => views.push(view(Some(database), &name, &copy, "CORRECTED")),
                // It may be a view of the script's own, or files. If not, Spark says so.
                Err(error) if matches!(error.kind, Kind::NotFound | Kind::InvalidArgument) => {
                    job.log(format!("{table} is not shown to Spark: {error}"));
                }
                Err(error) => return Err(error.context(format!("cannot show {table} to Spark"))),
            }
        }
        Ok(views)
    }

    /// Spark would shift the times that Hive wrote as INT96, so any with a timestamp is copied.
    async fn is_read_in_place(&self, job: &Job, data: &Dataset) -> Result<bool> {
        let schema = self.tables.read(&job.caller, data).await?.schema;
        let columns = self.tables.columns(&schema)?;
        Ok(columns.iter().all(|column| !column.column_type.to_string().contains("timestamp"))
            && is_plain(&data.path)
            && self.tables.format_for_hive(&job.caller, data).await? == Some(Format::Parquet))
    }

    /// Gives the folder of a copy in Parquet.
    async fn copy(
        &self,
        job: &Job,
        number: usize,
        table: &str,
        tables: BTreeMap<String, Dataset>,
    ) -> Result<StorePath> {
        let output = job.scratch.join(&format!("spark-input-{number}"))?;
        job.store.delete(&job.caller, &output, true).await?;
        let script = format!("SELECT * FROM {table}");
        let query = SqlJob { script, tables, output: Some(output.clone()), ..SqlJob::default() };
        let dir = job.dir.join(format!("input-{number}"));
        howdah_common::durable::ignore_missing(tokio::fs::remove_dir_all(&dir).await)?;
        tokio::fs::create_dir_all(&dir).await?;
        let copying = Job {
            work: Work::Sql(query),
            output: output.clone(),
            dir,
            resumed: false,
            ..job.clone()
        };
        self.embedded_sql.run(&copying).await?;
        Ok(output)
    }
}

fn statements(script: &str) -> Result<Vec<Statement>> {
    let statement = |it: howdah_hiveql::ScriptStatement| Statement {
        text: it.text,
        line: it.line,
        is_result: false,
    };
    let mut statements: Vec<_> = split(script)?.into_iter().map(statement).collect();
    if let Some(last) = statements.last_mut() {
        // Spark answers a `SET` with rows.
        let first_word = tokens(&last.text).into_iter().find(|token| !token.is_blank());
        last.is_result = !first_word.is_some_and(|word| word.is("set"));
    }
    Ok(statements)
}
