//! Howdah's Thrift interface: the IDL's types, and an asynchronous server and client for them.
//!
//! Every method has one shape, `Reply name(1: Credentials, 2: Request) throws (…)` with the same
//! five exceptions, so one codec serves them all, and any other service of that shape.

mod channel;
mod convert;
mod envelope;
mod framing;
#[cfg(test)]
mod fuzz;
mod method;
pub mod methods;
mod server;

#[allow(clippy::all, clippy::unwrap_used)]
#[path = "generated/howdah.rs"]
pub mod idl;

/// Internal to the MapReduce engine.
#[allow(clippy::all, clippy::unwrap_used)]
#[path = "generated/workers.rs"]
pub mod workers;

pub use channel::Channel;
pub use convert::{from_millis, unsigned};
pub use framing::{MAX_ENTRIES, MAX_MESSAGE_BYTES};
// The name by which the workers' generated code knows it.
use idl as howdah;
pub use method::Method;
pub use server::{ThriftCall, ThriftReply, ThriftService, serve};
