//! The store on HDFS. It speaks HDFS's own protocols, as the user who calls.

mod drafts;
mod errors;
#[cfg(test)]
mod needs_hadoop;
mod read;
mod session;
mod status;
mod store;
mod web;
mod window;
mod write;

pub use self::{store::Hdfs, web::ESCAPED_IN_PATHS};
