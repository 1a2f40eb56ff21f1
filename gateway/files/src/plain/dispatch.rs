//! Sends each request to the code for its method.

use std::sync::Arc;

use axum::{http::Method, response::Response};
use howdah_common::{Error, Result};

use super::{delete, download, folder, refusals::not_allowed, resumable::ResumableUploads, upload};
use crate::{body::RequestBody, call::FileCall};

pub async fn serve(
    call: FileCall,
    content: RequestBody,
    uploads: Arc<ResumableUploads>,
) -> Result<Response> {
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
        Method::DELETE => delete::serve(&call).await,
        _ => Ok(not_allowed(&call, "GET, HEAD, PUT, DELETE")),
    }
}
