//! The parts of a request: how each is read, and how the OpenAPI document describes it. What cannot
//! be read is refused with our own error body.

use std::convert::Infallible;

use aide::{
    OperationInput,
    generate::GenContext,
    openapi::Operation,
    operation::{ParamLocation, add_parameters, parameters_from_schema},
};
use axum::{
    Json,
    extract::{FromRequest, FromRequestParts, Request},
    http::{StatusCode, request::Parts},
};
use bytes::Bytes;
use howdah_common::{Error, Kind};
use howdah_net::{HttpError, HttpResult};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

/// A value takes many times its length once it is read. They are counted by what comes before one.
const MAX_VALUES: usize = 1_500_000;

pub struct Path<T>(pub T);
pub struct QueryString<T>(pub T);
/// JSON. No body at all reads as `{}`.
pub struct JsonBody<T>(pub T);
/// Any bytes, of any length, as they arrive.
pub struct RawBody(pub axum::body::Body);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = HttpError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> HttpResult<Self> {
        if parts.uri.path().contains("%00") {
            return Err(Error::invalid("a name cannot hold a NUL").into());
        }
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        let path =
            path.map_err(|refusal| Error::invalid(refusal.body_text()).caused_by(refusal))?;
        Ok(Self(path.0))
    }
}

/// Its parameters are described from the route's path, which has their names.
impl<T> OperationInput for Path<T> {}

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for QueryString<T> {
    type Rejection = HttpError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> HttpResult<Self> {
        let query = axum::extract::Query::try_from_uri(&parts.uri)
            .map_err(|refusal| Error::invalid(refusal.body_text()).caused_by(refusal))?;
        Ok(Self(query.0))
    }
}

impl<T: JsonSchema> OperationInput for QueryString<T> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        // In place, so that `T` itself is not listed among the document's schemas.
        let schema = T::json_schema(&mut context.schema);
        let parameters = parameters_from_schema(context, schema, ParamLocation::Query);
        add_parameters(context, operation, parameters);
    }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for JsonBody<T> {
    type Rejection = HttpError;

    async fn from_request(request: Request, state: &S) -> HttpResult<Self> {
        let bytes = Bytes::from_request(request, state).await.map_err(|refusal| {
            let is_too_large = refusal.status() == StatusCode::PAYLOAD_TOO_LARGE;
            let kind = if is_too_large { Kind::LimitExceeded } else { Kind::InvalidArgument };
            Error::new(kind, refusal.body_text()).caused_by(refusal)
        })?;
        if bytes.iter().filter(|byte| matches!(byte, b',' | b'[' | b'{')).count() > MAX_VALUES {
            let message = format!("the request's body has over {MAX_VALUES} values");
            let error = Error::new(Kind::LimitExceeded, message);
            return Err(error.hint("put data in a file, and give the file's path").into());
        }
        let json: &[u8] = if bytes.is_empty() { b"{}" } else { &bytes };
        let body = serde_json::from_slice(json).map_err(|error| {
            Error::invalid(format!("the request's body is not valid: {error}")).caused_by(error)
        })?;
        Ok(Self(body))
    }
}

impl<T: JsonSchema> OperationInput for JsonBody<T> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        Json::<T>::operation_input(context, operation);
    }
}

impl<S: Send + Sync> FromRequest<S> for RawBody {
    type Rejection = Infallible;

    async fn from_request(request: Request, _: &S) -> Result<Self, Infallible> {
        Ok(Self(request.into_body()))
    }
}

impl OperationInput for RawBody {}
