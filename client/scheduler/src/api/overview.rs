//! Many pipelines or many runs at a glance.

use axum::Json;
use howdah_common::Result;

use super::{
    auth::ApiCall,
    endpoints::{self, Name},
    extract::{Path, QueryString},
    messages::{Counts, GridColumn},
    routes::Routes,
};
use crate::{
    Page, PageQuery, RunQuery, RunSummary, State,
    db::{Counted, step_states},
};

const MAX_GRID_RUNS: u32 = 50;

pub(super) fn add(routes: &mut Routes) {
    routes.add(endpoints::COUNTS, counts);
    routes.add(endpoints::GRID, grid);
}

async fn counts(ApiCall { scheduler, caller, .. }: ApiCall) -> Result<Json<Counts>> {
    let count = |counted: Counted| counted.count(&scheduler.database, &caller);
    Ok(Json(Counts {
        pipelines: count(Counted::AllPipelines).await?,
        failing: count(Counted::Pipelines(State::Failed)).await?,
        running: count(Counted::Runs(State::Running)).await?,
        waiting: count(Counted::Runs(State::Waiting)).await?,
        late: count(Counted::LateRuns).await?,
    }))
}

async fn grid(
    ApiCall { scheduler, caller, .. }: ApiCall,
    Path(name): Name,
    QueryString(PageQuery { cursor, limit }): QueryString<PageQuery>,
) -> Result<Json<Page<GridColumn>>> {
    let query = RunQuery {
        pipeline: Some(scheduler.find_pipeline(&caller, &name).await?.name),
        cursor,
        limit: Some(limit.unwrap_or(MAX_GRID_RUNS).min(MAX_GRID_RUNS)),
        ..Default::default()
    };
    let runs = scheduler.list_runs(&caller, query).await?;
    let ids: Vec<_> = runs.items.iter().map(|run| run.id.as_str()).collect();
    let mut states = step_states(&scheduler.database, &ids).await?;
    let column =
        |run: RunSummary| GridColumn { steps: states.remove(&run.id).unwrap_or_default(), run };
    Ok(Json(Page { items: runs.items.into_iter().map(column).collect(), next: runs.next }))
}
