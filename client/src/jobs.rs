//! Submitting, watching and killing jobs.

use std::time::Duration;

use howdah_common::{FileStatus, JobSpec, JobState, JobStatus, LogChunk, Result};
use howdah_thrift::{idl, methods::*};

use crate::client::Client;

/// Which jobs to list. The default is the newest 100.
#[derive(Clone, Debug, Default)]
pub struct JobQuery {
    pub state: Option<JobState>,
    /// The last id of the page before.
    pub before_id: Option<String>,
    pub limit: Option<u16>,
}

fn millis(wait: Duration) -> i32 {
    wait.as_millis().try_into().unwrap_or(i32::MAX)
}

impl Client {
    /// The same key and job returns the first job; the same key with another job is a `Conflict`.
    ///
    /// To survive a crash, first save the key, the job and [`crate::Info::registry_id`], and pass
    /// all three on every try. A gateway that has lost its registry then answers `OutcomeUnknown`
    /// instead of running the job again.
    pub async fn submit(
        &self,
        key: &str,
        job: &JobSpec,
        registry_id: Option<&str>,
    ) -> Result<JobStatus> {
        let request =
            idl::SubmitRequest::new(key.into(), job.clone().into(), registry_id.map(String::from));
        self.call_about_job(SUBMIT_JOB, request).await?.try_into()
    }

    /// Refuses a job for which the caller lacks a role, and starts nothing.
    pub async fn check_job(&self, job: &JobSpec) -> Result<()> {
        self.call(CHECK_JOB, job.clone().into()).await?;
        Ok(())
    }

    /// The caller's private folder, which holds unnamed results. Files for jobs can go there too.
    pub async fn make_user_folder(&self) -> Result<FileStatus> {
        self.call(MAKE_USER_FOLDER, idl::Empty {}).await?.try_into()
    }

    pub async fn job(&self, id: &str) -> Result<JobStatus> {
        self.call_about_job(GET_JOB, idl::JobRequest::new(id.into())).await?.try_into()
    }

    pub async fn find_job(&self, key: &str, registry_id: Option<&str>) -> Result<JobStatus> {
        self.call_about_job(
            FIND_JOB,
            idl::KeyRequest::new(key.into(), registry_id.map(String::from)),
        )
        .await?
        .try_into()
    }

    /// Returns when the job has ended, its version is no longer `seen_version`, or `limit` (a
    /// minute at most) is up.
    pub async fn wait(
        &self,
        id: &str,
        seen_version: Option<u64>,
        limit: Duration,
    ) -> Result<JobStatus> {
        let request =
            idl::WaitRequest::new(id.into(), millis(limit), seen_version.map(u64::cast_signed));
        self.call_about_job(WAIT_JOB, request).await?.try_into()
    }

    /// A job that failed is still `Ok`: see its `state` and `error`.
    pub async fn wait_until_finished(&self, id: &str) -> Result<JobStatus> {
        loop {
            let job = self.wait(id, None, Duration::MAX).await?;
            if job.state.is_finished() {
                return Ok(job);
            }
        }
    }

    /// Up to 1 MiB of the log, waiting up to `wait` for some. A negative offset counts from the
    /// end.
    ///
    /// ```no_run
    /// # use howdah_client::{Client, common::Result};
    /// # async fn follow(gateway: Client, id: &str) -> Result<()> {
    /// let mut offset = 0;
    /// loop {
    ///     let chunk = gateway.read_log(id, offset, std::time::Duration::from_secs(30)).await?;
    ///     std::io::Write::write_all(&mut std::io::stdout(), &chunk.bytes)?;
    ///     if chunk.finished {
    ///         return Ok(());
    ///     }
    ///     offset = chunk.next_offset as i64;
    /// }
    /// # }
    /// ```
    pub async fn read_log(&self, id: &str, offset: i64, wait: Duration) -> Result<LogChunk> {
        let chunk = self
            .call_about_job(READ_JOB_LOG, idl::ReadLogRequest::new(id.into(), offset, millis(wait)))
            .await?;
        Ok(LogChunk {
            bytes: chunk.data,
            next_offset: chunk.next_offset as u64,
            finished: chunk.finished,
        })
    }

    /// The caller's jobs, or everyone's for an admin, newest first.
    pub async fn jobs(
        &self,
        JobQuery { state, before_id, limit }: JobQuery,
    ) -> Result<Vec<JobStatus>> {
        let request = idl::ListJobsRequest {
            state: state.map(Into::into),
            before_id,
            limit: limit.map(Into::into),
        };
        self.call(LIST_JOBS, request).await?.jobs.into_iter().map(TryInto::try_into).collect()
    }

    /// Asks for the kill. The job becomes `Cancelled` only once it is known to be dead.
    pub async fn kill(&self, id: &str) -> Result<JobStatus> {
        self.call_about_job(KILL_JOB, idl::JobRequest::new(id.into())).await?.try_into()
    }

    /// Like [`Self::kill`]. An unused key is recorded as cancelled, so a late submit starts
    /// nothing.
    pub async fn kill_by_key(&self, key: &str, registry_id: Option<&str>) -> Result<JobStatus> {
        let request = idl::KeyRequest::new(key.into(), registry_id.map(String::from));
        self.call_about_job(KILL_JOB_BY_KEY, request).await?.try_into()
    }
}
