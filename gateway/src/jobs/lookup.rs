//! Finding, listing, waiting for and killing jobs, whichever gateway runs them.

use std::{sync::Arc, time::Duration};

use howdah_common::{Caller, Error, JobState, JobStatus, Kind, Result, Role};
use tokio::time::{sleep, timeout};

use super::state::{Jobs, no_such_job};
use crate::registry::JobRow;

/// How often a job that another gateway runs is looked at, while someone waits for it.
pub const POLL: Duration = Duration::from_millis(100);

impl Jobs {
    pub async fn get(&self, caller: &Caller, id: &str) -> Result<JobStatus> {
        let status = match self.live(id).await {
            Some(live) => live.status.borrow().clone(),
            None => self.freshest(self.row(id).await?).await,
        };
        // Another's job looks like none at all.
        if caller.owns(&status.owner) { Ok(status) } else { Err(no_such_job(id)) }
    }

    pub async fn find(
        &self,
        caller: &Caller,
        key: &str,
        registry_id: Option<&str>,
    ) -> Result<JobStatus> {
        let Some(row) = self.registry.job_by_key(&caller.user, key).await? else {
            if registry_id.is_some() {
                self.check_history(caller, key, registry_id).await?;
            }
            return Err(Error::not_found(format!("no job has the request key `{key}`")));
        };
        Ok(self.freshest(row).await)
    }

    pub async fn list(
        &self,
        caller: &Caller,
        state: Option<JobState>,
        before_id: Option<&str>,
        limit: u32,
    ) -> Result<Vec<JobStatus>> {
        let owner = Some(caller.user.as_str()).filter(|_| !caller.has(Role::Admin));
        let mut jobs = Vec::new();
        for row in self.registry.list_jobs(owner, state, before_id, limit).await? {
            jobs.push(self.freshest(row).await);
        }
        Ok(jobs)
    }

    pub async fn wait(
        self: &Arc<Self>,
        caller: &Caller,
        id: &str,
        seen: Option<u64>,
        limit: Duration,
    ) -> Result<JobStatus> {
        let is_news = |job: &JobStatus| {
            job.state.is_finished() || seen.is_some_and(|seen| seen != job.version)
        };
        let deadline = tokio::time::Instant::now() + limit;
        loop {
            let status = self.get(caller, id).await?;
            let left = deadline.saturating_duration_since(tokio::time::Instant::now());
            if is_news(&status) || left.is_zero() {
                return Ok(status);
            }
            match self.live_or_taken_over(id).await? {
                Some(live) => {
                    let _ = timeout(left, live.status.subscribe().wait_for(is_news)).await;
                    return Ok(live.status.borrow().clone());
                }
                None => sleep(POLL.min(left)).await,
            }
        }
    }

    pub async fn kill(self: &Arc<Self>, caller: &Caller, id: &str) -> Result<JobStatus> {
        self.get(caller, id).await?;
        self.registry.request_kill(id).await?;
        if let Some(live) = self.live_or_taken_over(id).await? {
            live.kill.cancel();
        }
        self.get(caller, id).await
    }

    /// A running job's progress is saved only now and then.
    async fn freshest(&self, JobRow { mut status, holder, .. }: JobRow) -> JobStatus {
        if let Some(live) = self.live(&status.id).await {
            return live.status.borrow().clone();
        }
        if holder.is_some_and(|holder| !self.holder.is_alive(&holder)) {
            let note =
                format!("its gateway has stopped; `howdah job wait {}` picks it up", status.id);
            status.progress.note = Some(note);
        }
        status
    }

    /// For a key that is not on record: that proves nothing, if the record is not the caller's.
    pub(super) async fn check_history(
        &self,
        caller: &Caller,
        key: &str,
        registry_id: Option<&str>,
    ) -> Result<()> {
        let message = if registry_id.is_some_and(|id| id != self.registry.id) {
            "the job was sent to a gateway with another job registry, so it may have run"
        } else if self.registry.is_spent(&caller.user, key).await? {
            "the request key was used for a job that ended over `keep_jobs_days` ago"
        } else {
            return Ok(());
        };
        Err(Error::new(Kind::OutcomeUnknown, message)
            .hint("check what it did, then run it again if that is safe"))
    }
}
