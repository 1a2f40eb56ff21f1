//! The store on HDFS. It speaks HDFS's own protocols, as the user who calls.

mod acl;
mod data_node;
mod drafts;
mod errors;
mod fill;
mod key_relay;
mod kms;
#[cfg(test)]
mod needs_hadoop;
mod open;
mod pieces;
mod read;
mod salvage;
mod session;
mod status;
mod store;
mod web;
mod window;
mod write;
mod zones;

pub use self::{store::Hdfs, web::ESCAPED_IN_PATHS};
