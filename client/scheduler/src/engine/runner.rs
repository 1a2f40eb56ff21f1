//! The one runner around every task: it prepares an attempt, rides out outages, and reports.
//!
//! Invariant: an attempt is reported only when each job that it saved has ended, or its outcome
//! is known to be unknowable.

use std::{panic::AssertUnwindSafe, sync::Arc};

use futures::FutureExt;
use howdah_common::{Error, Kind, Result};
use tokio_util::sync::CancellationToken;

use super::pauses::Pauses;
use crate::{
    Outcome, Scheduler,
    db::is_outage,
    flow::{Flow, Report, Unit},
    run::Run,
    tasks::{self, TaskContext},
};

/// Takes what the attempt needs from the flow as it is now.
pub(super) fn prepare(
    scheduler: &Scheduler,
    run: &Arc<Run>,
    flow: &Flow,
    unit: Unit,
    stop: &CancellationToken,
    resumed: bool,
) -> impl Future<Output = Report> + use<> {
    let context = TaskContext::new(scheduler, run, flow, unit, stop.clone(), resumed);
    async move {
        let attempt = AssertUnwindSafe(run_attempt(&context)).catch_unwind().await;
        let result = attempt.unwrap_or_else(|_| {
            Err(Error::new(Kind::OutcomeUnknown, "the step's task crashed")
                .hint("the scheduler's log has the cause"))
        });
        let step = context.id.step.clone();
        let attempt = context.id.number;
        if let Err(error) = &result {
            tracing::info!(step, attempt, %error, "an attempt failed");
        }
        Report { step, attempt, result, activity: context.activity() }
    }
}

async fn run_attempt(context: &TaskContext) -> Result<Outcome> {
    let mut pauses = Pauses::new();
    loop {
        let outage = match call(context).await {
            Err(error) if is_outage(&error) => error,
            ended => return ended,
        };
        // A publish may have passed its commit point, and only its own task can tell.
        let leaves_nothing = context.is_settled() && context.written().publish().is_none();
        if leaves_nothing {
            context.check_stop()?;
        }
        context.note_outage(&outage).await;
        pauses.wait().await;
    }
}

async fn call(context: &TaskContext) -> Result<Outcome> {
    context.catch_up().await?;
    let result = tasks::run(context).await;
    if !result.as_ref().is_err_and(is_outage) {
        context.settle_jobs().await?;
    }
    result
}
