//! Whose rights a run has, and how many of them.
//!
//! Invariant: a run has no role that was lacking from the token that stored its version, or from the
//! one that last set it going. The gateway takes away any that its owner has lost since.
//!
//! Deliberately absent: which roles a job takes. The gateway is asked.

use std::collections::BTreeSet;

use howdah_client::Client;
use howdah_common::{
    Caller, Context, FileSource, JarJob, JobFile, JobSpec, Result, Role, ShellJob, SqlJob,
    StreamingJob, Work,
};
use howdah_pipeline::{Action, Pipeline, Step};

use crate::{Mode, Scheduler, db::Run, versions::Version};

impl Scheduler {
    /// The gateway, for the work of a run's steps.
    pub(crate) fn gateway_of_run(&self, run: &Run, version: &Version) -> Client {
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
                match outline_of_job(step) {
                    Some(job) => gateway.check_job(&job).await,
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
        let (old, new) =
            (Caller::new(owner, stored.clone()), Caller::admin(owner).within(&caller.roles));
        new.roles.iter().filter(passes_on).any(|role| !old.has(*role))
    })
}

/// Whether the scheduler, and not a job, changes something outside the run for it.
fn changes_data_itself(step: &Step) -> bool {
    step.output.is_some()
        || match step.action {
            Action::Upload(_) | Action::Fs(_) | Action::Publish(_) => true,
            Action::MapReduce(_)
            | Action::Jar(_)
            | Action::Sql(_)
            | Action::Shell(_)
            | Action::Wait(_)
            | Action::Verify(_) => false,
        }
}

/// The step's job, as far as it is known before a run, and with its files empty.
fn outline_of_job(step: &Step) -> Option<JobSpec> {
    let file = || JobFile { name: "file".into(), source: FileSource::Inline(Vec::new()) };
    let mut engine = step.engine.unwrap_or_default();
    let work = match &step.action {
        Action::MapReduce(job) => Work::Streaming(StreamingJob {
            inputs: vec!["/".into()],
            properties: job.hadoop_properties(),
            libjars: job.libjars.iter().take(1).map(|_| file()).collect(),
            ..Default::default()
        }),
        Action::Jar(_) => Work::Jar(JarJob {
            jar: file(),
            main_class: None,
            args: Vec::new(),
            properties: Default::default(),
            env: Default::default(),
            files: Vec::new(),
            archives: Vec::new(),
            libjars: Vec::new(),
            result: None,
        }),
        Action::Sql(sql) => Work::Sql(SqlJob { script: sql.query.clone()?, ..Default::default() }),
        Action::Shell(_) => {
            engine = Default::default();
            Work::Shell(ShellJob { script: ":".into(), ..Default::default() })
        }
        Action::Upload(_)
        | Action::Fs(_)
        | Action::Wait(_)
        | Action::Verify(_)
        | Action::Publish(_) => {
            return None;
        }
    };
    Some(JobSpec { engine, ..JobSpec::new(&step.name, work) })
}
