//! The routes of runs and their steps.

use std::time::Duration;

use axum::Json;
use futures::Stream;
use howdah_common::{Error, Result};

use super::{
    auth::ApiCall,
    endpoints::{self, Name, RunAndStep},
    extract::{JsonBody, Path, QueryString},
    messages::{OfAttempt, PreviewRows, RowQuery, RunWaitQuery},
    replies::Attachment,
    routes::Routes,
};
use crate::{
    ActionQuery, Attempt, LogPage, LogQuery, MarkRequest, Marked, Page, RedoRequest, Redone,
    RunQuery, RunRequest, RunSummary, RunView, Scheduler, Time, VersionView,
    db::{AuditEntry, load_attempts},
    page_size,
    plans::find_unit,
    run::Run,
};

/// How often a waiting request looks for another process's changes.
const POLL: Duration = Duration::from_millis(250);

pub(super) fn add(routes: &mut Routes) {
    routes.add(endpoints::LIST_RUNS, list);
    routes.add(endpoints::START_RUN, start);
    routes.add(endpoints::SHOW_RUN, show);
    routes.add(endpoints::RUN_VERSION, version);
    routes.add(endpoints::CANCEL, cancel);
    routes.add(endpoints::REDO, redo);
    routes.add(endpoints::ATTEMPTS, attempts);
    routes.add(endpoints::STEP_LOG, log);
    routes.add(endpoints::DOWNLOAD_STEP_LOG, download_log);
    routes.add(endpoints::STEP_ROWS, rows);
    routes.add(endpoints::MARK, mark);
    routes.add(endpoints::LIST_ACTIONS, actions);
}

async fn list(
    ApiCall { scheduler, caller, .. }: ApiCall,
    QueryString(query): QueryString<RunQuery>,
) -> Result<Json<Page<RunSummary>>> {
    scheduler.list_runs(&caller, query).await.map(Json)
}

async fn start(
    ApiCall { scheduler, caller, .. }: ApiCall,
    JsonBody(request): JsonBody<RunRequest>,
) -> Result<Json<RunView>> {
    let run = scheduler.start_run(&caller, request).await?;
    scheduler.view_run(&caller, &run).await.map(Json)
}

async fn show(
    ApiCall { scheduler, caller, .. }: ApiCall,
    Path(name): Name,
    QueryString(wait): QueryString<RunWaitQuery>,
) -> Result<Json<RunView>> {
    let news = if wait.revision.is_some() { &scheduler.changed } else { &scheduler.run_ended };
    let mut signal = news.subscribe();
    let end = Time::now() + i64::from(wait.wait_ms.unwrap_or(0).min(30_000));
    let mut run = scheduler.find_run(&caller, &name).await?;
    while !run.state.is_finished()
        && wait.revision.is_none_or(|seen| seen == run.revision)
        && Time::now() < end
    {
        let _ = tokio::time::timeout(end.remaining().min(POLL), signal.changed()).await;
        run = Run::load(scheduler.database.pool(), &run.id).await?;
    }
    scheduler.view_run(&caller, &run).await.map(Json)
}

async fn version(
    ApiCall { scheduler, caller, .. }: ApiCall,
    Path(name): Name,
) -> Result<Json<VersionView>> {
    let run = scheduler.find_run(&caller, &name).await?;
    scheduler.view_version(&run.version_id).await.map(Json)
}

async fn cancel(
    ApiCall { scheduler, caller, .. }: ApiCall,
    Path(name): Name,
) -> Result<Json<RunView>> {
    let run = scheduler.find_run(&caller, &name).await?;
    let run = scheduler.cancel(&caller, &run).await?;
    scheduler.view_run(&caller, &run).await.map(Json)
}

async fn redo(
    ApiCall { scheduler, caller, .. }: ApiCall,
    Path(name): Name,
    JsonBody(request): JsonBody<RedoRequest>,
) -> Result<Json<Vec<Redone>>> {
    let run = scheduler.find_run(&caller, &name).await?;
    scheduler.redo(&caller, &run, request).await.map(Json)
}

async fn attempts(
    ApiCall { scheduler, caller, .. }: ApiCall,
    Path((name, step)): RunAndStep,
) -> Result<Json<Vec<Attempt>>> {
    let run = scheduler.find_run(&caller, &name).await?;
    load_attempts(scheduler.database.pool(), &run.id, Some(&step)).await.map(Json)
}

async fn log(
    ApiCall { scheduler, caller, .. }: ApiCall,
    Path((name, step)): RunAndStep,
    QueryString(query): QueryString<LogQuery>,
) -> Result<Json<LogPage>> {
    let run = scheduler.find_run(&caller, &name).await?;
    scheduler.read_log(&run, &step, query).await.map(Json)
}

async fn download_log(
    ApiCall { scheduler, caller, .. }: ApiCall,
    Path((name, step)): RunAndStep,
    QueryString(OfAttempt { attempt }): QueryString<OfAttempt>,
) -> Result<Attachment> {
    let run = scheduler.find_run(&caller, &name).await?;
    let first = scheduler.read_log(&run, &step, LogQuery { attempt, ..Default::default() }).await?;
    let name = format!("{}-{step}-{}.log", run.id, first.attempt);
    let content = axum::body::Body::from_stream(log_from(first, scheduler, run, step));
    Ok(Attachment { name, length: None, content })
}

/// `page` and those that follow it so far.
fn log_from(
    mut page: LogPage,
    scheduler: Scheduler,
    run: Run,
    step: String,
) -> impl Stream<Item = Result<Vec<u8>>> {
    async_stream::try_stream! {
        while !page.text.is_empty() {
            let next = LogQuery {
                attempt: Some(page.attempt),
                cursor: Some(page.cursor),
                ..Default::default()
            };
            yield page.text.into_bytes();
            page = scheduler.read_log(&run, &step, next).await?;
        }
    }
}

async fn rows(
    ApiCall { scheduler, caller, .. }: ApiCall,
    Path((name, step)): RunAndStep,
    QueryString(query): QueryString<RowQuery>,
) -> Result<Json<PreviewRows>> {
    let run = scheduler.find_run(&caller, &name).await?;
    let flow = scheduler.load_flow(&mut *scheduler.connection().await?, &run).await?;
    let result = flow.get(find_unit(&flow, &step)?).result();
    let result = result.ok_or_else(|| Error::not_found(format!("step `{step}` has no result")))?;
    let offset = query.offset.unwrap_or(0);
    let limit = page_size(query.limit) as u32;
    Ok(Json(scheduler.gateway_for(&run.owner).fetch_rows(result, offset, limit).await?.into()))
}

async fn mark(
    ApiCall { scheduler, caller, .. }: ApiCall,
    Path((name, step)): RunAndStep,
    JsonBody(request): JsonBody<MarkRequest>,
) -> Result<Json<Marked>> {
    let run = scheduler.find_run(&caller, &name).await?;
    scheduler.mark(&caller, &run, &step, request).await.map(Json)
}

async fn actions(
    ApiCall { scheduler, caller, .. }: ApiCall,
    QueryString(query): QueryString<ActionQuery>,
) -> Result<Json<Page<AuditEntry>>> {
    scheduler.list_actions(&caller, query).await.map(Json)
}
