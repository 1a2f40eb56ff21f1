//! The changes of a run's own state: being made, being changed by a person, and ending.

use howdah_common::Result;
use howdah_pipeline::Action;

use crate::{
    Mode, Scheduler, State, Time, alerts,
    db::{
        Cause, DbResult, Files, Run, RunDetails, StoredPipeline, Transaction, new_id, save_changes,
    },
    flow::{Flow, Unit},
    versions::Version,
};

impl Scheduler {
    /// A waiting run in the schedule's lane, not yet inserted.
    pub(crate) fn new_run(
        &self,
        version: &Version,
        owner: &str,
        slot: Time,
        cause: Cause,
    ) -> Result<Run> {
        let (id, pipeline) = (new_id(), &version.pipeline);
        let folder = self.settings.scheduler.runs_folder(owner)?;
        let folder = folder.join(&format!("{}/{id}", pipeline.name()))?;
        let by_itself = matches!(cause, Cause::Schedule | Cause::Upstream);
        let deadline = pipeline.file.deadline.filter(|_| by_itself);
        Ok(Run {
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
            holder: self.reservation().filter(|_| !by_itself),
            epoch: 0,
            revision: 0,
            created_at: Time::now(),
            started_at: None,
            finished_at: None,
            deadline_at: deadline.map(|deadline| slot + deadline.millis()),
            is_late: false,
            after_run: None,
            files: Files::Kept,
            details: RunDetails { folder: Some(folder), ..Default::default() },
        })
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
            run.details.has_failed |= run.state == State::Failed;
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

    /// Ends a locked run. Its alerts and the runs that it triggers are part of the same write.
    pub(crate) async fn conclude(
        &self,
        transaction: &mut Transaction,
        run: &mut Run,
        flow: &Flow,
        verdict: State,
        now: Time,
    ) -> Result<()> {
        let is_news = run.state != verdict;
        run.details.has_failed |= run.state == State::Failed;
        run.details.error = flow.first_failure().and_then(|step| {
            step.error.clone().map(|error| error.context(format!("step `{}`", step.name)))
        });
        run.details.reason.take_if(|_| verdict != State::Cancelled);
        run.details.cancelling = false;
        run.details.passed_over = passed_over(run, flow);
        (run.state, run.finished_at, run.holder) = (verdict, Some(now), None);
        run.save(transaction, now).await?;
        if is_news && run.is_stored {
            alerts::queue_for_ending(self, transaction, run, &flow.plan.pipeline).await?;
            if run.is_whole_success() {
                self.trigger_followers(transaction, run).await?;
            }
        }
        Ok(())
    }

    async fn trigger_followers(&self, transaction: &mut Transaction, upstream: &Run) -> Result<()> {
        let sql = "SELECT pipelines.* FROM links JOIN pipelines ON pipelines.name = links.pipeline \
                   WHERE links.upstream = $1 AND links.triggers = 1";
        let followers = sqlx::query_as(sql).bind(&upstream.pipeline).fetch_all(&mut **transaction);
        let followers: Vec<StoredPipeline> = followers.await.db()?;
        for follower in followers {
            let version = self.versions.get(transaction, &follower.version_id).await?;
            let schedule = &version.pipeline.schedule;
            if schedule.covers(upstream.slot.timestamp()) {
                let mut run =
                    self.new_run(&version, &follower.owner, upstream.slot, Cause::Upstream)?;
                if !schedule.has_slots() {
                    run.period_start = upstream.period_start;
                }
                run.insert(&mut **transaction).await?;
            }
        }
        Ok(())
    }
}

/// Why readers lack results that a run's green state would promise them.
fn passed_over(run: &Run, flow: &Flow) -> Option<String> {
    let steps = flow.plan.pipeline.steps.iter().enumerate();
    let publishing = steps.filter(|(_, step)| matches!(step.action, Action::Publish(_)));
    let publishing: Vec<_> =
        publishing.map(|(position, _)| flow.get(Unit::whole(position))).collect();
    // One that is skipped beside another that runs is only a branch not taken.
    let are_all_skipped =
        publishing.iter().all(|step| step.state == State::Skipped && !step.blocked);
    let mut causes: Vec<_> = publishing
        .into_iter()
        .filter_map(|step| match &step.by_hand {
            Some(by) => Some(format!("`{}` was marked {} by {by}", step.name, step.state)),
            None if run.details.withhold_results => {
                Some("the stored pipeline owns its results, and `--publish` was not given".into())
            }
            None if are_all_skipped => Some(format!("`{}` was skipped", step.name)),
            None => step.outcome.as_ref()?.passed_over.clone(),
        })
        .collect();
    causes.dedup();
    (!causes.is_empty()).then(|| format!("not published: {}", causes.join("; ")))
}
