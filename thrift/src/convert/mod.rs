//! Conversions between the IDL's types and Howdah's own. What arrives is validated here.

mod enums;
mod fault;
mod files;
mod spec;
mod status;
#[cfg(test)]
pub(crate) mod tests;
mod values;

pub use values::{from_millis, unsigned};
