//! The routes of published results and of checks.

use axum::Json;
use howdah_common::Result;

use super::{
    auth::Call,
    endpoints::{self, Name},
    extract::{Body, Path, Query},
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

async fn list(Call { scheduler, caller, .. }: Call) -> Result<Json<Vec<ResultSummary>>> {
    Results(scheduler).list(&caller).await.map(Json)
}

async fn versions(
    Call { scheduler, caller, .. }: Call,
    Path(name): Name,
    Query(query): Query<InPartition>,
) -> Result<Json<Vec<ResultVersion>>> {
    Results(scheduler).versions(&caller, &name, query.partition.as_deref()).await.map(Json)
}

async fn row(
    Call { scheduler, caller, .. }: Call,
    Path(name): Name,
    Query(query): Query<KeyQuery>,
) -> Result<Json<ResultRow>> {
    let row =
        Results(scheduler).get(&caller, &name, query.partition.as_deref(), &query.key).await?;
    Ok(Json(ResultRow::new(row)?))
}

async fn search(
    Call { scheduler, caller, .. }: Call,
    Path(name): Name,
    Query(query): Query<SearchQuery>,
) -> Result<Json<Vec<ResultRow>>> {
    let partition = query.partition.as_deref();
    let limit = query.limit.unwrap_or(DEFAULT_HITS);
    let rows = Results(scheduler).search(&caller, &name, partition, &query.q, limit).await?;
    Ok(Json(rows.into_iter().map(ResultRow::new).collect::<Result<_, _>>()?))
}

async fn roll_back(
    Call { scheduler, caller, .. }: Call,
    Path(name): Name,
    Body(request): Body<Rollback>,
) -> Result<Json<RolledBack>> {
    Results(scheduler).roll_back(&caller, &name, &request).await.map(Json)
}

async fn release(
    Call { scheduler, caller, .. }: Call,
    Path(name): Name,
    Body(request): Body<InPartition>,
) -> Result<Json<Vec<ResultVersion>>> {
    Results(scheduler).release(&caller, &name, request.partition.as_deref()).await.map(Json)
}

async fn transfer(
    Call { scheduler, caller, gateway }: Call,
    Path(name): Name,
    Body(request): Body<Transfer>,
) -> Result<Json<()>> {
    Results(scheduler).transfer(&caller, &gateway, &name, &request.pipeline).await.map(Json)
}

async fn force(
    Call { scheduler, caller, .. }: Call,
    Path(run): Name,
    Body(request): Body<ForceRequest>,
) -> Result<Json<Vec<Redone>>> {
    let run = scheduler.find_run(&caller, &run).await?;
    scheduler.force(&caller, &run, request).await.map(Json)
}

async fn measurements(
    Call { scheduler, caller, .. }: Call,
    Query(query): Query<CheckQuery>,
) -> Result<Json<Vec<Measurement>>> {
    checks::measurements(scheduler.database.pool(), &caller, &query).await.map(Json)
}
