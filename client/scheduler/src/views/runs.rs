//! Runs and their steps, as people see them.

use std::collections::{HashMap, HashSet};

use howdah_common::{Caller, Error, Kind, Result, StorePath};
use howdah_pipeline::{Params, time};
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::{AssertSqlSafe, FromRow, Row, any::AnyRow};

use super::{ActionQuery, Filter, Page, cursor_values, page_size, states};
use crate::{
    Activity, Outcome, Scheduler, State, Time,
    db::{Action, Cause, DbResult, Files, HELD, Run, StoredPipeline, load_attempts, named_column},
    dependencies::waits_for_runs,
    flow::{Flow, Stop, Unit},
};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RunSummary {
    pub id: String,
    pub pipeline: String,
    pub state: State,
    /// What it waits for, why it was skipped or cancelled, or why its publish was passed over.
    pub reason: Option<String>,
    /// It has ended, and readers did not get all of its results.
    #[serde(default)]
    pub passed_over: bool,
    pub error: Option<Error>,
    /// Its process died and nothing is running it. A redo, or a daemon, picks it up.
    pub interrupted: bool,
    /// It has started, and none of its steps is at work just now. It is listed as waiting.
    #[serde(default)]
    pub idle: bool,
    /// It is past its deadline, and has not ended.
    pub late: bool,
    pub owner: String,
    /// The stored pipeline's version; none for a run of a file.
    pub version: Option<i64>,
    pub cause: Cause,
    pub requested_by: Option<String>,
    pub slot: Time,
    /// Its pipeline's zone, in which its slot is shown.
    pub timezone: String,
    pub created_at: Time,
    pub started_at: Option<Time>,
    pub finished_at: Option<Time>,
    /// Rises at each change to the run or its steps.
    pub revision: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RunView {
    #[serde(flatten)]
    pub run: RunSummary,
    pub period_start: Time,
    pub params: Params,
    /// Those of them that were given when it was started.
    pub given_params: Params,
    /// The file that its pipeline came from.
    pub origin: Option<String>,
    /// The stored pipeline's current version, if the run's is older.
    pub newer_version: Option<i64>,
    /// The runs that must stand as successes before it starts, and do not.
    pub after_runs: Vec<String>,
    /// Runs that it read and that have been redone since, as `NAME@SLOT`. Only once it has ended.
    pub outdated_by: Vec<String>,
    /// Where its results are; none once retention has removed them.
    pub folder: Option<StorePath>,
    /// As written, each followed by its items or rounds.
    pub steps: Vec<StepView>,
    /// What people have done to it, oldest first.
    pub actions: Vec<Action>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct StepView {
    /// `load`, or `load[2]` for an item or round.
    pub name: String,
    pub kind: String,
    pub state: State,
    pub attempts: u32,
    pub started_at: Option<Time>,
    pub finished_at: Option<Time>,
    /// Also set while it waits to retry.
    pub error: Option<Error>,
    /// What it waits for, or why it was skipped.
    pub reason: Option<String>,
    pub needs: Vec<String>,
    /// The step that this is an item or round of.
    pub parent: Option<String>,
    pub item: Option<serde_json::Value>,
    /// Who skipped it or marked it succeeded.
    pub by_hand: Option<String>,
    pub outcome: Option<Outcome>,
    /// Only while it runs.
    pub activity: Option<Activity>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RunQuery {
    pub pipeline: Option<String>,
    pub state: Option<State>,
    /// Only runs that are past their deadline, and have not ended.
    pub late: bool,
    /// Only runs that have changed since then.
    pub since: Option<Time>,
    /// The first slot to list.
    pub from: Option<Time>,
    /// The last slot to list.
    pub to: Option<Time>,
    pub cursor: Option<String>,
    pub limit: Option<u32>,
}

pub(crate) const NEWEST_FIRST: &str = "ORDER BY created_at DESC, slot DESC, id DESC";

/// The columns that [`RunSummary::from_row`] reads.
pub(crate) fn summary_columns() -> String {
    format!(
        "runs.*, CAST(CASE WHEN {HELD} THEN 1 ELSE 0 END AS BIGINT) AS is_held, \
         {} AS listed_state, {} AS obstacle",
        states::listed_state(),
        states::start_obstacle()
    )
}

impl RunSummary {
    /// `row` has [`summary_columns`].
    fn new(run: &Run, row: &AnyRow) -> Result<Self> {
        let is_held = row.try_get::<i64, _>("is_held").db()? != 0;
        let listed: State = named_column(row, "listed_state").db()?;
        let interrupted = run.state == State::Running && !is_held;
        let state = if interrupted { listed } else { run.state };
        let mut error = run.details.error.clone();
        let mut reason = run.details.reason.clone().or_else(|| run.details.passed_over.clone());
        if interrupted && run.is_stored {
            reason = Some("its scheduler has stopped; it waits for another".into());
        } else if interrupted {
            error = Some(interruption(run));
        } else if listed == State::Waiting {
            let obstacle: Option<String> = row.try_get("obstacle").db()?;
            let turn = if run.lane.is_empty() { "a turn under `max_active`" } else { "its turn" };
            reason = obstacle.or_else(|| run.idle_reason.clone());
            reason.get_or_insert_with(|| format!("waits for {turn}, or for a scheduler to start"));
        }
        Ok(Self {
            id: run.id.clone(),
            pipeline: run.pipeline.clone(),
            late: run.is_late && !run.state.is_finished(),
            passed_over: run.details.passed_over.is_some(),
            owner: run.owner.clone(),
            version: run.version,
            cause: run.cause,
            requested_by: run.details.requested_by.clone(),
            slot: run.slot,
            created_at: run.created_at,
            started_at: run.started_at,
            finished_at: run.finished_at,
            revision: run.revision,
            state,
            reason,
            error,
            interrupted,
            idle: state == State::Running && listed == State::Waiting,
            timezone: run.details.timezone.clone().unwrap_or_else(|| "UTC".into()),
        })
    }

    pub(crate) fn from_row(row: &AnyRow) -> Result<Self> {
        Self::new(&Run::from_row(row).db()?, row)
    }

    /// In RFC 3339, with the offset of its pipeline's zone.
    pub fn slot_text(&self) -> String {
        self.slot.in_zone(&TimeZone::get(&self.timezone).unwrap_or(TimeZone::UTC))
    }

    /// Its state in words, which never pass for more than happened.
    pub fn verdict(&self) -> String {
        match self.state {
            State::Succeeded if self.passed_over => "succeeded (not published)".into(),
            State::Running if self.idle => State::Waiting.to_string(),
            state => state.to_string(),
        }
    }

    /// Whether it has really ended, and not only lost its process.
    pub fn has_ended(&self) -> bool {
        self.state.is_finished() && !self.interrupted
    }
}

fn interruption(run: &Run) -> Error {
    Error::new(Kind::OutcomeUnknown, "interrupted: the process that ran it died")
        .hint(format!("`howdah redo {}` picks up where it stopped", run.id))
}

impl Scheduler {
    /// Newest first.
    pub async fn list_runs(&self, caller: &Caller, query: RunQuery) -> Result<Page<RunSummary>> {
        let (mut filter, limit) = (Filter::owned_by(caller), page_size(query.limit));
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
        let select = format!("SELECT {} FROM runs", summary_columns());
        let rows =
            filter.fetch(&self.database, &select, &format!("{order} LIMIT {}", limit + 1)).await?;
        let runs = rows.iter().map(RunSummary::from_row).collect::<Result<_>>()?;
        Ok(Page::of(runs, limit, |last| {
            format!("{}.{}.{}", last.created_at.0, last.slot.0, last.id)
        }))
    }

    /// `name` is an id, `NAME@SLOT`, or a pipeline's name for its latest run.
    pub async fn find_run(&self, caller: &Caller, name: &str) -> Result<Run> {
        let mut filter = Filter::owned_by(caller);
        match name.split_once('@') {
            None if name.starts_with(|c: char| c.is_ascii_digit()) => {
                filter.maybe("id = ?", Some(name.to_owned()))
            }
            None => filter.maybe("pipeline = ?", Some(name.to_owned())),
            Some((pipeline, slot)) => {
                let latest = Box::pin(self.find_run(caller, pipeline)).await?;
                let version = self.version(&latest.version_id).await?;
                let (from, to) = time::parse_range(slot, &version.pipeline.schedule.zone)?;
                filter.maybe("pipeline = ?", Some(pipeline.to_owned()));
                filter.and(
                    "slot >= ? AND slot <= ?",
                    [Time::from(from).into(), Time::from(to).into()],
                );
            }
        }
        if !name.starts_with(|c: char| c.is_ascii_digit()) {
            // For an admin, a stored pipeline's name never means a third user's run of a file.
            let is_meant = "(owner = ? OR NOT EXISTS (SELECT 1 FROM pipelines \
                            WHERE pipelines.name = runs.pipeline AND pipelines.owner <> runs.owner))";
            filter.and(is_meant, [caller.user.clone().into()]);
        }
        let limit = if name.contains('@') { 100 } else { 1 };
        let rows = filter
            .fetch(&self.database, "SELECT * FROM runs", &format!("{NEWEST_FIRST} LIMIT {limit}"))
            .await?;
        let mut runs: Vec<_> = rows.iter().map(Run::from_row).collect::<Result<_, _>>().db()?;
        // A day means its own slot, and not a time between slots at which someone started a run.
        let own = runs.iter().filter(|run| run.cause != Cause::Manual);
        let own: Vec<_> = own.map(|run| run.slot).collect();
        runs.retain(|run| own.is_empty() || own.contains(&run.slot));
        if runs.iter().any(|run| run.slot != runs[0].slot) {
            return Err(Error::invalid(format!("`{name}` names more than one slot"))
                .hint("add the time, as in NAME@2025-03-31T02:00"));
        }
        runs.into_iter().next().ok_or_else(|| Run::missing(name))
    }

    /// The run as it is now.
    pub(super) async fn summarize(&self, id: &str) -> Result<(Run, RunSummary)> {
        let sql = AssertSqlSafe(format!("SELECT {} FROM runs WHERE id = $1", summary_columns()));
        let row = sqlx::query(sql).bind(id).fetch_optional(self.database.pool()).await.db()?;
        let row = row.ok_or_else(|| Run::missing(id))?;
        let run = Run::from_row(&row).db()?;
        RunSummary::new(&run, &row).map(|summary| (run, summary))
    }

    pub async fn view_run(&self, caller: &Caller, run: &Run) -> Result<RunView> {
        let _turn = self.view_turns.take(&caller.user).await;
        let (run, mut summary) = self.summarize(&run.id).await?;
        let run = &run;
        let version = self.version(&run.version_id).await?;
        let query =
            ActionQuery { run: Some(run.id.clone()), limit: Some(100), ..Default::default() };
        let actions = self.list_actions(caller, query).await?.items.into_iter().rev().collect();
        let db = &mut *self.connection().await?;
        let flow = self.load_flow(db, run).await?;
        summary.timezone = flow.plan.scope.zone.iana_name().unwrap_or("UTC").into();
        let stored = StoredPipeline::load(&mut *db, &run.pipeline).await?.filter(|_| run.is_stored);
        let (mut after_runs, mut outdated_by) = (Vec::new(), Vec::new());
        if run.state == State::Waiting {
            after_runs = run.held_back_by(&mut *db).await?;
        } else if run.state.is_finished() {
            outdated_by = self
                .redone_reads(db, run, &flow, &waits_for_runs(&flow.plan), &HashSet::new())
                .await?;
        }
        let running = load_attempts(&mut *db, &run.id, None).await?.into_iter();
        let mut activities: HashMap<_, _> =
            running.map(|attempt| (attempt.step, attempt.activity)).collect();
        let shown = flow.units().filter(|unit| {
            let whole = flow.get(Unit::whole(unit.position));
            unit.part.is_none() || whole.cleared || flow.get(*unit).state == State::Running
        });
        let steps = shown.map(|unit| {
            let mut step = view_step(&flow, unit, activities.remove(&flow.get(unit).name));
            follow_run(&mut step, &summary);
            step
        });
        Ok(RunView {
            steps: steps.collect(),
            run: summary,
            after_runs: after_runs.into_iter().map(|first| first.id).collect(),
            outdated_by: outdated_by.into_iter().map(|read| read.run).collect(),
            period_start: run.period_start,
            params: flow.plan.scope.params.clone(),
            given_params: flow
                .plan
                .scope
                .params
                .clone()
                .into_iter()
                .filter(|(name, _)| run.details.params.contains_key(name))
                .collect(),
            origin: version.origin.clone(),
            newer_version: stored
                .map(|stored| stored.version)
                .filter(|current| Some(*current) > run.version),
            folder: run.details.folder.clone().filter(|_| run.files == Files::Kept),
            actions,
        })
    }
}

fn view_step(flow: &Flow, unit: Unit, activity: Option<Activity>) -> StepView {
    let steps = &flow.plan.pipeline.steps;
    let (record, step) = (flow.get(unit), &steps[unit.position]);
    let has_parts_going = record.state == State::Waiting && record.cleared && record.parts > 0;
    let reason = match (record.state, &record.stop) {
        _ if has_parts_going => {
            let ended =
                flow.parts_of(unit.position).filter(|part| flow.get(*part).state.is_finished());
            Some(match step.repeat {
                Some(_) => format!("round {}", record.parts),
                None => format!("{} of {} items have ended", ended.count(), record.parts),
            })
        }
        (State::Waiting, _) => Some(flow.waits_for(unit)),
        (State::Running, stop) => {
            let stopping = stop.as_ref().map(|stop| match stop {
                Stop::Timeout => "timed out, and is being stopped".to_owned(),
                _ => "is being stopped".to_owned(),
            });
            let waiting = activity.as_ref().and_then(|activity| activity.waiting_for.as_ref());
            let parts: Vec<_> = stopping
                .into_iter()
                .chain(waiting.map(|what| format!("waits for {what}")))
                .collect();
            Some(parts.join("; ")).filter(|reason| !reason.is_empty())
        }
        _ => record.reason.clone(),
    };
    let needs = step.after.iter().filter(|_| unit.part.is_none());
    StepView {
        name: record.name.clone(),
        kind: step.action.name().into(),
        state: if has_parts_going { State::Running } else { record.state },
        attempts: record.attempts,
        started_at: record.started_at,
        finished_at: record.finished_at,
        error: record.error.clone(),
        needs: needs.map(|before| steps[*before].name.clone()).collect(),
        parent: unit.part.map(|_| step.name.clone()),
        item: record.item.clone(),
        by_hand: record.by_hand.clone(),
        outcome: record.outcome.clone(),
        reason,
        activity,
    }
}

/// A step cannot be further on than its run.
fn follow_run(step: &mut StepView, run: &RunSummary) {
    let (stalled, unstarted) = match step.state {
        State::Running => (run.interrupted, false),
        State::Waiting => (false, matches!(run.state, State::Skipped | State::Waiting)),
        _ => return,
    };
    if stalled || unstarted {
        (step.state, step.activity) = (run.state, None);
        step.reason.clone_from(&run.reason);
        step.error = run.error.clone().filter(|_| stalled).or(step.error.take());
    }
}
