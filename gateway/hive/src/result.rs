//! Puts the last statement's rows in the job's output folder, as Parquet.
//!
//! Hive writes a query's rows to HDFS itself, where it can. Other rows, such as those of `SHOW` or
//! with a bare `NULL`, are fetched and written as they come.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use howdah_common::{Column, Dataset, Error, Format, JobResult, Kind, Result, StorePath};
use howdah_engine::Job;
use howdah_hiveql::ScriptStatement;
use howdah_store::{IfExists, find, list_all};
use uuid::Uuid;

use crate::{
    parquet_file::{self, Readers},
    record::HiveScriptRecord,
    result_table::{QueryRows, have_hive_write},
    run::{ScriptRun, through_outages},
};

const PLAIN_FETCH: [&str; 2] = [
    "hive.resultset.use.unique.column.names=false",
    "hive.server2.thrift.resultset.serialize.in.tasks=false",
];

struct StagedRows {
    folder: StorePath,
    columns: Vec<Column>,
}

pub async fn check_output_is_free(job: &Job) -> Result<()> {
    if has_output(job).await? {
        let message = format!("the output {} already exists", job.output);
        return Err(Error::new(Kind::AlreadyExists, message)
            .hint("choose another place, or remove it first"));
    }
    Ok(())
}

async fn has_output(job: &Job) -> Result<bool> {
    match list_all(&*job.store, &job.caller, &job.output).await {
        Ok(entries) => Ok(!entries.is_empty()),
        Err(error) if error.kind == Kind::NotFound => Ok(false),
        Err(error) => Err(error),
    }
}

/// The result, if it was in place before the job was cut off.
pub async fn find_delivered(job: &Job, record: &HiveScriptRecord) -> Result<Option<JobResult>> {
    match &record.delivering {
        Some(columns) if has_output(job).await? => describe(job, columns).await.map(Some),
        _ => Ok(None),
    }
}

/// `last` changes no table and no folder.
pub async fn produce(run: &ScriptRun<'_>, last: &ScriptStatement) -> Result<JobResult> {
    let Some(StagedRows { folder, columns }) = stage(run, last).await? else {
        return Ok(JobResult::default());
    };
    let job = run.job;
    if let Some(account) = &run.account {
        through_outages(job, || account.shut_out(job, &folder)).await?;
    }
    through_outages(job, || check_output_is_free(job)).await?;
    run.journal.save(|record| record.delivering = Some(columns.clone())).await?;
    let is_tried = AtomicBool::new(false);
    through_outages(job, || deliver(job, &folder, &columns, &is_tried)).await
}

/// Puts the statement's rows, if it has any, in a scratch folder.
async fn stage(run: &ScriptRun<'_>, last: &ScriptStatement) -> Result<Option<StagedRows>> {
    let job = run.job;
    let scratch = through_outages(job, || job.scratch_for(&job.output)).await?;
    if let Some(account) = run.account.as_ref().filter(|_| scratch != job.scratch) {
        through_outages(job, || account.open_scratch(job, &scratch)).await?;
    }
    // A new one each time, since a session that was cut off may still write or delete its own.
    let folder = scratch.join(&format!("result-{}", Uuid::new_v4().simple()))?;
    let way = if last.is_query() && run.shares_store && !run.is_on_spark() {
        have_hive_write(run, &last.text, &folder).await?
    } else {
        QueryRows::Fetch(last.text.clone())
    };
    let rows = match way {
        QueryRows::Written { folder, columns } => return Ok(Some(StagedRows { folder, columns })),
        QueryRows::Read(rows) => rows,
        QueryRows::Fetch(statement) => {
            // `SET` alone would list these.
            if !last.starts_with("set") {
                run.try_set(&PLAIN_FETCH).await?;
            }
            let Some(rows) = run.execute(&statement).await?.accepted()? else { return Ok(None) };
            rows
        }
    };
    // Spark answers a command with this one column, and no rows.
    let is_command =
        !last.is_query() && rows.schema.fields().iter().map(|it| it.name()).eq(["result"]);
    if is_command && run.is_on_spark() {
        return Ok(None);
    }
    let fetched = folder.join("fetched")?;
    let columns = run.tables.columns(&rows.schema)?;
    parquet_file::write(job, &fetched, rows, Readers::Standard).await?;
    Ok(Some(StagedRows { folder: fetched, columns }))
}

/// Safe to repeat, since a rename can take effect and still report an outage.
async fn deliver(
    job: &Job,
    staged: &StorePath,
    columns: &[Column],
    is_tried: &AtomicBool,
) -> Result<JobResult> {
    let store = &*job.store;
    let caller = &job.caller;
    if !is_tried.load(SeqCst) || find(store, caller, staged).await?.is_some() {
        check_output_is_free(job).await?;
        store
            .make_folders(caller, &job.output.parent().unwrap_or_else(StorePath::root), None)
            .await?;
        is_tried.store(true, SeqCst);
        store.commit(caller, staged, &job.output, IfExists::Replace).await?;
    }
    describe(job, columns).await
}

async fn describe(job: &Job, columns: &[Column]) -> Result<JobResult> {
    let rows = parquet_file::count_rows(job, &job.output).await?;
    let data =
        Dataset { path: job.output.clone(), format: Format::Parquet, columns: columns.into() };
    Ok(JobResult::of(Some(data), Some(rows)))
}
