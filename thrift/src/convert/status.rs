//! What the gateway says about a job.

use howdah_common::{Application, Error, JobResult, JobStatus, Progress, Result, TaskCount};

use super::values::{from_millis, try_some};
use crate::idl;

impl From<JobStatus> for idl::JobStatus {
    fn from(job: JobStatus) -> Self {
        Self {
            id: job.id,
            request_key: job.request_key,
            name: job.name,
            state: job.state.into(),
            owner: job.owner,
            kind: job.kind,
            engine: job.engine,
            submitted_ms: job.submitted_at.as_millisecond(),
            started_ms: job.started_at.map(|time| time.as_millisecond()),
            finished_ms: job.finished_at.map(|time| time.as_millisecond()),
            progress: job.progress.into(),
            data: job.result.data.map(Into::into),
            rows: job.result.rows.map(u64::cast_signed),
            fault: job.error.map(Into::into),
            version: job.version.cast_signed(),
            outputs: Some(job.result.outputs).filter(|outputs| !outputs.is_empty()),
        }
    }
}

impl TryFrom<idl::JobStatus> for JobStatus {
    type Error = Error;

    fn try_from(job: idl::JobStatus) -> Result<Self> {
        Ok(Self {
            id: job.id,
            request_key: job.request_key,
            name: job.name,
            state: job.state.try_into()?,
            owner: job.owner,
            kind: job.kind,
            engine: job.engine,
            submitted_at: from_millis(job.submitted_ms)?,
            started_at: job.started_ms.map(from_millis).transpose()?,
            finished_at: job.finished_ms.map(from_millis).transpose()?,
            progress: job.progress.into(),
            result: JobResult {
                data: try_some(job.data)?,
                rows: job.rows.map(i64::cast_unsigned),
                outputs: job.outputs.unwrap_or_default(),
            },
            error: job.fault.map(Into::into),
            version: job.version.cast_unsigned(),
        })
    }
}

impl From<Progress> for idl::Progress {
    fn from(Progress { note, maps, reduces, counters, applications }: Progress) -> Self {
        let count = |tasks: TaskCount| idl::TaskCount::new(tasks.done as i32, tasks.total as i32);
        let application =
            |app: Application| idl::Application::new(app.id, app.state, app.tracking_url);
        let applications = applications.into_iter().map(application).collect();
        Self { note, maps: maps.map(count), reduces: reduces.map(count), counters, applications }
    }
}

impl From<idl::Progress> for Progress {
    fn from(idl::Progress { note, maps, reduces, counters, applications }: idl::Progress) -> Self {
        let count = |n: idl::TaskCount| TaskCount { done: n.done as u32, total: n.total as u32 };
        let applications = (applications.into_iter())
            .map(|idl::Application { id, state, tracking_url }| Application {
                id,
                state,
                tracking_url,
            })
            .collect();
        Self { note, maps: maps.map(count), reduces: reduces.map(count), counters, applications }
    }
}
