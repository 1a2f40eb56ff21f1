//! Holds every running job's tasks, and leases them to workers.

mod dispatch;
mod driver;
mod lease;
mod plan;
mod pool;
mod running;
mod staging;

pub use dispatch::Coordinator;
