//! `PUT` of a whole file.

use axum::{
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use futures::{StreamExt, TryStreamExt, stream};
use howdah_common::{Error, Kind, Result};
use howdah_store::{ByteStream, WriteOptions, find};

use super::{
    conditions::{Conditions, Verdict},
    digest::{self, Stated},
};
use crate::{body::Incoming, call::Call};

pub async fn serve(call: &Call, content: Incoming) -> Result<Response> {
    check_target(call)?;
    let (path, conditions) = (&call.path, Conditions::of(call));
    let overwrite = conditions.allow_replacing();
    // The store itself refuses to replace, and does so without a race.
    let old = if overwrite { call.find(path).await? } else { None };
    if conditions.judge(old.as_ref()) != Verdict::Proceed {
        return Ok(conditions.refusal(path));
    }
    let mut content = content.into_stream();
    for header in [digest::CONTENT, digest::WHOLE_FILE] {
        if let Some(stated) = Stated::of(call, header)? {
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

/// Refuses requests that would store something other than what their sender meant.
pub fn check_target(call: &Call) -> Result<()> {
    if call.path.is_root() || call.head.uri.path().ends_with('/') {
        let message = format!("`{}` is written as a folder, and an upload is a file", call.path);
        return Err(Error::invalid(message).hint("end the address with the file's name"));
    }
    if call.head.headers.contains_key(header::CONTENT_RANGE) {
        return Err(Error::invalid("an upload cannot have a `Content-Range`")
            .hint("send a file in pieces with `?upload=ID&offset=N&length=TOTAL`"));
    }
    Ok(())
}

/// No bytes, but an error if another writer got in while the content was arriving.
fn judged_again(call: &Call, conditions: Conditions) -> ByteStream {
    let (store, caller, path) = (call.store.clone(), call.caller.clone(), call.path.clone());
    let verdict = async move {
        match conditions.judge(find(&*store, &caller, &path).await?.as_ref()) {
            Verdict::Proceed => Ok(stream::empty()),
            _ => Err(Error::new(Kind::Conflict, format!("`{path}` has changed"))),
        }
    };
    stream::once(verdict).try_flatten().boxed()
}
