//! The routes of stored pipelines.

use axum::Json;
use howdah_common::Result;

use super::{
    auth::ApiCall,
    endpoints::{self, Name},
    extract::{JsonBody, Path, QueryString},
    routes::Routes,
};
use crate::{
    Applied, ApplyRequest, BackfillRequest, BackfillSlot, CheckRequest, Checked, Page, PageQuery,
    PipelineQuery, PipelineSummary, PipelineView, RangeRedoRequest, Redone, ResumeRequest, Resumed,
    RunOptions, RunView, SlotQuery, VersionSummary, VersionView, coming_slots,
    stored_pipeline::StoredPipeline,
};

pub(super) fn add(routes: &mut Routes) {
    routes.add(endpoints::CHECK, check);
    routes.add(endpoints::LIST_PIPELINES, list);
    routes.add(endpoints::APPLY, apply);
    routes.add(endpoints::SHOW_PIPELINE, show);
    routes.add(endpoints::DELETE_PIPELINE, delete);
    routes.add(endpoints::LIST_VERSIONS, versions);
    routes.add(endpoints::SHOW_VERSION, version);
    routes.add(endpoints::NEXT_SLOTS, next);
    routes.add(endpoints::TRIGGER, trigger);
    routes.add(endpoints::PAUSE, pause);
    routes.add(endpoints::RESUME, resume);
    routes.add(endpoints::BACKFILL, backfill);
    routes.add(endpoints::REDO_RANGE, redo);
}

async fn check(
    ApiCall { scheduler, caller, .. }: ApiCall,
    JsonBody(request): JsonBody<CheckRequest>,
) -> Result<Json<Checked>> {
    scheduler.check(caller, request).await.map(Json)
}

async fn list(
    ApiCall { scheduler, caller, .. }: ApiCall,
    QueryString(query): QueryString<PipelineQuery>,
) -> Result<Json<Page<PipelineSummary>>> {
    scheduler.list_pipelines(&caller, query).await.map(Json)
}

async fn apply(
    ApiCall { scheduler, caller, .. }: ApiCall,
    JsonBody(request): JsonBody<ApplyRequest>,
) -> Result<Json<Applied>> {
    scheduler.apply(&caller, request).await.map(Json)
}

async fn show(
    ApiCall { scheduler, caller, .. }: ApiCall,
    Path(name): Name,
) -> Result<Json<PipelineView>> {
    let stored = scheduler.find_pipeline(&caller, &name).await?;
    scheduler.view_pipeline(stored).await.map(Json)
}

async fn delete(
    ApiCall { scheduler, caller, .. }: ApiCall,
    Path(name): Name,
) -> Result<Json<StoredPipeline>> {
    let stored = scheduler.find_pipeline(&caller, &name).await?;
    scheduler.delete_pipeline(&caller, &name).await?;
    Ok(Json(stored))
}

async fn versions(
    ApiCall { scheduler, caller, .. }: ApiCall,
    Path(name): Name,
    QueryString(query): QueryString<PageQuery>,
) -> Result<Json<Page<VersionSummary>>> {
    let stored = scheduler.find_pipeline(&caller, &name).await?;
    scheduler.list_versions(&stored, query).await.map(Json)
}

async fn version(
    ApiCall { scheduler, caller, .. }: ApiCall,
    Path((name, number)): Path<(String, i64)>,
) -> Result<Json<VersionView>> {
    let stored = scheduler.find_pipeline(&caller, &name).await?;
    scheduler.view_numbered_version(&stored, number).await.map(Json)
}

async fn next(
    ApiCall { scheduler, caller, .. }: ApiCall,
    Path(name): Name,
    QueryString(query): QueryString<SlotQuery>,
) -> Result<Json<Vec<String>>> {
    let stored = scheduler.find_pipeline(&caller, &name).await?;
    let version = scheduler.version(&stored.version_id).await?;
    coming_slots(&version.pipeline, &query).map(Json)
}

async fn trigger(
    ApiCall { scheduler, caller, .. }: ApiCall,
    Path(name): Name,
    JsonBody(options): JsonBody<RunOptions>,
) -> Result<Json<RunView>> {
    let stored = scheduler.find_pipeline(&caller, &name).await?;
    let run = scheduler.trigger(&caller, &stored, options).await?;
    scheduler.view_run(&caller, &run).await.map(Json)
}

async fn pause(
    ApiCall { scheduler, caller, .. }: ApiCall,
    Path(name): Name,
) -> Result<Json<StoredPipeline>> {
    scheduler.pause(&caller, &name).await.map(Json)
}

async fn resume(
    ApiCall { scheduler, caller, .. }: ApiCall,
    Path(name): Name,
    JsonBody(request): JsonBody<ResumeRequest>,
) -> Result<Json<Resumed>> {
    scheduler.resume(&caller, &name, request).await.map(Json)
}

async fn backfill(
    ApiCall { scheduler, caller, .. }: ApiCall,
    Path(name): Name,
    JsonBody(request): JsonBody<BackfillRequest>,
) -> Result<Json<Vec<BackfillSlot>>> {
    let stored = scheduler.find_pipeline(&caller, &name).await?;
    scheduler.backfill(&caller, &stored, request).await.map(Json)
}

async fn redo(
    ApiCall { scheduler, caller, .. }: ApiCall,
    Path(name): Name,
    JsonBody(request): JsonBody<RangeRedoRequest>,
) -> Result<Json<Vec<Redone>>> {
    let stored = scheduler.find_pipeline(&caller, &name).await?;
    scheduler.redo_range(&caller, &stored, request).await.map(Json)
}
