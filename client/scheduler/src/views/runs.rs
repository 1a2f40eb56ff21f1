//! Runs and their steps, as people see them.

use std::collections::{BTreeMap, HashMap, HashSet};

use howdah_common::{Caller, Error, Kind, Result, StorePath};
use howdah_pipeline::{CallRole, Found, Params, time};
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ActionQuery, Page, RunQuery, page_size};
use crate::{
    Activity, Outcome, Scheduler, State, Time,
    db::{
        self, AuditEntry,
        lists::{ListedRun, RunName},
        load_attempts,
    },
    dependencies::{redone_reads, waits_for_runs},
    flow::{Flow, Stop, Unit},
    run::{Cause, FolderState, Lane, Run},
    stored_pipeline::StoredPipeline,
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
    /// Why an `optional` step failed, once the run has ended.
    #[serde(default)]
    pub tolerated: Option<Error>,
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
    /// As written, each followed by its items or rounds, or by the steps that it calls.
    pub steps: Vec<StepView>,
    /// What people have done to it, oldest first.
    pub actions: Vec<AuditEntry>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct StepView {
    /// `load`; `load[2]` for an item or round; `load.clean` for a step that `load` calls.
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
    /// The call, or the call's item, that this is a step of.
    #[serde(default)]
    pub caller: Option<String>,
    pub item: Option<serde_json::Value>,
    /// Its failure does not fail the run.
    #[serde(default)]
    pub optional: bool,
    /// The files and the values of results that were looked up for it, by their names in templates.
    /// One that was not there is `null`.
    #[serde(default)]
    pub looked_up: BTreeMap<String, serde_json::Value>,
    /// Who skipped it or marked it succeeded.
    pub by_hand: Option<String>,
    pub outcome: Option<Outcome>,
    /// Only while it runs.
    pub activity: Option<Activity>,
}

impl RunSummary {
    pub(super) fn of(row: &ListedRun) -> Self {
        let run = &row.run;
        let listed = row.listed_state;
        let interrupted = run.state == State::Running && !row.is_held;
        let state = if interrupted { listed } else { run.state };
        let mut error = run.details.error.clone();
        let mut reason = run.details.reason.clone().or_else(|| run.details.passed_over.clone());
        if interrupted && run.is_stored {
            reason = Some("its scheduler has stopped; it waits for another".into());
        } else if interrupted {
            error = Some(interruption(run));
        } else if listed == State::Waiting {
            let turn = match run.lane {
                Lane::Schedule => "a turn under `max_active`",
                Lane::Named(_) => "its turn",
            };
            reason = row.obstacle.clone().or_else(|| run.idle_reason.clone());
            reason.get_or_insert_with(|| format!("waits for {turn}, or for a scheduler to start"));
        }
        Self {
            id: run.id.clone(),
            pipeline: run.pipeline.clone(),
            late: run.is_late && !run.state.is_finished(),
            passed_over: run.details.passed_over.is_some(),
            tolerated: run.details.tolerated.clone(),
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
        }
    }

    /// In RFC 3339, with the offset of its pipeline's zone.
    pub fn slot_text(&self) -> String {
        self.slot.in_zone(&TimeZone::get(&self.timezone).unwrap_or(TimeZone::UTC))
    }

    /// Its state in words, which never pass for more than happened.
    pub fn verdict(&self) -> String {
        match self.state {
            State::Succeeded if self.passed_over => "succeeded (not published)".into(),
            State::Succeeded if self.tolerated.is_some() => {
                "succeeded (an optional step failed)".into()
            }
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
        let limit = page_size(query.limit);
        let listed = db::lists::runs(&self.database, caller, query, limit).await?;
        let runs = listed.iter().map(RunSummary::of).collect();
        Ok(Page::of(runs, limit, |last| {
            format!("{}.{}.{}", last.created_at.0, last.slot.0, last.id)
        }))
    }

    /// Newest first.
    pub async fn list_actions(
        &self,
        caller: &Caller,
        query: ActionQuery,
    ) -> Result<Page<AuditEntry>> {
        let limit = page_size(query.limit);
        let actions = db::lists::actions(&self.database, caller, query, limit).await?;
        Ok(Page::of(actions, limit, |last| format!("{}.{}", last.taken_at.0, last.id)))
    }

    /// `name` is an id, `NAME@SLOT`, or a pipeline's name for its latest run.
    pub async fn find_run(&self, caller: &Caller, name: &str) -> Result<Run> {
        let meant = match name.split_once('@') {
            None if name.starts_with(|c: char| c.is_ascii_digit()) => RunName::Id(name),
            None => RunName::LatestOf(name),
            Some((pipeline, slot)) => {
                let latest = Box::pin(self.find_run(caller, pipeline)).await?;
                let version = self.version(&latest.version_id).await?;
                let (from, to) = time::parse_range(slot, &version.pipeline.schedule.zone)?;
                RunName::Slots { pipeline, from: from.into(), to: to.into() }
            }
        };
        let mut runs = db::lists::runs_named(&self.database, caller, meant).await?;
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

    pub async fn view_run(&self, caller: &Caller, run: &Run) -> Result<RunView> {
        let _turn = self.view_turns.take(&caller.user).await;
        let listed = db::lists::run(&self.database, &run.id).await?;
        let mut summary = RunSummary::of(&listed);
        let run = &listed.run;
        let version = self.version(&run.version_id).await?;
        let query =
            ActionQuery { run: Some(run.id.clone()), limit: Some(100), ..Default::default() };
        let actions = self.list_actions(caller, query).await?.items.into_iter().rev().collect();
        let db = &mut *self.connection().await?;
        let flow = self.load_flow(db, run).await?;
        summary.timezone = flow.plan.scope.zone.iana_name().unwrap_or("UTC").into();
        let stored = StoredPipeline::load(&mut *db, &run.pipeline).await?.filter(|_| run.is_stored);
        let mut after_runs = Vec::new();
        let mut outdated_by = Vec::new();
        if run.state == State::Waiting {
            after_runs = run.held_back_by(&mut *db).await?;
        } else if run.state.is_finished() {
            let waits = waits_for_runs(&flow.plan);
            outdated_by =
                redone_reads(&self.versions, db, run, &flow, &waits, &HashSet::new()).await?;
        }
        let running = load_attempts(&mut *db, &run.id, None).await?.into_iter();
        let mut activities: HashMap<_, _> =
            running.map(|attempt| (attempt.step, attempt.activity)).collect();
        let shown = flow.shown_units().filter(|unit| {
            let whole = flow.get(Unit::whole(unit.position));
            unit.part.is_none() || whole.cleared || flow.get(*unit).state() == State::Running
        });
        let steps = shown.map(|unit| {
            let mut step = view_step(&flow, unit, activities.remove(&flow.get(unit).name));
            follow_run(&mut step, &summary);
            step
        });
        let mut given_params = flow.plan.scope.params.clone();
        given_params.retain(|name, _| run.details.params.contains_key(name));
        Ok(RunView {
            steps: steps.collect(),
            run: summary,
            after_runs: after_runs.into_iter().map(|first| first.id).collect(),
            outdated_by: outdated_by.into_iter().map(|read| read.run).collect(),
            period_start: run.period_start,
            params: flow.plan.scope.params.clone(),
            given_params,
            origin: version.origin.clone(),
            newer_version: stored
                .map(|stored| stored.version)
                .filter(|current| Some(*current) > run.version),
            folder: run.details.folder.clone().filter(|_| run.files == FolderState::Kept),
            actions,
        })
    }
}

fn view_step(flow: &Flow, unit: Unit, activity: Option<Activity>) -> StepView {
    let pipeline = &flow.plan.pipeline;
    let steps = &pipeline.steps;
    let record = flow.get(unit);
    let step = &steps[unit.position];
    let (opening, item) = match step.role {
        CallRole::Closes { opening, item } => (Some(flow.get(Unit::whole(opening))), item),
        CallRole::None | CallRole::Opens { .. } => (None, None),
    };
    let is_open_call = record.state() == State::Waiting
        && opening.is_some_and(|it| it.state() == State::Succeeded);
    let has_parts_going = record.state() == State::Waiting && record.cleared && record.parts > 0;
    let reason = match (record.state(), record.stop()) {
        _ if is_open_call => None,
        _ if has_parts_going => {
            let ended =
                flow.parts_of(unit.position).filter(|part| flow.get(*part).state().is_finished());
            Some(match step.repeat {
                Some(_) => format!("round {}", record.parts),
                None => format!("{} of {} items have ended", ended.count(), record.parts),
            })
        }
        (State::Waiting, _) => Some(flow.waits_for(unit)),
        (State::Running, stop) => {
            let stopping = stop.map(|stop| match stop {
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
    let needs = pipeline.shown_before(unit.position).into_iter();
    let needs = needs.filter(|before| unit.part.is_none() && flow.is_shown(*before));
    let caller = pipeline.caller_of(unit.position).map(|call| steps[call].name.clone());
    let found = opening.filter(|_| item.is_none()).unwrap_or(record).found.iter();
    let looked_up = found.filter_map(|(name, found)| match found {
        Found::Value(value) => Some((name.clone(), value.clone())),
        Found::Nothing(_) => Some((name.clone(), serde_json::Value::Null)),
        Found::Refused(_) => None,
    });
    StepView {
        name: record.name.clone(),
        kind: step.kind.name().into(),
        state: if has_parts_going || is_open_call { State::Running } else { record.state() },
        attempts: record.attempts,
        started_at: opening.map_or(record.started_at, |opening| opening.started_at),
        finished_at: record.finished_at,
        error: record.error.clone(),
        needs: needs.map(|before| steps[before].name.clone()).collect(),
        caller,
        optional: step.optional,
        looked_up: looked_up.collect(),
        parent: unit.part.map(|_| step.name.clone()),
        item: record.item.clone().or_else(|| opening?.call_items.get(item?).cloned()),
        by_hand: record.by_hand.clone(),
        outcome: record.outcome.clone(),
        reason,
        activity,
    }
}

/// A step cannot be further on than its run.
fn follow_run(step: &mut StepView, run: &RunSummary) {
    let stalled = step.state == State::Running && run.interrupted;
    let unstarted =
        step.state == State::Waiting && matches!(run.state, State::Skipped | State::Waiting);
    if stalled || unstarted {
        step.state = run.state;
        step.activity = None;
        step.reason.clone_from(&run.reason);
        step.error = run.error.clone().filter(|_| stalled).or(step.error.take());
    }
}
