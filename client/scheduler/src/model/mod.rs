//! Tests of the whole scheduler in this process, on a real database, with a fake gateway and clock.
//!
//! A [`Scenario`] is one history, written out. `histories` tries hundreds of random ones.

mod driving;
pub(crate) mod gateway;
mod histories;
mod home;
mod notifying;
mod oracle;
mod people;
mod pipelines;
mod scenario;
mod scratch;
mod steps;
mod webhook;
mod world;

pub(crate) use home::Home;
pub(crate) use scenario::Scenario;
