//! Runs Hadoop Streaming jobs on one machine, and writes what Hadoop would write.
//!
//! A coordinator in the gateway holds each job's tasks. Workers, in the gateway or in processes of
//! their own, lease one task at a time. Only the coordinator touches the store, as the job's
//! caller.
//!
//! Invariant: the output folder appears whole or not at all.
//! Invariant: no program of a job outlives its attempt, its worker or the job.

mod aggregate;
mod codec;
mod config;
mod coordinator;
mod engine;
mod folders;
mod keys;
mod lines;
mod needs_java;
mod protocol;
mod remote;
mod settings;
mod shuffle;
mod splits;
mod task;
mod task_id;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
mod worker;

pub use engine::{MapReduceEngine, run_workers};
pub use settings::MapReduceSettings;
