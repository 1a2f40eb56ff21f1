//! Many pipelines or many runs at a glance.

use std::collections::{BTreeMap, HashMap};

use axum::{Json, extract::State};
use howdah_common::Result;
use schemars::JsonSchema;
use serde::Serialize;
use sqlx::{AssertSqlSafe, Row};

use super::{Path, Query, Routes, User};
use crate::{
    Page, PageQuery, RunQuery, RunSummary, Scheduler, State as RunState,
    db::DbResult,
    views::{
        Filter,
        states::{pipeline_is, run_is},
    },
};

const MAX_GRID_RUNS: u32 = 50;

#[derive(Serialize, JsonSchema)]
struct Counts {
    pipelines: i64,
    /// Pipelines whose latest slot to have failed or wholly succeeded has failed.
    failing: i64,
    /// Runs with a step at work.
    running: i64,
    /// Runs that have not ended, and have no step at work.
    waiting: i64,
    /// Runs that are past their deadline, and have not ended.
    late: i64,
}

#[derive(Serialize, JsonSchema)]
struct GridColumn {
    #[serde(flatten)]
    run: RunSummary,
    /// Each step's state, by its name. A step that nothing has happened to may be missing.
    steps: BTreeMap<String, String>,
}

pub(super) fn add(routes: &mut Routes) {
    routes.get("/counts", "How much is failing, running and late", counts).reply::<Counts>();
    routes
        .get("/pipelines/{name}/grid", "Its runs with their steps' states, newest first", grid)
        .query::<PageQuery>()
        .reply::<Page<GridColumn>>();
}

async fn counts(State(app): State<Scheduler>, User(caller): User) -> Result<Json<Counts>> {
    let count = async |table: &str, condition: &str| -> Result<i64> {
        let mut filter = Filter::owned_by(&caller);
        filter.and(condition, []);
        let rows = filter.fetch(&app, &format!("SELECT COUNT(*) FROM {table}"), "").await?;
        rows.first().map_or(Ok(0), |row| row.try_get(0)).db()
    };
    Ok(Json(Counts {
        pipelines: count("pipelines", "1 = 1").await?,
        failing: count("pipelines", &pipeline_is(RunState::Failed)).await?,
        running: count("runs", &run_is(RunState::Running)).await?,
        waiting: count("runs", &run_is(RunState::Waiting)).await?,
        late: count("runs", "state IN ('waiting', 'running') AND is_late = 1").await?,
    }))
}

async fn grid(
    State(app): State<Scheduler>,
    User(caller): User,
    Path(name): Path<String>,
    Query(PageQuery { cursor, limit }): Query<PageQuery>,
) -> Result<Json<Page<GridColumn>>> {
    let pipeline = Some(app.find_pipeline(&caller, &name).await?.name);
    let limit = Some(limit.unwrap_or(MAX_GRID_RUNS).min(MAX_GRID_RUNS));
    let runs =
        app.list_runs(&caller, RunQuery { pipeline, cursor, limit, ..Default::default() }).await?;
    let mut states: HashMap<String, BTreeMap<_, _>> = HashMap::new();
    if !runs.items.is_empty() {
        let ids: Vec<_> = (1..=runs.items.len()).map(|at| format!("${at}")).collect();
        let sql = format!(
            "SELECT run_id, name, state FROM steps WHERE run_id IN ({}) AND name NOT LIKE '%]'",
            ids.join(", ")
        );
        let query = sqlx::query_as::<_, (String, String, String)>(AssertSqlSafe(sql));
        let query = runs.items.iter().fold(query, |query, run| query.bind(&run.id));
        for (run, step, state) in query.fetch_all(app.database.pool()).await.db()? {
            states.entry(run).or_default().insert(step, state);
        }
    }
    let column =
        |run: RunSummary| GridColumn { steps: states.remove(&run.id).unwrap_or_default(), run };
    Ok(Json(Page { items: runs.items.into_iter().map(column).collect(), next: runs.next }))
}
