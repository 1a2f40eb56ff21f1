//! The engine: readies a session, runs the script in it, and records how far it got.
//!
//! Invariant: a script that was cut off is run again only if it had changed nothing.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::TryStreamExt;
use howdah_common::{Caller, Context, Error, JobResult, Kind, Result, SqlJob, Work};
use howdah_engine::{Engine, Job, RowStream, Tables};
use howdah_hiveql::{Footprint, ScriptStatement, SqlWrite};
use howdah_kerberos::Login;
use tokio::{task::spawn_blocking, time::sleep};

use crate::{
    admitted::AdmittedSessions,
    client::HiveSession,
    guard::{self, Guarded},
    inputs::{self, InputTable},
    record::HiveScriptRecord,
    result,
    run::{ScriptRun, through_outages},
    settings::{HiveServer, HiveSettings},
};

/// Of a script that loses its session each time, as when its query brings HiveServer2 down.
const MAX_TRIES: u32 = 3;
/// How long HiveServer2 gets to confirm a cancel.
const STOP_TIME: Duration = Duration::from_secs(120);
/// Nothing limits how many submissions are checked at once, and reading a script takes time and
/// memory. So a longer one is read, and refused, only once its job has a slot.
const CHECKED_AT_ONCE_BYTES: usize = 64 << 10;
/// Of a statement that is not the last.
const LOGGED_ROWS: usize = 100;
/// Hive's vectorised Parquet reader gives 0 for a NULL in an array or a map (HIVE-29557).
const KEEP_NESTED_NULLS: &str = "hive.vectorized.complex.types.enabled=false";

pub struct HiveEngine {
    server: HiveServer,
    admitted: AdmittedSessions,
    tables: Arc<dyn Tables>,
    shares_store: bool,
}

/// A session that has run nothing of the script yet.
struct ReadySession<'a> {
    run: ScriptRun<'a>,
    inputs: Vec<InputTable>,
    /// The databases that have the inputs' tables.
    databases: Vec<String>,
}

impl HiveEngine {
    /// Connects to nothing yet. `shares_store` says that jobs' store is the HDFS that Hive uses.
    pub fn new(
        settings: &HiveSettings,
        login: Option<&Login>,
        tables: Arc<dyn Tables>,
        shares_store: bool,
    ) -> Result<Self> {
        Ok(Self {
            server: settings.server(login)?,
            admitted: AdmittedSessions::default(),
            tables,
            shares_store,
        })
    }

    /// Changes nothing that outlives the job, so it may be repeated or dropped.
    async fn get_ready<'a>(&'a self, job: &'a Job, sql: &SqlJob) -> Result<ReadySession<'a>> {
        let session = match self.admitted.take(&job.caller.user, &sql.variables) {
            Some(session) => session,
            None => HiveSession::open(&self.server, &job.caller.user, &sql.variables).await?,
        };
        let run =
            ScriptRun { job, session, tables: &*self.tables, shares_store: self.shares_store };
        result::check_output_is_free(job).await?;
        let mut inputs = Vec::new();
        for (name, data) in &sql.tables {
            let input = InputTable::prepare(job, &*self.tables, name, data).await;
            inputs.push(input.context(|| format!("cannot read `{name}`"))?);
        }
        if let Some(statement) = self.server.use_database() {
            let used = run.ask(&statement).await;
            used.context(|| "cannot use the database in `[hive] url`".into())?;
        }
        run.try_set(&[KEEP_NESTED_NULLS]).await?;
        let mut databases = Vec::new();
        inputs::declare(&run, &inputs, &mut databases).await?;
        Ok(ReadySession { run, inputs, databases })
    }
}

#[async_trait]
impl Engine for HiveEngine {
    fn name(&self) -> &'static str {
        "hive"
    }

    fn is_cluster(&self) -> bool {
        true
    }

    fn takes(&self, work: &Work) -> bool {
        work.is::<SqlJob>()
    }

    fn check(&self, work: &Work) -> Result<()> {
        let sql: &SqlJob = work.downcast()?;
        if let Some(name) = sql.tables.keys().next().filter(|_| !self.shares_store) {
            return Err(Error::unsupported(format!(
                "Hive cannot read `{name}`, which is in the gateway's local store"
            ))
            .hint("set `conf_dir` under `[hadoop]`, or give the step `engine: embedded`"));
        }
        if sql.script.len() > CHECKED_AT_ONCE_BYTES {
            return howdah_hiveql::check_length(&sql.script);
        }
        statements(sql)?;
        Ok(())
    }

    async fn admit(&self, caller: &Caller, work: &Work) -> Result<()> {
        let variables = &work.downcast::<SqlJob>()?.variables;
        let session = HiveSession::open(&self.server, &caller.user, variables).await?;
        self.admitted.keep(&caller.user, variables, session);
        Ok(())
    }

    fn runs_programs_here(&self, _: &Work) -> bool {
        false
    }

    async fn run(&self, job: &Job) -> Result<JobResult> {
        if let Some(record) = HiveScriptRecord::read(job)? {
            if let Some(outcome) = record.outcome {
                return outcome;
            }
            if let Some(result) = result::find_delivered(job, &record).await? {
                return Ok(result);
            }
            if !record.is_repeatable {
                return Err(record.cut_off("the gateway stopped"));
            }
        }
        let sql: &SqlJob = job.work.downcast()?;
        let owned = sql.clone();
        let statements = spawn_blocking(move || statements(&owned)).await??;
        let mut tries = 0;
        loop {
            let getting_ready = through_outages(job, || self.get_ready(job, sql));
            let mut ready = job.unless_stopped(getting_ready).await??;
            let mut record = HiveScriptRecord::at_start();
            let outcome = ready.run_unless_stuck(&statements, &mut record).await;
            tries += 1;
            let outcome = match outcome {
                Ok(result) => Ok(result),
                Err(error) if error.kind == Kind::Cancelled => Err(error),
                Err(error) if error.kind != Kind::Unavailable => {
                    Err(error.context(&record.reached))
                }
                Err(outage) if !record.is_repeatable || job.stop.is_cancelled() => {
                    Err(record.cut_off(&outage.message))
                }
                Err(outage) if tries == MAX_TRIES => Err(gave_up(&record, &outage)),
                Err(outage) => {
                    job.log(format!("The script had changed nothing, and starts again: {outage}"));
                    continue;
                }
            };
            record.outcome = Some(outcome.clone());
            record.save(job).await?;
            ready.run.session.close().await.ok();
            job.note(None);
            return outcome;
        }
    }
}

impl ReadySession<'_> {
    async fn run_unless_stuck(
        &mut self,
        statements: &[ScriptStatement],
        record: &mut HiveScriptRecord,
    ) -> Result<JobResult> {
        let job = self.run.job;
        let unconfirmed = async {
            job.stop.cancelled().await;
            sleep(STOP_TIME).await;
        };
        tokio::select! {
            outcome = self.run_script(statements, record) => outcome,
            () = unconfirmed => Err(Error::unavailable("HiveServer2 did not confirm the cancel")),
        }
    }

    async fn run_script(
        &mut self,
        statements: &[ScriptStatement],
        record: &mut HiveScriptRecord,
    ) -> Result<JobResult> {
        let Self { run, inputs, databases } = self;
        let mut footprint = Footprint::default();
        for (number, statement) in (1..).zip(statements) {
            record.reached =
                format!("statement {number} of {} (line {})", statements.len(), statement.line);
            let filled = guard::as_hive_sees(run, statement).await?;
            let text = filled.clone();
            let following = spawn_blocking(move || {
                footprint.add(&text);
                footprint
            });
            footprint = following.await?;
            run.job.allow_script(&footprint)?;
            if footprint.has_changes() {
                record.is_repeatable = false;
                record.save(run.job).await?;
            }
            run.job.note(Some(record.reached.clone()));
            run.job.log(format!("Running {}", record.reached));
            if guard::run_if_writing(run, statement, &filled).await? == Guarded::Ran {
                continue;
            }
            if number == statements.len() {
                return result::produce(run, statement, record).await;
            }
            if let Some(rows) = run.execute(&statement.text).await?.accepted()? {
                log_rows(run, rows).await?;
            }
            if statement.starts_with("use") {
                inputs::declare(run, inputs, databases).await?;
            }
        }
        Ok(JobResult::default())
    }
}

/// Reads every row, since Hive evaluates a simple query only as it is fetched.
async fn log_rows(run: &ScriptRun<'_>, mut rows: RowStream) -> Result<()> {
    let mut seen = 0;
    while let Some(batch) = rows.batches.try_next().await? {
        let shown = batch.slice(0, batch.num_rows().min(LOGGED_ROWS.saturating_sub(seen)));
        for row in run.tables.to_text(&shown)? {
            let values: Vec<_> =
                row.iter().map(|value| value.as_deref().unwrap_or("NULL")).collect();
            run.job.log(values.join("\t"));
        }
        seen += batch.num_rows();
    }
    if seen > LOGGED_ROWS {
        run.job.log(format!("… and {} more rows", seen - LOGGED_ROWS));
    }
    Ok(())
}

fn statements(sql: &SqlJob) -> Result<Vec<ScriptStatement>> {
    let statements = howdah_hiveql::split(&sql.script)?;
    if statements.is_empty() {
        return Err(Error::invalid("the script holds no statement"));
    }
    let results: BTreeMap<_, _> =
        sql.tables.keys().map(|name| (name.to_lowercase(), name)).collect();
    let changed_result = |write: &SqlWrite| match write {
        SqlWrite::Table(write) => results.get(&write.table),
        SqlWrite::DropsDatabase(_) | SqlWrite::Directory(..) | SqlWrite::Files(_) => None,
    };
    for statement in &statements {
        if let Some(name) = SqlWrite::all_in(&statement.text).iter().find_map(changed_result) {
            let line = statement.line;
            return Err(Error::invalid(format!(
                "line {line}: `{name}` is an earlier step's result, which cannot be changed"
            ))
            .hint("write to a table of another name"));
        }
    }
    Ok(statements)
}

fn gave_up(record: &HiveScriptRecord, outage: &Error) -> Error {
    let message = format!(
        "the script was cut off {MAX_TRIES} times, the last at {}: {outage}",
        record.reached
    );
    Error::new(Kind::JobFailed, message).hint(
        "it has changed nothing; see in HiveServer2's log whether it is what stops the server",
    )
}
