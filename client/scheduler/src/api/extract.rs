//! The parts of a request. What cannot be read is refused with our own error body.

use axum::{
    extract::{FromRequest, FromRequestParts, Request},
    http::{StatusCode, request::Parts},
};
use howdah_common::{Error, Kind, Result};
use serde::de::DeserializeOwned;

/// A value takes many times its length once it is read. They are counted by what comes before one.
const MAX_VALUES: usize = 1_500_000;

pub struct Path<T>(pub T);
pub struct Query<T>(pub T);
/// JSON. No body at all reads as `{}`.
pub struct Body<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        if parts.uri.path().contains("%00") {
            return Err(Error::invalid("a name cannot hold a NUL"));
        }
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|refusal| Error::invalid(refusal.body_text()))
    }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let query = axum::extract::Query::try_from_uri(&parts.uri);
        query.map(|query| Self(query.0)).map_err(|refusal| Error::invalid(refusal.body_text()))
    }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Error;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let bytes = bytes::Bytes::from_request(request, state).await.map_err(|refusal| {
            let too_large = refusal.status() == StatusCode::PAYLOAD_TOO_LARGE;
            Error::new(
                if too_large { Kind::LimitExceeded } else { Kind::InvalidArgument },
                refusal.body_text(),
            )
        })?;
        if bytes.iter().filter(|byte| matches!(byte, b',' | b'[' | b'{')).count() > MAX_VALUES {
            return Err(Error::new(
                Kind::LimitExceeded,
                format!("the request's body has over {MAX_VALUES} values"),
            )
            .hint("put data in a file, and give the file's path"));
        }
        let body = serde_json::from_slice(if bytes.is_empty() { b"{}" } else { &bytes });
        body.map(Self)
            .map_err(|error| Error::invalid(format!("the request's body is not valid: {error}")))
    }
}
