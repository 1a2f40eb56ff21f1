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
pub mod methods;
mod server;

#[allow(clippy::all, clippy::unwrap_used)]
#[path = "generated/howdah.rs"]
pub mod idl;

/// Internal to the MapReduce engine.
#[allow(clippy::all, clippy::unwrap_used)]
#[path = "generated/workers.rs"]
pub mod workers;

use std::marker::PhantomData;

pub use channel::Channel;
pub use convert::{from_millis, unsigned};
pub use framing::{MAX_ENTRIES, MAX_MESSAGE_BYTES};
// The name by which the workers' generated code knows it.
use idl as howdah;
pub use server::{Call, Reply, Service, serve};

/// A method's name, tied to the types of its request and its reply.
pub struct Method<Request, Reply> {
    pub name: &'static str,
    types: PhantomData<fn(Request) -> Reply>,
}

impl<Request, Reply> Method<Request, Reply> {
    pub const fn new(name: &'static str) -> Self {
        Self { name, types: PhantomData }
    }
}
