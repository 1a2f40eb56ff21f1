//! What lists show. These only read, mostly across tables, and only what the caller owns.
//!
//! A list with pages fetches one more than `limit`, which tells whether another page follows.

use howdah_common::{Caller, Result};
use sqlx::{AssertSqlSafe, FromRow, Row, any::AnyRow};

use super::{
    AuditEntry, Database, DbResult, Filter, HELD,
    columns::flag_column,
    filter::{Bound, cursor_values},
    named_column, states,
};
use crate::{ActionQuery, PipelineQuery, RunQuery, State, Time};
use crate::{run::Run, stored_pipeline::StoredPipeline};

const NEWEST_FIRST: &str = "ORDER BY created_at DESC, slot DESC, id DESC";

fn decode<T: for<'r> FromRow<'r, AnyRow>>(rows: &[AnyRow]) -> Result<Vec<T>> {
    rows.iter().map(|row| T::from_row(row).db()).collect()
}

pub(crate) struct ListedRun {
    pub run: Run,
    pub is_held: bool,
    /// The state that it is listed under.
    pub listed_state: State,
    /// What keeps it from starting, other than its turn.
    pub obstacle: Option<String>,
}

impl ListedRun {
    fn select() -> String {
        format!(
            "SELECT runs.*, CAST(CASE WHEN {HELD} THEN 1 ELSE 0 END AS BIGINT) AS is_held, \
             {} AS listed_state, {} AS obstacle FROM runs",
            states::listed_state(),
            states::start_obstacle()
        )
    }
}

impl FromRow<'_, AnyRow> for ListedRun {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        Ok(Self {
            run: Run::from_row(row)?,
            is_held: flag_column(row, "is_held")?,
            listed_state: named_column(row, "listed_state")?,
            obstacle: row.try_get("obstacle")?,
        })
    }
}

pub(crate) async fn run(database: &Database, id: &str) -> Result<ListedRun> {
    let sql = AssertSqlSafe(format!("{} WHERE id = $1", ListedRun::select()));
    let found = sqlx::query_as(sql).bind(id).fetch_optional(database.pool()).await.db()?;
    found.ok_or_else(|| Run::missing(id))
}

/// Newest first. The cursor is `CREATED_AT.SLOT.ID`.
pub(crate) async fn runs(
    database: &Database,
    caller: &Caller,
    query: RunQuery,
    limit: usize,
) -> Result<Vec<ListedRun>> {
    let mut filter = Filter::owned_by(caller);
    filter.maybe("pipeline = ?", query.pipeline);
    filter.maybe("updated_at >= ?", query.since);
    filter.maybe("slot >= ?", query.from);
    filter.maybe("slot <= ?", query.to);
    if query.late {
        filter.and(states::RUN_IS_LATE, []);
    }
    if let Some(state) = query.state {
        filter.and(&states::run_is(state), []);
    }
    if let Some(cursor) = query.cursor {
        filter.and("(created_at, slot, id) < (?, ?, ?)", cursor_values(&cursor, 2)?);
    }
    // Few runs have changed lately, and `+ 0` keeps SQLite from looking for them by age.
    let order = match query.since {
        Some(_) => NEWEST_FIRST.replace("created_at", "created_at + 0"),
        None => NEWEST_FIRST.into(),
    };
    let rest = format!("{order} LIMIT {}", limit + 1);
    decode(&filter.fetch(database, &ListedRun::select(), &rest).await?)
}

/// Up to `each` runs of each pipeline, newest first.
pub(crate) async fn recent_runs(
    database: &Database,
    pipelines: &[&str],
    each: u32,
) -> Result<Vec<ListedRun>> {
    let mut found = Vec::new();
    for pipelines in pipelines.chunks(100).filter(|_| each > 0) {
        let newest = |at| {
            format!(
                "SELECT id FROM (SELECT id FROM runs WHERE pipeline = ${at} AND is_stored = 1 \
                 {NEWEST_FIRST} LIMIT {each}) newest"
            )
        };
        let ids = (1..=pipelines.len()).map(newest).collect::<Vec<_>>().join(" UNION ALL ");
        let sql = format!("{} WHERE id IN ({ids}) {NEWEST_FIRST}", ListedRun::select());
        let mut query = sqlx::query_as::<_, ListedRun>(AssertSqlSafe(sql));
        for name in pipelines {
            query = query.bind(*name);
        }
        found.extend(query.fetch_all(database.pool()).await.db()?);
    }
    Ok(found)
}

/// How a person names runs.
#[derive(Clone, Copy)]
pub(crate) enum RunName<'a> {
    Id(&'a str),
    LatestOf(&'a str),
    /// Both ends count.
    Slots {
        pipeline: &'a str,
        from: Time,
        to: Time,
    },
}

/// Newest first.
pub(crate) async fn runs_named(
    database: &Database,
    caller: &Caller,
    name: RunName<'_>,
) -> Result<Vec<Run>> {
    // For an admin, a stored pipeline's name never means a third user's run of a file.
    const IS_MEANT: &str = "(owner = ? OR NOT EXISTS (SELECT 1 FROM pipelines \
        WHERE pipelines.name = runs.pipeline AND pipelines.owner <> runs.owner))";
    let text = |text: &str| [Bound::from(text.to_owned())];
    let mut filter = Filter::owned_by(caller);
    let limit = match name {
        RunName::Id(id) => {
            filter.and("id = ?", text(id));
            1
        }
        RunName::LatestOf(pipeline) => {
            filter.and("pipeline = ?", text(pipeline));
            filter.and(IS_MEANT, text(&caller.user));
            1
        }
        RunName::Slots { pipeline, from, to } => {
            filter.and("pipeline = ?", text(pipeline));
            filter.and("slot >= ? AND slot <= ?", [from.into(), to.into()]);
            filter.and(IS_MEANT, text(&caller.user));
            100
        }
    };
    let rest = format!("{NEWEST_FIRST} LIMIT {limit}");
    decode(&filter.fetch(database, "SELECT * FROM runs", &rest).await?)
}

#[derive(sqlx_macros::FromRow)]
pub(crate) struct ListedPipeline {
    #[sqlx(flatten)]
    pub stored: StoredPipeline,
    /// The id of the run that makes it count as failing.
    pub failed_run: Option<String>,
}

pub(crate) async fn pipelines(
    database: &Database,
    caller: &Caller,
    query: PipelineQuery,
    limit: usize,
) -> Result<Vec<ListedPipeline>> {
    let pattern = |text: String| {
        format!("%{}%", text.to_lowercase().replace(['%', '!'], "!!").replace('_', "!_"))
    };
    let mut filter = Filter::owned_by(caller);
    filter.maybe("LOWER(name) LIKE ? ESCAPE '!'", query.search.map(pattern));
    filter.maybe("paused = ?", query.paused.map(|paused| Bound::Number(paused.into())));
    filter.maybe("name > ?", query.cursor);
    if let Some(state) = query.state {
        filter.and(&states::pipeline_is(state), []);
    }
    let rest = if query.upcoming {
        filter.and("paused = 0 AND next_slot IS NOT NULL", []);
        format!("ORDER BY next_slot + delay LIMIT {limit}")
    } else {
        format!("ORDER BY name LIMIT {}", limit + 1)
    };
    let failed = states::last_word("CASE WHEN verdict = 'failed' THEN id END");
    let select = format!("SELECT pipelines.*, {failed} AS failed_run FROM pipelines");
    decode(&filter.fetch(database, &select, &rest).await?)
}

/// Newest first. The cursor is `TAKEN_AT.ID`.
pub(crate) async fn actions(
    database: &Database,
    caller: &Caller,
    query: ActionQuery,
    limit: usize,
) -> Result<Vec<AuditEntry>> {
    let mut filter = Filter::owned_by(caller);
    filter.maybe("pipeline = ?", query.pipeline);
    filter.maybe("run_id = ?", query.run);
    if let Some(cursor) = query.cursor {
        filter.and("(taken_at, id) < (?, ?)", cursor_values(&cursor, 1)?);
    }
    let rest = format!("ORDER BY taken_at DESC, id DESC LIMIT {}", limit + 1);
    decode(&filter.fetch(database, "SELECT * FROM actions", &rest).await?)
}
