//! Finds who makes an HTTP request, and checks their role, before any route sees it.

use std::sync::Arc;

use axum::{
    extract::{Query, Request, State},
    http::{HeaderValue, Method, StatusCode, header, request::Parts},
    middleware::Next,
    response::Response,
};
use headers::{Authorization, HeaderMapExt, authorization::Bearer};
use howdah_common::{Caller, Error, Kind, Result, Role, check_user_name};
use howdah_files::{Credential, is_for_files, secret_in};

use super::{audit::audit, spnego::Negotiated, state::EdgeState};
use crate::{settings::Auth, tokens::TokenClaim};

struct QueryParameters(Vec<(String, String)>);

impl QueryParameters {
    fn of(head: &Parts) -> Result<Self> {
        let Query(pairs) = Query::try_from_uri(&head.uri)
            .map_err(|error| Error::invalid(error.body_text()).caused_by(error))?;
        Ok(Self(pairs))
    }

    /// WebHDFS's parameters have no letter case, and clients send unused ones empty.
    fn get(&self, name: &str) -> Option<&str> {
        let mut used = self.0.iter().filter(|(_, value)| !value.is_empty());
        used.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }
}

pub async fn guard(State(edge): State<Arc<EdgeState>>, request: Request, next: Next) -> Response {
    let (mut head, body) = request.into_parts();
    let response = match admit(&edge, &mut head).await {
        Ok(caller) => {
            head.extensions.insert(caller);
            next.run(Request::from_parts(head, body)).await
        }
        Err(error) => refusal(&head, error),
    };
    let status = response.status().as_str().to_owned();
    edge.metrics.http_requests.get_or_create(&vec![("status", status)]).inc();
    response
}

async fn admit(edge: &EdgeState, head: &mut Parts) -> Result<Caller> {
    let query = QueryParameters::of(head)?;
    let caller = identify(edge, head, &query).await?;
    let path = head.uri.path();
    if matches!(head.method, Method::GET | Method::HEAD) || path == "/rows" {
        caller.require(Role::Read)?;
    } else {
        caller.require(Role::Write)?;
        audit(&caller, query.get("op").unwrap_or(head.method.as_str()), path);
    }
    Ok(caller)
}

/// By a Kerberos ticket, else by a token, else by a name, where names are believed.
async fn identify(edge: &EdgeState, head: &mut Parts, query: &QueryParameters) -> Result<Caller> {
    if let Some(Negotiated(caller)) = head.extensions.get() {
        return edge.tokens.throttle.slow_if_refused(caller.clone()).await;
    }
    if let Some(secret) = token_in(head, query) {
        let claim = TokenClaim {
            secret,
            act_as: query.get("doas").map(String::from),
            roles: query.get("roles").map(|roles| roles.split(',').map(String::from).collect()),
            vouches: query.get("vouch") == Some("true"),
        };
        let caller = edge.tokens.authenticate(&claim).await?;
        head.extensions.insert(Credential(claim.secret));
        return Ok(caller);
    }
    let believes_names = edge.auth == Auth::Simple && is_for_files(head.uri.path());
    if believes_names && let Some(claimed) = query.get("user.name") {
        let user = query.get("doas").unwrap_or(claimed);
        check_user_name(user)?;
        return Ok(Caller::new(user, [Role::Read, Role::Write]));
    }
    let by_name = if believes_names { ", `user.name=NAME`" } else { "" };
    Err(Error::new(Kind::Unauthenticated, "the request has no token")
        .hint(format!("send `Authorization: Bearer TOKEN`{by_name} or `delegation=TOKEN`")))
}

fn token_in(head: &Parts, query: &QueryParameters) -> Option<String> {
    match head.headers.typed_get::<Authorization<Bearer>>() {
        Some(bearer) => Some(bearer.token().trim_end().into()),
        None => query.get("delegation").map(secret_in),
    }
}

fn refusal(head: &Parts, error: Error) -> Response {
    let mut response = howdah_files::error_response(head.uri.path(), error);
    if response.status() == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bearer_token_in_any_letter_case_comes_before_a_delegation() {
        for (authorization, query, token) in [
            ("Bearer one", "delegation=two", Some("one")),
            ("bEaReR   one ", "", Some("one")),
            ("Basic b25l", "delegation=&DELEGATION=two", Some("two")),
            ("Bearer", "delegation=", None),
        ] {
            let request = Request::builder().uri(format!("/files?{query}"));
            let request = request.header(header::AUTHORIZATION, authorization).body(()).unwrap();
            let (head, ()) = request.into_parts();
            let found = token_in(&head, &QueryParameters::of(&head).unwrap());
            assert_eq!(found.as_deref(), token, "{authorization}");
        }
    }
}
