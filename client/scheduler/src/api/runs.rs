//! The routes of runs. `{run}` is an id, `NAME@SLOT`, or a pipeline's name for its latest run.

use std::time::Duration;

use axum::{Json, extract::State, handler::Handler, response::Response};
use howdah_client::RowPage;
use howdah_common::{Column, Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Body, Path, Query, Routes, User, jobs::log_file, room_for_bundle};
use crate::{
    ActionQuery, Attempt, LogPage, LogQuery, MarkRequest, Marked, Page, RedoRequest, Redone,
    RunQuery, RunRequest, RunSummary, RunView, Scheduler, Time, VersionView,
    db::{Action, Run, load_attempts},
    page_size,
    plans::find_unit,
};

type App = State<Scheduler>;
type RunAndStep = Path<(String, String)>;

/// How often a waiting request looks for another process's changes.
const POLL: Duration = Duration::from_millis(250);

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RunWait {
    /// Waits up to this long, 30 s at most, for the run to end.
    pub wait_ms: Option<u32>,
    /// Also stops waiting once the run has any revision but this.
    pub revision: Option<i64>,
}

#[derive(Deserialize, JsonSchema)]
struct RowQuery {
    offset: Option<u64>,
    limit: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
pub struct Rows {
    pub columns: Vec<Column>,
    /// Values as Hive prints them.
    pub rows: Vec<Vec<Option<String>>>,
    pub has_more: bool,
}

impl From<RowPage> for Rows {
    fn from(page: RowPage) -> Self {
        Self { columns: page.columns, rows: page.rows, has_more: page.has_more }
    }
}

#[derive(Deserialize, JsonSchema)]
struct OfAttempt {
    /// The default is the latest.
    attempt: Option<u32>,
}

pub(super) fn add(routes: &mut Routes) {
    routes
        .get("/runs", "List runs, newest first", list)
        .query::<RunQuery>()
        .reply::<Page<RunSummary>>();
    routes
        .post("/runs", "Run a pipeline once, without storing it", start.layer(room_for_bundle()))
        .body::<RunRequest>()
        .reply::<RunView>();
    routes.get("/runs/{run}", "A run and its steps", show).query::<RunWait>().reply::<RunView>();
    routes
        .get("/runs/{run}/version", "The pipeline and files that it runs", version)
        .reply::<VersionView>();
    routes.post("/runs/{run}/cancel", "Cancel it", cancel).reply::<RunView>();
    routes
        .post("/runs/{run}/redo", "Redo what failed, or more", redo.layer(room_for_bundle()))
        .body::<RedoRequest>()
        .reply::<Vec<Redone>>();
    routes
        .get("/runs/{run}/steps/{step}/attempts", "A step's attempts", attempts)
        .reply::<Vec<Attempt>>();
    routes
        .get("/runs/{run}/steps/{step}/log", "A page of an attempt's log", log)
        .query::<LogQuery>()
        .reply::<LogPage>();
    routes
        .get("/runs/{run}/steps/{step}/log/download", "The whole log so far", download_log)
        .query::<OfAttempt>()
        .media_type("application/octet-stream");
    routes
        .get("/runs/{run}/steps/{step}/rows", "Rows of a step's result", rows)
        .query::<RowQuery>()
        .reply::<Rows>();
    routes
        .post("/runs/{run}/steps/{step}/mark", "Skip a step, or call it succeeded", mark)
        .body::<MarkRequest>()
        .reply::<Marked>();
    routes
        .get("/actions", "Who did what, newest first", actions)
        .query::<ActionQuery>()
        .reply::<Page<Action>>();
}

async fn list(
    State(app): App,
    User(caller): User,
    Query(query): Query<RunQuery>,
) -> Result<Json<Page<RunSummary>>> {
    app.list_runs(&caller, query).await.map(Json)
}

async fn start(
    State(app): App,
    User(caller): User,
    Body(request): Body<RunRequest>,
) -> Result<Json<RunView>> {
    app.view_run(&caller, &app.start_run(&caller, request).await?).await.map(Json)
}

async fn show(
    State(app): App,
    User(caller): User,
    Path(name): Path<String>,
    Query(wait): Query<RunWait>,
) -> Result<Json<RunView>> {
    let mut signal =
        if wait.revision.is_some() { &app.changed } else { &app.run_ended }.subscribe();
    let end = Time::now() + i64::from(wait.wait_ms.unwrap_or(0).min(30_000));
    let mut run = app.find_run(&caller, &name).await?;
    while !run.state.is_finished()
        && wait.revision.is_none_or(|seen| seen == run.revision)
        && Time::now() < end
    {
        let _ = tokio::time::timeout(end.remaining().min(POLL), signal.changed()).await;
        run = Run::load(app.database.pool(), &run.id).await?;
    }
    app.view_run(&caller, &run).await.map(Json)
}

async fn version(
    State(app): App,
    User(caller): User,
    Path(name): Path<String>,
) -> Result<Json<VersionView>> {
    app.view_version(&app.find_run(&caller, &name).await?.version_id).await.map(Json)
}

async fn cancel(
    State(app): App,
    User(caller): User,
    Path(name): Path<String>,
) -> Result<Json<RunView>> {
    let run = app.cancel(&caller, &app.find_run(&caller, &name).await?).await?;
    app.view_run(&caller, &run).await.map(Json)
}

async fn redo(
    State(app): App,
    User(caller): User,
    Path(name): Path<String>,
    Body(request): Body<RedoRequest>,
) -> Result<Json<Vec<Redone>>> {
    app.redo(&caller, &app.find_run(&caller, &name).await?, request).await.map(Json)
}

async fn attempts(
    State(app): App,
    User(caller): User,
    Path((name, step)): RunAndStep,
) -> Result<Json<Vec<Attempt>>> {
    let run = app.find_run(&caller, &name).await?;
    load_attempts(app.database.pool(), &run.id, Some(&step)).await.map(Json)
}

async fn log(
    State(app): App,
    User(caller): User,
    Path((name, step)): RunAndStep,
    Query(query): Query<LogQuery>,
) -> Result<Json<LogPage>> {
    app.read_log(&app.find_run(&caller, &name).await?, &step, query).await.map(Json)
}

async fn download_log(
    State(app): App,
    User(caller): User,
    Path((name, step)): RunAndStep,
    Query(OfAttempt { attempt }): Query<OfAttempt>,
) -> Result<Response> {
    let run = app.find_run(&caller, &name).await?;
    let mut page = app.read_log(&run, &step, LogQuery { attempt, ..Default::default() }).await?;
    let file_name = format!("{}-{step}-{}.log", run.id, page.attempt);
    let pages = async_stream::try_stream! {
        while !page.text.is_empty() {
            let (attempt, cursor) = (Some(page.attempt), Some(page.cursor));
            yield page.text.into_bytes();
            page = app.read_log(&run, &step, LogQuery { attempt, cursor, ..Default::default() }).await?;
        }
    };
    Ok(log_file(&file_name, pages))
}

async fn rows(
    State(app): App,
    User(caller): User,
    Path((name, step)): RunAndStep,
    Query(query): Query<RowQuery>,
) -> Result<Json<Rows>> {
    let run = app.find_run(&caller, &name).await?;
    let flow = app.load_flow(&mut *app.connection().await?, &run).await?;
    let result = flow.get(find_unit(&flow, &step)?).result();
    let result = result.ok_or_else(|| Error::not_found(format!("step `{step}` has no result")))?;
    let (offset, limit) = (query.offset.unwrap_or(0), page_size(query.limit) as u32);
    Ok(Json(app.gateway_for(&run.owner).fetch_rows(result, offset, limit).await?.into()))
}

async fn mark(
    State(app): App,
    User(caller): User,
    Path((name, step)): RunAndStep,
    Body(request): Body<MarkRequest>,
) -> Result<Json<Marked>> {
    app.mark(&caller, &app.find_run(&caller, &name).await?, &step, request).await.map(Json)
}

async fn actions(
    State(app): App,
    User(caller): User,
    Query(query): Query<ActionQuery>,
) -> Result<Json<Page<Action>>> {
    app.list_actions(&caller, query).await.map(Json)
}
