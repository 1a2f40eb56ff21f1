//! Runs jobs as YARN applications.
//!
//! A framework's own client submits, under a supervisor. From then on the ResourceManager is asked.
//! Each framework implements `framework.rs` and has a line in `engine.rs`. Outside `mapreduce/`,
//! nothing here knows a kind of job; `client.rs` only finds Hadoop's command and its jars.
//!
//! Invariant: the intent is on disk before a launcher starts, and a launcher starts at most once.
//! Invariant: another launch follows only one that is known to have submitted nothing.
//! Invariant: applications are found by the job's tag alone, never in what a program prints.
//! Invariant: when `run` returns, the launcher is dead and YARN lists no live application.

mod client;
mod cluster;
mod ending;
mod engine;
mod framework;
mod ledger;
mod logs;
mod mapreduce;
mod resource_manager;
mod slots;
mod verdict;
mod watch;

pub use client::HadoopClient;
pub use engine::Yarn;
pub use mapreduce::{JobHistory, check_tags};
pub use resource_manager::ResourceManager;
