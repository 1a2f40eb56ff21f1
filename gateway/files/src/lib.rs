//! The file server: plain HTTP at `/files`, and Hadoop's WebHDFS at `/webhdfs/v1`.
//!
//! Invariant: a served file never runs as a page.
//! Invariant: `/files` destroys by way of the gate, and WebHDFS as Hadoop does.
//! Invariant: content is streamed, so memory does not grow with a file's size.
//!
//! Deliberately absent: authentication. Each request must bring a `Caller` in its extensions.

mod body;
mod call;
mod plain;
mod prefixes;
mod server;
mod webhdfs;

pub use self::{
    prefixes::is_for_files,
    server::{FileServer, UNTYPED_AGENT, error_response},
    webhdfs::{Credential, secret_in, token_file},
};
