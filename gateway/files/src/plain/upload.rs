//! `PUT` of a whole file.

use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
use futures::{StreamExt, TryStreamExt, stream};
use howdah_common::{Error, Kind, Result};
use howdah_store::{ByteStream, WriteOptions, find};

use super::{
    conditions::{ConditionOutcome, Preconditions},
    digest::{self, StatedDigest},
    refusals::check_target,
};
use crate::{body::RequestBody, call::FileCall};

pub async fn serve(call: &FileCall, content: RequestBody) -> Result<Response> {
    check_target(call)?;
    let path = &call.path;
    let conditions = Preconditions::of(call);
    let overwrite = conditions.allow_replacing();
    // The store itself refuses to replace, and does so without a race.
    let old = if overwrite { call.find(path).await? } else { None };
    if conditions.judge(old.as_ref()) != ConditionOutcome::Proceed {
        return Ok(conditions.refusal(path));
    }
    let mut content = content.into_stream();
    for header in [digest::CONTENT, digest::WHOLE_FILE] {
        if let Some(stated) = StatedDigest::of(call, header)? {
            content = stated.check(content);
        }
    }
    let is_conditional = overwrite && !conditions.is_empty();
    if is_conditional {
        content = content.chain(judged_again(call, conditions.clone())).boxed();
    }
    let options = WriteOptions { overwrite, ..WriteOptions::default() };
    match call.gate.write(&call.caller, path, content, options).await {
        Ok(()) if old.is_some() => Ok(StatusCode::NO_CONTENT.into_response()),
        Ok(()) => Ok(StatusCode::CREATED.into_response()),
        Err(error)
            if (error.kind == Kind::AlreadyExists && !overwrite)
                || (error.kind == Kind::Conflict && is_conditional) =>
        {
            Ok(conditions.refusal(path))
        }
        Err(error) => Err(error),
    }
}

/// No bytes, but an error if another writer got in while the content was arriving.
fn judged_again(call: &FileCall, conditions: Preconditions) -> ByteStream {
    let store = call.store.clone();
    let caller = call.caller.clone();
    let path = call.path.clone();
    let verdict = async move {
        match conditions.judge(find(&*store, &caller, &path).await?.as_ref()) {
            ConditionOutcome::Proceed => Ok(stream::empty()),
            ConditionOutcome::NotModified | ConditionOutcome::Failed => {
                Err(Error::new(Kind::Conflict, format!("`{path}` has changed")))
            }
        }
    };
    stream::once(verdict).try_flatten().boxed()
}
