//! The gateway's jobs and their logs, passed through for the console.

use std::time::Duration;

use axum::{Json, body::Body};
use futures::Stream;
use howdah_client::{Client, JobQuery};
use howdah_common::{JobStatus, Result};

use super::{
    auth::ApiCall,
    endpoints::{self, Name},
    extract::{Path, QueryString},
    messages::{JobListQuery, JobPage},
    replies::Attachment,
    routes::Routes,
};
use crate::{
    LogPage, LogQuery, Page,
    logs::{JobText, parse_cursor},
    page_size,
};

pub(super) fn add(routes: &mut Routes) {
    routes.add(endpoints::LIST_JOBS, list);
    routes.add(endpoints::SHOW_JOB, show);
    routes.add(endpoints::KILL_JOB, kill);
    routes.add(endpoints::JOB_LOG, log);
    routes.add(endpoints::DOWNLOAD_JOB_LOG, download_log);
}

async fn list(
    call: ApiCall,
    QueryString(query): QueryString<JobListQuery>,
) -> Result<Json<JobPage>> {
    // The gateway lists 1,000 at most, and one of them only tells whether there are more.
    let limit = page_size(query.limit).min(999);
    let query =
        JobQuery { state: query.state, before_id: query.cursor, limit: Some(limit as u16 + 1) };
    let jobs = call.gateway.jobs(query).await?;
    let Page { items, next } = Page::of(jobs, limit, |last| last.id.clone());
    Ok(Json(JobPage { items, next }))
}

async fn show(call: ApiCall, Path(id): Name) -> Result<Json<JobStatus>> {
    call.gateway.job(&id).await.map(Json)
}

async fn kill(call: ApiCall, Path(id): Name) -> Result<Json<JobStatus>> {
    call.gateway.kill(&id).await.map(Json)
}

async fn log(
    call: ApiCall,
    Path(id): Name,
    QueryString(query): QueryString<LogQuery>,
) -> Result<Json<LogPage>> {
    let offset = match &query.cursor {
        Some(cursor) => parse_cursor(cursor)?.1,
        None => query.tail.map_or(0, |tail| -i64::from(tail.max(1))),
    };
    let read = JobText::from(call.gateway.read_log(&id, offset, query.wait()).await?);
    Ok(Json(LogPage {
        attempt: 1,
        cursor: format!("0.{}", read.end),
        earlier: read.earlier(0),
        finished: read.finished,
        text: read.text,
    }))
}

async fn download_log(call: ApiCall, Path(id): Name) -> Result<Attachment> {
    let name = format!("{}.log", call.gateway.job(&id).await?.id);
    Ok(Attachment { name, length: None, content: Body::from_stream(log_so_far(call.gateway, id)) })
}

fn log_so_far(gateway: Client, id: String) -> impl Stream<Item = Result<Vec<u8>>> {
    async_stream::try_stream! {
        let mut offset = 0;
        loop {
            let chunk = gateway.read_log(&id, offset, Duration::ZERO).await?;
            if chunk.bytes.is_empty() {
                break;
            }
            offset = chunk.next_offset as i64;
            yield chunk.bytes;
        }
    }
}
