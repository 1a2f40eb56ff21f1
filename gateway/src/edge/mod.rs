//! Where requests come in: they are authenticated, checked against a role, and translated.

mod exports;
pub mod http;
mod rows;
mod spnego;
mod thrift;
mod thrift_files;
mod thrift_gate;
