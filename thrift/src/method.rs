//! What a client and a server must agree on about one method.

use std::marker::PhantomData;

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
