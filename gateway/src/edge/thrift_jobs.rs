//! The `Gateway` service's methods for jobs.

use howdah_common::{Caller, Result};
use howdah_thrift::{ThriftCall, ThriftReply, idl, methods::*};

use super::{
    audit::audit,
    limits::{bounded, poll_time},
    state::EdgeState,
};
use crate::{jobs::UserFolder, registry::JobRequest};

pub async fn dispatch(
    edge: &EdgeState,
    call: &ThriftCall,
    caller: &Caller,
    is_vouched: bool,
) -> Result<Option<ThriftReply>> {
    let jobs = &edge.jobs;
    match call.name() {
        "submitJob" => {
            call.handle(SUBMIT_JOB, async |submit| {
                let idl::SubmitRequest { request_key, job, registry_id } = submit;
                audit(caller, "submitJob", &request_key);
                let request =
                    JobRequest { caller: caller.clone(), job: job.try_into()?, is_vouched };
                Ok(jobs.submit(request, &request_key, registry_id.as_deref()).await?.into())
            })
            .await
        }
        "checkJob" => {
            call.handle(CHECK_JOB, async |job| {
                jobs.check(caller, &job.try_into()?).await?;
                Ok(idl::Empty {})
            })
            .await
        }
        "makeUserFolder" => {
            call.handle(MAKE_USER_FOLDER, async |_| {
                let (_, folder) = UserFolder::make(&*edge.parts.store, caller).await?;
                Ok(folder.into())
            })
            .await
        }
        "getJob" => {
            call.handle(GET_JOB, async |job| Ok(jobs.get(caller, &job.id).await?.into())).await
        }
        "findJob" => {
            call.handle(FIND_JOB, async |key| {
                let registry_id = key.registry_id.as_deref();
                Ok(jobs.find(caller, &key.request_key, registry_id).await?.into())
            })
            .await
        }
        "waitJob" => {
            call.handle(WAIT_JOB, async |wait| {
                let limit = poll_time(wait.timeout_ms, "timeout_ms", 30_000)?;
                let seen_version = wait.seen_version.map(i64::cast_unsigned);
                Ok(jobs.wait(caller, &wait.id, seen_version, limit).await?.into())
            })
            .await
        }
        "readJobLog" => {
            call.handle(READ_JOB_LOG, async |read| {
                let wait = poll_time(read.wait_ms, "wait_ms", 0)?;
                let chunk = jobs.read_log(caller, &read.id, read.offset.unwrap_or(0), wait).await?;
                Ok(idl::LogChunk::new(chunk.bytes, chunk.next_offset as i64, chunk.finished))
            })
            .await
        }
        "listJobs" => {
            call.handle(LIST_JOBS, async |query| {
                let state = query.state.map(TryInto::try_into).transpose()?;
                let limit = bounded(query.limit, "limit", 100, 1000)?;
                let found = jobs.list(caller, state, query.before_id.as_deref(), limit).await?;
                Ok(idl::JobList::new(found.into_iter().map(Into::into).collect()))
            })
            .await
        }
        "killJob" => {
            call.handle(KILL_JOB, async |job| {
                audit(caller, "killJob", &job.id);
                Ok(jobs.kill(caller, &job.id).await?.into())
            })
            .await
        }
        "killJobByKey" => {
            call.handle(KILL_JOB_BY_KEY, async |key| {
                audit(caller, "killJobByKey", &key.request_key);
                let registry_id = key.registry_id.as_deref();
                Ok(jobs.kill_by_key(caller, &key.request_key, registry_id).await?.into())
            })
            .await
        }
        _ => Ok(None),
    }
}
