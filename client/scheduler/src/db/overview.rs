//! Counts and states of many pipelines or runs at once.

use std::collections::{BTreeMap, HashMap};

use howdah_common::{Caller, Result};
use sqlx::{AssertSqlSafe, Row};

use super::{
    Database, DbResult, Filter,
    states::{RUN_IS_LATE, pipeline_is, run_is},
};
use crate::State;

/// What a list shows under the same filter.
#[derive(Clone, Copy)]
pub(crate) enum Counted {
    AllPipelines,
    Pipelines(State),
    Runs(State),
    LateRuns,
}

impl Counted {
    /// Of those that `caller` may see.
    pub async fn count(self, database: &Database, caller: &Caller) -> Result<i64> {
        let (table, condition) = match self {
            Self::AllPipelines => ("pipelines", "1 = 1".to_owned()),
            Self::Pipelines(state) => ("pipelines", pipeline_is(state)),
            Self::Runs(state) => ("runs", run_is(state)),
            Self::LateRuns => ("runs", RUN_IS_LATE.to_owned()),
        };
        let mut filter = Filter::owned_by(caller);
        filter.and(&condition, []);
        let rows = filter.fetch(database, &format!("SELECT COUNT(*) FROM {table}"), "").await?;
        rows.first().map_or(Ok(0), |row| row.try_get(0)).db()
    }
}

/// By run, the state of each step that has a record, without its items or rounds.
pub(crate) async fn step_states(
    database: &Database,
    run_ids: &[&str],
) -> Result<HashMap<String, BTreeMap<String, String>>> {
    let mut states: HashMap<_, BTreeMap<_, _>> = HashMap::new();
    if run_ids.is_empty() {
        return Ok(states);
    }
    let places: Vec<_> = (1..=run_ids.len()).map(|at| format!("${at}")).collect();
    let sql = format!(
        "SELECT run_id, name, state FROM steps WHERE run_id IN ({}) AND name NOT LIKE '%]' \
         AND name NOT LIKE '% (call)'",
        places.join(", ")
    );
    let mut query = sqlx::query_as::<_, (String, String, String)>(AssertSqlSafe(sql));
    for id in run_ids {
        query = query.bind(*id);
    }
    for (run, step, state) in query.fetch_all(database.pool()).await.db()? {
        states.entry(run).or_default().insert(step, state);
    }
    Ok(states)
}
