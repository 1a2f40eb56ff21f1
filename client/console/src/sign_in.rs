//! Exchanges a token, or a one-time link, for a cookie that only the console's own pages can use.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use axum::{
    Extension, Json, Router,
    extract::{DefaultBodyLimit, Request, State},
    http::{HeaderMap, Method, header},
    middleware::Next,
    response::{IntoResponse, Response},
    routing::post,
};
use axum_extra::extract::cookie::Cookie;
use headers::{Authorization, HeaderMapExt, authorization::Bearer};
use howdah_common::{Error, Kind, Result, Role, Throttle};
use howdah_net::{HttpResult, Scheme};
use howdah_scheduler::{Scheduler, api::JsonBody};
use serde::Deserialize;

use crate::sessions;

const LINK_LIFETIME: Duration = Duration::from_secs(3600);
/// Another origin's page cannot add a header without a CORS preflight, and none is ever granted.
const OWN_PAGE_HEADER: &str = "howdah-console";

/// A link that signs one browser in with a token, which the link itself does not hold.
pub struct Invitation {
    code: String,
    token: String,
    made: Instant,
    is_used: AtomicBool,
    throttle: Throttle,
}

impl Invitation {
    pub fn new(token: String) -> Self {
        let code = sessions::random_hex(16);
        Self {
            code,
            token,
            made: Instant::now(),
            is_used: AtomicBool::new(false),
            throttle: Throttle::default(),
        }
    }

    /// The code is in the fragment, which proxies and link previews never see.
    pub fn link(&self, console_url: &str) -> String {
        format!("{console_url}/sign-in#{}", self.code)
    }

    fn redeem(&self, code: &str) -> Result<String> {
        let differences = code.bytes().zip(self.code.bytes()).fold(0, |all, (a, b)| all | (a ^ b));
        let is_valid = code.len() == self.code.len()
            && differences == 0
            && self.made.elapsed() < LINK_LIFETIME
            && !self.is_used.swap(true, Ordering::SeqCst);
        is_valid.then(|| self.token.clone()).ok_or_else(|| {
            Error::new(Kind::Unauthenticated, "this sign-in link has been used, or has expired")
                .hint("sign in with a token instead")
        })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Proof {
    Token(String),
    Code(String),
}

pub(crate) fn router(scheduler: &Scheduler, invitation: Invitation) -> Router {
    Router::new()
        .route("/session", post(sign_in).delete(sign_out))
        .layer(DefaultBodyLimit::max(4096))
        .layer(Extension(Arc::new(invitation)))
        .with_state(scheduler.clone())
}

async fn sign_in(
    State(scheduler): State<Scheduler>,
    Extension(invitation): Extension<Arc<Invitation>>,
    Extension(Scheme(scheme)): Extension<Scheme>,
    headers: HeaderMap,
    JsonBody(proof): JsonBody<Proof>,
) -> HttpResult<impl IntoResponse> {
    require_own_page(&Method::POST, &headers)?;
    let token = match proof {
        Proof::Token(token) => token.trim().to_owned(),
        Proof::Code(code) => invitation.throttle.slow_if_refused(invitation.redeem(&code)).await?,
    };
    let caller = scheduler.identify_reader(&token).await?;
    caller.require(Role::Read)?;
    let value = sessions::open(&scheduler, &token).await?;
    // A proxy in front may be the one that speaks TLS.
    let is_secure = scheme == "https" || text(&headers, "origin").starts_with("https:");
    let secure = if is_secure { "; Secure" } else { "" };
    let cookie = set_cookie(&headers, &value, sessions::LIFETIME_SECONDS) + secure;
    Ok(([(header::SET_COOKIE, cookie)], Json(caller)))
}

async fn sign_out(
    State(scheduler): State<Scheduler>,
    headers: HeaderMap,
) -> HttpResult<impl IntoResponse> {
    require_own_page(&Method::DELETE, &headers)?;
    if let Some(cookie) = read_cookie(&headers) {
        sessions::close(&scheduler, &cookie).await?;
    }
    Ok(([(header::SET_COOKIE, set_cookie(&headers, "", 0))], Json(())))
}

/// Gives a browser's request the bearer token that the API asks of everyone.
pub(crate) async fn cookie_to_token(
    State(scheduler): State<Scheduler>,
    mut request: Request,
    next: Next,
) -> HttpResult<Response> {
    let has_token = request.headers().typed_get::<Authorization<Bearer>>().is_some();
    if !has_token && let Some(cookie) = read_cookie(request.headers()) {
        require_own_page(request.method(), request.headers())?;
        let token = sessions::token(&scheduler, &cookie).await?;
        if let Some(bearer) = token.and_then(|token| Authorization::bearer(&token).ok()) {
            request.headers_mut().typed_insert(bearer);
        }
    }
    Ok(next.run(request).await)
}

/// `SameSite` is not enough, since another port of this host is the same site.
fn require_own_page(method: &Method, headers: &HeaderMap) -> Result<()> {
    let is_foreign = matches!(text(headers, "sec-fetch-site"), "same-site" | "cross-site");
    if is_foreign || !method.is_safe() && !headers.contains_key(OWN_PAGE_HEADER) {
        return Err(Error::new(Kind::PermissionDenied, "the request is not the console's own")
            .hint("programs send `Authorization: Bearer TOKEN`, and no cookie"));
    }
    Ok(())
}

/// Browsers share cookies between ports, so two consoles on one host need different names.
fn cookie_name(headers: &HeaderMap) -> String {
    let port = text(headers, "host").rsplit(':').next().and_then(|port| port.parse::<u16>().ok());
    port.map_or_else(|| "howdah".into(), |port| format!("howdah-{port}"))
}

fn set_cookie(headers: &HeaderMap, value: &str, seconds: i64) -> String {
    let name = cookie_name(headers);
    format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Strict")
}

/// A `CookieJar` would drop a whole header for another program's cookie that is not ASCII.
fn read_cookie(headers: &HeaderMap) -> Option<String> {
    let name = cookie_name(headers);
    let lines = headers.get_all(header::COOKIE).into_iter();
    let cookies =
        lines.flat_map(|line| Cookie::split_parse(String::from_utf8_lossy(line.as_bytes())));
    let ours = cookies.flatten().find(|cookie| cookie.name() == name)?;
    Some(ours.value().into())
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use axum::http::HeaderValue;

    use super::*;

    #[test]
    fn the_cookie_of_this_port_is_found_among_others_of_any_bytes() {
        let mut headers = HeaderMap::new();
        headers.insert(header::HOST, HeaderValue::from_static("localhost:81"));
        let others = b"howdah=bare; odd=\xff\"; nameless; howdah-8=eight";
        headers.append(header::COOKIE, HeaderValue::from_bytes(others).unwrap());
        assert_eq!(read_cookie(&headers), None);

        let ours = "other=é; howdah-81=id.pad; howdah-81=later".as_bytes();
        headers.append(header::COOKIE, HeaderValue::from_bytes(ours).unwrap());
        assert_eq!(read_cookie(&headers).as_deref(), Some("id.pad"));
    }
}
