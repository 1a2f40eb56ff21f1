//! The HTTP listener's routes, and the authentication in front of them.

use std::sync::Arc;

use axum::{
    Router,
    extract::{Query, Request, State},
    http::{HeaderValue, Method, StatusCode, header, request::Parts},
    middleware::{Next, from_fn_with_state},
    response::Response,
    routing::{get, post, put},
};
use howdah_common::{Caller, Error, Kind, Result, Role, StorePath, check_user_name, os_user};
use howdah_files::{Credential, FileServer, secret_in};

use super::{
    exports, rows,
    spnego::{Negotiated, Spnego, negotiate},
    thrift::audit,
};
use crate::{Auth, Core, tokens::Claim};

const METRICS_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub fn routes(core: Arc<Core>, files: &FileServer) -> Router {
    let metrics = async |State(core): State<Arc<Core>>| {
        ([(header::CONTENT_TYPE, METRICS_TYPE)], core.metrics.to_text())
    };
    let login = core.parts.login.clone();
    let routes = Router::new()
        .route("/rows", post(rows::stream))
        .route("/exports/{*path}", put(exports::export))
        .route("/metrics", get(metrics))
        .with_state(core.clone())
        .merge(files.routes())
        .fallback(async || {
            Error::not_found("there is no such route").hint("files are at /files and /webhdfs/v1")
        })
        .layer(from_fn_with_state(core.clone(), guard))
        .route("/healthz", get(health).with_state(core));
    match login {
        Some(login) => routes.layer(from_fn_with_state(Arc::new(Spnego::new(login)), negotiate)),
        None => routes,
    }
}

pub fn is_for_files(path: &str) -> bool {
    path.starts_with("/files") || path.starts_with("/webhdfs/")
}

/// Open to all, so it tells which part is down and nothing more.
async fn health(State(core): State<Arc<Core>>) -> (StatusCode, &'static str) {
    let (caller, root) = (Caller::admin(os_user()), StorePath::root());
    let store = tokio::time::timeout(
        std::time::Duration::from_secs(5),
        core.parts.store.status(&caller, &root),
    );
    match tokio::join!(core.registry.check_health(), store) {
        (Ok(()), Ok(Ok(_))) => (StatusCode::OK, "ok\n"),
        (Ok(()), _) => (StatusCode::SERVICE_UNAVAILABLE, "the store does not answer\n"),
        (Err(_), _) => (StatusCode::SERVICE_UNAVAILABLE, "the job registry does not answer\n"),
    }
}

async fn guard(State(core): State<Arc<Core>>, request: Request, next: Next) -> Response {
    let (mut head, body) = request.into_parts();
    let response = match admit(&core, &mut head).await {
        Ok(caller) => {
            head.extensions.insert(caller);
            next.run(Request::from_parts(head, body)).await
        }
        Err(error) => refusal(&head, error),
    };
    core.metrics
        .http_requests
        .get_or_create(&vec![("status", response.status().as_str().to_owned())])
        .inc();
    response
}

async fn admit(core: &Core, head: &mut Parts) -> Result<Caller> {
    let Query(query) = Query::<Vec<(String, String)>>::try_from_uri(&head.uri)
        .map_err(|error| Error::invalid(error.body_text()))?;
    // WebHDFS's parameters have no letter case, and clients send unused ones empty.
    let parameter = |name: &str| {
        query
            .iter()
            .find(|(key, value)| key.eq_ignore_ascii_case(name) && !value.is_empty())
            .map(|(_, value)| value.as_str())
    };
    let bearer = head
        .headers
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    let bearer = bearer
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map(|(_, token)| token.trim());
    let path = head.uri.path();
    let is_for_files = is_for_files(path);

    let token = bearer.map(String::from).or_else(|| parameter("delegation").map(secret_in));
    let caller = match (token, parameter("user.name")) {
        _ if let Some(Negotiated(caller)) = head.extensions.get() => {
            core.tokens.throttle.slow_if_refused(caller.clone()).await?
        }
        (Some(token), _) => {
            let claim = Claim {
                secret: token.clone(),
                act_as: parameter("doas").map(String::from),
                roles: parameter("roles").map(|roles| roles.split(',').map(String::from).collect()),
                vouches: parameter("vouch") == Some("true"),
            };
            let caller = core.tokens.authenticate(&claim).await?;
            head.extensions.insert(Credential(token));
            caller
        }
        (None, Some(claimed)) if core.auth == Auth::Simple && is_for_files => {
            let user = parameter("doas").unwrap_or(claimed);
            check_user_name(user)?;
            Caller::new(user, [Role::Read, Role::Write])
        }
        (None, _) => {
            let simple =
                if core.auth == Auth::Simple && is_for_files { ", `user.name=NAME`" } else { "" };
            return Err(Error::new(Kind::Unauthenticated, "the request has no token").hint(
                format!("send `Authorization: Bearer TOKEN`{simple} or `delegation=TOKEN`"),
            ));
        }
    };
    if matches!(head.method, Method::GET | Method::HEAD) || path == "/rows" {
        caller.require(Role::Read)?;
    } else {
        caller.require(Role::Write)?;
        audit(&caller, parameter("op").unwrap_or(head.method.as_str()), path);
    }
    Ok(caller)
}

fn refusal(head: &Parts, error: Error) -> Response {
    let mut response = howdah_files::error_response(head.uri.path(), error);
    if response.status() == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
}
