//! Whose rights a run has, and how many of them.
//!
//! Invariant: a run has no role that was lacking from the token that stored its version, or from the
//! one that last set it going. The gateway takes away any that its owner has lost since.
//!
//! Deliberately absent: which roles a job takes. The gateway is asked.

use std::collections::BTreeSet;

use howdah_client::Client;
use howdah_common::{Caller, Context, Result, Role};
use howdah_pipeline::{Pipeline, Step, Task};

use crate::{Mode, Scheduler, run::Run, tasks::job_spec, versions::PipelineVersion};

impl Scheduler {
    /// The gateway, for the work of a run's steps.
    pub(crate) fn gateway_of_run(&self, run: &Run, version: &PipelineVersion) -> Client {
        let tokens = [&version.roles, &run.details.roles].into_iter().flatten();
        let most = tokens.fold(Caller::admin(&run.owner), |most, roles| most.within(roles));
        self.gateway_as(&most)
    }

    /// The gateway, to watch, stop and clear up after `user`'s work, even once they have been revoked.
    pub fn gateway_for(&self, user: &str) -> Client {
        if self.is_own_user(user) { self.gateway.clone() } else { self.gateway.vouching_for(user) }
    }

    fn gateway_as(&self, caller: &Caller) -> Client {
        let limited = self.gateway.limited_to(&caller.roles);
        if self.is_own_user(&caller.user) { limited } else { limited.acting_as(&caller.user) }
    }

    /// A command's token need not be one that may act for others.
    fn is_own_user(&self, user: &str) -> bool {
        matches!(&self.mode, Mode::Command { user: own } if own == user)
    }

    /// Refuses now, and not in the night, a pipeline with a step that `caller`'s token could not run.
    pub(crate) async fn foresee_refusals(
        &self,
        caller: &Caller,
        pipeline: &Pipeline,
    ) -> Result<()> {
        caller.require(Role::Jobs)?;
        caller.require(Role::Read)?;
        if caller.has(Role::Admin) {
            return Ok(());
        }
        let gateway = self.gateway_as(caller);
        for step in &pipeline.steps {
            let check = async {
                if changes_data_itself(step) {
                    caller.require(Role::Write)?;
                }
                match step.kind.job() {
                    Some(job) => {
                        gateway.check_job(&job_spec(step.name.clone(), step, job.outline())).await
                    }
                    None => Ok(()),
                }
            };
            check.await.context(|| format!("step `{}`", step.name))?;
        }
        Ok(())
    }
}

/// Whether a version that was stored with `stored` lacks a role that `caller` could give its runs.
pub(crate) fn would_widen(stored: Option<&BTreeSet<Role>>, caller: &Caller, owner: &str) -> bool {
    // An admin's own rights never pass to another's runs.
    let passes_on = |role: &&Role| **role != Role::Admin || caller.user == owner;
    stored.is_some_and(|stored| {
        let old = Caller::new(owner, stored.clone());
        let new = Caller::admin(owner).within(&caller.roles);
        new.roles.iter().filter(passes_on).any(|role| !old.has(*role))
    })
}

/// Whether the scheduler, and not a job, changes something outside the run for it.
fn changes_data_itself(step: &Step) -> bool {
    match step.kind.task() {
        Task::Upload | Task::Fs | Task::Publish => true,
        Task::Job(_) | Task::Wait | Task::Verify | Task::Call | Task::Notify => {
            step.output.is_some()
        }
    }
}
