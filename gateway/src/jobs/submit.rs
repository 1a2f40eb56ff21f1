//! Submitting jobs. Each request key is used once, by a job or by a kill that came first.

use std::sync::Arc;

use howdah_common::{Caller, Error, JobSpec, JobState, JobStatus, Kind, Result};
use howdah_engine::Job;
use jiff::Timestamp;

use super::{run::JobStart, slots::JobSlot, state::Jobs};
use crate::registry::{JobInsert, JobRequest, JobRow};

const MAX_KEY_BYTES: usize = 256;
const MAX_NAME_BYTES: usize = 1024;

impl Jobs {
    pub async fn submit(
        self: &Arc<Self>,
        request: JobRequest,
        key: &str,
        registry_id: Option<&str>,
    ) -> Result<JobStatus> {
        check_key(key)?;
        let caller = &request.caller;
        loop {
            if let Some(first) = self.registry.job_by_key(&caller.user, key).await? {
                return self.repeat(first, &request).await;
            }
            self.check_history(caller, key, registry_id).await?;
            if let Some(status) = self.record_and_start(key, &request).await? {
                return Ok(status);
            }
        }
    }

    /// Refuses a job that `caller` could not submit, for want of a role.
    pub async fn check(&self, caller: &Caller, job: &JobSpec) -> Result<()> {
        match self.parts.choose_engine(job) {
            Ok(engine) => self.rights.check(caller, &**engine, &job.work).await,
            // By the time that it is submitted, the gateway may have one.
            Err(_) => Ok(()),
        }
    }

    pub async fn kill_by_key(
        self: &Arc<Self>,
        caller: &Caller,
        key: &str,
        registry_id: Option<&str>,
    ) -> Result<JobStatus> {
        check_key(key)?;
        let mut tombstone = new_status(caller, key, "", "none", "none");
        tombstone.state = JobState::Cancelled;
        tombstone.finished_at = Some(tombstone.submitted_at);
        tombstone.error = Some(Job::cancelled());
        loop {
            if let Some(row) = self.registry.job_by_key(&caller.user, key).await? {
                return self.kill(caller, &row.status.id).await;
            }
            self.check_history(caller, key, registry_id).await?;
            self.registry.insert_job(&tombstone, None).await?;
        }
    }

    async fn repeat(self: &Arc<Self>, first: JobRow, request: &JobRequest) -> Result<JobStatus> {
        let JobStatus { id, request_key, .. } = &first.status;
        if self.registry.job_request(id).await?.is_some_and(|first| first.job != request.job) {
            let message =
                format!("the request key `{request_key}` was used for a different job, {id}");
            return Err(Error::new(Kind::Conflict, message).hint("give each job a key of its own"));
        }
        self.live_or_taken_over(id).await?;
        self.get(&request.caller, id).await
    }

    /// `None` when the same key has just been used by another call.
    async fn record_and_start(
        self: &Arc<Self>,
        key: &str,
        request: &JobRequest,
    ) -> Result<Option<JobStatus>> {
        let JobRequest { caller, job, .. } = request;
        if job.name.len() > MAX_NAME_BYTES {
            return Err(Error::new(
                Kind::LimitExceeded,
                format!("a job's name may have {MAX_NAME_BYTES} bytes"),
            ));
        }
        let engine = self.parts.choose_engine(job)?;
        self.rights.check(caller, &**engine, &job.work).await?;
        let checker = engine.clone();
        let work = job.work.clone();
        tokio::task::spawn_blocking(move || checker.check(&work)).await??;
        self.check_room(caller).await?;
        engine.admit(caller, &job.work).await?;

        // A job that need not wait is recorded as running, which saves a write.
        let mut status = new_status(caller, key, &job.name, job.work.kind(), engine.name());
        let slot = self.slot_for(&**engine, caller);
        if slot.as_ref().is_none_or(JobSlot::is_granted) {
            status.state = JobState::Running;
            status.started_at = Some(status.submitted_at);
        }
        let inserted = self.registry.insert_job(&status, Some((&self.holder.id, request))).await?;
        if inserted == JobInsert::KeyTaken {
            return Ok(None);
        }
        tracing::info!(
            job = status.id,
            name = job.name,
            user = caller.user,
            engine = engine.name(),
            "job submitted"
        );
        self.start(status.clone(), request.clone(), JobStart { slot, ..JobStart::default() }).await;
        Ok(Some(status))
    }

    /// A queue that others have filled still takes a hundredth as many of each user's.
    async fn check_room(&self, caller: &Caller) -> Result<()> {
        let most = self.settings.max_unfinished_jobs.get() as usize;
        let live = self.live.lock().await;
        let own = || live.values().filter(|job| job.caller.user == caller.user).count();
        if live.len() < most || own() < most.div_ceil(100) {
            return Ok(());
        }
        Err(Error::unavailable(format!("{most} jobs are already waiting or running"))
            .hint("submit it later, or raise `max_unfinished_jobs` under `[gateway]`"))
    }
}

fn check_key(key: &str) -> Result<()> {
    if (1..=MAX_KEY_BYTES).contains(&key.len()) {
        return Ok(());
    }
    Err(Error::invalid(format!("a request key has 1 to {MAX_KEY_BYTES} bytes"))
        .hint("a UUID will do"))
}

fn new_status(caller: &Caller, key: &str, name: &str, kind: &str, engine: &str) -> JobStatus {
    let submitted_at = Timestamp::now();
    // Sorts by time; the random end keeps gateways that share a cluster apart.
    let random = hex::encode(rand::random::<[u8; 4]>());
    JobStatus {
        id: format!("job-{}-{random}", submitted_at.strftime("%Y%m%d-%H%M%S%3f")),
        request_key: key.into(),
        name: name.into(),
        owner: caller.user.clone(),
        kind: kind.into(),
        engine: engine.into(),
        state: JobState::Waiting,
        submitted_at,
        started_at: None,
        finished_at: None,
        progress: Default::default(),
        result: Default::default(),
        error: None,
        version: 1,
    }
}
