//! Runs a script's statements in turn.
//!
//! Invariant: a script that a crash cut off is run again only if it had changed nothing.

use futures::TryStreamExt;
use howdah_common::{Error, JobResult, Result, SqlJob};

use super::{rows::StatementRows, settings, state::ScriptSession};
use crate::{
    output::write_result,
    overseer::Checkpoint,
    syntax::{SyntaxError, ast::Statement, parse_statement},
    value::ColumnValues,
};

/// Of a statement that is not the last.
const LOGGED_ROWS: usize = 100;
/// Of a statement whose tables are changed while it reads them.
const MAX_TRIES: u32 = 5;

/// A statement with its variables filled in.
enum Prepared {
    Command { text: String },
    Sql { text: String, parsed: Box<Statement> },
}

/// Where a statement's rows go.
#[derive(Clone, Copy)]
enum RowDelivery {
    ToLog,
    AsResult,
}

impl ScriptSession<'_> {
    pub async fn run(mut self, sql: &SqlJob, from: Option<Checkpoint>) -> Result<JobResult> {
        let statements = howdah_hiveql::split(&sql.script)?;
        if statements.is_empty() {
            return Err(Error::invalid("the script has no statement"));
        }
        self.open_inputs(&sql.tables).await?;
        let done = match from {
            Some(checkpoint) => self.restore(&checkpoint, &statements)?,
            None => 0,
        };
        let mut result = JobResult::default();
        for (at, statement) in statements.iter().enumerate().skip(done) {
            let named_line = (statements.len() > 1).then_some(statement.line);
            self.overseer.reached(self.checkpoint(at, named_line)?)?;
            if let Some(line) = named_line {
                let first = statement.text.lines().next().unwrap_or_default();
                let start: String = first.chars().take(100).collect();
                self.job.log(format!("Line {line}: {start}"));
            }
            let is_last = at + 1 == statements.len();
            let delivery = if is_last { RowDelivery::AsResult } else { RowDelivery::ToLog };
            let prepared = match self.prepare(statement) {
                Err(error) if error.cause::<SyntaxError>().is_some() => return Err(error),
                prepared => prepared.map_err(|error| on_line(error, named_line))?,
            };
            let outcome = self.run_statement(prepared, statement.line, delivery).await;
            result = outcome.map_err(|error| on_line(error, named_line))?;
        }
        // What has been committed stands, even if the disk has filled since.
        if self.footprint.has_changes()
            && let Err(error) = self.record(0, Some(result.clone())).await
        {
            tracing::warn!(job = self.job.id, %error, "cannot record the script's end");
        }
        Ok(result)
    }

    fn prepare(&self, statement: &howdah_hiveql::ScriptStatement) -> Result<Prepared> {
        let text = self.settings.substitute(&statement.text)?;
        if settings::is_command(statement) {
            return Ok(Prepared::Command { text });
        }
        let parsed = parse_statement(&text, statement.line)?.into();
        Ok(Prepared::Sql { text, parsed })
    }

    async fn run_statement(
        &mut self,
        statement: Prepared,
        line: usize,
        delivery: RowDelivery,
    ) -> Result<JobResult> {
        match statement {
            Prepared::Command { text } => {
                let printed = self.settings.command(&text)?;
                let rows = printed.map(|line| StatementRows::lines("set", [line])).transpose()?;
                self.deliver(rows, delivery).await
            }
            Prepared::Sql { text, parsed } => self.run_sql(&text, *parsed, line, delivery).await,
        }
    }

    async fn run_sql(
        &mut self,
        text: &str,
        mut parsed: Statement,
        line: usize,
        delivery: RowDelivery,
    ) -> Result<JobResult> {
        self.footprint.add(text);
        self.job.allow_script(&self.footprint)?;
        let _locks = self.lock_tables(&parsed).await?;
        if self.footprint.has_changes() {
            self.record(line, None).await?;
        }
        let mut tries = 0;
        loop {
            self.reads.begin(&self.job.gate, tries).await?;
            let outcome = match self.execute(parsed).await {
                Ok(rows) => self.deliver(rows, delivery).await,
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
            parsed = parse_statement(text, line)?;
        }
    }

    async fn execute(&mut self, statement: Statement) -> Result<Option<StatementRows>> {
        match statement {
            Statement::Query(query) => return self.query(&query).await.map(Some),
            Statement::Show(show) => return self.show(show).await.map(Some),
            Statement::Use(name) => {
                self.catalog.get_database(&name).await?;
                self.database = name;
            }
            Statement::Analyze(name) => {
                // The planner keeps no statistics.
                self.table(&name).await?;
            }
            Statement::Insert(inserts) => self.insert(inserts).await?,
            Statement::Load { path, overwrite, table, partition } => {
                self.load(&path, overwrite, &table, &partition).await?
            }
            Statement::CreateDatabase { name, if_absent, location } => {
                self.create_database(&name, if_absent, location).await?
            }
            Statement::DropDatabase { name, if_present, cascade } => {
                self.drop_database(&name, if_present, cascade).await?
            }
            Statement::CreateTable(table) => self.create_table(*table).await?,
            Statement::CreateView(view) => self.create_view(view).await?,
            Statement::Drop(drop) => self.drop_table(drop).await?,
            Statement::Truncate(name, partition) => self.truncate(&name, &partition).await?,
            Statement::Alter(name, alteration) => self.alter(&name, alteration).await?,
            Statement::Repair(name, mode) => self.repair(&name, mode).await?,
        }
        Ok(None)
    }

    async fn deliver(
        &self,
        rows: Option<StatementRows>,
        delivery: RowDelivery,
    ) -> Result<JobResult> {
        let Some(rows) = rows else { return Ok(JobResult::default()) };
        match delivery {
            RowDelivery::AsResult => {
                write_result(self.job, self.overseer, rows.columns, rows.batches).await
            }
            RowDelivery::ToLog => {
                self.log(rows).await?;
                Ok(JobResult::default())
            }
        }
    }

    /// Reads all the rows, since the statement may be there to fail.
    async fn log(&self, mut rows: StatementRows) -> Result<()> {
        let mut count = 0;
        while let Some(batch) = rows.batches.try_next().await? {
            let columns = ColumnValues::all(batch.columns())?;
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

fn on_line(error: Error, line: Option<usize>) -> Error {
    match line {
        Some(line) => error.context(format!("line {line}")),
        None => error,
    }
}
