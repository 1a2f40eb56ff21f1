//! Plain HTTP, at `/files`.

mod conditions;
mod digest;
mod download;
mod folder;
mod range;
mod resumable;
mod upload;

use std::sync::Arc;

use axum::{
    http::{Method, StatusCode, header},
    response::{IntoResponse, Response},
};
use howdah_common::{Error, Kind, Removal, Result};
use howdah_store::DeleteOptions;
pub use resumable::Uploads;

use self::conditions::{Conditions, Verdict};
use crate::{body::Incoming, call::Call};

pub async fn serve(call: Call, content: Incoming, uploads: Arc<Uploads>) -> Result<Response> {
    if call.query.iter().any(|(name, _)| name == "upload") {
        // A task of its own, so that a broken connection does not lose the bytes that came.
        return tokio::spawn(async move { uploads.serve(call, content).await }).await?;
    }
    match call.head.method {
        Method::GET | Method::HEAD => match call.text("format") {
            None => download::serve(&call).await,
            Some("tar") => folder::tar(&call).await,
            Some("merged") => folder::merged(&call).await,
            Some("json") => folder::listing(&call).await,
            Some(other) => Err(Error::invalid(format!("`{other}` is not a format"))
                .hint("use `format=json`, `format=tar` or `format=merged`")),
        },
        Method::PUT => upload::serve(&call, content).await,
        Method::DELETE => delete(&call).await,
        _ => Ok(not_allowed(&call, "GET, HEAD, PUT, DELETE")),
    }
}

async fn delete(call: &Call) -> Result<Response> {
    let (path, recursive) = (&call.path, call.flag("recursive")?.unwrap_or(false));
    if path.is_root() {
        return Err(Error::invalid("the root folder cannot be deleted"));
    }
    let conditions = Conditions::of(call);
    if !conditions.is_empty()
        && conditions.judge(call.find(path).await?.as_ref()) != Verdict::Proceed
    {
        return Ok(conditions.refusal(path));
    }
    let skip_trash = call.flag("skip_trash")?.unwrap_or(false);
    match call.gate.delete(&call.caller, path, DeleteOptions { recursive, skip_trash }).await {
        Ok(Removal::Trashed(_) | Removal::ForGood) => Ok(StatusCode::NO_CONTENT.into_response()),
        Ok(Removal::Nothing) => Err(Error::not_found(format!("`{path}` does not exist"))),
        Err(error) if error.kind == Kind::NotEmpty => {
            Err(error.hint("add `?recursive=true` to delete all that it holds"))
        }
        Err(error) => Err(error),
    }
}

fn not_allowed(call: &Call, allowed: &'static str) -> Response {
    let error = Error::unsupported(format!("this address does not take {}", call.head.method))
        .hint(format!("use one of {allowed}"));
    (StatusCode::METHOD_NOT_ALLOWED, [(header::ALLOW, allowed)], error).into_response()
}
