//! Listeners, TLS and HTTP, for the gateway and its clients alike.

mod connector;
mod http_error;
mod listener;
mod mismatch;
mod tls;

pub use connector::Connector;
pub use http_error::{HttpError, HttpResult};
pub use listener::{Endpoints, Io, Listener, Scheme, Stream};
pub use mismatch::Mismatch;
pub use tls::{Tls, TlsSettings, use_ring};
