//! `GET` and `HEAD` of one file.

use std::slice;

use axum::{
    http::{Method, StatusCode, header},
    response::{IntoResponse, Response},
};
use futures::{StreamExt, stream};
use headers::{AcceptRanges, ContentRange, HeaderMapExt};
use howdah_common::{Error, FileStatus, Kind, Result};
use howdah_net::HttpError;
use howdah_store::include_flushed;

use super::{
    conditions::{ConditionOutcome, Preconditions, Validators},
    folder,
    range::RequestedRange,
};
use crate::{body::attachment, call::FileCall};

/// A file's length decides some ranges, so it is opened again when the first guess was wrong.
const OPENINGS: usize = 5;

pub async fn serve(call: &FileCall) -> Result<Response> {
    let path = &call.path;
    let is_head = call.head.method == Method::HEAD;
    let conditions = Preconditions::of(call);
    let wanted = call.header(header::RANGE).and_then(RequestedRange::parse);
    let mut opened = wanted.map_or(0..u64::MAX, |wanted| wanted.within(u64::MAX));
    for _ in 0..OPENINGS {
        let file = if is_head {
            as_it_would_be_sent(call).await.map(|status| (status, stream::empty().boxed()))
        } else {
            call.read(opened.clone()).await
        };
        let (file, content) = match file {
            Ok((status, _)) if status.is_folder() => return folder::listing(call).await,
            Err(error) if error.kind == Kind::IsADirectory => return folder::listing(call).await,
            file => file?,
        };
        let validators = Validators::of(&file);
        match conditions.judge(Some(&file)) {
            ConditionOutcome::Failed => return Ok(conditions.refusal(path)),
            ConditionOutcome::NotModified => {
                return Ok((StatusCode::NOT_MODIFIED, validators.to_headers()).into_response());
            }
            ConditionOutcome::Proceed => {}
        }
        let length = file.length;
        let allows_range = validators.allow_range(&call.head.headers);
        let part = wanted.filter(|_| allows_range).map(|wanted| wanted.within(length));
        if part.as_ref().is_some_and(|part| part.is_empty()) {
            return Ok(beyond_the_end(&file));
        }
        let range = part.clone().unwrap_or(0..length);
        if !is_head && range != (opened.start.min(length)..opened.end.min(length)) {
            opened = range;
            continue;
        }
        let code = if part.is_some() { StatusCode::PARTIAL_CONTENT } else { StatusCode::OK };
        let mut headers = validators.to_headers();
        headers.typed_insert(AcceptRanges::bytes());
        if let Some(part) = part {
            headers.typed_insert(ContentRange::bytes(part, length).map_err(Error::internal)?);
        }
        let content = attachment(content, path.name(), Some(range.end - range.start)).await?;
        return Ok((code, headers, content).into_response());
    }
    Err(Error::new(Kind::Conflict, format!("`{path}` keeps changing")).hint("try again"))
}

async fn as_it_would_be_sent(call: &FileCall) -> Result<FileStatus> {
    let mut status = call.status().await?;
    if !status.is_folder() {
        include_flushed(&*call.store, &call.caller, slice::from_mut(&mut status)).await?;
    }
    Ok(status)
}

fn beyond_the_end(FileStatus { path, length, .. }: &FileStatus) -> Response {
    let error = Error::invalid(format!("the range lies outside the {length} bytes of `{path}`"));
    let mut response = (StatusCode::RANGE_NOT_SATISFIABLE, HttpError(error)).into_response();
    response.headers_mut().typed_insert(ContentRange::unsatisfied_bytes(*length));
    response
}
