//! The HTTP listener's routes.

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header},
    middleware::from_fn_with_state,
    response::IntoResponse,
    routing::{get, post, put},
};
use howdah_common::{Caller, Error, StorePath, os_user};
use howdah_files::FileServer;
use howdah_net::{HttpError, HttpResult};
use tokio::time::timeout;

use super::{
    exports,
    http_auth::guard,
    rows,
    spnego::{Spnego, negotiate},
    state::EdgeState,
};

const METRICS_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const STORE_HEALTH_TIME: Duration = Duration::from_secs(5);

pub fn routes(edge: Arc<EdgeState>, files: &FileServer) -> Router {
    let login = edge.parts.login.clone();
    let routes = Router::new()
        .route("/rows", post(rows::stream))
        .route("/exports/{*path}", put(exports::export))
        .route("/metrics", get(metrics))
        .with_state(edge.clone())
        .merge(files.routes())
        .fallback(no_such_route)
        .layer(from_fn_with_state(edge.clone(), guard))
        .route("/healthz", get(health).with_state(edge));
    match login {
        Some(login) => routes.layer(from_fn_with_state(Arc::new(Spnego::new(login)), negotiate)),
        None => routes,
    }
}

/// Open to all, so it tells which part is down and nothing more.
async fn health(State(edge): State<Arc<EdgeState>>) -> (StatusCode, &'static str) {
    let caller = Caller::admin(os_user());
    let root = StorePath::root();
    let store = timeout(STORE_HEALTH_TIME, edge.parts.store.status(&caller, &root));
    match tokio::join!(edge.registry.check_health(), store) {
        (Ok(()), Ok(Ok(_))) => (StatusCode::OK, "ok\n"),
        (Ok(()), _) => (StatusCode::SERVICE_UNAVAILABLE, "the store does not answer\n"),
        (Err(_), _) => (StatusCode::SERVICE_UNAVAILABLE, "the job registry does not answer\n"),
    }
}

async fn metrics(State(edge): State<Arc<EdgeState>>) -> HttpResult<impl IntoResponse> {
    Ok(([(header::CONTENT_TYPE, METRICS_TYPE)], edge.metrics.to_text()?))
}

async fn no_such_route() -> HttpError {
    Error::not_found("there is no such route").hint("files are at /files and /webhdfs/v1").into()
}
