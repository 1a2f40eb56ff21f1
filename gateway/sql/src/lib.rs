//! Hive's SQL on one machine, and the reader of all table-shaped data.
//!
//! Invariant: a statement gets Hive's answer or a refusal, never another answer.
//! Invariant: all data goes through the store, as the job's caller.
//! Invariant: the gateway's own process parses no statement and decodes no file.

mod catalog;
mod engine;
mod error;
mod formats;
mod functions;
mod import;
mod limits;
mod memory;
mod operators;
mod output;
mod overseer;
mod plan;
mod runner;
mod scan;
mod session;
mod settings;
mod storage;
mod syntax;
mod tables;
#[cfg(test)]
mod tests;
mod types;
mod value;
mod window;
mod worker;

pub use engine::SqlEngine;
pub use settings::{SqlSettings, SqlWarehouse};
use tables::StoreTables;
pub use tables::to_text;
pub use worker::{WorkerData, WorkerTables, Workers, serve};
