//! The changes of a run's own state: being made, being changed by a person, and ending.

use howdah_common::Result;
use howdah_pipeline::Action;

use crate::{
    Mode, Scheduler, SchedulerSettings, State, Time, alerts,
    db::{Cause, Files, Run, RunDetails, Transaction, new_id, save_changes},
    flow::{Flow, Unit},
    versions::Version,
};

impl Run {
    pub(crate) fn new(
        version: &Version,
        settings: &SchedulerSettings,
        owner: &str,
        slot: Time,
        cause: Cause,
    ) -> Result<Self> {
        let (id, pipeline) = (new_id(), &version.pipeline);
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
            lane: String::new(),
            holder: None,
            epoch: 0,
            revision: 0,
            created_at: Time::now(),
            started_at: None,
            finished_at: None,
            deadline_at: deadline.map(|deadline| slot + deadline.millis()),
            is_late: false,
            is_partial: false,
            verdict: None,
            is_caught_up: false,
            idle_reason: None,
            request_key: None,
            files: Files::Kept,
            details: RunDetails {
                folder: Some(folder),
                timezone: pipeline.schedule.zone.iana_name().map(Into::into),
                ..Default::default()
            },
        })
    }
}

impl Scheduler {
    /// A waiting run in the schedule's lane, not yet inserted.
    pub(crate) fn new_run(
        &self,
        version: &Version,
        owner: &str,
        slot: Time,
        cause: Cause,
    ) -> Result<Run> {
        let mut run = Run::new(version, &self.settings.scheduler, owner, slot, cause)?;
        run.holder = self.reservation().filter(|_| !cause.is_automatic());
        Ok(run)
    }

    /// A command keeps the runs that it is asked for; a daemon leaves them to whoever is first.
    fn reservation(&self) -> Option<String> {
        matches!(self.mode, Mode::Command { .. }).then(|| self.lease.id.clone())
    }

    /// Saves a person's change to a locked run, which may end it or set it going again.
    pub(crate) async fn save_edit(
        &self,
        transaction: &mut Transaction,
        run: &mut Run,
        flow: &mut Flow,
    ) -> Result<()> {
        let now = Time::now();
        if run.details.cancelling {
            flow.cancel(now);
        }
        save_changes(transaction, &run.id, &flow.take_changes()).await?;
        if let Some(verdict) = flow.verdict() {
            return self.conclude(transaction, run, flow, verdict, now).await;
        }
        if run.state.is_finished() {
            (run.state, run.finished_at) = (State::Waiting, None);
            (run.details.error, run.details.reason) = (None, None);
            run.details.passed_over = None;
        }
        if !run.is_held(&mut **transaction).await? {
            run.holder = self.reservation();
            run.epoch += 1;
        }
        run.save(transaction, now).await
    }

    /// Saves what a driver's turn has made of the run itself, if anything.
    pub(super) async fn save_progress(
        &self,
        transaction: &mut Transaction,
        run: &mut Run,
        flow: &Flow,
        now: Time,
    ) -> Result<()> {
        if let Some(verdict) = flow.verdict() {
            return self.conclude(transaction, run, flow, verdict, now).await;
        }
        if run.details.gives_way && flow.running().next().is_none() {
            run.details.gives_way = false;
            (run.state, run.holder, run.idle_reason) = (State::Waiting, self.reservation(), None);
            return run.save(transaction, now).await;
        }
        let idle_reason = flow.idle_reason();
        let fixes_vars = run.details.vars.is_none() && flow.plan.may_use_vars;
        if fixes_vars {
            run.details.vars = Some(flow.plan.scope.vars.clone());
        }
        if fixes_vars || run.idle_reason != idle_reason {
            run.idle_reason = idle_reason;
            run.save(transaction, now).await?;
        }
        Ok(())
    }

    /// The run becomes `cancelled` once each of its attempts is known to be dead.
    pub(crate) async fn cancel_within(
        &self,
        transaction: &mut Transaction,
        id: &str,
        reason: String,
    ) -> Result<Run> {
        let mut run = Run::lock(transaction, id).await?;
        if !run.state.is_finished() {
            let mut flow = self.load_flow(transaction, &run).await?;
            run.details.cancelling = true;
            run.details.reason = Some(reason);
            self.save_edit(transaction, &mut run, &mut flow).await?;
        }
        Ok(run)
    }

    async fn conclude(
        &self,
        transaction: &mut Transaction,
        run: &mut Run,
        flow: &Flow,
        state: State,
        now: Time,
    ) -> Result<()> {
        run.details.error = flow.first_failure().and_then(|step| {
            step.error.clone().map(|error| error.context(format!("step `{}`", step.name)))
        });
        run.details.passed_over = passed_over(run, flow);
        let mut outcomes = flow.units().filter_map(|unit| flow.get(unit).outcome.as_ref());
        run.is_partial = run.details.until.is_some()
            || flow.starved_publishes().next().is_some()
            || outcomes.any(|outcome| outcome.has_result_that_is("held"));
        self.end_run(transaction, run, state, now).await
    }

    /// Ends a locked run. Its alerts and the runs that it triggers are part of the same write.
    pub(super) async fn end_run(
        &self,
        transaction: &mut Transaction,
        run: &mut Run,
        state: State,
        now: Time,
    ) -> Result<()> {
        run.details.reason.take_if(|_| state != State::Cancelled);
        (run.details.cancelling, run.details.gives_way, run.details.vars) = (false, false, None);
        let is_news = run.state != state;
        if is_news {
            run.finished_at = Some(now);
        }
        (run.state, run.holder, run.idle_reason) = (state, None, None);
        run.verdict = match state {
            State::Succeeded if run.is_partial => None,
            State::Succeeded | State::Failed => Some(state),
            _ => run.verdict,
        };
        run.save(transaction, now).await?;
        if run.is_stored && is_news {
            alerts::queue_for_ending(self, transaction, run).await?;
        }
        if run.is_stored && run.is_whole_success() {
            self.trigger_followers(transaction, run).await?;
        }
        Ok(())
    }
}

/// Why readers lack results that a run's green state would promise them.
fn passed_over(run: &Run, flow: &Flow) -> Option<String> {
    let steps = flow.plan.pipeline.steps.iter().enumerate();
    let publishing = steps.filter(|(_, step)| matches!(step.action, Action::Publish(_)));
    let publishing: Vec<_> =
        publishing.map(|(position, _)| (position, flow.get(Unit::whole(position)))).collect();
    // One that is skipped beside another that runs is only a branch not taken.
    let are_all_skipped =
        publishing.iter().all(|(_, step)| step.state == State::Skipped && !step.blocked);
    let mut causes: Vec<_> = publishing
        .into_iter()
        .filter_map(|(position, step)| match (&step.by_hand, flow.starved_by_mark(position)) {
            (Some(by), _) => Some(format!("`{}` was marked {} by {by}", step.name, step.state)),
            _ if run.details.withhold_results => {
                Some("the stored pipeline owns its results, and `--publish` was not given".into())
            }
            (_, Some(marked)) => Some(format!("`{}` was skipped with `{marked}`", step.name)),
            _ if are_all_skipped => Some(format!("`{}` was skipped", step.name)),
            _ => step.outcome.as_ref()?.passed_over.clone(),
        })
        .collect();
    causes.dedup();
    (!causes.is_empty()).then(|| format!("not published: {}", causes.join("; ")))
}
