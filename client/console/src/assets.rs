//! The pages' files, and the headers that confine them.

use axum::{
    Router,
    extract::Path,
    http::{HeaderMap, HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use howdah_common::Error;
use howdah_net::HttpResult;
use rust_embed::Embed;

/// A debug build reads these from the source tree at each request.
#[derive(Embed)]
#[folder = "assets"]
struct Assets;

const SHELL: &str = "index.html";
const SECTIONS: [&str; 7] = ["pipelines", "new", "runs", "results", "files", "jobs", "sign-in"];

/// With Trusted Types required and no policy allowed, the browser refuses to parse text as markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

pub(crate) fn router() -> Router {
    let shell = get(async |headers: HeaderMap| serve(SHELL, &headers));
    let asset = get(async |Path(path): Path<String>, headers: HeaderMap| serve(&path, &headers));
    let mut router = Router::new().route("/", shell.clone()).route("/assets/{*path}", asset);
    for section in SECTIONS {
        for below in ["", "/", "/{*rest}"] {
            router = router.route(&format!("/{section}{below}"), shell.clone());
        }
    }
    router.fallback(async || (StatusCode::NOT_FOUND, serve(SHELL, &HeaderMap::new())))
}

fn serve(path: &str, request: &HeaderMap) -> HttpResult<Response> {
    let file = Assets::get(path).ok_or_else(|| Error::not_found("there is no such file"))?;
    let tag = format!("\"{}\"", hex::encode(&file.metadata.sha256_hash()[..12]));
    let is_cached = request.get(header::IF_NONE_MATCH).is_some_and(|known| *known == tag);
    let media_type = match path.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CACHE_CONTROL, "no-cache"),
        (header::ETAG, tag.as_str()),
    ];
    if is_cached {
        return Ok((StatusCode::NOT_MODIFIED, headers).into_response());
    }
    Ok((headers, file.data).into_response())
}

pub(crate) async fn protect(mut response: Response) -> Response {
    for (name, value) in [
        ("content-security-policy", POLICY),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
        ("cache-control", "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
