//! Where requests come in: they are authenticated, checked against a role, and translated.

mod audit;
mod exports;
mod http;
mod http_auth;
mod limits;
mod rows;
mod spnego;
mod state;
mod thrift;
mod thrift_files;
mod thrift_gate;
mod thrift_jobs;
mod thrift_tokens;

pub use self::{http::routes, state::EdgeState};
