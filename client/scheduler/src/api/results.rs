//! The routes of published results and of checks.

use axum::{Json, extract::State};
use howdah_common::{Result, Role};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, value::RawValue};

use super::{Body, Gateway, Path, Query, Routes, User};
use crate::{
    CheckQuery, ForceRequest, Measurement, Redone, ResultSummary, ResultVersion, Rollback,
    RolledBack, Scheduler, checks, results::Results,
};

type App = State<Scheduler>;
type Name = Path<String>;
/// Kept as text, so that long numbers keep their digits.
type Row = Box<RawValue>;
type RowSchema = Map<String, Value>;

const DEFAULT_HITS: u32 = 10;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct InPartition {
    /// The default is all of them.
    pub partition: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct KeyQuery {
    pub key: String,
    /// The default is the one with the latest slot.
    pub partition: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SearchQuery {
    /// Words and "quoted phrases", all of which must be found.
    pub q: String,
    /// 10 unless given, and at most 1,000.
    pub limit: Option<u32>,
    /// The default is the one with the latest slot.
    pub partition: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Transfer {
    pub pipeline: String,
}

pub(super) fn add(routes: &mut Routes) {
    routes
        .get("/results", "Published results, each with its live version", list)
        .reply::<Vec<ResultSummary>>();
    routes
        .get("/results/{name}/versions", "Its kept versions", versions)
        .query::<InPartition>()
        .reply::<Vec<ResultVersion>>();
    routes
        .get("/results/{name}/row", "The live row with a key", row)
        .query::<KeyQuery>()
        .reply::<RowSchema>();
    routes
        .get("/results/{name}/search", "Search an index", search)
        .query::<SearchQuery>()
        .reply::<Vec<RowSchema>>();
    routes
        .post("/results/{name}/rollback", "Switch to a kept version", roll_back)
        .body::<Rollback>()
        .reply::<RolledBack>();
    routes
        .post("/results/{name}/release", "Let runs switch it again", release)
        .body::<InPartition>()
        .reply::<Vec<ResultVersion>>();
    routes
        .post("/results/{name}/transfer", "Give it to another pipeline, and its owner", transfer)
        .body::<Transfer>();
    routes
        .post("/runs/{run}/force", "Publish past its checks, or a later slot", force)
        .body::<ForceRequest>()
        .reply::<Vec<Redone>>();
    routes
        .get("/checks", "What checks found, latest first", measurements)
        .query::<CheckQuery>()
        .reply::<Vec<Measurement>>();
}

async fn list(State(app): App, User(caller): User) -> Result<Json<Vec<ResultSummary>>> {
    Results(app).list(&caller).await.map(Json)
}

async fn versions(
    State(app): App,
    User(caller): User,
    Path(name): Name,
    Query(query): Query<InPartition>,
) -> Result<Json<Vec<ResultVersion>>> {
    Results(app).versions(&caller, &name, query.partition.as_deref()).await.map(Json)
}

async fn row(
    State(app): App,
    User(caller): User,
    Path(name): Name,
    Query(query): Query<KeyQuery>,
) -> Result<Json<Row>> {
    let row = Results(app).get(&caller, &name, query.partition.as_deref(), &query.key).await?;
    Ok(Json(RawValue::from_string(row)?))
}

async fn search(
    State(app): App,
    User(caller): User,
    Path(name): Name,
    Query(query): Query<SearchQuery>,
) -> Result<Json<Vec<Row>>> {
    let (partition, limit) = (query.partition.as_deref(), query.limit.unwrap_or(DEFAULT_HITS));
    let rows = Results(app).search(&caller, &name, partition, &query.q, limit).await?;
    Ok(Json(rows.into_iter().map(RawValue::from_string).collect::<Result<_, _>>()?))
}

async fn roll_back(
    State(app): App,
    User(caller): User,
    Path(name): Name,
    Body(request): Body<Rollback>,
) -> Result<Json<RolledBack>> {
    caller.require(Role::Write)?;
    Results(app).roll_back(&caller, &name, &request).await.map(Json)
}

async fn release(
    State(app): App,
    User(caller): User,
    Path(name): Name,
    Body(request): Body<InPartition>,
) -> Result<Json<Vec<ResultVersion>>> {
    caller.require(Role::Write)?;
    Results(app).release(&caller, &name, request.partition.as_deref()).await.map(Json)
}

async fn transfer(
    State(app): App,
    User(caller): User,
    Gateway(gateway): Gateway,
    Path(name): Name,
    Body(request): Body<Transfer>,
) -> Result<Json<()>> {
    caller.require(Role::Write)?;
    Results(app).transfer(&caller, &gateway, &name, &request.pipeline).await.map(Json)
}

async fn force(
    State(app): App,
    User(caller): User,
    Path(run): Name,
    Body(request): Body<ForceRequest>,
) -> Result<Json<Vec<Redone>>> {
    app.force(&caller, &app.find_run(&caller, &run).await?, request).await.map(Json)
}

async fn measurements(
    State(app): App,
    User(caller): User,
    Query(query): Query<CheckQuery>,
) -> Result<Json<Vec<Measurement>>> {
    checks::measurements(app.database.pool(), &caller, &query).await.map(Json)
}
