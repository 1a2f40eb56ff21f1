//! Spark as a framework on YARN, in cluster or client mode.

mod failure;
mod launch;
mod on_yarn;
mod quoting;

pub use launch::TAGS;
pub use on_yarn::SparkOnYarn;
