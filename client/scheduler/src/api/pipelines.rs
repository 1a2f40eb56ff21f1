//! The routes of stored pipelines.

use axum::{Json, extract::State, handler::Handler};
use howdah_common::Result;

use super::{Body, Path, Query, Routes, User, room_for_bundle};
use crate::{
    Applied, ApplyRequest, BackfillRequest, BackfillSlot, CheckRequest, Checked, Page, PageQuery,
    PipelineQuery, PipelineSummary, PipelineView, RangeRedoRequest, Redone, ResumeRequest, Resumed,
    RunOptions, RunView, Scheduler, SlotQuery, VersionSummary, VersionView, coming_slots,
    db::StoredPipeline,
};

type App = State<Scheduler>;
type Name = Path<String>;

pub(super) fn add(routes: &mut Routes) {
    routes
        .post("/check", "Check whether a pipeline could be stored", check.layer(room_for_bundle()))
        .body::<CheckRequest>()
        .reply::<Checked>();
    routes
        .get("/pipelines", "List stored pipelines", list)
        .query::<PipelineQuery>()
        .reply::<Page<PipelineSummary>>();
    routes
        .post(
            "/pipelines",
            "Store a pipeline, or a new version of one",
            apply.layer(room_for_bundle()),
        )
        .body::<ApplyRequest>()
        .reply::<Applied>();
    routes.get("/pipelines/{name}", "A pipeline's current version", show).reply::<PipelineView>();
    routes
        .delete("/pipelines/{name}", "Delete a pipeline, and cancel its runs", delete)
        .reply::<StoredPipeline>();
    routes
        .get("/pipelines/{name}/versions", "List its versions", versions)
        .query::<PageQuery>()
        .reply::<Page<VersionSummary>>();
    routes
        .get("/pipelines/{name}/versions/{number}", "One version, with its files", version)
        .reply::<VersionView>();
    routes
        .get("/pipelines/{name}/next", "Its coming slots", next)
        .query::<SlotQuery>()
        .reply::<Vec<String>>();
    routes
        .post("/pipelines/{name}/trigger", "Start a run", trigger)
        .body::<RunOptions>()
        .reply::<RunView>();
    routes.post("/pipelines/{name}/pause", "Stop its schedule", pause).reply::<StoredPipeline>();
    routes
        .post("/pipelines/{name}/resume", "Restart its schedule", resume)
        .body::<ResumeRequest>()
        .reply::<Resumed>();
    routes
        .post("/pipelines/{name}/backfill", "Run past slots", backfill)
        .body::<BackfillRequest>()
        .reply::<Vec<BackfillSlot>>();
    routes
        .post("/pipelines/{name}/redo", "Redo a range of slots", redo.layer(room_for_bundle()))
        .body::<RangeRedoRequest>()
        .reply::<Vec<Redone>>();
}

async fn check(
    State(app): App,
    User(caller): User,
    Body(request): Body<CheckRequest>,
) -> Result<Json<Checked>> {
    app.check(caller, request).await.map(Json)
}

async fn list(
    State(app): App,
    User(caller): User,
    Query(query): Query<PipelineQuery>,
) -> Result<Json<Page<PipelineSummary>>> {
    app.list_pipelines(&caller, query).await.map(Json)
}

async fn apply(
    State(app): App,
    User(caller): User,
    Body(request): Body<ApplyRequest>,
) -> Result<Json<Applied>> {
    app.apply(&caller, request).await.map(Json)
}

async fn show(State(app): App, User(caller): User, Path(name): Name) -> Result<Json<PipelineView>> {
    app.view_pipeline(app.find_pipeline(&caller, &name).await?).await.map(Json)
}

async fn delete(
    State(app): App,
    User(caller): User,
    Path(name): Name,
) -> Result<Json<StoredPipeline>> {
    let stored = app.find_pipeline(&caller, &name).await?;
    app.delete_pipeline(&caller, &name).await.map(|()| Json(stored))
}

async fn versions(
    State(app): App,
    User(caller): User,
    Path(name): Name,
    Query(query): Query<PageQuery>,
) -> Result<Json<Page<VersionSummary>>> {
    app.list_versions(&app.find_pipeline(&caller, &name).await?, query).await.map(Json)
}

async fn version(
    State(app): App,
    User(caller): User,
    Path((name, number)): Path<(String, i64)>,
) -> Result<Json<VersionView>> {
    app.view_numbered_version(&app.find_pipeline(&caller, &name).await?, number).await.map(Json)
}

async fn next(
    State(app): App,
    User(caller): User,
    Path(name): Name,
    Query(query): Query<SlotQuery>,
) -> Result<Json<Vec<String>>> {
    let version = app.version(&app.find_pipeline(&caller, &name).await?.version_id).await?;
    coming_slots(&version.pipeline, &query).map(Json)
}

async fn trigger(
    State(app): App,
    User(caller): User,
    Path(name): Name,
    Body(options): Body<RunOptions>,
) -> Result<Json<RunView>> {
    let run = app.trigger(&caller, &app.find_pipeline(&caller, &name).await?, options).await?;
    app.view_run(&caller, &run).await.map(Json)
}

async fn pause(
    State(app): App,
    User(caller): User,
    Path(name): Name,
) -> Result<Json<StoredPipeline>> {
    app.pause(&caller, &name).await.map(Json)
}

async fn resume(
    State(app): App,
    User(caller): User,
    Path(name): Name,
    Body(request): Body<ResumeRequest>,
) -> Result<Json<Resumed>> {
    app.resume(&caller, &name, request).await.map(Json)
}

async fn backfill(
    State(app): App,
    User(caller): User,
    Path(name): Name,
    Body(request): Body<BackfillRequest>,
) -> Result<Json<Vec<BackfillSlot>>> {
    app.backfill(&caller, &app.find_pipeline(&caller, &name).await?, request).await.map(Json)
}

async fn redo(
    State(app): App,
    User(caller): User,
    Path(name): Name,
    Body(request): Body<RangeRedoRequest>,
) -> Result<Json<Vec<Redone>>> {
    app.redo_range(&caller, &app.find_pipeline(&caller, &name).await?, request).await.map(Json)
}
