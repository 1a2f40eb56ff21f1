//! Runs and their steps, as people see them.

use std::collections::HashMap;

use howdah_common::{Caller, Error, Kind, Result, StorePath};
use howdah_pipeline::{Params, time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, Row, any::AnyRow};

use super::{ActionQuery, Filter, Page, cursor_values, page_size};
use crate::{
    Activity, Outcome, Scheduler, State, Time,
    db::{Action, Cause, DbResult, Files, HELD, Run, StoredPipeline, load_attempts},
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
    /// It is past its deadline, and has not ended.
    pub late: bool,
    pub owner: String,
    /// The stored pipeline's version; none for a run of a file.
    pub version: Option<i64>,
    pub cause: Cause,
    pub requested_by: Option<String>,
    pub slot: Time,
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
    pub timezone: String,
    pub period_start: Time,
    pub params: Params,
    /// Those of them that were given when it was started.
    pub given_params: Params,
    /// The file that its pipeline came from.
    pub origin: Option<String>,
    /// The stored pipeline's current version, if the run's is older.
    pub newer_version: Option<i64>,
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
    format!("runs.*, CAST(CASE WHEN {HELD} THEN 1 ELSE 0 END AS BIGINT) AS is_held")
}

impl RunSummary {
    pub(crate) fn new(run: &Run, is_held: bool) -> Self {
        let interrupted = run.state == State::Running && !is_held;
        let (mut state, mut error) = (run.state, run.details.error.clone());
        let mut reason = run.details.reason.clone().or_else(|| run.details.passed_over.clone());
        if interrupted && run.is_stored {
            state = State::Waiting;
            reason = Some("its scheduler has stopped; it waits for another".into());
        } else if interrupted {
            state = State::Failed;
            error = Some(interruption(run));
        } else if state == State::Waiting {
            reason = Some(match (&run.after_run, run.lane.is_empty()) {
                (Some(first), _) => format!("waits for run {first} to succeed"),
                (None, true) => "waits for a scheduler, and a turn under `max_active`".into(),
                (None, false) => "waits for a scheduler, and its turn".into(),
            });
        }
        Self {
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
        }
    }

    pub(crate) fn from_row(row: &AnyRow) -> Result<Self> {
        Ok(Self::new(&Run::from_row(row).db()?, row.try_get::<i64, _>("is_held").db()? != 0))
    }

    /// Its state in words, which never pass for more than happened.
    pub fn verdict(&self) -> String {
        match self.state {
            State::Succeeded if self.passed_over => "succeeded (not published)".into(),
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
            filter.and("state IN ('waiting', 'running') AND is_late = 1", []);
        }
        match query.state {
            // An interrupted run shows as one of these.
            Some(State::Failed) => filter.and("state IN ('failed', 'running')", []),
            Some(State::Waiting) => filter.and("state IN ('waiting', 'running')", []),
            // Most runs succeed, so the newest are found sooner by age than by the index of states.
            Some(State::Succeeded) => filter.and("state || '' = 'succeeded'", []),
            state => filter.maybe("state = ?", state.map(|state| state.to_string())),
        }
        if let Some(state @ (State::Failed | State::Waiting | State::Running)) = query.state {
            let shown = "(CASE WHEN state <> 'running' OR EXISTS \
                (SELECT 1 FROM schedulers WHERE schedulers.id = runs.holder) THEN state \
                WHEN is_stored = 1 THEN 'waiting' ELSE 'failed' END) = ?";
            filter.maybe(shown, Some(state.to_string()));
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
        let rows = filter.fetch(self, &select, &format!("{order} LIMIT {}", limit + 1)).await?;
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
        let limit = if name.contains('@') { 100 } else { 1 };
        let rows = filter
            .fetch(self, "SELECT * FROM runs", &format!("{NEWEST_FIRST} LIMIT {limit}"))
            .await?;
        let runs: Vec<_> = rows.iter().map(Run::from_row).collect::<Result<_, _>>().db()?;
        if runs.iter().any(|run| run.slot != runs[0].slot) {
            return Err(Error::invalid(format!("`{name}` names more than one slot"))
                .hint("add the time, as in NAME@2025-03-31T02:00"));
        }
        runs.into_iter().next().ok_or_else(|| Run::missing(name))
    }

    pub async fn view_run(&self, caller: &Caller, run: &Run) -> Result<RunView> {
        let version = self.version(&run.version_id).await?;
        let query =
            ActionQuery { run: Some(run.id.clone()), limit: Some(100), ..Default::default() };
        let actions = self.list_actions(caller, query).await?.items.into_iter().rev().collect();
        let db = &mut *self.connection().await?;
        let flow = self.load_flow(db, run).await?;
        let mut summary = RunSummary::new(run, run.is_held(&mut *db).await?);
        let stored = StoredPipeline::load(&mut *db, &run.pipeline).await?.filter(|_| run.is_stored);
        let by_itself = matches!(run.cause, Cause::Schedule | Cause::Upstream) && run.epoch == 0;
        if run.state == State::Waiting
            && by_itself
            && stored.as_ref().is_some_and(|stored| stored.paused)
        {
            summary.reason = Some("waits for its pipeline to be resumed".into());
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
            timezone: flow.plan.scope.zone.iana_name().unwrap_or("UTC").into(),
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
