//! Makes runs, and says who holds them until they start.

use howdah_common::Result;

use crate::{
    Scheduler, Time,
    db::Claimant,
    run::{Cause, Run},
    versions::PipelineVersion,
};

/// A waiting run in the schedule's lane, not yet inserted.
pub(crate) fn new_run(
    scheduler: &Scheduler,
    version: &PipelineVersion,
    owner: &str,
    slot: Time,
    cause: Cause,
) -> Result<Run> {
    let mut run =
        Run::new(version, &scheduler.settings.scheduler, owner, slot, cause, Time::now())?;
    run.holder = reservation(scheduler).filter(|_| !cause.is_automatic());
    Ok(run)
}

/// A command keeps the runs that it is asked for; a daemon leaves them to whoever is first.
pub(crate) fn reservation(scheduler: &Scheduler) -> Option<String> {
    match scheduler.claimant() {
        Claimant::Command(id) => Some(id.into()),
        Claimant::Daemon(_) => None,
    }
}
