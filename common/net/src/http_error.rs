//! Errors as HTTP answers: the kind's status, with the error as JSON.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use howdah_common::{Error, Kind};

/// What a handler returns. `?` makes its error from any that Howdah's own is made from.
pub type HttpResult<T> = Result<T, HttpError>;

#[derive(Debug)]
pub struct HttpError(pub Error);

impl HttpError {
    pub fn status(&self) -> StatusCode {
        match self.0.kind {
            Kind::InvalidArgument => StatusCode::BAD_REQUEST,
            Kind::Unauthenticated => StatusCode::UNAUTHORIZED,
            Kind::PermissionDenied => StatusCode::FORBIDDEN,
            Kind::NotFound => StatusCode::NOT_FOUND,
            Kind::AlreadyExists
            | Kind::NotEmpty
            | Kind::NotADirectory
            | Kind::IsADirectory
            | Kind::Conflict
            | Kind::Cancelled
            | Kind::OutcomeUnknown => StatusCode::CONFLICT,
            Kind::LimitExceeded => StatusCode::PAYLOAD_TOO_LARGE,
            Kind::JobFailed => StatusCode::UNPROCESSABLE_ENTITY,
            Kind::Internal => StatusCode::INTERNAL_SERVER_ERROR,
            Kind::Unsupported => StatusCode::NOT_IMPLEMENTED,
            Kind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            Kind::TimedOut => StatusCode::GATEWAY_TIMEOUT,
            Kind::NoSpace => StatusCode::INSUFFICIENT_STORAGE,
        }
    }
}

impl<E: Into<Error>> From<E> for HttpError {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        (self.status(), Json(self.0)).into_response()
    }
}
