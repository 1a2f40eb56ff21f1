//! Runs a script's statements in turn.
//!
//! Invariant: a script that a crash cut off is run again only if it had changed nothing.

mod alter;
mod define;
mod field_case;
mod insert;
mod reads;
mod setting_rules;
mod settings;
mod show;
mod staging;
mod tables;
mod update;

use std::{collections::BTreeMap, path::PathBuf};

use datafusion::{
    execution::{SessionStateBuilder, runtime_env::RuntimeEnvBuilder},
    logical_expr::LogicalPlan,
    physical_plan::execute_stream,
    prelude::SessionConfig,
};
use futures::{StreamExt, TryStreamExt};
use howdah_common::{Error, JobResult, Kind, Result, Role, SqlJob, durable};
use howdah_engine::Job;
use howdah_hiveql::Footprint;
use reads::Reads;
use serde::{Deserialize, Serialize};
use settings::Settings;

use crate::{
    SqlEngine,
    catalog::{Catalog, DEFAULT_DATABASE, FullName, Table},
    engine::{files_of, unless_stopped, write_result},
    error::{Lift, from_datafusion},
    memory::SPILL_READER_BYTES,
    plan::{self, Relation},
    scan::Scan,
    storage::{Batches, Files},
    syntax::{
        ast::{Query, Statement},
        parse_statement,
    },
    types::Columns,
    value::Cells,
};

const RECORD_VERSION: u64 = 1;
/// Of a statement that is not the last.
const LOGGED_ROWS: usize = 100;
/// With no limit, one core's merge takes the memory that the others' need.
const MAX_MERGED_SPILLS: usize = 16;
/// Of a statement whose tables are changed while it reads them.
const MAX_TRIES: u32 = 5;

pub struct Session<'a> {
    engine: &'a SqlEngine,
    job: &'a Job,
    catalog: &'a Catalog,
    files: Files,
    database: String,
    settings: Settings,
    /// The job's own tables, which every database has.
    inputs: BTreeMap<String, Scan>,
    temporary: BTreeMap<FullName, Table>,
    reads: Reads,
    footprint: Footprint,
}

struct Rows {
    columns: Columns,
    batches: Batches,
}

/// Saved in the job's folder before each statement from the first that changes something, and at
/// the end.
#[derive(Serialize, Deserialize)]
struct Record {
    version: u64,
    line: usize,
    result: Option<JobResult>,
}

impl<'a> Session<'a> {
    pub async fn run(engine: &'a SqlEngine, job: &'a Job, sql: &SqlJob) -> Result<JobResult> {
        if let Some(record) = durable::read_json::<Record>(&record_path(job))? {
            durable::check_version("the job's record", record.version, RECORD_VERSION)?;
            return record.result.ok_or_else(|| cut_off(record.line));
        }
        let statements = howdah_hiveql::split(&sql.script)?;
        if statements.is_empty() {
            return Err(Error::invalid("the script has no statement"));
        }
        let mut session = Self {
            engine,
            job,
            catalog: &engine.catalog,
            files: files_of(job),
            database: DEFAULT_DATABASE.into(),
            settings: Settings::new(sql.variables.clone()),
            inputs: BTreeMap::new(),
            temporary: BTreeMap::new(),
            reads: Reads::default(),
            footprint: Footprint::default(),
        };
        unless_stopped(job, session.open_inputs(&sql.tables)).await?;
        let mut result = JobResult::default();
        for (statement, number) in statements.iter().zip(1..) {
            let line = statement.line;
            if statements.len() > 1 {
                let start = statement.text.lines().next().unwrap_or_default();
                job.log(format!("Line {line}: {}", start.chars().take(100).collect::<String>()));
            }
            result = match session.step(statement, number == statements.len()).await {
                Err(error) if statements.len() > 1 && !error.message.starts_with("line ") => {
                    return Err(error.context(format!("line {line}")));
                }
                result => result?,
            };
        }
        if record_path(job).exists() {
            session.record(0, Some(result.clone()))?;
        }
        Ok(result)
    }

    async fn step(
        &mut self,
        statement: &howdah_hiveql::Statement,
        is_last: bool,
    ) -> Result<JobResult> {
        if self.job.stop.is_cancelled() {
            return Err(Job::cancelled());
        }
        let text = self.settings.substitute(&statement.text)?;
        if settings::is_command(statement) {
            let printed = self.settings.command(&text)?.map(|line| show::lines("set", [line]));
            return self.deliver(printed.transpose()?, is_last).await;
        }
        let mut parsed = parse_statement(&text, statement.line)?;
        let mut locks = Vec::new();
        if self.needs_write_role(&parsed) {
            self.job.caller.require(Role::Write)?;
            locks.extend(self.lock_tables(&parsed).await?);
        }
        self.footprint.add(&text);
        if self.footprint.has_changes() {
            self.record(statement.line, None)?;
        }
        let mut tries = 0;
        loop {
            self.reads.begin(&self.job.gate, tries).await?;
            let outcome = match self.execute(parsed).await {
                Ok(rows) => self.deliver(rows, is_last).await,
                Err(error) => Err(error),
            };
            tries += 1;
            let is_overtaken = outcome.is_err() && self.reads.were_changed()?;
            self.reads.finish();
            if !is_overtaken || tries == MAX_TRIES || self.job.stop.is_cancelled() {
                return outcome;
            }
            self.job
                .log("A table was changed while it was being read, so the statement starts again.");
            parsed = parse_statement(&text, statement.line)?;
        }
    }

    async fn deliver(&self, rows: Option<Rows>, is_last: bool) -> Result<JobResult> {
        match rows {
            Some(rows) if is_last => write_result(self.job, rows.columns, rows.batches).await,
            Some(rows) => {
                unless_stopped(self.job, self.log(rows)).await.map(|()| JobResult::default())
            }
            None => Ok(JobResult::default()),
        }
    }

    async fn execute(&mut self, statement: Statement) -> Result<Option<Rows>> {
        match statement {
            Statement::Query(query) => {
                let relation = self.plan_result(&query)?;
                let (columns, values) = (distinctly_named(relation.described()), relation.values());
                let batches = self.start(relation.finish(values, 0)?).await?;
                return Ok(Some(Rows { columns, batches }));
            }
            Statement::Show(show) => return self.show(show).map(Some),
            Statement::Use(name) => self.database = self.catalog.database(&name).map(|_| name)?,
            // The planner keeps no statistics.
            Statement::Analyze(name) => self.table(&name).map(drop)?,
            Statement::Insert(inserts) => self.insert(inserts).await?,
            Statement::Load { path, overwrite, table, partition } => {
                self.load(&path, overwrite, &table, &partition).await?
            }
            Statement::CreateDatabase { name, if_absent, location } => {
                self.create_database(&name, if_absent, location)?
            }
            Statement::DropDatabase { name, if_present, cascade } => {
                self.drop_database(&name, if_present, cascade).await?
            }
            Statement::CreateTable(table) => self.create_table(*table).await?,
            Statement::CreateView(view) => self.create_view(view)?,
            Statement::Drop { name, is_view, if_present, purge } => {
                self.drop(&name, is_view, if_present, purge).await?
            }
            Statement::Truncate(name, partition) => self.truncate(&name, &partition).await?,
            Statement::Alter(name, alteration) => self.alter(&name, alteration).await?,
            Statement::Repair { table, add, drop } => self.repair(&table, add, drop).await?,
        }
        Ok(None)
    }

    fn needs_write_role(&self, statement: &Statement) -> bool {
        match statement {
            Statement::Query(_)
            | Statement::Show(_)
            | Statement::Use(_)
            | Statement::Analyze(_) => false,
            Statement::CreateTable(table) => !table.temporary || table.location.is_some(),
            _ => true,
        }
    }

    fn record(&self, line: usize, result: Option<JobResult>) -> Result<()> {
        durable::write_json(
            &record_path(self.job),
            &Record { version: RECORD_VERSION, line, result },
        )
    }

    fn plan(&self, query: &Query) -> Result<Relation> {
        let options = self.settings.options(&self.database);
        plan::plan(query, &options, &|name, database| self.readable(name, database))
    }

    async fn start(&self, plan: LogicalPlan) -> Result<Batches> {
        let runtime = RuntimeEnvBuilder::new()
            .with_memory_pool(self.engine.memory.clone())
            .with_max_spill_merge_fan_in(
                (self.engine.memory.bytes / SPILL_READER_BYTES).clamp(2, MAX_MERGED_SPILLS),
            )
            .with_temp_file_path(&self.job.dir);
        // Scans already share out their files, and small inputs then keep their order as in Hive.
        let mut config = SessionConfig::new().with_round_robin_repartition(false);
        let share = self.engine.memory.bytes / config.target_partitions();
        let execution = &mut config.options_mut().execution;
        execution.skip_physical_aggregate_schema_check = true;
        // Each core's sort sets this much aside at once, so many cores would otherwise take it all.
        execution.sort_spill_reservation_bytes =
            execution.sort_spill_reservation_bytes.min(share / 8);
        let state = SessionStateBuilder::new()
            .with_config(config)
            .with_runtime_env(runtime.build_arc().lift()?)
            .build();
        let plan =
            unless_stopped(self.job, async { state.create_physical_plan(&plan).await.lift() });
        let plan = plan.await?;
        self.reads.check_listed()?;
        Ok(execute_stream(plan, state.task_ctx()).lift()?.map_err(from_datafusion).boxed())
    }

    /// Reads all the rows, since the statement may be there to fail.
    async fn log(&self, mut rows: Rows) -> Result<()> {
        let mut count = 0;
        while let Some(batch) = rows.batches.try_next().await? {
            let columns = Cells::all(batch.columns())?;
            for row in 0..batch.num_rows().min(LOGGED_ROWS.saturating_sub(count)) {
                let cells: Vec<_> =
                    columns.iter().map(|cells| cells.get(row).to_string()).collect();
                self.job.log(cells.join("\t"));
            }
            count += batch.num_rows();
        }
        if count > LOGGED_ROWS {
            self.job.log(format!("… and {} more rows", count - LOGGED_ROWS));
        }
        Ok(())
    }
}

fn record_path(job: &Job) -> PathBuf {
    job.dir.join("script.json")
}

fn cut_off(line: usize) -> Error {
    let message = format!("a crash cut the script off, at or after its statement on line {line}");
    Error::new(Kind::OutcomeUnknown, message)
        .hint("check the tables that it changes, then run it again")
}

/// A file cannot have two columns of one name, so a later one gets a number.
fn distinctly_named(mut columns: Columns) -> Columns {
    for at in 0..columns.len() {
        let (name, mut number) = (columns[at].0.clone(), 0);
        while columns[..at].iter().any(|(other, _)| *other == columns[at].0) {
            number += 1;
            columns[at].0 = format!("{name}_{number}");
        }
    }
    columns
}
