//! The changes of a run's own state: being made, being set going again, and ending.

use howdah_common::Result;

use crate::{
    SchedulerSettings, State, StepRecord, Time,
    flow::{Flow, PublishState, Unit},
    ids::new_id,
    run::{Cause, FolderState, Lane, Run, RunDetails, RunVerdict},
    versions::PipelineVersion,
};

impl Run {
    pub(crate) fn new(
        version: &PipelineVersion,
        settings: &SchedulerSettings,
        owner: &str,
        slot: Time,
        cause: Cause,
        now: Time,
    ) -> Result<Self> {
        let id = new_id();
        let pipeline = &version.pipeline;
        let folder = settings.runs_folder(owner)?;
        let folder = folder.join(&format!("{}/{id}", pipeline.name()))?;
        let deadline = pipeline.file.deadline.filter(|_| cause.is_automatic());
        Ok(Self {
            id,
            pipeline: pipeline.name().into(),
            owner: owner.into(),
            is_stored: version.number.is_some(),
            version_id: version.id.clone(),
            version: version.number,
            slot,
            period_start: pipeline.schedule.period_start(slot.timestamp()).into(),
            cause,
            state: State::Waiting,
            lane: Lane::Schedule,
            holder: None,
            epoch: 0,
            revision: 0,
            created_at: now,
            started_at: None,
            finished_at: None,
            deadline_at: deadline.map(|deadline| slot + deadline.millis()),
            is_late: false,
            is_partial: false,
            verdict: None,
            is_caught_up: false,
            idle_reason: None,
            request_key: None,
            files: FolderState::Kept,
            details: RunDetails {
                folder: Some(folder),
                timezone: pipeline.schedule.zone.iana_name().map(Into::into),
                ..Default::default()
            },
        })
    }

    /// For a new run whose slot the schedule drops.
    pub(crate) fn skip(&mut self, reason: &str) {
        self.state = State::Skipped;
        self.finished_at = Some(self.created_at);
        self.deadline_at = None;
        self.details.reason = Some(reason.into());
    }

    /// For a run that has ended, and has steps to run again.
    pub(crate) fn reopen(&mut self) {
        self.state = State::Waiting;
        self.finished_at = None;
        self.details.error = None;
        self.details.tolerated = None;
        self.details.reason = None;
        self.details.passed_over = None;
    }

    /// For a run that gives way, once its attempts have stopped.
    pub(crate) fn go_back_to_waiting(&mut self, holder: Option<String>) {
        self.details.gives_way = false;
        self.state = State::Waiting;
        self.holder = holder;
        self.idle_reason = None;
    }

    /// Takes in how its steps ended.
    pub(crate) fn sum_up(&mut self, flow: &Flow) {
        let error_of =
            |step: &StepRecord| Some(step.error.clone()?.context(format!("step `{}`", step.name)));
        self.details.error = flow.first_failure().and_then(error_of);
        self.details.tolerated = flow.tolerated_failures().find_map(error_of);
        let mut outcomes = flow.units().filter_map(|unit| flow.get(unit).outcome.as_ref());
        self.is_partial = self.details.until.is_some()
            || flow.starved_publishes().next().is_some()
            || outcomes.any(|outcome| outcome.has_result_that_is(PublishState::Held));
    }

    pub(crate) fn end(&mut self, state: State, now: Time) {
        if state != State::Cancelled {
            self.details.reason = None;
        }
        self.details.cancelling = false;
        self.details.gives_way = false;
        self.details.vars = None;
        if self.state != state {
            self.finished_at = Some(now);
        }
        self.state = state;
        self.holder = None;
        self.idle_reason = None;
        self.verdict = match state {
            State::Succeeded if self.is_partial => None,
            State::Succeeded => Some(RunVerdict::Succeeded),
            State::Failed => Some(RunVerdict::Failed),
            State::Waiting | State::Running | State::Skipped | State::Cancelled => self.verdict,
        };
    }
}

/// Why readers lack results that a run's green state would promise them.
pub(crate) fn passed_over(run: &Run, flow: &Flow) -> Option<String> {
    let steps = flow.plan.pipeline.steps.iter().enumerate();
    let publishing = steps.filter(|(_, step)| step.publish().is_some());
    // A call with no items still has the steps of one, and is then a branch not taken.
    let publishing: Vec<_> = publishing.collect();
    let has_shown = publishing.iter().any(|(position, _)| flow.is_shown(*position));
    let publishing = publishing.into_iter().filter(|(position, _)| {
        !has_shown || flow.is_shown(*position) || flow.lost_to_optional(*position).is_some()
    });
    let publishing: Vec<_> =
        publishing.map(|(position, _)| (position, flow.get(Unit::whole(position)))).collect();
    // One that is skipped beside another that runs is only a branch not taken.
    let are_all_skipped =
        publishing.iter().all(|(_, step)| step.state() == State::Skipped && !step.is_blocked());
    let mut causes: Vec<_> = publishing
        .into_iter()
        .filter_map(|(position, step)| match (&step.by_hand, flow.starved_by_mark(position)) {
            (Some(by), _) => Some(format!("`{}` was marked {} by {by}", step.name, step.state())),
            _ if run.details.withhold_results => {
                Some("the stored pipeline owns its results, and `--publish` was not given".into())
            }
            (_, Some(marked)) => Some(format!("`{}` was skipped with `{marked}`", step.name)),
            _ if let Some(optional) = flow.lost_to_optional(position) => {
                Some(format!("the optional `{optional}` failed"))
            }
            _ if are_all_skipped => Some(format!("`{}` was skipped", step.name)),
            _ => step.outcome.as_ref()?.passed_over.clone(),
        })
        .collect();
    causes.dedup();
    (!causes.is_empty()).then(|| format!("not published: {}", causes.join("; ")))
}
