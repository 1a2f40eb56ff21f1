//! Saves the changes of a run's own state, with all that must be part of the same write.

use howdah_common::Result;

use crate::{
    Scheduler, State, Time, alerts,
    db::{Transaction, save_changes},
    dependencies::trigger_followers,
    flow::Flow,
    new_runs::reservation,
    plans::passed_over,
    run::Run,
};

/// Saves a person's change to a locked run, which may end it or set it going again.
pub(crate) async fn save_edit(
    scheduler: &Scheduler,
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
        return conclude(scheduler, transaction, run, flow, verdict, now).await;
    }
    if run.state.is_finished() {
        run.reopen();
    }
    if !run.is_held(&mut **transaction).await? {
        run.holder = reservation(scheduler);
        run.epoch += 1;
    }
    run.save(transaction, now).await
}

/// Saves what a driver's turn has made of the run itself, if anything.
pub(super) async fn save_progress(
    scheduler: &Scheduler,
    transaction: &mut Transaction,
    run: &mut Run,
    flow: &Flow,
    now: Time,
) -> Result<()> {
    if let Some(verdict) = flow.verdict() {
        return conclude(scheduler, transaction, run, flow, verdict, now).await;
    }
    if run.details.gives_way && flow.running().next().is_none() {
        run.go_back_to_waiting(reservation(scheduler));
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
pub(crate) async fn cancel_run(
    scheduler: &Scheduler,
    transaction: &mut Transaction,
    id: &str,
    reason: &str,
) -> Result<Run> {
    let mut run = Run::lock(transaction, id).await?;
    if !run.state.is_finished() {
        let mut flow = scheduler.load_flow(transaction, &run).await?;
        run.details.cancelling = true;
        run.details.reason = Some(reason.into());
        save_edit(scheduler, transaction, &mut run, &mut flow).await?;
    }
    Ok(run)
}

async fn conclude(
    scheduler: &Scheduler,
    transaction: &mut Transaction,
    run: &mut Run,
    flow: &Flow,
    state: State,
    now: Time,
) -> Result<()> {
    run.sum_up(flow);
    run.details.passed_over = passed_over(run, flow);
    end_run(scheduler, transaction, run, state, now).await
}

/// Ends a locked run. Its alerts and the runs that it triggers are part of the same write.
pub(super) async fn end_run(
    scheduler: &Scheduler,
    transaction: &mut Transaction,
    run: &mut Run,
    state: State,
    now: Time,
) -> Result<()> {
    let is_news = run.state != state;
    run.end(state, now);
    run.save(transaction, now).await?;
    if run.is_stored && is_news {
        alerts::queue_for_ending(scheduler, transaction, run).await?;
    }
    if run.is_stored && run.is_whole_success() {
        trigger_followers(scheduler, transaction, run).await?;
    }
    Ok(())
}
