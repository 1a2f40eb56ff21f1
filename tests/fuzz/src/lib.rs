//! Feeds a parser mutated samples, as `docs/testing.md` describes.
//!
//! A test starts its own program again to do that, and the child saves each input before it tries
//! it. So an overflowed stack, a failed allocation and an endless loop are reported as a panic is.
//!
//! Deliberately absent: guidance by coverage, which needs a nightly compiler, and shrinking.

mod child;
mod environment;
mod fuzz;
pub mod hiveql;
mod mutate;
mod parent;
mod target;
#[cfg(test)]
mod tests;

pub use fuzz::Fuzz;
