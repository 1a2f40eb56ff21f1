//! Runs a script's statements in turn.
//!
//! Invariant: a script that a crash cut off is run again only if it had changed nothing.

mod alter;
mod checkpoint;
mod define;
mod field_case;
mod insert;
mod reads;
mod setting_rules;
mod settings;
mod sharing;
mod show;
mod staging;
mod tables;
mod update;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::PathBuf,
};

pub use checkpoint::{Checkpoint, recorded_result};

use datafusion::{logical_expr::LogicalPlan, physical_plan::execute_stream};
use futures::{StreamExt, TryStreamExt};
use howdah_common::{Error, JobResult, Result, SqlJob};
use howdah_engine::Job;
use howdah_hiveql::Footprint;
use reads::Reads;

use settings::Settings;

use crate::{
    catalog::{Catalog, DEFAULT_DATABASE, FullName, Table},
    error::{Lift, from_datafusion},
    memory::state_within,
    plan::{self, Relation},
    runner::{Runner, files_of},
    scan::Scan,
    storage::{Batches, Files},
    syntax::{
        ast::{Query, Statement},
        parse_statement,
    },
    types::Columns,
    value::Cells,
    window::with_counted_windows,
};

/// Of a statement that is not the last.
const LOGGED_ROWS: usize = 100;
/// Of a statement whose tables are changed while it reads them.
const MAX_TRIES: u32 = 5;

pub struct Session<'a> {
    runner: &'a Runner,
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

impl<'a> Session<'a> {
    pub async fn run(
        runner: &'a Runner,
        job: &'a Job,
        sql: &SqlJob,
        from: Option<Checkpoint>,
    ) -> Result<JobResult> {
        let statements = howdah_hiveql::split(&sql.script)?;
        if statements.is_empty() {
            return Err(Error::invalid("the script has no statement"));
        }
        let mut session = Self {
            runner,
            job,
            catalog: &runner.catalog,
            files: files_of(job),
            database: DEFAULT_DATABASE.into(),
            settings: Settings::new(sql.variables.clone()),
            inputs: BTreeMap::new(),
            temporary: BTreeMap::new(),
            reads: Reads::default(),
            footprint: Footprint::default(),
        };
        session.open_inputs(&sql.tables).await?;
        let done = from.map_or(Ok(0), |checkpoint| session.restore(&checkpoint, &statements))?;
        let mut result = JobResult::default();
        for (statement, number) in statements.iter().zip(1..).skip(done) {
            let line = statement.line;
            let checkpoint =
                session.checkpoint(number - 1, Some(line).filter(|_| statements.len() > 1))?;
            runner.overseer.reached(checkpoint)?;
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
        // What has been committed stands, even if the disk has filled since.
        if session.footprint.has_changes()
            && let Err(error) = session.record(0, Some(result.clone()))
        {
            tracing::warn!(job = job.id, %error, "cannot record the script's end");
        }
        Ok(result)
    }

    async fn step(
        &mut self,
        statement: &howdah_hiveql::Statement,
        is_last: bool,
    ) -> Result<JobResult> {
        let text = self.settings.substitute(&statement.text)?;
        if settings::is_command(statement) {
            let printed = self.settings.command(&text)?.map(|line| show::lines("set", [line]));
            return self.deliver(printed.transpose()?, is_last).await;
        }
        let mut parsed = parse_statement(&text, statement.line)?;
        self.footprint.add(&text);
        self.job.allow_script(&self.footprint)?;
        let _locks = match Self::may_change_tables(&parsed) {
            true => self.lock_tables(&parsed).await?,
            false => Vec::new(),
        };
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
            if !is_overtaken || tries == MAX_TRIES {
                return outcome;
            }
            self.job
                .log("A table was changed while it was being read, so the statement starts again.");
            parsed = parse_statement(&text, statement.line)?;
        }
    }

    async fn deliver(&self, rows: Option<Rows>, is_last: bool) -> Result<JobResult> {
        match rows {
            Some(rows) if is_last => {
                self.runner.write_result(self.job, rows.columns, rows.batches).await
            }
            Some(rows) => self.log(rows).await.map(|()| JobResult::default()),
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

    fn may_change_tables(statement: &Statement) -> bool {
        match statement {
            Statement::Query(_)
            | Statement::Show(_)
            | Statement::Use(_)
            | Statement::Analyze(_) => false,
            Statement::CreateTable(table) => !table.temporary || table.location.is_some(),
            _ => true,
        }
    }

    fn plan(&self, query: &Query) -> Result<Relation> {
        let options = self.settings.options(&self.database);
        plan::plan(query, &options, &|name, database| self.readable(name, database))
    }

    async fn start(&self, plan: LogicalPlan) -> Result<Batches> {
        let state =
            state_within(self.runner.memory_bytes, self.runner.pace, spill_folder(self.job))
                .lift()?;
        let plan = state.create_physical_plan(&plan).await.lift()?;
        let plan = with_counted_windows(plan, self.runner.pace).lift()?;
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

pub fn spill_folder(job: &Job) -> PathBuf {
    job.dir.join("spill")
}

/// A file cannot have two columns of one name, so a later one gets a number.
fn distinctly_named(mut columns: Columns) -> Columns {
    let mut taken = HashSet::new();
    let mut last_numbers = HashMap::new();
    for (name, _) in &mut columns {
        let own = name.clone();
        while !taken.insert(name.clone()) {
            let number = last_numbers.entry(own.clone()).or_insert(0);
            *number += 1;
            *name = format!("{own}_{number}");
        }
    }
    columns
}
