//! Refusals that several methods share.

use axum::{
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use howdah_common::{Error, Result};
use howdah_net::HttpError;

use crate::call::FileCall;

pub fn not_allowed(call: &FileCall, allowed: &'static str) -> Response {
    let error = Error::unsupported(format!("this address does not take {}", call.head.method))
        .hint(format!("use one of {allowed}"));
    (StatusCode::METHOD_NOT_ALLOWED, [(header::ALLOW, allowed)], HttpError(error)).into_response()
}

/// Refuses requests that would store something other than what their sender meant.
pub fn check_target(call: &FileCall) -> Result<()> {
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
