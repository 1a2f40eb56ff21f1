//! Runs Spark with the user's own `spark-submit`: what every mode shares, and local mode itself.
//!
//! Deliberately absent: YARN, whose engine builds on [`Submission`].

mod client;
mod failure;
mod local;
mod rules;
mod settings;
mod shipping;
mod sql;
mod submission;
mod trust_store;
mod webhdfs;

pub use client::{SparkClient, SparkSettings};
pub use failure::{DriverException, submit_failure};
pub use local::{LocalSpark, SiteForLocalMode};
pub use rules::{check, reaches_the_launcher};
pub use sql::SqlInputs;
pub use submission::{DriverPlace, Spark, Submission};
pub use webhdfs::GatewayWebHdfs;
