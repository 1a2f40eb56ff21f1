//! Puts all that the scheduler serves together.

use std::sync::Arc;

use axum::{
    Json, Router,
    http::{Method, StatusCode},
    middleware,
    routing::get,
};
use howdah_common::{Error, Result, Role};
use howdah_net::{HttpError, HttpResult};

use super::{
    auth::{self, ApiCall},
    endpoints, events, files, jobs, monitoring, openapi, overview, pipelines, results,
    routes::Routes,
    runs,
};
use crate::Scheduler;

/// The scheduler's own routes. More can be added before [`router`] serves them.
pub fn routes() -> Routes {
    let mut routes = Routes::default();
    routes.add(endpoints::ME, auth::me);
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
    let signed_in = middleware::from_fn_with_state(scheduler.clone(), auth::require_token);
    let v1 = with_fallbacks(routes.router).layer(signed_in.clone());
    let documented = Arc::new(routes.documented);
    let document =
        move || async move { openapi::document(&documented).map(Json).map_err(HttpError) };
    Router::new()
        .nest("/api/v1", v1)
        .route("/api/openapi.json", get(document))
        .route("/api/pipeline.schema.json", get(async || Json(howdah_pipeline::json_schema())))
        .route("/healthz", get(monitoring::health))
        .route("/metrics", get(monitoring::metrics).fallback(no_such_method).layer(signed_in))
        .with_state(scheduler.clone())
}

pub(super) fn with_fallbacks(router: Router<Scheduler>) -> Router<Scheduler> {
    router.fallback(no_such_route).method_not_allowed_fallback(no_such_method)
}

async fn no_such_route(call: ApiCall, method: Method) -> HttpResult<()> {
    require_usual_role(&call, &method)?;
    Err(Error::not_found("there is no such route").hint("/api/openapi.json lists them").into())
}

async fn no_such_method(call: ApiCall, method: Method) -> HttpResult<StatusCode> {
    require_usual_role(&call, &method)?;
    Ok(StatusCode::METHOD_NOT_ALLOWED)
}

/// A request that matches no endpoint is refused as most that do would be.
fn require_usual_role(call: &ApiCall, method: &Method) -> Result<()> {
    call.caller.require(if method.is_safe() { Role::Read } else { Role::Jobs })
}
