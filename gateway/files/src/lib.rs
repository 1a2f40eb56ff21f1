//! The file server: plain HTTP at `/files`, and Hadoop's WebHDFS at `/webhdfs/v1`.
//!
//! Invariant: a served file never runs as a page.
//! Invariant: `/files` destroys by way of the gate, and WebHDFS as Hadoop does.
//! Invariant: content is streamed, so memory does not grow with a file's size.
//!
//! Deliberately absent: authentication. Each request must bring a [`Caller`] in its extensions.

mod body;
mod call;
mod plain;
mod webhdfs;

use std::{path::PathBuf, sync::Arc};

use axum::{
    Extension, Router,
    extract::{Request, State},
    http::{HeaderValue, header},
    response::{IntoResponse, Response},
    routing::any,
};
use howdah_common::{Caller, Error};
use howdah_store::{Gate, Store};

pub use crate::webhdfs::{Credential, secret_in};
use crate::{body::Incoming, call::Call, plain::Uploads, webhdfs::Exception};

const PLAIN: &str = "/files";
const WEBHDFS: &str = "/webhdfs/v1";

#[derive(Clone)]
pub struct FileServer {
    store: Arc<dyn Store>,
    gate: Gate,
    uploads: Arc<Uploads>,
}

impl FileServer {
    /// `ledger` is a local folder, in which unfinished uploads are noted.
    pub fn new(store: Arc<dyn Store>, gate: Gate, ledger: PathBuf) -> Self {
        Self { uploads: Arc::new(Uploads::new(store.clone(), ledger)), store, gate }
    }

    pub fn routes(&self) -> Router {
        let mut routes = Router::new();
        for rest in ["", "/", "/{*path}"] {
            routes = routes
                .route(&format!("{PLAIN}{rest}"), any(serve))
                .route(&format!("{WEBHDFS}{rest}"), any(serve));
        }
        routes.with_state(self.clone())
    }

    /// Deletes abandoned uploads, now and from time to time. Never returns.
    pub async fn sweep(self) {
        self.uploads.sweep_for_ever().await;
    }
}

/// An error in the form that clients of the route at `url_path` expect.
pub fn error_response(url_path: &str, error: Error) -> Response {
    match url_path.starts_with(WEBHDFS) {
        true => Exception::from(error).into_response(),
        false => error.into_response(),
    }
}

async fn serve(
    State(server): State<FileServer>,
    Extension(caller): Extension<Caller>,
    request: Request,
) -> Response {
    let (head, body) = request.into_parts();
    let (url, content) = (head.uri.clone(), Incoming::new(&head.headers, body));
    let is_webhdfs = url.path().starts_with(WEBHDFS);
    let route = if is_webhdfs { WEBHDFS } else { PLAIN };
    let mut response =
        match Call::new(server.store, server.gate.clone(), caller.clone(), head, route) {
            Ok(call) if is_webhdfs => webhdfs::serve(call, content).await.into_response(),
            Ok(call) => match plain::serve(call, content, server.uploads).await {
                Ok(response) => response,
                Err(error) => server.gate.trash().explain(&caller, error).await.into_response(),
            },
            Err(error) => error_response(url.path(), error),
        };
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
