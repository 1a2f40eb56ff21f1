//! `/api/v1`: the one API, for the commands and the console alike.
//!
//! Every route under it needs a bearer token, and a failure's body is the error as JSON.

mod auth;
mod events;
mod extract;
mod files;
mod jobs;
mod operations;
mod overview;
mod pipelines;
mod results;
mod routes;
mod runs;
mod turns;

use auth::Gateway;
pub(crate) use auth::Identities;
pub use auth::{Me, User};
use axum::{Router, extract::DefaultBodyLimit, middleware, routing::get};
pub use extract::{Body, Path, Query};
use howdah_common::Error;
pub use results::{InPartition, KeyQuery, SearchQuery, Transfer};
pub use routes::Routes;
pub use runs::{Rows, RunWait};

use crate::{MAX_BUNDLE_BYTES, Scheduler};

const MAX_BODY_BYTES: usize = 16 << 20;

/// For a route that also takes a whole bundle, in Base64.
fn room_for_bundle() -> DefaultBodyLimit {
    DefaultBodyLimit::max(MAX_BUNDLE_BYTES / 3 * 4 + MAX_BODY_BYTES)
}

/// The scheduler's own routes. More can be added before [`router`] serves them.
pub fn routes() -> Routes {
    let mut routes = Routes::default();
    auth::add(&mut routes);
    events::add(&mut routes);
    files::add(&mut routes);
    jobs::add(&mut routes);
    overview::add(&mut routes);
    pipelines::add(&mut routes);
    results::add(&mut routes);
    runs::add(&mut routes);
    routes
}

/// Serves `routes` under `/api/v1`, with their OpenAPI document, `/healthz` and `/metrics`.
pub fn router(scheduler: &Scheduler, routes: Routes) -> Router {
    let (v1, document) = routes.finish();
    let signed_in = middleware::from_fn_with_state(scheduler.clone(), auth::require_token);
    let v1 = v1
        .fallback(async || {
            Error::not_found("there is no such route").hint("/api/openapi.json lists them")
        })
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(middleware::from_fn_with_state(scheduler.clone(), turns::take_turn))
        .layer(signed_in.clone());
    Router::new()
        .nest("/api/v1", v1)
        .route("/api/openapi.json", get(async move || axum::Json(document())))
        .route(
            "/api/pipeline.schema.json",
            get(async || axum::Json(howdah_pipeline::json_schema())),
        )
        .route("/healthz", get(operations::health))
        .route("/metrics", get(operations::metrics).layer(signed_in))
        .with_state(scheduler.clone())
}
