//! The routes of published results and of checks.

use axum::Json;
use howdah_common::Result;

use super::{
    auth::ApiCall,
    endpoints::{self, Name},
    extract::{JsonBody, Path, QueryString},
    messages::{InPartition, KeyQuery, ResultRow, SearchQuery, Transfer},
    routes::Routes,
};
use crate::{
    CheckQuery, ForceRequest, Measurement, Redone, ResultSummary, ResultVersion, Rollback,
    RolledBack, checks, results::Results,
};

const DEFAULT_HITS: u32 = 10;

pub(super) fn add(routes: &mut Routes) {
    routes.add(endpoints::LIST_RESULTS, list);
    routes.add(endpoints::RESULT_VERSIONS, versions);
    routes.add(endpoints::RESULT_ROW, row);
    routes.add(endpoints::SEARCH, search);
    routes.add(endpoints::ROLL_BACK, roll_back);
    routes.add(endpoints::RELEASE, release);
    routes.add(endpoints::TRANSFER, transfer);
    routes.add(endpoints::FORCE, force);
    routes.add(endpoints::LIST_CHECKS, measurements);
}

async fn list(ApiCall { scheduler, caller, .. }: ApiCall) -> Result<Json<Vec<ResultSummary>>> {
    Results(scheduler).list(&caller).await.map(Json)
}

async fn versions(
    ApiCall { scheduler, caller, .. }: ApiCall,
    Path(name): Name,
    QueryString(query): QueryString<InPartition>,
) -> Result<Json<Vec<ResultVersion>>> {
    Results(scheduler).versions(&caller, &name, query.partition.as_deref()).await.map(Json)
}

async fn row(
    ApiCall { scheduler, caller, .. }: ApiCall,
    Path(name): Name,
    QueryString(query): QueryString<KeyQuery>,
) -> Result<Json<ResultRow>> {
    let row =
        Results(scheduler).get(&caller, &name, query.partition.as_deref(), &query.key).await?;
    Ok(Json(ResultRow::new(row)?))
}

async fn search(
    ApiCall { scheduler, caller, .. }: ApiCall,
    Path(name): Name,
    QueryString(query): QueryString<SearchQuery>,
) -> Result<Json<Vec<ResultRow>>> {
    let partition = query.partition.as_deref();
    let limit = query.limit.unwrap_or(DEFAULT_HITS);
    let rows = Results(scheduler).search(&caller, &name, partition, &query.q, limit).await?;
    Ok(Json(rows.into_iter().map(ResultRow::new).collect::<Result<_, _>>()?))
}

async fn roll_back(
    ApiCall { scheduler, caller, .. }: ApiCall,
    Path(name): Name,
    JsonBody(request): JsonBody<Rollback>,
) -> Result<Json<RolledBack>> {
    Results(scheduler).roll_back(&caller, &name, &request).await.map(Json)
}

async fn release(
    ApiCall { scheduler, caller, .. }: ApiCall,
    Path(name): Name,
    JsonBody(request): JsonBody<InPartition>,
) -> Result<Json<Vec<ResultVersion>>> {
    Results(scheduler).release(&caller, &name, request.partition.as_deref()).await.map(Json)
}

async fn transfer(
    ApiCall { scheduler, caller, gateway }: ApiCall,
    Path(name): Name,
    JsonBody(request): JsonBody<Transfer>,
) -> Result<Json<()>> {
    Results(scheduler).transfer(&caller, &gateway, &name, &request.pipeline).await.map(Json)
}

async fn force(
    ApiCall { scheduler, caller, .. }: ApiCall,
    Path(run): Name,
    JsonBody(request): JsonBody<ForceRequest>,
) -> Result<Json<Vec<Redone>>> {
    let run = scheduler.find_run(&caller, &run).await?;
    scheduler.force(&caller, &run, request).await.map(Json)
}

async fn measurements(
    ApiCall { scheduler, caller, .. }: ApiCall,
    QueryString(query): QueryString<CheckQuery>,
) -> Result<Json<Vec<Measurement>>> {
    checks::measurements(scheduler.database.pool(), &caller, &query).await.map(Json)
}
