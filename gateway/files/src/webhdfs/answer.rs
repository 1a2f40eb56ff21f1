//! Answers and errors in the NameNode's form.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use howdah_common::{Error, Kind, StorePath};
use serde_json::{Value, json};

const IO: &str = "java.io.IOException";
const NOT_FOUND: &str = "java.io.FileNotFoundException";

pub type WebHdfsResult = Result<Response, WebHdfsError>;

/// Hadoop's client rebuilds the exception from its class.
pub struct WebHdfsError {
    status: StatusCode,
    class: &'static str,
    message: String,
}

impl WebHdfsError {
    pub fn io(message: String) -> Self {
        Self { status: StatusCode::FORBIDDEN, class: IO, message }
    }

    /// In HDFS's own words, which some clients look for.
    pub fn missing(path: &StorePath) -> Self {
        Error::not_found(format!("File does not exist: {path}")).into()
    }

    /// For an operation on a file's content, to which a folder is a file that is not there.
    pub fn of_content(error: Error, path: &StorePath) -> Self {
        match error.kind {
            Kind::IsADirectory => Error::not_found(format!("Path is not a file: {path}")).into(),
            Kind::NotFound => Self::missing(path),
            _ => error.into(),
        }
    }
}

impl From<Error> for WebHdfsError {
    fn from(error: Error) -> Self {
        let class = match error.kind {
            Kind::InvalidArgument => "java.lang.IllegalArgumentException",
            Kind::Unsupported => "java.lang.UnsupportedOperationException",
            Kind::Unauthenticated => "java.lang.SecurityException",
            Kind::NotFound => NOT_FOUND,
            Kind::AlreadyExists | Kind::IsADirectory => {
                "org.apache.hadoop.fs.FileAlreadyExistsException"
            }
            Kind::NotEmpty => "org.apache.hadoop.fs.PathIsNotEmptyDirectoryException",
            Kind::NotADirectory => "org.apache.hadoop.fs.ParentNotDirectoryException",
            Kind::PermissionDenied => "org.apache.hadoop.security.AccessControlException",
            Kind::Conflict => "org.apache.hadoop.hdfs.protocol.AlreadyBeingCreatedException",
            Kind::NoSpace => "org.apache.hadoop.hdfs.protocol.QuotaExceededException",
            Kind::Internal => "java.lang.RuntimeException",
            _ => IO,
        };
        let status = match error.kind {
            Kind::InvalidArgument | Kind::Unsupported => StatusCode::BAD_REQUEST,
            Kind::Unauthenticated => StatusCode::UNAUTHORIZED,
            Kind::NotFound => StatusCode::NOT_FOUND,
            Kind::Internal => StatusCode::INTERNAL_SERVER_ERROR,
            Kind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::FORBIDDEN,
        };
        let message = match error.hint {
            Some(hint) => format!("{}; {hint}", error.message),
            None => error.message,
        };
        Self { status, class, message }
    }
}

impl IntoResponse for WebHdfsError {
    fn into_response(self) -> Response {
        let exception = json!({
            "exception": self.class.rsplit('.').next(),
            "javaClassName": self.class,
            "message": self.message,
        });
        (self.status, Json(json!({ "RemoteException": exception }))).into_response()
    }
}

/// WebHDFS wraps each answer in an object with one member.
pub fn answer(name: &str, value: impl Into<Value>) -> Response {
    Json(Value::from_iter([(name, value)])).into_response()
}
