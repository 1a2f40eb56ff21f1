//! The routes of both protocols, and the headers that every answer gets.

use std::{path::PathBuf, sync::Arc};

use axum::{
    Extension, Router,
    extract::{Request, State},
    http::{HeaderValue, header},
    middleware::map_response,
    response::{IntoResponse, Response},
    routing::any,
};
use howdah_common::{Caller, Error};
use howdah_net::{HttpError, HttpResult};
use howdah_store::{Gate, Store};

use crate::{
    body::RequestBody,
    call::FileCall,
    plain::{self, ResumableUploads},
    prefixes::{PLAIN, WEBHDFS},
    webhdfs::{self, WebHdfsError, WebHdfsResult},
};

#[derive(Clone)]
pub struct FileServer {
    store: Arc<dyn Store>,
    gate: Gate,
    uploads: Arc<ResumableUploads>,
}

impl FileServer {
    /// `ledger` is a local folder, in which unfinished uploads are noted.
    pub fn new(store: Arc<dyn Store>, gate: Gate, ledger: PathBuf) -> Self {
        Self { uploads: Arc::new(ResumableUploads::new(store.clone(), ledger)), store, gate }
    }

    pub fn routes(&self) -> Router {
        let mut routes = Router::new();
        for rest in ["", "/", "/{*path}"] {
            routes = routes
                .route(&format!("{PLAIN}{rest}"), any(serve_plain))
                .route(&format!("{WEBHDFS}{rest}"), any(serve_webhdfs));
        }
        routes.route_layer(map_response(with_safety_headers)).with_state(self.clone())
    }

    /// Deletes abandoned uploads, now and from time to time. Never returns.
    pub async fn sweep(self) {
        self.uploads.sweep_for_ever().await;
    }
}

/// An error in the form that clients of the route at `url_path` expect.
pub fn error_response(url_path: &str, error: Error) -> Response {
    if url_path.starts_with(WEBHDFS) {
        WebHdfsError::from(error).into_response()
    } else {
        HttpError(error).into_response()
    }
}

async fn serve_plain(
    State(server): State<FileServer>,
    Extension(caller): Extension<Caller>,
    request: Request,
) -> HttpResult<Response> {
    let (head, body) = request.into_parts();
    let content = RequestBody::new(&head.headers, body);
    let call = FileCall::new(server.store, server.gate.clone(), caller.clone(), head, PLAIN)?;
    match plain::serve(call, content, server.uploads).await {
        Ok(response) => Ok(response),
        Err(error) => Err(server.gate.trash().explain(&caller, error).await.into()),
    }
}

async fn serve_webhdfs(
    State(server): State<FileServer>,
    Extension(caller): Extension<Caller>,
    request: Request,
) -> WebHdfsResult {
    let (head, body) = request.into_parts();
    let content = RequestBody::new(&head.headers, body);
    let call = FileCall::new(server.store, server.gate, caller, head, WEBHDFS)?;
    webhdfs::serve(call, content).await
}

async fn with_safety_headers(mut response: Response) -> Response {
    for (name, value) in [
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'"),
        // A token may be in the address, where a shared cache would not take it for one.
        (header::CACHE_CONTROL, "private, no-cache"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
