//! Hive's SQL on one machine, and the reader of all table-shaped data.
//!
//! Invariant: a statement gets Hive's answer or a refusal, never another answer.
//! Invariant: all data goes through the store, as the job's caller.

mod catalog;
mod engine;
mod error;
mod formats;
mod functions;
mod import;
mod memory;
mod plan;
mod scan;
mod session;
mod storage;
mod syntax;
mod tables;
#[cfg(test)]
mod tests;
mod types;
mod value;

pub use engine::{Settings, SqlEngine};
pub use tables::{StoreTables, to_text};
