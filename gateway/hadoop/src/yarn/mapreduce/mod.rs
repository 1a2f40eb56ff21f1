//! MapReduce as a framework on YARN: streaming and jar jobs, submitted with `hadoop jar`.

mod codecs;
mod failure;
mod history;
mod job;
mod launch;
mod on_yarn;
mod rules;
mod tags;

pub use history::JobHistory;
pub use on_yarn::MapReduceOnYarn;
pub use tags::{TAGS, check_tags};
