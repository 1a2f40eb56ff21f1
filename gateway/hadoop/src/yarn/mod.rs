//! Runs jobs as YARN applications.
//!
//! A framework's own client submits, under a supervisor. From then on the ResourceManager is asked.
//! Each framework implements `framework.rs` and has a line in `engine.rs`. Outside their folders,
//! only `doctor`'s `checks.rs` and `trial.rs` know a kind of job. `scripts/` is for the applications
//! that shell jobs start themselves.
//!
//! Invariant: the intent is on disk before a launcher starts, and a launcher starts at most once.
//! Invariant: another launch follows only one that is known to have submitted nothing.
//! Invariant: applications are found by the job's tag alone, never in what a program prints.
//! Invariant: when `run` returns, the launcher is dead and YARN lists no live application.

mod checks;
mod client;
mod cluster;
mod container_logs;
mod ending;
mod engine;
mod framework;
mod kill;
mod ledger;
mod logs;
mod mapreduce;
mod resource_manager;
mod scripts;
mod setup;
mod slots;
mod spark;
mod trial;
mod untagged;
mod verdict;
mod watch;

pub use client::HadoopClient;
pub use engine::Yarn;
pub use scripts::YarnForScripts;
pub use trial::JobTrial;
